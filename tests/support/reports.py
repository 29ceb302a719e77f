"""Reports for the tests of both writers."""

from hypothesis import strategies as st
from msgspec.structs import replace

from locac_tui.core.coverage import Coverage, FileCoverage
from locac_tui.core.facts import (
    Citation,
    CommandRun,
    Evidence,
    Finding,
    Gap,
    Lead,
    PlanStep,
    Search,
    SearchGap,
    SearchHit,
    Verdict,
)
from locac_tui.core.flaw import Flaw, Remark, Sighting
from locac_tui.core.opinions import Claim, Opinion, Standing, Voice, voice_of
from locac_tui.core.session import Run, SessionInfo
from locac_tui.core.usage import Cost, Usage
from locac_tui.findings.status import standing_of
from locac_tui.findings.wording import Located
from locac_tui.reports.report import Report, Sitting
from locac_tui.review.gaps import Job

CITATION = Citation("app/unpack.py", 8, 8, "    tar.extractall(folder)")
ATTACKS = (
    *("![x](http://evil.example/a.png)", "[x](javascript:alert(1))", "[x]: //evil.example", "[x](1)", "{0}"),
    *("<img src=x>", "<script>", "<!--", "<a@evil.com>", "www.evil.com", "evil.com", "a@evil.com", "://"),
    *("\x1b]8;;x\x07", "\u202e", "\x9b", "\x00", "\ud800", "\u2028", "\xa0", "&#10;", "&lt;", "<U+202E>"),
    *("\n", "\n\n", "\r", "\r\n", "\n# ", "\n===", "\n---", "\n> ", "\n- ", "\n1. ", "\n    ", "|-|-|", ":-"),
    *("```", "\n```\n", "~~~", "```mermaid\n", "**", "__", "~~", "http", "com", "рф"),
    *("**a**", " *a* ", " _a_", "\n  - ", "\n  2. ", "\n-\n", "\n|a|b|\n|-|-|\n|", "  \n", "``"),
    *"`\\|*_#<>[]()!.:/@$&-+=1a \t",
)
hostile = st.lists(st.sampled_from(ATTACKS), max_size=14).map("".join)


def flaw(label="V1", *, evidence=(), verdicts=(), **changes):
    finding = Finding(label, "Members escape", "high", CITATION, "It trusts names.", "CWE-22", "Filter them.")
    finding = replace(finding, **changes)
    opinions = [Opinion(verdict, voice_of(verdict), order) for order, verdict in enumerate(verdicts)]
    standing = standing_of([Claim(finding.severity, opinions)], broken=())
    return Flaw(1, finding, standing, [sighting_of(finding)], evidence=evidence, verdicts=verdicts)


def sighting_of(finding, session="0f8fad5b"):
    return Sighting(
        1, 1, "F1", [Remark(1, session, 4, finding, time="2026-07-31T09:00:00Z")], versions=[finding]
    )


def report(*, open_steps=(), **changes):
    runs = changes.get("runs", [Run("finished", commit="ab" * 20)])
    plain = Report(
        session=SessionInfo("0f8fad5b-d9cb-469f-a165-70867728950e", "audit", "claude-opus-5-6", "/srv/shop"),
        target_name="shop",
        head="ab" * 20,
        requests=["audit the unpacker"],
        runs=runs,
        job=Job(runs[-1] if runs else None, open_steps=open_steps),
        flaws=[flaw()],
        places={},
        leads=[],
        lead_verdicts={},
        coverage=Coverage(
            [FileCoverage("app/unpack.py", 10, 10), FileCoverage("app/web.py", 30, 0)], [], [], []
        ),
        models=["claude-opus-5-6"],
        spend={"claude-opus-5-6": Usage(1200, 0, 0, 300)},
        cost=Cost(0.41),
        inherited=False,
        changed_files=[],
        scripted=False,
        generated_at="2026-07-31T09:41:12.004Z",
    )
    return replace(plain, **changes)


def report_full_of(text):
    """With `text` in every field that a target, a model or an imported file can fill."""
    cited = Citation(text, 1, 2, text)
    words = dict.fromkeys(("title", "description", "cwe", "fix", "origin"), text)
    evidence = [
        Evidence(text, text, True, replace(cited, outside=True)),
        Evidence(text, text, run=CommandRun(text, text, 0, text)),
    ]
    search = Search(
        text, text, text, 1, 2, (SearchHit(text, 1, text),), (SearchGap(text, 1, (text,)),), (text,)
    )
    evidence += [Evidence(text, text, search=search)]
    verdicts = [Verdict(text, "unproven", text), Verdict(text, "confirmed", text)]
    return report(
        session=SessionInfo(text, text, text, text, text, parent=text, origin=text),
        target_name=text,
        requests=[text],
        runs=[Run("failed", text, text)],
        open_steps=[PlanStep(text, "pending")],
        flaws=[flaw(text, citation=cited, evidence=evidence, verdicts=verdicts, **words)],
        leads=[Lead(label, text, text, text, "low", text, cwe=text) for label in (text, "L2")],
        lead_verdicts={"L2": Verdict("L2", "refuted", text)},
        coverage=Coverage([FileCoverage(text, 2, read) for read in range(3)], [text], [text], [text]),
        models=[text],
        spend={text: Usage()},
        changed_files=[text],
    )


def project_report_full_of(text):
    one = report_full_of(text)
    [full] = one.flaws
    refusals = [
        Lead(
            f"R{text}",
            text,
            text,
            text,
            "low",
            text,
            came_from="refusal",
            reason=text,
            description=f"a {text}",
        )
    ]
    cited = full.finding.citation
    elsewhere = replace(full.finding, citation=Citation(text, 9, 9, text), fix=f"a {text}")
    flaws = [
        replace(
            full,
            finding=replace(full.finding, label=f"V{number}", fix=f"a {text}"),
            standing=Standing(Opinion(Verdict(text, ruling, text), Voice.FINDER)),
            sightings=[sighting_of(elsewhere, text)],
            other_claims=[elsewhere],
            duplicate_of="V1",
        )
        for number, ruling in enumerate(("confirmed", "accepted", "duplicate"), 1)
    ]
    job = replace(one.job, open_leads=refusals, lost_steps=[1], pieces_left=[Gap(text, text, (text,))])
    return replace(
        one,
        session=None,
        job=None,
        flaws=flaws,
        places={cited: Located(cited, "current", [(1, text), (3, text)])},
        sittings=[Sitting(one.session, one.runs, job, [text])],
        leads=[*one.leads, *refusals],
        coverage=replace(one.coverage, scope=(text,), outside=[text]),
        brief=f"a {text}",
        with_prompts=True,
    )
