"""What happens between entries, with a type for each kind."""

from typing import Any, ClassVar, Literal

from msgspec import Struct

from locac_tui.core.choices import Mode
from locac_tui.core.log import set_fields
from locac_tui.core.usage import Usage

RunStatus = Literal["running", "finished", "interrupted", "over budget", "refused", "failed"]


class Event(Struct, frozen=True, kw_only=True):
    """The fields that a subclass adds are its *data*."""

    kind: ClassVar[str]
    seq: int = -1  # of the entry that it follows
    created_at: str = ""
    number: int = 0  # orders the events of a store

    @classmethod
    def data_names(cls) -> tuple[str, ...]:
        return cls.__struct_fields__[: -len(Event.__struct_fields__)]

    @property
    def data(self) -> dict[str, Any]:
        """Return the data in its stored form."""
        return set_fields(self, self.data_names())


class RunStart(Event, frozen=True):
    kind: ClassVar[str] = "run_start"
    model: str = ""
    mode: Mode | None = None
    commit: str | None = None
    provider: str | None = None  # set if it is a cloud
    fail_on: str | None = None  # the severity of `--fail-on`, if it was given


class RunEnd(Event, frozen=True):
    kind: ClassVar[str] = "run_end"
    status: RunStatus
    reason: str = ""


class Spent(Event, frozen=True):
    """The cost of a reply that was thrown away."""

    kind: ClassVar[str] = "spent"
    model: str
    usage: Usage


class SnapshotEvent(Event, frozen=True):
    """`reason` says why the snapshot was taken:

    - `before`, `after`: around one of the agent's calls.
    - `command`, `ran`: around one of the auditor's own commands.
    - `rollback`, `arrive`: just before a restore, which was a rollback or followed a switch.
    - `restored`: just after a restore. Its label is the id of the snapshot that was restored.
    - `seen`: the session found the files changed, and told the model.
    - `left`: the auditor switched away, and the model has not heard of what they had edited.
    """

    kind: ClassVar[str] = "snapshot"
    id: str
    tree: str = ""
    reason: str = ""
    run: int | None = None  # the seq at which the run began
    label: str | None = None
    paths: tuple[str, ...] | None = None  # with `restored`, if only these were


EVENT_TYPES: dict[str, type[Event]] = {each.kind: each for each in Event.__subclasses__()}
