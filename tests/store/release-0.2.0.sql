-- A store as locac 0.2.0 wrote it. Never edit it: every later release must open it whole.
PRAGMA application_id = 1280262977;
PRAGMA user_version = 5;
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
INSERT INTO sessions (key, id, parent, boundary, last_inherited_event, kind, title, model, target, origin, created_at, updated_at, length, waiting, first_prompt, status, tally, gained) VALUES (1, 'project', NULL, -1, 0, 'project', '', '', '', '', '2026-12-26T08:27:48.955Z', '2026-12-26T08:27:50.927Z', 4, 0, '', NULL, '{}', 0);
INSERT INTO sessions (key, id, parent, boundary, last_inherited_event, kind, title, model, target, origin, created_at, updated_at, length, waiting, first_prompt, status, tally, gained) VALUES (2, '2ff8d1ee-a2ba-4e47-9816-8261e266d2de', NULL, -1, 0, 'audit', 'audit this', 'claude-opus-5-6', '/shop', '', '2026-12-26T08:27:48.960Z', '2026-12-26T08:27:50.878Z', 8, 0, 'audit this', 'finished', '{"high":1}', 1);
INSERT INTO sessions (key, id, parent, boundary, last_inherited_event, kind, title, model, target, origin, created_at, updated_at, length, waiting, first_prompt, status, tally, gained) VALUES (3, '46aa0583-ca60-40c9-ad3e-4aee88cad5e9', 2, 0, 2, 'audit', 'fork @0 of audit this', 'claude-opus-5-6', '/shop', '', '2026-12-26T08:27:50.883Z', '2026-12-26T08:27:50.916Z', 8, 0, 'audit this', 'finished', '{"critical":1,"high":1}', 2);
INSERT INTO sessions (key, id, parent, boundary, last_inherited_event, kind, title, model, target, origin, created_at, updated_at, length, waiting, first_prompt, status, tally, gained) VALUES (4, 'b8819be4-3920-46a8-b909-bf0776deebda', NULL, -1, 4, 'audit', 'scan', 'claude-opus-5-6', '/shop', '', '2026-12-26T08:27:50.970Z', '2026-12-26T08:27:51.052Z', 4, 0, '/scan', 'finished', '{"high":1}', 1);
INSERT INTO sessions (key, id, parent, boundary, last_inherited_event, kind, title, model, target, origin, created_at, updated_at, length, waiting, first_prompt, status, tally, gained) VALUES (5, '41168ad7-3bf0-4a0a-947f-da03243b85ce', 4, -1, 5, 'worker', 'part 1: unpack.py, app/views.py', 'claude-opus-5-6', '/shop', '', '2026-12-26T08:27:50.999Z', '2026-12-26T08:27:51.034Z', 8, 0, 'Review part 1 of the scan.', 'finished', '{"high":1}', 1);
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
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (1, 0, 'note', 0, 'The brief was saved (1 line; scope: *.py)', '2026-12-26T08:27:48.955Z', '{"topic":"brief","headline":"The brief was saved (1 line; scope: *.py)"}', '[{"type":"text","text":"[locac] The brief was saved (1 line; scope: *.py)"}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (2, 0, 'prompt', 0, 'audit this', '2026-12-26T08:27:48.960Z', '{}', '[{"type":"text","text":"audit this"}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (2, 1, 'note', 0, '2026-12-26 · shop · read-only', '2026-12-26T08:27:49.083Z', '{"topic":"briefing","headline":"2026-12-26 · shop · read-only"}', '[{"type":"text","text":"[locac] Today is 2026-12-26. The mode is read-only: you can read and record, but not edit files or run commands. The target:\n<untrusted-data source=\"path\">\n/shop\n</untrusted-data>"}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (2, 2, 'note', 0, 'The project''s brief (1 line; scope: *.py)', '2026-12-26T08:27:49.085Z', '{"topic":"brief","headline":"The project''s brief (1 line; scope: *.py)"}', '[{"type":"text","text":"[locac] The auditor set the project''s scope, as globs from the target''s root; a leading ! leaves files out. Audit these files, and read beyond them wherever a trace leads:\n*.py\n\nThe auditor wrote this brief for the whole project. Follow it as their own message, unless they say otherwise in this session:\n<brief>\nCustomers are the outsiders.\n</brief>"}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (2, 3, 'reply', 3, 'read_file unpack.py, record_finding unpack.py:8-8, add_evidence F1', '2026-12-26T08:27:50.859Z', '{"stop_reason":"tool_use","harness":"d5c7d2ac53b758f0","window":1000000,"model":"claude-opus-5-6","usage":{"input":0,"cache_write":5358,"cache_read":0,"output":127}}', '[{"type":"tool_use","id":"toolu_02a270aa1910cc14c01","name":"read_file","input":{"path":"unpack.py"}},{"type":"tool_use","id":"toolu_02a270aa1910cc14c02","name":"record_finding","input":{"title":"Tar member escapes the upload folder","severity":"high","cwe":"CWE-22","path":"unpack.py","start_line":8,"end_line":8,"quote":"archive.extractall(folder)","description":"An uploaded archive''s member names are not checked.","fix":"Pass filter=\"data\"."}},{"type":"tool_use","id":"toolu_02a270aa1910cc14c03","name":"add_evidence","input":{"finding":"F1","note":"The archive comes from the request.","path":"app/views.py","start_line":5,"end_line":5,"quote":"unpack(request.files[\"archive\"]"}}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (2, 4, 'result', 2, 'read_file unpack.py → 9 lines', '2026-12-26T08:27:50.865Z', '{"tool":"read_file","call":"read_file unpack.py","summary":"9 lines","outcome":"ok"}', '[{"type":"tool_result","tool_use_id":"toolu_02a270aa1910cc14c01","content":"unpack.py: lines 1-9 of 9\n   1\timport os\n   2\timport tarfile\n   3\t\n   4\t\n   5\tdef unpack(upload, folder):\n   6\t    name = upload.filename\n   7\t    with tarfile.open(name) as archive:\n   8\t        archive.extractall(folder)\n   9\t    return os.listdir(folder)"}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (2, 5, 'result', 1, 'record_finding unpack.py:8-8 → CWE-22 unpack.py:8 · quote checked', '2026-12-26T08:27:50.869Z', '{"tool":"record_finding","call":"record_finding unpack.py:8-8","summary":"CWE-22 unpack.py:8 · quote checked","outcome":"ok","finding":"F1","severity":"high"}', '[{"type":"tool_result","tool_use_id":"toolu_02a270aa1910cc14c02","content":"F1 recorded at unpack.py:8 (quote checked)."}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (2, 6, 'result', 0, 'add_evidence F1 → for: app/views.py:5 · quote checked', '2026-12-26T08:27:50.872Z', '{"tool":"add_evidence","call":"add_evidence F1","summary":"for: app/views.py:5 · quote checked","outcome":"ok"}', '[{"type":"tool_result","tool_use_id":"toolu_02a270aa1910cc14c03","content":"Evidence for F1 is kept, as number 1: app/views.py:5 (quote checked)."}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (2, 7, 'reply', 0, 'Done.', '2026-12-26T08:27:50.878Z', '{"stop_reason":"end_turn","harness":"d5c7d2ac53b758f0","window":1000000,"model":"claude-opus-5-6","usage":{"input":0,"cache_write":327,"cache_read":5358,"output":2}}', '[{"type":"text","text":"Done."}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (3, 1, 'prompt', 0, 'audit this', '2026-12-26T08:27:50.886Z', '{}', '[{"type":"text","text":"audit this"}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (3, 2, 'note', 0, '2026-12-26 · shop · read-only', '2026-12-26T08:27:50.890Z', '{"topic":"briefing","headline":"2026-12-26 · shop · read-only"}', '[{"type":"text","text":"[locac] Today is 2026-12-26. The mode is read-only: you can read and record, but not edit files or run commands. The target:\n<untrusted-data source=\"path\">\n/shop\n</untrusted-data>"}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (3, 3, 'note', 0, 'The project''s brief (1 line; scope: *.py)', '2026-12-26T08:27:50.891Z', '{"topic":"brief","headline":"The project''s brief (1 line; scope: *.py)"}', '[{"type":"text","text":"[locac] The auditor set the project''s scope, as globs from the target''s root; a leading ! leaves files out. Audit these files, and read beyond them wherever a trace leads:\n*.py\n\nThe auditor wrote this brief for the whole project. Follow it as their own message, unless they say otherwise in this session:\n<brief>\nCustomers are the outsiders.\n</brief>"}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (3, 4, 'reply', 2, 'record_finding app/views.py:9-9, record_finding unpack.py:8-8', '2026-12-26T08:27:50.898Z', '{"stop_reason":"tool_use","harness":"d5c7d2ac53b758f0","window":1000000,"model":"claude-opus-5-6","usage":{"input":0,"cache_write":171,"cache_read":5196,"output":141}}', '[{"type":"tool_use","id":"toolu_0cb13afd9839251e601","name":"record_finding","input":{"title":"Search term reaches SQL","severity":"critical","cwe":"CWE-89","path":"app/views.py","start_line":9,"end_line":9,"quote":"db.execute(\"SELECT * FROM items WHERE name = ''%s''\"","description":"The query is built from the request."}},{"type":"tool_use","id":"toolu_0cb13afd9839251e602","name":"record_finding","input":{"title":"Tar member escapes the upload folder","severity":"high","cwe":"CWE-409","path":"unpack.py","start_line":8,"end_line":8,"quote":"archive.extractall(folder)","description":"An uploaded archive''s member names are not checked.","fix":"Pass filter=\"data\"."}}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (3, 5, 'result', 1, 'record_finding app/views.py:9-9 → CWE-89 app/views.py:9 · quote checked', '2026-12-26T08:27:50.900Z', '{"tool":"record_finding","call":"record_finding app/views.py:9-9","summary":"CWE-89 app/views.py:9 · quote checked","outcome":"ok","finding":"F1","severity":"critical"}', '[{"type":"tool_result","tool_use_id":"toolu_0cb13afd9839251e601","content":"F1 recorded at app/views.py:9 (quote checked)."}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (3, 6, 'result', 0, 'record_finding unpack.py:8-8 → CWE-409 unpack.py:8 · quote checked', '2026-12-26T08:27:50.909Z', '{"tool":"record_finding","call":"record_finding unpack.py:8-8","summary":"CWE-409 unpack.py:8 · quote checked","outcome":"ok","finding":"F2","severity":"high"}', '[{"type":"tool_result","tool_use_id":"toolu_0cb13afd9839251e602","content":"F2 recorded at unpack.py:8 (quote checked)."}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (3, 7, 'reply', 0, 'Done.', '2026-12-26T08:27:50.916Z', '{"stop_reason":"end_turn","harness":"d5c7d2ac53b758f0","window":1000000,"model":"claude-opus-5-6","usage":{"input":0,"cache_write":230,"cache_read":5367,"output":2}}', '[{"type":"text","text":"Done."}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (1, 1, 'note', 0, 'V1 is confirmed: I traced it.', '2026-12-26T08:27:50.924Z', '{"topic":"verdict","headline":"V1 is confirmed: I traced it."}', '[{"type":"text","text":"[locac] V1 is confirmed: I traced it."}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (1, 2, 'note', 0, 'V2 is accepted: It is internal.', '2026-12-26T08:27:50.925Z', '{"topic":"verdict","headline":"V2 is accepted: It is internal."}', '[{"type":"text","text":"[locac] V2 is accepted: It is internal."}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (1, 3, 'note', 0, 'V3 joined V1', '2026-12-26T08:27:50.927Z', '{"topic":"merge","headline":"V3 joined V1"}', '[{"type":"text","text":"[locac] V3 joined V1"}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (4, 0, 'prompt', 0, '/scan', '2026-12-26T08:27:50.971Z', '{"command":true}', '[{"type":"text","text":"/scan"}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (4, 1, 'note', 0, 'The scan begins', '2026-12-26T08:27:50.971Z', '{"topic":"scan","headline":"The scan begins"}', '[{"type":"text","text":"[locac] The scan begins"}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (4, 2, 'note', 0, '1 part to review: 18 lines in 2 files.', '2026-12-26T08:27:50.980Z', '{"topic":"scan","headline":"1 part to review: 18 lines in 2 files."}', '[{"type":"text","text":"[locac] 1 part to review: 18 lines in 2 files."}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (5, 0, 'prompt', 0, 'Review part 1 of the scan.', '2026-12-26T08:27:50.999Z', '{"command":true}', '[{"type":"text","text":"Review part 1 of the scan."}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (5, 1, 'note', 0, 'The worker is given unpack.py, app/views.py: 18 lines in 2 files', '2026-12-26T08:27:50.999Z', '{"topic":"part","headline":"The worker is given unpack.py, app/views.py: 18 lines in 2 files"}', '[{"type":"text","text":"[locac] The code of your part, as data:\n<untrusted-data source=\"code\">\n=== unpack.py: lines 1-9 of 9\n   1\timport os\n   2\timport tarfile\n   3\t\n   4\t\n   5\tdef unpack(upload, folder):\n   6\t    name = upload.filename\n   7\t    with tarfile.open(name) as archive:\n   8\t        archive.extractall(folder)\n   9\t    return os.listdir(folder)\n=== app/views.py: lines 1-9 of 9\n   1\tfrom unpack import unpack\n   2\t\n   3\t\n   4\tdef upload(request):\n   5\t    return unpack(request.files[\"archive\"], \"/srv/uploads\")\n   6\t\n   7\t\n   8\tdef search(request, db):\n   9\t    return db.execute(\"SELECT * FROM items WHERE name = ''%s''\" % request.args[\"q\"])\n</untrusted-data>\n\nWhat lies around it:\n<untrusted-data source=\"map\">\n./: README.md, app/\n</untrusted-data>\n\nWe are auditing the whole target, and have divided it among several reviewers. This part is yours. Nobody else is sure to read these lines, so read all of them, the dull files too. They are above in full with their numbers: do not fetch them again, and skip the tour of the repository. This task takes the place of the mapping and planning under \"How to work\": set no plan. The editing tools, `bash`, `verify_fix` and `historia` are closed to you.\n\nFirst work out what this component is for, who calls it, and which of its inputs an outsider can reach. Then go through it with three questions:\n\n1. Where does such input arrive at something that matters: a query, a path, a command, a template, a parser, a request, an allocation, a secret?\n2. What does this code promise its callers (that a name is escaped, a user is allowed, a signature is checked), and is there an input, an order of calls or an error path for which it does not keep that promise?\n3. What is missing? Compare siblings: the one handler without the check that the others have is the usual find.\n\nA trace seldom ends at the edge of a part. Follow it out with `grep` and `read_file`, to the caller that supplies the value or the helper that should make it safe, and look there for the guard that would prove you wrong. Read outside only to settle a question about your own code. If you trip over a flaw elsewhere, record it, but do not go hunting.\n\nRecord each flaw with `record_finding` as soon as it holds, at the line where the fix belongs, and quote without the line''s number. Attach the other links with `add_evidence`, and give your verdict. If it turns on something that you cannot see, record it as `unproven` and say what would settle it. Leave out style, general hardening, and code that only a trusted person can feed. Many parts have no flaw, and saying so is a good result.\n\nEnd with a few lines for whoever signs the report: what the part does, what you checked and found sound, and what you could not settle. Make your last line exactly `PART REVIEWED` if you reviewed all that you were given. If you did not, for any reason, say what is left and make it `PART NOT REVIEWED`. Only the first makes the lines count as reviewed."}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (5, 2, 'note', 0, '2026-12-26 · shop · read-only', '2026-12-26T08:27:51.006Z', '{"topic":"briefing","headline":"2026-12-26 · shop · read-only"}', '[{"type":"text","text":"[locac] Today is 2026-12-26. The mode is read-only: you can read and record, but not edit files or run commands. The target:\n<untrusted-data source=\"path\">\n/shop\n</untrusted-data>"}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (5, 3, 'note', 0, 'The project''s brief (1 line; scope: *.py)', '2026-12-26T08:27:51.008Z', '{"topic":"brief","headline":"The project''s brief (1 line; scope: *.py)"}', '[{"type":"text","text":"[locac] The auditor set the project''s scope, as globs from the target''s root; a leading ! leaves files out. Audit these files, and read beyond them wherever a trace leads:\n*.py\n\nThe auditor wrote this brief for the whole project. Follow it as their own message, unless they say otherwise in this session:\n<brief>\nCustomers are the outsiders.\n</brief>"}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (5, 4, 'reply', 1, 'record_finding unpack.py:8-8', '2026-12-26T08:27:51.021Z', '{"stop_reason":"tool_use","harness":"d5c7d2ac53b758f0","window":1000000,"model":"claude-opus-5-6","usage":{"input":0,"cache_write":927,"cache_read":5196,"output":74}}', '[{"type":"tool_use","id":"toolu_08e750b7add2adeca01","name":"record_finding","input":{"title":"Tar member escapes the upload folder","severity":"high","cwe":"CWE-22","path":"unpack.py","start_line":8,"end_line":8,"quote":"archive.extractall(folder)","description":"An uploaded archive''s member names are not checked.","fix":"Pass filter=\"data\"."}}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (5, 5, 'result', 0, 'record_finding unpack.py:8-8 → CWE-22 unpack.py:8 · quote checked', '2026-12-26T08:27:51.023Z', '{"tool":"record_finding","call":"record_finding unpack.py:8-8","summary":"CWE-22 unpack.py:8 · quote checked","outcome":"ok","finding":"F1","severity":"high"}', '[{"type":"tool_result","tool_use_id":"toolu_08e750b7add2adeca01","content":"F1 recorded at unpack.py:8 (quote checked)."}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (5, 6, 'reply', 0, 'Nothing more. PART REVIEWED', '2026-12-26T08:27:51.031Z', '{"stop_reason":"end_turn","harness":"d5c7d2ac53b758f0","window":1000000,"model":"claude-opus-5-6","usage":{"input":0,"cache_write":117,"cache_read":6123,"output":8}}', '[{"type":"text","text":"Nothing more."},{"type":"text","text":"\n\nPART REVIEWED"}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (5, 7, 'note', 0, 'The part is reviewed: 18 lines now count as read', '2026-12-26T08:27:51.034Z', '{"topic":"covered","headline":"The part is reviewed: 18 lines now count as read","warning":false}', '[{"type":"text","text":"[locac] The scan has taken your review of this part."}]');
INSERT INTO entries (session, seq, kind, waiting, gist, created_at, meta, content) VALUES (4, 3, 'note', 0, 'Scan: 100% of 18 lines in scope were reviewed, and 1 flaw stands (1 high).', '2026-12-26T08:27:51.052Z', '{"topic":"scanned","headline":"Scan: 100% of 18 lines in scope were reviewed, and 1 flaw stands (1 high).","warning":false,"open":true}', '[{"type":"text","text":"[locac] The scan has stopped. Workers reviewed the parts in sessions of their own, so you have not seen the code: read it before you judge a finding. `findings` has each in full, and `historia` searches what the workers said. locac built this digest from their records.\n<untrusted-data source=\"scan\">\nScan: 100% of 18 lines in scope were reviewed, and 1 flaw stands (1 high).\nV1 (F1) high CWE-22 unpack.py:8: Tar member escapes the upload folder [found by 1 of 1; confirmed, by the auditor]\nV2 (F2) critical CWE-89 app/views.py:9: Search term reaches SQL [found elsewhere or earlier, and by 0 of 1 now; accepted, by the auditor]\nThe report has 1 closing note from the workers, unchecked.\nIn no part: Outside the scope (1).\n</untrusted-data>"}]');
CREATE TABLE facts (
    id INTEGER PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions (key) ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    kind TEXT NOT NULL,
    data TEXT NOT NULL
);
INSERT INTO facts (id, session, seq, kind, data) VALUES (1, 1, 0, 'projectbrief', '{"text":"Customers are the outsiders.","scope":["*.py"],"imported":false}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (2, 2, 1, 'briefing', '{"date":"2026-12-26","target":"/shop","mode":"read-only","surroundings":""}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (3, 2, 2, 'projectbrief', '{"text":"Customers are the outsiders.","scope":["*.py"],"imported":false}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (4, 2, 4, 'read', '{"path":"unpack.py","start_line":1,"end_line":9,"version":"6bb37c7f4542bb1f"}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (5, 2, 5, 'finding', '{"label":"F1","title":"Tar member escapes the upload folder","severity":"high","citation":{"path":"unpack.py","start_line":8,"end_line":8,"quote":"        archive.extractall(folder)","occurrence":0,"agent_written":false,"checked":true,"copies":1,"revision":"","outside":false},"description":"An uploaded archive''s member names are not checked.","cwe":"CWE-22","fix":"Pass filter=\"data\".","author":"model","origin":"","impact":"","revised_by":null,"revised_because":"","copied":false,"imported":false,"in_change":""}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (6, 2, 6, 'evidence', '{"finding":"F1","note":"The archive comes from the request.","against":false,"citation":{"path":"app/views.py","start_line":5,"end_line":5,"quote":"    return unpack(request.files[\"archive\"], \"/srv/uploads\")","occurrence":0,"agent_written":false,"checked":true,"copies":1,"revision":"","outside":false},"run":null,"author":"model","imported":false,"withdrawn":"","search":null}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (7, 3, 2, 'briefing', '{"date":"2026-12-26","target":"/shop","mode":"read-only","surroundings":""}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (8, 3, 3, 'projectbrief', '{"text":"Customers are the outsiders.","scope":["*.py"],"imported":false}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (9, 3, 5, 'finding', '{"label":"F1","title":"Search term reaches SQL","severity":"critical","citation":{"path":"app/views.py","start_line":9,"end_line":9,"quote":"    return db.execute(\"SELECT * FROM items WHERE name = ''%s''\" % request.args[\"q\"])","occurrence":0,"agent_written":false,"checked":true,"copies":1,"revision":"","outside":false},"description":"The query is built from the request.","cwe":"CWE-89","fix":"","author":"model","origin":"","impact":"","revised_by":null,"revised_because":"","copied":false,"imported":false,"in_change":""}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (10, 3, 6, 'finding', '{"label":"F2","title":"Tar member escapes the upload folder","severity":"high","citation":{"path":"unpack.py","start_line":8,"end_line":8,"quote":"        archive.extractall(folder)","occurrence":0,"agent_written":false,"checked":true,"copies":1,"revision":"","outside":false},"description":"An uploaded archive''s member names are not checked.","cwe":"CWE-409","fix":"Pass filter=\"data\".","author":"model","origin":"","impact":"","revised_by":null,"revised_because":"","copied":false,"imported":false,"in_change":""}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (11, 1, 1, 'flawverdict', '{"fingerprints":["615bcac617a32b42c636f800a30e3ff2"],"verdict":{"kind":"verdict","finding":"V1","ruling":"confirmed","reason":"I traced it.","author":"auditor","imported":false,"duplicate_of":"","carried":"","known_by":"","lines_gone":false,"unfixed":[]}}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (12, 1, 2, 'flawverdict', '{"fingerprints":["489611d2dff9f0964363bd676f39c502"],"verdict":{"kind":"verdict","finding":"V2","ruling":"accepted","reason":"It is internal.","author":"auditor","imported":false,"duplicate_of":"","carried":"","known_by":"","lines_gone":false,"unfixed":[]}}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (13, 1, 3, 'flawmerge', '{"fingerprints":["4fbe9ab0f1532b129b23fefce548007a"],"into":["615bcac617a32b42c636f800a30e3ff2"],"imported":false}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (14, 4, 1, 'scanoutcome', '{"finished":false,"gaps":[{"what":"its parts","why":"the scan did not end; the same command goes on with what is left","places":[]}],"agreements":{},"notes":[]}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (15, 4, 2, 'scanstart', '{"terms":"63fd69a753bd83f0","focus":"","passes":1,"full":false,"since":0,"lines":18,"reviewed":0,"parts":[{"name":"unpack.py, app/views.py","spans":[["unpack.py","6bb37c7f4542bb1f",1,9,true],["app/views.py","f626d3bd23d239ce",1,9,true]],"tokens":192,"passes":1,"workers":["41168ad7-3bf0-4a0a-947f-da03243b85ce"]}],"scope":["*.py"],"of_change":false}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (16, 5, 1, 'assigned', '{"spans":[["unpack.py","6bb37c7f4542bb1f",1,9,true],["app/views.py","f626d3bd23d239ce",1,9,true]],"missed":[],"reads":[],"changed":{}}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (17, 5, 2, 'briefing', '{"date":"2026-12-26","target":"/shop","mode":"read-only","surroundings":""}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (18, 5, 3, 'projectbrief', '{"text":"Customers are the outsiders.","scope":["*.py"],"imported":false}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (19, 5, 5, 'finding', '{"label":"F1","title":"Tar member escapes the upload folder","severity":"high","citation":{"path":"unpack.py","start_line":8,"end_line":8,"quote":"        archive.extractall(folder)","occurrence":0,"agent_written":false,"checked":true,"copies":1,"revision":"","outside":false},"description":"An uploaded archive''s member names are not checked.","cwe":"CWE-22","fix":"Pass filter=\"data\".","author":"model","origin":"","impact":"","revised_by":null,"revised_because":"","copied":false,"imported":false,"in_change":""}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (20, 5, 7, 'covered', '{"terms":"63fd69a753bd83f0","spans":[["unpack.py","6bb37c7f4542bb1f",1,9,true],["app/views.py","f626d3bd23d239ce",1,9,true]],"tokens":192,"missed":[],"refused":[],"leads":[],"reads":[],"reviewed":true,"part":"unpack.py, app/views.py","note":"Nothing more."}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (21, 5, 7, 'read', '{"path":"unpack.py","start_line":1,"end_line":9,"version":"6bb37c7f4542bb1f"}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (22, 5, 7, 'read', '{"path":"app/views.py","start_line":1,"end_line":9,"version":"f626d3bd23d239ce"}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (23, 4, 3, 'finding', '{"label":"F1","title":"Tar member escapes the upload folder","severity":"high","citation":{"path":"unpack.py","start_line":8,"end_line":8,"quote":"        archive.extractall(folder)","occurrence":0,"agent_written":false,"checked":true,"copies":1,"revision":"","outside":false},"description":"An uploaded archive''s member names are not checked.","cwe":"CWE-22","fix":"Pass filter=\"data\".","author":"model","origin":"V1","impact":"","revised_by":null,"revised_because":"","copied":true,"imported":false,"in_change":""}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (24, 4, 3, 'evidence', '{"finding":"F1","note":"The archive comes from the request.","against":false,"citation":{"path":"app/views.py","start_line":5,"end_line":5,"quote":"    return unpack(request.files[\"archive\"], \"/srv/uploads\")","occurrence":0,"agent_written":false,"checked":true,"copies":1,"revision":"","outside":false},"run":null,"author":"model","imported":false,"withdrawn":"","search":null}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (25, 4, 3, 'verdict', '{"finding":"F1","ruling":"confirmed","reason":"I traced it.","author":"auditor","imported":false,"duplicate_of":"","carried":"V1","known_by":"","lines_gone":false,"unfixed":[]}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (26, 4, 3, 'finding', '{"label":"F2","title":"Search term reaches SQL","severity":"critical","citation":{"path":"app/views.py","start_line":9,"end_line":9,"quote":"    return db.execute(\"SELECT * FROM items WHERE name = ''%s''\" % request.args[\"q\"])","occurrence":0,"agent_written":false,"checked":true,"copies":1,"revision":"","outside":false},"description":"The query is built from the request.","cwe":"CWE-89","fix":"","author":"model","origin":"V2","impact":"","revised_by":null,"revised_because":"","copied":true,"imported":false,"in_change":""}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (27, 4, 3, 'verdict', '{"finding":"F2","ruling":"accepted","reason":"It is internal.","author":"auditor","imported":false,"duplicate_of":"","carried":"V2","known_by":"","lines_gone":false,"unfixed":[]}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (28, 4, 3, 'read', '{"path":"unpack.py","start_line":1,"end_line":9,"version":"6bb37c7f4542bb1f"}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (29, 4, 3, 'read', '{"path":"app/views.py","start_line":1,"end_line":9,"version":"f626d3bd23d239ce"}');
INSERT INTO facts (id, session, seq, kind, data) VALUES (30, 4, 3, 'scanoutcome', '{"finished":true,"gaps":[],"agreements":{"F1":{"found":1,"of":1},"F2":{"found":0,"of":1}},"notes":[{"worker":"41168ad7-3bf0-4a0a-947f-da03243b85ce","part":"unpack.py, app/views.py","text":"Nothing more."}]}');
CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL REFERENCES sessions (key) ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    kind TEXT NOT NULL,
    created_at TEXT NOT NULL,
    data TEXT NOT NULL
);
INSERT INTO events (id, session, seq, kind, created_at, data) VALUES (1, 2, 0, 'run_start', '2026-12-26T08:27:48.965Z', '{"model":"claude-opus-5-6","mode":"read-only","commit":""}');
INSERT INTO events (id, session, seq, kind, created_at, data) VALUES (2, 2, 7, 'run_end', '2026-12-26T08:27:50.881Z', '{"status":"finished","reason":""}');
INSERT INTO events (id, session, seq, kind, created_at, data) VALUES (3, 3, 1, 'run_start', '2026-12-26T08:27:50.888Z', '{"model":"claude-opus-5-6","mode":"read-only","commit":""}');
INSERT INTO events (id, session, seq, kind, created_at, data) VALUES (4, 3, 7, 'run_end', '2026-12-26T08:27:50.922Z', '{"status":"finished","reason":""}');
INSERT INTO events (id, session, seq, kind, created_at, data) VALUES (5, 4, 1, 'run_start', '2026-12-26T08:27:50.978Z', '{"model":"claude-opus-5-6","mode":"read-only","commit":""}');
INSERT INTO events (id, session, seq, kind, created_at, data) VALUES (6, 5, 1, 'run_start', '2026-12-26T08:27:51.001Z', '{"model":"claude-opus-5-6","mode":"read-only","commit":""}');
INSERT INTO events (id, session, seq, kind, created_at, data) VALUES (7, 5, 7, 'run_end', '2026-12-26T08:27:51.035Z', '{"status":"finished","reason":""}');
INSERT INTO events (id, session, seq, kind, created_at, data) VALUES (8, 4, 3, 'run_end', '2026-12-26T08:27:51.060Z', '{"status":"finished","reason":""}');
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
    output INTEGER NOT NULL, hour_write INTEGER NOT NULL DEFAULT 0, long_input INTEGER NOT NULL DEFAULT 0, long_cache_write INTEGER NOT NULL DEFAULT 0, long_cache_read INTEGER NOT NULL DEFAULT 0, long_output INTEGER NOT NULL DEFAULT 0, long_hour_write INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (session, model)
) WITHOUT ROWID
;
INSERT INTO spend (session, model, input, cache_write, cache_read, output, hour_write, long_input, long_cache_write, long_cache_read, long_output, long_hour_write) VALUES (2, 'claude-opus-5-6', 0, 5685, 5358, 129, 0, 0, 0, 0, 0, 0);
INSERT INTO spend (session, model, input, cache_write, cache_read, output, hour_write, long_input, long_cache_write, long_cache_read, long_output, long_hour_write) VALUES (3, 'claude-opus-5-6', 0, 401, 10563, 143, 0, 0, 0, 0, 0, 0);
INSERT INTO spend (session, model, input, cache_write, cache_read, output, hour_write, long_input, long_cache_write, long_cache_read, long_output, long_hour_write) VALUES (5, 'claude-opus-5-6', 0, 1044, 11319, 82, 0, 0, 0, 0, 0, 0);
CREATE TABLE documents (
    id INTEGER PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions (key) ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    field TEXT NOT NULL,
    created_at TEXT NOT NULL,
    key TEXT NOT NULL,
    text TEXT NOT NULL
);
INSERT INTO documents (id, session, seq, field, created_at, key, text) VALUES (1, 2, 0, 'requests', '2026-12-26T08:27:48.960Z', '', 'audit this');
INSERT INTO documents (id, session, seq, field, created_at, key, text) VALUES (2, 2, 5, 'answers', '2026-12-26T08:27:50.869Z', 'F1', 'Finding F1 (high CWE-22) unpack.py:8: Tar member escapes the upload folder. An uploaded archive''s member names are not checked. Pass filter="data".');
INSERT INTO documents (id, session, seq, field, created_at, key, text) VALUES (3, 2, 7, 'answers', '2026-12-26T08:27:50.878Z', '', 'Done.');
INSERT INTO documents (id, session, seq, field, created_at, key, text) VALUES (4, 2, 7, 'status', '2026-12-26T08:27:50.881Z', '', 'Run finished');
INSERT INTO documents (id, session, seq, field, created_at, key, text) VALUES (5, 3, 1, 'requests', '2026-12-26T08:27:50.886Z', '', 'audit this');
INSERT INTO documents (id, session, seq, field, created_at, key, text) VALUES (6, 3, 5, 'answers', '2026-12-26T08:27:50.900Z', 'F1', 'Finding F1 (critical CWE-89) app/views.py:9: Search term reaches SQL. The query is built from the request. ');
INSERT INTO documents (id, session, seq, field, created_at, key, text) VALUES (7, 3, 6, 'answers', '2026-12-26T08:27:50.909Z', 'F2', 'Finding F2 (high CWE-409) unpack.py:8: Tar member escapes the upload folder. An uploaded archive''s member names are not checked. Pass filter="data".');
INSERT INTO documents (id, session, seq, field, created_at, key, text) VALUES (8, 3, 7, 'answers', '2026-12-26T08:27:50.916Z', '', 'Done.');
INSERT INTO documents (id, session, seq, field, created_at, key, text) VALUES (9, 3, 7, 'status', '2026-12-26T08:27:50.922Z', '', 'Run finished');
INSERT INTO documents (id, session, seq, field, created_at, key, text) VALUES (10, 5, 5, 'answers', '2026-12-26T08:27:51.023Z', 'F1', 'Finding F1 (high CWE-22) unpack.py:8: Tar member escapes the upload folder. An uploaded archive''s member names are not checked. Pass filter="data".');
INSERT INTO documents (id, session, seq, field, created_at, key, text) VALUES (11, 5, 6, 'answers', '2026-12-26T08:27:51.031Z', '', 'Nothing more.



PART REVIEWED');
INSERT INTO documents (id, session, seq, field, created_at, key, text) VALUES (12, 5, 7, 'status', '2026-12-26T08:27:51.035Z', '', 'Run finished');
INSERT INTO documents (id, session, seq, field, created_at, key, text) VALUES (13, 4, 3, 'answers', '2026-12-26T08:27:51.052Z', 'F1', 'Finding F1 (high CWE-22) unpack.py:8: Tar member escapes the upload folder. An uploaded archive''s member names are not checked. Pass filter="data".');
INSERT INTO documents (id, session, seq, field, created_at, key, text) VALUES (14, 4, 3, 'answers', '2026-12-26T08:27:51.052Z', '', 'Verdict on F1: confirmed. I traced it.');
INSERT INTO documents (id, session, seq, field, created_at, key, text) VALUES (15, 4, 3, 'answers', '2026-12-26T08:27:51.052Z', 'F2', 'Finding F2 (critical CWE-89) app/views.py:9: Search term reaches SQL. The query is built from the request. ');
INSERT INTO documents (id, session, seq, field, created_at, key, text) VALUES (16, 4, 3, 'answers', '2026-12-26T08:27:51.052Z', '', 'Verdict on F2: accepted. It is internal.');
INSERT INTO documents (id, session, seq, field, created_at, key, text) VALUES (17, 4, 3, 'status', '2026-12-26T08:27:51.060Z', '', 'Run finished');
CREATE VIRTUAL TABLE search USING fts5 (words, tokenize = 'porter unicode61 remove_diacritics 2');
INSERT INTO search (rowid, words) VALUES (1, 'audit this');
INSERT INTO search (rowid, words) VALUES (2, 'Finding F1 (high CWE-22) unpack.py:8: Tar member escapes the upload folder. An uploaded archive''s member names are not checked. Pass filter="data".');
INSERT INTO search (rowid, words) VALUES (3, 'Done.');
INSERT INTO search (rowid, words) VALUES (4, 'Run finished');
INSERT INTO search (rowid, words) VALUES (5, 'audit this');
INSERT INTO search (rowid, words) VALUES (6, 'Finding F1 (critical CWE-89) app/views.py:9: Search term reaches SQL. The query is built from the request. ');
INSERT INTO search (rowid, words) VALUES (7, 'Finding F2 (high CWE-409) unpack.py:8: Tar member escapes the upload folder. An uploaded archive''s member names are not checked. Pass filter="data".');
INSERT INTO search (rowid, words) VALUES (8, 'Done.');
INSERT INTO search (rowid, words) VALUES (9, 'Run finished');
INSERT INTO search (rowid, words) VALUES (10, 'Finding F1 (high CWE-22) unpack.py:8: Tar member escapes the upload folder. An uploaded archive''s member names are not checked. Pass filter="data".');
INSERT INTO search (rowid, words) VALUES (11, 'Nothing more.



PART REVIEWED');
INSERT INTO search (rowid, words) VALUES (12, 'Run finished');
INSERT INTO search (rowid, words) VALUES (13, 'Finding F1 (high CWE-22) unpack.py:8: Tar member escapes the upload folder. An uploaded archive''s member names are not checked. Pass filter="data".');
INSERT INTO search (rowid, words) VALUES (14, 'Verdict on F1: confirmed. I traced it.');
INSERT INTO search (rowid, words) VALUES (15, 'Finding F2 (critical CWE-89) app/views.py:9: Search term reaches SQL. The query is built from the request. ');
INSERT INTO search (rowid, words) VALUES (16, 'Verdict on F2: accepted. It is internal.');
INSERT INTO search (rowid, words) VALUES (17, 'Run finished');
CREATE TABLE flaws (number INTEGER PRIMARY KEY AUTOINCREMENT);
INSERT INTO flaws (number) VALUES (1);
INSERT INTO flaws (number) VALUES (2);
INSERT INTO flaws (number) VALUES (3);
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
INSERT INTO sightings (id, session, seq, label, flaw, fingerprint, path, start_line, end_line, cwe, citation) VALUES (1, 2, 5, 'F1', 1, '615bcac617a32b42c636f800a30e3ff2', 'unpack.py', 8, 8, 'CWE-22', '{"path":"unpack.py","start_line":8,"end_line":8,"quote":"        archive.extractall(folder)","occurrence":0,"agent_written":false,"checked":true,"copies":1,"revision":"","outside":false}');
INSERT INTO sightings (id, session, seq, label, flaw, fingerprint, path, start_line, end_line, cwe, citation) VALUES (2, 3, 5, 'F1', 2, '489611d2dff9f0964363bd676f39c502', 'app/views.py', 9, 9, 'CWE-89', '{"path":"app/views.py","start_line":9,"end_line":9,"quote":"    return db.execute(\"SELECT * FROM items WHERE name = ''%s''\" % request.args[\"q\"])","occurrence":0,"agent_written":false,"checked":true,"copies":1,"revision":"","outside":false}');
INSERT INTO sightings (id, session, seq, label, flaw, fingerprint, path, start_line, end_line, cwe, citation) VALUES (3, 3, 6, 'F2', 3, '4fbe9ab0f1532b129b23fefce548007a', 'unpack.py', 8, 8, 'CWE-409', '{"path":"unpack.py","start_line":8,"end_line":8,"quote":"        archive.extractall(folder)","occurrence":0,"agent_written":false,"checked":true,"copies":1,"revision":"","outside":false}');
INSERT INTO sightings (id, session, seq, label, flaw, fingerprint, path, start_line, end_line, cwe, citation) VALUES (4, 5, 5, 'F1', 1, '615bcac617a32b42c636f800a30e3ff2', 'unpack.py', 8, 8, 'CWE-22', '{"path":"unpack.py","start_line":8,"end_line":8,"quote":"        archive.extractall(folder)","occurrence":0,"agent_written":false,"checked":true,"copies":1,"revision":"","outside":false}');
INSERT INTO sightings (id, session, seq, label, flaw, fingerprint, path, start_line, end_line, cwe, citation) VALUES (5, 4, 3, 'F1', 1, '615bcac617a32b42c636f800a30e3ff2', 'unpack.py', 8, 8, 'CWE-22', '{"path":"unpack.py","start_line":8,"end_line":8,"quote":"        archive.extractall(folder)","occurrence":0,"agent_written":false,"checked":true,"copies":1,"revision":"","outside":false}');
INSERT INTO sightings (id, session, seq, label, flaw, fingerprint, path, start_line, end_line, cwe, citation) VALUES (6, 4, 3, 'F2', 2, '489611d2dff9f0964363bd676f39c502', 'app/views.py', 9, 9, 'CWE-89', '{"path":"app/views.py","start_line":9,"end_line":9,"quote":"    return db.execute(\"SELECT * FROM items WHERE name = ''%s''\" % request.args[\"q\"])","occurrence":0,"agent_written":false,"checked":true,"copies":1,"revision":"","outside":false}');
CREATE TABLE remarks (
    fact INTEGER PRIMARY KEY REFERENCES facts (id) ON DELETE CASCADE,
    sighting INTEGER NOT NULL REFERENCES sightings (id) ON DELETE CASCADE,
    original INTEGER
);
INSERT INTO remarks (fact, sighting, original) VALUES (5, 1, NULL);
INSERT INTO remarks (fact, sighting, original) VALUES (6, 1, NULL);
INSERT INTO remarks (fact, sighting, original) VALUES (9, 2, NULL);
INSERT INTO remarks (fact, sighting, original) VALUES (10, 3, NULL);
INSERT INTO remarks (fact, sighting, original) VALUES (19, 4, NULL);
INSERT INTO remarks (fact, sighting, original) VALUES (23, 5, NULL);
INSERT INTO remarks (fact, sighting, original) VALUES (24, 5, NULL);
INSERT INTO remarks (fact, sighting, original) VALUES (25, 5, NULL);
INSERT INTO remarks (fact, sighting, original) VALUES (26, 6, NULL);
INSERT INTO remarks (fact, sighting, original) VALUES (27, 6, NULL);
CREATE INDEX sessions_by_parent ON sessions (parent);
CREATE INDEX entries_as_steps ON entries (session, seq, waiting, kind, gist);
CREATE INDEX entries_by_kind ON entries (session, kind, seq);
CREATE INDEX facts_by_kind ON facts (session, kind, seq);
CREATE INDEX events_by_kind ON events (session, kind, seq);
CREATE INDEX documents_by_session ON documents (session, key);
CREATE INDEX documents_by_time ON documents (field, created_at);
CREATE TRIGGER documents_leave_search AFTER DELETE ON documents BEGIN DELETE FROM search WHERE rowid = old.id; END;
CREATE INDEX sightings_by_label ON sightings (session, label, seq, flaw);
CREATE INDEX sightings_by_flaw ON sightings (flaw);
CREATE INDEX sightings_by_fingerprint ON sightings (fingerprint);
CREATE INDEX sightings_by_place ON sightings (path, start_line);
CREATE INDEX remarks_by_sighting ON remarks (sighting, fact);
