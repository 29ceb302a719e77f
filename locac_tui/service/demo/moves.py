"""The parts of a scene: the tool calls that it makes, and what it reads from their results."""

import re
from collections.abc import Generator, Mapping, Sequence
from typing import Any

from locac_tui.domain.frozen import frozen
from locac_tui.service.demo.claims import Claim, Spot

Call = tuple[str, dict[str, Any]]  # a tool's name and its input


@frozen
class Move:
    """One reply. A call that fails ends the scene, unless the scene deals with that itself."""

    text: str
    calls: Sequence[Call] = ()
    may_fail: bool = False


@frozen
class Result:
    text: str
    failed: bool


# A scene yields moves, is sent their results, and returns its closing words.
Scene = Generator[Move, list[Result], str]
Files = Mapping[str, str]  # what `read_file` gave, by path


class Lost(Exception):
    """The files are not as the script expects. Its message says how."""


def read(text: str, *paths: str) -> Generator[Move, list[Result], Files]:
    results = yield Move(text, [("read_file", {"path": path}) for path in paths])
    return {path: result.text for path, result in zip(paths, results, strict=True)}


def line_of(spot: Spot, files: Files) -> int | None:
    found = re.search(rf"^ *(\d+)\t\s*{re.escape(spot.quote)}$", files[spot.path], re.MULTILINE)
    return int(found[1]) if found else None


def place_of(spot: Spot, files: Files) -> str:
    return f"`{spot.path}:{_citation(spot, files)['start_line']}`"


def plan(steps: Sequence[str], done: int) -> Call:
    statuses = ["done"] * done + ["active"] + ["pending"] * len(steps)
    return "plan", {"steps": [{"text": text, "status": statuses[at]} for at, text in enumerate(steps)]}


def record(claim: Claim, files: Files) -> Call:
    words = {name: getattr(claim, name) for name in ("title", "severity", "cwe", "description", "fix")}
    return "record_finding", words | _citation(claim.spot, files)


def judge(claim: Claim, label: str, files: Files) -> list[Call]:
    """The evidence, then the verdict."""
    evidence = {"finding": label, "note": claim.testimony, "against": claim.ruling == "refuted"}
    return [
        ("add_evidence", evidence | _citation(claim.witness, files)),
        ("set_verdict", {"finding": label, "verdict": claim.ruling, "reason": claim.reason}),
    ]


def edit(claim: Claim) -> Call:
    return "edit_file", {"path": claim.spot.path, "old": claim.old, "new": claim.new}


def label_in(recorded: Result) -> str:
    """`record_finding` starts its answer with the label, whether the finding is new or known."""
    return recorded.text.split()[0]


def label_of(claim: Claim, listed: str) -> str | None:
    """The claim's label in text that lists findings."""
    pattern = rf"^(F\d+) .*{claim.cwe} {re.escape(claim.spot.path)}:"
    return found[1] if (found := re.search(pattern, listed, re.MULTILINE)) else None


def _citation(spot: Spot, files: Files) -> dict[str, Any]:
    if (line := line_of(spot, files)) is None:
        raise Lost(f"`{spot.path}` no longer holds a line that I was going to cite")
    return {"path": spot.path, "start_line": line, "end_line": line, "quote": spot.quote}
