"""`locac config set`: change one setting, and leave the rest of the file as its owner wrote it."""

import os
from pathlib import Path

import tomlkit
from tomlkit.exceptions import TOMLKitError

from locac_tui.config.loading import checked, read_settings_text, unknown_setting
from locac_tui.config.locations import absolute, make_private, settings_file
from locac_tui.config.settings import OPTIONS
from locac_tui.domain.errors import LocacError, reason_of
from locac_tui.domain.text import valid_unicode


def save_setting(key: str, text: str | None) -> Path:
    """Set `key` (or `prices.MODEL`) from `text`; None takes it out of the file."""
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
        checked(name, {model: value} if model else value, f"`{key}`")
        table[model or name] = value
    after = tomlkit.dumps(document)
    _replace(path, after.replace("\n", "\r\n") if "\r\n" in before else after)
    return path


def _replace(path: Path, text: str) -> None:
    make_private(path.parent)
    scratch = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        scratch.write_bytes(text.encode())
        scratch.chmod(path.stat().st_mode if path.exists() else 0o600)
        scratch.replace(path)
    except OSError as error:
        scratch.unlink(missing_ok=True)
        raise LocacError(f"Cannot write {path}: {reason_of(error)}.") from None
