"""A finding on other lines, or with another weakness, may be a flaw that the triage file has dismissed."""

from locac_tui.core.choices import is_worse
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Author, Filed, Finding, FlawVerdict, Verdict
from locac_tui.core.text import fence, one_line
from locac_tui.findings.people import filed_original
from locac_tui.findings.register import Register

_MOST_TOLD = 5


async def dismissals_in_words(register: Register, finding: Finding) -> str:
    """What the finder is told of the dismissals in the same function, or ""."""
    if await register.filed.on_claim_of(finding):
        return ""
    near = await register.filed.in_function_of(finding)
    lines = [_line(each) for each in near if await _is_dismissed(register, each, finding)]
    if not lines:
        return ""
    told = fence("triage", "\n".join(lines[:_MOST_TOLD]))
    return (
        f"\nA person has dismissed a flaw in the same function.\n{told}\nThat does not settle {finding.name}. If they "
        "are one flaw, say so with `update_finding`, and give that id as `duplicate_of`. If not, it counts."
    )


async def duplicate_verdict(
    register: Register, finding: Finding, filed: Filed, reason: str, author: Author
) -> Verdict:
    if not await _is_dismissed(register, filed, finding):
        raise LocacError(
            f"{filed.key} is no dismissal that holds in the function of {finding.name}, which counts."
        )
    if is_worse(finding.severity, filed.verdict.severity):
        raise LocacError(
            f"{finding.name} is {finding.severity}, and {filed.key} was judged only as {filed.verdict.severity}. "
            f"So {finding.name} counts."
        )
    why = f"It is the same flaw as this one of the triage file: {_line(filed)} {reason}".strip()
    return Verdict(finding.label, "duplicate", why, author, duplicate_of=filed.key)


async def _is_dismissed(register: Register, filed: Filed, finding: Finding) -> bool:
    words = await register.filed.words_on(filed, finding)
    verdicts = [each.fact.verdict for each in words if isinstance(each.fact, FlawVerdict)]
    survey = await register.code.survey((), [anchor for each in verdicts for anchor in each.rests_on])
    return filed_original(filed.key, words, survey.broken).dismissed_by_a_person


def _line(filed: Filed) -> str:
    verdict = filed.verdict
    name = " ".join(filter(None, [filed.key, verdict.severity, filed.cwe]))
    return f"{name}: {one_line(filed.title)}, {verdict.ruling} by {verdict.judge}: {one_line(verdict.reason, 1_000)}"
