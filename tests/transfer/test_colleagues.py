"""Two people exchange their projects, with and without `--trust`."""

import json

import pytest

from tests.findings.test_what_counts import APP, GUARD, WEB, edit, finding
from tests.releases.test_releases import HERE, read_record, restore_target
from tests.support.audits import write_files
from tests.support.colleagues import Person
from tests.support.repositories import start_branch


@pytest.fixture
def target(tmp_path, monkeypatch):
    root = write_files(tmp_path / "net", {"app.py": APP, "web.py": WEB})
    monkeypatch.chdir(root)
    return root


@pytest.fixture
def ada(api, target, tmp_path):
    return Person(api, tmp_path / "ada", "Ada")


@pytest.fixture
def bob(api, target, tmp_path):
    return Person(api, tmp_path / "bob", "Bob")


@pytest.fixture
def send(tmp_path):
    def send(sender, receiver, *flags):
        sender.does("export", "--all", "-o", tmp_path / "project.jsonl")
        return receiver.does("import", tmp_path / "project.jsonl", *flags).err

    return send


def judge(person, status):
    person.does("findings", "set", "V1", status, f"It is {status}.")


def standing(person):
    return [(flaw["status"], flaw["judge"]) for flaw in person.flaws()]


def test_a_trusted_verdict_counts_under_its_name_and_lapses(ada, bob, send, target):
    (target.parent / "brief.md").write_text("Hosts come from outsiders.")
    bob.audits(finding(), flags=("audit it", "--brief", "../brief.md"))
    judge(bob, "refuted")
    told = send(bob, ada)
    assert "Added 1 flaw: V1" in told and "Not taken: the verdicts that would clear V1" in told
    assert standing(ada) == [("open", None)]

    told = send(bob, ada, "--trust")
    assert "1 by Bob" in told and "its brief is now the project's" in told
    assert "V1 from critical, open to critical, refuted" in told
    assert standing(ada) == [("refuted", "Bob")]
    assert "no verdict or edit that is new" in send(bob, ada, "--trust")
    edit(target, "app.py", GUARD, "")
    assert standing(ada) == [("open", None)]


@pytest.mark.parametrize("objection", ["confirmed", "open"])
def test_where_people_disagree_the_flaw_counts_in_both_stores_until_one_gives_way(ada, bob, send, objection):
    for person, status in ((bob, objection), (ada, "accepted")):
        person.audits(finding())
        judge(person, status)
    for sender, receiver in ((bob, ada), (ada, bob)):
        assert "People disagree on V1" in send(sender, receiver, "--trust")
        [flaw] = receiver.flaws()
        assert flaw["counts"] and flaw["disputed"]
        assert f"accepted (by Ada), but Bob holds it {objection}" in flaw["note"]
    judge(bob, "accepted")
    send(bob, ada, "--trust")
    assert not ada.flaws()[0]["counts"]


def test_a_colleagues_older_confirmation_does_not_undo_a_fix(ada, bob, send):
    for person, status in ((bob, "confirmed"), (ada, "fixed")):
        person.audits(finding())
        judge(person, status)
    send(bob, ada, "--trust")
    assert standing(ada) == [("fixed", "Ada")]


def test_a_word_from_before_the_name_was_set_is_ones_own(api, ada, tmp_path):
    unnamed = Person(api, tmp_path / "ada")
    unnamed.audits(finding())
    judge(unnamed, "confirmed")
    assert "config set auditor" in unnamed("export", "--all", "--format", "triage").err
    judge(ada, "refuted")
    assert standing(ada) == [("refuted", "Ada")]


def test_a_plain_import_reopens_no_accepted_risk(ada, bob, send):
    ada.audits(finding(severity="medium"))
    judge(ada, "accepted")
    bob.audits(finding(), finding(GUARD))
    told = send(bob, ada)
    assert "Not taken: another severity for V1" in told
    flaws = {flaw["id"]: (flaw["status"], flaw["severity"]) for flaw in ada.flaws()}
    assert flaws.pop("V1") == ("accepted", "medium")
    assert list(flaws.values()) == [("open", "critical")]


def restored(api, tmp_path, source):
    release, name = source.split("/")
    target = restore_target(release, tmp_path)
    owner = Person(api, tmp_path / "owner")
    owner.does("import", HERE / release / "exports" / f"{name}.jsonl", "--trust", "--cwd", target)
    return owner, target


@pytest.mark.parametrize("source", ["0.1.0/session-judged", "0.2.0/project"])
def test_a_backup_of_an_earlier_release_keeps_its_peoples_decisions(api, tmp_path, source):
    owner, target = restored(api, tmp_path, source)
    flaws = {flaw["title"]: flaw for flaw in owner.flaws("--cwd", target)}
    recorded = read_record(f"{source[:5]}/store")["flaws"]
    decided = [each for each in recorded if each["title"].startswith("Auditor") and each["title"] in flaws]
    assert len(decided) >= 5
    differences = []
    for each in decided:
        expected = (each["status"], each["severity"])
        if "then deleted" in each["title"]:
            expected = ("open", each["severity"])
        flaw = flaws[each["title"]]
        if (flaw["status"], flaw["severity"]) != expected:
            differences.append((each["title"], expected, flaw["status"], flaw["severity"], flaw["note"]))
    assert not differences
    assert all(flaw["counts"] for title, flaw in flaws.items() if title.startswith("Colleague"))


def test_a_plain_import_does_not_raise_what_a_person_lowered(ada, bob, send, tmp_path):
    ada.audits(finding(severity="high"))
    lines = ada.does("export", "--all").out.splitlines()
    fingerprints = json.loads(lines[1])["fingerprints"]
    words = {"title": "Lowered", "description": "Hard to reach.", "impact": "", "fix": "", "judge": "Cy"}
    fact = {"kind": "flawedit", "fingerprints": fingerprints, "severity": "low", "over": "high", **words}
    lines.insert(-1, json.dumps({"type": "decision", "time": "2026-01-01T00:00:00Z", "fact": fact}))
    (tmp_path / "edited.jsonl").write_text("\n".join(lines) + "\n")
    assert "from high, open to low, open" in ada.does("import", tmp_path / "edited.jsonl", "--trust").err
    bob.audits(finding())
    send(bob, ada)
    assert [flaw["severity"] for flaw in ada.flaws()] == ["low"]
    judge(ada, "accepted")
    assert "flaw = 'high CWE-78: Lowered'" in ada.does("export", "--all", "--format", "triage").out


@pytest.mark.parametrize(("first", "status"), [("accepted", "open"), ("confirmed", "confirmed")])
def test_undoing_a_fix_brings_back_a_confirmation_and_no_dismissal(ada, target, first, status):
    ada.audits(finding())
    judge(ada, first)
    edit(target, "app.py", GUARD, f"{GUARD}    validate(host)\n")
    judge(ada, "fixed")
    (target / "app.py").write_text(APP)
    [flaw] = ada.flaws()
    assert (flaw["status"], flaw["reopened"]) == (status, True)


def test_a_fix_in_an_uncited_caller_lapses_when_it_is_undone(ada, target):
    start_branch(target, {"other.py": "def unrelated():\n    return 1\n"})
    ada.audits(finding())
    edit(target, "web.py", "    return ping(", "    refuse_shell(request.host)\n    return ping(")
    edit(target, "other.py", "1", "2")
    judge(ada, "fixed")
    edit(target, "other.py", "2", "3")
    assert standing(ada) == [("fixed", "Ada")]
    (target / "web.py").write_text(WEB)
    assert ada.flaws()[0]["reopened"]
