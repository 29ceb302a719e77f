"""A project's file holds only the own steps of each fork. They must fit the inherited steps all the same."""

from contextlib import aclosing

from locac_tui.config.locations import Locations
from locac_tui.config.settings import Settings
from locac_tui.core.log import prompt, result, text_block
from locac_tui.core.session import SessionInfo
from locac_tui.service.project import Project
from locac_tui.store.repository import new_id
from tests.support.audits import repository_of
from tests.support.records import entry_of
from tests.transfer.sessions import MODEL, reply, use


def round_with(call_id):
    asking = reply(use(call_id))
    return [prompt("go on"), asking, result(asking.calls[0], "ok", "ok"), reply("Done.")]


async def test_a_deep_fork_may_refer_to_its_first_ancestors_steps(audits, tmp_path):
    source = await audits.project()
    compaction = entry_of("compaction", [text_block("So far.")] * 2, {"keep_from": 4})
    own_steps = [
        round_with("first"),
        round_with("second"),
        round_with("third"),
        [compaction, *round_with("first")],
    ]
    lineage = {}
    async with repository_of(source).writing() as writer:
        for number, entries in enumerate(own_steps, 1):
            session = await writer.create(SessionInfo(new_id(), "an audit", MODEL, "shop", **lineage))
            await writer.append(session.id, entries)
            lineage = {"parent": session.id, "boundary": 4 * number - 1}
    await source.export_to("jsonl", tmp_path / "all.jsonl")

    locations = Locations.find(str(audits.target), home=tmp_path / "other home")
    async with aclosing(await Project.open(locations, Settings())) as project:
        for outcome in ("new", "unchanged"):
            imported = await project.import_any(tmp_path / "all.jsonl")
            assert (imported.outcomes, imported.repaired.total) == ([outcome] * 4, 0)
        entries = await (await repository_of(project).history(session.id)).page(0, 100)

    assert (len(entries), entries[12].keep_from) == (17, 4)
    assert len({call.id for entry in entries for call in entry.calls}) == 4  # The repeated id was renamed.
