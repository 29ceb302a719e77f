import os

from locac_tui.core.choices import FORMATS, format_of
from locac_tui.core.errors import LocacError
from locac_tui.core.text import one_line
from locac_tui.ui.commands import in_current_folder, path_argument
from locac_tui.ui.confirmation import confirm
from locac_tui.ui.render.lines import paragraph
from locac_tui.ui.shell import Shell
from locac_tui.ui.widgets.picker import Options

_FORMATS = {
    "md": (
        "This session's report",
        "Scope, status, each flaw with its evidence and fix, coverage and cost.",
    ),
    "html": ("The same report, as one page", "It opens in a browser with no server, and prints well."),
    "sarif": ("For code scanning tools", "SARIF 2.1.0. It holds only flaws that still count."),
    "jsonl": (
        "The whole session",
        "Every step, with the code that was read. `locac import` takes it back in.",
    ),
    "patch": ("The agent's changes", "What this line of sessions changed in the files, for `git apply`."),
}
_OF_REVIEW = {
    "github": ("For a GitHub pull request", "The body of a review, with a comment on each flaw's line."),
    "gitlab": ("For a GitLab merge request", "A Code Quality report of the flaws that count."),
}
_FOR_CLIENT = {
    "all confirmed html": (
        "The report for the client",
        "What you signed, and nothing internal. A browser prints it as a PDF. /report edits its cover.",
    ),
    "all confirmed md": ("The same, as Markdown", "It says how many flaws it leaves out."),
}
_OF_PROJECT = {
    "all md": (
        "The project's working report",
        "Every session's flaws, with leads, coverage and cost. Your prompts and brief are not in it.",
    ),
    "all html": (
        "The project's report, as one page",
        "It opens in a browser with no server, and prints well.",
    ),
    "all sarif": (
        "The project's open flaws, for code scanning",
        "SARIF 2.1.0, with the evidence as a code flow.",
    ),
    "all jsonl": (
        "The whole project, for a colleague",
        "Every session and decision, with your prompts and the code that was read.",
    ),
}
_WORDS = ("all", "confirmed", "prompts", *_FORMATS, *_OF_REVIEW)
_USAGE = "Usage: /export [all] [confirmed] [prompts] md|html|sarif|jsonl|patch|github|gitlab [FILE]"


async def export(screen: Shell, argument: str) -> None:
    session = screen.session
    project = screen.project
    words, name = _parse(argument)
    if not session.saved and not await project.sessions(1, folded_too=True):
        raise LocacError("There is nothing to export yet. Send a prompt first.")
    if not session.saved and argument and "all" not in words:
        raise LocacError("This session has nothing to export yet. For the project, use /export all")
    format = next((word for word in words if word in FORMATS), format_of(str(path_argument(name))))
    if name and not format:
        raise LocacError(f"`{one_line(name.split()[0], 40)}` is no format. {_USAGE}")
    if not format:
        if not (chosen := await _ask_what_to_export(screen, only_project="all" in words)):
            return
        *more, format = chosen.split()
        words += more
    if "prompts" in words and "all" not in words:
        raise LocacError(
            "`prompts` goes only with `all`. A session's own report has its prompts, unless it is `confirmed`."
        )
    path = in_current_folder(path_argument(name))
    default = f"locac-{'project' if 'all' in words else session.info.short_id}.{format}"
    if format in _OF_REVIEW:
        default += ".json"
    path = path / default if os.path.isdir(path) else path
    if os.path.lexists(path) and not await confirm(
        screen.app, "Replace this file?", paragraph(str(path)), "replace it", "keep it"
    ):
        return
    with screen.doing("exporting"):
        warning = await (
            project.export_to(format, path, confirmed="confirmed" in words, prompts="prompts" in words)
            if "all" in words
            else session.export_to(format, path, confirmed="confirmed" in words)
        )
    screen.say(f"Wrote {path}")
    if warning:
        screen.say(warning, "warning")


async def _ask_what_to_export(screen: Shell, *, only_project: bool) -> str | None:
    """The chosen words, which end with the format."""
    of_session: dict[str, tuple[str, str]] = {}
    if screen.session.saved and not only_project:
        of_session |= _FORMATS
        if screen.session.state.review:
            of_session |= _OF_REVIEW
    return await Options("Export", _FOR_CLIENT | of_session | _OF_PROJECT).ask(screen.app)


def _parse(argument: str) -> tuple[list[str], str]:
    """The leading words, which may be spelt as on the command line, and the file's name."""
    words: list[str] = []
    while True:
        first, _, rest = argument.strip().partition(" ")
        word = first.lower().removeprefix("--").removeprefix("with-")
        if word not in _WORDS or word in words:
            return words, argument.strip()
        words.append(word)
        argument = rest
