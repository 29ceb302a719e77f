"""`/cost`: what this session and the whole project have spent."""

from collections.abc import Mapping

from locac_tui.core.text import plural, short_count
from locac_tui.core.usage import Price, Usage, add_usage, cost, dollars
from locac_tui.ui.shell import Shell


async def cost_report(screen: Shell) -> str:
    prices = screen.project.settings.prices
    overviews = await screen.project.overviews()
    total: dict[str, Usage] = {}
    for overview in overviews:
        for model, usage in overview.spend.items():
            add_usage(total, model, usage)
    lines = [
        f"This session: {_in_words(screen.session.spend, prices)}",
        f"The project, in {plural(len(overviews), 'session')}: {_in_words(total, prices)}",
    ]
    if len(total) > 1:
        lines += [f"  {model}: {_in_words({model: usage}, prices)}" for model, usage in sorted(total.items())]
    return "\n".join(lines)


def _in_words(spend: Mapping[str, Usage], prices: Mapping[str, Price]) -> str:
    used = sum(spend.values(), Usage())
    if used == Usage():
        return "nothing yet"
    tokens = f"{short_count(used.prompt)} tokens in, {short_count(used.output)} out"
    amount = cost(spend, prices)
    if amount is None:
        return f"{tokens}, at no known price"
    return f"{dollars(amount)} for {tokens}"
