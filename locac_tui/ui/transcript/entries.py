"""What each kind of entry looks like, collapsed and expanded."""

import json
import re
from collections.abc import Sequence

from locac_tui.core.facts import CommandRun
from locac_tui.core.log import (
    NOTE_PREFIX,
    CompactionEntry,
    Entry,
    NoteEntry,
    ReplyEntry,
    ResultEntry,
    ToolCall,
)
from locac_tui.core.text import inside_fence, plural
from locac_tui.core.updates import Level
from locac_tui.ui.render.blocks import split_markdown
from locac_tui.ui.render.labels import SEVERITY_STYLES
from locac_tui.ui.render.rows import Styled
from locac_tui.ui.transcript.parts import (
    BLANK,
    GAP,
    MARGIN,
    RAIL,
    Part,
    diff_parts,
    head,
    listing_parts,
    markdown_parts,
    output_line,
    rule,
    safe_line,
    text_parts,
)

THINKING: Styled = ("∴ ", "dim")
THINKING_STYLE = "dim italic"
_LEVELS = {
    "info": ("· ", "dim"),
    "hint": ("→ ", "$text-accent"),
    "warning": ("! ", "$text-warning"),
    "error": ("✗ ", "$text-error"),
}
_FAILURES = {
    "error": ("✗ ", "failed", "$text-error"),
    "denied": ("⊘ ", "denied", "$text-warning"),
    "interrupted": ("■ ", "interrupted", "$text-warning"),
    "unknown": ("? ", "outcome unknown", "$text-warning"),
}
_KNOWN_BLOCKS = ("text", "image", "thinking", "redacted_thinking", "tool_use", "tool_result")
FOLDED_LINES = 3
OWN_COMMAND_LINES = 20
# A command's result is its output, a line on how it ended, and then locac's remarks.
_ENDING = re.compile(r"^\[(?:exit -?\d+|stopped [^\]\n]+|interrupted)\]$", re.MULTILINE)


def entry_parts(entry: Entry, expanded: bool, call: ToolCall | None = None, title: str = "") -> list[Part]:
    """`call` is the call that an expanded result answers, and `title` that of the finding that it recorded."""
    match entry:
        case ReplyEntry():
            return _reply(entry, expanded)
        case ResultEntry():
            below = _result_details(entry, call) if expanded else _last_output(entry)
            return [*_result_heads(entry, expanded, title), *below]
        case NoteEntry(run=CommandRun() as run):
            return _own_command(entry, run, expanded)
        case NoteEntry():
            return _note(entry, expanded)
        case CompactionEntry():
            line = rule(f"{'▾' if expanded else '▸'} {entry.headline or 'Compacted'}", "head")
            summary = markdown_parts(split_markdown(entry.text), "detail", RAIL) if expanded else ()
            return [GAP, line, *summary]
    return [GAP, *text_parts(_words(entry).strip("\n"), "bold", first=("› ", "bold $text-accent"))]


def can_expand(entry: Entry) -> bool:
    return bool(thinking_of(entry)) if entry.kind == "reply" else entry.kind != "prompt"


def thinking_of(entry: Entry) -> str:
    thoughts = [str(block.get("thinking") or "") for block in entry.content if block["type"] == "thinking"]
    return "\n\n".join(thoughts).strip()


def source_text(entry: Entry) -> str:
    """Return the text to copy for the entry."""
    return entry.text or thinking_of(entry) or entry.gist


def thinking_head(thinking: str) -> Part:
    return head(THINKING, [(safe_line(thinking), THINKING_STYLE)])


def call_runs(line: object) -> list[Styled]:
    name, space, subject = safe_line(line).partition(" ")
    return [(name, "$text-secondary"), (space + subject, "")]


def notice_parts(text: str, level: Level) -> list[Part]:
    glyph, style = _LEVELS[level]
    return text_parts(text.strip("\n"), style, "aside", (glyph, style))


def _words(entry: Entry) -> str:
    others = [f"({block['type']})" for block in entry.content if block["type"] not in _KNOWN_BLOCKS]
    return "\n\n".join(filter(None, [entry.text, *others]))


def _reply(entry: ReplyEntry, expanded: bool) -> list[Part]:
    parts: list[Part] = []
    words = list(markdown_parts(split_markdown(_words(entry))))
    if (thinking := thinking_of(entry)) and expanded:
        parts.append(head(THINKING, [("Thinking", THINKING_STYLE)]))
        parts += text_parts(thinking, THINKING_STYLE, "detail", rest=RAIL)
        parts += [BLANK] if words else []
    elif thinking:
        parts.append(thinking_head(thinking))
    parts += words
    if entry.stop_reason == "max_tokens":
        parts += text_parts("Cut off at the output limit.", "$text-warning", first=_LEVELS["warning"])
    return [GAP, *parts] if parts else []


def _result_heads(entry: ResultEntry, expanded: bool, title: str) -> list[Part]:
    if not entry.finding or entry.failed:
        return [_call_head(entry, expanded)]
    severity = safe_line(entry.severity or "")
    summary = safe_line(entry.summary or "")
    style = SEVERITY_STYLES.get(severity, "")
    glyph = ("● ", style.replace("underline", ""))
    label = [(safe_line(entry.flaw_name), "bold"), (" ", ""), (severity, style), (" ", "")]
    if not title:
        return [head(glyph, [*label, (summary, "")])]
    return [head(glyph, [*label, (safe_line(title), "bold")]), head(MARGIN, [(summary, "dim")])]


def _call_head(entry: ResultEntry, expanded: bool) -> Part:
    call = call_runs(entry.call or entry.tool or "tool result")
    summary = safe_line(entry.summary or "")
    outcome = str(entry.outcome)
    if outcome in _FAILURES or entry.failed:
        glyph, word, style = _FAILURES.get(outcome, _FAILURES["error"])
        reason = summary or safe_line(entry.text)
        if reason.lower().startswith(word):
            return head((glyph, style), call, [(reason, style)])
        return head((glyph, style), call, [(word, style), (f": {reason}" if reason else "", "dim")])
    return head(("▾ " if expanded else "▸ ", "dim"), call, [(summary, "dim")])


def _last_output(entry: ResultEntry) -> list[Part]:
    """The end of what a command printed, which is where its verdict or its error usually is."""
    if entry.tool not in ("bash", "add_evidence") or not (endings := list(_ENDING.finditer(entry.text))):
        return []
    output = entry.text[: endings[-1].start()]
    if entry.tool == "add_evidence" and not entry.failed:
        output = output.partition("\n")[2]  # the first line says that the evidence is kept
    lines = [line for line in output.split("\n") if line.strip()]
    if len(lines) > FOLDED_LINES + 1:
        lines[:-FOLDED_LINES] = [f"… {plural(len(lines) - FOLDED_LINES, 'earlier line')}"]
    return [output_line(line, "head") for line in lines]


def _result_details(entry: ResultEntry, call: ToolCall | None) -> list[Part]:
    parts = [*_arguments(call), BLANK._replace(role="detail", first=RAIL)] if call and call.input else []
    output = entry.text.rstrip("\n")
    if call and call.name == "read_file" and not entry.failed:
        parts += listing_parts(output, str(call.input.get("path", "")))
    else:
        parts += text_parts(output, role="detail", rest=RAIL)
    if diff := entry.diff:
        parts += diff_parts(diff)
    return parts


def _arguments(call: ToolCall) -> Sequence[Part]:
    lines = []
    for name, value in call.input.items():
        shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        lines.append(f"{name}:\n{shown}".replace("\n", "\n  ") if "\n" in shown else f"{name}: {shown}")
    return text_parts("\n".join(lines), "dim", "detail", rest=RAIL)


def _own_command(entry: NoteEntry, run: CommandRun, expanded: bool) -> list[Part]:
    """Unfolded, it also has what locac added after the output, such as the files that changed."""
    ending = (entry.headline or "").rpartition(" → ")[2]
    if entry.imported:
        ending += ", imported"
    style = "dim" if run.exit_status == 0 else "$text-warning"
    top = head(("! ", "bold $text-accent"), [(safe_line(run.command), "bold")], [(safe_line(ending), style)])
    if expanded:
        told = inside_fence(entry.text)
        remarks = [told[found.start() :] for found in list(_ENDING.finditer(told))[-1:]]
        whole = "\n".join(filter(None, [f"$ {run.command}", run.output, *remarks]))
        return [GAP, top, *text_parts(whole, role="detail", rest=RAIL)]
    lines = run.output.split("\n") if run.output else []
    if len(lines) > OWN_COMMAND_LINES + 1:
        lines[:-OWN_COMMAND_LINES] = [f"… {plural(len(lines) - OWN_COMMAND_LINES, 'earlier line')}"]
    return [GAP, top, *(output_line(line, "head") for line in lines)]


def _note(entry: NoteEntry, expanded: bool) -> list[Part]:
    text = entry.text.removeprefix(NOTE_PREFIX)
    if entry.topic == "historia":  # the headline has the first line, and the rest is for the model
        text = inside_fence(text).partition("\n")[2].strip("\n") or text
    headline = entry.headline or ""
    if entry.topic == "scanned" and (digest := inside_fence(text)):  # the same, and it may have no more lines
        text = digest.partition("\n")[2] or headline
    glyph, style = ("! ", "bold $text-warning") if entry.warning else ("◇ ", "dim")
    if not expanded:
        return [head((glyph, style), [(safe_line(headline or text), style)])]
    if not headline or headline == text:
        return text_parts(text, style, "detail", (glyph, style))
    title = text_parts(headline, style, "head", (glyph, style))
    return [*title, *text_parts(text, role="detail", rest=RAIL)]
