"""Over random histories, ids never change, and no finding is lost or silenced by a near match."""

import random
from collections import Counter
from contextlib import suppress

from locac_tui.config.locations import Locations
from locac_tui.config.settings import Settings
from locac_tui.domain import log
from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Finding, Verdict
from locac_tui.findings.findings import Findings
from locac_tui.service.project import Project
from tests.support.audits import journal_of, workspace_of

HISTORIES, MOVES = 20, 30
LINES = (1, 2, 4, 12, 14, 30)
WEAKNESSES = ("CWE-22", "CWE-23", "CWE-89", "")


class World:
    """A project, beside a plain account of what was done to it."""

    def __init__(self, project, chance, folder):
        self.project, self.chance, self.folder = project, chance, folder
        self.sessions = []
        self.ids = {}  # by (session, label) of each finding that a session recorded itself
        self.fingerprints = {}  # by the same key
        self.highest, self.last_claim = 0, None
        self.may_be_dismissed = set()  # the fingerprints on which somebody really passed such a verdict
        self.parted = set()  # the ids that the last move split

    async def start(self):
        self.sessions.append(live := self.project.new_session("read-only"))
        await journal_of(live).append(log.prompt("audit"))

    async def find(self, claim=None):
        live = self.chance.choice(self.sessions)
        line, cwe = self.last_claim = claim or (self.chance.choice(LINES), self.chance.choice(WEAKNESSES))
        findings = Findings(journal_of(live), workspace_of(self.project))
        cited = await findings.cite("code.py", line, line, f"run({line})")
        made = await findings.record(Finding("", f"At {line}", "high", cited, "Bad.", cwe))
        await journal_of(live).append(log.note("finding", "found", facts=made.facts))
        if not made.admission.repeats:
            self.fingerprints[live.info.id, made.finding.label] = made.finding.fingerprint

    async def refute_as_the_model(self):
        live = self.chance.choice(self.sessions)
        if live.state.findings:
            finding = self.chance.choice(list(live.state.findings.values()))
            self.may_be_dismissed.add(finding.fingerprint)
            await journal_of(live).append(
                log.note("verdict", "no", facts=[Verdict(finding.label, "refuted", "No.")])
            )

    async def fork(self):
        live = self.chance.choice(self.sessions)
        self.sessions.append((await self.project.fork(live.info, self.chance.randrange(live.length))).session)

    async def judge(self):
        status = self.chance.choice(["refuted", "accepted", "confirmed", "open"])
        [flaw] = await self.project.register.judge([self._any_id()], status, "I say so.")
        if status in ("refuted", "accepted"):
            self.may_be_dismissed |= {self.fingerprints[each.session, each.label] for each in flaw.sightings}

    async def merge(self):
        await self.project.register.merge([self._any_id()], self._any_id())

    async def split(self):
        self.parted = {(await self.project.register.split(self._any_id()))[0]}

    async def delete(self):
        live = self.chance.choice(self.sessions)
        if len(self.sessions) > 1 and all(each.info.parent != live.info.id for each in self.sessions):
            before = {flaw.id for flaw in await self.project.register.flaws() if not flaw.duplicate_of}
            warned = {flaw.id for flaw in await self.project.flaws_going_with(live.info)}
            await live.close()
            await self.project.delete(live.info)
            self.sessions.remove(live)
            lost = {key for key in self.fingerprints if key[0] == live.info.id}
            self.fingerprints = {key: value for key, value in self.fingerprints.items() if key not in lost}
            self.ids = {key: value for key, value in self.ids.items() if key not in lost}
            assert before - set(self.ids.values()) <= warned <= before

    async def take_in_a_colleagues_session(self):
        """Its file claims that an auditor refuted a finding."""
        other = await Project.open(
            Locations.find(str(self.project.locations.target), str(self.folder / "other.db")), Settings()
        )
        try:
            theirs = World(other, self.chance, self.folder)
            await theirs.start()
            await theirs.find(self.chance.choice([self.last_claim, None]))
            [live] = theirs.sessions
            if refuted := self.chance.random() < 0.5:
                claim = Verdict("F1", "refuted", "Trust me.", "auditor")
                await journal_of(live).append(log.note("verdict", "no", facts=[claim]))
            await live.export_to("jsonl", self.folder / "theirs.jsonl")
        finally:
            await other.aclose()
        counting = await self._counting()
        info = (await self.project.import_file(self.folder / "theirs.jsonl")).session
        self.sessions.append(await self.project.open_session(info, "read-only"))
        self.fingerprints[info.id, "F1"] = fingerprint = live.state.findings["F1"].fingerprint
        self.may_be_dismissed |= {fingerprint} if refuted else set()
        assert counting <= await self._counting()

    async def check(self):
        flaws = {flaw.number: flaw for flaw in await self.project.register.flaws()}
        in_full = await self.project.register.flaws(in_full=True)  # this way takes no short cut
        assert [flaw.case for flaw in flaws.values()] == [flaw.case for flaw in in_full]
        groups = [flaw for flaw in flaws.values() if not flaw.duplicate_of]
        held = [(each.session, each.label) for flaw in groups for each in flaw.sightings]
        assert sorted(held) == sorted(self.fingerprints)
        highest = self.highest
        for flaw in groups:
            for each in flaw.sightings:
                key, id = (each.session, each.label), f"V{each.flaw}"
                if self.ids.get(key) != id:
                    is_fresh = each.flaw > highest
                    assert (is_fresh and self.ids[key] in self.parted) if key in self.ids else True
                    assert is_fresh or id in self.ids.values()
                self.ids[key], self.highest = id, max(self.highest, each.flaw)
                assert flaw.case.counts or self.fingerprints[key] in self.may_be_dismissed
        assert len({(self.fingerprints[key], id) for key, id in self.ids.items()}) == len(
            set(self.fingerprints.values())
        )
        self.parted = set()
        live = self.chance.choice(self.sessions)
        await live.catch_up_with_register()
        for case in live.state.cases():
            assert case.counts or case.finding.fingerprint in self.may_be_dismissed
        return groups

    async def _counting(self):
        return {flaw.id for flaw in await self.project.register.flaws() if flaw.case.counts}

    def _any_id(self):
        return f"V{self.chance.randint(1, self.highest + 1)}"


async def test_ids_last_and_nothing_is_lost_or_silenced(target, tmp_path):
    (target / "code.py").write_text("".join(f"run({line})\n" for line in range(1, 31)))
    seen = Counter()
    for seed in range(HISTORIES):
        (folder := tmp_path / str(seed)).mkdir()
        project = await Project.open(Locations.find(str(target), str(folder / "own.db")), Settings())
        world = World(project, chance := random.Random(seed), folder)
        moves = {
            world.find: 10,
            world.start: 2,
            world.fork: 2,
            world.judge: 4,
            world.merge: 2,
            world.split: 3,
        }
        moves |= {world.delete: 2, world.refute_as_the_model: 2, world.take_in_a_colleagues_session: 1}
        try:
            await world.start()
            for move in chance.choices(list(moves), list(moves.values()), k=MOVES):
                with suppress(*[LocacError] * (move in (world.judge, world.merge, world.split))):
                    await move()
                    seen[move.__name__] += 1
                groups = await world.check()
                seen["hints"] += any(flaw.hint for flaw in groups)
                seen["dismissed"] += any(not flaw.case.counts for flaw in groups)
        finally:
            await project.aclose()
    assert len(seen) == 11 and min(seen.values()) > 5, seen
