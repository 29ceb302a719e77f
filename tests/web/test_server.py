"""`locac web` over plain HTTP: who gets in, what it serves, and what it leaves alone."""

import asyncio
import html
import re
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from locac_tui.config.locations import Locations
from locac_tui.config.settings_file import save_setting
from locac_tui.console.arguments import parse
from locac_tui.core import log
from locac_tui.core.errors import LocacError
from locac_tui.web.server import serve
from tests.support.api import call
from tests.support.audits import journal_of, sql_finding, tar_finding, until, write_files
from tests.web.browsing import viewer

SECRET = "hunter2-is-the-password"


def listed(answer):
    return re.findall(r'<tr id="(V\d+)"', answer.text)


def refusal(target, *arguments):
    with pytest.raises(LocacError) as raised:
        serve(parse(["web", "--cwd", str(target), *map(str, arguments)]), pytest.fail, pytest.fail)
    return str(raised.value)


def files_under(*folders):
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if not path.name.endswith("-shm")}


async def test_nothing_is_served_without_the_token_or_outside_the_rules(
    audits, locac, target, home, monkeypatch
):
    write_files(target, {"secrets/key.txt": SECRET, "../outside.txt": SECRET, "logo.png": b"\x89PNG\0\0"})
    write_files(target, {".git/config": SECRET, "late/conf.py": f"key = '{SECRET}'"})
    (target / "git").symlink_to(".git")
    (target / "out").symlink_to(target.parent / "outside.txt")
    (target / "alias").symlink_to("secrets/key.txt")
    assert locac("config", "set", "exclude", "secrets").returncode == 0
    live = await audits.new()
    await audits.calls(live, tar_finding())
    (browser := home / "browser").write_text(
        f'#!/bin/sh\necho "$1" > {home}/part; mv {home}/part {home}/opened\n'
    )
    browser.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(browser))
    with viewer(locac) as server:
        await until((home / "opened").exists)
        before, token = files_under(home, target), server.base.strip("/")
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[\w-]{32}/", server.address)

        ticket = "/" + (home / "opened").read_text().strip().rpartition("/")[2]
        assert token not in ticket and server.get(ticket).headers["location"] == server.base
        assert server.get(ticket).status == 403

        pages = [
            "",
            "flaws",
            "flaws/V1",
            "sessions",
            f"sessions/{live.info.id}",
            "coverage",
            "search",
            "report",
        ]
        for path in [*pages, "source?path=unpack.py", "version", "report.css", "static/viewer.js"]:
            let_in = server.get(path, Origin="http://elsewhere.example")
            refused = [
                server.get(f"/{path}"),
                server.get(f"/{token[:-1]}/{path}"),
                server.get(f"/{token}x/{path}"),
                server.get(f"/%ff/../{token}/{path}"),
                *(
                    server.get(path, Host=host)
                    for host in ("rebound.example", "127.0.0.1.rebound.example", "")
                ),
                *(server.get(path, method) for method in ("POST", "PUT", "DELETE", "OPTIONS")),
            ]
            assert [each.status for each in (let_in, *refused)] == [200, *[403] * 7, *[405] * 4], path
            assert not any(word in each.text for each in refused for word in ("shop", token))
            for _, headers, _ in (let_in, *refused):
                assert headers["content-security-policy"].startswith("default-src 'none';")
                assert "unsafe" not in headers["content-security-policy"]
                assert (headers["referrer-policy"], headers["cache-control"]) == ("no-referrer", "no-store")
                assert not any(name.startswith(("access-control", "set-cookie")) for name in headers)
        assert server.get(Host="localhost:9").status == 200  # as through a tunnel

        problems = {
            "source?path=secrets/key.txt": "is excluded",
            "source?path=SECRETS/key.txt": "is excluded",
            "source?path=alias": "store, so it is not shown",
            "source?path=.git/config": "can hold a token",
            "source?path=git/config": "can hold a token",
            "source?path=late": "Pick one of its files",
            "source?path=out": "outside the target",
            "source?path=../outside.txt": "outside the target",
            f"source?path={live.project.locations.database}": "outside the target",
            "source?path=logo.png": "binary file",
            "source?path=%00": "NUL",
            "source": "names no file",
            "coverage?in=secrets": "No source in scope",
            "static/..%2f..%2fcli.py": "Not Found",
            "flaws/V9": "There is no flaw V9",
            "flaws/%ff": "Give one such as V12",
            "flaws?sort=up": "Give one of severity",
            "flaws?page=-1": "Give a number",
            "sessions/zz": "No session has the id",
            "report?session=zz": "No session has the id",
            f"sessions/{live.info.id}?step=99": "There is no step",
            "compare": "takes two sessions",
            f"compare?with={live.info.id}&with={live.info.id}": "same session",
            f"search?q={'a' * 4001}": "at most 4,000",
            "nowhere": "no such page",
        }
        for path, said in problems.items():
            answer = server.get(path)
            assert answer.status in (400, 404) and said in answer.text and SECRET not in answer.text, path

        assert files_under(home, target) == before
        assert f'class="back" href="{server.base}"' in server.get("report").text

        late, version = "source?path=late/conf.py", server.get("version").text
        assert all(each in server.get(late).text for each in (SECRET, "0 of 1 line read", "not read"))
        assert server.get("coverage?in=late").status == 200
        settings = save_setting("exclude", "secrets,late")
        assert "is excluded" in server.get(late).text and server.get("coverage?in=late").status == 404
        assert server.get("version").text != version
        valid = settings.read_text()
        settings.write_text("exclude = [")
        assert all("settings are valid again" in server.get(path).text for path in (late, *pages))
        settings.write_text(valid)
        assert server.get("source?path=unpack.py").status == 200

        assert (await audits.run(live, "Still mine.")).status == "finished"
        assert f"Port {server.port} is taken" in await asyncio.to_thread(
            refusal, target, "--port", server.port
        )
        said = server.stop()
        assert token not in said and "Traceback" not in said and server.process.returncode == 130


async def test_the_lists_page_and_follow_the_store_and_the_files(audits, locac, target):
    live = await audits.new()
    plan = call("plan", steps=[{"text": "check the views", "status": "pending"}])
    audits.api.respond = "The step stays open."
    results = await audits.calls(live, tar_finding(), sql_finding(), plan)
    with viewer(locac, "--no-open") as server:
        assert listed(server.get("flaws")) == ["V2", "V1"]
        assert listed(server.get("flaws?sort=id")) == listed(server.get("flaws?sort=-place")) == ["V1", "V2"]
        assert listed(server.get("flaws?severity=high")) == listed(server.get("flaws?q=cwe-22+TAR")) == ["V1"]
        assert all("incomplete" in server.get(path).text for path in ("sessions", f"sessions/{live.info.id}"))

        # The command on a flaw's page keeps the step that found it, although that step has later calls.
        [command] = re.findall("<code>locac (fork .*?)</code>", server.get("flaws/V1").text)
        assert f"@seq {results[-1].seq} " in locac(*shlex.split(html.unescape(command)), cwd="/").stdout

        await live.project.judge(["V2"], "refuted", "The driver escapes it.")
        assert (
            listed(server.get("flaws?status=counting"))
            == listed(server.get("flaws?status=unjudged"))
            == ["V1"]
        )
        first = server.get(f"sessions/{live.info.id}?step={results[0].seq}").text
        assert f"Fork after step {results[-1].seq}<" in first and "cannot part a reply" in first
        version, flawed = server.get("version").text, (target / "unpack.py").read_text()
        assert server.get("version").text == version
        (target / "unpack.py").write_text(flawed.replace("(folder)", "(folder, filter='data')"))
        await until(lambda: server.get("version").text != version)
        assert "Changed:" in server.get("flaws/V1").text
        await live.project.judge(["V1"], "fixed", "Filtered.")
        assert listed(server.get("flaws?status=fixed")) == ["V1"]
        assert "untested" in (text := server.get("flaws").text) and "stale" not in text

        for number in range(120):
            await journal_of(live).append(log.prompt(f"word{number} " + "long " * 5_000 * (number == 7)))
        seen, path = [], f"sessions/{live.info.id}"
        while path:
            text = server.get(path).text
            seen += map(int, re.findall(r'<li id="s(\d+)"', text))
            path = "".join(re.findall(r'href="([^"]+)" data-key="]"', text)[:1])
        assert seen == list(range(live.length))
        [whole] = re.findall(r'href="([^"#]+whole=1)', server.get(f"sessions/{live.info.id}").text)
        assert server.get(html.unescape(whole)).text.count(" long") >= 5_000
        end = server.get(f"sessions/{live.info.id}?step=end").text
        assert "word119" in end and end.count('<li id="s') == 50

        database = live.project.locations.database
        database.rename(database.with_name("moved.db"))
        assert "was deleted, moved or replaced" in server.get("flaws").text
        database.with_name("moved.db").rename(database)


def test_a_store_that_cannot_be_shown_is_explained_and_left_alone(target, home, tmp_path):
    assert "no session to show yet" in refusal(target) and not list(home.rglob("*"))
    assert "There is no database at" in refusal(target, "--db", tmp_path / "none.db")
    assert "Usage: locac web" in refusal(target, "now")
    assert "from 0 to 65,535" in refusal(target, "--port", "70000")
    (database := Locations.find(str(target)).database).parent.mkdir(parents=True)
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript((Path(__file__).parents[1] / "store/release-0.1.0.sql").read_text())
    before = database.read_bytes()
    assert "Bring it up to date first: locac sessions" in refusal(target) and database.read_bytes() == before


async def test_the_first_page_masks_a_password_that_only_a_flaw_shows_to_be_one(audits, locac):
    write_files(audits.target, {"settings.py": "DEBUG = True\nPASSWORD = 'fake-horse-7'\n"})
    finder = await audits.new()
    await audits.calls(
        finder, tar_finding(path="settings.py", start_line=1, end_line=1, quote="DEBUG = True")
    )
    talker = await audits.new()
    await audits.run(talker, "It accepts fake-horse-7 from anyone.")
    with viewer(locac) as server:
        assert "It accepts [masked] from anyone." in server.get(f"sessions/{talker.info.id}").text


async def test_a_listed_flaw_is_masked_anew_once_another_shows_its_password(audits, locac):
    write_files(audits.target, {"settings.py": "DEBUG = True\nPASSWORD = 'fake-horse-7'\n"})
    finder = await audits.new()
    await audits.calls(finder, tar_finding(title="It accepts fake-horse-7"))
    with viewer(locac) as server:
        assert "It accepts fake-horse-7" in server.get("flaws").text
        await audits.calls(
            finder, tar_finding(path="settings.py", start_line=1, end_line=1, quote="DEBUG = True")
        )
        assert "It accepts [masked]" in server.get("flaws").text


async def test_the_overview_follows_decisions_and_sessions(audits, locac):
    live = await audits.new()
    await audits.calls(live, tar_finding())
    counting = re.compile(r'Flaws that count</p>\s*<p class="figure">(\d+)')
    with viewer(locac) as server:
        assert counting.findall(server.get("").text) == ["1"]
        await live.project.judge(["V1"], "refuted", "Uploads are signed.")
        assert counting.findall(text := server.get("").text) == ["0"] and "1 session<" in text
        await audits.run(await audits.new(), "Nothing.")
        assert "2 sessions<" in server.get("").text
