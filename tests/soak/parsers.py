"""The five parsers as fuzz targets. Each takes a source of chance, makes an input, and checks the outcome.

A `LocacError` is a proper refusal. Any other exception is a fault.
"""

import json
from contextlib import AsyncExitStack, suppress

import msgspec
from rich.cells import cell_len

from locac_tui.agent.historia import MAX_ANSWER, look_up
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Lead
from locac_tui.core.log import text_block
from locac_tui.core.search import FIELDS
from locac_tui.core.session import parse_step
from locac_tui.core.text import valid_json, visible
from locac_tui.findings.leads import read_leads
from locac_tui.reports import markup
from locac_tui.store.repository import Repository
from locac_tui.target.target import Target
from locac_tui.ui.commands import COMMANDS, parse_command
from locac_tui.ui.transcript.entries import entry_parts
from locac_tui.ui.transcript.parts import rows_of
from locac_tui.ui.transcript.tail import Draft
from tests.findings import test_leads
from tests.support.audits import write_files
from tests.support.records import entry_of
from tests.transfer import test_distrust
from tests.transfer.sessions import Store
from tests.ui.test_render import FRAGMENTS

_ODD_TEXT = [*"\"'*^:(){}-+,%_\\/@ \n\t\0＂½²٣ǅİß漢é😀\u0301\u200d\ufe0f\ud800\x1b\x85\u2028\u202e"]
_QUERY = ["AND", "OR", "NOT", "NEAR(", "words:", "tar", "extractall", " ", " ", "today", "yesterday"]
_DATES = ["2026-13", "1000-01-01", "2999-12", "2026-02-30", "2999-12-31"]
_ODD_BYTES = [b"[", b'{"a":', b"\\", b"9", b"\xff", b"\0", b"\n", b'"', b"\xef\xbb\xbf", b"\\ud800", b"1e999"]


def text_from(pieces, chance):
    """Now and then a stretch is repeated thousands of times, which finds deep recursion and slow scans."""
    chosen = chance.choices(pieces, k=chance.randint(1, 30))
    if chance.random() < 0.1:
        at = chance.randrange(len(chosen))
        chosen.insert(at, "".join(chosen[at : at + chance.randint(1, 3)]) * chance.choice([30, 300, 5_000]))
    return "".join(chosen)


def damaged(data, chance):
    while chance.random() < 0.3:
        at = chance.randrange(len(data) + 1)
        noise = chance.choice([*_ODD_BYTES, chance.randbytes(2)]) * chance.choice([0, 1, 1, 5_000, 100_000])
        data = data[:at] + noise + data[at + chance.choice([0, 1, 50]) :]
    return data


class Parsers(AsyncExitStack):
    NAMES = ("jsonl", "sarif", "commands", "historia", "markdown")

    async def prepare(self, folder):
        repository = await Repository.open(folder / "store" / "sessions.db")
        self.push_async_callback(repository.aclose)
        self._folder, self._store = folder, Store(repository, folder)
        session = await self._store.audit()
        exports = [await self._store.export(each) for each in (session, await repository.fork(session, 6))]
        self._sessions = [test_distrust.SIR_BONE, *(list(map(json.loads, lines)) for lines in exports)]
        shop = write_files(folder / "shop", dict.fromkeys(test_leads.FILES, "x = 1\n"))
        self._target = Target(shop, skip=["vendor"], exclude=[".env"])

    async def jsonl(self, chance):
        lines = test_distrust.mutate(chance.choice(self._sessions), chance)
        with suppress(LocacError):
            session = (await self._store.load(damaged("\n".join(lines).encode() + b"\n", chance))).session
            await self._store.assert_sendable(session)
            for entry in await self._store.entries(session):
                _check_rows(entry_parts(entry, expanded=True), 80)

    async def sarif(self, chance):
        rule = {"id": "r", "properties": {"tags": ["cwe-1"], "security-severity": "5"}}
        scan = test_leads.log(
            test_leads.result({"uri": "web.py", "uriBaseId": "SRC"}, rule={"index": 0}),
            test_leads.result({"index": 0}, message={"id": "m", "arguments": ["a"]}, ruleIndex=0),
            test_leads.result(text_from([*_ODD_TEXT, "file://", "..", "app/", "%2e", "web.py"], chance)),
            rules=[{**rule, "messageStrings": {"m": {"text": text_from(["{0}", "{", "}", "1"], chance)}}}],
            artifacts=[{"location": {"uri": "setup.py"}}],
            originalUriBaseIds={"SRC": {"uri": "app/", "uriBaseId": "SRC"}},
        )
        for holder, key in chance.sample(list(test_leads.slots(scan)), chance.randrange(4)):
            holder[key] = chance.choice([*test_distrust.ODD, text_from(_ODD_TEXT, chance)])
        (path := self._folder / "scan.sarif").write_bytes(damaged(json.dumps(scan).encode(), chance))
        with suppress(LocacError):
            for lead in read_leads(path, self._target).leads:
                assert msgspec.convert(valid_json(msgspec.to_builtins(lead)), Lead) == lead

    async def commands(self, chance):
        name = chance.choice([*COMMANDS, text_from([*"forkFORKßİ漢"], chance), ""])
        rest = text_from([*_ODD_TEXT, *COMMANDS, "1", "9", "start"], chance)
        try:
            if parsed := parse_command(f"/{name}{chance.choice(['', ' ', ' '])}{chance.choice([rest, ''])}"):
                command, argument = parsed
                assert COMMANDS[command.name] is command
                assert command.arguments if argument else not command.needs_argument
                assert -1 <= parse_step(argument, 50) < 50
        except LocacError as error:
            assert len(str(error)) < 1_000

    async def historia(self, chance):
        query = text_from(_ODD_TEXT + _QUERY + _DATES, chance)
        answer = await look_up(self._store.repository, query, chance.choice([None, *FIELDS]))
        assert answer.text.encode() and len(answer.text) <= MAX_ANSWER

    async def markdown(self, chance):
        source = text_from(FRAGMENTS + chance.choice([[], _ODD_TEXT]), chance)
        parts = entry_parts(entry_of("reply", [text_block(source)]), expanded=False)
        drawn = _check_rows(parts, chance.randint(12, 120))
        assert drawn.count("Q") >= source.count("Q"), "words were lost"
        draft, size = Draft(), chance.randint(1, 9) + len(source) // 8
        for at in range(0, len(source), size):
            draft.add("text", source[at : at + size])
            draft.parts()
        assert draft.parts() == parts, "the streamed reply differs from the stored one"
        for exported in (markup.prose(source), markup.inline(source), markup.code_block(source)):
            assert visible(exported) == exported, "a control character reached a report"


def _check_rows(parts, width):
    texts = [row.text for part in parts for row in rows_of(part, width)]
    for text in texts:
        assert visible(text) == text and "\t" not in text and "\n" not in text, f"unsafe: {text!r}"
        assert cell_len(text) <= width, f"wider than {width}: {text!r}"
    return "".join(texts)
