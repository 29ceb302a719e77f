import stat
from pathlib import Path

import pytest
from textual.theme import BUILTIN_THEMES

from locac_tui.config.locations import Locations, settings_file
from locac_tui.config.settings import THEMES, Settings
from locac_tui.config.settings_file import load_settings, save_setting
from locac_tui.core.errors import LocacError
from locac_tui.core.usage import PRICES, Price
from tests.support.audits import write_files

FILE = """\
# Café audits
model = "from-file"  # the cheap one
effort = "low"
max_tokens = 1_000

# Our own server
[prices."local-1.5"]
input = 1
output = 2.5
"""


def written(content):
    write_files(settings_file().parent, {"config.toml": content})
    return settings_file()


def test_flags_come_before_the_environment_and_that_before_the_file(monkeypatch):
    written(FILE)
    for name, value in {"MODEL": "from-environment", "EFFORT": "high", "MAX_TOKENS": ""}.items():
        monkeypatch.setenv(f"LOCAC_{name}", value)
    settings = load_settings({"model": "from-flag", "effort": None})
    assert (settings.model, settings.effort, settings.max_tokens) == ("from-flag", "high", 1000)
    assert settings.sources == {
        "model": "flag",
        "effort": "environment",
        "max_tokens": "file",
        "prices": "file",
    }
    assert settings.prices == {**PRICES, "local-1.5": Price(1, 2.5, 1.25, 0.1, 2)}


@pytest.mark.parametrize("text", ["2000000", "2,000,000", "2_000_000", "2M", "2000k"])
def test_a_count_may_be_typed_in_the_usual_ways(text):
    assert load_settings({"max_tokens": text}).max_tokens == 2_000_000
    written(f'max_tokens = "{text}"')
    assert load_settings().max_tokens == 2_000_000


@pytest.mark.parametrize(
    "text", ["0", "-5", "2.000", "2,5", "1e6", "", "9" * 5000], ids=lambda text: text[:9]
)
def test_a_doubtful_count_is_refused_by_its_flag(text):
    with pytest.raises(LocacError, match=r"^--max-tokens must be a whole number"):
        load_settings({"max_tokens": text})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_a_byte_order_mark_or_crlf_changes_nothing(encoding):
    written(FILE)
    plain = load_settings()
    written(FILE.replace("\n", "\r\n").encode(encoding))
    assert load_settings() == plain


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('\r\nmodle = "x"', "line 2: there is no setting `modle`. Did you mean `model`?"),
        ("budget = 5", "Did you mean `max_tokens`?"),
        ("no_sandbox = true", "there is no setting `no_sandbox`"),
        ("\n\nmodel = opus", "at line 3"),
        ('\nmax_tokens = "many"', "line 2: `max_tokens` must be a whole number"),
        ("max_tokens = true", "must be a whole number"),
        ("max_tokens = " + "9" * 5000, "is not valid TOML"),
        ("skip =\xa0[]", "no-break space"),
        ("skip = 3", "must be a list"),
        ('toolchains = ["bin"]', "absolute paths"),
        (f"prices.m = {{input = 1{'0' * 400}, output = 1}}", "`prices` must be a table"),
        (FILE + 'mode = "ask"', "line 10: move `mode` above the first [table]"),
        (b"\n# caf\xe9", "line 2: this is not UTF-8"),
        ("#" * 1_000_001, "at most 1 MB"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_fault_in_the_file_is_named_with_its_place(content, message):
    path = written(content)
    with pytest.raises(LocacError) as fault:
        load_settings()
    assert str(fault.value).startswith(str(path))
    assert message in str(fault.value)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_setting_a_value_keeps_comments_and_line_ends(end):
    path = written(FILE.replace("\n", end))
    save_setting("model", "other")
    assert path.read_bytes().decode() == FILE.replace("from-file", "other").replace("\n", end)
    save_setting("skip", "vendor/, dist")
    save_setting("prices.m-2.1", "{input = 2, output = 4}")
    save_setting("effort", None)
    settings = load_settings()
    assert (settings.skip, settings.effort, settings.prices["m-2.1"].output) == (("vendor", "dist"), None, 4)
    assert all(comment in path.read_text() for comment in ("# Café", "# the cheap one", "# Our own server"))


@pytest.mark.parametrize(
    ("key", "text"), [("modle", "x"), ("mode", "yolo"), ("model.x", "y"), ("prices.m", "3")]
)
def test_a_bad_setting_changes_nothing(key, text):
    path = written(FILE)
    with pytest.raises(LocacError):
        save_setting(key, text)
    assert path.read_text() == FILE


def test_a_new_file_is_private_and_a_linked_one_stays_linked(tmp_path):
    path = save_setting("bell", "false")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    path.symlink_to(path.rename(tmp_path / "dotfile"))
    save_setting("theme", "nord")
    assert (path.is_symlink(), load_settings().bell, load_settings().theme) == (True, False, "nord")


@pytest.fixture
def planted(tmp_path, monkeypatch):
    places = ("", ".locac/", ".config/locac/", "locac/")
    monkeypatch.chdir(write_files(tmp_path, {f"{place}config.toml": 'mode = "auto"' for place in places}))


@pytest.mark.usefixtures("planted")
@pytest.mark.parametrize(
    ("variable", "value"), [("TZ", "UTC"), ("XDG_CONFIG_HOME", ".config"), ("HOME", ".")]
)
def test_no_setting_is_read_from_the_target(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    try:
        assert load_settings() == Settings()
    except LocacError as refusal:  # whether a relative folder is passed over is up to platformdirs
        assert "relative folder" in str(refusal)


@pytest.mark.usefixtures("planted")
def test_a_relative_home_cannot_lie_in_the_target(monkeypatch):
    monkeypatch.setenv("LOCAC_HOME", ".locac")
    with pytest.raises(LocacError, match="Set LOCAC_HOME to an absolute path"):
        Locations.find()
    assert Locations.find("locac").home == Path.cwd() / ".locac"


def test_a_target_has_one_folder_with_a_tame_name_however_it_is_reached(tmp_path):
    (target := tmp_path / ("my shop\n" + "x" * 40)).mkdir()
    (tmp_path / "link").symlink_to(target)
    found = Locations.find(str(tmp_path / "link"))
    assert found == Locations.find(f"{target}/")
    assert found.project.name[:-12] == f"my-shop-{'x' * 24}-"
    assert Locations.find(str(target), "elsewhere.db").project == found.project


def test_a_theme_is_checked_when_it_is_set():
    assert set(THEMES) <= set(BUILTIN_THEMES)
    save_setting("theme", "light")
    with pytest.raises(LocacError, match="nord"):
        save_setting("theme", "nrod")
    assert load_settings().theme == "textual-light"


def test_lone_carriage_returns_and_capitals_change_nothing():
    written('# note\reffort = "HIGH"\r')
    assert load_settings().effort == "high"
