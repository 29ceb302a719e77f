"""The front of a report, which the auditor writes: Markdown, with front matter for its title and parties."""

from typing import TYPE_CHECKING

from msgspec import Struct

from locac_tui.core.errors import LocacError
from locac_tui.core.text import clip, one_line, valid_unicode
from locac_tui.system.decoding import unicode_text, with_line_feeds
from locac_tui.system.named_files import is_plain_text, read_named

if TYPE_CHECKING:
    from yaml import Node

MAX_COVER = 50_000  # characters
KEYS = ("title", "client", "authors", "date")

_MAX_BYTES = 8 * MAX_COVER  # This leaves room for the widest encoding, with CRLF.
_MAX_FRONT_MATTER = 4_000  # characters
_FENCE = "---"


class Cover(Struct, frozen=True):
    title: str = ""
    client: str = ""
    authors: tuple[str, ...] = ()
    date: str = ""
    body: str = ""


NO_COVER = Cover()


class _BadLine(Exception):
    def __init__(self, index: int, problem: str) -> None:
        self.index = index  # It counts from 0, at the front matter's opening line.
        self.problem = problem


def read_cover(name: str) -> Cover:
    shown = f"The cover {clip(name, 200)}"
    data = read_named(name, _MAX_BYTES, "cover")
    if len(data) > _MAX_BYTES:
        raise _too_long(shown)
    try:
        text = unicode_text(data)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise LocacError(f"{shown}, line {line}: this is not UTF-8. Save the file as UTF-8 text.") from None
    if not is_plain_text(text):
        raise LocacError(f"{shown} is not plain text. Save it as Markdown, in UTF-8.")
    return parse_cover(text, shown)


def parse_cover(text: str, shown: str = "The cover") -> Cover:
    """`shown` is what an error calls it."""
    text = valid_unicode(with_line_feeds(text)).removeprefix("\ufeff")
    if len(text) > MAX_COVER:
        raise _too_long(shown)
    lines = text.split("\n")
    start = next((index for index, line in enumerate(lines) if line.strip()), 0)
    if lines[start].strip() != _FENCE:
        return Cover(body=text.strip("\n").rstrip())
    try:
        return _with_front_matter(lines[start:])
    except _BadLine as error:
        raise LocacError(f"{shown}, line {start + error.index + 1}: {error.problem}") from None


def split_front_matter(text: str) -> tuple[str, str]:
    """The front matter with its fences, or "" if it has none, and the rest."""
    lines = text.lstrip().split("\n")
    end = _closing_index(lines)
    if lines[0].strip() != _FENCE or end is None:
        return "", text
    return "\n".join(lines[: end + 1]), "\n".join(lines[end + 1 :])


def _too_long(shown: str) -> LocacError:
    return LocacError(f"{shown} is too long: it can have at most {MAX_COVER:,} characters. Shorten it.")


def _closing_index(lines: list[str]) -> int | None:
    return next((index for index, line in enumerate(lines) if index and line.strip() == _FENCE), None)


def _with_front_matter(lines: list[str]) -> Cover:
    end = _closing_index(lines)
    if end is None:
        raise _BadLine(0, "the front matter that begins here never ends. Close it with a line of ---.")
    values = _values("\n".join(["", *lines[1:end]]))
    return Cover(
        title=" ".join(values.get("title", ())),
        client=", ".join(values.get("client", ())),
        authors=values.get("authors", ()),
        date=", ".join(values.get("date", ())),
        body="\n".join(lines[end + 1 :]).strip("\n").rstrip(),
    )


def _values(front_matter: str) -> dict[str, tuple[str, ...]]:
    """Each value stays the text that was written, so a client called `No` or a date is never converted."""
    import yaml

    if len(front_matter) > _MAX_FRONT_MATTER:
        raise _BadLine(0, f"the front matter can have at most {_MAX_FRONT_MATTER:,} characters.")
    try:
        root = yaml.compose(front_matter, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark or error.problem_mark
        problem = f"{error.problem}. Write `key: value`, and put a value that holds a colon in quotes."
        raise _BadLine(mark.line if mark else 0, problem) from None
    except yaml.reader.ReaderError as error:
        raise _BadLine(front_matter[: error.position].count("\n"), "it has a control character.") from None
    except RecursionError:
        raise _BadLine(0, "the front matter is nested too deeply.") from None
    if root is None:
        return {}
    if not isinstance(root, yaml.MappingNode):
        raise _BadLine(root.start_mark.line, "write `key: value`, as in `client: Acme`.")
    values = {}
    for key, value in root.value:
        name = str(key.value).lower() if isinstance(key, yaml.ScalarNode) else ""
        if name not in KEYS:
            raise _BadLine(key.start_mark.line, f"`{one_line(name, 40)}` is no key. Use {', '.join(KEYS)}.")
        if name in values:
            raise _BadLine(key.start_mark.line, f"`{name}` is given twice.")
        values[name] = _texts(name, value)
    return values


def _texts(name: str, value: "Node") -> tuple[str, ...]:
    import yaml

    items = value.value if isinstance(value, yaml.SequenceNode) else [value]
    if not all(isinstance(item, yaml.ScalarNode) for item in items):
        raise _BadLine(value.start_mark.line, f"`{name}` must be text or a list of texts. Put it in quotes.")
    return tuple(item.value for item in items if item.value.strip())
