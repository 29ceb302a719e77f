"""Compaction: the model summarises the older entries, and the last few stay as they are."""

from locac_tui.agent.asking import Asker, RunEnded
from locac_tui.agent.context import Context, Message, characters_in, estimate, shortened, tokens_of
from locac_tui.agent.digest import digest
from locac_tui.agent.prompts import summary_request
from locac_tui.domain.log import Entry, text_block
from locac_tui.domain.model import ProviderError, Reply
from locac_tui.domain.text import fence, plural
from locac_tui.domain.updates import Notice, Progress
from locac_tui.store.journal import Journal

WARN_AT = 0.75
COMPACT_AT = 0.875
TRIES = 3
KEPT_ENTRIES = 8
# Shares of what the window leaves beside the system prompt and the tools.
_KEPT_SHARE = 0.25
_UNSEEN_SHARE = 0.4  # for the last reply and what follows it, which the model has yet to act on
_PIECE_SHARE = 0.88
_SUMMARY_SHARE = 0.12
_DIGEST_SHARE = 0.15
_MOST_TOKENS = 10_000  # of a summary, and of a digest
_LEAST_PIECE = 500  # tokens
_SHORTEST_SUMMARY = 40


class Compactor:
    def __init__(self, journal: Journal, context: Context, asker: Asker) -> None:
        self._journal, self._context, self._asker = journal, context, asker

    async def compact(self, window: int, focus: str = "") -> None:
        """Append a compaction; several, where the older entries are more than one request can hold."""
        context, journal = self._context, self._journal
        space = max(window - context.overhead, 1_000)
        if not context.entries:
            return
        cut = self._cut(space)
        keep_from = context.entries[cut].seq if cut < len(context.entries) else context.length
        try:
            while older := [entry for entry in context.entries if entry.seq < keep_from]:
                journal.emit(Progress(f"compacting {plural(len(older), 'entry', 'entries')}"))
                await journal.append(await self._summarise(older, keep_from, space, focus))
                await context.catch_up(journal.line)
        finally:
            journal.emit(Progress(""))

    def _cut(self, space: int) -> int:
        """Where the kept entries begin. A result is never parted from its call."""
        entries, size = self._context.entries, 0
        cut, unseen = len(entries), True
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
        instruction: Message = {"role": "user", "content": [text_block(asked)]}
        room = max(min(int(space * _PIECE_SHARE), space - estimate(asked)), _LEAST_PIECE)
        tries, forbid_tools, as_text = 0, False, False
        while True:
            piece, messages = self._piece(older, room, as_text)
            try:
                reply = await self._asker.ask(
                    [*messages, instruction], shown=False, forbid_tools=forbid_tools, tries=TRIES
                )
            except ProviderError as error:
                if error.fault == "too_long" and room > _LEAST_PIECE:
                    room = min(room, estimate(messages)) // 2
                    continue
                if error.fault == "signature" and not as_text:
                    as_text = True
                    continue
                raise RunEnded("failed", f"The compaction failed. {error} The history is whole.") from error
            summary = Entry("reply", reply.content).text.strip()
            if not (problem := _problem(reply, summary)):
                break
            await self._asker.discard(reply.usage)
            if (tries := tries + 1) == TRIES:
                raise RunEnded(
                    "failed", f"The compaction failed {TRIES} times: {problem}. The history is whole."
                )
            forbid_tools |= reply.stop_reason == "tool_use"
            room //= 2 if reply.stop_reason == "model_context_window_exceeded" else 1
            self._journal.emit(Notice(f"The summary was no use: {problem}. Asking again.", "warning"))
        keep_from = older[len(piece)].seq if len(piece) < len(older) else keep_from
        closing = await self._digest(piece, keep_from, min(int(space * _DIGEST_SHARE), _MOST_TOKENS))
        opening = "[locac] Your own summary of the session so far:\n" + fence(
            "summary", shortened(summary, longest)
        )
        meta = {
            "keep_from": keep_from,
            "headline": f"compacted: a summary stands for entries 0 to {keep_from - 1}",
        }
        blocks, context = [text_block(opening), text_block(closing)], self._context
        kept = sum(context.size_of(entry) for entry in context.entries if entry.seq >= keep_from)
        meta["context"] = context.overhead + tokens_of(blocks) + kept
        return Entry("compaction", blocks, meta | self._asker.paid(reply.usage))

    async def _digest(self, piece: list[Entry], keep_from: int, tokens: int) -> str:
        text = await digest(self._journal, piece, keep_from, characters_in(tokens))
        if estimate(text) > tokens * 1.1:
            text = await digest(self._journal, piece, keep_from, characters_in(tokens, text))
        return text

    def _piece(self, older: list[Entry], room: int, as_text: bool) -> tuple[list[Entry], list[Message]]:
        """The first whole rounds that fit in `room` tokens, and the messages that show them."""
        context = self._context
        ends = [at for at in range(1, len(older) + 1) if at == len(older) or older[at].kind != "result"]
        fitting, size = 0, context.fixed_tokens
        for end in ends:
            for entry in older[fitting:end]:
                size = context.counted_at(entry) or size + context.size_of(entry)
            if size > context.overhead + room:
                break
            fitting = end
        piece = older[: fitting or ends[0]]
        if fitting and not as_text:
            # A prefix of the last request, so the prompt cache can serve it.
            return piece, context.messages_of(piece)
        # The last summary is shortened too: it may have been written for a larger window.
        earlier = shortened(context.compaction.content[0]["text"], room // 2) if context.compaction else ""
        text = "\n\n".join(f"[{entry.kind}: {entry.gist}]\n{entry.text}" for entry in piece)
        if (kept := shortened(text, room - estimate(earlier))) != text:
            said = f"The round at step {piece[0].seq} is too long for the window, so only its ends are summarised."
            self._journal.emit(Notice(f"{said} The transcript has all of it.", "warning"))
        shown = f"{earlier}\n\n{kept}".strip()
        return piece, [{"role": "user", "content": [text_block(fence("transcript", shown))]}]


def _problem(reply: Reply, summary: str) -> str:
    if reply.stop_reason == "tool_use":
        return "the model called a tool instead of summarising"
    if reply.stop_reason not in ("end_turn", "stop_sequence"):
        return f"the summary stopped early ({reply.stop_reason})"
    return "the summary was empty or nearly so" if len(summary) < _SHORTEST_SUMMARY else ""
