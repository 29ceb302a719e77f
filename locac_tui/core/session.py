import re
from collections.abc import Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.core.choices import Severity
from locac_tui.core.errors import LocacError
from locac_tui.core.events import Event, RunEnd, RunStart, RunStatus
from locac_tui.core.log import Kind
from locac_tui.core.profiles import AUDIT, PROFILES, Profile
from locac_tui.core.text import flatten, listing, one_line, plural
from locac_tui.core.usage import Usage

TITLE_LENGTH = 80
_MAX_CHOSEN_TITLE = 200
INTERACTIVE = "interactive"  # the title of a session that began with no prompt
# Stores hold these words as the reason of a run, so they must not change.
OVER_BUDGET_ADVICE = ". Send a prompt to go on with a new one, or raise it with --max-tokens."
OVER_COST_ADVICE = ". Send a prompt to go on with a new one, or raise it with --max-cost."
NO_RETRY = " locac does not reword or retry a refused request"  # the advice after a refusal begins so
CUT_SHORT = "locac was cut short before the run ended"
START = -1  # the boundary of a fork that keeps nothing


class SessionInfo(Struct, frozen=True):
    id: str
    title: str
    model: str
    target: str
    created_at: str = ""
    updated_at: str = ""
    parent: str | None = None
    boundary: int = START  # the last seq inherited from the parent
    kind: str = AUDIT.kind
    origin: str = ""  # in words, where an imported session came from
    length: int = 0  # entries, inherited ones included

    @property
    def profile(self) -> Profile:
        return PROFILES[self.kind]

    @property
    def short_id(self) -> str:
        return self.id[:8]

    @property
    def name(self) -> str:
        return self.title or "(untitled)"


class Run(Struct, frozen=True):
    status: RunStatus
    reason: str = ""
    started_at: str = ""
    commit: str = ""  # checked out when it began
    fail_on: str = ""  # the severity of `--fail-on`, if it was given

    @property
    def was_cut_short(self) -> bool:
        """Whether locac died or was killed during the run."""
        return self.reason == CUT_SHORT


class RetriedStep(Struct, frozen=True):
    """The step of its parent that a fork does again, numbered as in the transcript."""

    seq: int
    kind: Kind
    gist: str


class Overview(Struct, frozen=True):
    """A summary of a session, for lists."""

    session: SessionInfo
    first_prompt: str = ""  # its own: a fork's inherited prompts do not count
    status: RunStatus | None = None  # of its last run; None if it has had none
    findings: Mapping[Severity, int] = {}  # the flaws that count, of those that it can see
    gained: int = 0  # how many of those it did not inherit
    spend: Mapping[str, Usage] = {}  # its own, by model
    retried: RetriedStep | None = None  # None too for a fork that was made at its parent's end
    prompted_late: bool = False  # a fork that had already run when it got its first prompt


def title_from(prompt: str) -> str:
    return flatten(prompt.strip()[: TITLE_LENGTH * 100])[:TITLE_LENGTH].rstrip()


def boundary_name(boundary: int) -> str:
    return "start" if boundary == START else str(boundary)


def fork_title(parent: SessionInfo, boundary: int) -> str:
    # Clip it, or titles would grow with each fork in a chain.
    return (_fork_title_start(boundary) + parent.name)[: TITLE_LENGTH * 3]


def has_fork_title(title: str, boundary: int) -> bool:
    """Whether a fork still has its automatic title."""
    return title.startswith(_fork_title_start(boundary))


def short_title(title: str) -> str:
    """A stored title without the trail of a fork's ancestors."""
    return re.sub(r"^(fork @\w+) of .*", r"\1", title)


def _fork_title_start(boundary: int) -> str:
    return f"fork @{boundary_name(boundary)} of "


def refuse_to_delete_parent(session: str, forks: Iterable[tuple[str, str]]) -> None:
    """Raise if there are any `forks`, which are (id, title) pairs."""
    if names := [f"{fork[:8]} ({short_title(title)})" for fork, title in forks]:
        raise LocacError(
            f"Session {session[:8]} cannot be deleted: it has {plural(len(names), 'fork')}, "
            f"{listing(names, 20)}. Delete {'it' if len(names) == 1 else 'them'} first."
        )


def runs_of(events: Iterable[Event], *, held: bool) -> list[Run]:
    """A session's runs. One that never ended is running if a process holds the session, else interrupted."""
    runs: list[Run] = []
    ended = True
    for event in events:
        if isinstance(event, RunStart):
            runs.append(
                Run("interrupted", CUT_SHORT, event.created_at, event.commit or "", event.fail_on or "")
            )
            ended = False
        elif isinstance(event, RunEnd):
            begun = Run("running", started_at=event.created_at) if ended else runs.pop()
            runs.append(replace(begun, status=event.status, reason=event.reason))
            ended = True
    if held and not ended:
        runs[-1] = replace(runs[-1], status="running", reason="")
    return runs


def checked_title(title: str) -> str:
    title = flatten(title)
    if len(title) > 1 and title[0] == title[-1] and title[0] in "'\"" and title[0] not in title[1:-1]:
        title = title[1:-1]
    if not title.strip():
        raise LocacError("A title cannot be blank. Give a few words.")
    if len(title) > _MAX_CHOSEN_TITLE:
        raise LocacError(
            f"A title can have at most {_MAX_CHOSEN_TITLE} characters; this one has {len(title):,}."
        )
    return title.strip()


def parse_step(text: str, length: int) -> int:
    """A seq as a person types it: `12`, `@12` or `start`."""
    word = text.strip().removeprefix("@").lower()
    if word == "start":
        return START
    if word.isascii() and word.isdigit() and len(word) < 12 and int(word) < length:
        return int(word)
    valid = f"a step from 0 to {length - 1}, or `start`" if length else "`start`, since the session is empty"
    raise LocacError(f"There is no step `{one_line(text, 40)}`. Give {valid}.")


def without_advice(reason: str) -> str:
    """Why a run ended, for a reader who is not the auditor."""
    said, advice, _ = reason.rpartition(NO_RETRY)
    return said if advice else reason.removesuffix(OVER_BUDGET_ADVICE).removesuffix(OVER_COST_ADVICE)
