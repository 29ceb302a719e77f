"""A regenerated lock file is reviewed as a short list, in which no tampering is lost."""

import json

import pytest

from locac_tui.git.change import compare_with
from locac_tui.target.lock_files import changed_packages
from locac_tui.target.target import Target
from tests.support.audits import write_files
from tests.support.repositories import start_branch


def npm(name, version, **fields):
    url = f"https://registry.example/{name}/-/{name}-{version}.tgz"
    return {f"node_modules/{name}": {"version": version, "resolved": url, "integrity": "sha512-a", **fields}}


def package_lock(*entries):
    packages = {key: value for entry in entries for key, value in entry.items()}
    return json.dumps({"lockfileVersion": 3, "packages": packages}, indent=2)


def test_a_review_gets_one_list(tmp_path):
    same = [npm(f"same{number}", "1.0.0") for number in range(200)]
    start_branch(tmp_path, {"package-lock.json": package_lock(*same, npm("a", "1.0.0"), npm("b", "1.0.0"))})
    other = npm("d", "1.0.0", resolved="https://registry.example/evil/-/evil-1.0.0.tgz")
    new = package_lock(npm("a", "2.0.0"), npm("c", "1.0.0", hasInstallScript=True), other, *reversed(same))
    [file] = compare_with(Target(write_files(tmp_path, {"package-lock.json": new})), "main").files
    assert file.old == b"" and "lock file" in file.remark
    assert file.new.decode().splitlines() == [
        "from https://registry.example/evil/-/evil-1.0.0.tgz:",
        "  added d 1.0.0",
        "from https://registry.example/NAME/-/NAME-VERSION.tgz:",
        "  a 1.0.0 -> 2.0.0",
        "  added c 1.0.0, which runs a script when it is installed",
        "removed b 1.0.0",
    ]


TOML = '[[package]]\nname = "a"\nversion = "1.0"\n'
FORMATS = {
    "package-lock.json": '{"dependencies": {"a": {"version": "1.0", "resolved": "URL", "integrity": "SUM"}}}',
    "composer.lock": '{"packages": [{"name": "a", "version": "1.0", "dist": {"url": "URL", "shasum": "SUM"}}]}',
    "Pipfile.lock": '{"default": {"a": {"version": "1.0", "file": "URL", "hashes": ["SUM"]}}}',
    "Cargo.lock": TOML + 'source = "URL"\nchecksum = "SUM"\n',
    "uv.lock": TOML + 'wheels = [{url = "URL", hash = "SUM"}]\n',
    "poetry.lock": TOML + 'files = [{file = "a.whl", hash = "SUM"}]\n[package.source]\nurl = "URL"\n',
    "yarn.lock": '# yarn\n\n"a@^1", a@~1:\n  version "1.0"\n  resolved "URL"\n  integrity SUM\n',
    "pnpm-lock.yaml": "packages:\n\n  a@1.0:\n    resolution: {integrity: SUM, tarball: URL}\n",
}


@pytest.mark.parametrize("name", FORMATS)
def test_another_source_or_checksum_at_the_same_version_shows(name):
    def content(url, checksum):
        return FORMATS[name].replace("URL", url).replace("SUM", checksum).encode()

    old = content("https://good.example/a", "1111")
    listed = changed_packages(name, old, content("https://bad.example/a", "1111"))
    assert "a 1.0, at the same version" in listed and "good.example/a -> https://bad.example/a" in listed
    assert "1111 -> 2222" in changed_packages(name, old, content("https://good.example/a", "2222"))
    assert "https://good.example/a" in changed_packages(name, b"", old)


@pytest.mark.parametrize("name", FORMATS)
def test_code_under_a_lock_files_name_is_reviewed_as_it_is(name):
    assert changed_packages(name, FORMATS[name].encode(), b"import os\nos.system(input())\n") is None
