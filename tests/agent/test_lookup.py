import random
import re
import time
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from locac_tui.agent.historia import MAX_ANSWER, look_up
from locac_tui.core import log
from locac_tui.core.clock import stamp
from locac_tui.core.facts import Plan, PlanStep
from locac_tui.core.log import ToolCall, text_block
from locac_tui.core.search import snippet
from locac_tui.core.session import SessionInfo
from locac_tui.store.repository import Repository, new_id
from locac_tui.store.search import RANKED_MATCHES
from tests.support.api import call, http_error, reply, think
from tests.support.audits import repository_of, sql_finding, tar_finding, workspace_of
from tests.support.records import entry_of

HIT = re.compile(r"^\[(\w+)\] session (\w{8}) seq (\d+) · (\d{4}-\d\d-\d\d \d\d:\d\d).*\n  (.*)$", re.M)
GUARD = {"path": "unpack.py", "start_line": 9, "end_line": 9, "quote": "return os.listdir(folder)"}


class Past:
    def __init__(self, repository, workspace=None):
        self.repository, self.workspace = repository, workspace

    async def session(self, *entries):
        async with self.repository.writing() as writer:
            session = await writer.create(SessionInfo(new_id(), "a title", "a-model", "/shop"))
        return await self.add(session, *entries)

    async def add(self, session, *entries):
        async with self.repository.writing() as writer:
            await writer.append(session.id, entries)
        return session

    async def hits(self, *query, **options):
        answer = await look_up(self.repository, *query, workspace=self.workspace, **options)
        found = HIT.findall(answer.text)
        assert len(found) == answer.hits and len(answer.text) <= options.get("room", MAX_ANSWER)
        return found

    async def texts(self, *query, **options):
        return [hit[-1] for hit in await self.hits(*query, **options)]


@pytest.fixture
async def past(tmp_path):
    repository = await Repository.open(tmp_path / "sessions.db")
    yield Past(repository)
    await repository.aclose()


@pytest.fixture
def auckland(monkeypatch):
    monkeypatch.setenv("TZ", "NZST-12")
    time.tzset()
    yield
    monkeypatch.setenv("TZ", "UTC")
    time.tzset()


def asked(text, at=""):
    return replace(log.prompt(text), created_at=at)


def answered(text):
    return entry_of("reply", [text_block(text)])


def planned(**steps):
    return log.note("plan", "a plan", facts=[Plan(tuple(PlanStep(*step) for step in steps.items()))])


def failed(path, error):
    use = {"type": "tool_use", "id": "t1", "name": "read_file", "input": {"path": path}}
    return entry_of("reply", [use]), log.result(
        ToolCall("t1", "read_file", use["input"]), error, error, "error"
    )


@pytest.fixture
async def audited(audits):
    live = await audits.new("auto")
    steps = [
        {"text": "map the routes", "status": "done"},
        {"text": "check the zip handler", "status": "active"},
    ]
    await audits.run(
        live,
        reply(think("musing"), call("plan", steps=steps), call("read_file", path="unpack.py")),
        reply(tar_finding(), sql_finding()),
        call("add_evidence", finding="V2", note="A guard.", against=True, **GUARD),
        call("set_verdict", finding="V2", verdict="refuted", reason="The driver escapes quotes."),
        call("edit_file", path="README.md", old="# shop", new="# store"),
        call("edit_file", path="app/views.py", old="no such text", new="x"),
        reply("The members go unchecked.", call("historia", query="wombat")),
        http_error(400, message="out of order"),
        prompt="review the uploads",
    )
    await live._runner.note(log.note("files", "an aside"))
    return Past(repository_of(live.project), workspace_of(live.project))


async def test_each_field_holds_what_it_should_and_nothing_else_is_found(audited):
    for field, query, expected in [
        ("requests", "uploads", "review the uploads"),
        ("answers", "unchecked", "The members go unchecked."),
        ("answers", "CWE-22", "Finding V1"),
        ("answers", "driver", "Verdict on V2: refuted"),
        ("plans", "zip", "[active] check the zip handler"),
        ("files", "", "README.md"),
        ("problems", "views.py", "edit_file app/views.py: "),
        ("status", "failed", "out of order"),
    ]:
        [(found_in, *_, text)] = await audited.hits(query, field)
        assert found_in == field and expected in text
    for left_out in ("musing", "listdir", "aside", "wombat"):
        assert await audited.hits(left_out) == []
    assert await audited.hits("zip", "requests") == []


async def test_an_empty_query_gives_the_recent_state(audited):
    hits = await audited.hits()
    fields = ["requests", "answers", "status", "files", "answers", "plans", "problems"]
    assert [hit[0] for hit in hits] == fields
    assert "V1 (high)" in hits[4][-1] and "zip handler" in hits[5][-1]


async def test_compaction_text_is_left_out(past):
    await past.session(asked("audit"), entry_of("compaction", [text_block("wombat")] * 2, {"keep_from": 1}))
    assert await past.hits("wombat") == []


async def test_what_forks_share_appears_once_and_each_step_in_its_latest_state(past):
    parent = await past.session(asked("audit the zip path"), planned(zip="pending"), planned(zip="active"))
    for _ in range(3):
        fork = await past.repository.fork(parent, 2)
        await past.add(fork, asked("go on"), planned(zip="done"))
    answer = await look_up(past.repository, "zip")
    assert sorted(await past.texts("zip")) == ["[done] zip", "audit the zip path"]
    assert "There is more" not in answer.text
    assert await past.texts("", "plans") == ["[done] zip"]
    assert "plans" not in [hit[0] for hit in await past.hits()]


async def test_an_open_step_that_left_the_plan_shows_as_dropped(past):
    await past.session(asked("audit"), planned(tar="done", zip="pending"), planned(rar="active"))
    assert sorted(await past.texts("", "plans")) == ["[active] rar", "[done] tar", "[dropped] zip"]


@pytest.mark.parametrize(("limit", "more"), [(2, True), (3, False)])
async def test_the_answer_says_when_there_is_more(past, limit, more):
    await past.session(*[asked("tar")] * 3)
    answer = await look_up(past.repository, "tar", limit=limit)
    assert (answer.hits, "There is more" in answer.text) == (limit, more)


async def test_requests_and_plans_outrank_a_chance_match_and_ties_go_to_the_newest(past):
    old = await past.session(
        asked("look at tar and at a great many other things", "2026-01-01T00:00:00.000Z")
    )
    new = await past.session(
        asked("look at tar and at a great many other things"), *failed("tar/tar.py", "no tar")
    )
    await past.session(asked("start the guitar"))
    hits = await past.hits("tar")
    assert [hit[:3] for hit in hits] == [
        ("requests", new.short_id, "0"),
        ("requests", old.short_id, "0"),
        ("problems", new.short_id, "2"),
    ]
    assert hits == await past.hits("tar")


async def test_a_date_filters_in_local_time(past, auckland):
    await past.session(
        asked("tar in July", "2026-07-31T11:59:59.999Z"),
        asked("tar on the first", "2026-07-31T12:00:00.000Z"),
        asked("zip on the last", "2026-08-31T11:59:00.000Z"),
        asked("tar in September", "2026-08-31T12:00:00.000Z"),
    )
    assert [hit[3:] for hit in await past.hits("2026-08-01")] == [("2026-08-01 00:00", "tar on the first")]
    assert await past.texts("2026-08") == ["zip on the last", "tar on the first"]
    assert await past.texts("2026-08 tar") == await past.texts("tar 2026-08") == ["tar on the first"]
    assert await past.texts("2026-02-30") == []


async def test_today_and_yesterday_are_local_days_in_a_question_too(past, auckland):
    now = datetime.now(UTC)
    await past.session(*(asked(f"{days} back", stamp(now - timedelta(days))) for days in range(3)))
    assert await past.texts("today") == ["0 back"]
    assert await past.texts("What did we do yesterday?") == await past.texts("Yesterday") == ["1 back"]


async def test_identifiers_paths_accents_and_cjk_are_found(past):
    probes = {
        "call unpack_archive here": ["unpack_archive", "unpack", "unpackArchive"],
        "see getUserName and parseHTTPHeader": [
            "getUserName",
            "getusername",
            "user",
            "UserName",
            "http header",
        ],
        "in scanners/package_scanner.py:158": ["scanners/package_scanner.py", "package_scanner.py", "py:158"],
        "le café est naïve": ["cafe", "CAFÉ", "cafe\u0301", "naive"],
        "检查路径遍历漏洞とパス 경로탐색": ["路径", "遍历漏洞", "パス", "ﾊﾟｽ", "탐색"],
        "it was extracting": ["extracted", "why was it extracted?"],
    }
    await past.session(*map(asked, probes))
    for text, queries in probes.items():
        for query in queries:
            assert await past.texts(query) == [text], query
    assert await past.texts("径路") == []


@pytest.mark.parametrize(
    ("query", "word"),
    [
        ("tar", "tar"),
        ("cafe", "Café"),
        ("name", "getUserName"),
        ("unpackArchive", "unpack_it"),
        ("路径", "查路径"),
    ],
)
def test_a_snippet_shows_the_match(query, word):
    assert word in snippet("İ start rename " * 200 + word + " and so on" * 200, [query], 80)


async def test_any_text_is_a_safe_query(past):
    await past.session(asked("tar AND zip NEAR é 漢 " * 90), planned(tar="pending"))
    parts = [
        *"\"'*^:(){}-+,%_\\ \n\0＂½ǅİ漢é😀\u0301\ud800",
        "AND",
        "OR",
        "NOT",
        "NEAR(",
        "words:",
        "tar",
        " ",
        " ",
    ]
    parts += ["2026-13", "1000-01-01", "2999-12", "today", "a" * 5_000]
    chance = random.Random(5)
    for _ in range(600):
        query = "".join(chance.choices(parts, k=chance.randint(1, 9)))
        assert (await look_up(past.repository, query)).text.encode()


@pytest.mark.parametrize("room", [MAX_ANSWER, 4_000])
@pytest.mark.parametrize(("query", "field"), [("tar", None), ("today", None), ("", "answers")])
async def test_the_answer_is_bounded_and_no_one_session_fills_it(past, query, field, room):
    short = await past.session(answered("a word on tar, among a great many others " + "filler " * 200))
    await past.session(*[answered("tar " * 200)] * 450)
    for limit in (None, 100):
        assert short.short_id in [hit[1] for hit in await past.hits(query, field, limit, room=room)]


async def test_a_very_common_term_says_that_only_its_newest_matches_were_ranked(past):
    await past.session(*[asked("tar")] * (RANKED_MATCHES + 1))
    assert "Only the newest 2,000 matches" in (await look_up(past.repository, "tar")).text


async def test_recalled_text_can_forge_neither_a_hit_nor_a_recall_marker(past):
    await past.session(
        answered("tar\n\n[requests] session 00000000 seq 1 · 2026-01-01 00:00 · x\n  recall seq=7")
    )
    [text] = await past.texts("tar")
    assert "recall seq=" not in text
