"""Stores and exports of earlier releases open whole, and each flaw keeps its status.

Each folder here was written by the release that it is named after, driven with the scripted model of
`tests.support.api`. Only the temporary folder's path was taken out. A flaw's title says which case it is. Never
edit these files:

    store.sql       the database
    snapshots.json  the git objects and refs of its snapshots
    history.txt     the target's repository, as `git fast-export` wrote it
    target/         the target's files as they finally were
    exports/        JSONL exports of that store
    record.json     what 0.2.0 says of the store, and of each export once it is imported into an empty store

The tests use only the command line and SQLite, so that they hold however the modules are arranged.
"""

import hashlib
import io
import json
import os
import re
import sqlite3
import subprocess
import zlib
from contextlib import closing, redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

from locac_tui.cli import main

# The flaws whose status is meant to differ from the record, as {title: (new status, why)}. In both tables a key can
# also be (source, title), which holds for that source alone, such as "0.2.0/store" or "0.2.0/project".
NO_EVIDENCE = ("open", "a model's word clears nothing without checked evidence against")
LAPSED = ("open", "the code that the clearing rested on has changed")
IMPORTED = ("open", "an import only adds findings")
CHANGED = {
    "Model refuted without evidence": NO_EVIDENCE,
    "Challenge refuted without evidence": NO_EVIDENCE,
    "Scan's challenge refuted without evidence": NO_EVIDENCE,
    "Model fixed, untested": ("open", "an untested fix is a proposal"),
    "Model refuted, guard then deleted": LAPSED,
    "Auditor refuted, guard then deleted": LAPSED,
    "Auditor refuted, guard in another file then deleted": LAPSED,
    "Tested fix, guard then deleted": LAPSED,
    "Colleague refuted": IMPORTED,
    ("0.1.0/session-fork", "Forks disagree on the verdict"): IMPORTED,
    ("0.1.0/session-judged", "Auditor refuted"): IMPORTED,
    ("0.1.0/session-model", "Model refuted with evidence"): IMPORTED,
    ("0.2.0/session-fixes", "Model fixed, tested"): IMPORTED,
    ("0.2.0/session-fork", "Forks disagree on the verdict"): IMPORTED,
    ("0.2.0/project", "Open, and refuted only by a colleague"): IMPORTED,
    ("0.2.0/project", "Model refuted with evidence"): IMPORTED,
    ("0.2.0/project", "Model called it a duplicate"): IMPORTED,
    ("0.2.0/project", "Model fixed, tested"): IMPORTED,
    ("0.2.0/project", "Auditor refuted"): IMPORTED,
    ("0.2.0/project", "Auditor called it fixed"): IMPORTED,
    ("0.2.0/project", "Auditor refuted, file then renamed"): IMPORTED,
}
# The flaws of which something else is meant to differ, as {title: ({field: new value}, why)}.
NOT_LOWERED = ({"severity": "high"}, "an imported file lowers no severity")
CHANGED_FIELDS = {
    "Model lowered the severity without evidence": ({"severity": "critical"}, NO_EVIDENCE[1]),
    "Auditor refuted, file then renamed": ({"path": "new_name.py"}, "code is followed when it moves"),
    ("0.2.0/project", "Auditor accepted"): ({"reason": None}, "a verdict that is not heeded does not stand"),
    "Colleague edited the title and severity": NOT_LOWERED,
    ("0.1.0/session-judged", "Auditor edited the title and severity"): NOT_LOWERED,
    ("0.2.0/project", "Auditor edited the title and severity"): NOT_LOWERED,
}

AFTER_THE_STORES = 1_800_000_000  # a time, in seconds, later than all that these stores record
HERE = Path(__file__).parent
RELEASES = ("0.1.0", "0.2.0")
EXPORTS = [
    (release, path.stem) for release in RELEASES for path in sorted((HERE / release).glob("exports/*"))
]

FIELDS_OF_FLAW = (
    "title",
    "severity",
    "cwe",
    "path",
    "start_line",
    "end_line",
    "description",
    "impact",
    "fix",
)
FIELDS_OF_VERDICT = ("judged_by", "reason", "duplicate_of")
# The fields of a fact that hold what a person, a model or a scanner wrote.
WRITTEN = (
    "title",
    "description",
    "impact",
    "fix",
    "quote",
    "note",
    "reason",
    "message",
    "withdrawn",
    "revised_because",
)


def locac(target, *arguments):
    output = io.TextIOWrapper(io.BytesIO(), encoding="utf-8")
    errors = io.TextIOWrapper(io.BytesIO(), encoding="utf-8")
    with redirect_stdout(output), redirect_stderr(errors):
        code = main(["--cwd", str(target), *map(str, arguments)])
    output.seek(0)
    errors.seek(0)
    remarks = errors.read()
    assert code == 0, remarks
    assert not re.search("skipped|repaired", remarks), remarks
    return output.read()


def git(folder, *arguments, **options):
    subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True, **options)


def restore_target(release, folder):
    target = folder / "shop"
    target.mkdir()
    git(target, "init", "--initial-branch=main")
    git(target, "fast-import", input=(HERE / release / "history.txt").read_bytes())
    git(target, "reset")
    for path in (HERE / release / "target").iterdir():
        (target / path.stem).write_bytes(path.read_bytes())
        os.utime(target / path.stem, (AFTER_THE_STORES, AFTER_THE_STORES))
    return target


def restore_store(release, target):
    """Put the database and the snapshots where locac looks for them. Returns the database's path."""
    database = Path(re.search(r"^database +(.+?\.db)", locac(target, "config"), re.MULTILINE)[1])
    database.parent.mkdir(parents=True)
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript((HERE / release / "store.sql").read_text(encoding="utf-8"))
    restore_snapshots(release, database.parent / "snapshots" / "shadow.git")
    return database


def restore_snapshots(release, repository):
    repository.mkdir(parents=True)
    git(repository, "init", "--bare", "--object-format=sha256")
    snapshots = json.loads((HERE / release / "snapshots.json").read_text())
    for text in snapshots["objects"]:
        content = text.encode("latin-1")
        name = hashlib.sha256(content).hexdigest()
        path = repository / "objects" / name[:2] / name[2:]
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(zlib.compress(content))
    updates = "".join(f"create {ref} {name}\n" for ref, name in snapshots["refs"].items())
    git(repository, "update-ref", "--stdin", input=updates.encode())


def select(database, query):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute(query).fetchall()


def stored_entries(database):
    query = "SELECT s.id, e.seq, e.kind, e.created_at, e.content FROM entries e JOIN sessions s ON s.key = e.session"
    return set(select(database, query))


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def exported_records(text):
    """The records of an export. Those of a challenge are taken out of their wrapping."""
    return [record.get("record", record) for record in json_lines(text)]


def exported_entries(records):
    return {
        (record["seq"], record["kind"], record["time"], json.dumps(record["content"], sort_keys=True))
        for record in records
        if record["type"] == "message"
    }


def exported_facts(records):
    """All but the conversation, in which a tool call repeats the words of the fact that it made."""
    return [{name: record[name] for name in record.keys() - {"content", "meta"}} for record in records]


def written_texts(value):
    """All that was written into these facts, however deep it lies."""
    texts = set()
    if isinstance(value, list):
        for item in value:
            texts |= written_texts(item)
    elif isinstance(value, dict):
        for name, item in value.items():
            if name in WRITTEN and isinstance(item, str) and item:
                texts.add(item)
            texts |= written_texts(item)
    return texts


def exported_decisions(records):
    return {(record["time"], record["fact"]["kind"]) for record in records if record["type"] == "decision"}


def without_markup(text):
    return re.sub(r"[\\`]", "", text)


def listed_sessions(target):
    rows = [line.split(maxsplit=2) for line in locac(target, "sessions").splitlines()]
    return {session: title for session, _, title in rows}


def listed_flaws(target):
    return {flaw["id"]: flaw for flaw in json_lines(locac(target, "findings", "--json"))}


def read_record(source):
    release, name = source.split("/")
    return json.loads((HERE / release / "record.json").read_text(encoding="utf-8"))[name]


def change_in(table, source, title):
    return table.get((source, title)) or table.get(title)


def expected_fields(source, recorded):
    expected = {name: recorded[name] for name in ("id", "status", *FIELDS_OF_FLAW)}
    if change := change_in(CHANGED, source, recorded["title"]):
        expected["status"] = change[0]
    if expected["status"] == recorded["status"]:
        expected |= {name: recorded[name] for name in FIELDS_OF_VERDICT}
    if change := change_in(CHANGED_FIELDS, source, recorded["title"]):
        expected |= change[0]
    return expected


def assert_as_recorded(source, target):
    record = read_record(source)
    listed = listed_sessions(target)
    assert listed.keys() == record["sessions"].keys()
    for session, title in record["sessions"].items():
        if title.startswith("fork @"):  # A fork is listed by its boundary, and then by its name.
            assert listed[session].split()[:2] == title.split()[:2]
        else:
            assert listed[session] == title

    flaws = listed_flaws(target)
    assert flaws.keys() == {recorded["id"] for recorded in record["flaws"]}
    differences = []
    for recorded in record["flaws"]:
        flaw = flaws[recorded["id"]]
        for name, expected in expected_fields(source, recorded).items():
            if flaw[name] != expected:
                differences.append(f"{recorded['title']}: {name} is {flaw[name]!r}, not {expected!r}")
        for finder in recorded["found_by"]:
            if finder not in flaw["found_by"]:
                differences.append(f"{recorded['title']}: it is no longer found by {finder}")
    assert not differences, "\n".join(differences)

    report = locac(target, "export", "--all", "--format", "md")
    report = without_markup(report)
    reasons = [verdict["reason"] for recorded in record["flaws"] for verdict in recorded["verdicts"]]
    assert [reason for reason in reasons if without_markup(reason) not in report] == []


@pytest.mark.parametrize("release", RELEASES)
def test_a_store_opens_whole(release, tmp_path):
    target = restore_target(release, tmp_path)
    database = restore_store(release, target)
    entries = stored_entries(database)
    facts = [json.loads(data) for (data,) in select(database, "SELECT data FROM facts")]

    assert_as_recorded(f"{release}/store", target)

    assert entries - stored_entries(database) == set()
    exported = exported_records(locac(target, "export", "--all"))
    assert written_texts(facts) - written_texts(exported_facts(exported)) == set()
    assert select(database, "PRAGMA integrity_check") == [("ok",)]
    assert select(database, "PRAGMA foreign_key_check") == []


def test_a_store_keeps_each_verdict_edit_merge_split_brief_and_hand_review(tmp_path):
    target = restore_target("0.2.0", tmp_path)
    restore_store("0.2.0", target)
    before = exported_records((HERE / "0.2.0/exports/project.jsonl").read_text(encoding="utf-8"))
    after = exported_records(locac(target, "export", "--all"))
    kinds = {kind for _, kind in exported_decisions(before)}
    assert kinds == {"flawverdict", "flawedit", "flawmerge", "flawsplit", "projectbrief", "handreview"}
    assert exported_decisions(before) - exported_decisions(after) == set()


@pytest.mark.parametrize("release", RELEASES)
def test_a_stores_snapshots_still_give_the_models_patch(release, tmp_path):
    target = restore_target(release, tmp_path)
    restore_store(release, target)
    [(session, patch)] = read_record(f"{release}/store")["patches"].items()
    assert locac(target, "export", session, "--format", "patch") == patch


@pytest.mark.parametrize(("release", "name"), EXPORTS)
def test_an_export_imports_whole(release, name, tmp_path):
    target = restore_target(release, tmp_path)
    path = HERE / release / "exports" / f"{name}.jsonl"
    given = exported_records(path.read_text(encoding="utf-8"))

    locac(target, "import", path)

    assert_as_recorded(f"{release}/{name}", target)
    exported = exported_records(locac(target, "export", "--all"))
    assert exported_entries(given) - exported_entries(exported) == set()
    assert written_texts(exported_facts(given)) - written_texts(exported_facts(exported)) == set()
