"""Ordinary typing never answers a question: the approval dock, and each yes-or-no dialog."""

import asyncio
import re

import pytest

from locac_tui.core.updates import Approval
from locac_tui.service.invocation import Invocation
from locac_tui.ui.launch import _farewell
from tests.support.api import call, reply
from tests.support.app import HOSTILE, SPELLED, audited, on_screen
from tests.support.audits import entries

WORDS = ["wait a moment", "yes but wait", "any", "yay", "a y", "Y?"]


def write(path, content="new\n"):
    return call("write_file", path=path, content=content)


async def test_an_edit_is_denied_explained_allowed_or_allowed_for_the_session(audits, target):
    async with on_screen(await audits.new("ask")) as ui:
        audits.api.script(*(write(name) for name in "abcdefgh"), "Done.")
        await ui.enter("fix it", "Create a?", "+new", "Esc denies", "❯ n deny")
        await ui.press("escape")
        await ui.see("Create b?")
        await ui.enter("r", "Why not?")
        await ui.enter("a bad file", "Create c?")
        await ui.enter("not that one", "Not sent")
        await ui.enter("", "Create d?")
        await ui.enter("", "Create e?")
        await ui.click("y allow")
        await ui.see("Create f?")
        await ui.press("y")
        await ui.see("❯ y allow")
        assert not (target / "f").exists()
        await ui.enter("", "Create g?")
        await ui.enter("a", "Done.", re.compile("write_file a .*denied"))
        assert [name for name in "abcdefgh" if (target / name).exists()] == list("efgh")
        results = await entries(ui.live, "result")
        assert "reason: a bad file" in results[1].text and "reason: not that one" in results[2].text
        assert ui.draft == "" and len(await entries(ui.live, "prompt")) == 1


@pytest.mark.parametrize("pasted", [False, True])
async def test_words_allow_nothing_and_stay_in_the_draft(audits, target, pasted):
    async with on_screen(await audits.new("ask")) as ui:
        audits.api.script(write("a"), "Done.")
        await ui.enter("fix it", "Create a?")
        for words in [*WORDS, *(["y", "a\n"] if pasted else [])]:
            await (ui.paste if pasted else ui.type)(words)
            await ui.enter("", "Not sent", "Create a?")
            assert ui.draft == words
            await ui.press("end", *["backspace"] * len(words))
        await ui.press("y")
        await ui.paste("es, but wait")
        await ui.enter("", "Not sent")
        assert not (target / "a").exists() and not ui.live.permissions.standing
        await ui.press("right", "right", "enter")
        await ui.see("Done.")
        assert (target / "a").exists() and ui.draft == "yes, but wait"


async def test_a_letter_typed_before_the_question_selects_nothing(audits, target):
    async with on_screen(await audits.new("ask")) as ui:
        await ui.type("a")
        audits.api.script(write("a"), "Done.")
        await ui.live.send("fix it")
        await ui.see("Create a?")
        await ui.enter("", "Not sent")
        assert ui.draft == "a" and not (target / "a").exists()


async def test_a_grant_is_shown_and_can_be_revoked(audits, target):
    async with on_screen(await audits.new("ask"), (60, 24)) as ui:
        audits.api.script(write("a"), "Done.", write("b"), "Left.")
        await ui.enter("fix it", "Create a?")
        await ui.enter("a", "Done.", "edits allowed /revoke")
        await ui.settled()
        await ui.enter("/revoke", "asked about edits again")
        await ui.gone("edits allowed")
        await ui.enter("/revoke", "Nothing was allowed")
        await ui.enter("more", "Create b?")
        await ui.enter("/mode read-only", "The mode is read-only")
        await ui.enter("y", "Left.")
        assert not (target / "b").exists()


async def test_it_says_why_and_the_transcript_still_scrolls(audits, needs_sandbox):
    story = "\n\n".join(f"Paragraph {number}." for number in range(30))
    async with on_screen(await audits.new("ask"), (100, 24)) as ui:
        audits.api.script(
            call("bash", command="true"),
            call("bash", command="id", why=HOSTILE + " and so on" * 200),
            reply(story, call("bash", command="pwd")),
            "Done.",
        )
        await ui.enter("check it", "│ true", "The model gave no reason.")
        await ui.enter("n", "│ id", f"The model's reason: {SPELLED}", "…")
        await ui.enter("n", "│ pwd", "The model last said: Paragraph 29.")
        await ui.press(*["pageup"] * 12)
        await ui.see("› check it", "│ pwd")


async def test_an_approval_says_plainly_when_it_does_not_show_everything(audits):
    cut, more = "Part of this change cannot be shown", "This is not the whole"
    async with on_screen(await audits.new("ask"), (80, 24)) as ui:
        hidden = [write("long", "a\n" * 3_000), write("wide", "a" * 3_000), write("binary", "a\0\1\2")]
        command = call("bash", command="ls" + "\n" * 60 + "id")
        audits.api.script(write("tall", "\n" * 60 + "last\n"), *hidden, command, "Done.")
        await ui.enter("fix it", "Create tall?", f"▼ {more} change", "› fix it")
        assert cut not in ui.text
        await ui.press(*["shift+down"] * 15)
        await ui.see("+last", f"▲ {more} change")
        assert "▼" not in ui.text
        for name in ("long", "wide", "binary"):
            await ui.enter("n", f"Create {name}?", cut)
        await ui.enter("n", "Run this command", f"▼ {more} command")
        await ui.press("ctrl+c")
        await ui.settled()
        await ui.gone("Run this command")


async def test_only_the_approval_of_the_session_on_screen_is_docked(audits):
    first, second = await audits.new("ask"), await audits.new("ask")
    async with on_screen(first) as ui:
        await ui.main.show(second)
        one, other = (
            asyncio.ensure_future(session.permissions.approver(Approval("edit", question, "+x")))
            for session, question in ((first, "First?"), (second, "Second?"))
        )
        await ui.see("Second?")
        await ui.press("y")
        await ui.main.show(first)
        await ui.see("First?", "❯ n deny")
        await ui.enter("n")
        assert not (await one).allow and not other.done()
        await ui.main.show(second)
        await ui.see("Second?")
        await ui.enter("y")
        assert (await other).allow


async def test_a_dialog_takes_no_words_for_a_yes(audits, target):
    live = await audits.new("auto")
    await audits.run(live, write("a"), "Done.")
    async with on_screen(live) as ui:
        await ui.enter("/rollback 1", "Roll back to", "❯ n cancel")
        for words in WORDS:
            await ui.enter(words, "Roll back to", "❯ n cancel")
        await ui.paste("y")
        await ui.enter("", "Roll back to")
        await ui.press("y")
        await ui.see("❯ y roll back")
        await ui.enter("n")
        await ui.settled()
        assert (target / "a").exists() and ui.draft == "".join(WORDS) + "y"


async def test_an_offer_that_opens_in_the_middle_of_a_word_is_not_taken(audits, target):
    live = await audits.new("auto")
    await audits.run(live, write("a"), "Done.")
    async with on_screen(live) as ui:
        await ui.type("wh")
        ui.main.action_command("/fork 1")
        await ui.see("Take the files back")
        await ui.enter("y", "❯ n leave them")
        await ui.enter("")
        await ui.settled()
        assert (target / "a").exists() and ui.draft == "why"


async def test_with_work_not_saved_nothing_says_that_all_is_and_quitting_asks(audits, monkeypatch):
    live = await audited(audits)
    monkeypatch.setattr(type(live.project), "unsaved", "The store is gone.", raising=False)
    async with on_screen(live) as ui:
        await ui.press("ctrl+c")
        await ui.see("The store is gone.")
        assert "saved" not in ui.toasts
        await ui.enter("/quit", "Quit, with work not saved?", "❯ n stay")
        await ui.enter("")
        await ui.settled()
        await ui.press("ctrl+q")
        await ui.see("Quit, with work not saved?")
        assert ui.app.return_code is None
        ui.burst("y", "enter")
        await ui.until(lambda: ui.app.return_code == 0)
    for failure in (None, ValueError("a fault")):
        said, ui.app.failure = [], failure
        _farewell(ui.app, Invocation(), said.append, live.project.unsaved)
        assert "The store is gone." in said[0] and not re.search("is saved|is stored", "".join(said))
