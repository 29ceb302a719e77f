"""What goes with a summary. It is built from the store, so it does not depend on the model's recall."""

from collections import defaultdict
from collections.abc import Sequence

from locac_tui.audit.wording import case_line, plan_lines
from locac_tui.domain.facts import Change, Read
from locac_tui.domain.log import Entry
from locac_tui.domain.text import clip, clip_middle, fence, listing
from locac_tui.store.journal import Journal
from locac_tui.tools.tool import fitting

_REQUESTS = 30
_REQUEST_CHARS = 1_500
_FRAME = 900  # room for the headings


async def digest(journal: Journal, dropped: Sequence[Entry], keep_from: int, room: int) -> str:
    """About `room` characters. A section that is short leaves its share to the others."""
    line, state = journal.line, journal.state
    changed = dict.fromkeys(path for _, change in reversed(await line.facts(Change)) for path in change.paths)
    sections = {
        "requests": await _requests(journal, keep_from),
        "Findings (`findings` has them in full)": [case_line(case) for case in state.cases()],
        "Plan": plan_lines(state.plan),
        "Scratchpad": state.scratchpad.splitlines(),
        "Memory": [f"{key}: {text}" for key, text in state.memory.items()],
        "Files changed": list(changed),
        "Files read, with their lines": _files_read([read for _, read in await line.facts(Read)]),
        f"Journal of what was dropped (`recall` returns any seq from 0 to {keep_from - 1})": _journal(
            dropped
        ),
    }
    bounded = _share(sections, max(room - _FRAME, len(sections) * 80))
    requests = bounded.pop("requests")
    records = "\n\n".join(f"## {title}\n{text}" for title, text in bounded.items() if text)
    told = f"The mode is {state.briefing.mode}; today is {state.briefing.date}. " if state.briefing else ""
    return (
        f"[locac] The entries before seq {keep_from} were replaced by the summary at the start. {told}"
        f"The auditor's own earlier requests, the opening one and then the newest first:\n{requests or '(none)'}\n\n"
        f"From locac's records:\n{fence('digest', records)}\n"
        "Go on with the auditor's latest request from where you were."
    )


async def _requests(journal: Journal, keep_from: int) -> list[str]:
    earlier = journal.line.until(keep_from - 1)
    prompts = [*await earlier.page(0, 1), *await earlier.latest("prompt", _REQUESTS, start=1)]
    return [f"- seq {e.seq}: {clip_middle(e.text, _REQUEST_CHARS)}" for e in prompts if e.kind == "prompt"]


def _files_read(reads: Sequence[Read]) -> list[str]:
    spans: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for read in reversed(reads):
        spans[read.path].append((read.start_line, read.end_line))
    lines = []
    for path, ranges in spans.items():
        merged: list[tuple[int, int]] = []
        for first, last in sorted(ranges):
            if merged and first <= merged[-1][1] + 1:
                first, last = merged[-1][0], max(last, merged.pop()[1])
            merged.append((first, last))
        lines.append(f"{path} {listing([f'{first}-{last}' for first, last in merged], 6)}")
    return lines


def _journal(dropped: Sequence[Entry]) -> list[str]:
    telling = [entry for entry in dropped if entry.kind != "reply" or entry.text.strip()]
    return [f"recall seq={entry.seq} · {entry.kind} · {clip(entry.gist, 110)}" for entry in telling]


def _share(sections: dict[str, list[str]], room: int) -> dict[str, str]:
    texts = dict.fromkeys(sections, "")
    by_size = sorted(sections, key=lambda title: sum(map(len, sections[title])))
    for left, title in zip(range(len(sections), 0, -1), by_size, strict=True):
        share, lines = room // left, sections[title]
        kept = fitting([clip(line, max(share - 30, 40)) for line in lines[:2_000]], max(share - 25, 41))
        more = [f"[and {len(lines) - len(kept):,} more]"] if len(kept) < len(lines) else []
        texts[title] = "\n".join(kept + more)
        room -= len(texts[title])
    return texts
