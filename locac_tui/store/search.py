from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from locac_tui.core.search import Hit, Passage, SearchField
from locac_tui.store.database import Database
from locac_tui.store.rows import EXISTS

RANKED_MATCHES = 2_000  # ranking every match of a very common term would take 30 times as long
_HIT_COLUMNS = "s.id, s.title, d.seq, d.created_at, d.field, d.text, d.key"


class Scope(Struct, frozen=True):
    field: SearchField | None = None
    since: str = ""  # UTC text; `until` is exclusive
    until: str = ""
    other_than: str = ""  # a session to leave out

    @property
    def sql(self) -> tuple[str, list[str]]:
        tests = {
            "d.field = ?": self.field,
            "d.created_at >= ?": self.since,
            "d.created_at < ?": self.until,
            "d.session != (SELECT key FROM sessions WHERE id = ?)": self.other_than,
        }
        given = {test: value for test, value in tests.items() if value}
        return "".join(f" AND {test}" for test in given), list(given.values())


async def matches(database: Database, expression: str, scope: Scope, best: int) -> tuple[list[Hit], bool]:
    """The `best` matches of each field in each session, and whether older ones went unranked."""
    tests, values = scope.sql
    rows = await database.search(
        f"""
        WITH newest AS (
            SELECT d.id, d.session, d.field, d.created_at, -bm25(search) AS relevance
            FROM search CROSS JOIN documents d ON d.id = search.rowid
            WHERE search MATCH ?{tests} ORDER BY search.rowid DESC LIMIT {RANKED_MATCHES}
        ), placed AS (
            SELECT id, relevance, count(*) OVER () AS ranked, row_number() OVER (
                PARTITION BY session, field ORDER BY relevance DESC, created_at DESC, id DESC
            ) AS place FROM newest
        )
        SELECT {_HIT_COLUMNS}, relevance, ranked
        FROM placed CROSS JOIN documents d USING (id) CROSS JOIN sessions s ON s.key = d.session
        WHERE place <= ? AND {EXISTS}
        """,
        (expression, *values, best),
    )
    return [_hit_from(row[:-1]) for row in rows], bool(rows) and rows[0][-1] == RANKED_MATCHES


async def newest(database: Database, scope: Scope, limit: int) -> list[Hit]:
    tests, values = scope.sql
    rows = await database.search(
        f"SELECT {_HIT_COLUMNS} FROM documents d CROSS JOIN sessions s ON s.key = d.session "
        f"WHERE {EXISTS}{tests} ORDER BY d.created_at DESC, d.id DESC LIMIT ?",
        (*values, limit),
    )
    return list(map(_hit_from, rows))


async def match_in_each_session(database: Database, expression: str) -> dict[str, str]:
    """For each session that wrote a match, the text of its newest one."""
    rows = await database.search(
        f"""
        SELECT s.id, d.text FROM (
            SELECT max(d.id) AS id FROM search CROSS JOIN documents d ON d.id = search.rowid
            WHERE search MATCH ? GROUP BY d.session
        ) CROSS JOIN documents d USING (id) CROSS JOIN sessions s ON s.key = d.session WHERE {EXISTS}
        """,
        (expression,),
    )
    return dict(rows)


def _hit_from(row: Sequence[Any]) -> Hit:
    session, title, seq, created_at, field, text, key, *relevance = row
    return Hit(session, title, seq, created_at, Passage(field, text, key), *relevance)
