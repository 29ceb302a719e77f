"""What a triage file adds to a command. Each figure is processor time."""

from locac_tui.core.facts import Anchor, Filed, Verdict
from locac_tui.target.files import digest
from locac_tui.transfer.triage_format import triage_text
from tests.benchmarks.growth_findings import LINEAR
from tests.benchmarks.measuring import ms, processor_time_of_command, ratio, row
from tests.benchmarks.register import many_flaws

MOST_SECONDS = 0.5


def decision(number):
    """A refutation that rests on its own function and on one other."""
    path = f"src/shop/module_{number // 10}.py"
    function = Anchor(path, f"handle_{number}", digest(f"code {number}"))
    cited = Anchor(path, function.function, function.code, "", "cited", digest(f"line {number}"), 40, 1)
    guard = Anchor("src/shop/guards.py", "check", digest("guard"))
    key = "T" + digest(str(number))[:12].upper()
    reason = "Every caller checks the name against a list of allowed ones, so no outsider chooses it."
    verdict = Verdict(
        key,
        "refuted",
        reason,
        "auditor",
        severity="high",
        rests_on=(function, guard),
        commit="f" * 40,
        judge="A",
    )
    fingerprint = digest(key) * 2
    return Filed(
        key, "A name reaches a shell", "CWE-78", fingerprint, cited, "2026-01-31T09:00:00.000Z", verdict
    )


def triage(bench):
    target = many_flaws(bench, 50, "triaged")

    def listing(decisions):
        path = bench.folder / f"triage-{decisions}.toml"
        path.write_text(triage_text(map(decision, range(decisions))))
        return lambda: processor_time_of_command(bench, target, "findings", "--triage", path)

    none, few, many = bench.medians(listing(0), listing(2_000), listing(20_000), runs=3)
    ratio("What a triage file of 20,000 decisions adds", many - none, few - none, "2,000 decisions", LINEAR)
    none, usual = bench.medians(listing(0), listing(5_000), runs=5)
    added = usual - none
    row("What one of 5,000 decisions adds", ms(added), target=ms(MOST_SECONDS), met=added <= MOST_SECONDS)
