"""Over random histories, all that shows a flaw agrees on it, and nothing is lost or silenced."""

import json
import os
import random
import re
from collections import Counter
from contextlib import aclosing, suppress
from typing import NamedTuple

import pytest
from msgspec.structs import replace

from locac_tui.config.locations import Locations
from locac_tui.config.settings import Settings
from locac_tui.core import log
from locac_tui.core.choices import is_worse
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Evidence, Finding, Verdict
from locac_tui.findings import deciding
from locac_tui.findings.findings import Findings
from locac_tui.service.project import Project
from tests.support.audits import journal_of, workspace_of
from tests.support.standing import viewer_of

SEEDS = int(os.environ.get("LOCAC_TEST_SEEDS", "4"))
MOVES = 48
MOVES_BETWEEN_SURVEYS = 8  # Reading every report and page costs as much as many moves.
RATINGS = ("critical", "high", "low")
WEAKNESSES = ("CWE-22", "CWE-23", "CWE-89")
FILES = ("a.py", "b.py", "lib/c.py")


class Function(NamedTuple):
    name: str
    is_guarded: bool = True
    is_mended: bool = False

    def lines(self):
        """Every function has the same line for each role but `source`, so each of those has twins."""
        lines = {"head": f"def {self.name}(value):"}
        if self.is_guarded:
            lines["guard"] = "    check(value)"
        lines["source"] = f"    value = read_{self.name}(value)"
        lines["sink"] = "    run_safely(value)" if self.is_mended else "    run(value)"
        return lines


class Code:
    """The target, with a plain account of where each line is."""

    def __init__(self, root):
        self.root = root
        self.functions = {name: Function(name) for name in ("alpha", "beta", "gamma")}
        self.files = {"alpha": "a.py", "beta": "a.py", "gamma": "b.py"}
        self.comments = Counter()
        self.write()

    def write(self):
        self.places = {}
        for path in FILES:
            text = []
            for name, function in self.functions.items():
                if self.files[name] != path:
                    continue
                for role, line in function.lines().items():
                    text += ["    # A remark."] * self.comments[name, role]
                    text.append(line)
                    self.places[name, role] = (path, len(text))
                text += ["", ""]
            file = self.root / path
            file.parent.mkdir(parents=True, exist_ok=True)
            if text:
                # This function is never cited, so that each `run(value)` has a twin in its own file.
                text += [f"def idle_in_{file.stem}(value):", "    run(value)"]
                file.write_text("\n".join(text))
            else:
                file.unlink(missing_ok=True)


class Shown(NamedTuple):
    severity: str
    status: str
    place: str


def shown(flaws):
    return {flaw.id: Shown(flaw.finding.severity, flaw.status, flaw.finding.citation.place) for flaw in flaws}


def counting(flaws):
    return [flaw for flaw in flaws if flaw.counts]


def function_and_role(flaw):
    """Of the line that is shown. Its finder named them in the title, which an edit may have replaced."""
    [sighting] = [each for each in flaw.sightings if each.key == flaw.known_as[0].sighting]
    return sighting.versions[0].title.split()


class World:
    """A project, beside a plain account of what was done to it. Each public method but the checks is a move."""

    def __init__(self, project, code, chance, folder):
        self.project = project
        self.code = code
        self.chance = chance
        self.folder = folder
        self.sessions = []
        self.ids = {}  # of the flaw of each finding, by its session and label
        self.highest = 0
        self.was_split = False
        self.judged_on = {}  # the functions as they were, by the reason of each of the auditor's verdicts

    async def start(self):
        live = self.project.new_session("read-only")
        await journal_of(live).append(log.prompt("audit"))
        self.sessions.append(live)

    async def fork(self):
        live = self.chance.choice(self.sessions)
        fork = await self.project.fork(live.info, self.chance.randrange(live.length))
        self.sessions.append(fork.session)

    async def find(self):
        live = self.chance.choice(self.sessions)
        function = self.chance.choice(list(self.code.functions.values()))
        role = "source" if function.is_mended else self.chance.choice(["source", "sink", "sink"])
        findings = self._findings(live)
        cited = await self._cite(findings, function.name, role)
        severity = self.chance.choice(RATINGS)
        claim = Finding(
            "", f"{function.name} {role}", severity, cited, "Bad.", self.chance.choice(WEAKNESSES)
        )
        made = await findings.record(claim)
        await self._store(live, *made.facts)
        if not made.repeats:
            self.ids[live.info.id, made.finding.label] = None

    async def judge_as_the_model(self):
        live, finding = self._any_finding()
        author = self.chance.choice(["model", "challenge"])
        ruling = self.chance.choice(["refuted", "refuted", "refuted", "unproven", "fixed"])
        await self._maybe_give_evidence(live, finding, author)
        await self._store(
            live, Verdict(finding.label, ruling, "I read it.", author, severity=finding.severity)
        )

    async def rate_as_the_model(self):
        live, finding = self._any_finding()
        await self._maybe_give_evidence(live, finding, "model")
        rated = replace(finding, severity=self.chance.choice(RATINGS))
        await self._store(live, await self._findings(live).revise(rated, "model", "I looked again."))

    async def call_a_duplicate(self):
        live, finding = self._any_finding()
        original = self.chance.choice(list(live.state.findings))
        await self._store(live, Verdict(finding.label, "duplicate", "The same.", duplicate_of=original))

    async def judge(self):
        flaw = await self._any_flaw()
        status = self.chance.choice(["refuted", "refuted", "accepted", "fixed", "confirmed", "open"])
        reason = f"Reason {len(self.judged_on)}."
        self.judged_on[reason] = dict(self.code.functions)
        [judged] = await self.project.judge([flaw.id], status, reason)
        assert judged.status == status, "a person's word stands when it is given"

    async def edit_a_flaw(self):
        flaw = await self._any_flaw()
        edited = replace(flaw.finding, severity=self.chance.choice(RATINGS))
        await deciding.edit(self.project.register, flaw, edited)

    async def merge(self):
        await self.project.merge([(await self._any_flaw()).id], (await self._any_flaw()).id)

    async def split(self):
        await self.project.split((await self._any_flaw()).id)
        self.was_split = True

    async def change_a_function(self):
        function = self.chance.choice(list(self.code.functions.values()))
        field = self.chance.choice(["is_guarded", "is_mended"])
        self.code.functions[function.name] = function._replace(**{field: not getattr(function, field)})
        self.code.write()

    async def move_or_comment(self):
        before = await self._statuses()
        name = self.chance.choice(list(self.code.functions))
        if self.chance.random() < 0.5:
            self.code.files[name] = self.chance.choice(FILES)
        else:
            self.code.comments[name, self.chance.choice(["source", "sink"])] += 1
        self.code.write()
        assert await self._statuses() == before, "layout and moves change no status"

    async def delete(self):
        live = self.chance.choice(self.sessions)
        if len(self.sessions) == 1:
            raise LocacError("It is the last.")
        if any(each.info.parent == live.info.id for each in self.sessions):
            raise LocacError("It has forks.")
        before = [flaw for flaw in await self._flaws() if not flaw.merged]
        warned = {flaw.id for flaw in await self.project.flaws_lost_with(live.info)}
        await live.close()
        await self.project.delete(live.info)
        self.sessions.remove(live)

        after = {flaw.id: flaw for flaw in await self._flaws()}
        for flaw in before:
            left = after.get(flaw.id)
            if flaw.judged_by_a_person:
                assert left and left.judged_by_a_person, "what a person judged stays"
            if left is None or (flaw.counts and not left.counts):
                assert flaw.id in warned, "no flaw goes unannounced"
        held = await self._held()
        self.ids = {key: id for key, id in self.ids.items() if key[0] != live.info.id}
        self.ids |= {key: id for key, id in held.items() if key not in self.ids}

    async def take_in_a_colleagues_project(self):
        """Its file has findings, with whatever its model and its auditor said of them."""
        store = self.folder / f"theirs-{self.chance.random()}.db"
        file = self.folder / "theirs.jsonl"
        async with aclosing(await open_project(self.code, store)) as other:
            theirs = World(other, self.code, self.chance, self.folder)
            await theirs.start()
            for move in (theirs.find, theirs.judge_as_the_model, theirs.judge, theirs.edit_a_flaw):
                await move()
            await other.export_to("jsonl", file)

        before = counting(await self._flaws())
        [id] = (await self.project.import_any(file)).ids
        self.sessions.append(await self.project.open_session(await self.project.resolve(id), "read-only"))
        self.ids[id, "F1"] = None
        for flaw in before:
            now = await self.project.register.flaw(flaw.id)
            assert now.counts, "an import clears nothing"
            assert not is_worse(flaw.finding.severity, now.finding.severity), "an import lowers nothing"

    async def check_against_the_account(self):
        held = await self._held()
        assert held.keys() == self.ids.keys(), "no finding is lost"
        for key, id in held.items():
            is_fresh = id > self.highest
            if self.ids[key] is None:
                assert is_fresh or id in self.ids.values(), "an id is never given twice"
            elif id != self.ids[key]:
                assert is_fresh and self.was_split, "only a split changes an id"
        self.ids = held
        self.highest = max([self.highest, *held.values()])
        self.was_split = False

        for flaw in await self._flaws():
            if not flaw.merged:
                self._check_place(flaw)
            if flaw.status == "refuted":
                self._check_refutation(flaw)

    def _check_refutation(self, flaw):
        if not flaw.judged_by_a_person:
            assert any(each.against for each in flaw.evidence), "a model's refutation needs evidence"
        elif not flaw.other_claims:
            name, _ = function_and_role(flaw)
            then = self.judged_on[flaw.verdict.reason]
            assert then[name] == self.code.functions[name], "a refutation lapses with its code"

    def _check_place(self, flaw):
        name, role = function_and_role(flaw)
        assert flaw.is_gone == (role == "sink" and self.code.functions[name].is_mended), (
            "it is gone if mended"
        )
        if not flaw.is_gone:
            cited = flaw.finding.citation
            assert (cited.path, cited.start_line) == self.code.places[name, role], "it follows its own line"

    async def check_that_all_agree(self, page):
        flaws = await self._flaws()
        async with aclosing(await Project.open(self.project.locations, Settings(), read_only=True)) as fresh:
            assert await fresh.register.flaws() == flaws, "a fresh register agrees"

        live = self.chance.choice(self.sessions)
        for level in RATINGS:
            failing = [flaw.id for flaw in counting(flaws) if not is_worse(level, flaw.finding.severity)]
            for gate in (await self.project.gate(level), await live.gate(level)):
                assert [flaw.id for flaw in gate.failing] == failing, "the gate agrees"

        own = {flaw.id for flaw in (await live.flaws_by_label()).values()}
        for source, covered in ((self.project, flaws), (live, [flaw for flaw in flaws if flaw.id in own])):
            expected = shown(counting(covered))
            assert in_sarif(await exported(source, "sarif")) == expected, "SARIF agrees"
            markdown = in_markdown(await exported(source, "md"))
            assert expected.items() <= markdown.items() <= shown(covered).items(), "Markdown agrees"
            assert in_html(await exported(source, "html")) == markdown, "HTML agrees"
        assert in_html(await page("flaws")) == shown(flaws), "the viewer agrees"

        other = self.chance.choice(self.sessions)
        if other is not live:
            both = own | {flaw.id for flaw in (await other.flaws_by_label()).values()}
            expected = shown(flaw for flaw in flaws if flaw.id in both)
            compared = await live.compare(other.info)
            assert shown(pair.flaw for pair in compared.findings) == expected, "/compare agrees"
            cells = re.findall(
                r">(V\d+)</a> (\w+)", await page(f"compare?with={live.info.id}&with={other.info.id}")
            )
            assert set(cells) == {(id, each.status) for id, each in expected.items()}, "its page agrees"

    async def _maybe_give_evidence(self, live, finding, author):
        if self.chance.random() < 0.7:
            findings = self._findings(live)
            cited = await self._cite(findings, self.chance.choice(list(self.code.functions)), "head")
            against = Evidence(finding.label, "It is private.", True, cited, author=author)
            await self._store(live, await findings.checked(finding, against))

    async def _cite(self, findings, name, role):
        path, line = self.code.places[name, role]
        return await findings.cite(path, line, line, None)

    def _findings(self, live):
        return Findings(journal_of(live), workspace_of(self.project), self.project.register)

    async def _store(self, live, *facts):
        await journal_of(live).append(log.note("finding", "said", facts=list(facts)))

    async def _flaws(self):
        return await self.project.register.flaws()

    async def _statuses(self):
        return {flaw.id: (flaw.status, flaw.finding.severity) for flaw in await self._flaws()}

    async def _held(self):
        sightings = [each for flaw in await self._flaws() if not flaw.merged for each in flaw.sightings]
        held = {(each.session, each.label): each.flaw for each in sightings}
        assert len(held) == len(sightings), "a finding is in one flaw"
        return held

    async def _any_flaw(self):
        return self._one_of([flaw for flaw in await self._flaws() if not flaw.merged])

    def _any_finding(self):
        return self._one_of([(live, each) for live in self.sessions for each in live.state.findings.values()])

    def _one_of(self, choices):
        if not choices:
            raise LocacError("There is none yet.")
        return self.chance.choice(choices)


async def exported(source, format):
    return "".join([text async for text in source.export(format)])


def in_sarif(text):
    found = {}
    for result in json.loads(text)["runs"][0]["results"]:
        about = result["properties"]
        where = result["locations"][0]["physicalLocation"]
        place = f"{where['artifactLocation']['uri']}:{where['region']['startLine']}"
        found[about["flaw"]] = Shown(about["severity"], about["status"], place)
    return found


def in_markdown(text):
    return in_rows(re.findall(r"(?m)^\| \[?V\d+\b.*", text))


def in_html(text):
    rows = [re.sub("<.*?>", "", row.replace("</td>", " ")) for row in re.findall(r"(?s)<tr\b.*?</tr>", text)]
    return in_rows(row for row in rows if re.match(r"\s*V\d+\b", row))


def in_rows(rows):
    """Every table of flaws has the id, the severity, the title, the place and the status, in that order."""
    statuses = "open|confirmed|unproven|refuted|accepted|fixed|duplicate"
    pattern = rf"(?s)(V\d+)\b.*?\b({'|'.join(RATINGS)})\b.*?([\w/]+\.py:\d+).*?\b({statuses})\b"
    found = {}
    for row in rows:
        id, severity, place, status = re.search(pattern, row).groups()
        found[id] = Shown(severity, status, place)
    return found


async def open_project(code, store):
    return await Project.open(Locations.find(str(code.root), str(store)), Settings())


async def play(seed, folder):
    """Returns how often each move was made, and each status was seen."""
    chance = random.Random(seed)
    code = Code(folder / "code")
    seen = Counter()
    async with aclosing(await open_project(code, folder / "own.db")) as project:
        world = World(project, code, chance, folder)
        weights = {
            world.find: 10,
            world.start: 2,
            world.fork: 3,
            world.judge: 6,
            world.judge_as_the_model: 5,
            world.rate_as_the_model: 2,
            world.call_a_duplicate: 2,
            world.edit_a_flaw: 1,
            world.merge: 2,
            world.split: 3,
            world.change_a_function: 6,
            world.move_or_comment: 5,
            world.delete: 3,
            world.take_in_a_colleagues_project: 1,
        }
        await world.start()
        await world.find()
        async with viewer_of(project) as page:
            for number, move in enumerate(chance.choices(list(weights), list(weights.values()), k=MOVES), 1):
                print(number, move.__name__)  # A failure shows the history.
                with suppress(LocacError):  # A move that is refused must leave all in order too.
                    await move()
                    seen[move.__name__] += 1
                await world.check_against_the_account()
                if number % MOVES_BETWEEN_SURVEYS == 0:
                    await world.check_that_all_agree(page)
                seen.update({flaw.status for flaw in await project.register.flaws()})
    return seen


async def test_all_agree_and_nothing_is_lost_or_silenced(tmp_path):
    seen = Counter()
    for seed in range(SEEDS):
        print("seed", seed)
        seen += await play(seed, tmp_path / str(seed))
    assert len(seen) == 14 + 7, seen  # It made every move, and saw every status that needs no git.


async def nothing(*_):
    pass


@pytest.mark.parametrize(
    ("part", "fault", "complaint"),
    [
        ("findings.register.Register._notice_changed_code", nothing, "mended|own line|fresh register"),
        ("findings.code_today.CodeToday._holds", lambda *_: True, "lapses with its code"),
        ("reports.report.Report.standing", property(lambda report: report.flaws), "SARIF agrees"),
    ],
    ids=["a stale register", "nothing lapses", "a report with a rule of its own"],
)
async def test_it_notices_a_fault(tmp_path, monkeypatch, part, fault, complaint):
    monkeypatch.setattr(f"locac_tui.{part}", fault)
    with pytest.raises(AssertionError, match=complaint):
        for seed in range(SEEDS):
            await play(seed, tmp_path / str(seed))
