import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace

from locac_tui.core.coverage import Coverage, FileCoverage
from locac_tui.core.facts import CommandRun, Evidence, Lead, Plan, PlanStep, Verdict
from locac_tui.core.session import Run
from locac_tui.core.text import flatten, visible
from locac_tui.findings.wording import Located
from locac_tui.reports.markdown import finding_markdown, markdown_report
from locac_tui.reports.markup import code, code_block, inline, prose, table
from tests.support.reports import CITATION, flaw, hostile, project_report_full_of, report, report_full_of

PARSER = MarkdownIt("gfm-like", {"html": True, "linkify": True})
INERT = {"text", "code_inline", "softbreak"}
STYLED = {
    *INERT,
    "hardbreak",
    *(f"{mark}_{end}" for mark in ("strong", "em", "s") for end in ("open", "close")),
}
TABLE = {"table", "thead", "tbody", "tr", "th", "td"}


def inlines(tokens):
    return [child for token in tokens for child in token.children or ()]


def skeleton(markdown):
    kinds = ("heading_open", "blockquote_open", "hr", "html_block")
    leads = "Leads" if "\n## Leads\n" in markdown else "Scanner leads"
    summary = PARSER.parse(section(markdown, "Summary") + "\n" + section(markdown, leads))
    cells = [token.tag for token in summary if token.tag in TABLE]
    return [token.tag for token in PARSER.parse(markdown) if token.type in kinds] + cells


def section(markdown, heading):
    return markdown.split(f"\n## {heading}\n")[1].split("\n## ")[0]


def test_a_finished_audit_gives_its_status_first_and_never_says_incomplete():
    text = markdown_report(report())
    assert text.split("\n\n")[1].startswith(
        "> **Status: complete; 25% of the target's lines were read, and "
        "1 of 1 recorded flaw has not been judged by a person.**"
    )
    assert "incomplete" not in text.lower()
    for expected in ("ab" * 20, "audit the unpacker", "`claude-opus-5-6`", "≈$0.41", "Filter them."):
        assert expected in text
    assert "| V1 | high | Members escape (CWE-22) | `app/unpack.py:8` | open (no verdict) |" in text


@pytest.mark.parametrize(
    "changes",
    [{"runs": []}, {"runs": [Run("over budget")]}, {"open_steps": [PlanStep("read the parser", "pending")]}],
)
def test_an_unfinished_audit_with_no_findings_does_not_look_clean(changes):
    text = markdown_report(report(flaws=[], **changes))
    assert "is incomplete because" in text.split("\n\n")[1]
    assert "No flaws so far" in text


def test_every_run_cut_short_and_every_open_step_is_listed():
    runs = [*[Run("interrupted")] * 60, Run("refused", "It declined."), Run("finished")]
    text = markdown_report(
        report(runs=runs, open_steps=Plan((PlanStep("map", "done"), PlanStep("trace", "active"))).open_steps)
    )
    assert text.count("**interrupted**") == 60
    assert "Run 61 of 62: **refused**. It declined." in text
    assert "- trace (begun)" in text
    assert "- map" not in text


def test_refuted_findings_and_unchecked_leads_stand_apart():
    refuted = flaw("V2", title="False alarm", verdicts=[Verdict("V2", "refuted", "Guarded.", "auditor")])
    leads = [Lead(f"L{n}", "Bandit", "B1", f"claim {n}", "low", "a.py", n) for n in range(1, 25_001)]
    leads[-1] = replace(leads[-1], severity="high")
    verdicts = {"L1": Verdict("L1", "refuted", "Only in tests.")}
    text = markdown_report(report(flaws=[flaw(), refuted], leads=leads, lead_verdicts=verdicts))
    assert "False alarm" not in section(text, "Summary") + section(text, "Flaws")
    assert "**Refuted** (by the auditor): Guarded." in section(text, "Refuted flaws")
    for expected in ("24,999 unchecked, 1 refuted", "claim 25000", "24,949 more leads", "Only in tests."):
        assert expected in section(text, "Scanner leads")
    assert len(text) < 12_000


def test_coverage_names_what_was_not_examined_and_never_rounds_up():
    files = [FileCoverage("a.py", 9_999, 9_998), FileCoverage("b.py", 1, 0)]
    text = markdown_report(report(coverage=Coverage(files, ["vendor"], [".env"], ["x.bin"], True)))
    assert "(99%)" in text
    for expected in (
        "`a.py` (9,998 of 9,999",
        "`b.py` (1 line)",
        "`vendor`",
        "`.env`",
        "`x.bin`",
        "too large to",
    ):
        assert expected in text.split("### Not examined")[1]


def test_what_locac_cannot_vouch_for_is_marked():
    doubtful = replace(CITATION, path="poc.py", agent_written=True, checked=False)
    places = {
        CITATION: Located(replace(CITATION, start_line=11, end_line=11), "moved", []),
        doubtful: Located(doubtful, "stale", []),
    }
    evidence = [
        Evidence("V1", "see", citation=doubtful),
        Evidence("V1", "ran", True, run=CommandRun("make", "", None, sandboxed=False)),
        Evidence("V1", "told", run=CommandRun("id", "root", 0), imported=True),
    ]
    verdicts = [Verdict("V1", "confirmed", "Sure.", "auditor", imported=True)]
    text = finding_markdown(flaw(evidence=evidence, verdicts=verdicts), places)
    for expected in (
        *(
            "`app/unpack.py:11`",
            "**Moved:**",
            "**Changed:**",
            "**Written by the agent:**",
            "**Unchecked quote:**",
        ),
        *("without a sandbox. It was stopped", "locac did not run this command", "### Evidence against"),
        "confirmed (imported, attributed to the auditor)",
    ):
        assert expected in text


def test_the_demo_a_fork_and_an_unknown_price_say_so():
    demo = markdown_report(report(scripted=True))
    assert "scripted stand-in wrote it, not a model" in demo.split("## Summary")[0]
    assert "$" not in demo
    fork = markdown_report(report(inherited=True, cost=None))
    assert "leave out the steps that it shares" in fork
    assert "no known price" in fork


@pytest.mark.parametrize(
    "text",
    [
        "The user's input (e.g. a name) reaches `open(a | b)` in read_file, so 1 < 2 & 3 * 4 > 0.",
        "It needs:\n- a package\n- a victim\n\n1. publish\n2. wait",
        "Use:\n\n```python\nif x:\n    y()\n```\n\nThen test it.",
        "**Impact:** a **remote** user runs **`rm`** and ~~more~~.  \n***All*** of it.",
        "1. Send:\n\n   ```sh\n   ls\n   ```\n2. See\n   - **this**\n   - that",
        "| Input | Result |\n| --- | --- |\n| `a \\| b` | **runs** |",
    ],
)
def test_ordinary_prose_is_left_as_it_is(text):
    assert prose(text) == text


def test_paths_and_urls_become_code_and_controls_are_spelled_out():
    assert inline("See pkg/__init__.py (or https://a.example/x).") == (
        "See `pkg/__init__.py` (or `https://a.example/x`)."
    )
    assert inline("a\u202eb\x1b") == "a<U+202E>b<U+001B>"


@settings(max_examples=500)
@given(hostile)
def test_a_cell_shows_hostile_text_and_holds_it(text):
    tokens = PARSER.parse(table(("a", "b", "c"), [(inline(text), code(text), "end")]))
    *_, first, second, last = (token.children for token in tokens if token.type == "inline")
    assert {child.type for child in first + second} <= INERT
    shown = "".join(child.content for child in first)
    assert "".join(shown.replace("`", "").split()) == "".join(visible(flatten(text)).replace("`", "").split())
    assert second[0].content.strip() == visible(text).replace("\n", " ").strip()
    assert last[0].content == "end"


@settings(max_examples=500)
@given(hostile)
def test_hostile_prose_and_code_stay_in_their_blocks(text):
    tokens = PARSER.parse(f"{prose(text)}\n\n{code_block(text, text)}\n\n# end")
    assert {child.type for child in inlines(tokens)} <= STYLED
    assert {token.tag for token in tokens[:-3]} <= {"p", "ul", "ol", "li", "code", "", *TABLE}
    assert {token.info for token in tokens if token.type == "fence"} == {"text"}
    assert tokens[-4].content == visible(text.replace("\r\n", "\n")).strip("\n") + "\n"
    assert tokens[-3].tag == "h1"


@settings(max_examples=60)
@given(hostile, st.sampled_from([report_full_of, project_report_full_of]))
def test_hostile_text_in_every_field_changes_no_structure(text, full_of):
    markdown = markdown_report(full_of(text))
    assert visible(markdown) == markdown
    assert skeleton(markdown) == skeleton(markdown_report(full_of("plain")))
    assert {child.type for child in inlines(PARSER.parse(markdown))} <= STYLED


@pytest.mark.parametrize(
    ("text", "html"),
    [
        (
            "## Impact\n_bad_ and __very bad__",
            "<p><strong>Impact</strong></p><p>_bad_ and __very bad__</p>",
        ),
        ("**see\nmore** ``a`b``", "<p><strong>seemore</strong> <code>a`b</code></p>"),
        (
            "**[x](http://a.example)** <b>",
            "<p><strong>x (<code>http://a.example</code>)</strong> &lt;b&gt;</p>",
        ),
        ("See [the guide](https://a.example/x).", "<p>See the guide (<code>https://a.example/x</code>).</p>"),
        ("```http\nGET /\n```", '<pre><code class="language-text">GET /</code></pre>'),
        ("> **Status: complete.**", "<p>&gt; <strong>Status: complete.</strong></p>"),
        ("a|b\n-|-\nls|wc|sh", '<pre><code class="language-text">a|b-|-ls|wc|sh</code></pre>'),
        (
            "```sh rm -rf x\nls\n```",
            '<p><code>sh rm -rf x</code></p><pre><code class="language-sh">ls</code></pre>',
        ),
        *(
            (text, f"<p>{text}</p>")
            for text in (
                "*args, **kwargs. Regex ^(a+)*$",
                "char *p, int* q match *admin* or _id_",
                "void **p = (void**) q",
                "**kwargs or (a+)**$",
            )
        ),
        *((text, f"<p>{text}</p>") for text in ("__proto__ 2*3*4 src/*/lib/*", r"f(*a, **k) ..\..\x")),
    ],
)
def test_prose_keeps_its_meaning(text, html):
    assert PARSER.render(prose(text)).replace("\n", "") == html


def test_deep_nesting_loses_no_text():
    assert "payload" in prose("- " * 100 + "payload")


def test_emphasis_is_kept_in_each_part_of_a_finding():
    finding = flaw(
        description="**Impact:** x",
        fix="**Patch:** x",
        evidence=[Evidence("V1", "**Source:** x")],
        verdicts=[Verdict("V1", "confirmed", "**Why:** x")],
    )
    html = PARSER.render(finding_markdown(finding, {}))
    assert all(f"<strong>{word}:</strong>" in html for word in ("Impact", "Patch", "Source", "Why"))
