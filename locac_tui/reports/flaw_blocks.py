"""The words for one flaw. The reports, the viewer's page and the app's preview all paint these blocks."""

import textwrap
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from locac_tui.core.facts import Citation, Evidence, Finding, Verdict
from locac_tui.core.flaw import PROOFS, Flaw
from locac_tui.core.opinions import Voice, voice_of
from locac_tui.core.text import clip_middle, plural
from locac_tui.findings.search_wording import hit_lines, search_outcome, search_terms, why_no_support
from locac_tui.findings.wording import (
    Places,
    attribution,
    cautions,
    citation_today,
    command_outcome,
    dissent,
    revisions,
    why_it_counts,
)
from locac_tui.reports.blocks import (
    Block,
    Code,
    CodeBlock,
    Excerpt,
    Exhibit,
    Fold,
    Line,
    Paragraph,
    Place,
    Prose,
    Section,
    bullets,
    captioned,
    facts,
    paragraph,
    section,
    severity,
    strong,
)
from locac_tui.reports.outside_text import MAX_PROSE_CHARS, plain, styled
from locac_tui.reports.retest_words import (
    evidence_of_a_fix,
    is_unreviewed,
    outcome_of,
    standing_retest,
    whose,
)
from locac_tui.reports.weaknesses import cwe_title

MAX_OUTPUT_CHARS = 3_000
MAX_EVIDENCE = 25  # It holds for each side.
MAX_EARLIER_VERDICTS = 10
MAX_REVISIONS = 50

_PROOFS = {
    PROOFS[0]: "It was shown by a test.",
    PROOFS[1]: "It held under a second opinion, in which a model tried to refute it.",
    PROOFS[2]: "It was traced through the code by the model that found it.",
}


def flaw_section(
    flaw: Flaw,
    places: Places,
    more_facts: Mapping[str, Line] | None = None,
    *,
    for_client: bool = False,
    folded: bool = False,
) -> Section:
    words = FlawWords(places, for_client=for_client)
    head = facts(words.facts(flaw) | dict(more_facts or {}))
    body = words.folded_body(flaw) if folded else words.body(flaw)
    return Section(plain(flaw.finding.title), [head, *body], flaw=flaw.id or "?")


def status_of(flaw: Flaw) -> str:
    """The status, with who gave it and who disagrees."""
    if branch := flaw.standing.other_branch:
        return f"elsewhere (only on {branch})"
    if (verdict := flaw.verdict) is None:
        return "open (no verdict stands)" if flaw.verdicts else "open (no verdict)"
    notes = [attribution(verdict), dissent(flaw)]
    if flaw.is_disputed:
        notes.append("disputed")
    if verdict.ruling == "fixed" and _shows_no_fix(flaw):
        notes.append("the cited lines are unchanged")
    return f"{verdict.ruling} ({'; '.join(filter(None, notes))})"


def _shows_no_fix(flaw: Flaw) -> bool:
    """Whether the cited lines are still there, and no line was added or removed around them."""
    anchors = flaw.verdict.rests_on if flaw.verdict else ()
    return not flaw.is_gone and all(each.kind == "function" for each in anchors)


def signature_of(flaw: Flaw) -> Verdict | None:
    """The last verdict of a person."""
    return next((each for each in reversed(flaw.verdicts) if voice_of(each) == Voice.PERSON), None)


def _confirmation_of(flaw: Flaw) -> Verdict | None:
    """A person's reason for holding that the flaw was real. Neither a fix nor a re-test takes its place."""
    for verdict in reversed(flaw.verdicts):
        if voice_of(verdict) == Voice.PERSON and verdict.ruling != "fixed" and not verdict.retest:
            return verdict if verdict.ruling == "confirmed" else None
    return None


def commit_code(commit: str) -> Code:
    return Code(commit[:8])


class FlawWords:
    """For a client, it leaves out how the work went: who found what, revisions and overruled verdicts.

    A screen scrolls, so it gets all the evidence, each piece with the lines around it.
    """

    def __init__(self, places: Places, *, for_client: bool = False, for_screen: bool = False) -> None:
        self._places = places
        self._for_client = for_client
        self._for_screen = for_screen

    def facts(self, flaw: Flaw) -> dict[str, Line]:
        finding = flaw.finding
        values: dict[str, Line] = {
            "Severity": [severity(finding.severity)],
            "Status": self.status(flaw),
            "Note": plain(why_it_counts(flaw)),
            "Weakness": plain(cwe_title(finding.cwe, in_full=not self._for_client)),
            "Place": self.place_of(flaw),
        }
        if not self._for_client:
            values["Origin"] = plain(finding.origin)
        return values

    def status(self, flaw: Flaw) -> Line:
        if not self._for_client:
            return plain(status_of(flaw))
        if flaw.reopened:
            return ["reopened"]
        if flaw.status == "fixed" and _shows_no_fix(flaw):
            return ["fixed (the cited lines are unchanged)"]
        retest = standing_retest(flaw)
        if flaw.counts and retest and is_unreviewed(retest):
            return plain(f"{flaw.status}; re-test: {outcome_of(flaw, retest)} ({whose(retest)})")
        if flaw.counts and retest and retest.retest == "partly fixed":
            return ["partly fixed"]
        return [flaw.status]

    def place(self, citation: Citation) -> Place:
        return Place(citation_today(citation, self._places))

    def place_of(self, flaw: Flaw) -> Line:
        """Lines that are gone keep their old numbers, so the client is told which commit those belong to."""
        finding = flaw.finding
        place = self.place(finding.citation)
        if not self._for_client or "changed" not in cautions(finding.citation, self._places):
            return [place]
        if finding.commit:
            return [place, " at ", commit_code(finding.commit)]
        return [place, " as audited"]

    def body(self, flaw: Flaw) -> list[Block]:
        return [*self.description(flaw.finding), self.code(flaw), *self.after_the_code(flaw)]

    def after_the_code(self, flaw: Flaw) -> list[Block]:
        return [
            *self.consequences(flaw.finding),
            *self._evidence_on(flaw),
            *self._conclusion(flaw),
        ]

    def folded_body(self, flaw: Flaw) -> list[Block]:
        summary = "The code"
        of_a_fix = evidence_of_a_fix(flaw)
        of_the_claim = [each for each in flaw.evidence if each not in of_a_fix]
        shown = flaw.evidence if self._fix_heading(flaw) else of_the_claim
        if shown:
            against = sum(each.against and not each.withdrawn for each in of_the_claim)
            summary += f", and {plural(len(shown), 'item')} of evidence"
            if against:
                summary += f", {against:,} against"
        return [
            *self.description(flaw.finding),
            Fold(summary, [self.code(flaw), *self._evidence_on(flaw)]),
            *self.consequences(flaw.finding),
            *self._conclusion(flaw),
        ]

    def description(self, finding: Finding) -> list[Block]:
        if finding.description == finding.title:
            return []
        return _prose(finding.description)

    def consequences(self, finding: Finding) -> list[Section]:
        return [
            *section("Who can reach it", _prose(finding.assumes)),
            *section("Impact", _prose(finding.impact)),
        ]

    def fix(self, finding: Finding) -> list[Section]:
        return section("Fix", _prose(finding.fix))

    def code(self, flaw: Flaw) -> Excerpt:
        """What stands around a fixed flaw today would only mislead."""
        is_fixed = flaw.status == "fixed"
        excerpt = self.excerpt(flaw.finding.citation, in_context=not is_fixed)
        if is_fixed and self._for_client:  # That its lines are gone is the good news, and no warning.
            marks = {mark: meaning for mark, meaning in excerpt.cautions.items() if mark != "changed"}
            return replace(excerpt, cautions=marks)
        return excerpt

    def excerpt(self, citation: Citation, *, in_context: bool = False) -> Excerpt:
        """The lines around it in today's file, or else the quote as it was recorded."""
        located = self._places.get(citation)
        today = citation_today(citation, self._places)
        marks = cautions(citation, self._places)
        if self._for_client:
            marks.pop("moved", None)
        first_line = today.start_line
        text = citation.quote.replace("\r\n", "\n")
        has_context = False
        if in_context and located and located.state != "stale" and located.lines:
            first_line = located.lines[0][0]
            text = "\n".join(line for _, line in located.lines)
            has_context = True
        lines = textwrap.dedent(text).split("\n")
        if len(text) > MAX_PROSE_CHARS:
            # Each line is cut, and none is dropped, so that the numbers stay right.
            share = max(MAX_PROSE_CHARS // len(lines), 200)
            lines = [clip_middle(line, share).replace("\n", " ") for line in lines]
        return Excerpt(today, first_line, lines, marks, has_context)

    def _evidence_on(self, flaw: Flaw) -> list[Block]:
        return self.evidence(flaw.evidence, evidence_of_a_fix(flaw), self._fix_heading(flaw))

    def _fix_heading(self, flaw: Flaw) -> str:
        """It is "" where the evidence of a fix is left out: the client is not shown a proposal that fell."""
        if flaw.status == "fixed":
            return "Evidence of the fix"
        retest = standing_retest(flaw)
        if self._for_client and not (retest and retest.retest == "fixed"):
            return ""
        return "Evidence of a proposed fix"

    def evidence(
        self, evidence: Sequence[Evidence], of_a_fix: Sequence[Evidence] = (), fix_heading: str = ""
    ) -> list[Block]:
        """Each item keeps the number that the `findings` tool gives it, since verdicts cite those."""
        sides: dict[str, dict[int, Evidence]] = {"Evidence for": {}, "Evidence against": {}}
        withdrawn = {}
        for number, item in enumerate(evidence, 1):
            if item.withdrawn:
                withdrawn[number] = item
            elif item not in of_a_fix:
                sides["Evidence against" if item.against else "Evidence for"][number] = item
            elif fix_heading:
                sides.setdefault(fix_heading, {})[number] = item
        blocks: list[Block] = []
        for title, items in sides.items():
            blocks += section(title, self._exhibits(items))
        if withdrawn and self._for_client:
            return [*blocks, paragraph(f"Not shown: {plural(len(withdrawn), 'item')} of withdrawn evidence.")]
        return [*blocks, *section("Withdrawn evidence", self._exhibits(withdrawn))]

    def _conclusion(self, flaw: Flaw) -> list[Block]:
        blocks: list[Block] = [*self.fix(flaw.finding)]
        if not blocks and flaw.counts:
            blocks += section("Fix", [paragraph("None was proposed.")])
        blocks += map(self._other_claim, flaw.other_claims)
        blocks += section("How it is known", self._how_it_is_known(flaw))
        if not self._for_client and flaw.earlier:
            changes = [plain(each) for each in revisions(flaw)]
            blocks += section("Revisions", captioned("Oldest first:", changes, MAX_REVISIONS))
        return blocks

    def _other_claim(self, claim: Finding) -> Section:
        about = ", ".join(filter(None, (claim.severity, claim.cwe)))
        title = [
            "Also reported as: ",
            *plain(f"{claim.title} ({about},"),
            " ",
            self.place(claim.citation),
            ")",
        ]
        blocks = [*self.description(claim), self.excerpt(claim.citation), *self.consequences(claim)]
        return Section(title, [*blocks, *self.fix(claim)])

    def _exhibits(self, items: Mapping[int, Evidence]) -> list[Block]:
        shown = list(items.items())
        if not self._for_screen:
            shown = shown[:MAX_EVIDENCE]
        blocks: list[Block] = [self._exhibit(number, item) for number, item in shown]
        if more := len(items) - len(shown):
            blocks.append(paragraph(f"Not shown: {plural(more, 'more item')} of evidence."))
        return blocks

    def _exhibit(self, number: int, item: Evidence) -> Exhibit:
        source: Line = ["A note"]
        blocks: list[Block] = []
        if search := item.search:
            source = ["A search"]
            blocks.append(_output(search_terms(search), prompt="Search: "))
            found = plain(search_outcome(search, imported=item.imported), MAX_PROSE_CHARS)
            blocks.append(Paragraph(found, is_doubt=item.imported or bool(why_no_support(search))))
            if hits := hit_lines(search, len(search.hits)):
                blocks.append(_output("\n".join(hits)))
        if run := item.run:
            source = ["A command"]
            if self._for_client:
                run = replace(run, snapshot="")
            outcome = command_outcome(run, imported=item.imported)
            blocks.append(_output(run.command, "sh", prompt="$ "))
            if run.output.strip():
                blocks += [
                    Paragraph(plain(f"{outcome} Its output:"), is_doubt=item.imported),
                    _output(run.output),
                ]
            else:
                blocks.append(Paragraph(plain(f"{outcome} It printed nothing."), is_doubt=item.imported))
        if item.citation:
            source = [self.place(item.citation)]
            blocks.insert(0, self.excerpt(item.citation, in_context=self._for_screen))
        given_by: Line = [" (", *plain(attribution(item)), ")"]
        if self._for_client and not item.imported:
            given_by = []
        return Exhibit(number, source, given_by, styled(item.note), blocks)

    def _how_it_is_known(self, flaw: Flaw) -> list[Block]:
        if flaw.verdict is None and not flaw.verdicts:
            return [paragraph("No verdict yet: this claim has been neither confirmed nor refuted.")]
        told = [flaw.verdict] if flaw.verdict else []
        confirmation = _confirmation_of(flaw)
        if self._for_client and confirmation and confirmation not in told:
            told.insert(0, confirmation)
        retest = standing_retest(flaw)
        # The re-test has a line of its own, which gives its reason.
        said_of_retest = [each for each in told if retest and replace(each, retest=retest.retest) == retest]
        blocks: list[Block] = [Paragraph(_verdict_line(each)) for each in told if each not in said_of_retest]
        if not told:
            blocks.append(paragraph("No verdict stands."))
        if flaw.proof:
            blocks.append(paragraph(_PROOFS[flaw.proof]))
        if retest:
            blocks.append(Paragraph(_retest_line(flaw, retest)))
        if self._for_client:
            return blocks
        others = [_verdict_line(each) for each in flaw.verdicts if each not in told]
        if (older := len(others) - MAX_EARLIER_VERDICTS) > 0:
            others = [[f"{plural(older, 'older verdict')}, not shown"], *others[older:]]
        if others:
            blocks += [paragraph("Other verdicts, oldest first:"), bullets(others)]
        return blocks


def _verdict_line(verdict: Verdict) -> Line:
    return [
        strong(verdict.ruling.capitalize()),
        " (",
        *plain(attribution(verdict)),
        "): ",
        *styled(verdict.reason),
    ]


def _retest_line(flaw: Flaw, retest: Verdict) -> Line:
    at: Line = [" at ", commit_code(retest.commit)] if retest.commit else []
    outcome = plain(f"{outcome_of(flaw, retest)} ({whose(retest)}).")
    return [strong("Re-test"), *at, ": ", *outcome, " ", *styled(retest.reason)]


def _output(text: str, language: str = "", *, prompt: str = "") -> CodeBlock:
    return CodeBlock(clip_middle(text, MAX_OUTPUT_CHARS), language, prompt)


def _prose(text: str) -> list[Block]:
    return [Prose(text)] if text else []
