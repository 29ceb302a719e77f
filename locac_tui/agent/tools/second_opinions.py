"""What only a second opinion can add to a verdict: another severity, an original, or a regression test."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from locac_tui.agent.tools.finding_parts import NEEDS_EVIDENCE
from locac_tui.agent.tools.tool import Denied, ToolContext
from locac_tui.core.choices import Severity, is_worse
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Evidence, Finding
from locac_tui.core.kept_test import KeptFile
from locac_tui.core.opinions import CLEARING
from locac_tui.core.text import listing
from locac_tui.findings.kept_tests import checked_test, run_kept_test, why_it_shows_nothing


async def rerated(context: ToolContext, claim: Finding, severity: Severity, reason: str) -> Finding:
    """As for any model, only a lower severity needs evidence."""
    is_lower = is_worse(claim.severity, severity)
    if is_lower and not context.findings.has_grounds_against(claim.label, context.author):
        raise LocacError(f"No verdict was set. To lower {claim.name}: {NEEDS_EVIDENCE}")
    return await context.findings.revise(replace(claim, severity=severity), context.author, reason)


async def original_of(context: ToolContext, claim: Finding, name: str) -> Finding:
    """It must be a claim that still stands, or the two could clear each other."""
    original = await context.findings.look_up(name)
    if isinstance(original, Finding) and is_worse(claim.severity, original.severity):
        raise LocacError(
            f"{claim.name} is {claim.severity} and {original.name} only {original.severity}. Make {original.name} "
            f"the duplicate, or give {claim.name} a lower `severity` too."
        )
    original = await context.findings.original_of(claim.name, claim.severity, original)
    verdict = context.journal.expected_state().verdict_on(original.label)
    if verdict and verdict.ruling in CLEARING:
        raise LocacError(f"You judged {original.name} {verdict.ruling}, so name a claim that stands.")
    return original


async def failing_test(
    context: ToolContext, claim: Finding, command: str, files: Sequence[Mapping[str, str]], fails_with: str
) -> Evidence:
    """Run a test that was handed in, on two fresh copies. Raise unless it fails on the flaw, alike in both."""
    if not context.journal.info.profile.may_test:
        raise Denied("No verdict was set: a test runs only under --verify. Judge by reading, with no test.")
    given = [KeptFile(file["path"], file["content"]) for file in files]
    test = checked_test(context.workspace.target, command, given, fails_with)

    first = await run_kept_test(context.workspace, test, context.stopper)
    if why := why_it_shows_nothing(test, first):
        raise _not_counted(why, first.output)
    second = await run_kept_test(context.workspace, test, context.stopper)
    if why_it_shows_nothing(test, second) or second.exit_status != first.exit_status:
        raise _not_counted("it did not behave the same when it was run again", second.output)

    note = "A regression test fails on this code, and did so again on a fresh copy."
    if test.files:
        note += f" Its files are kept with the flaw: {listing([file.path for file in test.files])}."
    return Evidence(claim.label, note, run=second, author=context.author, test=test)


def _not_counted(why: str, output: str) -> LocacError:
    return LocacError(
        f"The test counts for nothing: {why}. No verdict was set. Mend the test, or judge without one.\n{output}"
    )
