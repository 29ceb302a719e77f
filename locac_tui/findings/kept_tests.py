"""The regression test that is kept with a flaw: whether one counts, finding it, and running it with no model."""

import re
from collections.abc import Sequence

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import CommandRun
from locac_tui.core.flaw import Flaw
from locac_tui.core.kept_test import MAX_TEST_CHARS, TEST_SECONDS, KeptFile, KeptTest
from locac_tui.core.stopper import Stopper
from locac_tui.core.text import clip_middle
from locac_tui.findings.trials import NOT_STARTED, only_looks
from locac_tui.target.target import Target
from locac_tui.workspace.on_copy import run_on_copy
from locac_tui.workspace.workspace import Workspace

__all__ = ["KeptTest", "checked_test", "kept_test_of", "run_kept_test", "why_it_shows_nothing"]

_KEPT_OUTPUT = 8_000  # characters
# How common languages and test runners say that the test itself did not load.
_DID_NOT_LOAD = re.compile(
    r"^(?:E +)?(?:ModuleNotFoundError|ImportError|IndentationError|Error: Cannot find module)\b"
    r"|\berrors? during collection\b|\[(?:build|setup) failed\]|^error: could not compile",
    re.MULTILINE,
)


def kept_test_of(flaw: Flaw) -> KeptTest | None:
    """The latest that locac itself saw fail here. An imported one is a stranger's code, and never runs."""
    for evidence in reversed(flaw.evidence):
        if evidence.test and not (evidence.imported or evidence.withdrawn):
            return evidence.test
    return None


async def run_kept_test(workspace: Workspace, test: KeptTest, stopper: Stopper) -> CommandRun:
    """Run it on a fresh copy of today's target. An `exit_status` of 0 means that the flaw no longer shows.

    That is None if a limit stopped the test. `stopper` raises `Stopped`, and a missing sandbox `LocacError`.
    """
    result = await run_on_copy(workspace, test.command, test.files, TEST_SECONDS, stopper)
    output = clip_middle(result.output.rstrip("\n"), _KEPT_OUTPUT)
    if result.stopped:
        return CommandRun(test.command, output, None)
    return CommandRun(test.command, output, result.exit_status)


def why_it_shows_nothing(test: KeptTest, run: CommandRun) -> str:
    """Returns "" if the run failed because of the flaw."""
    if run.exit_status is None:
        return f"it did not end by itself within its limits ({TEST_SECONDS} s)"
    if run.exit_status == 0:
        return "it passes on today's code"
    if run.exit_status in NOT_STARTED or _DID_NOT_LOAD.search(run.output):
        return "it could not start"
    if test.fails_with not in run.output:
        return "it fails, but its output lacks the text of `fails_with`"
    return ""


def checked_test(target: Target, command: str, files: Sequence[KeptFile], fails_with: str) -> KeptTest:
    """Raise with the way out unless it could be a test of the target as that is."""
    if only_looks(command):
        raise LocacError("The test's command runs none of the target's code, so it tests nothing.")
    if not fails_with.strip():
        raise LocacError("`fails_with` is blank. Give the message with which the test fails on the flaw.")
    size = sum(len(file.content) for file in files)
    if size > MAX_TEST_CHARS:
        raise LocacError(
            f"A test's files can have at most {MAX_TEST_CHARS:,} characters in all; these have {size:,}."
        )
    placed = []
    for file in files:
        path = target.resolve(file.path)
        if target.has(path):
            raise LocacError(f"{path} exists, and a test may replace none of the target. Give it a new file.")
        if target.skipped_among(path.split("/")):
            raise LocacError(f"{path} is in a folder that `skip` names. Put it beside the target's tests.")
        placed.append(KeptFile(path, file.content))
    return KeptTest(command, tuple(placed), fails_with.strip())
