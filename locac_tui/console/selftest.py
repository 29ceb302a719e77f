"""`locac selftest`."""

from collections import Counter

from locac_tui.console.printing import show
from locac_tui.domain.errors import LocacError
from locac_tui.domain.text import plural
from locac_tui.service.invocation import Invocation
from locac_tui.service.selftest.suite import run_checks

_NAME_WIDTH = 16


async def selftest(invocation: Invocation) -> int:
    if invocation.words:
        raise LocacError("Usage: locac selftest [--live]")
    counts: Counter[str] = Counter()
    async for check in run_checks(invocation):
        counts[check.status] += 1
        head = f"{check.status:<4}  {check.name:<{_NAME_WIDTH}}  "
        show(head + check.detail.replace("\n", "\n" + " " * len(head)))
    show(f"\n{counts['ok']} ok, {plural(counts['warn'], 'warning')}, {plural(counts['FAIL'], 'failure')}.")
    return 1 if counts["FAIL"] else 0
