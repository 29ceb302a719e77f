"""Whether importing forks costs more than their entries."""

import shutil

from locac_tui.config.locations import Locations
from locac_tui.core import log
from locac_tui.core.facts import Citation, Finding
from locac_tui.core.log import text_block
from tests.benchmarks.growth_findings import LINEAR
from tests.benchmarks.measuring import processor_time_of_command, ratio
from tests.benchmarks.seeding import add_session, built, reply
from tests.support.command import Locac


def chain_of_forks(bench):
    target = bench.target("imported-chain")
    files = [_exported_chain(bench, forks) for forks in (30, 300)]

    def importing(file):
        shutil.rmtree(Locations.find(str(target)).project, ignore_errors=True)
        return processor_time_of_command(bench, target, "import", file)

    def launching():
        return processor_time_of_command(bench, target, "sessions")

    few, many, launch = bench.medians(lambda: importing(files[0]), lambda: importing(files[1]), launching)
    assert len(Locac(target, bench.program)("findings").stdout.splitlines()) == 300
    ratio("Import a chain of 300 forks, less the launch", many - launch, few - launch, "30 forks", LINEAR)


def _exported_chain(bench, forks):
    """Each session is a fork of the one before it, and records a finding."""

    async def fill(writer, target):
        lineage = {}
        for number in range(1, forks + 1):
            cited = Citation(f"module_{number}.py", 1, 1, f"run({number})")
            finding = Finding(f"F{number}", "A flaw", "high", cited, "It runs its input.", "CWE-78")
            entries = [
                log.prompt(f"attempt {number}"),
                log.note("finding", "Recorded", facts=[finding]),
                reply(text_block("Done.")),
            ]
            session = await add_session(writer, target, entries, **lineage)
            lineage = {"parent": session.id, "boundary": number * len(entries) - 1}

    source = built(bench, f"chain-with-findings-{forks}", fill)
    file = bench.folder / f"chain-{forks}.jsonl"
    if not file.exists():
        done = Locac(source, bench.program)("export", "--all", "-o", file)
        assert done.returncode == 0, done.stderr
    return file
