"""How a tool is declared, what it is given, and what it gives back."""

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Author, Fact, Finding
from locac_tui.core.log import Outcome, ToolCall
from locac_tui.core.stopper import Stopper
from locac_tui.core.updates import Approval, Permissions, Progress
from locac_tui.findings.findings import Findings
from locac_tui.findings.register import Register
from locac_tui.store.journal import Journal
from locac_tui.workspace.workspace import Workspace

MAX_OUTPUT = 40_000  # characters
Schema = dict[str, Any]
MAX_NUMBER = 10**9


class Denied(LocacError):
    """The mode or the auditor did not allow a call. The model gets `text`, and the auditor sees `summary`."""

    def __init__(self, text: str, summary: str = "") -> None:
        super().__init__(text)
        self.summary = summary or f"denied: {text}"


class Output(Struct, frozen=True):
    text: str
    summary: str  # for the call's line in the transcript
    facts: Sequence[Fact] = ()
    outcome: Outcome = "ok"
    diff: str | None = None
    recorded: Finding | None = None


class ToolContext(Struct, frozen=True):
    journal: Journal
    workspace: Workspace
    register: Register
    permissions: Permissions
    stopper: Stopper
    call: ToolCall
    room: int = MAX_OUTPUT  # the most characters that one result may have
    run: int = 0  # the seq at which the run began
    reply_seq: int = 0  # of the reply that made the call; the model has seen nothing later

    @property
    def findings(self) -> Findings:
        return Findings(self.journal, self.workspace, self.register)

    @property
    def author(self) -> Author:
        return self.journal.info.profile.author

    def lease(self) -> AbstractAsyncContextManager[None]:
        return self.workspace.change_lease(self.progress, self.stopper)

    def progress(self, text: str) -> None:
        self.journal.emit(Progress(text))

    def require_writing(self) -> None:
        if self.permissions.in_force == "read-only":
            raise Denied(
                "The session is read-only, so nothing was changed or run. Go on by reading, and describe the "
                "change or command for the auditor instead.",
                "denied: the mode is read-only",
            )

    async def permit(self, approval: Approval) -> None:
        """Return if the mode or the auditor allows it; otherwise raise `Denied`."""
        self.require_writing()
        permissions = self.permissions
        if approval.repeatable and (permissions.mode == "auto" or approval.kind in permissions.standing):
            return
        if permissions.approver is None:
            raise Denied(
                f"Nothing was done: it needs approval, and nobody is there to ask. {approval.warning}",
                f"denied: it needs your approval, which only the app can ask for. {approval.warning}",
            )
        if not approval.why.strip() and (said := await self.journal.history.last_answer(self.run)):
            approval = replace(approval, last_words=said.text.strip().rpartition("\n\n")[2])
        decision = await self.stopper.guard(permissions.approver(approval))
        if not decision.allow:
            if reason := decision.reason.strip():
                raise Denied(f"The auditor denied this. Their reason: {reason}", f"denied by you: {reason}")
            raise Denied("The auditor denied this. They gave no reason.", "denied by you")
        self.require_writing()  # the mode may have changed while the question waited
        if decision.always and approval.repeatable:
            permissions.standing.add(approval.kind)


ToolHandler = Callable[..., Awaitable[Output]]


class Tool(Struct, frozen=True):
    name: str
    description: str
    schema: Schema
    handler: ToolHandler
    only_reads: bool  # it may run beside other such calls, and be cancelled at any point


def tool(about: str, /, *, only_reads: bool = False, **properties: Schema) -> Callable[[ToolHandler], Tool]:
    """Declare a tool, named after its function. An argument with no default is required."""

    def declare(handler: ToolHandler) -> Tool:
        parameters = inspect.signature(handler).parameters
        required = [name for name in properties if parameters[name].default is inspect.Parameter.empty]
        return Tool(
            handler.__name__, " ".join(about.split()), record(properties, required), handler, only_reads
        )

    return declare


def string(about: str, longest: int = 4_096) -> Schema:
    return {"type": "string", "description": about, "maxLength": longest}


def integer(about: str, least: int = 1, most: int = MAX_NUMBER) -> Schema:
    return {"type": "integer", "description": about, "minimum": least, "maximum": most}


def boolean(about: str) -> Schema:
    return {"type": "boolean", "description": about}


def choice(about: str, choices: Sequence[str]) -> Schema:
    return {"type": "string", "description": about, "enum": list(choices)}


def array(about: str, items: Schema, longest: int) -> Schema:
    return {"type": "array", "description": about, "items": items, "maxItems": longest}


def record(properties: Mapping[str, Schema], required: Sequence[str]) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


def lines_that_fit(lines: Sequence[str], room: int) -> list[str]:
    """As many of the first `lines` as fit in `room` characters."""
    for count, line in enumerate(lines):
        if (room := room - len(line) - 1) < 0:
            return list(lines[:count])
    return list(lines)
