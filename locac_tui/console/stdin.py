"""Piped input. It is read only when `-` asks for it, since scripts run locac inside `while read` loops."""

import fcntl
import sys
import termios

from locac_tui.console.output import is_terminal, say
from locac_tui.core import log
from locac_tui.core.errors import LocacError, reason_of
from locac_tui.core.log import Entry
from locac_tui.core.prompts import PIPED_INPUT
from locac_tui.core.text import fence, plural
from locac_tui.system.decoding import count_lines, decode

MAX_BYTES = 1_000_000


def prompt_with_stdin(prompt: str) -> tuple[str, Entry | None]:
    """The prompt, and the note that holds stdin as data. With no prompt, stdin is the prompt."""
    if is_terminal(sys.stdin):
        say("Reading from the terminal. End with ctrl+d.")
    try:
        data = sys.stdin.buffer.read(MAX_BYTES + 1) if sys.stdin else b""
    except OSError as error:
        raise LocacError(f"Cannot read the piped input: {reason_of(error)}.") from None
    if len(data) > MAX_BYTES:
        raise LocacError(
            f"The piped input is over {MAX_BYTES:,} bytes. Save it in the target, and name the file."
        )
    if (decoded := decode(data, "")) is None:
        raise LocacError("The piped input is binary, so it cannot be sent.")
    if not (text := decoded.text).strip():
        raise LocacError("`-` asks for piped input, but that is empty. Nothing was sent.")
    if not prompt:
        return text, None
    headline = f"Piped input: {plural(count_lines(text), 'line')}"
    return prompt, log.note("stdin", headline, f"{PIPED_INPUT}\n{fence('stdin', text)}")


def has_unread_stdin() -> bool:
    """Whether a pipe or a file on stdin has bytes waiting. It consumes none."""
    if sys.stdin is None or is_terminal(sys.stdin):
        return False
    try:
        return (
            int.from_bytes(fcntl.ioctl(sys.stdin, termios.FIONREAD, bytes(4)), sys.byteorder, signed=True) > 0
        )
    except (OSError, ValueError):
        return False
