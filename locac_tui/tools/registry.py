"""Every tool, in the order in which the model is told of them, and the one way to call one."""

import logging
from typing import Any

from locac_tui.domain import log
from locac_tui.domain.errors import LocacError
from locac_tui.domain.log import Entry, ToolCall
from locac_tui.domain.stopper import Stopped
from locac_tui.domain.text import clip_middle, one_line
from locac_tui.store.errors import StoreError
from locac_tui.tools import bash, edit, findings, notes, past, read
from locac_tui.tools.tool import Denied, Output, Tool, ToolContext, validated_input

# The list never varies: one that a mode forbids refuses when called. A change here costs each stored session
# its prompt cache and its earlier thinking.
TOOLS: dict[str, Tool] = {
    tool.name: tool
    for tool in (
        read.list_files,
        read.read_file,
        read.grep,
        bash.bash,
        edit.write_file,
        edit.edit_file,
        edit.undo,
        notes.plan,
        notes.scratchpad,
        notes.memory,
        findings.record_finding,
        findings.add_evidence,
        findings.set_verdict,
        findings.findings,
        past.recall,
        past.historia,
    )
}
DEFINITIONS: list[dict[str, Any]] = [
    {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
    for tool in TOOLS.values()
]
_SLACK = 400  # `recall` frames a result that was itself as long as it may be


def only_reads(call: ToolCall) -> bool:
    return call.name in TOOLS and TOOLS[call.name].only_reads


async def answer(context: ToolContext) -> Entry:
    """The result of the context's call. Whatever goes wrong in a tool is a result too."""
    try:
        output = await _run(context)
    except Stopped:
        output = Output(
            "The auditor stopped the run; this call did nothing.", "interrupted", outcome="interrupted"
        )
    except StoreError:
        raise
    except LocacError as error:
        outcome: log.Outcome = "denied" if isinstance(error, Denied) else "error"
        output = Output(str(error), str(error), outcome=outcome)
    except Exception as error:
        # A fault of ours on a hostile file must not cost the audit its run.
        logging.getLogger("locac").exception("The tool %s failed", context.call.name)
        said = f"The tool failed inside locac ({type(error).__name__}). Try another way, and say so."
        output = Output(said, said, outcome="error")
    text = output.text
    if len(text) > context.room + _SLACK:
        text = f"{clip_middle(text, context.room - 200)}\n[For what was left out, ask for less at a time.]"
    return log.result(context.call, text, output.summary, output.outcome, output.facts, **output.meta)


async def _run(context: ToolContext) -> Output:
    call = context.call
    if (tool := TOOLS.get(call.name)) is None:
        raise LocacError(f"There is no tool `{one_line(call.name, 60)}`. The tools are: {', '.join(TOOLS)}.")
    context.stopper.check()
    running = tool.handler(context, **validated_input(tool.schema, call.input))
    return await (context.stopper.guard(running) if tool.only_reads else running)
