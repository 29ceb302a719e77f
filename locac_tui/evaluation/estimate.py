"""What a trial may cost, from the size of its cases. Nothing is fetched or sent for it."""

from collections import Counter
from typing import NamedTuple

from locac_tui.agent.context import Harness
from locac_tui.domain.errors import LocacError
from locac_tui.domain.profiles import AUDIT
from locac_tui.domain.text import plural, short_count
from locac_tui.domain.usage import NEARLY_SPENT, Usage, price_of
from locac_tui.evaluation.corpus import SIDES, Malformed, Pair
from locac_tui.evaluation.pages import Notes, Page, Table, setup_in_words
from locac_tui.evaluation.trial import Trial

TOKENS_A_LINE = 13  # with its number
SKIMMED_LINES = 4_000  # what a session reads of a release, for the low figure
_READ, _REPLY = 8_000, 1_000  # tokens, in each step
_IDLE_STEPS = 6  # to list, plan, record and answer
_CONTEXT = 250_000  # tokens, on average once compactions have begun


class Range(NamedTuple):
    low: Usage
    high: Usage


class Planned(NamedTuple):
    id: str
    lines: int  # 0 if unknown
    usage: Range  # of both releases and all runs
    problem: str = ""


async def plan_of(trial: Trial) -> list[Planned]:
    return [await _planned(trial, case) for case in trial.corpus.cases]


async def _planned(trial: Trial, case: Pair | Malformed) -> Planned:
    nothing = Range(Usage(), Usage())
    if isinstance(case, Malformed):
        return Planned(case.id, 0, nothing, case.reason)
    lines = case.code_lines
    if not lines and case.vulnerable.is_local:
        try:
            files = await trial.releases.files(case, "vulnerable")
        except (LocacError, OSError) as error:
            return Planned(case.id, 0, nothing, str(error))
        lines = sum(data.count(b"\n") + 1 for data in files.values() if b"\0" not in data)
    if trial.options.scanner:
        return Planned(case.id, lines, nothing)
    if not lines:
        return Planned(case.id, 0, nothing, "It has no `code_lines`, so the estimate leaves it out.")
    audits = len(SIDES) * trial.options.runs
    low, high = _session(min(lines, SKIMMED_LINES)), _session(lines)
    return Planned(case.id, lines, Range(_times(low, audits), _times(high, audits)))


def _session(lines: int) -> Usage:
    """One that reads each of these lines once, with every earlier step served from the cache."""
    fixed, source = Harness.of(AUDIT).tokens, lines * TOKENS_A_LINE
    steps = source // _READ + _IDLE_STEPS
    added = source // steps + _REPLY
    contexts = Counter(min(fixed + step * added, _CONTEXT) for step in range(steps))
    total = Usage(cache_write=fixed)
    for context, count in contexts.items():
        total += _times(Usage(cache_write=added, cache_read=context, output=_REPLY).as_total(), count)
    return total


def _times(usage: Usage, count: int) -> Usage:
    return Usage.of(*(each * count for each in usage.counts))


def _total(plan: list[Planned]) -> Range:
    return Range(
        sum((each.usage.low for each in plan), Usage()), sum((each.usage.high for each in plan), Usage())
    )


def tokens_in_words(usage: Range) -> str:
    return " to ".join(dict.fromkeys(short_count(each.budgeted) for each in usage))


def _dollars(trial: Trial, usage: Range) -> list[float]:
    price = price_of(trial.settings.model, trial.settings.prices)
    return [price.charge(each) for each in usage] if price else []


def _dollars_in_words(trial: Trial, usage: Range) -> str:
    return " to ".join(dict.fromkeys(f"${each:,.2f}" for each in _dollars(trial, usage))) or "no known price"


def plan_in_words(trial: Trial, plan: list[Planned]) -> list[str]:
    options, settings, total = trial.options, trial.settings, _total(plan)
    runs = f", {options.runs} runs of each" if options.runs > 1 else ""
    lines = [f"{plural(len(plan), 'case')}{runs}, {min(options.jobs, len(plan) * options.runs)} at a time."]
    if options.scanner:
        return [*lines, "No model is called."]
    lines.append(f"Estimate: {tokens_in_words(total)} tokens, {_dollars_in_words(trial, total)}.")
    limits = [
        (
            total.high.budgeted,
            settings.max_tokens,
            f"{short_count(settings.max_tokens)} tokens",
            "--max-tokens",
        ),
        (
            max([0, *_dollars(trial, total)]),
            settings.max_cost,
            f"${settings.max_cost or 0:,.2f}",
            "--max-cost",
        ),
    ]
    return lines + [
        f"The budget, {shown} for all cases together, may end first. Raise it with {flag}, or run the "
        "command again: finished audits are kept."
        for needed, limit, shown, flag in limits
        if limit and needed > limit * NEARLY_SPENT
    ]


def plan_page(trial: Trial, plan: list[Planned]) -> Page:
    head = ("Case", "Lines") if trial.options.scanner else ("Case", "Lines", "Tokens", "Cost")
    rows = [
        (each.id, f"{each.lines:,}", tokens_in_words(each.usage), _dollars_in_words(trial, each.usage))
        if each.lines
        else (each.id, "-", "-", "-")
        for each in plan
    ]
    blocks: list[str | Table | Notes] = [Table(head, [row[: len(head)] for row in rows])]
    if problems := [(each.id, each.problem) for each in plan if each.problem]:
        blocks.append(Notes("Problems", problems))
    words = plan_in_words(trial, plan)
    if not trial.options.scanner:
        words.append(
            f"The low figure has each session read at most {SKIMMED_LINES:,} lines, and the high one every line "
            "once. Both assume cache hits, and count kept audits too."
        )
    return Page(f"The plan for {setup_in_words(trial.setup)}", [*blocks, "\n".join(words)])


def plan_records(trial: Trial, plan: list[Planned]) -> list[dict[str, object]]:
    def figures(usage: Range) -> dict[str, object]:
        return {"tokens": [each.budgeted for each in usage], "dollars": _dollars(trial, usage) or None}

    cases = [
        {"id": each.id, "lines": each.lines, **figures(each.usage), "problem": each.problem} for each in plan
    ]
    return [*cases, {"estimate": {"cases": len(plan), "runs": trial.options.runs, **figures(_total(plan))}}]
