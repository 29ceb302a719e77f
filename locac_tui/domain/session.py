"""Sessions, and how their runs ended."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Literal

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.domain.choices import Severity
from locac_tui.domain.errors import LocacError
from locac_tui.domain.log import Event
from locac_tui.domain.text import flatten, listing, plural
from locac_tui.domain.usage import Usage

if TYPE_CHECKING:
    from locac_tui.domain.facts import Plan

RunStatus = Literal["running", "finished", "interrupted", "over budget", "refused", "failed"]
TITLE_LENGTH = 80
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
    kind: Literal["audit", "challenge"] = "audit"
    origin: str = ""  # in words, where an imported session came from
    length: int = 0  # entries, inherited ones included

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


class Overview(Struct, frozen=True):
    """What a session came to, for lists."""

    session: SessionInfo
    first_prompt: str = ""  # its own: a fork's inherited prompts do not count
    status: RunStatus | None = None  # of its last run; None if it has had none
    findings: Mapping[Severity, int] = {}  # all it can see that are not refuted
    gained: int = 0  # findings that it recorded itself
    spend: Mapping[str, Usage] = {}  # its own, by model


def title_from(prompt: str) -> str:
    return flatten(prompt.strip()[: TITLE_LENGTH * 100])[:TITLE_LENGTH].rstrip()


def boundary_name(boundary: int) -> str:
    return "start" if boundary == START else str(boundary)


def fork_title(parent: SessionInfo, boundary: int) -> str:
    # Bounded, or a chain of forks would have titles as long as it is deep.
    return f"fork @{boundary_name(boundary)} of {parent.name}"[: TITLE_LENGTH * 3]


def refuse_to_delete_parent(session: str, forks: Iterable[tuple[str, str]]) -> None:
    """`forks` are the ids and titles of the session's own."""
    if names := [f"{fork[:8]} ({title})" for fork, title in forks]:
        raise LocacError(
            f"Session {session[:8]} cannot be deleted: it has {plural(len(names), 'fork')}, "
            f"{listing(names, 20)}. Delete {'it' if len(names) == 1 else 'them'} first."
        )


def runs_of(events: Iterable[Event], *, held: bool) -> list[Run]:
    """A session's runs. One that never ended is running if a process holds the session, else interrupted."""
    runs: list[Run] = []
    ended = True
    for event in events:
        if event.kind == "run_start":
            runs.append(Run("interrupted", CUT_SHORT, event.created_at, event.data.get("commit", "")))
            ended = False
        elif event.kind == "run_end":
            begun = Run("running", started_at=event.created_at) if ended else runs.pop()
            status, reason = event.data["status"], event.data.get("reason", "")
            runs.append(replace(begun, status=status, reason=reason))
            ended = True
    if held and not ended:
        runs[-1] = replace(runs[-1], status="running", reason="")
    return runs


def why_incomplete(runs: list[Run], plan: "Plan") -> str:
    """Why an audit is not complete, or "" if it is: its last run finished and no plan step is open."""
    if not runs:
        return "it has had no run of its own"
    if runs[-1].status != "finished":
        return f"its last run is {runs[-1].status}" if runs[-1].status == "running" else _cut_short(runs[-1])
    if steps := plan.open_steps:
        return f"its plan has {plural(len(steps), 'open step')}"
    return ""


def _cut_short(run: Run) -> str:
    ending = {"failed": "failed", "over budget": "went over budget"}.get(run.status, f"was {run.status}")
    return f"its last run {ending}"
