"""What the tools for findings share: arguments, citing, and words on a verdict that does not stand."""

from collections.abc import Sequence
from typing import Any

from locac_tui.agent.tools.history import REVISION
from locac_tui.agent.tools.tool import Output, ToolContext, integer, string
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import (
    Citation,
    Evidence,
    Fact,
    Finding,
    Lead,
    Verdict,
)
from locac_tui.core.flaw import Flaw
from locac_tui.core.opinions import Voice, voice_of
from locac_tui.core.paths import split_place
from locac_tui.core.state import settles
from locac_tui.findings import citations
from locac_tui.findings.wording import attribution

NEEDS_EVIDENCE = (
    "that takes evidence against it, beyond its own lines. Cite the guard with `add_evidence` and `against`."
)
LABEL = string("A finding (V12) or a lead (L1).", 20)
PLACE: dict[str, Any] = {
    "path": string("The file, relative to the target."),
    "start_line": integer("The first line of the quote."),
    "end_line": integer("The last line of the quote."),
    "quote": string("Those lines, copied exactly, without their numbers.", citations.MAX_QUOTE_CHARS),
    "revision": REVISION,
}


async def checked_citation(
    context: ToolContext, path: str, start_line: int, end_line: int, quote: str, revision: str
) -> tuple[Citation, str]:
    """The checked citation, and a sentence that says how it was taken if that differs from what was given."""
    lines_in_path = 0
    if not context.workspace.target.has(path):
        path, lines_in_path, last = split_place(path)
        if not start_line:
            start_line = lines_in_path
            end_line = last
    elif not start_line:
        end_line = 0
    if start_line and not end_line:
        end_line = start_line + quote.strip("\n").count("\n")

    citation = await context.findings.cite(path, start_line, end_line, quote, revision)
    if citation.start_line < start_line or end_line < citation.end_line:
        instead = f", not at line {start_line}" if start_line else ""
        return citation, f" The quote occurs once in the file, so it was taken at {citation.place}{instead}."
    if lines_in_path:
        return citation, f" `path` was taken as {citation.path} and its lines."
    return citation, ""


def open_refusal(context: ToolContext, label: str) -> Lead | None:
    state = context.journal.state
    lead = state.refusals.get(label.strip().upper())
    if lead and (verdict := state.verdict_on(lead.label)) and settles(verdict):
        raise LocacError(f"{lead.label} is {verdict.ruling} already. {verdict.reason}")
    return lead


async def visible_flaw(context: ToolContext, finding: Finding, facts: Sequence[Fact]) -> Flaw | None:
    """The finding's flaw after these facts, unless the register is closed to the session."""
    if context.journal.info.profile.blind:
        return None
    return await context.findings.flaw_of(finding, facts)


def what_stands(flaw: Flaw) -> str:
    verdict = flaw.verdict
    if verdict is None:
        return f"{flaw.id} is {flaw.status}, since another report of it has no verdict."
    return f"The verdict {attribution(verdict)} on {flaw.id} stands: {verdict.ruling}. {verdict.reason}"


async def if_too_early(
    context: ToolContext, subject: Finding | Lead, ruling: str, reason: str
) -> Output | None:
    """The result of a verdict that cannot stand, since it came in one reply with evidence that the model must read.

    A verdict beside a search is kept. But nothing is cleared by a search whose result the model has only guessed at.
    """
    attached = await context.journal.history.facts(Evidence, context.reply_seq)
    unseen = [each for _, each in attached if each.finding == subject.label]
    if any(each.run for each in unseen):
        raise LocacError(
            "No verdict was set: you have not yet seen the output of the command that you attached to "
            f"{subject.name}. Read it, `withdraw` it if it shows nothing, and then judge."
        )
    if ruling != "refuted" or not reason.strip() or not any(each.search for each in unseen):
        return None
    why = f"It was called refuted before the result of its search was seen. {reason}"
    verdict = Verdict(subject.label, "unproven", why, context.author, severity=subject.severity)
    text = (
        f"Your verdict on {subject.name} is kept as unproven, since you have not yet seen the search. "
        "If that bears you out, give `refuted` again."
    )
    return Output(text, "unproven, until its search is read", [verdict])


def if_groundless(context: ToolContext, subject: Finding | Lead, given: Verdict) -> Output | None:
    """The result of refuting a scanner's lead with no evidence. A gate waits for such a lead, so a word cannot do."""
    if not (isinstance(subject, Lead) and subject.came_from == "scanner"):
        return None
    if given.ruling != "refuted" or not given.reason.strip():
        return None
    if context.findings.has_grounds_against(subject.label, given.author):
        return None
    why = f"It was called refuted, with no checked evidence against it. {given.reason}"
    verdict = Verdict(subject.label, "unproven", why, given.author, severity=subject.severity)
    text = f"{subject.name} is kept as unproven, and not refuted: {NEEDS_EVIDENCE} Then give `refuted` again."
    return Output(text, "unproven, for lack of evidence against it", [verdict])


async def if_unheeded(
    context: ToolContext, subject: Finding | Lead, given: Verdict, facts: Sequence[Fact]
) -> Output | None:
    """The result of a call whose verdict is kept, and yet does not set the status."""
    ruling = given.ruling
    if isinstance(subject, Lead):
        earlier = context.journal.expected_state().verdict_on(subject.label)
        if earlier is None or earlier.ruling == "open" or voice_of(earlier) != Voice.PERSON:
            return None
        text = (
            f"Noted, but the auditor's verdict on {subject.label} stands: {earlier.ruling}. {earlier.reason}"
        )
        return Output(text, f"{ruling}; the auditor's {earlier.ruling} stands", facts)

    if ruling == "refuted" and not context.findings.has_grounds_against(subject.label, given.author):
        text = f"Noted as your opinion, but {subject.name} is not cleared by it: {NEEDS_EVIDENCE}"
        return Output(text, "refuted without evidence; it clears nothing", facts)
    flaw = await visible_flaw(context, subject, facts)
    if flaw is None or flaw.status == ruling:
        return None
    for note in flaw.standing.unheeded:
        if note.opinion.verdict == given:
            return Output(
                f"Noted, but {flaw.id} still counts: {note.why}.", f"{ruling}; it still counts", facts
            )
    return Output(f"Noted. {what_stands(flaw)}", f"{ruling}; {flaw.status} stands", facts)
