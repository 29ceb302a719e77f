"""A step as the auditor picks it: a prompt, a note, or a reply with the results of its calls."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from locac_tui.core.log import Kind
from locac_tui.core.text import listing, plural

MAX_ATTEMPTS = 8
REPEATABLE = ("prompt", "reply")  # a note or a compaction can be kept or left out, but not done again
# The notes that say what the auditor did.
AUDITORS_TOPICS = ("verdict", "finding", "leads", "skill", "review", "stdin", "command")
_BOOKKEEPING = ("plan", "scratchpad", "memory", "findings", "recall")
_EDITS = {"edit_file": "edited", "write_file": "wrote"}
_VERBS = {"read_file": ("read", "file"), "grep": ("searched for", "pattern"), "bash": ("ran", "command")}
_WORDING = " you agent locac edited wrote read searched for ran files patterns commands calls failed"


class CallRow(Struct, frozen=True):
    seq: int  # of its result
    tool: str
    call: str  # on one line
    summary: str
    finding: str  # what the finding that it recorded is called
    failed: bool

    @property
    def subject(self) -> str:
        return self.call.removeprefix(self.tool).strip()


class StepRow(Struct, frozen=True):
    first: int
    kind: Kind  # of its first entry
    gist: str
    calls: Sequence[CallRow] = ()
    topic: str = ""  # of a note

    @property
    def who(self) -> str:
        if self.kind == "prompt" or self.topic in (*AUDITORS_TOPICS, "rollback"):
            return "you"
        return "agent" if self.kind == "reply" else "locac"

    @property
    def number(self) -> str:
        """As in the transcript, which numbers each call by its result."""
        if len(self.calls) > 1:
            return f"{self.calls[0].seq}–{self.calls[-1].seq}"
        return str(self.calls[0].seq if self.calls else self.first)

    @property
    def is_worth_retrying(self) -> bool:
        return self.kind == "prompt" or any(call.tool not in _BOOKKEEPING for call in self.calls)

    @property
    def did(self) -> str:
        """What its calls came to, most telling first."""
        done = [call for call in self.calls if not call.failed]
        labels = [call.finding for call in done if call.finding]
        rest = [call for call in done if not call.finding]
        failed = [call for call in self.calls if call.failed]
        parts = []
        if labels:
            parts.append(_findings_in_words(labels))
        parts += _edits_in_words(rest)
        parts += [f"{call.subject} {call.summary}" for call in rest if call.tool == "set_verdict"]
        parts += _looks_in_words(rest)
        parts += _other_calls_in_words(rest)
        if len(failed) == 1:
            parts.append(f"✗ {failed[0].call}")
        elif failed:
            parts.append(f"✗ {len(failed)} calls failed")
        return " · ".join(parts)


def needs_whole_rows(query: str) -> bool:
    """Whether a filter may match a row's own wording, or several of its calls, and so no single stored entry."""
    words = query.casefold().split()
    return len(words) > 1 or any(
        any(sign in word for sign in "+×✗·–") or (len(word) > 2 and f" {word}" in _WORDING) for word in words
    )


def _findings_in_words(labels: list[str]) -> str:
    numbers = [int(label[1:]) for label in labels if label[1:].isdecimal()]
    in_a_row = len(numbers) > 2 and numbers == list(range(numbers[0], numbers[0] + len(labels)))
    if in_a_row:
        return f"+{len(labels)}: {labels[0]}–{labels[-1]}"
    return f"+{len(labels)}: {listing(labels, 4)}"


def _edits_in_words(calls: Sequence[CallRow]) -> list[str]:
    parts = []
    for tool, verb in _EDITS.items():
        names = [path.rpartition("/")[2] for path in _subjects(calls, tool)]
        if names:
            parts.append(f"{verb} {listing(names, 3)}")
    return parts


def _looks_in_words(calls: Sequence[CallRow]) -> list[str]:
    """What was read, searched for and run."""
    parts = []
    for tool, (verb, noun) in _VERBS.items():
        subjects = _subjects(calls, tool)
        if len(subjects) == 1:
            parts.append(f"{verb} {subjects[0]}")
        elif subjects:
            parts.append(f"{verb} {plural(len(subjects), noun)}")
    return parts


def _other_calls_in_words(calls: Sequence[CallRow]) -> list[str]:
    """A tool that was called once is shown by its call, and any other by a count."""
    others = [call for call in calls if call.tool not in (*_EDITS, *_VERBS, "set_verdict")]
    counts = Counter(call.tool for call in others)
    parts = []
    for call in others:
        count = counts[call.tool]
        parts.append(call.call if count == 1 else f"{call.tool} ×{count}")
    return list(dict.fromkeys(parts))


def _subjects(calls: Sequence[CallRow], tool: str) -> list[str]:
    return list(dict.fromkeys(call.subject for call in calls if call.tool == tool))
