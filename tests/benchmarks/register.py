"""The register at size: opening `/findings`, and recording one more finding."""

import asyncio
import random
from statistics import median

from locac_tui.core import log
from locac_tui.core.choices import SEVERITIES
from locac_tui.core.facts import Citation, Evidence, Finding, FlawVerdict, Verdict
from locac_tui.core.log import text_block
from locac_tui.store.project_log import ProjectLog
from tests.benchmarks.growth_findings import FLAT, _result_times
from tests.benchmarks.measuring import ratio
from tests.benchmarks.seeding import LAST_WORDS, add_session, built, prose, reply
from tests.support.audits import tar_finding, write_files

EACH = 5  # new flaws of a session, all in a file of its own
_GAP = 20  # lines between two flaws, so that they are not grouped


def _line(file, number):
    return f"value_{number} = run(module_{file}, {number})"


def _finding(rng, label, file, at):
    line = (at + 1) * _GAP
    cited = Citation(f"src/module_{file}.py", line, line, _line(file, line), copies=1)
    return Finding(
        label, prose(rng, 6), rng.choice(SEVERITIES), cited, prose(rng, 60), "CWE-22", prose(rng, 15)
    )


async def seed_flaws(writer, target, flaws):
    """Write the target's files, and a session for every five flaws.

    Each session also finds one flaw again. The model has judged three in five with evidence, and the auditor one.
    """
    rng, words = random.Random(flaws), []
    for file in range(flaws // EACH):
        text = "".join(f"{_line(file, n)}\n" for n in range(1, (EACH + 5) * _GAP))
        write_files(target, {f"src/module_{file}.py": text})
        found = [_finding(rng, f"F{at + 1}", file, at) for at in range(EACH)]
        facts = [*found, *([_finding(rng, f"F{EACH + 1}", rng.randrange(file), 0)] if file else [])]
        for each in found[:3]:
            facts.append(Evidence(each.label, prose(rng, 15), citation=found[-1].citation))
            facts.append(
                Verdict(each.label, rng.choice(("confirmed", "refuted", "unproven")), prose(rng, 20))
            )
        entries = [log.prompt(f"audit module {file}"), log.note("finding", "Recorded", facts=facts)]
        await add_session(writer, target, [*entries, reply(text_block(f"{LAST_WORDS}."))])
        word = Verdict("", rng.choice(("confirmed", "refuted", "accepted")), prose(rng, 10), "auditor")
        words.append(
            log.note("verdict", "Judged", facts=[FlawVerdict((rng.choice(found).fingerprint,), word)])
        )
    await ProjectLog.append(writer, *words)


def many_flaws(bench, flaws, purpose="flaws"):
    return built(bench, f"{purpose}-{flaws}", lambda writer, target: seed_flaws(writer, target, flaws))


def register(bench):
    target = many_flaws(bench, 5_000)

    def opening():
        """The first time in a new process, until the list and its preview are both drawn."""
        with bench.locac(target, "-c") as terminal:
            terminal.written(LAST_WORDS)
            terminal.wait_until_idle()
            terminal.time_to_settle(lambda: terminal.type("/findings"))
            took = terminal.time_until("quote checked", lambda: terminal.press("enter"))
            terminal.written("1 of 3,100")  # The low ones are folded.
            return took

    bare, took = bench.medians(bench.bare_launch, opening, runs=5)
    ratio("Open `/findings` on 5,000 flaws of 1,000 sessions", took, bare, "bare app's launch", 1)

    def recording(target):
        """Each round records new flaws, in a new file. The first call of a reply also loads what it needs."""
        # The code is new too, or it would be taken for that of an earlier round, moved.
        name = f"{random.getrandbits(64):x}"
        path = f"new/{name}.py"
        write_files(target, {path: "".join(f"{_line(name, n)}\n" for n in range(1, 8 * _GAP))})
        lines = range(_GAP, 8 * _GAP, _GAP)
        calls = [tar_finding(path=path, start_line=n, end_line=n, quote=_line(name, n)) for n in lines]
        return median(asyncio.run(_result_times(bench, target, calls))[1:])

    targets = [many_flaws(bench, flaws, "recording") for flaws in (50, 5_000)]
    few, many = bench.medians(*(lambda each=each: recording(each) for each in targets), runs=5)
    ratio("Record a finding with 5,000 flaws", many, few, "50 flaws", FLAT)
