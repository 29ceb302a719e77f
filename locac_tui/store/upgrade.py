"""The store's side of giving the verdicts of formats 2 to 5 the code that they rest on. That takes the target's files,
so a migration only leaves the table `ungrounded`, and it is done when the project is opened."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from locac_tui.core import log
from locac_tui.core.facts import Fact, FlawVerdict
from locac_tui.store.project_log import ProjectLog
from locac_tui.store.rows import PROJECT, RunQuery, dump, fact_data, load

if TYPE_CHECKING:
    from locac_tui.store.writer import Writer


async def awaits_grounds(run: RunQuery) -> bool:
    return bool(await run("SELECT 1 FROM ungrounded LIMIT 1", ()))


async def old_facts(run: RunQuery) -> dict[int, dict[str, Any]]:
    """By id, as they are stored, with the fields that today's facts no longer have."""
    rows = await run("SELECT f.id, f.data FROM ungrounded u JOIN facts f ON f.id = u.fact", ())
    return {number: load(data) for number, data in rows}


async def commit_in_use_at(run: RunQuery, time: str) -> str:
    """The commit of the last run that began before then, or ""."""
    rows = await run(
        "SELECT json_extract(data, '$.commit') FROM events WHERE kind = 'run_start' AND created_at <= ? "
        "ORDER BY created_at DESC LIMIT 1",
        (time,),
    )
    return next((commit for (commit,) in rows if commit), "")


async def rewrite(writer: "Writer", facts: Mapping[int, Fact]) -> None:
    for number, fact in facts.items():
        await writer.run("UPDATE facts SET data = ? WHERE id = ?", (dump(fact_data(fact)), number))
    await writer.run("DELETE FROM ungrounded")


async def move_to_project_log(writer: "Writer", number: int, time: str, decision: FlawVerdict) -> None:
    """The fact keeps its id, which is its place among all that was said. Its session keeps the note's words."""
    verdict = decision.verdict
    note = log.note("verdict", f"{verdict.finding} is {verdict.ruling}: {verdict.reason}")
    await ProjectLog.append(writer, replace(note, created_at=time))
    await writer.run("DELETE FROM remarks WHERE fact = ?", (number,))
    await writer.run(
        "UPDATE facts SET (session, seq) = (SELECT key, length - 1 FROM sessions WHERE id = ?), kind = ?, data = ? "
        "WHERE id = ?",
        (PROJECT, decision.kind, dump(fact_data(decision)), number),
    )
