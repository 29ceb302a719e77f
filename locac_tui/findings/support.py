"""Which evidence can bear a model's verdict, for a finding or against it."""

from locac_tui.core.facts import Citation, Evidence
from locac_tui.core.opinions import Voice, voice_of
from locac_tui.findings.citations import locate
from locac_tui.findings.search_wording import why_no_support
from locac_tui.findings.trials import NOT_STARTED
from locac_tui.target.target import Target

_NEVER_RAN = (None, *NOT_STARTED)  # None if it was stopped


def adds_to_claim(target: Target, evidence: Evidence, own: Citation | None) -> bool:
    """Whether locac has checked the evidence, and it shows something beyond the claim's own lines."""
    if evidence.withdrawn or voice_of(evidence) == Voice.FILE:
        return False
    if evidence.run is not None:
        return evidence.run.exit_status not in _NEVER_RAN
    if evidence.search is not None:
        return not why_no_support(evidence.search)
    cited = evidence.citation
    if cited is None or cited.agent_written or not cited.checked:
        return False
    if own is None or cited.path != own.path:
        return True
    if (cited.quote, cited.occurrence) == (own.quote, own.occurrence):
        return False
    if cited.revision != own.revision:
        return True
    cited = locate(target, cited).citation
    return not (own.start_line <= cited.start_line and cited.end_line <= own.end_line)
