"""Lists the tools in the order that the model sees them, and calls them."""

import logging
from collections import ChainMap
from typing import Any

from msgspec.structs import replace

from locac_tui.agent.tools import (
    bash,
    edit,
    evidence,
    finding_lists,
    findings,
    fixes,
    history,
    notes,
    past,
    read,
    retests,
    search,
    suspicions,
    verdicts,
)
from locac_tui.agent.tools.arguments import require_well_formed, schema_to_send, validated_input
from locac_tui.agent.tools.finding_extras import EXTRAS
from locac_tui.agent.tools.tool import Denied, Output, Tool, ToolContext
from locac_tui.core import log
from locac_tui.core.errors import LocacError
from locac_tui.core.flaw import is_flaw_id
from locac_tui.core.log import ResultEntry, ToolCall
from locac_tui.core.profiles import Profile
from locac_tui.core.refusals import refusals_of, settled_on_subject
from locac_tui.core.stopper import Stopped
from locac_tui.core.text import clip_middle, one_line
from locac_tui.store.errors import StoreError

# The list is fixed: a forbidden tool refuses when called. Changing it invalidates every stored session's
# prompt cache and earlier thinking.
TOOLS: dict[str, Tool] = {
    tool.name: tool
    for tool in (
        search.list_files,
        read.read_file,
        search.grep,
        read.outline,
        history.diff,
        history.history,
        bash.bash,
        edit.write_file,
        edit.edit_file,
        edit.undo,
        notes.plan,
        notes.scratchpad,
        notes.memory,
        findings.record_finding,
        suspicions.record_lead,
        findings.update_finding,
        evidence.add_evidence,
        verdicts.set_verdict,
        fixes.verify_fix,
        evidence.withdraw,
        finding_lists.findings,
        past.recall,
        past.historia,
    )
}
# A profile that lists its tools can also name those that no audit is offered.
_KNOWN = ChainMap(TOOLS, {retests.record_retest.name: retests.record_retest})
_SLACK = 400  # `recall` adds a heading to a result that may be at the limit

_SPARE_TOOLS = ("outline", "diff", "history", "record_lead", "verify_fix", "historia")
_SPARE_ARGUMENTS = {
    "read_file": ("revision", "raw"),
    "record_finding": ("revision", "impact", "evidence", "verdict", "settles"),
    "update_finding": ("title", "cwe", "assumes", "impact", "fix", "path", "start_line", "end_line", "quote"),
    "add_evidence": ("revision", "pattern", "glob"),
    "set_verdict": ("severity", "duplicate_of", "test_command", "test_files", "fails_with"),
}


def definitions(profile: Profile, *, lean: bool = False) -> list[dict[str, Any]]:
    """`lean` leaves out what an audit can do without, so that a small window has room for code."""
    offered = []
    for tool in (_KNOWN[name] for name in profile.tools or TOOLS if not (lean and name in _SPARE_TOOLS)):
        schema = schema_to_send(tool.schema)
        if lean:
            spare = _SPARE_ARGUMENTS.get(tool.name, ())
            schema["properties"] = {
                name: each for name, each in schema["properties"].items() if name not in spare
            }
        offered.append({"name": tool.name, "description": tool.description, "input_schema": schema})
    return offered


def only_reads(call: ToolCall) -> bool:
    return call.name in TOOLS and TOOLS[call.name].only_reads


async def answer(context: ToolContext) -> ResultEntry:
    """Run the call. Any error in the tool is returned as a result."""
    try:
        output = await _run(context)
    except Stopped:
        output = Output(
            "The auditor stopped the run; this call did nothing.", "interrupted", outcome="interrupted"
        )
    except StoreError:
        raise
    except Denied as denial:
        output = Output(str(denial), denial.summary, outcome="denied")
    except LocacError as error:
        output = Output(str(error), str(error), outcome="error")
    except Exception as error:
        # A bug triggered by a hostile file must not end the run.
        logging.getLogger("locac").exception("The tool %s failed", context.call.name)
        said = f"The tool failed inside locac ({type(error).__name__}). Try another way, and say so."
        output = Output(said, said, outcome="error")
    text = output.text
    if len(text) > context.room + _SLACK:
        text = f"{clip_middle(text, context.room - 200)}\n[For what was left out, ask for less at a time.]"
    facts = [*output.facts, *settled_on_subject(output.facts, context.journal.state)]
    if output.outcome not in ("ok", "denied"):
        for refusal in refusals_of([context.call], text, context.journal.state, context.reply_seq):
            text += f"\nThis is not on record. Try again, or `withdraw` it as {refusal.label}."
            facts.append(refusal)
    if not only_reads(context.call):
        facts = [*context.journal.brought, *facts]
        context.journal.brought = []
    entry = log.result(context.call, text, output.summary, output.outcome, facts, diff=output.diff)
    if made := output.recorded:
        return replace(entry, finding=made.label, flaw=made.flaw or None, severity=made.severity)
    return entry


async def _run(context: ToolContext) -> Output:
    call = context.call
    profile = context.journal.info.profile
    require_well_formed(call)
    if call.name not in (offered := profile.tools or TOOLS):
        raise LocacError(
            f"There is no tool `{one_line(call.name, 60)}`. The tools are: {', '.join(offered)}."
        )
    context.stopper.check()
    context.workspace.target.require_valid_setting()
    tool = _KNOWN[call.name]
    if call.name in profile.refusals:
        raise Denied(profile.refusals[call.name], f"denied: a {profile.kind} may not use this tool")
    arguments = _arguments(tool, call)
    if not tool.only_reads:
        await _bring_flaws(context, [arguments.get(name, "") for name in ("finding", "duplicate_of")])
    running = tool.handler(context, **arguments)
    return await (context.stopper.guard(running) if tool.only_reads else running)


def _arguments(tool: Tool, call: ToolCall) -> dict[str, Any]:
    """A finding's evidence and verdict are checked after it is recorded, so that a fault in them cannot lose it."""
    given = dict(call.input)
    extras = {}
    if tool is findings.record_finding:
        extras = {name: given.pop(name) for name in EXTRAS if name in given}
    return {**validated_input(tool.schema, given), **extras}


async def _bring_flaws(context: ToolContext, labels: list[str]) -> None:
    """A call may name a flaw that another session found. It becomes a finding here, so that the log stands alone."""
    findings = context.findings
    for id in dict.fromkeys(label.strip().upper() for label in labels if is_flaw_id(label)):
        if findings.given_as(id):
            continue
        flaw = await findings.register.flaw(id)
        if not await findings.label_of(flaw):
            context.journal.brought.append(findings.handle_on(flaw))
