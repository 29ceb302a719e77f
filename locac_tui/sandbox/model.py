"""What running a command gives back."""

from dataclasses import dataclass
from typing import Literal

from locac_tui.domain.errors import LocacError

Stopped = Literal["", "timeout", "output"]


class SandboxError(LocacError):
    """The command was refused or could not be started, so it did not run."""


@dataclass(frozen=True)
class CommandResult:
    output: str  # Standard output and standard error, in the order written.
    exit_status: int | None  # `None` if locac stopped it; 128 + n after signal n.
    stopped: Stopped
