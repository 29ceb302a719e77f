"""Tools for the model's own bookkeeping: `plan`, `scratchpad` and `memory`."""

from collections.abc import Mapping
from typing import Any, get_args

from locac_tui.agent.tools.tool import (
    Output,
    ToolContext,
    array,
    choice,
    lines_that_fit,
    record,
    string,
    tool,
)
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Memory, Plan, PlanStep, Scratchpad, StepStatus
from locac_tui.core.text import flatten, listing, plural

MAX_STEPS = 50
MAX_SCRATCHPAD = 8_000
MAX_MEMORIES = 40
MAX_MEMORY = 500

_STEP = record(
    {"text": string("What to do.", 300), "status": choice("Where it stands.", get_args(StepStatus))},
    ["text", "status"],
)


@tool(
    """Set the audit's plan, which the auditor sees. Give the whole list each time, and keep a step's words when
    its status changes. An audit with an open step is reported as incomplete.""",
    steps=array("The steps, in order.", _STEP, MAX_STEPS),
)
async def plan(context: ToolContext, steps: list[dict[str, Any]]) -> Output:
    made = Plan(tuple(PlanStep(flatten(step["text"]), step["status"]) for step in steps))
    if not all(step.text for step in made.steps):
        raise LocacError("A step's `text` is blank. Say what the step is.")
    summary = f"{len(steps) - len(made.open_steps)} of {len(steps)} done"
    return Output(f"The plan is set: {summary}.", summary, [made])


@tool(
    """Your working notes: open suspicions, what is ruled out, where you are. They outlast a compaction. With
    `text`, replaces them; without, reads them.""",
    text=string("The new notes, whole.", MAX_SCRATCHPAD),
)
async def scratchpad(context: ToolContext, text: str | None = None) -> Output:
    if text is None:
        return Output(context.journal.state.scratchpad or "The scratchpad is empty.", "read")
    if not text and (old := context.journal.state.scratchpad):  # it may have meant to read them
        return Output(
            f"`text` was empty, so the scratchpad is cleared. It held:\n{old}", "cleared", [Scratchpad("")]
        )
    return Output("The scratchpad is saved.", plural(len(text), "character"), [Scratchpad(text)])


@tool(
    """Lasting facts of this session, such as how authentication works or what the auditor put out of scope. They
    outlast a compaction. With `key` and `text`, keeps one (empty text forgets it); without `text`, reads.""",
    key=string("A short name for the fact.", 80),
    text=string("The fact.", MAX_MEMORY),
)
async def memory(context: ToolContext, key: str = "", text: str | None = None) -> Output:
    kept = context.journal.state.memory
    key = flatten(key)
    if text is None or not (key or text):
        return _recalled(kept, key, context.room)
    if not key:
        raise LocacError("Give a `key` to keep the text under.")
    if text and key not in kept and len(kept) >= MAX_MEMORIES:
        raise LocacError(
            f"The memory is full at {MAX_MEMORIES} facts. Merge some, or forget one with empty text."
        )
    if not text:
        # The model may have meant to read the fact, so the answer repeats it.
        return Output(f"Forgotten. It was: {kept.get(key, '(nothing)')}", "forgotten", [Memory(key, "")])
    return Output("Kept.", "kept", [Memory(key, text)])


def _recalled(kept: Mapping[str, str], key: str, room: int) -> Output:
    """The fact under `key` or, with no key, as many facts as fit."""
    if key and key not in kept:
        raise LocacError(f"Nothing is kept under `{key}`. The keys are: {listing(list(kept), 40) or 'none'}.")
    names = [key] if key else list(kept)
    lines = [f"{name}: {kept[name]}" for name in names]
    shown = lines_that_fit(lines, room - 100)
    if len(shown) < len(lines):
        room_for_keys = sum(len(name) + 2 for name in kept)
        shown = lines_that_fit(lines, room - 100 - room_for_keys)
        others = list(kept)[len(shown) :]
        shown.append(f"[Read the others by `key`: {', '.join(others)}]")
    return Output("\n".join(shown) or "Nothing is kept yet.", plural(len(lines), "fact"))
