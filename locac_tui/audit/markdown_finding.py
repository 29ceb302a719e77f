"""One finding as Markdown: its code, its evidence, its verdicts and its fix."""

import textwrap

from locac_tui.audit.markup import bullets, code, code_block, document, inline, prose
from locac_tui.audit.report import AUTHORS, Places, attribution, cautions, dissent, outcome, today
from locac_tui.audit.weaknesses import cwe_title
from locac_tui.domain.facts import Citation, Evidence, Verdict
from locac_tui.domain.state import Case
from locac_tui.domain.text import clip_middle, one_line, plural

MAX_PROSE_CHARS = 20_000
MAX_OUTPUT_CHARS = 3_000
MAX_LINE_CHARS = 2_000
MAX_EVIDENCE = 25  # on each side
MAX_EARLIER_VERDICTS = 10


def finding_section(case: Case, places: Places, level: int) -> str:
    finding, part = case.finding, "#" * (level + 1)
    facts = {
        "Severity": finding.severity,
        "Status": status_of(case),
        "Weakness": line(cwe_title(finding.cwe)),
        "Place": code(today(finding.citation, places).place),
        "Origin": line(finding.origin),
        "Recorded": f"by {AUTHORS[finding.author]}, at step {case.seq}",
    }
    return document(
        f"{'#' * level} {line(finding.label)}: {line(finding.title)}",
        bullets(f"**{name}:** {value}" for name, value in facts.items() if value),
        _quote(finding.citation, places),
        _prose(finding.description) if finding.description != finding.title else "",
        *_evidence(f"{part} Evidence for", [item for item in case.evidence if not item.against], places),
        *_evidence(f"{part} Evidence against", [item for item in case.evidence if item.against], places),
        f"{part} Verdict",
        *_verdicts(case),
        f"{part} Fix" if finding.fix or case.status != "refuted" else "",
        _prose(finding.fix) or ("" if case.status == "refuted" else "None was proposed."),
    )


def status_of(case: Case) -> str:
    if (verdict := case.verdict) is None:
        return "open (no verdict)"
    return f"{verdict.ruling} ({'; '.join(filter(None, (attribution(verdict), dissent(case))))})"


def line(text: str, limit: int = MAX_LINE_CHARS) -> str:
    return inline(one_line(text, limit))


def _prose(text: str) -> str:
    return prose(clip_middle(text, MAX_PROSE_CHARS))


def _quote(citation: Citation, places: Places) -> str:
    marks = (f"> **{mark.capitalize()}:** {meaning}." for mark, meaning in cautions(citation, places).items())
    quote = textwrap.dedent(clip_middle(citation.quote, MAX_PROSE_CHARS))
    return document(code_block(quote, citation.path.rpartition(".")[2]), *marks)


def _evidence(heading: str, items: list[Evidence], places: Places) -> list[str]:
    blocks = [heading] if items else []
    for number, item in enumerate(items[:MAX_EVIDENCE], 1):
        source = (
            code(today(item.citation, places).place)
            if item.citation
            else "A command"
            if item.run
            else "A note"
        )
        blocks.append(f"**{number}.** {source} ({attribution(item)}): {line(item.note)}")
        if item.citation:
            blocks.append(_quote(item.citation, places))
        if run := item.run:
            command, output = (clip_middle(text, MAX_OUTPUT_CHARS) for text in (run.command, run.output))
            ending = "Its output:" if output.strip() else "It printed nothing."
            blocks += [code_block(command, "sh"), f"{inline(outcome(run, imported=item.imported))} {ending}"]
            blocks.append(code_block(output) if output.strip() else "")
    if len(items) > MAX_EVIDENCE:
        blocks.append(f"Not shown: {plural(len(items) - MAX_EVIDENCE, 'more item')} of evidence.")
    return blocks


def _verdicts(case: Case) -> list[str]:
    if (standing := case.verdict) is None:
        return ["None yet: this claim has been neither confirmed nor refuted."]
    others = [_verdict(verdict) for verdict in case.verdicts if verdict is not standing]
    if len(others) > MAX_EARLIER_VERDICTS:
        left_out = plural(len(others) - MAX_EARLIER_VERDICTS, "older verdict")
        others = [f"{left_out}, not shown", *others[-MAX_EARLIER_VERDICTS:]]
    return [_verdict(standing), "Other verdicts, oldest first:" if others else "", bullets(others)]


def _verdict(verdict: Verdict) -> str:
    return f"**{verdict.ruling.capitalize()}** ({attribution(verdict)}): {line(verdict.reason)}"
