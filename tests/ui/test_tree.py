"""`/tree` and `/compare`."""

import asyncio
import re
import threading

import pytest
from msgspec.structs import replace

from locac_tui.core import log
from locac_tui.sessions.view import SessionView
from locac_tui.store.repository import new_id
from tests.pictures_tree import grow
from tests.store.logs import answer, create
from tests.support.api import call, reply
from tests.support.app import audited, on_screen
from tests.support.audits import sql_finding, tar_finding, until
from tests.ui.test_snapshots import looks, same_everywhere  # noqa: F401

LINEAGE = [
    "map the routes",
    "├─ challenge of V1",
    "├─ attempt 1 of 3",
    "├─ attempt 2 of 3",
    "│  ├─ @9 trace the upload",
    "│  │  ├─ @13 try symlinks",
    "│  │  │  └─ @15 propose a fix",
    "│  │  └─ @13 try absolute",
    "│  └─ @9 check authentication",
    "└─ attempt 3 of 3",
]


async def test_each_generation_has_its_indent_and_each_row_one_true_status(audits, looks):  # noqa: F811
    async with on_screen((await grow(audits))["second"], (120, 32)) as ui:
        await ui.enter(
            "/tree", re.compile("challenge of V1.* unproven"), re.compile("authentication +incomplete")
        )
        await ui.see("parted after step 4 from", "7 new V1", "new V2 CRITICAL")
        rows = [row[6:] for row in ui.text.split("\n")[2:12]]
        assert [row[: len(wanted)] for row, wanted in zip(rows, LINEAGE, strict=True)] == LINEAGE
        assert "fork @" not in ui.text and "hands an archive" not in ui.text
        await looks(ui, "stacked")
        await ui.press("end", "up")
        await ui.see("incomplete · its plan has 1 open step", "I have not begun.")
        await ui.pilot.resize_terminal(200, 30)
        await ui.see(re.compile("map the routes .* │ check authentication"))
        await looks(ui, "beside")
        await ui.pilot.resize_terminal(80, 24)
        await ui.press("escape")
        await ui.enter("/compare", "the original and 3 attempts", "≠ verdict, severity · found by 2 of 3")
        await looks(ui, "attempts", "since the split")


async def test_a_chain_is_folded_only_past_the_width_and_says_how_deep(audits):
    repository = (await audits.project())._repository
    session = await create(repository, log.prompt("the root"), answer())
    async with repository.writing() as writer:
        for _ in range(1_000):
            session = await writer.create(replace(session, id=new_id(), parent=session.id, boundary=1))
    async with on_screen(await audits.open(session), (80, 24)) as ui:
        await ui.enter("/tree", "1,001 of 1,001", re.compile("❯ ● +⋯ 1,000 deep └─ "), "⋯ 999 deep")
        await ui.press("home")
        await ui.see("⋯ 8 deep", re.compile("│ {17}└─ "))
        await ui.pilot.resize_terminal(140, 24)
        await ui.gone(" deep")


async def test_the_preview_starts_where_the_branch_parted_and_scrolls_without_switching(audits):
    root = await audited(audits)
    fork = await audits.fork(root, 5)
    await audits.run(fork, "\n\n".join(f"Paragraph {n}." for n in range(30)), prompt="at length")
    await fork.close()
    async with on_screen(root) as ui:
        await ui.enter("/tree", "1 of 2")
        await ui.press("down")
        await ui.see("parted after step 5", "› at length", "Paragraph 0.", "▼ more")
        await ui.press(*["shift+down"] * 5)
        await ui.see("Paragraph 29.")
        await ui.press(*["shift+up"] * 9)
        await ui.see("› at length")
        assert "One is upload" not in ui.text and ui.live is root


async def test_the_tree_folds_filters_and_compares_any_two_rows(audits):
    root = await audited(audits)
    one, two = await audits.fork(root, 5), await audits.fork(root, 11)
    await audits.run(one, sql_finding(), "Just one.", prompt="only the search")
    await audits.run(two, "Nothing more.", prompt="anything else")
    await one.close()
    await two.close()
    async with on_screen(root) as ui:
        await ui.enter("/tree", "1 of 3")
        await ui.press("tab")
        await ui.toast("That is the live session")
        await ui.press("left")
        await ui.see("[+2] map the routes", "1 of 1")
        await ui.press("right")
        await ui.type("only")
        await ui.see("2 of 2")
        await ui.press("ctrl+t", "ctrl+u")
        await ui.see("1 of 3", "◆ ├─ @5 only the search")
        await ui.press("end", "tab")
        await ui.see("parted after step 5", "A only the search", re.compile("Just one.*Nothing more"))
        await ui.press("escape")
        await ui.see("Tree: each session", "3 of 3")
        await ui.press("tab")
        await ui.see("Enter switch to A")
        await ui.press("enter")
        await ui.until(lambda: ui.live.info.id == one.info.id)


async def test_differences_come_first_and_what_is_shared_is_folded(audits):
    root = await audited(audits)
    fork = await audits.fork(root, 11)
    guard = {"path": "app/views.py", "start_line": 4, "end_line": 4, "quote": "def upload(request):"}
    await audits.calls(
        fork,
        call("add_evidence", finding="V1", note="It is a route for admins.", against=True, **guard),
        call("set_verdict", finding="V1", verdict="refuted", reason="Only admins upload."),
    )
    async with on_screen(fork) as ui:
        await ui.enter(
            "/compare", re.compile("Tar member.* A refuted ≠ B no verdict"), "1 flaw the same in both"
        )
        assert "Search term" not in ui.text
        await ui.press("A")
        await ui.toast("has every flaw")
        await ui.press("end", "enter")
        await ui.see(re.compile("Search term reaches SQL +V2 "))
        await ui.press("k", "a")
        await ui.toast("does not have")


@pytest.mark.parametrize(
    ("keys", "adopted"),
    [
        (["A"], {"Search term reaches SQL", "Tar member escapes the upload folder"}),
        (["space", "right", "space", "a"], {"Search term reaches SQL", "In other words"}),
        (["j", "a"], {"Tar member escapes the upload folder"}),
    ],
)
async def test_findings_are_adopted_from_any_attempt(audits, keys, adopted):
    root = await audits.new()
    await audits.run(root, "Ready.")
    live, one, two = [await audits.fork(root, root.length - 1) for _ in range(3)]
    await audits.calls(one, tar_finding(), sql_finding())
    await audits.calls(two, tar_finding(title="In other words"))
    async with on_screen(live) as ui:
        await ui.enter("/compare", re.compile("Search term.*found by 1 of 3"), "found by 2 of 3")
        await ui.press(*"jjjj", *keys)
        await ui.toast("Adopted into the live session")
        assert {each.title for each in live.state.findings.values()} == adopted
        assert not any("fork @" in each.origin for each in live.state.findings.values())


async def test_a_finding_that_cannot_be_adopted_does_not_hold_up_the_others(audits, target):
    root = await audited(audits)
    (target / "app/views.py").write_text("gone = True\n")
    async with on_screen(await audits.fork(root, 5)) as ui:
        await ui.enter("/compare", "only in B, as V2")
        await ui.press("A")
        await ui.toast("1 of 2 were not adopted. V2 was not adopted")
        assert [each.cwe for each in ui.live.state.findings.values()] == ["CWE-22"]


async def test_a_running_session_is_followed_and_stopped_from_the_tree(audits):
    root, hold = await audited(audits), threading.Event()
    async with on_screen(root) as ui:
        await ui.enter("/tree", "1 of 1")
        other, first = await audits.fork(root, 5), threading.Event()
        audits.api.script(reply(sql_finding(), hold=first), reply("Still looking. " * 20, hold=hold))
        await other.send("in the background")
        await ui.see(re.compile("in the background.* running @"), "ctrl+x stop")
        await ui.press("ctrl+x")
        await ui.toast("not running")
        await ui.press("down")
        await ui.see("› in the background")
        first.set()
        await ui.see("Still looking.", "new V2 CRITICAL", re.compile(r"· writing +\+1 running"))
        await ui.press("ctrl+x")
        await ui.see("Stop the run?")
        await ui.press("escape")
        await ui.see("Tree: each session")
        assert other.busy and not other.stopping
        await ui.press("ctrl+x")
        await ui.see("Stop the run?")
        await ui.enter("y")
        await ui.see(
            re.compile(r"in the background +\+1 interrupted"), "interrupted · stopped by the auditor"
        )
        hold.set()
        assert ui.live is root and not other.busy


async def test_a_session_whose_approval_waits_says_so(audits):
    root = await audited(audits, "ask")
    other = await audits.fork(root, 5)
    async with on_screen(other) as ui:
        audits.api.script(call("write_file", path="a.py", content="1"))
        await ui.enter("write it", "allow")
        await ui.main.show(root)
        await ui.enter("/tree", re.compile("write it.* needs approval"))
        await ui.press("down", "ctrl+x")
        await ui.see("Stop the run?")
        await ui.enter("y")
        await until(lambda: not other.busy)
        await ui.gone("needs approval")


async def test_a_session_of_another_process_is_followed(audits):
    elsewhere, hold = await audited(audits), threading.Event()
    audits.api.script(reply("Written elsewhere. " * 3, hold=hold))
    await elsewhere.send("go on")
    await until(lambda: len(audits.api.requests) == 5)
    async with on_screen(await audits.new(bell=False)) as ui:
        await ui.enter("/tree", "running · Open in another terminal")
        await ui.press("ctrl+x")
        await ui.toast("Stop it there")
        hold.set()
        await ui.see("Written elsewhere.", "finished · Open in another terminal")


async def test_a_run_that_ends_while_its_preview_is_being_read_is_shown_as_finished(audits, monkeypatch):
    elsewhere, hold = await audited(audits), threading.Event()
    audits.api.script(reply("Written elsewhere.", hold=hold))
    await elsewhere.send("go on")
    await until(lambda: len(audits.api.requests) == 5)
    flaws_gained = SessionView.flaws_gained

    async def once_the_run_has_ended(view):
        if elsewhere.busy:
            hold.set()
            await until(lambda: not elsewhere.busy)
            await asyncio.sleep(1)  # The list looks several times meanwhile.
        return await flaws_gained(view)

    monkeypatch.setattr(SessionView, "flaws_gained", once_the_run_has_ended)
    async with on_screen(await audits.new(bell=False)) as ui:
        await ui.enter("/tree", "finished · Open in another terminal")


async def test_a_comparison_takes_in_what_a_running_attempt_finds(audits):
    root, hold = await audits.new(), threading.Event()
    await audits.run(root, "Ready.")
    live, other = [await audits.fork(root, root.length - 1) for _ in range(2)]
    await audits.calls(live, tar_finding())
    audits.api.script(reply(sql_finding(), hold=hold), "Done.")
    await other.send("go on")
    async with on_screen(live) as ui:
        await ui.enter("/compare", re.compile("C go on +running"))
        await ui.press("end")
        hold.set()
        await ui.see(re.compile("Search term.*found by 1 of 2"), re.compile("C go on +finished"))
        await ui.cursor_on("Tar member")


async def test_a_raise_is_announced_and_can_be_adopted_and_interim_text_is_no_conclusion(audits):
    root, hold = await audited(audits), threading.Event()
    live, other = [await audits.fork(root, 11) for _ in range(2)]
    raising = call("update_finding", finding="F1", severity="critical", reason="No login is needed.")
    async with on_screen(other, (140, 36)) as ui:
        audits.api.script(reply("So far.", raising), reply("Raised.", hold=hold))
        await ui.enter("rate it again", "Raised.")
        await ui.enter(f"/resume {root.info.short_id}", "1 more running")
        await ui.enter(f"/compare {other.info.short_id}", "A high ≠ B critical")
        await ui.press("escape")
        hold.set()
        await ui.see(re.compile(r"raised\W+V1 from high to critical"))
        await live.close()
        await ui.enter(f"/resume {live.info.short_id}", "› after step 11")
        await ui.enter("/compare", "critical in C")
        await ui.press(*"jjj", "a")
        await ui.toast("Raised in the live session: V1 to critical")
        raised = await ui.live.project.register.flaw("V1")
        assert raised.finding.severity == "critical"
        assert "No login is needed." in raised.finding.revised_because
        await ui.press("escape")
        hold.clear()
        audits.api.script("So far.", reply("More.", hold=hold))
        await ui.run(audits.api, prompt="look")
        await ui.enter("look again", "More.")
        await ui.enter("/compare", "running")
        await ui.press("j")
        await ui.see("Said last (running)")
        hold.set()


async def test_the_tree_marks_an_inherited_step_and_finds_what_is_incomplete(audits):
    root = await audited(audits)
    child = await audits.fork(root, 11)
    await audits.fork(child, 1)
    await audits.run(idle := await audits.new(), "I read nothing.", prompt="glance")
    async with on_screen(root) as ui:
        await ui.enter("/tree", "└─ (inherited step) retry 3", "└─ after step 11")
        await ui.press("ctrl+x", "ctrl+x")
        await ui.toast("not running")
        assert ui.toasts.count("not running") == 1
        await ui.type("incomplete")
        await ui.see("1 of 1", idle.info.short_id)
        await ui.press("escape")
        assert not ui.toasts
