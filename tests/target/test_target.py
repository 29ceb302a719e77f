import os
from pathlib import Path

import pytest

from locac_tui.core.errors import LocacError
from locac_tui.target.files import read_text
from locac_tui.target.grep import grep
from locac_tui.target.walk import walk
from locac_tui.workspace.edits import plan_write
from locac_tui.workspace.guards import unseen_paths
from tests.target.trees import make_target

ROUTES = (read_text, walk, lambda target, path: plan_write(target, path, "x"))


def test_every_spelling_of_a_path_resolves_to_one(tmp_path):
    target = make_target(tmp_path, {"src/a.py": "", "alias": Path("src")})
    for path in ("src/a.py", "./src//a.py", "alias/a.py", "src/../src/a.py", f"{target.root}/src/a.py"):
        assert target.resolve(path) == "src/a.py"
    assert {target.resolve(path) for path in ("", ".", "src/..", str(target.root))} == {"."}
    assert target.absolute("alias/a.py") == target.root / "src/a.py"


@pytest.mark.parametrize(
    "path", ["../repo-old/a", "out/a", "dangling", "loop/../out/a", r"\x2e\x2e/repo-old/a"]
)
def test_no_path_leaves_the_target(tmp_path, path):
    (tmp_path / "repo-old").mkdir()
    (tmp_path / "repo-old/a").write_text("outside")
    target = make_target(
        tmp_path, {"out": Path("../repo-old"), "dangling": Path("../new"), "loop": Path("loop")}
    )
    for route in ROUTES:
        with pytest.raises(LocacError, match=r"outside the target|cannot be followed"):
            route(target, path)


@pytest.mark.parametrize("path", ["a\0b", r"a\x00b", "a" * 300, "a/" * 3000, "\ud800", "file/below"])
def test_an_impossible_path_is_an_error(tmp_path, path):
    target = make_target(tmp_path, {"file": ""})
    for route in (read_text, walk):
        with pytest.raises(LocacError):
            route(target, path)


@pytest.mark.parametrize(
    "path",
    [".env", ".ENV", "src/../.env", "notes", "a/b/KEY.pem", "a/secrets/x", "vault/x", "config/prod/db/url"],
)
def test_an_excluded_file_is_refused_by_every_route(tmp_path, path):
    files = {".env": "", "src/a": "", "notes": Path(".env"), "a/secrets/x": "", "vault": Path("a/secrets")}
    target = make_target(tmp_path, files, exclude=[".env", "*.pem", "secrets/", "config/prod/**"])
    for route in ROUTES:
        with pytest.raises(LocacError, match="excluded"):
            route(target, path)


def test_exclusions_reach_no_further_than_they_say(tmp_path):
    files = dict.fromkeys([".env.example", ".env.local", "vault", "a/config/prod/x", "config/prod/x"], "")
    target = make_target(tmp_path, files, exclude=[".env.*", "!.env.example", "vault/", "config/prod/**"])
    assert [file.path for file in walk(target).files] == [".env.example", "a/config/prod/x", "vault"]
    assert target.resolve("vault") == "vault"


async def test_the_store_is_not_opened_under_any_name(tmp_path):
    store = tmp_path / "store"
    store.mkdir()
    (store / "sessions.db").write_text("private")
    inside = tmp_path.resolve() / "repo/audit.db"
    target = make_target(tmp_path, {"audit.db": "private", "audit.db-wal": "private"}, never=[store, inside])
    os.link(store / "sessions.db", target.root / "linked")
    for path in ("audit.db", "audit.db-wal", "audit.db-shm", "linked"):
        for route in ROUTES:
            with pytest.raises(LocacError, match="own store"):
                route(target, path)
            with pytest.raises(LocacError, match="own store"):
                route(target.for_batch(), path)
    assert (await grep(target, "private")).matches == []
    assert [path.name for path in unseen_paths(target)[0]] == ["audit.db", "audit.db-wal", "linked"]


def test_a_target_beneath_the_store_folder_can_be_read(tmp_path):
    target = make_target(tmp_path, {"a": "text"}, never=[tmp_path])
    assert read_text(target, "a").lines == ["text"]
