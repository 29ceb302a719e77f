"""Settings come from the flags, then the environment, then `config.toml`."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from locac_tui.config.bedrock import with_bedrock_defaults
from locac_tui.config.locations import absolute, settings_file
from locac_tui.config.settings import OPTIONS, Settings
from locac_tui.core.errors import LocacError, reason_of
from locac_tui.core.text import nearest, one_line, valid_unicode
from locac_tui.system.atomic import atomic_replace, create_file
from locac_tui.system.folders import make_private

MAX_FILE_BYTES = 1_000_000
# Names that people often try for a setting.
_ALIASES = {"budget": "max_tokens", "window": "context_window", "ignore": "skip", "sandbox": "toolchains"}


def variable_of(key: str) -> str:
    return f"LOCAC_{key.upper()}"


def load_settings(flags: Mapping[str, str | None] | None = None, *, no_sandbox: bool = False) -> Settings:
    path = settings_file()
    values = parse_settings(read_settings_text(path), path)
    sources = dict.fromkeys(values, "file")
    for key, option in OPTIONS.items():
        if (text := (flags or {}).get(key)) is not None:
            sources[key] = "flag"
            place = f"--{key.replace('_', '-')}"
        elif option.in_environment and (text := os.environ.get(variable_of(key))):
            sources[key] = "environment"
            place = variable_of(key)
        else:
            continue
        values[key] = validated_setting(key, option.from_text(text), place)
    settings = Settings(**values, no_sandbox=no_sandbox, sources=sources)
    if settings.provider == "bedrock":
        return with_bedrock_defaults(settings)
    return settings


def read_settings_text(path: Path) -> str:
    try:
        if not path.exists():
            return ""
        from locac_tui.system.decoding import unicode_text

        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            raise LocacError(f"{path} must be a plain file of at most 1 MB.")
        return re.sub("\r(?!\n)", "\n", unicode_text(path.read_bytes()))
    except OSError as error:
        raise LocacError(f"Cannot read {path}: {reason_of(error)}.") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise LocacError(f"{path}, line {line}: this is not UTF-8. Save the file as UTF-8.") from None


def parse_settings(text: str, path: Path) -> dict[str, Any]:
    if not text:
        return {}
    import tomllib

    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        cause = f"{path} is not valid TOML: {error}."
        if "\xa0" in text:
            cause += " It has a no-break space, as text from a web page does. Type a plain space there."
        raise LocacError(cause) from None
    values = {}
    for key, value in table.items():
        place = f"{path}{_line_of(key, text)}: "
        if key not in OPTIONS:
            raise LocacError(place + unknown_setting(key))
        if key == "prices" and (stray := _stray_setting(value)):
            raise LocacError(f"{path}{_line_of(stray, text)}: move `{stray}` above the first [table].")
        values[key] = validated_setting(key, value, f"{place}`{key}`")
    return values


def validated_setting(key: str, value: Any, place: str) -> Any:
    try:
        return OPTIONS[key].check(value)
    except ValueError as error:
        raise LocacError(f"{place} must be {error}, not {one_line(repr(value), 80)}.") from None


def unknown_setting(key: str) -> str:
    near = nearest(key.lower().replace("-", "_"), [*OPTIONS, *_ALIASES])
    hint = (
        f"Did you mean `{_ALIASES.get(near, near)}`?" if near else f"The settings are {', '.join(OPTIONS)}."
    )
    return f"there is no setting `{one_line(key, 80)}`. {hint}"


def _stray_setting(prices: Any) -> str | None:
    """A setting added at the end of the file, where TOML gives it to the last table."""
    tables = [prices, *prices.values()] if isinstance(prices, dict) else []
    return next((key for table in tables if isinstance(table, dict) for key in table if key in OPTIONS), None)


def _line_of(key: str, text: str) -> str:
    found = re.search(rf"^[ \t]*+\[*[ \t]*[\"']?{re.escape(key)}[\"']?[ \t]*[=.\]]", text, re.MULTILINE)
    return f", line {text.count(chr(10), 0, found.start()) + 1}" if found else ""


def save_setting(key: str, text: str | None) -> Path:
    """Set `key` (or `prices.MODEL`) from `text`; None takes it out of the file."""
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    path = absolute(settings_file())  # through a symlink, as dotfile managers make
    name, _, model = key.partition(".")
    before = read_settings_text(path)
    try:
        document = tomlkit.parse(before.replace("\r\n", "\n"))
    except TOMLKitError as error:
        raise LocacError(f"{path} is not valid TOML: {error}. Nothing was changed.") from None
    removes_stray = text is None and key in document
    if not removes_stray and (name not in OPTIONS or (model and name != "prices")):
        raise LocacError(f"Nothing was changed: {unknown_setting(key)}")
    table = document.setdefault("prices", tomlkit.table(True)) if model else document
    if not isinstance(table, dict):
        raise LocacError(f"`prices` in {path} is not a table. Run `locac config unset prices` first.")
    if text is None:
        table.pop(model or name, None)
    else:
        value = OPTIONS[name].from_text(valid_unicode(text))
        validated_setting(name, {model: value} if model else value, f"`{key}`")
        table[model or name] = value
    after = tomlkit.dumps(document)
    if "\r\n" in before:
        after = after.replace("\n", "\r\n")
    _write_settings(path, after)
    return path


def _write_settings(path: Path, text: str) -> None:
    """Replace the file at once, keeping its mode."""
    make_private(path.parent)
    try:
        with atomic_replace(path) as draft, create_file(draft) as file:
            file.write(text.encode())
            if path.exists():
                os.chmod(draft, path.stat().st_mode)
    except OSError as error:
        raise LocacError(f"Cannot write {path}: {reason_of(error)}.") from None
