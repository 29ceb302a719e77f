"""The schema, as numbered migrations. A released one never changes: append another.

A migration is plain SQL, so that it cannot change along with other code. The search index is derived from the
logs, so today's code builds it anew once the schema is up to date.
"""

import aiosqlite

from locac_tui.store.old_facts import in_todays_form
from locac_tui.store.rows import dump, load

APPLICATION_ID = 0x4C4F4341  # "LOCA"

_LOG = """
CREATE TABLE sessions (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    parent INTEGER REFERENCES sessions (key),
    boundary INTEGER NOT NULL,
    last_inherited_event INTEGER NOT NULL,
    kind TEXT NOT NULL,
    title TEXT NOT NULL,
    model TEXT NOT NULL,
    target TEXT NOT NULL,
    origin TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    -- The rest is derived from the log, in the log's transactions, so that lists need not read it.
    length INTEGER NOT NULL,
    waiting INTEGER NOT NULL DEFAULT 0,
    first_prompt TEXT NOT NULL DEFAULT '',
    status TEXT,
    tally TEXT NOT NULL DEFAULT '{}',
    gained INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX sessions_by_parent ON sessions (parent);
CREATE TABLE entries (
    session INTEGER NOT NULL REFERENCES sessions (key) ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    kind TEXT NOT NULL,
    waiting INTEGER NOT NULL,
    gist TEXT NOT NULL,
    created_at TEXT NOT NULL,
    meta TEXT NOT NULL,
    content TEXT NOT NULL,
    UNIQUE (session, seq)
);
CREATE INDEX entries_as_steps ON entries (session, seq, waiting, kind, gist);
CREATE INDEX entries_by_kind ON entries (session, kind, seq);
CREATE TABLE facts (
    id INTEGER PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions (key) ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    kind TEXT NOT NULL,
    data TEXT NOT NULL
);
CREATE INDEX facts_by_kind ON facts (session, kind, seq);
CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL REFERENCES sessions (key) ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    kind TEXT NOT NULL,
    created_at TEXT NOT NULL,
    data TEXT NOT NULL
);
CREATE INDEX events_by_kind ON events (session, kind, seq);
CREATE TABLE inbox (
    id INTEGER PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions (key) ON DELETE CASCADE,
    entry TEXT NOT NULL
);
CREATE TABLE spend (
    session INTEGER NOT NULL REFERENCES sessions (key) ON DELETE CASCADE,
    model TEXT NOT NULL,
    input INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    output INTEGER NOT NULL,
    PRIMARY KEY (session, model)
) WITHOUT ROWID
"""

_SEARCH = """
CREATE TABLE documents (
    id INTEGER PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions (key) ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    field TEXT NOT NULL,
    created_at TEXT NOT NULL,
    key TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX documents_by_session ON documents (session, key);
CREATE INDEX documents_by_time ON documents (field, created_at);
CREATE VIRTUAL TABLE search USING fts5 (words, tokenize = 'porter unicode61 remove_diacritics 2');
CREATE TRIGGER documents_leave_search AFTER DELETE ON documents BEGIN DELETE FROM search WHERE rowid = old.id; END
"""

# No table changes, but the logs now hold kinds of fact that format 2 would pass over, such as a refused finding.
_NEW_FACTS = "SELECT 1"

# Prices depend on a cache write's lifetime, and on whether a request's prompt had over 100,000 tokens.
# The earlier requests are read as text, since SQLite 3.34 may lack its JSON functions.
_SPEND_BY_RATE = """
ALTER TABLE spend ADD COLUMN hour_write INTEGER NOT NULL DEFAULT 0;
ALTER TABLE spend ADD COLUMN long_input INTEGER NOT NULL DEFAULT 0;
ALTER TABLE spend ADD COLUMN long_cache_write INTEGER NOT NULL DEFAULT 0;
ALTER TABLE spend ADD COLUMN long_cache_read INTEGER NOT NULL DEFAULT 0;
ALTER TABLE spend ADD COLUMN long_output INTEGER NOT NULL DEFAULT 0;
ALTER TABLE spend ADD COLUMN long_hour_write INTEGER NOT NULL DEFAULT 0;
UPDATE spend SET (long_input, long_cache_write, long_cache_read, long_output) = (
    SELECT coalesce(sum(i), 0), coalesce(sum(w), 0), coalesce(sum(r), 0), coalesce(sum(o), 0) FROM (
        SELECT
            CAST(substr(paid, instr(paid, '"input":') + 8) AS INTEGER) AS i,
            CAST(substr(paid, instr(paid, '"cache_write":') + 14) AS INTEGER) AS w,
            CAST(substr(paid, instr(paid, '"cache_read":') + 13) AS INTEGER) AS r,
            CAST(substr(paid, instr(paid, '"output":') + 9) AS INTEGER) AS o
        FROM (
            SELECT meta AS paid FROM entries WHERE session = spend.session
            UNION ALL SELECT data FROM events WHERE session = spend.session AND kind = 'spent'
        )
        WHERE instr(paid, '"usage":{') AND instr(paid, '"model":"' || spend.model || '"')
    )
    WHERE i + w + r > 100000
)
"""

# AUTOINCREMENT never gives an id again. A sighting's lines follow the file, and all else in it stays.
_REGISTER = """
CREATE TABLE flaws (number INTEGER PRIMARY KEY AUTOINCREMENT);
CREATE TABLE sightings (
    id INTEGER PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions (key) ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    label TEXT NOT NULL,
    flaw INTEGER NOT NULL,
    fingerprint TEXT NOT NULL,
    path TEXT NOT NULL,
    start_line INTEGER NOT NULL,
    end_line INTEGER NOT NULL,
    cwe TEXT NOT NULL,
    citation TEXT NOT NULL
);
CREATE INDEX sightings_by_label ON sightings (session, label, seq, flaw);
CREATE INDEX sightings_by_flaw ON sightings (flaw);
CREATE INDEX sightings_by_fingerprint ON sightings (fingerprint);
CREATE INDEX sightings_by_place ON sightings (path, start_line);
CREATE TABLE remarks (
    fact INTEGER PRIMARY KEY REFERENCES facts (id) ON DELETE CASCADE,
    sighting INTEGER NOT NULL REFERENCES sightings (id) ON DELETE CASCADE,
    original INTEGER
);
CREATE INDEX remarks_by_sighting ON remarks (sighting, fact);
UPDATE facts SET data = json_set(data, '$.imported', json('true')) WHERE kind = 'finding' AND (
    SELECT json_extract(meta, '$.imported') FROM entries WHERE session = facts.session AND seq = facts.seq
)
"""

# Sessions no longer hold copies of the register's verdicts, and each verdict comes to rest on code. The columns `tally`
# and `gained` are no longer used; SQLite 3.34 cannot drop them.
_GROUNDS = """
DELETE FROM facts WHERE kind = 'verdict' AND json_extract(data, '$.carried') != ''
    AND NOT coalesce(json_extract(data, '$.imported'), 0);
DELETE FROM remarks WHERE fact NOT IN (SELECT id FROM facts);
UPDATE facts SET data = json_set(
    data, '$.became', substr(json_extract(data, '$.reason'), 11, instr(json_extract(data, '$.reason'), '.') - 11)
) WHERE kind = 'verdict' AND json_extract(data, '$.finding') GLOB 'L*'
    AND json_extract(data, '$.reason') GLOB 'It is now F*';
CREATE TABLE ungrounded (fact INTEGER PRIMARY KEY REFERENCES facts (id) ON DELETE CASCADE);
INSERT INTO ungrounded SELECT id FROM facts WHERE kind IN ('finding', 'evidence', 'verdict', 'flawverdict', 'flawedit')
"""

MIGRATIONS = [
    f"PRAGMA application_id = {APPLICATION_ID};\n{_LOG}",
    _SEARCH,
    _NEW_FACTS,
    _SPEND_BY_RATE,
    _REGISTER,
    _GROUNDS,
]


async def migrate(connection: aiosqlite.Connection, version: int) -> None:
    """Bring a store from `version` to the newest format: wholly, or not at all."""
    if version == len(MIGRATIONS):
        return
    from locac_tui.store.index import rebuild_index
    from locac_tui.store.sightings import enter_all_facts

    try:
        await connection.execute_fetchall("BEGIN IMMEDIATE")
        # `executescript` would commit the transaction around it.
        for statement in ";\n".join(MIGRATIONS[version:]).split(";\n"):
            await connection.execute_fetchall(statement)
        if _GROUNDS in MIGRATIONS[version:]:
            await _convert_refusals(connection)
        await rebuild_index(connection)
        if _REGISTER in MIGRATIONS[version:]:
            await enter_all_facts(connection)
        await connection.execute_fetchall(f"PRAGMA user_version = {len(MIGRATIONS)}")
        await connection.commit()
    except BaseException:
        await connection.rollback()
        raise


async def _convert_refusals(connection: aiosqlite.Connection) -> None:
    run = connection.execute_fetchall
    for number, old in await run("SELECT id, data FROM facts WHERE kind = 'refusal'"):
        kind, data = in_todays_form("refusal", load(old))
        await run("UPDATE facts SET kind = ?, data = ? WHERE id = ?", (kind, dump(data), number))
