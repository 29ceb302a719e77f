"""What a report of many flaws costs, with its gathering and masking. Each figure is processor time."""

from tests.benchmarks.growth_findings import LINEAR
from tests.benchmarks.measuring import ms, processor_time_of_command, ratio, row
from tests.benchmarks.register import many_flaws

MOST_SECONDS = 5


def reports(bench):
    def exporting(flaws, format):
        target = many_flaws(bench, flaws)
        return lambda: processor_time_of_command(bench, target, "export", "--all", "--format", format)

    markdown, html, few = bench.medians(
        exporting(5_000, "md"), exporting(5_000, "html"), exporting(500, "html"), runs=5
    )
    ratio("The HTML report of 5,000 flaws", html, markdown, "the Markdown", 1.5)
    ratio("The same", html, few, "500 flaws", LINEAR)
    row("The same", ms(html), target=f"under {MOST_SECONDS} s", met=html < MOST_SECONDS)
