"""What a report calls a session, and what the client's SARIF only counts."""

import json

from msgspec.structs import replace

from locac_tui.core.facts import Lead
from locac_tui.core.session import Run
from locac_tui.reports.sarif import sarif_report
from locac_tui.review.gaps import Job
from locac_tui.service.names import name_of
from tests.support.reports import report


def test_the_clients_sarif_counts_refused_findings_and_suspicions():
    refused = Lead("L1", "the model", "", "zz claim", "high", "a.py", came_from="refusal", reason="zz advice")
    suspected = Lead("L2", "the model", "", "zz doubt", "low", "a.py", came_from="suspicion")
    whole = report(leads=[refused, suspected], job=Job(Run("finished"), open_leads=[refused]))
    assert all(each in sarif_report(whole) for each in ("zz claim", "zz advice", "zz doubt"))

    client = sarif_report(replace(whole, confirmed_only=True))
    assert "zz" not in client and "1 claim." in client and "1 suspicion." in client
    assert not json.loads(client)["runs"][0]["invocations"][0]["executionSuccessful"]


async def test_a_fork_has_the_name_that_the_app_gives_it(audits, tmp_path):
    live = await audits.new()
    await audits.run(live, "Nothing.")
    fork = await audits.fork(live, live.length - 1)
    await audits.run(fork, "Nothing.", prompt="try the search")
    name = await name_of(live.project, fork.info)
    for format, expected in (("md", f"{fork.info.short_id}: {name}\n"), ("sarif", f'"title": "{name}"')):
        await live.project.export_to(format, tmp_path / "report", prompts=True)
        assert expected in (tmp_path / "report").read_text()
