-- A store as locac 0.1.0 wrote it. Never edit it: every later release must open it whole.
PRAGMA application_id = 1280262977;
PRAGMA user_version = 2;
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
;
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
CREATE TRIGGER documents_leave_search AFTER DELETE ON documents BEGIN DELETE FROM search WHERE rowid = old.id; END;
INSERT INTO sessions VALUES (1, 'root', NULL, -1, 0, 'audit', 'audit', 'claude-opus-5-6', '/shop', '', '2026-12-25T11:07:54.208Z', '2026-12-25T11:07:54.227Z', 6, 0, 'audit unpackArchive in 解凍', 'finished', '{"high":1}', 1);
INSERT INTO sessions VALUES (2, 'fork', 1, 2, 3, 'audit', 'fork @2 of audit', 'claude-opus-5-6', '/shop', '', '2026-12-25T11:07:54.244Z', '2026-12-25T11:07:54.245Z', 4, 0, 'try the sibling', NULL, '{"high":1}', 0);
INSERT INTO sessions VALUES (3, 'challenge', 1, -1, 3, 'challenge', 'audit', 'claude-opus-5-6', '/shop', '', '2026-12-25T11:07:54.252Z', '2026-12-25T11:07:54.255Z', 1, 0, 'refute F1', NULL, '{}', 0);
INSERT INTO entries VALUES (1, 0, 'prompt', 0, 'audit unpackArchive in 解凍', '2026-12-25T11:07:54.211Z', '{}', '[{"type":"text","text":"audit unpackArchive in 解凍"}]');
INSERT INTO entries VALUES (1, 1, 'reply', 1, 'bash python poc.py', '2026-12-25T11:07:54.227Z', '{"model":"claude-opus-5-6","usage":{"input":10,"cache_write":20,"cache_read":30,"output":40}}', '[{"type":"thinking","thinking":"Try it.","signature":"c2ln"},{"type":"tool_use","id":"toolu_1","name":"bash","input":{"command":"python poc.py"}}]');
INSERT INTO entries VALUES (1, 2, 'result', 0, 'bash python poc.py → exit 1', '2026-12-25T11:07:54.227Z', '{"tool":"bash","call":"bash python poc.py","summary":"exit 1","outcome":"error"}', '[{"type":"tool_result","tool_use_id":"toolu_1","content":"Traceback","is_error":true}]');
INSERT INTO entries VALUES (1, 3, 'note', 0, 'F1 was retitled', '2026-12-25T11:07:54.227Z', '{"topic":"edit","headline":"F1 was retitled"}', '[{"type":"text","text":"[locac] F1 was retitled"}]');
INSERT INTO entries VALUES (1, 4, 'compaction', 0, 'Summary Go on', '2026-12-25T11:07:54.227Z', '{"keep_from":3}', '[{"type":"text","text":"Summary"},{"type":"text","text":"Go on"}]');
INSERT INTO entries VALUES (1, 5, 'reply', 0, 'It''s exploitable.', '2026-12-25T11:07:54.227Z', '{}', '[{"type":"text","text":"It''s exploitable."}]');
INSERT INTO entries VALUES (2, 3, 'prompt', 0, 'try the sibling', '2026-12-25T11:07:54.245Z', '{}', '[{"type":"text","text":"try the sibling"}]');
INSERT INTO entries VALUES (3, 0, 'prompt', 0, 'refute F1', '2026-12-25T11:07:54.255Z', '{}', '[{"type":"text","text":"refute F1"}]');
INSERT INTO facts VALUES (1, 1, 2, 'finding', '{"label":"F1","title":"Tar member escapes","severity":"high","citation":{"path":"unpack.py","start_line":8,"end_line":8,"quote":"extractall(folder)","occurrence":0,"agent_written":false,"checked":true,"copies":0},"description":"No check.","cwe":"","fix":"","author":"model","origin":""}');
INSERT INTO facts VALUES (2, 1, 2, 'evidence', '{"finding":"F1","note":"It ran.","against":false,"citation":null,"run":{"command":"python poc.py","output":"escaped","exit_status":0,"snapshot":"s1","sandboxed":true},"author":"model","imported":false}');
INSERT INTO facts VALUES (3, 1, 2, 'evidence', '{"finding":"F1","note":"A guard.","against":true,"citation":{"path":"a.py","start_line":1,"end_line":2,"quote":"if safe:\n  go()","occurrence":1,"agent_written":false,"checked":true,"copies":2},"run":null,"author":"model","imported":false}');
INSERT INTO facts VALUES (4, 1, 2, 'verdict', '{"finding":"F1","ruling":"confirmed","reason":"Shown.","author":"auditor","imported":false}');
INSERT INTO facts VALUES (5, 1, 2, 'lead', '{"label":"L1","scanner":"Bandit","rule":"B202","message":"tarfile","severity":"medium","path":"unpack.py","start_line":8,"end_line":8,"cwe":"CWE-22","located":true,"source":""}');
INSERT INTO facts VALUES (6, 1, 2, 'plan', '{"steps":[{"text":"map","status":"done"},{"text":"trace","status":"active"}]}');
INSERT INTO facts VALUES (7, 1, 2, 'scratchpad', '{"text":"notes"}');
INSERT INTO facts VALUES (8, 1, 2, 'memory', '{"key":"entry","text":"upload()"}');
INSERT INTO facts VALUES (9, 1, 2, 'read', '{"path":"unpack.py","start_line":1,"end_line":9}');
INSERT INTO facts VALUES (10, 1, 2, 'change', '{"paths":["poc.py"],"before":"s1","after":"s2","undoes":null}');
INSERT INTO facts VALUES (11, 1, 2, 'briefing', '{"date":"2026-07-31","target":"/shop","mode":"auto"}');
INSERT INTO facts VALUES (12, 1, 3, 'finding', '{"label":"F1","title":"Zip slip","severity":"high","citation":{"path":"unpack.py","start_line":8,"end_line":8,"quote":"extractall(folder)","occurrence":0,"agent_written":false,"checked":true,"copies":0},"description":"No check.","cwe":"","fix":"","author":"model","origin":""}');
INSERT INTO events VALUES (1, 1, 0, 'run_start', '2026-12-25T11:07:54.224Z', '{}');
INSERT INTO events VALUES (2, 1, 0, 'snapshot', '2026-12-25T11:07:54.226Z', '{"id":"s1","tree":"t1"}');
INSERT INTO events VALUES (3, 1, 5, 'run_end', '2026-12-25T11:07:54.234Z', '{"status":"finished"}');
INSERT INTO inbox VALUES (1, 2, '["note",[{"type":"text","text":"[locac] Waiting"}],{"topic":"memory","headline":"Waiting"},[["memory",{"key":"k","text":"v"}]]]');
INSERT INTO spend VALUES (1, 'claude-opus-5-6', 10, 20, 30, 40);
INSERT INTO documents VALUES (1, 1, 0, 'requests', '2026-12-25T11:07:54.211Z', '', 'audit unpackArchive in 解凍');
INSERT INTO documents VALUES (2, 1, 2, 'problems', '2026-12-25T11:07:54.227Z', '', 'bash python poc.py: Traceback');
INSERT INTO documents VALUES (3, 1, 2, 'answers', '2026-12-25T11:07:54.227Z', '', 'Verdict on F1: confirmed. Shown.');
INSERT INTO documents VALUES (4, 1, 2, 'plans', '2026-12-25T11:07:54.227Z', 'step map', '[done] map');
INSERT INTO documents VALUES (5, 1, 2, 'plans', '2026-12-25T11:07:54.227Z', 'step trace', '[active] trace');
INSERT INTO documents VALUES (6, 1, 2, 'files', '2026-12-25T11:07:54.227Z', 'file poc.py', 'poc.py');
INSERT INTO documents VALUES (7, 1, 3, 'answers', '2026-12-25T11:07:54.227Z', 'F1', 'Finding F1 (high) unpack.py:8: Zip slip. No check. ');
INSERT INTO documents VALUES (8, 1, 5, 'answers', '2026-12-25T11:07:54.227Z', '', 'It''s exploitable.');
INSERT INTO documents VALUES (9, 1, 5, 'status', '2026-12-25T11:07:54.234Z', '', 'Run finished');
INSERT INTO documents VALUES (10, 2, 3, 'requests', '2026-12-25T11:07:54.245Z', '', 'try the sibling');
INSERT INTO search (rowid, words) VALUES (1, 'audit unpackArchive in  解  凍  unpack Archive');
INSERT INTO search (rowid, words) VALUES (2, 'bash python poc.py: Traceback');
INSERT INTO search (rowid, words) VALUES (3, 'Verdict on F1: confirmed. Shown.');
INSERT INTO search (rowid, words) VALUES (4, '[done] map');
INSERT INTO search (rowid, words) VALUES (5, '[active] trace');
INSERT INTO search (rowid, words) VALUES (6, 'poc.py');
INSERT INTO search (rowid, words) VALUES (7, 'Finding F1 (high) unpack.py:8: Zip slip. No check. ');
INSERT INTO search (rowid, words) VALUES (8, 'It''s exploitable.');
INSERT INTO search (rowid, words) VALUES (9, 'Run finished');
INSERT INTO search (rowid, words) VALUES (10, 'try the sibling');
