"""The tools that attach evidence, and that take evidence or a refused finding back."""

from msgspec.structs import replace

from locac_tui.agent.tools.bash import COMMAND, run_command
from locac_tui.agent.tools.finding_parts import LABEL, PLACE, checked_citation, if_unheeded, open_refusal
from locac_tui.agent.tools.tool import Output, ToolContext, boolean, integer, string, tool
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import (
    Evidence,
    Finding,
    Lead,
    Verdict,
)
from locac_tui.findings.descriptions import (
    search_text,
)
from locac_tui.findings.findings import MAX_PROSE
from locac_tui.findings.judging import Judging
from locac_tui.findings.search_wording import search_result
from locac_tui.findings.searches import MAX_HITS, run_search
from locac_tui.target.grep import MAX_PATTERN_CHARS


@tool(
    """Attach evidence for or against a finding or a lead. Give one of: a citation (`path`, `start_line`,
    `end_line` and `quote`), which locac checks against the file; a `command`, which locac runs as `bash` would
    and whose output it keeps; or a `pattern`, which locac searches for as `grep` would, so that it can show that
    something is absent.""",
    finding=LABEL,
    note=string("What this shows.", MAX_PROSE),
    against=boolean("True if it speaks against the finding."),
    **PLACE,
    command=COMMAND,
    pattern=string(
        "A regular expression. It is searched for in `path`, or in the whole target.", MAX_PATTERN_CHARS
    ),
    glob=string("With `pattern`: only files that match.", 500),
)
async def add_evidence(
    context: ToolContext,
    finding: str,
    note: str,
    against: bool = False,
    path: str = "",
    start_line: int = 0,
    end_line: int = 0,
    quote: str = "",
    revision: str = "",
    command: str = "",
    pattern: str = "",
    glob: str = "",
) -> Output:
    subject = await context.findings.look_up_to_judge(finding)
    if sum(map(bool, (command.strip(), quote.strip(), pattern))) != 1 or (quote.strip() and not path):
        raise LocacError(
            "Give either a `command`, a `pattern`, or all of `path`, `start_line`, `end_line` and `quote`."
        )
    if not note.strip():
        raise LocacError("`note` is blank. Say what the evidence shows.")
    evidence = Evidence(subject.label, note, against, author=context.author)
    if pattern and revision.strip():
        raise LocacError("A search is of today's files. Leave `revision` out, or cite the lines.")
    if pattern:
        return await _add_search(context, subject, evidence, pattern, path.strip() or ".", glob)
    if command.strip():
        return await _add_command(context, subject, evidence, command)

    citation, taken = await checked_citation(context, path, start_line, end_line, quote, revision)
    evidence = await context.findings.checked(subject, replace(evidence, citation=citation))
    if _has(context, evidence):
        return Output(f"{subject.name} already has this evidence.", "already kept")
    text = f"{_kept(context, subject, evidence)}: {citation.place} (quote checked)."
    if citation.agent_written:
        text += " These are lines that you wrote, and are marked so."
    if citation.outside:
        text += " They are outside the target, and are marked so."
    return Output(text + taken, f"{_side(evidence)}: {citation.place} · quote checked", [evidence])


async def _add_search(
    context: ToolContext, subject: Finding | Lead, evidence: Evidence, pattern: str, path: str, glob: str
) -> Output:
    claim = await context.findings.own_citation(subject)
    searching = run_search(context.findings, context.workspace.target, pattern, path, glob, claim)
    search = await context.stopper.guard(searching)
    if not (search.searched or search.total):
        raise LocacError(
            f"No file was searched, so it was not kept. Check `path` and `glob`.\n{search_text(search, 0)}"
        )
    evidence = await context.findings.checked(subject, replace(evidence, search=search))
    if _has(context, evidence):
        return Output(f"{subject.name} already has this evidence.", "already kept")
    text = f"{_kept(context, subject, evidence)}. If it does not show what you meant, `withdraw` it."
    text += f"\n{search_text(search, MAX_HITS)}"
    if search.changed:
        text += "\nTo show something of the target itself, leave those files out, or `undo` first."
    return Output(text, f"{_side(evidence)}: {search_result(search)}", [evidence])


async def _add_command(
    context: ToolContext, subject: Finding | Lead, evidence: Evidence, command: str
) -> Output:
    ran = await run_command(context, command, f"Evidence {_side(evidence)} {subject.name}: {evidence.note}")
    if ran.run.exit_status is None:
        text = f"{ran.report}\nThe command did not end by itself, so it was not kept as evidence."
        return Output(text, ran.summary, ran.facts, ran.outcome)
    evidence = await context.findings.checked(subject, replace(evidence, run=ran.run))
    text = f"{_kept(context, subject, evidence)}. If the output does not show what you meant, `withdraw` it."
    return Output(f"{text}\n{ran.report}", f"{_side(evidence)}: {ran.summary}", [*ran.facts, evidence])


def _has(context: ToolContext, evidence: Evidence) -> bool:
    return evidence in context.journal.expected_state().evidence.get(evidence.finding, ())


def _side(evidence: Evidence) -> str:
    return "against" if evidence.against else "for"


def _kept(context: ToolContext, subject: Finding | Lead, evidence: Evidence) -> str:
    number = len(context.journal.expected_state().evidence.get(subject.label, ())) + 1
    return f"Evidence {_side(evidence)} {subject.name} is kept, as number {number}"


@tool(
    """Take back a piece of your evidence, or a finding that locac refused and that you no longer mean to record.
    It stays in the history, with your reason.""",
    finding=string("A refused finding (R1); or the finding (V12) or lead (L1) that has the evidence.", 20),
    evidence=integer("The number of the evidence."),
    reason=string("Why it does not hold.", MAX_PROSE),
)
async def withdraw(context: ToolContext, finding: str, reason: str, evidence: int = 0) -> Output:
    if not (reason := reason.strip()):
        raise LocacError("`reason` is blank. Say why it does not hold.")
    if refusal := open_refusal(context, finding):
        verdict = Verdict(refusal.label, "refuted", reason, context.author)
        unheeded = await if_unheeded(context, refusal, verdict, [verdict])
        return unheeded or Output(f"{refusal.label} is withdrawn.", "withdrawn", [verdict])
    subject = await context.findings.look_up_to_judge(finding)
    if not evidence:
        raise LocacError(
            f"Give the number of the `evidence`. To take back {subject.name} itself, refute it with `set_verdict`."
        )
    facts = await Judging(context.findings).withdraw_evidence(subject, evidence, reason, context.author)
    fell = f" Nothing else supports {subject.name}, so it is unproven now." if len(facts) > 1 else ""
    return Output(
        f"Evidence {evidence} on {subject.name} is withdrawn.{fell}", f"evidence {evidence} withdrawn", facts
    )
