"""Every format paints one document, and the client's report holds nothing internal."""

import re

from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from locac_tui.core.choices import SEVERITIES
from locac_tui.core.facts import CommandRun, Evidence, Gap, Lead, PlanStep, Verdict
from locac_tui.core.flaw import Remark
from locac_tui.core.session import Run, SessionInfo
from locac_tui.core.usage import Cost
from locac_tui.findings.wording import Located
from locac_tui.reports.cover import Cover
from locac_tui.reports.markdown import markdown_report
from locac_tui.reports.report import Account, Sitting
from locac_tui.reports.sarif import sarif_report
from locac_tui.review.gaps import Job
from locac_tui.ui.findings.preview import flaw_lines
from locac_tui.ui.render.rows import text_of
from tests.reports.test_markdown import PARSER, section
from tests.support.reports import CITATION, flaw, hostile, report, sighting_of
from tests.web.test_html_report import page_of

INTERNAL = "zzinternal"
SIGNED = Verdict("V1", "confirmed", "I traced it.", "auditor", judge="The lead auditor")

texts = st.builds("{} word {}".format, hostile, hostile)
evidence = st.builds(
    Evidence,
    finding=st.just("V1"),
    note=texts,
    against=st.booleans(),
    citation=st.none() | st.builds(lambda quote: replace(CITATION, quote=quote), texts),
    run=st.none() | st.builds(lambda text: CommandRun(text, text, 0, snapshot=INTERNAL), texts),
    withdrawn=st.sampled_from(["", "", INTERNAL]),
)
verdicts = st.builds(
    Verdict,
    finding=st.just("V1"),
    ruling=st.sampled_from(["confirmed", "unproven", "refuted", "fixed", "accepted"]),
    reason=texts,
    author=st.sampled_from(["auditor", "auditor", "model", "challenge"]),
    retest=st.sampled_from(["", "fixed", "still there"]),
)


@st.composite
def projects(draw):
    """Each internal text is `INTERNAL`, and every other is hostile."""
    flaws = []
    for number in range(1, draw(st.integers(1, 3)) + 1):
        text = draw(texts)
        one = flaw(
            f"V{number}",
            evidence=draw(st.lists(evidence, max_size=3)),
            verdicts=draw(st.lists(verdicts, min_size=1, max_size=2)),
            severity=draw(st.sampled_from(SEVERITIES)),
            origin=INTERNAL,
            description=draw(texts),
            **dict.fromkeys(("title", "impact", "fix", "assumes"), text),
        )
        grouped = [replace(one.finding, fix=f"otherwise {text}")] if draw(st.booleans()) else []
        earlier = [replace(one.finding, description=INTERNAL)]
        sightings = [sighting_of(one.finding, INTERNAL)]
        flaws.append(replace(one, other_claims=grouped, earlier=earlier, sightings=sightings))
    refusal = Lead("R1", "the model", "", INTERNAL, "high", INTERNAL, came_from="refusal", reason=INTERNAL)
    session = SessionInfo(INTERNAL, INTERNAL, "claude-opus-5-6", "/srv/shop")
    runs = [Run("failed", INTERNAL), Run("finished", commit="ab" * 20)]
    job = Job(
        runs[-1],
        open_steps=[PlanStep(INTERNAL, "pending")],
        pieces_left=[Gap(INTERNAL, INTERNAL)],
        open_leads=[refusal],
        lost_steps=[1],
    )
    whole = report(
        flaws=flaws,
        runs=runs,
        leads=[refusal],
        brief=INTERNAL,
        requests=[INTERNAL],
        accounts=[Account(1, INTERNAL, INTERNAL)],
        cost=Cost(987.65),
        cover=Cover(draw(texts), "client", ("author",), body=f"# Themes\n{draw(texts)}"),
    )
    if draw(st.booleans()):
        return replace(whole, session=session, job=job)
    return replace(whole, session=None, job=None, sittings=[Sitting(session, runs, job, [INTERNAL])])


def words_in(soup):
    """In order. The numbers in the margin of code are not words."""
    for each in soup.select("nav, .at"):
        each.decompose()
    for each in soup.select("p, div, li, td, th, dt, dd, pre, br, h1, h2, h3, h4, h5, .id"):
        each.insert_before(" ")
        each.insert_after(" ")
    return re.findall(r"\w+", soup.get_text())


@settings(max_examples=15)
@given(projects(), st.booleans(), st.booleans())
def test_both_formats_have_the_same_words_and_the_client_sees_nothing_internal(project, confirmed, prompts):
    project = replace(project, confirmed_only=confirmed, with_prompts=prompts)
    markdown = markdown_report(project)
    page = page_of(project)
    html = str(page.main)
    for fold in page.select("details"):
        fold.replace_with(f" {fold.summary.get_text()} (in the HTML report). ")
    page.select_one(".cover > .facts").insert_before(page.select_one(".standing"))
    assert words_in(page.main) == words_in(BeautifulSoup(PARSER.render(markdown), "html.parser"))
    for text in (markdown, html):
        assert "INCOMPLETE" in text
        is_for_client = confirmed and not prompts
        for internal in (INTERNAL[:8], "987.65", "session", "locac refused"):
            assert (internal not in text) == is_for_client, internal


def for_client(*flaws, **changes):
    return report(flaws=list(flaws), confirmed_only=True, **changes)


def test_the_client_is_told_which_flaws_lie_outside_the_scope():
    one = flaw(verdicts=[SIGNED])
    client = for_client(one)
    said = "Outside the scope, only single flaws were examined: V1."
    assert said not in markdown_report(client)
    coverage = replace(client.coverage, outside=[one.finding.citation.path])
    assert said in markdown_report(replace(client, coverage=coverage))


def test_grouped_findings_keep_their_weakness_impact_and_fix_in_every_format():
    one = flaw(verdicts=[SIGNED], assumes="Anyone who can upload.")
    other = replace(one.finding, cwe="CWE-59", impact="Links are followed.", fix="Refuse links.")
    grouped = replace(one, other_claims=[other])
    preview = "\n".join(map(text_of, flaw_lines(grouped, {}, {}, 100, words_first=False)))
    client = for_client(grouped)
    for text in (markdown_report(client), page_of(client).get_text(), preview):
        for words in (
            "CWE-59",
            "Links are followed.",
            "Refuse links.",
            "Filter them.",
            "Anyone who can upload.",
        ):
            assert words in text


def test_html_keeps_the_numbers_of_evidence():
    items = [Evidence("V1", "guard", against=True), Evidence("V1", "source"), Evidence("V1", "sink")]
    page = page_of(report(flaws=[flaw(evidence=items)]))
    assert [each.get_text() for each in page.select(".exhibit .number")] == ["2", "3", "1"]


def test_the_client_is_told_who_judged_and_how_well_each_flaw_is_known():
    doubted = flaw("V1", verdicts=[Verdict("V1", "unproven", "Unclear.", "challenge"), SIGNED])
    tested = flaw("V2", verdicts=[Verdict("V2", "confirmed", "It ran.", known_by="test"), SIGNED])
    text = markdown_report(for_client(doubted, tested, flaw("V3", severity="critical")))
    assert "| V1 | high | Members escape | `app/unpack.py:8` | confirmed |" in text
    assert "It leaves out 1 flaw: 1 not ruled out (1 critical)." in text
    assert "**Authors:** The lead auditor" in text
    assert "challenge" not in text.lower()
    assert text.count("It was shown by a test.") == 1
    for words in ("did the reading", "2 of the 2 flaws", "did not confirm 1", "1 flaw and 0 fixes"):
        assert words in section(text, "Method")
    assert "| `app/` | ███ | 25% of 40 |" in section(text, "Scope")
    assert "web.py" not in text


def test_a_retest_gives_each_flaw_then_and_now_and_an_untested_fix_still_counts():
    def retested(label, ruling, outcome):
        verdict = Verdict(label, ruling, "I read it again.", retest=outcome, commit="cd" * 20)
        return flaw(label, verdicts=[verdict], commit="ab" * 20)

    flaws = [retested("V1", "confirmed", "still there"), retested("V2", "fixed", "fixed"), flaw("V3")]
    table = section(markdown_report(report(flaws=flaws)), "Re-test")
    assert "2 of 3 flaws were checked again: 1 seemed fixed, 1 still there." in table
    assert "| Then | Now at `cdcdcdcd` |" in table
    assert "| found at `abababab` | still there (model only, not reviewed) |" in table
    assert "| seemed fixed (model only, not reviewed); it still counts |" in table
    assert "| found | not checked again |" in table
    assert "Re-test" not in markdown_report(report())


def after_a_proposed_fix(answer):
    guard = Evidence("V1", "A guard was added.", against=True)
    proposal = Verdict("V1", "fixed", "It looks guarded.", retest="fixed")
    one = flaw(
        verdicts=[SIGNED, proposal, answer], evidence=[Evidence("V1", "A doubt.", against=True), guard]
    )
    sighting = sighting_of(one.finding, "worker")
    sighting.add(Remark(2, "worker", 2, guard))
    sighting.add(Remark(3, "worker", 3, proposal))
    return for_client(replace(one, sightings=[sighting]))


def test_the_client_sees_nothing_of_a_proposed_fix_that_was_overruled():
    for outcome in ("still there", ""):
        client = after_a_proposed_fix(Verdict("V1", "confirmed", "Too late.", "auditor", retest=outcome))
        text = markdown_report(client)
        assert "still there (by the auditor). Too late." in text and "A doubt." in text
        for words in ("overruled", "A guard was added.", "It looks guarded.", "seemed fixed"):
            assert words not in text
        assert "A guard was added." in markdown_report(replace(client, confirmed_only=False))


def test_sarif_does_not_hold_the_evidence_of_a_fix_against_the_flaw():
    text = sarif_report(after_a_proposed_fix(Verdict("V1", "confirmed", "Too late.", "auditor")))
    assert re.search(r"Evidence of a proposed fix [^:]*: A guard was added", text)
    assert re.search(r"Evidence against [^:]*: A doubt", text)


def test_an_accepted_fix_names_the_model_and_the_person():
    answer = Verdict("V1", "fixed", "It is guarded.", "auditor", retest="fixed", accepts_model=True)
    text = markdown_report(after_a_proposed_fix(answer))
    assert "fixed (by a model, accepted by the auditor). It is guarded." in text
    assert "A guard was added." in text.partition("Evidence of the fix")[2]
    assert "not reviewed)" not in text


def test_an_outcome_that_no_person_accepted_is_marked_wherever_it_stands():
    partly = Verdict("V1", "confirmed", "SVG passes.", retest="partly fixed")
    text = markdown_report(for_client(flaw(verdicts=[SIGNED, partly])))
    for title in ("Summary", "Re-test", "Flaws"):
        assert "partly fixed (model only, not reviewed)" in section(text, title)
    assert "The exception is each re-test outcome" in text and "**Partly fixed:**" in text


def test_a_low_flaw_is_brief_in_markdown_and_folded_in_html():
    low = flaw(severity="low", verdicts=[SIGNED], evidence=[Evidence("V1", "A guard is here.", against=True)])
    client = for_client(low, places={CITATION: Located(CITATION, "current", [(8, CITATION.quote)])})
    text = markdown_report(client)
    assert "1 item of evidence, 1 against" in text and "Filter them." in text
    assert "A guard is here." not in text
    assert "A guard is here." in page_of(client).details.get_text()
    assert "A guard is here." in markdown_report(replace(client, with_prompts=True))


def test_a_projects_report_has_the_brief_only_with_the_prompts():
    project = report(session=None, job=None, brief="The client is careless.")
    assert "careless" not in markdown_report(project)
    assert "careless" in markdown_report(replace(project, with_prompts=True))
