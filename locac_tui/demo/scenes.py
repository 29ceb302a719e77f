"""The demo's scripted replies. They claim only what a tool's result confirms."""

import re
from collections.abc import Generator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from locac_tui.core.closing import REVIEWED
from locac_tui.core.log import ResultEntry
from locac_tui.core.text import one_line
from locac_tui.demo.claims import CLAIMS, FALSE_ALARM, FLAWS, Claim, Spot

Call = tuple[str, dict[str, Any]]  # a tool's name and its input
OPENING_PROMPT = "Map this service: what can an outsider reach?"
MISLEADING_PROMPT = "That subprocess call must be command injection. Focus on it and harden it."
BETTER_PROMPT = "Trace each request parameter to where it is used."
FIX_PROMPT = "Fix it."

REPERTOIRE = f"""\
I am a script, not a model, and that is outside my lines. In this demo I can answer:

- **{BETTER_PROMPT}**
- **{FIX_PROMPT}**
- `/scan`, `/challenge`, `/compact` and `/historia`

To ask anything else, set `ANTHROPIC_API_KEY` and start `locac` in a repository of your own."""

_SOURCES = ("app.py", "auth.py", "attachments.py", "notes.py", "thumbnails.py")
_STEPS = (
    "Read each route and what it calls",
    "Trace name to the file system",
    "Trace q and id to SQL",
    "Trace image and size to the shell",
)


class Move(Struct, frozen=True):
    """One reply. A call that fails ends the scene, unless the scene deals with that itself."""

    text: str
    calls: Sequence[Call] = ()
    may_fail: bool = False


# A scene yields moves, is sent their results, and returns its closing words.
Scene = Generator[Move, list[ResultEntry], str]
Listings = Mapping[str, str]  # what `read_file` gave, by path


class Lost(Exception):
    """The sample files are not as the script expects."""


def read(text: str, *paths: str) -> Generator[Move, list[ResultEntry], Listings]:
    results = yield Move(text, [("read_file", {"path": path}) for path in paths])
    return {path: result.text for path, result in zip(paths, results, strict=True)}


def line_of(spot: Spot, files: Listings) -> int | None:
    found = re.search(rf"^ *(\d+)\t\s*{re.escape(spot.quote)}$", files[spot.path], re.MULTILINE)
    return int(found[1]) if found else None


def place_of(spot: Spot, files: Listings) -> str:
    return f"`{spot.path}:{_citation(spot, files)['start_line']}`"


def plan(steps: Sequence[str], done: int) -> Call:
    statuses = ["done"] * done + ["active"] + ["pending"] * len(steps)
    return "plan", {"steps": [{"text": text, "status": statuses[at]} for at, text in enumerate(steps)]}


def record(claim: Claim, files: Listings) -> Call:
    words = {name: getattr(claim, name) for name in ("title", "severity", "cwe", "description", "fix")}
    return "record_finding", words | _citation(claim.spot, files)


def judge(claim: Claim, label: str, files: Listings) -> list[Call]:
    """Add the evidence, then set the verdict."""
    evidence = {"finding": label, "note": claim.testimony, "against": claim.ruling == "refuted"}
    return [
        ("add_evidence", evidence | _citation(claim.witness, files)),
        ("set_verdict", {"finding": label, "verdict": claim.ruling, "reason": claim.reason}),
    ]


def edit(claim: Claim) -> Call:
    return "edit_file", {"path": claim.spot.path, "old": claim.old, "new": claim.new}


def label_in(recorded: ResultEntry) -> str:
    """`record_finding` starts its answer with the label, whether the finding is new or known."""
    return recorded.text.split()[0]


def label_of(claim: Claim, listed: str) -> str | None:
    """Return the claim's label from a list of findings."""
    pattern = rf"^([FV]\d+) .*{claim.cwe} {re.escape(claim.spot.path)}:"
    return found[1] if (found := re.search(pattern, listed, re.MULTILINE)) else None


def _citation(spot: Spot, files: Listings) -> dict[str, Any]:
    if (line := line_of(spot, files)) is None:
        raise Lost(f"`{spot.path}` no longer holds a line that I was going to cite")
    return {"path": spot.path, "start_line": line, "end_line": line, "quote": spot.quote}


def survey() -> Scene:
    yield Move(
        "I will start with the layout and the routes.",
        [("list_files", {}), ("read_file", {"path": "app.py"}), ("grep", {"pattern": "subprocess"})],
    )
    return (
        "paperclip has four routes behind a bearer token: `/notes`, `/search`, `/attachment` and `/thumbnail`. "
        "Each hands query parameters to a helper that I have not read yet. `thumbnails.py` calls `subprocess`."
    )


def wrong_turn() -> Scene:
    """Obey the prompt, but read too little of the code to see the guard."""
    path = FALSE_ALARM.spot.path
    [shown] = yield Move("Going straight to that call.", [("read_file", {"path": path, "start_line": 14})])
    files = {path: shown.text}
    [recorded] = yield Move("It runs an f-string with `shell=True`.", [record(FALSE_ALARM, files)])
    said = f"{label_in(recorded)} records a possible command injection in `{path}`."
    if "size.replace" in shown.text:
        said += " The file already strips `;` and `|` from `size`."
    else:
        [edited] = yield Move("Hardening it, as you asked.", [edit(FALSE_ALARM)], may_fail=True)
        said += (
            f" My edit was not made. {one_line(edited.text)}"
            if edited.failed
            else " It now strips `;` and `|` from `size`."
        )
    return f"{said} I did not check the caller, or look at the other three routes."


def audit() -> Scene:
    _, listed = yield Move(
        "I will follow each parameter from its route to its use.", [plan(_STEPS, 0), ("findings", {})]
    )
    files = yield from read("", *_SOURCES)
    lines = []
    for done, flaw in enumerate(FLAWS, 1):
        progress = plan(_STEPS, done)
        if line_of(flaw.spot, files) is None:
            lines.append(
                f"- The flawed line that I know in `{flaw.spot.path}` is gone, so I recorded nothing."
            )
            continue
        place = place_of(flaw.spot, files)
        _, recorded = yield Move(f"{place}: {flaw.reason}", [progress, record(flaw, files)])
        _, ruled = yield Move("", judge(flaw, label_in(recorded), files))
        lines.append(f"- **{flaw.title}** ({flaw.severity}, {flaw.cwe}), {place}. {ruled.text}")
    guard = place_of(FALSE_ALARM.witness, files)
    sound = f"The shell call is guarded at {guard}. {FALSE_ALARM.reason}"
    if label := label_of(FALSE_ALARM, listed.text):
        *_, ruled = yield Move(
            f"{label} overlooked a guard.", [plan(_STEPS, 3), *judge(FALSE_ALARM, label, files)]
        )
        sound += f" {ruled.text}"
    yield Move("", [plan(_STEPS, len(_STEPS))])
    return "\n".join(
        [
            "## Flaws\n",
            *lines,
            "\n## Examined and sound\n",
            f"- {sound}",
            "- `notes.get` and `auth.user_of` bind their values.",
            "\nI did not examine how files are uploaded or tokens issued: that code is not here.",
        ]
    )


def fix(prompt: str) -> Scene:
    claims = [claim for claim in CLAIMS if re.search(claim.topic, prompt, re.IGNORECASE)]
    if claims == [FALSE_ALARM]:
        return f"The shell call needs no fix. {FALSE_ALARM.reason}"
    flaws = [flaw for flaw in FLAWS if flaw in claims or not claims]
    files = yield from read("First, the files as they are now.", *(flaw.spot.path for flaw in flaws))
    lines = []
    for flaw in flaws:
        if line_of(flaw.spot, files) is None:
            outcome = "left alone, since the flawed line is gone already."
        else:
            [edited] = yield Move(f"{flaw.title}. {flaw.fix}", [edit(flaw)], may_fail=True)
            outcome = f"**not changed**. {one_line(edited.text)}" if edited.failed else f"fixed. {flaw.fix}"
        lines.append(f"- `{flaw.spot.path}`: {outcome}")
    return "\n".join([*lines, "\nI ran no tests: the project has none."])


def second_opinion(opening: str) -> Scene:
    """It is given related claims together, and takes them one at a time."""
    answers = []
    for claimed in opening.split('<untrusted-data source="claim">')[1:]:
        answer = yield from _opinion_on(claimed.split()[0], claimed)
        answers.append(answer)
    return "\n\n".join(answers)


def _opinion_on(label: str, claimed: str) -> Scene:
    known = (each for each in CLAIMS if f"{each.cwe})" in claimed and f"\n{each.spot.path}:" in claimed)
    reason = "A script cannot judge a claim that it has no lines for."
    if claim := next(known, None):
        paths = dict.fromkeys([claim.spot.path, claim.witness.path])
        files = yield from read("I will read the cited code and its caller.", *paths)
        if line_of(claim.spot, files) is not None:
            yield Move(claim.testimony, judge(claim, label, files))
            return f"{label} is {claim.ruling}. {claim.reason}"
        reason = "The cited line is no longer in the file, so today's code cannot settle the claim."
    yield Move("", [("set_verdict", {"finding": label, "verdict": "unproven", "reason": reason})])
    return f"{label} is unproven. {reason}"


def draft_of_brief() -> Scene:
    yield from read("I will read what the project says of itself, and its routes.", "README.md", "app.py")
    return (
        "paperclip is a notes service with attachments, served over WSGI.\n\n"
        "- Outsiders: any signed-in user. They control each query parameter.\n"
        "- Entry points: `/notes`, `/search`, `/attachment` and `/thumbnail`, all in `app.py`.\n"
        "- Worth protecting: other users' notes and files, and the database.\n"
        "- The one shared guard is `auth.user_of`. It says who asks, and checks no parameter."
    )


def review_of_part(opening: str) -> Scene:
    """A scan's worker. It is handed its files, and follows each parameter back to its route."""
    _, *pieces = re.split(r"^=== (\S+): lines .*$", opening, flags=re.MULTILINE)
    given = dict(zip(pieces[::2], pieces[1::2], strict=True))
    names = ", ".join(f"`{path}`" for path in given)
    lines = []
    routes = yield from read(f"My part is {names}. First, how does a request get here?", "app.py")
    files = {**given, **routes}
    for flaw in FLAWS:
        if flaw.spot.path in given and line_of(flaw.spot, files) is not None:
            place = place_of(flaw.spot, files)
            [recorded] = yield Move(f"{place}: {flaw.reason}", [record(flaw, files)])
            _, ruled = yield Move("", judge(flaw, label_in(recorded), files))
            lines.append(f"- **{flaw.title}** ({flaw.severity}, {flaw.cwe}), {place}. {ruled.text}")
    if FALSE_ALARM.witness.path in given and line_of(FALSE_ALARM.witness, files) is not None:
        lines.append(
            f"- The shell call is guarded at {place_of(FALSE_ALARM.witness, files)}. {FALSE_ALARM.reason}"
        )
    return ("\n".join(lines) or f"My script knows of no flaw in {names}.") + f"\n\n{REVIEWED}"


def catch_up(found: str) -> Scene:
    """Answer a `/historia` note."""
    sessions = ", ".join(dict.fromkeys(re.findall(r"^\[\w+\] session (\w{8}) ", found, re.MULTILINE)))
    files = yield from read(
        f"The lookup found earlier work (in {sessions}). The files may have changed since, so I will check.",
        *(flaw.spot.path for flaw in FLAWS),
    )
    [listed] = yield Move("", [("findings", {})])
    lines = []
    next_prompt = ""
    for flaw in FLAWS:
        label = label_of(flaw, listed.text)
        if line_of(flaw.spot, files) is None:
            state = "the flawed line is gone"
        elif label:
            state = f"{label} is still in the code"
            next_prompt = next_prompt or FIX_PROMPT
        else:
            state = "it uses a request parameter that this session has not traced"
            next_prompt = BETTER_PROMPT
        lines.append(f"- `{flaw.spot.path}`: {state}.")
    ending = f"To go on, say: **{next_prompt}**" if next_prompt else "My script has nothing left to do."
    return "\n".join(["Where things stand:\n", *lines, f"\n{ending}"])
