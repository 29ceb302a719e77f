"""What a tool is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from locac_tui.domain.choices import Mode
from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Fact
from locac_tui.domain.frozen import frozen
from locac_tui.domain.log import Outcome, ToolCall
from locac_tui.domain.stopping import Stopper
from locac_tui.domain.updates import Approval, Approver, Progress
from locac_tui.store.journal import Journal
from locac_tui.tools.workbench import Workbench

MAX_OUTPUT = 40_000  # characters


class Denied(LocacError):
    """The mode or the auditor did not allow a call."""


@dataclass(slots=True)
class Permissions:
    """What the auditor allows in the live session. It is never stored, so no file can grant it."""

    mode: Mode
    approver: Approver | None = None
    standing: set[str] = field(default_factory=set)  # the kinds that are allowed for the session


@frozen
class Output:
    text: str
    summary: str  # for the call's line in the transcript
    facts: Sequence[Fact] = ()
    outcome: Outcome = "ok"
    meta: Mapping[str, Any] = field(default_factory=dict)


@frozen
class ToolContext:
    journal: Journal
    bench: Workbench
    permissions: Permissions
    stopper: Stopper
    call: ToolCall
    room: int = MAX_OUTPUT  # the most characters that one result may have
    run: int = 0  # the seq at which the run began

    @property
    def in_challenge(self) -> bool:
        return self.journal.session.kind == "challenge"

    def progress(self, text: str) -> None:
        self.journal.emit(Progress(text))

    def require_writing(self) -> None:
        if self.permissions.mode == "read-only":
            raise Denied(
                "The session is read-only, so nothing was changed or run. Go on by reading, and describe the "
                "change or command for the auditor instead."
            )

    async def permit(self, approval: Approval) -> None:
        """Return if the mode or the auditor allows it; otherwise raise `Denied`."""
        self.require_writing()
        permissions = self.permissions
        if approval.repeatable and (permissions.mode == "auto" or approval.kind in permissions.standing):
            return
        if permissions.approver is None:
            raise Denied(
                f"Nothing was done: it needs approval, and nobody is there to ask. {approval.warning}"
            )
        decision = await self.stopper.guard(permissions.approver(approval))
        if not decision.allow:
            reason = f"Their reason: {decision.reason}" if decision.reason.strip() else "They gave no reason."
            raise Denied(f"The auditor denied this. {reason}")
        if decision.always and approval.repeatable:
            permissions.standing.add(approval.kind)
