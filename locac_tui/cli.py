"""The `locac` command: it parses the arguments and launches."""

import gc
import os
import sys

# A stray colon in PYTHONPATH puts the current folder, which may be the target, before the standard library.
# Remove it before importing anything else.
if os.environ.get("PYTHONPATH"):
    sys.path[:] = [
        entry
        for entry in sys.path
        if not (os.path.isdir(entry or ".") and os.path.samefile(entry or ".", "."))
    ]

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from locac_tui.core.errors import LocacError

if TYPE_CHECKING:
    from locac_tui.service.invocation import Invocation

# With Python's default of 700, building a screen or the register is mostly interrupted to find no garbage.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def main(argv: Sequence[str] | None = None) -> int:
    if not sys.platform.startswith(("linux", "darwin", "freebsd")):
        print(f"locac runs on Linux and macOS, not on {sys.platform}. On Windows, use WSL.", file=sys.stderr)
        return 1
    from locac_tui.console.output import ReaderGone, say

    invocation = None
    try:
        invocation = _parse_own_arguments() if argv is None else _parse(argv)
        return _launch(invocation)
    except LocacError as error:
        say(str(error))
        return 1
    except ReaderGone:
        return 0
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        from locac_tui.service.crashes import crash_in_words

        say(crash_in_words(error, invocation.command_line("-c") if invocation else "locac -c"))
        return 1


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Pause garbage collection, which only slows the launch: imports leave no garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        gc.enable()


def _parse_own_arguments() -> "Invocation":
    with _collector_paused():
        return _parse(sys.argv[1:])


def _parse(argv: Sequence[str]) -> "Invocation":
    from locac_tui.console.output import can_draw
    from locac_tui.service.invocation import Invocation

    if not argv and can_draw(sys.stdin, sys.stdout):  # The plain launch has no need to build the parser.
        return Invocation(in_app=True)
    from locac_tui.console.arguments import parse

    return parse(argv)


def _launch(invocation: "Invocation") -> int:
    if invocation.in_app:
        from locac_tui.console.output import say, show_progress

        with _collector_paused():
            from locac_tui.ui.launch import run_app

        return run_app(invocation, say, show_progress)
    if invocation.command == "web":
        from locac_tui.console.output import say, show
        from locac_tui.web.server import serve

        return serve(invocation, show, say)
    from locac_tui.console.commands import run_command

    return run_command(invocation)
