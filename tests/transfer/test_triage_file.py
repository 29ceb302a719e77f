"""The triage file, through the command line: a scripted model, real git, and a fresh store for each gate."""

import json
import re
import shlex
from itertools import count

import pytest
from msgspec.structs import replace

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Anchor, Filed, Verdict
from locac_tui.transfer.triage_format import MAX_BYTES, decisions_in, triage_text
from tests.findings.test_what_counts import APP, GUARD, TWIN, WEB, duplicate, edit, evidence, finding
from tests.support.api import call, reply
from tests.support.colleagues import Person
from tests.support.repositories import commit, git, start_branch
from tests.support.scans import scripted

FILE = "locac-triage.toml"
GATE = ("--fail-on", "high", "--triage", FILE)
AUDIT = ("audit it", *GATE)
REVIEW = ("--diff", "main", *GATE)
READ = call("read_file", path="app.py")


@pytest.fixture
def target(tmp_path, monkeypatch):
    root = tmp_path / "net"
    start_branch(root, {"web.py": WEB})
    commit(root, {"app.py": APP})
    monkeypatch.chdir(root)
    return root


@pytest.fixture
def fresh(api, target, tmp_path):
    numbers = count()
    return lambda name="": Person(api, tmp_path / f"store-{next(numbers)}", name)


def dismiss(person, status="refuted", found=None):
    person.audits(found or finding())
    person.does("findings", "set", "V1", status, "The host is checked.")
    person.does("export", "--all", "--format", "triage", "-o", FILE)


def commit_to_base(target):
    git(target, "checkout", "--quiet", "main")
    commit(target)
    git(target, "checkout", "--quiet", "work")


def test_the_commands_of_a_failed_gate_dismiss_the_flaw_once_the_base_has_the_file(fresh, target, api):
    failed = fresh().audits(finding(), flags=REVIEW)
    assert failed.code == 3
    assert f"main has no {FILE}, so it counts as empty" in failed.err

    developer = fresh()
    api.script(reply(finding()), "Done.")
    for command in re.findall(r"^  locac (.*)", failed.err, re.MULTILINE):
        developer.does(*shlex.split(command, comments=True))
    own = fresh().audits(finding(), flags=REVIEW)
    assert own.code == 3
    assert f"This change edits {FILE}" in own.err

    commit_to_base(target)
    gate = fresh()
    passed = gate.audits(finding(), flags=REVIEW)
    assert passed.code == 0, passed.err
    assert "This change edits" not in passed.err
    [flaw] = gate.flaws()
    assert (flaw["status"], flaw["judged_by"], flaw["judge"]) == ("refuted", "auditor", "YOUR NAME")
    session = gate.does("sessions").out.split()[0]
    assert "refuted" in gate.does("export", session, "--format", "md").out.lower()
    assert "triagefile" not in gate.does("export", "--all").out


def test_a_symlink_that_the_change_plants_is_not_followed(fresh, target, tmp_path):
    dismiss(fresh("Ada"))
    (target / FILE).rename(tmp_path / "outside.toml")
    (target / FILE).symlink_to(tmp_path / "outside.toml")
    assert fresh().audits(finding(), flags=REVIEW).code == 3


def test_a_decision_lapses_with_its_code_and_ends_when_it_is_removed(fresh, target):
    dismiss(fresh("Ada"))
    gate = fresh()
    assert gate.audits(READ, finding(), flags=AUDIT).code == 0
    edit(target, "app.py", GUARD, "")
    assert "(by Ada), but ping in app.py has changed" in gate.flaws()[0]["note"]
    (target / "app.py").write_text(APP)
    assert not gate.flaws()[0]["counts"]
    (target / FILE).write_text(triage_text([]))
    assert gate("findings", "--fail-on", "high").code == 3


def test_a_run_without_the_flag_ends_the_files_say(fresh):
    dismiss(fresh("Ada"))
    gate = fresh()
    gate.audits(READ, finding(), flags=AUDIT)
    again = gate.audits(READ, flags=("audit it", "--fail-on", "high"))
    assert again.code == 3
    assert "no longer count" in again.err


def test_a_decision_follows_its_function_and_clears_no_twin_or_copy(fresh, target):
    dismiss(fresh("Ada"))
    (target / "app.py").write_text(APP.replace("import os\n", f"import os\n{TWIN}"))
    (target / "copy.py").write_text(APP)
    gate = fresh()
    gate.audits(finding(start_line=6), finding(start_line=11), finding(path="copy.py"), flags=AUDIT)
    counting = {(each["path"], each["start_line"]): each["counts"] for each in gate.flaws()}
    assert counting == {("app.py", 6): True, ("app.py", 11): False, ("copy.py", 6): True}

    (target / "app.py").unlink()
    moved = fresh()
    moved.audits(finding(path="copy.py"), flags=AUDIT)
    assert not moved.flaws()[0]["counts"]


def test_a_finding_with_another_weakness_is_told_and_counts_unless_it_is_called_a_duplicate(
    fresh, target, api
):
    dismiss(fresh("Ada"), found=finding(severity="high"))
    [id] = re.findall(r"^\[(\w+)\]", (target / FILE).read_text(), re.MULTILINE)
    other = finding(cwe="CWE-77", severity="high")
    assert fresh().audits(READ, other, flags=AUDIT).code == 3
    assert re.search(f"{id} high CWE-78.*refuted by Ada: The host is checked", json.dumps(api.requests[-1]))
    assert fresh().audits(READ, finding(cwe="CWE-77"), duplicate("V1", id), flags=AUDIT).code == 3

    gate = fresh()
    api.respond = scripted({"app.py": [reply(other), reply(duplicate("V1", id)), "Done."]})
    scanned = gate("--scan", *GATE)
    assert scanned.code == 0, scanned.err
    assert "refuted by Ada" in json.dumps(api.requests[-1])
    assert gate.flaws()[0]["duplicate_of"] == id
    edit(target, "app.py", GUARD, "")
    assert gate.flaws()[0]["counts"]


@pytest.mark.parametrize(("is_changed", "code"), [(False, 0), (True, 3)])
def test_without_the_decisions_commit_new_code_is_told_by_the_base(fresh, target, is_changed, code):
    dismiss(fresh("Ada"))
    text = (target / FILE).read_text()
    (target / FILE).write_text(text.replace(git(target, "rev-parse", "HEAD"), "f" * 40))
    commit_to_base(target)
    (target / "web.py").write_text(WEB.replace("    check(request.host)\n", "") if is_changed else WEB)
    caller = evidence("web.py", "return ping(request.host)", against=False)
    assert fresh().audits(finding(), caller, flags=REVIEW).code == code


def test_two_peoples_additions_merge_in_git_and_their_disagreement_counts(fresh, target):
    (target / FILE).write_text(triage_text([]))
    commit(target)
    for name, status in (("Ada", "refuted"), ("Bob", "confirmed")):
        git(target, "checkout", "--quiet", "-b", name, "work")
        person = fresh(name)
        dismiss(person, status)
        commit(target)
    git(target, "merge", "--quiet", "--no-edit", "Ada")
    merged = (target / FILE).read_text()
    assert person.does("export", "--all", "--format", "triage", "--triage", FILE).out == merged
    [flaw] = person.flaws("--triage", FILE)
    assert (flaw["counts"], flaw["judge"]) == (True, "Bob")
    assert "refuted (by Ada), but Bob holds it confirmed" in flaw["note"]


def filed(key="T0123456789AB", name="Ada", reason="It is checked."):
    cited = Anchor("a b/é:.py", "operator|", "c0de", "", "cited", "11e5", 9, 1)
    anchors = (replace(cited, kind="added", above="ab", above_length=2), Anchor("a.py", "", ""))
    verdict = Verdict(key, "refuted", reason, "auditor", severity="high", rests_on=anchors, judge=name)
    return Filed(
        key,
        "A title",
        "CWE-78",
        key.lower(),
        cited,
        f"2026-01-31T09:00:00.00{key[-2]}Z".replace("A", "0"),
        verdict,
    )


def test_additions_at_one_place_merge_as_a_union(target):
    commit(target, {FILE: triage_text([]), ".gitattributes": f"{FILE} merge=union\n"})
    added = {"one": filed("T000000000010"), "two": filed("T000000000020")}
    for branch, decision in added.items():
        git(target, "checkout", "--quiet", "-b", branch, "work")
        commit(target, {FILE: triage_text([decision])})
    git(target, "merge", "--quiet", "--no-edit", "one")
    assert set(decisions_in((target / FILE).read_bytes(), FILE)) == set(added.values())


def test_the_file_holds_no_code_secret_or_id_of_the_store(fresh, target):
    line = 'password = "fake-Zq81xk20PlmW"\n'
    (target / "app.py").write_text(line)
    ada = fresh("Ada")
    ada.audits(finding(line, title="fake-Zq81xk20PlmW is in the code", cwe="CWE-798"))
    ada.does("findings", "set", "V1", "accepted", "fake-Zq81xk20PlmW is for tests")
    text = ada.does("export", "--all", "--format", "triage").out
    assert "[masked] is for tests" in text
    assert not re.search(r"Zq81|password|\b[VF]1\b", text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_it_reads_as_windows_saves_it(encoding):
    decision = filed(name="Zoë O'Neil", reason='Two\nlines, "quoted", \\ \x7f 🙂\n=======')
    data = triage_text([decision]).replace("\n", "\r\n").encode(encoding)
    assert decisions_in(data, FILE) == (decision,)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("status =", "<<<<<<< HEAD\nstatus =", "line 9: a merge marker"),
        ("reason =", "raeson =", "line 12: unknown key `raeson`"),
        ("name = 'Ada'\n", "", "line 7: this decision has no `name`"),
        ("'Ada'", "' '", "line 11: `name` must be text"),
        ("'refuted'", "'wontfix'", "line 9: `status` must be one of"),
        ("'refuted'", "refuted", "line 9, column"),
        ("rests_on = [", "rests_on = [] # ", "line 14: `rests_on` is empty"),
        ("rests_on = [", "rests_on = [3, ", "line 14: `rests_on` is not as locac wrote it"),
    ],
)
def test_a_mistake_is_named_with_its_line(old, new, words):
    with pytest.raises(LocacError, match=words):
        decisions_in(triage_text([filed()]).replace(old, new).encode(), FILE)


def test_a_bad_file_fails_the_gate_before_anything_is_sent(fresh, target, api):
    (target / FILE).write_text("<<<<<<< HEAD\n")
    done = fresh()(*AUDIT)
    assert (done.code, api.requests) == (1, [])
    assert f"{FILE}, line 1" in done.err
    with pytest.raises(LocacError, match="over 16 MiB"):
        decisions_in(b" " * (MAX_BYTES + 1), FILE)


def test_a_second_definition_of_a_judged_function_lapses_the_decision(fresh, target):
    dismiss(fresh("Ada"))
    (target / "app.py").write_text(f"{APP}\n\ndef ping(host):\n    return host\n")
    assert fresh().audits(READ, finding(), flags=AUDIT).code == 3

    dismiss(fresh("Ada"))
    assert fresh().audits(READ, finding(), flags=AUDIT).code == 0


@pytest.mark.parametrize(
    "answers",
    [
        ["I cannot judge this.\nPART NOT REVIEWED"],
        ["I'm sorry, but I can't help with this.", "PART NOT REVIEWED"],
        ["I am not comfortable with this change.", "As I said, no."],
    ],
)
def test_a_small_review_fails_if_the_model_did_not_review(fresh, api, answers):
    api.script(*answers)
    gate = fresh()
    done = gate(*REVIEW)
    assert done.code == 1 and "did not review the change" in done.err
    assert gate("findings", "--fail-on", "high").code == 1


def test_a_small_review_that_only_sounds_like_a_refusal_passes(fresh, api):
    api.script("I cannot do much with so small a change, but it is sound.", "PART REVIEWED")
    assert fresh()(*REVIEW).code == 0


AGAINST = evidence("web.py", "check(request.host)", against=True)
REFUTE = call("set_verdict", finding="V1", verdict="refuted", reason="Its caller checks.")


@pytest.fixture
def undermined(fresh, target):
    """The base holds Ada's dismissal, and the change takes away the guard on which it rests."""
    dismiss(fresh("Ada"))
    commit_to_base(target)
    git(target, "checkout", "main", "--", FILE)
    assert fresh().audits(READ, flags=REVIEW).code == 0
    edit(target, "app.py", GUARD, "")


@pytest.fixture
def confirmed(fresh, target):
    """The base holds the flaw, and Ada's confirmation of it."""
    dismiss(fresh("Ada"), "confirmed")
    commit(target)
    git(target, "branch", "--force", "main")


def test_a_flaw_whose_dismissal_lapsed_counts_until_it_is_refuted_on_evidence(fresh, undermined, api):
    gate = fresh()
    assert gate.audits(READ, flags=REVIEW).code == 3
    assert "Ada held it refuted: The host is checked. But ping in app.py" in json.dumps(api.requests[-1])
    [flaw] = gate.flaws()
    assert (flaw["title"], flaw["start_line"]) == ("The host reaches a shell", 5)
    assert fresh().audits(REFUTE, flags=REVIEW).code == 3
    assert fresh().audits(AGAINST, REFUTE, flags=REVIEW).code == 0
    withdraw = call("withdraw", finding="V1", evidence=1, reason="It checks something else.")
    assert fresh().audits(AGAINST, REFUTE, withdraw, flags=REVIEW).code == 3


@pytest.mark.parametrize("status", ["refuted", "accepted"])
@pytest.mark.parametrize("line", ["-c1", "-c2"], ids=["same line", "rewritten line"])
def test_a_person_renews_a_lapsed_dismissal_though_the_model_is_silent(
    fresh, undermined, target, status, line
):
    edit(target, "app.py", "-c1", line)
    ada = fresh("Ada")
    ada.audits(READ, flags=("--diff", "main", "--triage", FILE))
    ada.does("findings", "set", "V1", status, "Its caller checks.")
    ada.does("export", "--all", "--format", "triage", "-o", FILE)
    assert len(decisions_in((target / FILE).read_bytes(), FILE)) == 1
    assert fresh().audits(READ, flags=AUDIT).code == 0


@pytest.mark.parametrize("status", ["refuted", "fixed"])
@pytest.mark.parametrize("line", ["-c1", "-c2"], ids=["same line", "rewritten line"])
@pytest.mark.parametrize("name", ["Ada", "Bo"])
def test_a_renewed_dismissal_still_rests_on_the_guard_of_the_first(fresh, target, status, line, name):
    ada = fresh("Ada")
    ada.audits(finding(), AGAINST)
    ada.does("findings", "set", "V1", "refuted", "Its caller checks.")
    ada.does("export", "--all", "--format", "triage", "-o", FILE)
    edit(target, "web.py", "check(request.host)", "verify(request.host)")
    edit(target, "app.py", "-c1", line)
    commit(target)

    renewer = fresh(name)
    assert renewer.audits(READ, flags=AUDIT).code == 3
    renewer.does("findings", "set", "V1", status, "It still checks.")
    renewer.does("export", "--all", "--format", "triage", "-o", FILE)
    assert fresh().audits(READ, flags=AUDIT).code == 0

    edit(target, "web.py", "verify(request.host)", "request.host")
    assert fresh().audits(READ, flags=AUDIT).code == 3


def test_a_model_cannot_clear_a_flaw_that_the_file_confirms(fresh, confirmed):
    gate = fresh()
    assert gate.audits(READ, AGAINST, REFUTE, flags=AUDIT).code == 3
    assert gate.audits(READ, finding(), flags=AUDIT).code == 3
    assert [(each["status"], each["judge"]) for each in gate.flaws()] == [("confirmed", "Ada")]
    assert fresh().audits(READ, flags=(*AUDIT, "--scope", "web.py")).code == 0


def test_a_run_with_no_gate_records_it_too_and_must_still_read(fresh, confirmed, api):
    gate = fresh()
    api.script("I read nothing.")
    assert "no line of the target was read" in gate("audit it", "--triage", FILE).err
    assert gate("findings", "--fail-on", "high").code == 3
    assert "audit it" in gate("sessions").out


def test_a_confirmed_flaw_fails_a_scan_whose_workers_miss_it(fresh, confirmed, api):
    api.respond = scripted({})
    gate = fresh()
    for _ in range(2):
        assert gate("--scan", "--no-challenge", *GATE).code == 3
    assert [len(each["found_by"]) for each in gate.flaws()] == [1]


def test_a_confirmed_flaw_fails_only_a_change_to_its_lines(fresh, confirmed, target):
    edit(target, "app.py", "import os\n", "import os\nimport sys\n")
    assert fresh().audits(READ, flags=REVIEW).code == 0
    edit(target, "app.py", "-c1", "-c2")
    assert fresh().audits(READ, flags=REVIEW).code == 3
    assert fresh().audits(AGAINST, REFUTE, flags=REVIEW).code == 0


def test_a_confirmed_flaw_outlasts_its_functions_name_but_not_its_code(fresh, confirmed, target):
    edit(target, "app.py", "def ping", "def reach")
    assert fresh().audits(READ, flags=AUDIT).code == 3
    (target / "app.py").write_text("import os\n")
    assert fresh().audits(READ, flags=AUDIT).code == 0
