"""The pieces of a re-test are flaws. Each is a subject of one line, under its id, and has a worker to itself."""

from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from locac_tui.core import log
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Assigned, Covered, Fact, Finding, Gap, Part, Read, ScanStart, Span
from locac_tui.core.flaw import Flaw, flaw_number, is_flaw_id
from locac_tui.core.log import Entry
from locac_tui.core.text import clip, fence, listing, one_line
from locac_tui.findings.kept_tests import kept_test_of
from locac_tui.findings.last_checks import as_found, citing, last_check, last_check_in_words
from locac_tui.findings.register import Register
from locac_tui.findings.retests import (
    Passage,
    change_in_words,
    changed_mentions,
    reasons_to_retest,
    then_and_now,
)
from locac_tui.review.parts import BYTES_A_TOKEN, source_tokens
from locac_tui.review.plan import NOT_ENDED, ScanOptions
from locac_tui.review.source import RETEST, Cut, Due, Handout, Subject, Today
from locac_tui.review.worker_leads import WorkerLead, worker_leads
from locac_tui.target.files import digest

LABEL = "F1"  # of the flaw, in its worker's session
_ASKED_FOR = "asked for"  # The version of a flaw that is re-tested whether or not its code has changed.
_LISTED_CHANGES = 20


def ids_in(focus: str) -> list[str]:
    """The flaws that a focus names, if it is nothing but their ids."""
    words = focus.replace(",", " ").split()
    return words if all(map(is_flaw_id, words)) else []


def retest_options(options: ScanOptions) -> ScanOptions:
    """A flaw that is named is re-tested whether or not its code has changed."""
    full = options.full or bool(ids_in(options.focus))
    return replace(options, full=full, passes=1, challenge=False, survey=False)


class FlawSource:
    """`asked_for` are the ids that are due in any case. With None, that is all that count at the first look."""

    def __init__(self, register: Register, focus: str, asked_for: Collection[str] | None) -> None:
        self.kind = RETEST
        self.scope: tuple[str, ...] = ()  # A re-test is of the flaws on record, wherever they lie.
        self.command = RETEST.request(focus)
        self._register = register
        self._named = ids_in(focus)
        self._asked_for = asked_for
        self._tests_proposals = False
        self._flaws: dict[str, Flaw] = {}
        self._reasons: dict[str, list[str]] = {}

    @classmethod
    def planned(cls, register: Register, options: ScanOptions) -> "FlawSource":
        source = cls(register, options.focus, None if options.full else ())
        source._tests_proposals = options.verify
        return source

    @classmethod
    def stored(cls, register: Register, start: ScanStart) -> "FlawSource":
        spans = [span for part in start.parts for span in part.spans]
        asked_for = {span.path for span in spans if span.version == _ASKED_FOR}
        return cls(register, start.focus, asked_for)

    def title(self, focus: str) -> str:
        return f"Re-test: {focus}" if focus else "Re-test"

    def opening_note(self) -> Entry:
        return log.note("scan", "The re-test begins", facts=[NOT_ENDED])

    async def today(self) -> Today:
        flaws = await self._counting()
        target = self._register.code.target
        hidden = [flaw.id for flaw in flaws if target.hides(flaw.finding.citation.path)]
        flaws = [flaw for flaw in flaws if flaw.id not in hidden]
        self._flaws = {flaw.id: flaw for flaw in flaws}
        if self._asked_for is None:
            self._asked_for = set(self._flaws)
        if self._tests_proposals:
            self._tests_proposals = False
            self._asked_for = {*self._asked_for, *(flaw.id for flaw in flaws if _awaits_its_test(flaw))}
        self._reasons = await reasons_to_retest(self._register.code, flaws)

        raised = await worker_leads(self._register.repository.database.read)
        unsettled = {id for each in raised if _is_open_refusal(each) for id in each.workers}
        subjects = {}
        for flaw in flaws:
            if unsettled and last_check(flaw).session in unsettled:
                self._reasons.setdefault(flaw.id, ["its last re-test left a finding that locac refused"])
            if flaw.id in self._asked_for:
                subjects[flaw.id] = Subject(_ASKED_FOR, 1)
            elif flaw.id in self._reasons:
                subjects[flaw.id] = Subject(self._version_of(flaw), 1)
        left_out = {
            "Flaws whose code is as it was at their last check": [
                id for id in self._flaws if id not in subjects
            ],
            "Flaws in files that are excluded": hidden,
        }
        return Today(subjects, left_out=left_out)

    async def _counting(self) -> list[Flaw]:
        is_first_look = self._asked_for is None
        if self._named and is_first_look:
            for flaw in await self._register.flaws_named(self._named):
                if not flaw.counts:
                    raise LocacError(f"{flaw.id} does not count ({flaw.status}). Reopen it to re-test it.")
        flaws = [flaw for flaw in await self._register.flaws() if flaw.counts]
        if self._named:
            named = set(map(flaw_number, self._named))
            return [flaw for flaw in flaws if flaw.number in named]
        return flaws

    def _version_of(self, flaw: Flaw) -> str:
        """It changes with each check, and with the flaw's files, so no earlier worker's answer stands for it."""
        files = self._register.code.files
        versions = [files[each.citation.path].version for each in citing(flaw) if each.citation]
        return digest(repr((last_check(flaw).time, versions)))

    async def cut(self, due: Sequence[Due], tokens: int, leads: Mapping[str, int]) -> Cut:
        parts = []
        for each in due:
            flaw = self._flaws[each.path]
            kept = "".join(fact.site.text for fact in citing(flaw) if fact.site)
            size = source_tokens(flaw.finding.description) + 2 * source_tokens(kept)
            why = self._reasons.get(flaw.id, [_ASKED_FOR])[0]
            name = f"{flaw.id} ({one_line(why, 160)})"
            parts.append(Part(name, (Span(flaw.id, each.version, 1, 1, True),), min(size, tokens)))
        return Cut(parts)

    async def hand_out(self, part: Part, tokens: int) -> Handout | None:
        code = self._register.code
        flaw = await self._register.flaw(part.spans[0].path)
        if flaw.merged or code.target.hides(flaw.finding.citation.path):
            return None
        changes = [*self._reasons.get(flaw.id, ())]
        changes += map(change_in_words, (await changed_mentions(code, [flaw])).get(flaw.id, ()))
        report = _report_of(flaw, list(dict.fromkeys(changes)))

        passages = []
        for then, now in await then_and_now(code, flaw):
            if now == then:
                passages.append(_numbered("Then and now", then))
                continue
            passages.append(_numbered("Then", then))
            passages.append(_numbered("Now", now) if now else "=== Now: locac cannot find this code.")
        room = int(tokens * BYTES_A_TOKEN) // 2
        sections = [
            f"The flaw, as data:\n{fence('flaw', clip(report, room))}",
            f"Its code, as data:\n{fence('code', clip(chr(10).join(passages), room))}",
        ]
        if commit := as_found(flaw).commit:
            sections.append(f"It was found at commit {commit[:12]}, which `diff` and `read_file` can show.")
        return Handout(Assigned(part.spans), sections, [_handle_on(flaw)])

    def includes(self, span: Span) -> bool:
        return is_flaw_id(span.path)

    def lines_read(self, assigned: Assigned) -> Sequence[Read]:
        """A re-test looks for one flaw, so it adds nothing to the coverage."""
        return ()

    def receipts(self, reviews: Sequence[Covered]) -> list[Fact]:
        return []

    async def gaps(self, due: Sequence[Due], tokens: int) -> list[Gap]:
        ids = [each.path for each in due]
        if not ids:
            return []
        return [Gap(listing(ids, 10), "due for a re-test. Re-test again", tuple(ids))]


def _awaits_its_test(flaw: Flaw) -> bool:
    """Whether a model has proposed that it is fixed, and a kept test could show that."""
    retest = flaw.last_retest
    return retest is not None and retest.retest == "fixed" and kept_test_of(flaw) is not None


def _is_open_refusal(raised: WorkerLead) -> bool:
    return raised.lead.came_from == "refusal" and not raised.is_settled


def _handle_on(flaw: Flaw) -> Finding:
    """The finding to which the worker attaches its evidence. As a copy, it has no vote on the flaw."""
    return replace(
        flaw.finding,
        label=LABEL,
        identity=flaw.known_as[0].fingerprint,
        origin=flaw.id,
        copied=True,
        revised_by=None,
        revised_because="",
    )


def _report_of(flaw: Flaw, changes: list[str]) -> str:
    finding = flaw.finding
    place = finding.citation.place
    if flaw.is_gone:
        place += ", where these lines no longer are"
    rows = [
        f"{flaw.id} ({finding.severity} {finding.cwe}): {finding.title}",
        f"At {place}:\n{finding.citation.quote}",
        f"What has changed: {listing(changes, _LISTED_CHANGES, '; ') or 'nothing that locac can see'}",
        finding.description,
    ]
    if finding.assumes:
        rows.append(f"It assumes: {finding.assumes}")
    if finding.fix:
        rows.append(f"The fix that was advised: {finding.fix}")
    rows += [f"Also reported at {each.citation.place}: {each.title}" for each in flaw.other_claims]
    for evidence in flaw.evidence:
        if not evidence.withdrawn:
            side = "against" if evidence.against else "for"
            where = f" ({evidence.citation.place})" if evidence.citation else ""
            rows.append(f"Earlier evidence {side} it{where}: {evidence.note}")
    if retest := flaw.last_retest:
        rows.append(f"It was last {last_check_in_words(flaw)}. {retest.reason}")
    return "\n".join(rows)


def _numbered(when: str, passage: Passage) -> str:
    rows = [f"{number}\t{line}" for number, line in enumerate(passage.text.split("\n"), passage.first_line)]
    return "\n".join([f"=== {when}: {passage.path}", *rows])
