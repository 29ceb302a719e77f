"""The exit code of a run."""

from locac_tui.domain.choices import SEVERITIES
from locac_tui.domain.session import Run
from locac_tui.domain.state import AuditState

_CODES = {"finished": 0, "over budget": 2, "interrupted": 130}


def exit_code(run: Run, state: AuditState, fail_on: str = "") -> int:
    if run.status == "finished" and fail_on in SEVERITIES:
        failing = SEVERITIES[: SEVERITIES.index(fail_on) + 1]
        if any(case.status != "refuted" and case.finding.severity in failing for case in state.cases()):
            return 3
    return _CODES.get(run.status, 1)
