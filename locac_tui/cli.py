"""The `locac` command: it parses the arguments and launches."""

import sys
from collections.abc import Sequence

from locac_tui.domain.errors import LocacError


def main(argv: Sequence[str] | None = None) -> int:
    if not sys.platform.startswith(("linux", "darwin", "freebsd")):
        print(f"locac runs on Linux and macOS, not on {sys.platform}. On Windows, use WSL.", file=sys.stderr)
        return 1
    from locac_tui.console.printing import say

    try:
        return _launch(sys.argv[1:] if argv is None else argv)
    except LocacError as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        from locac_tui.service.crashes import crash_in_words

        say(crash_in_words(error))
        return 1


def _launch(argv: Sequence[str]) -> int:
    from locac_tui.console.arguments import parse

    invocation = parse(argv)
    if invocation.in_app:
        from locac_tui.ui.launch import run_app

        return run_app(invocation)
    from locac_tui.console.dispatch import run_command

    return run_command(invocation)
