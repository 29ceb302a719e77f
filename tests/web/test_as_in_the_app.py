"""The viewer gives the names, statuses, costs and run endings that the app gives, and keeps up with changes."""

import pytest
from playwright.async_api import expect

from locac_tui.config.settings_file import save_setting
from locac_tui.core.usage import cost, dollars
from locac_tui.service.filters import passes_filter
from tests.review import test_retest as retests
from tests.review import test_suspicions as suspicions
from tests.support import scans
from tests.support.api import call, refusal, reply
from tests.support.audits import sql_finding, tar_finding, write_files
from tests.support.repositories import commit, start_branch
from tests.support.retests import retest, retesting
from tests.web.browsing import CHROMIUM, chromium, viewer
from tests.web.test_kinds_of_audit import main_of, words


@pytest.mark.parametrize(
    ("query", "id", "passes"), [("v1", "V1", True), ("V1", "V10", False), ("V1 sql", "V1", False)]
)
def test_an_id_in_a_filter_means_that_flaw_alone(query, id, passes):
    assert passes_filter(query, id, "Tar member escapes") == passes


async def test_pages_tell_of_failed_runs_forks_challenges_and_scans(audits, api, locac):
    live = await audits.new()
    await audits.run(live, refusal("cyber", "Not this."), prompt="look at uploads")
    await audits.calls(live, tar_finding(title="It escapes"), sql_finding(severity="low"))
    api.script(call("set_verdict", finding="F1", verdict="unproven", reason="No caller."), "Done.")
    await live.triage.challenge("F1")
    fork = await audits.fork(live, live.length - 1)
    await audits.run(fork, "Nothing.", prompt="try the search")
    api.respond = suspicions.model({"unpack.py": [reply(suspicions.suspect())]})
    scan = await scans.scan(audits, survey=False, challenge=False, passes=2, focus="zebra crossings")
    scanned = scan.session.info.id

    with viewer(locac) as server:
        for session in (live, fork):
            [ending] = main_of(server, f"sessions/{session.info.id}").select(".entry .notice")
            assert words(ending).startswith("Run refused:") and "Not this." in words(ending)

        graph = main_of(server, "sessions")
        assert "forked from “look at uploads” after step" in words(graph.find(id=f"lane-{fork.info.id}"))
        challenge = words(graph.find(id=f"helpers-{live.info.id}").select_one(".meta"))
        assert challenge.startswith("unproven") and "high" not in challenge

        for session in (scanned, *(each.session for each in scan.board.parts[0].workers)):
            link = main_of(server, f"sessions/{session}").find("a", string="its scan")
            assert link["href"].endswith(f"{scanned}/scan")
        assert not main_of(server, f"sessions/{live.info.id}").find("a", string="its scan")

        spent = cost(scan.session.spend, live.project.settings.prices)
        comparison = await live.compare(scan.session.info)
        assert comparison.theirs.cost.amount == pytest.approx(spent.amount) and spent.amount > 0
        assert dollars(spent) in words(main_of(server, f"compare?with={live.info.id}&with={scanned}"))

        [hit] = main_of(server, "search?q=zebra").select("#hits li")
        assert scanned in hit.a["href"]
        assert "It escapes" in words(main_of(server, "search?q=v1").select_one("#hits li"))

        assert [row["id"] for row in main_of(server, "flaws?q=path+traversal").select("tbody tr")] == ["V1"]
        low = main_of(server, "flaws").find(id="low")
        assert low.find(id="V2") and not low.find(id="V1") and not low.has_attr("open")
        assert not main_of(server, "flaws?severity=low").find(id="low")
        assert suspicions.WHY in words(main_of(server, "").find(id="suspicions"))


async def test_the_list_shows_a_retest_and_a_dispute_and_the_report_names_both_commits(
    audits, api, locac, target
):
    start_branch(target, {"unpack.py": retests.UNPACK})
    project = await retests.audit(audits)
    commit(target, {"unpack.py": retests.GUARDED})
    api.respond = retesting(V1=retests.STILL_THERE)
    await retest(audits)
    flaw = await project.register.flaw("V1")
    audited = flaw.found_by[0].versions[0].commit
    retested = flaw.last_retest.commit
    assert audited != retested
    for name, ruling in (("First judge", "confirmed"), ("Second judge", "refuted")):
        await (await audits.project(auditor=name)).judge(["V2"], ruling, "I read it.")

    with viewer(locac) as server:
        for shown in (main_of(server, "flaws").find(id="V1"), main_of(server, "flaws/V1").dl):
            assert f"re-tested at {retested[:8]}: still there" in words(shown)
            assert "traced by its finder" in words(shown)
        [disputed] = main_of(server, "flaws?q=disputed").select("tbody tr")
        assert "confirmed by First judge disputed" in words(disputed)
        cover, scope = map(words, main_of(server, "report").select("dl")[:2])
    assert f"Commit{audited} Re-test{retested}" in cover
    assert f"Commit{audited}." in scope and f"The re-test was at {retested}." in scope


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not on the PATH")
async def test_an_open_page_follows_back_its_file_and_the_settings(audits, locac, target):
    await audits.calls(await audits.new(), tar_finding(), sql_finding())
    settings = save_setting("exclude", "secrets")
    valid = settings.read_text()
    with viewer(locac) as server:
        async with chromium() as browser:
            page = await browser.new_page()
            await page.goto(f"{server.address}flaws")
            await page.select_option("[name=severity]", "info")
            await page.get_by_role("button", name="Filter").click()
            await page.wait_for_url("**severity=info**")
            await page.go_back()
            await expect(page.locator("tbody tr")).to_have_count(2)
            assert await page.input_value("[name=severity]") == ""

            await page.goto(f"{server.address}source?path=README.md")
            settings.write_text("exclude = [")
            await expect(page.locator("main")).to_contain_text("settings are valid again")
            await expect(page.locator("#lost")).to_be_hidden()
            settings.write_text(valid)
            await expect(page.locator("h1")).to_have_text("README.md")
            write_files(target, {"README.md": "No flaw cites this.\n"})
            await expect(page.locator("#L1")).to_contain_text("No flaw cites this.")
