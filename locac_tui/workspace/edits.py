"""Changing a file in two steps, so that the auditor can approve the exact bytes in between."""

import contextlib
import os
import stat
import unicodedata
from collections import defaultdict, deque
from typing import Literal

from msgspec import Struct

from locac_tui.core.errors import LocacError, reason_of
from locac_tui.core.paths import unescape_name
from locac_tui.core.text import clip, listing, valid_unicode
from locac_tui.system.atomic import atomic_replace, create_file
from locac_tui.system.decoding import LINE_END, Decoded, with_line_feeds
from locac_tui.system.gitdir import parse_gitdir
from locac_tui.target import notebooks
from locac_tui.target.credential_values import mask_settings, with_values
from locac_tui.target.descriptors import MAX_FILE_BYTES, open_folder
from locac_tui.target.encoded import without_markers
from locac_tui.target.files import not_found_error, read_bytes, read_regular_file, reviewable_or_refuse
from locac_tui.target.reviewable import Reviewable, reviewable
from locac_tui.target.target import Target, fold_case

MAX_COUNTED_MATCHES = 1_000


class Edit(Struct, frozen=True):
    path: str
    before: bytes | None  # None for a new file
    after: bytes


def plan_write(target: Target, path: str, content: str) -> Edit:
    """Replace the whole file. An existing one keeps its encoding and line ends; a new one is UTF-8."""
    if path.endswith("/"):
        raise LocacError(f"{clip(path, 200)} names a folder. Give the path of a file.")
    resolved = _resolve_writable(target, path)
    before = read_bytes(target, resolved)
    was = Decoded("")
    if found := reviewable(resolved, before or b"", target.encoding):
        was = found.stored
        content = without_markers(content, found.encoded)
        _require_still_a_notebook(found, content, resolved)
    text = _keep_line_ends(content, was.text, _line_end_near(was.text, 0))
    if found:
        text = _with_credentials(text, found, resolved)
    return Edit(resolved, before, _encode(text, was, resolved))


def plan_edit(target: Target, path: str, old: str, new: str) -> Edit:
    """Replace the one place that reads `old`. Line ends are ignored, since the model never sees them."""
    resolved = _resolve_writable(target, path)
    if not old:
        raise LocacError("`old` is empty. Give the text to replace, or write the whole file.")
    before = read_bytes(target, resolved)
    if before is None:
        raise not_found_error(target, resolved)
    found = reviewable_or_refuse(resolved, before, target.encoding)
    was = found.stored
    if was.bom + with_values(was.text, found.credentials).encode(was.encoding, "replace") != before:
        raise LocacError(
            f"{resolved} has bytes that would not survive being saved as {was.encoding}, so it was not "
            "edited. Ask the auditor to check the `encoding` setting, or describe the change instead."
        )
    old = with_line_feeds(without_markers(old, found.encoded))
    new = without_markers(new, found.encoded)
    cells = [cell for cell in found.cells or () if _spelling_in(cell.code, old)]
    if len(cells) > 1:
        raise LocacError(
            f"`old` is in {len(cells):,} cells of {resolved}. Add some of the text around the one that you mean."
        )
    if cells:
        code = _replaced(cells[0].code, old, new, f"a cell of {resolved}")
        changed = notebooks.with_code(was.text, cells[0], code)
    elif found.cells is not None and not _spelling_in(was.text, old):
        raise LocacError(
            f"`old` is in no cell of {resolved}. Change one cell at a time, and copy its lines exactly, "
            f"without the line numbers or `{notebooks.CELL_DIVIDER}`."
        )
    else:
        changed = _replaced(was.text, old, new, resolved)
    _require_still_a_notebook(found, changed, resolved)
    return Edit(resolved, before, _encode(_with_credentials(changed, found, resolved), was, resolved))


def _with_credentials(text: str, was: Reviewable, path: str) -> str:
    """The text with its values back. One that was moved away from its name would be shown at the next reading."""
    if not was.credentials:
        return text
    restored = with_values(text, was.credentials)
    shown, _ = mask_settings(path, restored)
    if any(shown.count(value) > text.count(value) for value in set(was.credentials.values())):
        raise LocacError(
            f"{path} was not changed, since a withheld value would no longer be known for a credential. "
            "Keep its marker after the same name, or remove the marker."
        )
    return restored


def _replaced(text: str, old: str, new: str, place: str) -> str:
    form = _spelling_in(text, old)
    if form in ("NFC", "NFD"):
        old = unicodedata.normalize(form, old)
        new = unicodedata.normalize(form, new)
    found = _find_only_match(with_line_feeds(text), old, place)
    start = _raw_offset(text, found)
    end = _raw_offset(text, found + len(old))
    changed = text[:start] + _keep_line_ends(new, text[start:end], _line_end_near(text, start)) + text[end:]
    if changed == text:
        raise LocacError("`old` and `new` are the same, so nothing would change.")
    return changed


def _spelling_in(text: str, old: str) -> Literal["exact", "NFC", "NFD"] | None:
    """How `text` holds `old`, if it does. The model cannot see whether an accented letter is one character or two."""
    text = with_line_feeds(text)
    if old in text:
        return "exact"
    if unicodedata.normalize("NFC", old) in text:
        return "NFC"
    if unicodedata.normalize("NFD", old) in text:
        return "NFD"
    return None


def _require_still_a_notebook(was: Reviewable, changed: str, path: str) -> None:
    if was.cells is not None and notebooks.code_cells(changed) is None:
        raise LocacError(
            f"{path} would no longer be a notebook, so it was not changed. "
            "Use `edit_file` on the code of one cell, as `read_file` shows it."
        )


def apply(target: Target, edit: Edit) -> None:
    """Write the edit atomically, unless the file has changed since it was planned."""
    if _resolve_writable(target, edit.path) != edit.path:
        raise _changed_error(edit)
    *folders, name = unescape_name(edit.path).split(b"/")
    try:
        with open_folder(target.prefix, folders, create=edit.before is None) as folder:
            _replace(folder, name, edit)
    except FileNotFoundError:
        raise _changed_error(edit) from None
    except OSError as error:
        raise LocacError(f"Cannot write {edit.path}: {reason_of(error)}. It is as it was.") from error


def _replace(folder: int, name: bytes, edit: Edit) -> None:
    with atomic_replace(name, folder) as draft:
        with create_file(draft, 0o666 if edit.before is None else 0o600, folder) as file:
            file.write(edit.after)
            file.flush()
            if edit.before is not None:
                status = os.stat(name, dir_fd=folder, follow_symlinks=False)
                with contextlib.suppress(OSError):
                    os.fchown(file.fileno(), status.st_uid, status.st_gid)
                os.fchmod(file.fileno(), stat.S_IMODE(status.st_mode))
            os.fsync(file.fileno())
        try:
            now = read_regular_file(folder, name, edit.path)
        except FileNotFoundError:
            now = None
        if now != edit.before:
            raise _changed_error(edit)


def _changed_error(edit: Edit) -> LocacError:
    return LocacError(f"{edit.path} changed in the meantime, so nothing was written. Read it again first.")


def is_in_git_folder(target: Target, path: str) -> bool:
    resolved = target.resolve(path)
    names = [*target.root.parts, *resolved.split("/"), *target.as_written(path).split("/")]
    return ".git" in map(fold_case, names) or _in_linked_git_folder(target, resolved)


def _resolve_writable(target: Target, path: str) -> str:
    resolved = target.resolve(path)
    if is_in_git_folder(target, path):
        raise LocacError(f"{clip(path, 200)} is part of a .git folder, where nothing may be written.")
    return resolved


def _in_linked_git_folder(target: Target, resolved: str) -> bool:
    """A `.git` may be a symlink or a `gitdir:` file that stands for a folder of another name."""
    parts = resolved.split("/")
    for depth in range(len(parts)):
        git = "/".join([*parts[:depth], ".git"])
        places = [target.raw(git)]
        if os.path.isfile(places[0]):
            with contextlib.suppress(LocacError):
                names = parse_gitdir(read_bytes(target, target.resolve(git)) or b"")
                places = [
                    os.path.join(os.path.dirname(places[0]), os.fsencode(name)) for name in names
                ] or places
        for place in filter(os.path.exists, places):
            if (target.raw(resolved) + b"/").startswith(os.path.realpath(place) + b"/"):
                return True
    return False


def _find_only_match(text: str, old: str, path: str) -> int:
    starts = [text.find(old)]
    if starts[0] < 0:
        blanks_differ = old.strip() and "".join(old.split()) in "".join(text.split())
        cause = " It is there with other indentation or spacing." if blanks_differ else ""
        raise LocacError(
            f"`old` was not found in {path}.{cause} Read the lines again and copy them exactly, "
            "without the line numbers."
        )
    while len(starts) < MAX_COUNTED_MATCHES and (start := text.find(old, starts[-1] + 1)) >= 0:
        starts.append(start)
    if len(starts) == 1:
        return starts[0]
    lines = []
    line = 1
    for previous, start in zip([0, *starts], starts, strict=False):
        line += text.count("\n", previous, start)
        lines.append(str(line))
    count = f"{len(starts):,}" + (" or more" if len(starts) == MAX_COUNTED_MATCHES else "")
    raise LocacError(
        f"`old` matches {count} places in {path}, at lines {listing(lines)}. "
        "Add some of the text around the one that you mean."
    )


def _raw_offset(text: str, offset: int) -> int:
    """Convert an offset that counts each CRLF as one character to one in `text`."""
    position = text.find("\r\n")
    while 0 <= position < offset:
        offset += 1
        position = text.find("\r\n", position + 2)
    return offset


def _line_end_near(text: str, offset: int) -> str:
    """The end for a new line. It is a lone CR only where the file has no other, as not every language takes one."""
    line_feed = text.find("\n", offset) if "\n" in text[offset:] else text.rfind("\n")
    if line_feed < 0:
        return "\r" if "\r" in text else "\n"
    return "\r\n" if text[line_feed - 1 : line_feed] == "\r" else "\n"


def _keep_line_ends(new: str, old: str, fallback: str) -> str:
    """Give `new` the line ends of `old`. A changed line takes that of the old line in its position."""
    ends: list[str] = LINE_END.findall(old)
    ends.append(ends[-1] if ends and ends[-1] != "\r" else fallback)  # for the lines that are added
    if set(ends) == {"\n"}:
        return new
    positions: dict[str, deque[int]] = defaultdict(deque)
    for index, line in enumerate(LINE_END.split(old)[:-1]):
        positions[line].append(index)
    *lines, rest = new.split("\n")
    kept: list[str] = []
    index = -1
    for line in lines:
        index = positions[line].popleft() if positions.get(line) else min(index + 1, len(ends) - 1)
        ended = line + ("\n" if line.endswith("\r") else ends[index])
        # After a lone CR, a blank line's LF would join it as one line end.
        kept.append("\r" if ended == "\n" and kept and kept[-1].endswith("\r") else ended)
    return "".join(kept) + rest


def _encode(text: str, like: Decoded, path: str) -> bytes:
    try:
        data = like.bom + valid_unicode(text).encode(like.encoding)
    except UnicodeEncodeError as error:
        char = error.object[error.start]
        raise LocacError(
            f"{path} is in {like.encoding}, which has no {char} (U+{ord(char):04X}). "
            "Use an escape sequence or another character."
        ) from None
    if len(data) > MAX_FILE_BYTES:
        raise LocacError(f"{path} would be larger than the limit of {MAX_FILE_BYTES:,} bytes. Write less.")
    return data
