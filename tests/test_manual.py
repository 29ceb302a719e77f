"""The manual says what the code does: its tables match the registries, and its examples run."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from locac_tui import __version__
from locac_tui.agent.tools.registry import TOOLS
from locac_tui.config.settings import OPTIONS
from locac_tui.config.settings_file import parse_settings
from locac_tui.config.skills import load_skills
from locac_tui.console import arguments
from locac_tui.core.facts import FACT_TYPES
from locac_tui.ui.app import LocacApp
from locac_tui.ui.commands import COMMANDS
from locac_tui.ui.help import PROMPT_KEYS, keys_of
from locac_tui.ui.main import MainScreen
from locac_tui.ui.transcript.view import Transcript
from tests.support.api import call
from tests.support.audits import tar_finding, write_files

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def section(page, heading):
    return (ROOT / "docs" / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]


def rows(page, heading):
    """For each row of the section's tables, the code spans in each of its cells."""
    lines = [line for line in section(page, heading).split("\n") if line.startswith("|") and "`" in line]
    cells = [re.split(r"(?<!\\)\|", line)[1:-1] for line in lines]
    return [[re.findall("`([^`]+)`", cell.replace("\\|", "|")) for cell in row] for row in cells]


def first_column(page, heading):
    return [span for row in rows(page, heading) for span in row[0]]


def example(page, heading, language):
    return re.search(f"```{language}\n(.*?)```", section(page, heading), re.DOTALL)[1]


def test_every_command_flag_and_slash_command_is_listed():
    assert first_column("reference.md", "Commands") == [f"locac {usage}" for usage in arguments.COMMANDS]
    flags = {flag for action in arguments.build_parser()._actions for flag in action.option_strings}
    assert {span.split()[0] for span in first_column("reference.md", "Flags")} == flags
    assert first_column("reference.md", "Slash commands") == [each.usage for each in COMMANDS.values()]


def test_every_key_is_listed():
    bound = keys_of([*MainScreen.BINDINGS, *LocacApp.BINDINGS, *Transcript.BINDINGS])
    assert {key for row in rows("reference.md", "Keys") for key in row[1]} == {*bound, *PROMPT_KEYS}


def test_every_tool_is_listed_with_its_arguments():
    def spelled(schema):
        return [name + "?" * (name not in schema["required"]) for name in schema["properties"]]

    listed = {row[0][0]: row[1] for row in rows("reference.md", "The model's tools")}
    assert listed == {name: spelled(tool.schema) for name, tool in TOOLS.items()}


def test_every_fact_is_listed_with_its_keys():
    listed = {row[0][0]: row[1] for row in rows("reference.md", "JSONL sessions")}
    for record in ("session", "message", "event", "inbox", "challenge"):
        del listed[record]
    assert listed == {kind: list(fact.__struct_fields__) for kind, fact in FACT_TYPES.items()}


def test_every_setting_and_skill_is_listed_and_the_example_is_valid():
    assert first_column("settings.md", "Settings") == list(OPTIONS)
    settings = parse_settings(example("settings.md", "Settings", "toml"), Path("example"))
    assert settings["prices"]["my-model"].output == 15
    named = set(re.findall("`([a-z-]+)`", section("settings.md", "Skills")))
    assert named == {skill.name for skill in load_skills()[0]}


def test_the_jsonl_example_imports(locac, tmp_path):
    (file := tmp_path / "example.jsonl").write_text(example("reference.md", "JSONL sessions", "jsonl"))
    imported = locac("import", file)
    assert (imported.returncode, imported.stdout.split()) == (0, locac.session_ids())
    assert "audit the unpacker" in locac("sessions").stdout


def test_the_ci_recipe_fails_on_a_finding_and_still_writes_the_reports(api, locac, target, tmp_path):
    api.script(tar_finding(), "One flaw.")
    path = f"{Path(locac.program).parent}:{os.environ['PATH']}"
    recipe = ["sh", "-ec", example("ci.md", "Fail a job on a serious flaw", "sh")]
    ended = subprocess.run(recipe, cwd=target, env={**os.environ, "PATH": path, "TMPDIR": str(tmp_path)})
    assert ended.returncode == 3
    assert all("extractall" in (target / f"locac.{ending}").read_text() for ending in ("md", "sarif"))


def test_the_example_of_exclude_keeps_back_what_it_says(api, locac, target):
    write_files(target, {".env": "HIDDEN=1\n", "app/secrets/key": "HIDDEN=2\n"})
    write_files(target, {".env.example": "SHOWN=3\n", ".env.test": "ADMITTED=4\n"})
    assert locac(*shlex.split(example("settings.md", "What the model may see", "sh"))[1:]).returncode == 0
    api.script(call("grep", pattern="[A-Z]="), "Done.")
    records = locac("--json", "look for secrets").stdout
    assert "SHOWN=3" in records
    assert "ADMITTED=<withheld value" in records
    assert "HIDDEN" not in records


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / name if name else page
        headings = re.findall("^#+ (.*)", linked.read_text(errors="replace"), re.MULTILINE)
        assert anchor in ["", *(re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings)]


def test_the_readme_leads_to_every_page_and_the_changelog_has_this_release():
    assert all(f"({page.relative_to(ROOT)})" in PAGES[0].read_text() for page in PAGES[1:])
    assert f"\n## {__version__}\n" in (ROOT / "CHANGELOG.md").read_text()
