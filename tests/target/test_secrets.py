"""No credential reaches the model or a report, and what is withheld is named."""

import json
import os
import random
import re

import pytest

from locac_tui.cli import main
from locac_tui.config.locations import settings_file
from locac_tui.config.settings_file import save_setting
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Lead
from locac_tui.target.target import Target
from locac_tui.target.walk import walk
from locac_tui.workspace.guards import unseen_paths
from tests.support.api import call, reply
from tests.support.audits import history_of, tar_finding, write_files
from tests.support.repositories import commit, git, start_branch
from tests.support.scans import SMALL, digest, filler, paths, role, scan, scripted
from tests.web.browsing import viewer

NAMES = [
    ".env",
    ".env.local",
    ".env.production",
    ".ENV.bak",
    "prod.env",
    ".envrc",
    "id_rsa",
    "id_ed25519",
    "id_deploy",
    "server.pem",
    "tls.key",
    "client.p12",
    "release.jks",
    ".npmrc",
    ".pypirc",
    ".netrc",
    ".git-credentials",
    ".aws/credentials",
    ".kube/config",
    "kubeconfig",
    ".docker/config.json",
    "service-account.json",
    "credentials.json",
    "secrets.yml",
    "terraform.tfstate",
    "terraform.tfstate.backup",
    ".pgpass",
    ".htpasswd",
    ".ssh/work",
    ".cargo/credentials.toml",
    "cookies.txt",
    "cypress.env.json",
    "wpa_supplicant.conf",
    "userlist.txt",
]
SOURCE = [
    ".env.example",
    ".env.sample",
    ".env.local.template",
    "example.env",
    "credentials.py",
    "secrets.ts",
    ".env.php",
    "id_generator.py",
    "id_rsa.pub",
    "keyboard.c",
    ".env/lib/site.py",
    "credentials/store.go",
    "cacert.pem",
    "secrets.md",
    "package.json",
]
MARKER = "FakeMarker"
RANDOM = f"{MARKER}0a1b2c3d4e5f"
# These are shown without their values.
SHAPES = {
    "app.yaml": f"env:\n  SENDGRID_KEY: {RANDOM}\n",
    "list.yml": "api_keys:\n" + f"  - {RANDOM}\n" * 5,
    "mcp.json": f'{{"args": ["--api-key", "{RANDOM}"]}}\n',
    "Info.plist": f"<key>API_KEY</key>\n<string>{RANDOM}</string>\n",
    "site.xml": f"<name>ConnectionPassword</name>\n<value>{RANDOM}</value>\n",
    "auth.json": f'{{"github-oauth": {{"example.org": "{MARKER}1"}}}}\n',
    ".yarnrc": f'"//example.org/:_authToken" "{MARKER}"\n',
    "jar": f"example.org\tFALSE\t/\tTRUE\t0\tsession\t{MARKER}\n",
    "env.sh": f"source base.sh\nexport MAILER={MARKER}1\n",
    "setup.sh": f"#!/bin/sh\nexport DB_PASSWORD={MARKER}\n",
    "users.csv": f'name,Password,role\n"Doe, A",{MARKER},admin\nb,"{MARKER}, too",user\n',
    "Gemfile.lock": f"GEM\n  remote: https://user:{MARKER}@example.org/\n",
    "db.ini": f"dsn = root:{MARKER}@tcp(db)/shop\n",
    "flow.yml": f"- {{name: API_TOKEN, value: {MARKER}}}\n",
    "beans.xml": f'<property name="password"><value>{MARKER}</value></property>\n',
    "plain.yml": f"password: {MARKER}\n",
    ".env.ci": f"MAILER={MARKER}\nSHA=$(git rev-parse HEAD)\n",
}
FORMATS = ("md", "html", "sarif")


def key_with(marker):
    return f"-----BEGIN PRIVATE KEY-----\n{marker:0<64}\n{'':0<64}\n-----END PRIVATE KEY-----\n"


def plant(target, seed):
    """Commit credential files on both sides of a branch, and return their paths."""
    chance = random.Random(seed)
    names = [chance.choice(["", "app/", "deploy/prod/"]) + name for name in chance.sample(NAMES, 12)]
    files = {name: f"{MARKER}{number}\n" for number, name in enumerate(names)}
    files[chance.choice(["notes.txt", "deploy/github", "app/signing.py"])] = key_with(f"{MARKER}Key")
    files["gcp.json"] = json.dumps({"type": "service_account", "private_key": key_with(f"{MARKER}Json")})
    files |= {name: SHAPES[name] for name in chance.sample(sorted(SHAPES), 5)}
    start_branch(target, {**dict.fromkeys(names[:6], f"{MARKER}Old\n"), "gone": key_with(f"{MARKER}Gone")})
    git(target, "remote", "add", "origin", f"https://{MARKER}@example.org/shop.git")
    (target / "gone").unlink()
    write_files(target, files)
    os.link(target / names[0], target / "hard.txt")
    (target / "soft.txt").symlink_to(names[1])
    commit(target, {"README.md": "# The shop\n", ".gitignore": "local_settings.py\n.svn\n"})
    write_files(target, {"local_settings.py": f"KEY = '{RANDOM}'\n", ".svn/pristine/a.svn-base": MARKER})
    return [".svn/pristine/a.svn-base", *files, "hard.txt"]


async def reports_of(source):
    return ["".join([text async for text in source.export(format)]) for format in FORMATS]


async def by_scan(audits, planted):
    audits.api.respond = scripted()
    await scan(audits)


async def by_review(audits, planted):
    live = await audits.new()
    audits.api.respond = lambda body: "Nothing found."
    await live.review(await live.change_since("main"), "/review main")
    await live.wait()


async def by_tools(audits, planted):
    calls = [call("list_files"), call("grep", pattern="Marke[r]"), call("diff", base="main"), call("history")]
    calls += [call("grep", pattern="Marke[r]", path=".git"), call("read_file", path="gone", revision="main")]
    for path in [*planted, "soft.txt", ".git/config"]:
        calls += [call("read_file", path=path), call("read_file", path=path, revision="HEAD")]
        calls += [call("grep", pattern=".", path=path), call("outline", path=path)]
    calls += [call("edit_file", path=path, old="Marker", new="x") for path in planted[:2]]
    await audits.calls(await audits.new("auto"), *calls)


async def by_commands(audits, planted):
    commands = ["grep -Rh 'Marke[r]' .", "git log -p | grep 'Marke[r]'"]
    await audits.calls(await audits.new("auto"), *(call("bash", command=each) for each in commands))


async def all_that_left(audits, way, seed):
    await way(audits, plant(audits.target, seed))
    return json.dumps(audits.api.requests) + "".join(await reports_of(await audits.project()))


WAYS = [by_scan, by_review, by_tools, by_commands]


@pytest.fixture(params=WAYS)
def way(request):
    if request.param is by_commands:
        request.getfixturevalue("needs_sandbox")
    return request.param


@pytest.mark.parametrize("seed", range(3))
async def test_no_marker_is_in_any_request_or_report(audits, way, seed):
    assert MARKER not in await all_that_left(audits, way, seed)


async def test_the_markers_are_seen_once_the_files_are_admitted(audits, way):
    await audits.project(exclude=("!*",))
    assert MARKER in await all_that_left(audits, way, 0)


def test_every_usual_name_is_withheld_and_source_is_not(tmp_path):
    code_with_key = {
        "signer.py": f'KEY = """{key_with("Fake")}"""\n',
        "run": f"#!/bin/sh\n{key_with('Fake')}",
    }
    source = {**{f"src/{name}": "x\n" for name in SOURCE}, **code_with_key}
    target = Target(write_files(tmp_path, {**dict.fromkeys(NAMES, "x\n"), **source}))
    for found in (walk(target), walk(target, names_only=True)):
        assert (found.withheld, found.excluded) == (sorted(NAMES), [])
        assert [file.path for file in found.files] == sorted(source)
    assert [path for path in [*NAMES, *source] if target.hides(path)] == NAMES
    assert set(unseen_paths(target)[0]) == {tmp_path / name for name in NAMES}


def test_a_glob_admits_one_file_and_an_excluded_one_is_not_named(tmp_path):
    write_files(tmp_path, dict.fromkeys([".env", "tests/fake.pem", "private/id_rsa", "old.key"], "x\n"))
    target = Target(tmp_path, exclude=["private/", "old.key", "!tests/*.pem"])
    assert walk(target).withheld == [".env"]
    assert target.resolve("tests/fake.pem") == "tests/fake.pem"
    assert not target.withholds("old.key") and target.hides("old.key")
    with pytest.raises(LocacError, match="is withheld"):
        target.resolve(".env")


async def leads_of(live):
    return [(lead.scanner, lead.path) for _, lead in await history_of(live).facts(Lead)]


async def test_a_scan_names_what_it_withholds_and_raises_what_is_committed(audits):
    start_branch(audits.target, {".env": "x\n"})
    write_files(audits.target, {"id_rsa": "x\n"})
    audits.api.respond = scripted()
    session = (await scan(audits)).session
    assert "Withheld as credential files: .env, id_rsa." in await digest(session)
    assert await leads_of(session) == [("locac", ".env")]
    assert await session.exit_code("low") == 0
    for report in await reports_of(session):
        assert "id_rsa" in report and ".env" in report


async def test_a_review_names_what_it_withholds_and_raises_what_is_committed(audits):
    start_branch(audits.target)
    commit(audits.target, {"payload.key": "x\n", "README.md": "# The shop\n"})
    write_files(audits.target, {".env": "x\n"})
    live = await audits.new()
    audits.api.script("Nothing found.")
    await live.review(await live.change_since("main"), "/review main")
    await live.wait()
    assert "not reviewed: .env, payload.key." in json.dumps(audits.api.requests)
    assert await leads_of(live) == [("locac", "payload.key")]
    assert await live.exit_code("low") == 0


async def test_the_file_tools_name_what_they_withhold(audits):
    write_files(audits.target, {".npmrc": "x\n"})
    results = await audits.calls(await audits.new(), call("list_files"), call("grep", pattern="x"))
    assert all("ithheld as credential files: .npmrc]" in result.text for result in results)


PASSWORD = "fake-horse-7"
SETTINGS = {"settings.py": f"DEBUG = True\nPASSWORD = '{PASSWORD}'\n"}


def finding_near_the_password(line, quote):
    words = {"title": f"Anyone can use {PASSWORD}", "description": f"Log in with {PASSWORD}."}
    return tar_finding(path="settings.py", start_line=line, end_line=line, quote=quote, **words)


@pytest.mark.parametrize(("line", "quote"), [(2, "PASSWORD ="), (1, "DEBUG = True")])
def test_a_password_near_a_finding_is_in_no_output(api, target, monkeypatch, capfd, line, quote):
    monkeypatch.chdir(write_files(target, SETTINGS))
    api.script(
        reply(call("read_file", path="settings.py")),
        reply(finding_near_the_password(line, quote)),
        f"I found {PASSWORD}.",
    )
    assert main(["audit this"]) == 0
    printed = "".join(capfd.readouterr())
    assert PASSWORD not in printed and "I found [masked]." in printed
    session = re.search(r"locac resume (\w+)", printed)[1]
    exports = [["export", what, "--format", format] for format in FORMATS for what in (session, "--all")]
    for arguments in (["findings"], ["findings", "--json"], *exports):
        assert main(arguments) == 0
        printed = "".join(capfd.readouterr())
        assert PASSWORD not in printed and "masked" in printed, arguments


async def test_the_viewer_shows_no_credential(audits, locac):
    write_files(audits.target, {**SETTINGS, ".env": MARKER})
    live = await audits.new()
    await audits.calls(
        live, call("read_file", path="settings.py"), finding_near_the_password(1, "DEBUG = True")
    )
    pages = ["", "flaws", "flaws/V1", f"sessions/{live.info.id}", "report", "source?path=settings.py"]
    with viewer(locac) as server:
        for page in [*pages, "search?q=Anyone"]:
            text = server.get(server.base + page).text
            assert "fake-horse" not in text and "masked" in text, page
        assert "can hold a token or a key" in server.get(f"{server.base}source?path=.env").text


async def test_a_new_exclude_holds_from_the_next_call(audits):
    live = await audits.new()
    [before] = await audits.calls(live, call("read_file", path="unpack.py"))
    save_setting("exclude", "unpack.py")
    read, search = await audits.calls(
        live, call("read_file", path="unpack.py"), call("grep", pattern="tarfile")
    )
    assert "tarfile" in before.text
    assert "is excluded" in read.text and "unpack.py" not in search.text


async def test_nothing_is_read_while_the_settings_are_invalid(audits):
    live = await audits.new()
    write_files(settings_file().parent, {settings_file().name: 'exclude = ["unpack.py"\n'})
    [result] = await audits.calls(live, call("read_file", path="unpack.py"))
    assert "no longer valid" in result.text


async def test_a_new_exclude_holds_for_the_parts_that_are_not_yet_sent(audits):
    write_files(audits.target, {f"{name}/code.py": filler(f"only_in_{name}") for name in "abc"})
    await audits.project(context_window=SMALL)
    respond = scripted()
    sent = []

    def exclude_after_the_first_part(body):
        if role(body) == "worker":
            sent.extend(path for path in paths(body) if path.endswith("code.py"))
            if sent:
                save_setting("exclude", "code.py")
        return respond(body)

    audits.api.respond = exclude_after_the_first_part
    await scan(audits, jobs=1)
    assert len(set(sent)) == 1
