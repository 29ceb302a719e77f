import json

import pytest

from locac_tui.target.dependencies import MAX_PACKAGES, advice_on_dependencies, dependencies_for_model
from locac_tui.target.target import Target
from tests.support.audits import write_files


def npm_lock(*names):
    return json.dumps({"packages": {f"node_modules/{name}": {"version": "1.2.3"} for name in names}})


@pytest.mark.parametrize(
    ("name", "lock", "code", "told"),
    [
        (
            "package-lock.json",
            npm_lock("@a/b", "c", "d"),
            "import x from '@a/b/y'\nrequire(\"c\")",
            "@a/b 1.2.3, c 1.2.3",
        ),
        ("uv.lock", '[[package]]\nname = "a-b"\nversion = "2"\n', "from a_b.c import d", "a-b 2"),
        ("requirements.txt", "\ufeffFlask[async]==3.0\r\nsix==1\r\n", "import flask", "Flask 3.0"),
        ("Cargo.lock", '[[package]]\nname = "zip"\nversion = "0.5"\n', "use zip::read;", "zip 0.5"),
        (
            "go.mod",
            "require (\n\texample.com/a v1.2.0\n)\n",
            'import (\n\t"example.com/a/b"\n)',
            "example.com/a v1.2.0",
        ),
        ("Gemfile.lock", "GEM\n  specs:\n    rack (2.2.3)\n", "require 'rack/utils'", "rack 2.2.3"),
    ],
)
def test_only_what_the_code_imports_is_told(tmp_path, name, lock, code, told):
    write_files(tmp_path, {f"app/{name}": lock, "app/src/code": code})
    assert f"Locked in app/{name}: {told}\n" in dependencies_for_model(Target(tmp_path), ["app/src/code"])


def test_the_list_is_bounded(tmp_path):
    names = [f"package{number}" for number in range(500)]
    code = "".join(f"require('{name}')\n" for name in names)
    write_files(tmp_path, {"package-lock.json": npm_lock(*names), "a.js": code})
    told = dependencies_for_model(Target(tmp_path), ["a.js"])
    assert told.count("1.2.3") == MAX_PACKAGES and len(told) < 1_000


def test_what_is_excluded_or_damaged_is_not_told(tmp_path):
    files = {
        "package-lock.json": npm_lock("c"),
        "yarn.lock": "a: &b",
        "node_modules/c/i.js": "",
        "a.js": "require('c')",
    }
    write_files(tmp_path, files)
    target = Target(tmp_path, exclude=["package-lock.json", "node_modules"])
    assert dependencies_for_model(target, ["a.js"]) == ""
    assert "No dependency's source" in advice_on_dependencies(target, ["a.js"])
