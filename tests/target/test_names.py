"""A name is taken as the user or the model means it."""

from unicodedata import normalize

import pytest

from locac_tui.config.settings_file import load_settings, save_setting
from locac_tui.core.errors import LocacError
from locac_tui.core.paths import split_place
from locac_tui.target.files import read_text
from locac_tui.target.target import Target
from locac_tui.target.walk import walk
from locac_tui.workspace.edits import apply, plan_write
from locac_tui.workspace.guards import unseen_paths
from tests.target.trees import make_target

NFD = normalize("NFD", "résumé")
SPELLINGS = [
    *(
        (name, name)
        for name in (
            "app/[tenant]/keys.ts",
            "app/[[...slug]]/[user-id].ts",
            "[a]/[b]/[c]/[d]/[e]/k",
            "app/(auth)/{a,b}/k.ts",
            "{{name}}/a,b.txt",
            "a[/k",
        )
    ),
    ("app/[tenant]/*.ts", "app/[tenant]/keys.ts"),
    ("app/[tenant]/**", "app/[tenant]/a/keys.ts"),
    ("app/[tenant]/key[0-9].{ts,js}", "app/[tenant]/key1.ts"),
    ("{a,b}/*.{ts,js}", "{a,b}/k.ts"),
    (r"app/\[tenant\]/keys.ts", "app/[tenant]/keys.ts"),
    ("app/[[]tenant]/keys.ts", "app/[tenant]/keys.ts"),
    (r".\app\[tenant]\keys.ts", "app/[tenant]/keys.ts"),
    (r"\!keys", "!keys"),
    ("résumé/*.py", f"{NFD}/a.py"),
    (f"{NFD}.py", "résumé.py"),
    ("*.bin, *.dat", "a/b.dat"),
    ("/app/k", "app/k"),
    ("./app/k", "app/k"),
    ("ROOT/app/k", "app/k"),
    ("app/**.dat", "app/a/b.dat"),
]


def paths(listing):
    return [file.path for file in listing.files]


@pytest.mark.parametrize(("rule", "name"), [*SPELLINGS, ("!keys", "!keys")])
def test_exclude_hides_what_it_spells(tmp_path, rule, name):
    rule = rule.replace("ROOT", f"{tmp_path.resolve()}/repo")
    target = make_target(tmp_path, {name: "secret", "other": ""}, exclude=[rule])
    assert paths(walk(target)) == ["other"]
    assert target.hides(name) and any(map((target.root / name).is_relative_to, unseen_paths(target)[0]))
    with pytest.raises(LocacError, match="excluded"):
        read_text(target, name)


@pytest.mark.parametrize(("glob", "name"), SPELLINGS)
def test_a_tools_glob_finds_what_it_spells(tmp_path, glob, name):
    target = make_target(tmp_path, {name: "", "other": ""})
    assert paths(walk(target, glob=glob.replace("ROOT", str(target.root)))) == [name]


def test_a_list_of_globs_can_leave_some_out(tmp_path):
    target = make_target(tmp_path, dict.fromkeys(["a.py", "b.js", "c.go", "test_a.py"], ""))
    assert paths(walk(target, glob="*.py,*.js,!test_*")) == ["a.py", "b.js"]


def test_skip_takes_names_as_they_are_spelled(tmp_path):
    root = make_target(tmp_path, dict.fromkeys([f"{NFD}/a", "[id]/a", "i/a", "x.egg-info/a"], "")).root
    assert paths(walk(Target(root, skip=["résumé", "[id]", "*.egg-info"]))) == ["i/a"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[tenant]/keys.ts", ("[tenant]/keys.ts",)),
        ("[id]", ("[id]",)),
        ("*.{pem,key}, [a]/[b]", ("*.{pem,key}", "[a]/[b]")),
        ('["a,b"]', ("a,b",)),
        ("[]", ()),
    ],
)
def test_config_set_keeps_each_glob_whole(text, expected):
    save_setting("exclude", text)
    assert load_settings().exclude == expected


def test_one_glob_needs_no_list():
    save_setting("exclude", "x").write_text('exclude = "app/[tenant]/keys.ts"')
    assert load_settings().exclude == ("app/[tenant]/keys.ts",)


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("exclude", '["a", "b"'),
        ("exclude", "[a, b]"),
        *(("encoding", n) for n in ("x", "utf-16", "hex", "utf-7")),
    ],
)
def test_a_value_that_would_do_nothing_is_refused(key, text):
    with pytest.raises(LocacError, match="must be"):
        save_setting(key, text)


@pytest.mark.parametrize(("stored", "asked"), [(NFD, "résumé"), ("résumé", NFD)])
def test_either_form_of_an_accent_finds_the_file_and_makes_no_twin(tmp_path, stored, asked):
    target = make_target(tmp_path, {f"{stored}/{stored}.py": "old"})
    assert read_text(target, f"{asked}\\{asked}.py").lines == ["old"]
    for name in (f"{asked}.py", "new.py"):
        apply(target, plan_write(target, f"{asked}/{name}", "new"))
    assert paths(walk(target)) == paths(walk(target, asked)) == [f"{stored}/new.py", f"{stored}/{stored}.py"]


@pytest.mark.parametrize(
    ("suffix", "lines"),
    [
        ("", (0, 0)),
        (":20", (20, 20)),
        (":20-30", (20, 30)),
        (":20-", (20, 0)),
        (":20:5", (20, 20)),
        (":20:", (20, 20)),
        ("#L20", (20, 20)),
        ("#L20C2-L30C9", (20, 30)),
    ],
)
def test_a_place_is_split_into_its_path_and_lines(suffix, lines):
    assert split_place(f"a:b/app.py{suffix}") == ("a:b/app.py", *lines)
