"""Puts a marker in the place of each credential in settings and data, so that a model sees all but the value.

Program source stays as it is. There a literal is often the evidence for a flaw, and a wrong guess would hide code.
"""

import hashlib
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator, Mapping

from locac_tui.core.known_secrets import KnownSecrets
from locac_tui.core.secrets import Span, is_code_name, is_credential_name, is_no_word, is_switch, secret_spans
from locac_tui.system.hidden_code import has_source_name
from locac_tui.target.credentials import (
    PLAIN_ENDINGS,
    has_credential_name,
    hints_at_credentials,
    is_script,
)

_MARKER = re.compile(r"<withheld value #[0-9a-f]{6}>")
_DATA_ENDINGS = (".json", ".toml", ".yaml", ".yml", ".xml", ".lock")
_SHELL_ENDINGS = (".sh", ".bash", ".zsh")
_TABLE_ENDINGS = (".csv", ".tsv")
_PROSE_ENDINGS = (".po", ".pot", ".css", ".scss")
_BUILD_SCRIPT = re.compile(r"(^|/)((gnu)?make|jenkins|rake|gem|vagrant)file[^/]*$|\.(mk|cmake)$")
# These are often source too, so their names withhold nothing.
_FILE_OF_VALUES = re.compile(
    r"(^|/)auth\.json$|(^|[/._-])((set)?env|secrets?|credentials|keys|tokens)([._-]\w{1,20})?\.(ba|z)?sh$"
)
_NO_ASSIGNMENT = re.compile(rb"^(?![ \t]{0,40}(#|\r?$|(export )?\w{1,100}=))", re.MULTILINE)
_SEPARATOR = re.compile(r"[,;\t]")
_ONE_WORD_VALUE = re.compile(
    r"""(?:=>|[=:])[ \t]{0,40}["']?(?P<value>(?!//)[^\s"'<>{}\[\],;]{1,2000}+)(?=["']|[ \t]{0,40}(?:\r|$|\#))""",
    re.MULTILINE,
)
# From here on, a value would be run or expanded.
_EXPANSION = re.compile(r"\$[({]|`.*`|\{\{|&&|\|\||(?<=[a-z_])\([\"'$\w., ]*\)?$")
_SIGN_OF_A_COMMAND = re.compile(r"[/|;&$<>(]|\w\.\w| -")
_NAME_CHARS = 60
_LEAD_CHARS = 12
_COMMON_VALUE = re.compile(r".{1,5}|[A-Za-z]{1,11}|[\d.]{1,11}")


def may_mask(path: str) -> bool:
    """Whether `masks` can be true of a file with this name."""
    if path.endswith(PLAIN_ENDINGS):
        return False
    if path.lower().endswith(_DATA_ENDINGS + _SHELL_ENDINGS) or has_credential_name(path):
        return True
    return not (path.endswith(_PROSE_ENDINGS) or is_code_name(path) or has_source_name(path))


def masks(path: str, content: bytes) -> bool:
    """Whether the credentials in this file give way to markers."""
    if not may_mask(path):
        return False
    lowered = path.lower()
    if lowered.endswith(_DATA_ENDINGS) or has_credential_name(path):
        return True
    if lowered.endswith(_SHELL_ENDINGS):  # A script that only sets variables is a file of settings.
        return bool(_FILE_OF_VALUES.search(lowered)) or not _NO_ASSIGNMENT.search(
            content.removeprefix(BOM_UTF8)
        )
    return not (is_script(content) or _BUILD_SCRIPT.search(lowered))


def holds_values(path: str, content: bytes) -> bool:
    """Whether these settings hold a credential. Where the name leaves no doubt, any value is one."""
    if not masks(path, content):
        return False
    text = content.replace(b"\0", b"").decode(errors="replace")
    if has_credential_name(path):
        return bool(mask_settings(path, text)[1])
    return bool(secret_spans(text, is_settings=True))


def mask_settings(path: str, text: str) -> tuple[str, dict[str, str]]:
    """The text with its lines where they were, and the value that each marker stands for."""
    spans = secret_spans(text, is_settings=True)
    spans += _unnamed_values(path, text)
    if path.lower().endswith(_TABLE_ENDINGS):
        spans += _credential_columns(text)
    return _with_markers(text, spans)


def masked_values(shown: str, value_of: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each value behind a marker, and the text that must stand before it elsewhere.

    A password such as `postgres` is also a word, so it is known only after what stands before it here.
    """
    lead = ""
    position = 0
    for marker in _MARKER.finditer(shown):
        lead = (lead + shown[position : marker.start()])[-_LEAD_CHARS:].rpartition("\n")[2]
        value = value_of.get(marker[0], marker[0])
        if _COMMON_VALUE.fullmatch(value):
            yield value, lead
        else:
            yield value, ""
        lead += value
        position = marker.end()


def mask_output(text: str, known: KnownSecrets) -> str:
    """What a command printed. It may be code, so a plain word is taken for a value only if it is `known`."""
    return _with_markers(text, [*secret_spans(text), *known.spans(text)])[0]


def with_values(text: str, value_of: Mapping[str, str]) -> str:
    """The text with the value back in the place of each marker that `value_of` knows."""
    return _MARKER.sub(lambda marker: value_of.get(marker[0], marker[0]), text)


def _unnamed_values(path: str, text: str) -> Iterator[Span]:
    """Where the file's name speaks of credentials, a value needs no telling name of its own."""
    takes_all = has_credential_name(path)
    if takes_all or hints_at_credentials(path) or _FILE_OF_VALUES.search(path.lower()):
        for match in _ONE_WORD_VALUE.finditer(text):
            value = match["value"]
            if is_switch(value):
                continue
            if takes_all or (is_no_word(value) and not value.startswith(("@", "/", "./"))):
                yield match.span("value")


def _credential_columns(text: str) -> Iterator[Span]:
    """The cells of a table that stand under a heading such as `password`."""
    separator = _SEPARATOR.search(text.partition("\n")[0])
    between = separator[0] if separator else ","
    cells = re.compile(
        rf'(?:"(?P<quoted>(?:[^"]|""){{0,2000}}+)"|(?P<bare>[^{between}\r\n]*+))(?P<end>{between}|\r?\n|\r|\Z)'
    )
    columns = set()
    is_heading = True
    column = 0
    for cell in cells.finditer(text):
        group = "bare" if cell["quoted"] is None else "quoted"
        value = cell[group]
        if is_heading and is_credential_name(value.strip().replace(" ", "_")):
            columns.add(column)
        elif column in columns and not is_switch(value) and "\n" not in value:
            yield cell.span(group)
        column += 1
        if cell["end"] != between:
            if not columns:
                return
            is_heading = False
            column = 0


def _with_markers(text: str, spans: list[Span]) -> tuple[str, dict[str, str]]:
    value_of: dict[str, str] = {}
    seen: Counter[str] = Counter()
    pieces = []
    position = 0
    for start, end in _joined(spans):
        value = _before_any_code(text[start:end])
        if not value:
            continue
        # A hash of the value could be guessed from. The name keeps a marker the same when other lines change.
        name = text[max(start - _NAME_CHARS, position) : start].rpartition("\n")[2]
        seen[name] += 1
        marker = _marker(name, seen[name])
        while marker in value_of:
            seen[name] += 1
            marker = _marker(name, seen[name])
        value_of[marker] = value
        pieces += [text[position:start], marker]
        position = start + len(value)
    return "".join([*pieces, text[position:]]), value_of


def _marker(name: str, count: int) -> str:
    digest = hashlib.sha256(f"{count} {name}".encode(errors="replace")).hexdigest()
    return f"<withheld value #{digest[:6]}>"


def _joined(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start < joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined


def _before_any_code(value: str) -> str:
    """Code must not be hidden by calling it a password."""
    value = value.partition("\r")[0]
    if expansion := _EXPANSION.search(value):
        value = value[: expansion.start()].rstrip()
    if " " in value and _SIGN_OF_A_COMMAND.search(value):
        return value.partition(" ")[0]
    return value
