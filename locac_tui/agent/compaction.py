"""Compaction: the model summarises the older entries, and the last few stay as they are."""

from collections import defaultdict
from collections.abc import Sequence

from locac_tui.agent.brief import brief_to_restate
from locac_tui.agent.context import Context, characters_in, estimate, followed_by, shortened, tokens_of
from locac_tui.agent.requests import Requester, RunEnded
from locac_tui.agent.tools.tool import lines_that_fit
from locac_tui.config.settings import MIN_WINDOW
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Read
from locac_tui.core.log import CompactionEntry, Entry, NoteEntry, PromptEntry, ReplyEntry, text_block
from locac_tui.core.model import Message, ProviderError, Reply, user_message
from locac_tui.core.prompts import summary_request
from locac_tui.core.refusals import refusal_line
from locac_tui.core.text import clip, clip_middle, fence, listing, plural
from locac_tui.core.updates import Notice, Progress
from locac_tui.findings.descriptions import case_line, plan_lines
from locac_tui.store.journal import Journal
from locac_tui.workspace.workspace import Workspace

WARN_AT = 0.75
COMPACT_AT = 0.875
TRIES = 3
KEPT_ENTRIES = 8
# These are shares of the window, less the system prompt and the tools.
_KEPT_SHARE = 0.25
_UNSEEN_SHARE = 0.4  # for the last reply and what follows it, which the model has yet to act on
_PIECE_SHARE = 0.88
_SUMMARY_SHARE = 0.12
_DIGEST_SHARE = 0.15
_BRIEF_SHARE = 0.1
_MOST_TOKENS = 10_000  # of a summary, and of a digest
_LEAST_PIECE = 500  # tokens
_SHORTEST_SUMMARY = 40
_REQUESTS = 30
_REQUEST_CHARS = 1_500
_NOTES = 200  # how far back a playbook is looked for
_FRAME = 700  # room for the headings


class Compactor:
    def __init__(
        self, journal: Journal, context: Context, requester: Requester, workspace: Workspace
    ) -> None:
        self._journal = journal
        self._context = context
        self._requester = requester
        self._workspace = workspace

    async def compact(self, window: int, focus: str = "") -> None:
        """Append a compaction, or several if the older entries do not fit in one request."""
        context = self._context
        journal = self._journal
        space = max(window - context.overhead, 1_000)
        if not context.entries:
            return
        cut = self._cut(space)
        keep_from = context.entries[cut].seq if cut < len(context.entries) else context.length
        try:
            while older := [entry for entry in context.entries if entry.seq < keep_from]:
                journal.emit(Progress(f"compacting {plural(len(older), 'step')}"))
                await journal.append(await self._summarise(older, keep_from, space, focus))
                await context.catch_up(journal.history)
        finally:
            journal.emit(Progress(""))

    def _cut(self, space: int) -> int:
        """Return the index of the first kept entry. A result always stays with its call."""
        entries = self._context.entries
        size = 0
        cut = len(entries)
        unseen = True
        earliest = max(len(entries) - KEPT_ENTRIES, (len(entries) + 1) // 2)
        for at in range(len(entries) - 1, 0, -1):
            size += self._context.size_of(entries[at])
            if size > space * (_UNSEEN_SHARE if unseen else _KEPT_SHARE) or (at < earliest and not unseen):
                break
            if entries[at].kind != "result":
                cut = at
            unseen &= entries[at].kind != "reply"
        return cut

    async def _summarise(self, older: list[Entry], keep_from: int, space: int, focus: str) -> Entry:
        longest = min(int(space * _SUMMARY_SHARE), _MOST_TOKENS)
        asked = summary_request(characters_in(longest) // 8, shortened(focus, longest))
        room = max(min(int(space * _PIECE_SHARE), space - estimate(asked)), _LEAST_PIECE)
        tries = 0
        forbid_tools = False
        as_text = False
        while True:
            piece, messages = self._next_piece(older, room, as_text)
            try:
                reply = await self._requester.ask(
                    followed_by(messages, asked), shown=False, forbid_tools=forbid_tools
                )
            except ProviderError as error:
                if error.fault == "too_long" and room > _LEAST_PIECE:
                    room = min(room, estimate(messages)) // 2
                    continue
                if error.fault == "too_long":
                    raise window_too_small(error.limit, self._context.overhead) from error
                if error.fault == "signature" and not as_text:
                    as_text = True
                    continue
                raise RunEnded("failed", f"The compaction failed. {error} The history is whole.") from error
            summary = ReplyEntry(reply.content).text.strip()
            if not (problem := _problem(reply, summary)):
                break
            await self._requester.discard(reply.usage)
            if (tries := tries + 1) == TRIES:
                raise RunEnded(
                    "failed", f"The compaction failed {TRIES} times: {problem}. The history is whole."
                )
            forbid_tools |= reply.stop_reason == "tool_use"
            room //= 2 if reply.stop_reason == "model_context_window_exceeded" else 1
            self._journal.emit(Notice(f"The summary was no use: {problem}. Asking again.", "warning"))
        keep_from = older[len(piece)].seq if len(piece) < len(older) else keep_from
        tokens = min(int(space * _DIGEST_SHARE), _MOST_TOKENS)
        changed = await self._workspace.changed_files(self._journal.history)
        closing = await digest(self._journal, piece, keep_from, characters_in(tokens), changed)
        if estimate(closing) > tokens * 1.1:
            closing = await digest(self._journal, piece, keep_from, characters_in(tokens, closing), changed)
        closing = await self._brief(keep_from, int(space * _BRIEF_SHARE)) + closing
        opening = "[locac] Your own summary of the session so far:\n" + fence(
            "summary", shortened(summary, longest)
        )
        blocks = [text_block(opening), text_block(closing)]
        context = self._context
        kept = sum(context.size_of(entry) for entry in context.entries if entry.seq >= keep_from)
        return CompactionEntry(
            blocks,
            keep_from=keep_from,
            headline=f"compacted: a summary stands for steps 0 to {keep_from - 1}",
            context=context.overhead + tokens_of(blocks) + kept,
            model=self._requester.model.id,
            usage=reply.usage,
        )

    async def _brief(self, keep_from: int, tokens: int) -> str:
        text = await brief_to_restate(self._journal.history, keep_from, characters_in(tokens))
        if estimate(text) > tokens * 1.1:
            text = await brief_to_restate(self._journal.history, keep_from, characters_in(tokens, text))
        return text

    def _next_piece(self, older: list[Entry], room: int, as_text: bool) -> tuple[list[Entry], list[Message]]:
        """The first whole rounds that fit in `room` tokens, and the messages that show them."""
        context = self._context
        ends = [at for at in range(1, len(older) + 1) if at == len(older) or older[at].kind != "result"]
        count = 0
        size = context.fixed_tokens
        for end in ends:
            for entry in older[count:end]:
                size = context.counted_at(entry) or size + context.size_of(entry)
            if size > context.overhead + room:
                break
            count = end
        piece = older[: count or ends[0]]
        if count and not as_text:
            # A prefix of the last request, so the prompt cache can serve it.
            return piece, context.messages_of(piece)
        # The last summary is shortened too: it may have been written for a larger window.
        earlier = shortened(context.compaction.content[0]["text"], room // 2) if context.compaction else ""
        text = "\n\n".join(f"[{entry.kind}: {entry.gist}]\n{entry.text}" for entry in piece)
        if (kept := shortened(text, room - estimate(earlier))) != text:
            said = f"The round at step {piece[0].seq} is too long for the window, so only its ends are summarised."
            self._journal.emit(Notice(f"{said} The transcript has all of it.", "warning"))
        shown = f"{earlier}\n\n{kept}".strip()
        return piece, [user_message(text_block(fence("transcript", shown)))]


def window_too_small(window: int | None, fixed_tokens: int) -> LocacError:
    size = f" of {window:,} tokens" if window else ""
    return LocacError(
        f"The model's window{size} is too small: locac's system prompt and tools alone take about "
        f"{round(fixed_tokens, -2):,} tokens, and an audit needs at least {MIN_WINDOW:,}.\n"
        "Start the server with a larger one, such as `llama-server -c 32768` or OLLAMA_CONTEXT_LENGTH=32768.",
    )


def _problem(reply: Reply, summary: str) -> str:
    if reply.stop_reason == "tool_use":
        return "the model called a tool instead of summarising"
    if reply.stop_reason not in ("end_turn", "stop_sequence"):
        return f"the summary stopped early ({reply.stop_reason})"
    return "the summary was empty or nearly so" if len(summary) < _SHORTEST_SUMMARY else ""


async def digest(
    journal: Journal, dropped: Sequence[Entry], keep_from: int, room: int, changed: list[str]
) -> str:
    """Write a digest of about `room` characters. Short sections leave their share to others."""
    history = journal.history
    state = journal.state
    room = max(room - _FRAME, 800)
    latest, requests = await _requests(journal, keep_from, room // 2)
    notes = await history.until(keep_from - 1).latest(NoteEntry, _NOTES)
    sections = {
        "requests": requests,
        "Playbooks that the auditor chose": _dropped_lines([n for n in notes if n.topic == "skill"]),
        "Findings (`findings` has them in full)": [case_line(case) for case in state.cases()],
        "Refused findings, to record again or `withdraw`": [*map(refusal_line, state.open_refusals)],
        "Plan": plan_lines(state.plan),
        "Scratchpad": state.scratchpad.splitlines(),
        "Memory": [f"{key}: {text}" for key, text in state.memory.items()],
        "Files changed": changed[::-1],
        "Files read, with their lines": _files_read([read for _, read in await history.facts(Read)]),
        f"Journal of what was dropped (`recall` returns any seq from 0 to {keep_from - 1})": _dropped_lines(
            dropped
        ),
    }
    bounded = _fit_sections(sections, room - len(latest))
    asked = "\n".join(filter(None, [bounded.pop("requests"), latest])) or "(none)"
    records = "\n\n".join(f"## {title}\n{text}" for title, text in bounded.items() if text)
    told = f"The mode is {state.briefing.mode}; today is {state.briefing.date}. " if state.briefing else ""
    return (
        f"[locac] The entries before seq {keep_from} were replaced by the summary at the start. {told}"
        f"The auditor's own requests among them (`recall` has each in full):\n{asked}\n\n"
        f"From locac's records:\n{fence('digest', records)}\n"
        "Go on with the auditor's latest request from where you were."
    )


async def _requests(journal: Journal, keep_from: int, room: int) -> tuple[str, list[str]]:
    """Return the latest prompt if it is dropped, and a list of the first and newest prompts."""
    history = journal.history
    newest = await history.latest(PromptEntry, _REQUESTS)
    latest = ""
    if newest and newest[0].seq < keep_from:
        latest = f"- seq {newest[0].seq}, the latest: {clip_middle(newest[0].text, room)}"
    others = {entry.seq: entry for entry in [*await history.first(PromptEntry), *newest]}
    return latest, [
        f"- seq {seq}: {clip_middle(entry.text, _REQUEST_CHARS)}"
        for seq, entry in others.items()
        if seq < min(keep_from, newest[0].seq)
    ]


def _files_read(reads: Sequence[Read]) -> list[str]:
    spans: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for read in reversed(reads):
        spans[read.path].append((read.start_line, read.end_line))
    lines = []
    for path, ranges in spans.items():
        merged: list[tuple[int, int]] = []
        for first, last in sorted(ranges):
            if merged and first <= merged[-1][1] + 1:
                first = merged[-1][0]
                last = max(last, merged.pop()[1])
            merged.append((first, last))
        lines.append(f"{path} {listing([f'{first}-{last}' for first, last in merged], 6)}")
    return lines


def _dropped_lines(dropped: Sequence[Entry]) -> list[str]:
    telling = [entry for entry in dropped if entry.kind != "reply" or entry.text.strip()]
    return [f"recall seq={entry.seq} · {entry.kind} · {clip(entry.gist, 110)}" for entry in telling]


def _fit_sections(sections: dict[str, list[str]], room: int) -> dict[str, str]:
    texts = dict.fromkeys(sections, "")
    by_size = sorted(sections, key=lambda title: sum(map(len, sections[title])))
    for left, title in zip(range(len(sections), 0, -1), by_size, strict=True):
        share = room // left
        lines = sections[title]
        kept = lines_that_fit(lines, share)
        if len(kept) < len(lines):
            kept = lines_that_fit(lines, share - 20)
            spare = share - 20 - sum(len(line) + 1 for line in kept)
            kept += [clip(lines[len(kept)], max(spare, 40))] if spare >= 40 or not kept else []
        more = [f"[and {len(lines) - len(kept):,} more]"] if len(kept) < len(lines) else []
        texts[title] = "\n".join(kept + more)
        room -= len(texts[title])
    return texts
