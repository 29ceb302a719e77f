import ast
import re
import sqlite3
from pathlib import Path

import pytest

import locac_tui
from locac_tui.core.errors import LocacError
from locac_tui.store.repository import Repository

# The syntax and functions that came after SQLite 3.34.
NEWER = re.compile(
    r"\bRETURNING\b|\bMATERIALIZED\b|ON CONFLICT\s+DO|DROP COLUMN|\)\s*STRICT\b|->>|-> ?'\$|(RIGHT|FULL)( OUTER)? JOIN"
    r"|DISTINCT FROM|contentless_|secure-delete|pragma_table_list|\bgroup_concat\([^()]* ORDER BY"
    r"|\b(unixepoch|timediff|unhex|octet_length|concat|concat_ws|string_agg|jsonb\w*|json_pretty|json_error_position"
    r"|format|if|ceil|floor|ln|log|log2|log10|exp|pow|power|sqrt|mod|sign)\("
)


def test_no_statement_is_newer_than_the_oldest_sqlite():
    texts = [
        node.value
        for path in (Path(locac_tui.__file__).parent / "store").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    assert any("ON CONFLICT" in text for text in texts)
    assert [text for text in texts if NEWER.search(text)] == []


@pytest.mark.parametrize("read_only", [False, True])
async def test_an_older_sqlite_is_named_at_the_start(path, monkeypatch, read_only):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 26, 0))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.26.0")
    with pytest.raises(LocacError, match=r"needs SQLite 3\.34 or newer.*3\.26\.0"):
        await Repository.open(path, read_only=read_only)
    assert not path.exists()
