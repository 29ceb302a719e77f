"""The cases: pairs of releases around one known flaw, with the lines where it lies."""

import hashlib
import os
import posixpath
import re
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import force_setattr

from locac_tui.core.errors import LocacError, reason_of
from locac_tui.core.text import nearest, one_line
from locac_tui.system.decoding import unicode_text
from locac_tui.system.untyped import dig, list_at, text_at
from locac_tui.target.globs import Glob

SHIPPED = Path(__file__).with_name("cases.json")
SHIPPED_LARGE = Path(__file__).with_name("large-cases.json")
LARGE = "large"  # The name of that set, for --only.
MAX_FILE_BYTES = 20_000_000

Side = Literal["vulnerable", "fixed"]
SIDES: tuple[Side, Side] = ("vulnerable", "fixed")

_Line = Annotated[int, Meta(ge=1)]
_Cwe = Annotated[str, Meta(pattern=r"\ACWE-[1-9][0-9]{0,4}\Z")]
# pip and npm would take anything else for an option, an address or a folder to build.
_PACKAGE = re.compile(r"[A-Za-z0-9][\w.-]*|@[\w.-]+/[\w.-]+", re.ASCII)
_VERSION = re.compile(r"[0-9][\w.+!-]*", re.ASCII)
# Keys that are only for the reader of a corpus.
_NOTES = {
    *("about", "note", "flaw", "function", "changed_by_fix", "labelled_by", "cwe_from"),
    *("source", "package_licence", "file", "bytes", "code_files"),
}
# What to say in place of msgspec's patterns and bounds.
_FORMS = {
    "id": "1 to 100 characters with no blank",
    "cwe": 'like "CWE-78"',
    "also_accept_cwes": 'a list like ["CWE-77"]',
    "disclosed": 'like "2025" or "2025-03-07"',
    "sha256": "64 hexadecimal digits",
    "negative_control": '"ok" or "weak"',
    "locations": "a list of 1 to 100 objects, each with `path`, `start_line` and `end_line`",
    "start_line": "a line number, from 1",
    "end_line": "a line number, from 1",
    "fixed_lines_by_diff": "a first and a last line, like [8, 12]",
}


class Span(Struct, frozen=True):
    path: str
    start_line: int
    end_line: int

    @property
    def length(self) -> int:
        return self.end_line - self.start_line + 1

    @property
    def place(self) -> str:
        return f"{self.path}:{self.start_line}" + (f"-{self.end_line}" if self.length > 1 else "")

    def gap_to(self, other: "Span") -> float:
        """In lines. It is 0 if they overlap, and infinite between two files."""
        if self.path != other.path:
            return float("inf")
        return max(self.start_line - other.end_line, other.start_line - self.end_line, 0)


class Label(Struct, frozen=True):
    path: str
    start_line: _Line
    end_line: _Line
    fixed_lines_by_diff: tuple[_Line, _Line] | None = None  # None if the fix removed the code

    def __post_init__(self) -> None:
        force_setattr(self, "path", posixpath.normpath(self.path))
        if any(span.length < 1 for side in SIDES for span in spans_of((self,), side)):
            raise ValueError("A range ends before it starts")


def spans_of(labels: tuple[Label, ...], side: Side) -> list[Span]:
    if side == "vulnerable":
        return [Span(each.path, each.start_line, each.end_line) for each in labels]
    return [Span(each.path, *each.fixed_lines_by_diff) for each in labels if each.fixed_lines_by_diff]


class Release(Struct, frozen=True):
    """It comes from `folder`, from `archive`, or else from the pair's registry."""

    version: str = ""
    sha256: Annotated[str, Meta(pattern=r"\A([0-9a-fA-F]{64})?\Z")] = ""
    folder: str = ""
    archive: str = ""

    @property
    def is_local(self) -> bool:
        return bool(self.folder or self.archive)


class Pair(Struct, frozen=True):
    id: Annotated[str, Meta(pattern=r"\A\S{1,100}\Z")]
    vulnerable: Release
    fixed: Release
    locations: Annotated[tuple[Label, ...], Meta(min_length=1, max_length=100)]
    ecosystem: str = ""
    package: str = ""
    advisory: str = ""
    aliases: tuple[str, ...] = ()
    disclosed: Annotated[str, Meta(pattern=r"\A([0-9]{4}(-[0-9]{2}){0,2})?\Z")] = ""
    cwe: _Cwe | None = None
    also_accept_cwes: tuple[_Cwe, ...] = ()
    negative_control: Literal["ok", "weak"] = "ok"
    exclude: tuple[str, ...] = ()  # globs, such as those of bundled copies
    other_flaws: Annotated[tuple[Label, ...], Meta(max_length=100)] = ()
    code_lines: Annotated[int, Meta(ge=0, le=10**8)] = 0

    def __post_init__(self) -> None:
        for side in SIDES:
            release = self.release(side)
            if "\0" in release.folder + release.archive or (release.folder and release.archive):
                raise ValueError(f"`{side}` needs one path, as `folder` or as `archive`")
            if release.is_local:
                continue
            if self.ecosystem not in ("PyPI", "npm"):
                raise ValueError(
                    f"`{side}` needs a `folder` or an `archive`, unless `ecosystem` is PyPI or npm"
                )
            if not (_PACKAGE.fullmatch(self.package) and _VERSION.fullmatch(release.version)):
                raise ValueError(f"`{side}` needs a plain `package` name and an exact `version`")
            if not release.sha256:
                raise ValueError(f"`{side}` needs the `sha256` of its file")
        for glob in self.exclude:
            Glob(glob)

    def release(self, side: Side) -> Release:
        return self.vulnerable if side == "vulnerable" else self.fixed

    def identity(self, side: Side) -> str:
        """Pairs for which it is equal have the same release, so that they can share its audit."""
        named = msgspec.json.encode([self.ecosystem, self.package, self.release(side), sorted(self.exclude)])
        return hashlib.sha256(named).hexdigest()[:16]


class Malformed(NamedTuple):
    """A case that could not be read. It is still counted."""

    id: str
    reason: str
    ecosystem: str = ""


class Corpus(NamedTuple):
    cases: list[Pair | Malformed]
    folder: Path  # local paths start here

    @property
    def local_paths(self) -> list[Path]:
        """The folders and archives that its pairs name."""
        releases = [case.release(side) for case in self.cases if isinstance(case, Pair) for side in SIDES]
        return [self.folder / (each.folder or each.archive) for each in releases if each.is_local]

    def only(self, names: tuple[str, ...]) -> "Corpus":
        """A name is a case's id, or an ecosystem."""
        known = {name for case in self.cases for name in (case.id, case.ecosystem) if name}
        for name in names:
            if name not in known:
                near = nearest(name, known, 0.4)
                hint = f"Did you mean `{near}`?" if near else "`locac eval --dry-run` lists them."
                raise LocacError(f"There is no case `{one_line(name, 100)}`. {hint}")
        chosen = [case for case in self.cases if not names or {case.id, case.ecosystem}.intersection(names)]
        return Corpus(chosen, self.folder)


class _File(Struct):
    pairs: Annotated[list[Any], Meta(min_length=1)]
    format: Literal[1] = 1


def read_small_file(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise LocacError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB. Split it.")
        return unicode_text(data)
    except OSError as error:
        raise LocacError(f"Cannot read {path}: {reason_of(error)}.") from None
    except UnicodeDecodeError:
        raise LocacError(f"{path} is not UTF-8. Save it as UTF-8.") from None


def _unknown_key(given: object, kind: type[Struct]) -> str:
    """A misspelt key would leave its default in force, and change the score."""
    for key in given if isinstance(given, dict) else ():
        if key not in kind.__struct_fields__ and key not in _NOTES:
            longer = [name for name in kind.__struct_fields__ if name.startswith(key)]
            near = longer[0] if longer else nearest(key, kind.__struct_fields__)
            hint = f"Did you mean `{near}`?" if near else "Put your own remarks under `note`."
            return f"There is no key `{one_line(key, 50)}`. {hint}"
    return ""


def _pair_of(given: object) -> Pair:
    parts: list[tuple[object, type[Struct]]] = [(given, Pair)]
    parts += [(dig(given, side), Release) for side in SIDES]
    parts += [(each, Label) for key in ("locations", "other_flaws") for each in list_at(given, key)]
    for part, kind in parts:
        if unknown := _unknown_key(part, kind):
            raise LocacError(unknown)
    try:
        return msgspec.convert(given, Pair)
    except msgspec.ValidationError as error:
        at = re.fullmatch(r"(?:Expected|Invalid) .* - at `\$\.((?:.*\.)?(\w+))(?:\[[0-9]+\])?`", str(error))
        raise LocacError(
            f"`{at[1]}` must be {_FORMS[at[2]]}." if at and at[2] in _FORMS else str(error)
        ) from None


def shipped_corpus(names: tuple[str, ...] = ()) -> Corpus:
    """The small cases, unless `names` choose others. A large one costs so much that no ecosystem takes it in."""
    small = load_corpus()
    if not names:
        return small
    large = load_corpus(SHIPPED_LARGE).cases
    large_names = {LARGE, *(case.id for case in large)}
    chosen = [case for case in large if LARGE in names or case.id in names]
    if others := tuple(name for name in names if name not in large_names):
        chosen = [*small.only(others).cases, *chosen]
    return Corpus(chosen, small.folder)


def load_corpus(path: Path = SHIPPED) -> Corpus:
    try:
        whole = msgspec.json.decode(read_small_file(path))
        pairs = msgspec.convert(whole, _File).pairs
    except (msgspec.DecodeError, RecursionError) as error:
        raise LocacError(
            f"{path} is no corpus: {one_line(str(error))}. It must be a JSON object with a list of `pairs`."
        ) from None
    if unknown := _unknown_key(whole, _File):
        raise LocacError(f"{path} is no corpus: {unknown}")
    cases: dict[str, Pair | Malformed] = {}
    for number, given in enumerate(pairs, 1):
        name = one_line(text_at(given, "id"), 100) or f"pair {number}"
        try:
            if name in cases:
                name = f"{name} (pair {number})"
                raise LocacError("An earlier pair has the same id")
            cases[name] = _pair_of(given)
        except LocacError as error:
            reason = f"Pair {number} of {path.name} is malformed: {one_line(str(error))}"
            cases[name] = Malformed(name, reason, text_at(given, "ecosystem"))
    return Corpus(list(cases.values()), Path(os.path.abspath(path)).parent)
