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
_NOTES = 200  # how far back a playbook is looked for
_FRAME = 700  # room for the headings


async def digest(journal: Journal, dropped: Sequence[Entry], keep_from: int, room: int) -> str:
    """About `room` characters. A section that is short leaves its share to the others."""
    line, state = journal.line, journal.state
    changed = dict.fromkeys(path for _, change in reversed(await line.facts(Change)) for path in change.paths)
    room = max(room - _FRAME, 800)
    latest, requests = await _requests(journal, keep_from, room // 2)
    notes = await line.until(keep_from - 1).latest("note", _NOTES)
    sections = {
        "requests": requests,
        "Playbooks that the auditor chose": _journal([n for n in notes if n.meta.get("topic") == "skill"]),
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
    bounded = _share(sections, room - len(latest))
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
    """The latest request in `room` characters of its own, if it is dropped; then the opening and the newest."""
    line = journal.line
    newest = await line.latest("prompt", _REQUESTS)
    latest = ""
    if newest and newest[0].seq < keep_from:
        latest = f"- seq {newest[0].seq}, the latest: {clip_middle(newest[0].text, room)}"
    others = {entry.seq: entry for entry in [*await line.page(0, 1), *newest] if entry.kind == "prompt"}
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
        kept = fitting(lines, share)
        if len(kept) < len(lines):
            kept = fitting(lines, share - 20)
            spare = share - 20 - sum(len(line) + 1 for line in kept)
            kept += [clip(lines[len(kept)], max(spare, 40))] if spare >= 40 or not kept else []
        more = [f"[and {len(lines) - len(kept):,} more]"] if len(kept) < len(lines) else []
        texts[title] = "\n".join(kept + more)
        room -= len(texts[title])
    return texts
