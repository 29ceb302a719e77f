import json

import pytest

from locac_tui.sessions.brief import read_brief_file

TEXT = "# Threats\n\nCafé owners are trusted."


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_brief_reads_the_same_however_it_was_saved(tmp_path, encoding, end):
    for text in (TEXT, TEXT + "\n\n"):
        (tmp_path / "brief").write_text(text, encoding, newline=end)
        assert read_brief_file(str(tmp_path / "brief")) == TEXT


def test_the_flags_alone_set_the_brief_and_each_keeps_the_other_part(cli, api, tmp_path):
    (file := tmp_path / "brief.md").write_text(TEXT)
    ended = cli("--brief", file, "--scope", "app", "--scope", "*.md")
    assert ended.code == 0 and "3 lines; scope: app, *.md" in ended.out and not api.requests
    assert "3 lines; scope: the whole target" in cli("--scope", ".").out
    assert "project" not in cli("sessions").out
    api.script("Done.")
    assert "scope: unpack.py" in cli("--scope", "unpack.py", "audit it").err
    assert json.dumps(TEXT)[1:-1] in json.dumps(api.requests[0]["messages"])


@pytest.mark.parametrize(
    ("content", "arguments", "cause"),
    [
        (b" \n", [], "is empty"),
        (b"x" * 20_001, [], "at most 20,000 characters"),
        (b"x" * 900_000, [], "too large"),
        (TEXT.encode("cp1252"), [], "Save it as UTF-8"),
        (b"PK\3\4\0\0", [], "not plain text"),
        (b"x", ["--brief", "app"], "Cannot read the brief app"),
        (b"x", ["--brief", ""], "needs a path"),
        (b"x", ["--scope", "README.md", "app", "unpack.py"], "Put the glob in quotes"),
        (b"x", ["--scope", "ap/**", "audit it"], "matches no file"),
        (b"x", ["sessions"], "goes only with a run"),
        (b"x", ["--demo"], "takes no --brief"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_names_the_cause_and_starts_no_run(cli, api, tmp_path, content, arguments, cause):
    (file := tmp_path / "brief.md").write_bytes(content)
    ended = cli("--brief", file, *arguments)
    assert ended.code == 1 and cause in ended.err and not api.requests
