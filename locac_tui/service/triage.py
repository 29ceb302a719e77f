"""What the auditor does to findings and leads. Each change is a note, so the model hears of it too."""

import asyncio
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.domain import log
from locac_tui.domain.choices import SEVERITIES
from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Finding, Lead, Ruling, Verdict
from locac_tui.domain.state import Case
from locac_tui.domain.text import fence, flatten, listing, plural
from locac_tui.findings.descriptions import case_line
from locac_tui.findings.findings import (
    checked_citation,
    leads_in_sight,
    normal_cwe,
    open_to_judgement,
    recorded_as,
    rule,
)
from locac_tui.findings.leads import LeadImport, read_leads
from locac_tui.service.session import Session
from locac_tui.tools.findings import MAX_PROSE, MAX_TITLE


class FindingForm(Struct, frozen=True):
    """A finding as a person types it."""

    title: str = ""
    severity: str = "medium"
    cwe: str = ""
    place: str = ""  # path:line or path:first-last
    description: str = ""
    fix: str = ""

    @classmethod
    def of(cls, finding: Finding) -> "FindingForm":
        return cls(
            finding.title,
            finding.severity,
            finding.cwe,
            finding.citation.place,
            finding.description,
            finding.fix,
        )


async def judge(live: Session, label: str, ruling: Ruling, reason: str) -> None:
    journal = live.journal
    subject, reason = await open_to_judgement(journal, label), _bounded("reason", reason, MAX_PROSE)
    verdict = Verdict(subject.label, ruling, reason, "auditor")
    target, state = live.project.bench.target, journal.expected_state()
    facts = await asyncio.to_thread(rule, target, state, subject, verdict, journal.next_label)
    became = next(fact.finding for fact in facts if isinstance(fact, Verdict))
    said = f"The auditor {ruling if ruling != 'unproven' else 'holds unproven'} {subject.label}"
    said += f", which is now {became}" if became != subject.label else ""
    await live.note(log.note("verdict", f"{said}: {reason}", f"{said}. Their reason: {reason}", facts))


async def save_finding(live: Session, form: FindingForm, editing: Finding | None = None) -> str:
    """Add a finding of the auditor's own, or edit one. Returns its label."""
    journal, bench = live.journal, live.project.bench
    if not journal.saved:
        raise LocacError("Send a first prompt before you add a finding: the session is stored with it.")
    severity = next((each for each in SEVERITIES if each == form.severity.strip().lower()), None)
    if severity is None:
        raise LocacError(f"The severity must be one of {', '.join(SEVERITIES)}.")
    if not (title := _bounded("title", flatten(form.title), MAX_TITLE)):
        raise LocacError("A finding needs a title.")
    if editing and form.place.strip() == editing.citation.place:
        citation = editing.citation
    else:
        citation = await checked_citation(journal, bench, *_place(form.place), None)
    description, fix = (
        _bounded("description", form.description, MAX_PROSE),
        _bounded("fix", form.fix, MAX_PROSE),
    )
    finding = Finding("", title, severity, citation, description, normal_cwe(form.cwe), fix, "auditor")
    others = [
        each
        for each in journal.expected_state().findings.values()
        if not editing or each.label != editing.label
    ]
    if known := await asyncio.to_thread(recorded_as, bench.target, finding, others):
        raise LocacError(f"{known.label} already records that flaw. Edit it instead.")
    if editing:
        finding = replace(finding, label=editing.label, author=editing.author, origin=editing.origin)
    else:
        finding = replace(finding, label=journal.next_label())
    said = f"The auditor {'edited' if editing else 'added'} {finding.label}"
    verdicts = tuple(journal.expected_state().verdicts.get(finding.label, ()))
    text = (
        f"{said}. `findings` has it in full.\n{fence('finding', case_line(Case(finding, 0, (), verdicts)))}"
    )
    await live.note(log.note("finding", f"{said}: {title}", text, [finding]))
    return finding.label


async def all_leads(live: Session) -> list[Lead]:
    """Those of the line, then those that wait in the inbox."""
    return await leads_in_sight(live.journal)


async def add_leads(live: Session, path: Path) -> str:
    """Add a SARIF file's results as unchecked leads. Returns what to tell the auditor."""
    found = await asyncio.to_thread(read_leads, path, live.project.bench.target, known=await all_leads(live))
    said = _in_words(found, path)
    if leads := found.leads:
        labels = leads[0].label + (f" to {leads[-1].label}" if len(leads) > 1 else "")
        text = (
            f"The auditor added {plural(len(leads), 'lead')} from a scanner: {labels}. They are unchecked. Page "
            "through them with `findings`, read the code, and settle each with `add_evidence` and `set_verdict`."
        )
        await live.note(
            log.note("leads", said, text, leads, warning=bool(found.unmatched_count) or found.failed)
        )
    return said


def _in_words(found: LeadImport, path: Path) -> str:
    parts = [
        f"{plural(len(found.leads), 'lead')} from {listing(found.scanners, 3) or 'no scanner'} in {path.name}."
    ]
    if found.failed:
        parts.append("The file says that the scan failed, so results may be missing.")
    if found.duplicates:
        parts.append(f"{found.duplicates:,} already known.")
    if found.excluded:
        parts.append(f"{found.excluded:,} left out, in excluded files.")
    if found.unmatched_count:
        outside = f" ({found.outside:,} outside the target)" if found.outside else ""
        parts.append(f"No file matches {found.unmatched_count:,}{outside}: {listing(found.unmatched, 5)}.")
    return " ".join(parts)


def _place(text: str) -> tuple[str, int, int]:
    path, _, lines = text.strip().rpartition(":")
    numbers = [number.strip() for number in lines.split("-")]
    if not path or len(numbers) > 2 or not all(n.isascii() and n.isdigit() and len(n) < 10 for n in numbers):
        raise LocacError("Give the place as path:line or path:first-last, such as app/files.py:40-42.")
    first, last = int(numbers[0]), int(numbers[-1])
    if not 0 < first <= last:
        raise LocacError("Lines are counted from 1, and a range starts with the lower, such as 40-42.")
    return path, first, last


def _bounded(name: str, text: str, limit: int) -> str:
    if len(text) > limit:
        raise LocacError(f"The {name} can have at most {limit:,} characters; this one has {len(text):,}.")
    return text.strip()
