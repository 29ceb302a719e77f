"""What a trial may cost, from the size of its cases. Nothing is fetched or sent for it."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from locac_tui.agent.context import Harness
from locac_tui.config.settings import Settings
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Part
from locac_tui.core.profiles import AUDIT
from locac_tui.core.text import plural, short_count
from locac_tui.core.usage import NEARLY_SPENT, Usage, price_of
from locac_tui.evaluation.archives import Files
from locac_tui.evaluation.corpus import SIDES, Malformed, Pair, Side
from locac_tui.evaluation.pages import Notes, Page, Table, setup_in_words
from locac_tui.evaluation.releases import require_difference
from locac_tui.evaluation.trial import Trial
from locac_tui.provider.catalogue import assumed
from locac_tui.review.estimate import estimate_of
from locac_tui.review.parts import part_tokens
from locac_tui.review.plan import ScanOptions

TOKENS_A_LINE = 18  # with its number; the mean of the shipped cases
SKIMMED_LINES = 4_000  # what a session reads of a release, for the low figure
# The tokens of each step.
_READ = 8_000
_REPLY = 1_000
_IDLE_STEPS = 6  # to list, plan, record and answer
_CONTEXT = 250_000  # tokens, on average once compactions have begun


class Range(NamedTuple):
    """Each is the low figure and the high one."""

    tokens: Sequence[int] = (0, 0)
    dollars: Sequence[float] | None = (0, 0)  # None for a model with no price

    @property
    def tokens_in_words(self) -> str:
        return " to ".join(dict.fromkeys(map(short_count, self.tokens)))

    @property
    def dollars_in_words(self) -> str:
        return " to ".join(dict.fromkeys(f"${each:,.2f}" for each in self.dollars or ())) or "no known price"


class Planned(NamedTuple):
    id: str
    lines: int = 0  # 0 if unknown
    cost: Range = Range()  # of all runs, for the releases that no earlier case has
    problem: str = ""
    would_fail: bool = False


async def plan_of(trial: Trial) -> list[Planned]:
    counted: set[str] = set()
    return [await _planned(trial, case, counted) for case in trial.corpus.cases]


async def _planned(trial: Trial, case: Pair | Malformed, counted: set[str]) -> Planned:
    """`counted` has the releases that earlier cases pay for, and gains this one's."""
    if isinstance(case, Malformed):
        return Planned(case.id, problem=case.reason, would_fail=True)
    lines = case.code_lines
    options = trial.options
    local: dict[Side, Files] = {}
    try:
        for side in SIDES:
            if case.release(side).is_local:
                local[side] = await trial.releases.files(case, side)
        if len(local) == len(SIDES):
            require_difference(local)
    except (LocacError, OSError) as error:
        return Planned(case.id, problem=f"The {side} release: {error}", would_fail=True)
    if not lines:
        lines = sum(
            data.count(b"\n") + 1 for data in local.get("vulnerable", {}).values() if b"\0" not in data
        )
    if options.scanner:
        return Planned(case.id, lines)
    if not lines:
        return Planned(case.id, problem="It has no `code_lines`, so the estimate leaves it out.")
    one = _scan(lines, trial.settings, options.scan) if options.scan else _session(lines, trial.settings)
    releases = {case.identity(side) for side in SIDES} - counted
    counted.update(releases)
    return Planned(case.id, lines, _sum([one] * (len(releases) * options.runs)))


def _scan(lines: int, settings: Settings, options: ScanOptions) -> Range:
    size = part_tokens(assumed(settings.model).window_under(settings.context_window))
    source = lines * TOKENS_A_LINE
    parts = [Part("", (), min(size, source - at), options.passes) for at in range(0, source, size)]
    budget = settings.new_budget()
    found = estimate_of(parts, settings.model, budget, (), survey=options.survey, challenge=options.challenge)
    return Range(found.tokens, found.dollars)


def _session(lines: int, settings: Settings) -> Range:
    usages = [_reading(min(lines, SKIMMED_LINES)), _reading(lines)]
    price = price_of(settings.model, settings.prices)
    return Range(
        [each.budgeted for each in usages], [price.charge(each) for each in usages] if price else None
    )


def _reading(lines: int) -> Usage:
    """A session that reads each of these lines once, with every earlier step served from the cache."""
    fixed = Harness.of(AUDIT).tokens
    source = lines * TOKENS_A_LINE
    steps = source // _READ + _IDLE_STEPS
    added = source // steps + _REPLY
    total = Usage(cache_write=fixed)
    for context, times in Counter(min(fixed + step * added, _CONTEXT) for step in range(steps)).items():
        request = Usage(cache_write=added, cache_read=context, output=_REPLY).as_total()
        total += Usage.of(*(count * times for count in request.counts))
    return total


def _sum(ranges: Sequence[Range]) -> Range:
    priced = [each.dollars for each in ranges if each.dollars]
    return Range(
        [sum(each.tokens[end] for each in ranges) for end in (0, 1)],
        [sum(each[end] for each in priced) for end in (0, 1)] if len(priced) == len(ranges) else None,
    )


def plan_in_words(trial: Trial, plan: list[Planned]) -> list[str]:
    options = trial.options
    settings = trial.settings
    total = _sum([each.cost for each in plan])
    runs = f", {options.runs} runs of each" if options.runs > 1 else ""
    lines = [f"{plural(len(plan), 'case')}{runs}, {min(options.jobs, len(plan) * options.runs)} at a time."]
    if options.scanner:
        return [*lines, "No model is called."]
    lines.append(f"Estimate: {total.tokens_in_words} tokens, {total.dollars_in_words}.")
    limits = [
        (
            max(total.tokens),
            settings.max_tokens,
            f"{short_count(settings.max_tokens)} tokens",
            "--max-tokens",
        ),
        (max(total.dollars or [0]), settings.max_cost, f"${settings.max_cost or 0:,.2f}", "--max-cost"),
    ]
    return lines + [
        f"The budget, {shown} for all cases together, may end first. Raise it with {flag}."
        for needed, limit, shown, flag in limits
        if limit and needed > limit * NEARLY_SPENT
    ]


def plan_page(trial: Trial, plan: list[Planned]) -> Page:
    head = ("Case", "Lines") if trial.options.scanner else ("Case", "Lines", "Tokens", "Cost")
    rows = [
        (each.id, f"{each.lines:,}", each.cost.tokens_in_words, each.cost.dollars_in_words)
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
            "The range runs from brief workers to thorough ones."
            if trial.options.scan
            else f"The range runs from reading at most {SKIMMED_LINES:,} lines of a release to reading all."
        )
        words.append("It assumes cache hits, and counts the audits that are kept from before too.")
        if any(each.lines and not any(each.cost.tokens) and not each.problem for each in plan):
            words.append("A release that cases share is audited once, and priced under the first of them.")
    return Page(f"The plan for {setup_in_words(trial.setup)}", [*blocks, "\n".join(words)])


def plan_records(trial: Trial, plan: list[Planned]) -> list[dict[str, object]]:
    cases = [
        {"id": each.id, "lines": each.lines, **each.cost._asdict(), "problem": each.problem} for each in plan
    ]
    total = _sum([each.cost for each in plan])
    return [*cases, {"estimate": {"cases": len(plan), "runs": trial.options.runs, **total._asdict()}}]
