"""Reads the triage file from the disk or from a review's base, and writes the project's decisions as one."""

import asyncio
import os
import stat
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from locac_tui.core import log
from locac_tui.core.choices import Severity, worst_of
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Anchor, Filed, Finding, FlawEdit, FlawVerdict, TriageFile, Verdict
from locac_tui.core.flaw import Decided, Flaw
from locac_tui.core.text import one_line, plural
from locac_tui.findings.filed import NO_FILE
from locac_tui.findings.grounds import Grounds
from locac_tui.findings.masking import Masker
from locac_tui.findings.people import last_of_each_person
from locac_tui.findings.register import Register
from locac_tui.git.head import repository_root
from locac_tui.git.objects import Commit
from locac_tui.git.repository import Repository, open_repository
from locac_tui.system.named_files import NoSuchFile, read_named
from locac_tui.target.files import digest
from locac_tui.target.target import Target
from locac_tui.transfer.triage_format import MAX_BYTES, decisions_in, triage_text

Teller = Callable[[str], None]


async def use_triage(register: Register, name: str, base: str, tell: Teller, *, is_run: bool) -> None:
    """A run leaves its file, or the lack of one, with the store, so that a later report agrees with its exit code.

    Any other command goes by that, unless it names a file. A file on the disk is then read again.
    """
    last = await register.repository.project_log.last_triage() or NO_FILE
    if name:
        file = await asyncio.to_thread(read_triage, register.code.target, name, base, tell)
    elif is_run:
        file = NO_FILE
        if last.decisions:
            tell(f"The decisions in {last.name} no longer count, since this run has no --triage.")
    elif last.path:
        file = await asyncio.to_thread(read_triage, register.code.target, last.path, "", tell)
    else:
        return
    register.use_triage(file)
    if is_run and file != last:
        async with register.repository.writing() as writer:
            note = log.note("triage", f"The triage file is {file.name or 'none'}", facts=[file])
            await register.repository.project_log.append(writer, note)


def read_triage(target: Target, name: str, base: str, tell: Teller) -> TriageFile:
    if not base:
        return _from_disk(name, tell)
    with open_repository(target) as repository:
        shared = repository.merge_base(base)
        names = _names_in_repository(Path(os.fsdecode(repository_root(target.root))), name)
        if names is None:
            return replace(_from_disk(name, tell), base=shared.id)
        data = _in_commit(repository, repository.resolve(base), names, name)
        if _is_edited(name, _in_commit(repository, shared, names, name)):
            tell(f"This change edits {name}. That has no effect here: the file is read from {base}.")
    if data is None:
        tell(f"{base} has no {name}, so it counts as empty.")
        return TriageFile(name, base=shared.id)
    decisions = decisions_in(data, f"{name} in {base}")
    tell(f"{name} in {base} has {plural(len(decisions), 'decision')}.")
    return TriageFile(name, decisions, base=shared.id)


def _from_disk(name: str, tell: Teller) -> TriageFile:
    try:
        data = _read(name)
    except NoSuchFile:
        tell(f"There is no {name}, so it counts as empty.")
        return TriageFile(name)
    path = os.path.abspath(os.path.expanduser(name))
    can_be_read_again = os.path.isfile(path) and not path.startswith("/dev/")
    return TriageFile(name, decisions_in(data, name), path if can_be_read_again else "")


def _read(name: str) -> bytes:
    return read_named(name, MAX_BYTES, "triage file")


def _names_in_repository(root: Path, name: str) -> list[bytes] | None:
    """No symlink is followed once the path is in the repository, since the change may have planted it."""
    root = root.resolve()
    path = Path(os.path.abspath(os.path.expanduser(name)))
    for start in [*reversed(path.parents), path]:
        real = Path(os.path.realpath(start))
        if real.is_relative_to(root):
            return [os.fsencode(part) for part in (real.relative_to(root) / path.relative_to(start)).parts]
    return None


def _in_commit(repository: Repository, commit: Commit, names: list[bytes], name: str) -> bytes | None:
    entry = repository.entry_at(commit, names)
    if entry is None:
        return None
    if not stat.S_ISREG(entry.mode):
        raise LocacError(f"{name} is a folder, symlink or submodule in commit {commit.id[:12]}. Name a file.")
    return repository.objects.blob(entry.id)


def _is_edited(name: str, before: bytes | None) -> bool:
    path = os.path.expanduser(name)
    if before is None or not os.path.isfile(path):
        return os.path.lexists(path) or before is not None
    try:
        now = _read(name)
    except LocacError:
        return True
    return now.replace(b"\r\n", b"\n") != before.replace(b"\r\n", b"\n")


async def exported_triage(register: Register) -> str:
    """Each person's last verdict on each flaw, with the decisions of the triage file in use."""
    flaws = [flaw for flaw in await register.flaws() if not flaw.merged]
    words = [(flaw, *word) for flaw in flaws for word in _last_words(flaw)]
    grounds = await Grounds.of(register.code, [finding for _, finding, _ in words])
    masker = Masker()
    masker.learn([flaw for flaw, _, _ in words])

    decisions = {each.key: each for each in register.filed.file.decisions}
    for flaw, finding, decided in words:
        assert isinstance(decided.fact, FlawVerdict)
        verdict = _signed(decided.fact.verdict, flaw, register.auditor)
        key = "T" + digest(f"{finding.fingerprint} {verdict.judge.casefold()}")[:12].upper()
        if key in decisions and decisions[key].time >= decided.time:
            continue
        verdict = replace(
            verdict, reason=masker.mask(verdict.reason), severity=_severity_seen(flaw, decided, verdict)
        )
        title = one_line(masker.mask(flaw.finding.title), 200)
        cited = _cited_when_judged(finding, verdict, grounds)
        decisions[key] = Filed(key, title, finding.cwe, finding.fingerprint, cited, decided.time, verdict)
    return triage_text(decisions.values())


def _last_words(flaw: Flaw) -> list[tuple[Finding, Decided]]:
    """Those in the project's own log, for each place and weakness under which the flaw was reported."""
    words = []
    for sighting in {each.latest.fingerprint: each for each in reversed(flaw.sightings)}.values():
        given = [
            each
            for each in flaw.decisions
            if isinstance(each.fact, FlawVerdict)
            and not each.fact.verdict.imported
            and not sighting.fingerprints.isdisjoint(each.fact.fingerprints)
        ]
        words += [(sighting.latest, each) for each in last_of_each_person(given) if each.order > 0]
    return words


def _signed(verdict: Verdict, flaw: Flaw, auditor: str) -> Verdict:
    if not (verdict.judge or auditor):
        raise LocacError(
            f"The decision on {flaw.id} has no name, and a triage file needs one. "
            'Set yours: locac config set auditor "YOUR NAME"'
        )
    return replace(verdict, judge=verdict.judge or auditor)


def _severity_seen(flaw: Flaw, decided: Decided, verdict: Verdict) -> Severity:
    """The file holds no edits, so a fresh store has the finders' rating. The person saw that before lowering it."""
    edits = [
        each.fact for each in flaw.decisions if isinstance(each.fact, FlawEdit) and each.time <= decided.time
    ]
    seen = [edit.over for edit in edits if edit.over and not edit.imported]
    return worst_of([verdict.severity or flaw.worst_severity, *seen])


def _cited_when_judged(finding: Finding, verdict: Verdict, grounds: Grounds) -> Anchor | None:
    today = grounds.site_today(finding)
    if today and any(each.code == today.anchor.code for each in verdict.rests_on):
        return today.anchor
    site = finding.site or today
    return site.anchor if site else None
