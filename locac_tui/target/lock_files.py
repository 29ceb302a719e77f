"""A change to a lock file, as one short list of the packages and sources that changed.

Every format is read as a tree, in which a table with a version is a package. Lock files that already have one line for
each package, such as `go.sum` and `Gemfile.lock`, need no list.
"""

import json
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from locac_tui.core.text import listing
from locac_tui.system.decoding import decode

_SOURCE_KEY = re.compile(
    r"resolved|resolution|source|dist|url|tarball|git|rev|ref|reference|path|index|registry"
)
_SOURCE_VALUE = re.compile(r"://|\b(git|github|gitlab|bitbucket|file|link|portal|patch|exec|npm):|git@")
_CHECKSUM_KEY = re.compile(r"integrity|checksum|shasum|sha\d+|(content|nar)?hash(es)?", re.IGNORECASE)
_RUNS_CODE = ("hasInstallScript", "requiresBuild")
_PROSE_KEYS = ("funding", "homepage", "support", "authors", "description", "deprecated", "notification-url")
_DEPENDENCY_KEYS = ("dependencies", "optionalDependencies", "peerDependencies", "requires")
# These are given in short for a new version, since they differ for each file of each release.
_PYPI_FILE = re.compile(r"(https://files\.pythonhosted\.org)/packages/[0-9a-f/]+/(.+)")
_TARBALL_HASH = re.compile(r"(?<=\.tgz)#[0-9a-f]{40}$")
_INDENTED_ROW = re.compile(r"""("[^"]*"|'[^']*'|\S+?):?(?: +(.*))?""")
_FILE_ITSELF = "the file's own settings"
_JSON_FILES = ("package-lock.json", "npm-shrinkwrap.json", "composer.lock", "pipfile.lock")
_TOML_FILES = ("cargo.lock", "poetry.lock", "uv.lock", "pdm.lock", "pylock.toml")
_INDENTED_FILES = ("yarn.lock", "pnpm-lock.yaml", "pubspec.lock")
# These have one line for each package.
_PINS = {
    "requirements.txt": r"^([\w.-]+)(?:\[[\w, -]*\])? *== *([\w.+!-]+)",
    "go.mod": r"^(?:require |[ \t]+)([\w./-]+) (v[\w.+-]+)",
    "gemfile.lock": r"^ {4}([\w.-]+) \(([\w.-]+)\)",
}
LOCK_FILES = (*_JSON_FILES, *_TOML_FILES, *_INDENTED_FILES, *_PINS)


class _Package(NamedTuple):
    name: str
    version: str


class _Field(NamedTuple):
    keys: tuple[str, ...]  # from the package's table down
    value: str

    @property
    def is_checksum(self) -> bool:
        return any(map(_CHECKSUM_KEY.fullmatch, self.keys[-2:]))

    @property
    def is_source(self) -> bool:
        if self.is_checksum or (self.keys and self.keys[0] in _PROSE_KEYS):
            return False
        if self.keys and self.keys[0] in _DEPENDENCY_KEYS:  # What it resolves to has an entry of its own.
            return "://" in self.value
        return bool(_SOURCE_VALUE.search(self.value) or (self.keys and _SOURCE_KEY.fullmatch(self.keys[-1])))


_Packages = dict[_Package, set[_Field]]


def changed_packages(path: str, old: bytes, new: bytes) -> str | None:
    """None if the file is no lock file that can be read as one. It is then reviewed line by line."""
    parse = _parser_for(path.rpartition("/")[2].lower())
    if parse is None:
        return None
    try:
        before = _packages_in(old, parse)
        after = _packages_in(new, parse)
    except (ValueError, RecursionError):
        return None
    if not any(package.version for package in (after if new else before)):
        return None
    rows = [*_altered(before, after), *_added_and_removed(before, after)]
    return "".join(f"{row}\n" for row in rows or ["No package, source or checksum changed."])


def locked_versions(path: str, content: bytes) -> list[tuple[str, str]]:
    """The name and version of each package in one of `LOCK_FILES`. There are none if it cannot be read as one."""
    name = path.rpartition("/")[2].lower()
    if pin := _PINS.get(name):
        decoded = decode(content, path)
        text = decoded.text if decoded else ""
        return [(found[1], found[2]) for found in re.finditer(pin, text, re.MULTILINE)]
    parse = _parser_for(name)
    if parse is None:
        return []
    try:
        packages = _packages_in(content, parse)
    except (ValueError, RecursionError):
        return []
    return [(package.name, package.version.lstrip("=")) for package in packages if package.version]


def _parser_for(name: str) -> Callable[[str], Any] | None:
    if name in _JSON_FILES:
        return json.loads
    if name in _TOML_FILES:
        return tomllib.loads
    if name in _INDENTED_FILES:
        return _parse_indented
    return None


def _parse_indented(text: str) -> dict[str, Any]:
    """Yarn's own format, and the plain YAML that package managers write. Anything else raises ValueError."""
    root: dict[str, Any] = {}
    open_tables = [(-1, root)]
    for line in text.splitlines():
        row = line.strip()
        if not row or row.startswith("#"):
            continue
        indent = len(line) - len(line.lstrip())
        while open_tables[-1][0] >= indent:
            open_tables.pop()
        table = open_tables[-1][1]
        if row.startswith("- "):
            table[row] = ""
            continue
        if row.endswith(":"):
            key = row[:-1].strip("\"'")
            value: Any = {}
            open_tables.append((indent, value))
        elif parts := _INDENTED_ROW.fullmatch(row):
            key = parts[1].strip("\"'")
            value = _scalar_or_table(parts[2] or "")
        else:
            raise ValueError("a line is of no known form")
        if key in table:
            raise ValueError("a key comes twice")
        table[key] = value
    return root


def _scalar_or_table(text: str) -> Any:
    if text.startswith(("&", "*", "!")) and text != "*":
        raise ValueError("an anchor or a tag could give a value another meaning")
    if not (text.startswith("{") and text.endswith("}")):
        return text.strip("\"'")
    pairs = (each.strip().partition(": ") for each in text[1:-1].split(",") if each.strip())
    return {key: value.strip("\"'") for key, _, value in pairs}


def _packages_in(content: bytes, parse: Callable[[str], Any]) -> _Packages:
    file_itself = _Package(_FILE_ITSELF, "")
    packages: _Packages = defaultdict(set, {file_itself: set()})

    def visit(node: Any, owner: _Package, keys: tuple[str, ...], key: str) -> None:
        if isinstance(node, list):
            for item in node:
                visit(item, owner, keys, "")
        elif not isinstance(node, dict):
            packages[owner].add(_Field(keys, str(node)))
        else:
            # A table of dependencies can name a package called `version`.
            if keys and key not in _DEPENDENCY_KEYS and (package := _package_of(node, key)):
                owner = package
                keys = ()
            for name, value in node.items():
                visit(value, owner, (*keys, name), name)

    if content:
        visit(parse(content.decode("utf-8-sig")), file_itself, (), "")
    return dict(packages)


def _package_of(table: dict[str, Any], key: str) -> _Package | None:
    """`key` is what the table stands under, such as `node_modules/a`, `a@^1.0` or `/a@1.0.2`."""
    key = key.rpartition("node_modules/")[2].lstrip("/")
    name_in_key, _, version_in_key = key[1:].partition("@")
    version = table.get("version", version_in_key)
    if not (version and isinstance(version, str)):
        return None
    name = key[:1] + name_in_key
    declared = table.get("name")
    if isinstance(declared, str) and declared != name:
        name = f"{name} (really {declared})" if name else declared
    if not name:
        return None
    return _Package(name, version)


def _altered(before: _Packages, after: _Packages) -> list[str]:
    """The packages that differ at the same version. They come first, since that is what tampering looks like."""
    rows = []
    minor = defaultdict[str, list[str]](list)
    for package in sorted(before.keys() & after.keys()):
        lost = _by_keys(before[package] - after[package])
        gained = _by_keys(after[package] - before[package])
        label = " ".join(package).strip()
        for keys in sorted(lost.keys() | gained.keys()):
            was = lost.get(keys, [])
            now = gained.get(keys, [])
            is_weighty = any(field.is_source or field.is_checksum for field in [*was, *now])
            if is_weighty or not package.version or keys[-1] in _RUNS_CODE:
                same = ", at the same version" if package.version else ""
                rows.append(f"changed {label}{same}: {'.'.join(keys)} {_values(was)} -> {_values(now)}")
            elif label not in minor[keys[0]][-1:]:
                minor[keys[0]].append(label)
    for key, labels in sorted(minor.items()):
        rows.append(f"changed `{key}` of {listing(labels, 10)}")
    return rows


def _by_keys(fields: Iterable[_Field]) -> dict[tuple[str, ...], list[_Field]]:
    grouped = defaultdict(list)
    for field in fields:
        grouped[field.keys].append(field)
    return grouped


def _values(fields: Iterable[_Field]) -> str:
    return " ".join(sorted(field.value for field in fields)) or "none"


def _added_and_removed(before: _Packages, after: _Packages) -> list[str]:
    """New versions stand under their source, so that one from an unusual place stands out."""
    gone = defaultdict[str, list[str]](list)
    for package in sorted(before.keys() - after.keys()):
        gone[package.name].append(package.version)
    by_source = defaultdict[str, list[str]](list)
    for package in sorted(after.keys() - before.keys()):
        fields = after[package]
        row = f"  added {package.name} {package.version}"
        if earlier := gone.pop(package.name, None):
            row = f"  {package.name} {', '.join(earlier)} -> {package.version}"
        if any(field.keys[-1] in _RUNS_CODE for field in fields):
            row += ", which runs a script when it is installed"
        by_source[_source_of(package, fields)].append(row)
    rows = []
    for source, listed in sorted(by_source.items(), key=lambda group: (len(group[1]), group[0])):
        rows += [f"from {source}:", *listed]
    for name, versions in gone.items():
        rows.append(f"removed {name} {', '.join(versions)}")
    return rows


def _source_of(package: _Package, fields: set[_Field]) -> str:
    """Where it comes from, with its own name and version as placeholders, so that like sources read alike."""
    sources = set()
    for field in fields:
        if field.is_source:
            sources.add(_with_placeholders(field.value, package))
    source = " and ".join(sorted(sources)) or "the default source"
    if not any(field.is_checksum and field.value for field in fields):
        source += ", with no checksum"
    return source


def _with_placeholders(source: str, package: _Package) -> str:
    file = _PYPI_FILE.fullmatch(source)
    if file and _spelled_alike(file[2]).startswith(_spelled_alike(f"{package.name}-{package.version}")):
        return file[1]
    source = _TARBALL_HASH.sub("", source)
    short_name = package.name.rpartition("/")[2]
    source = source.replace(f"/{package.name}/-/{short_name}-{package.version}.", "/NAME/-/NAME-VERSION.")
    if source == f"{package.name}@npm:{package.version}":
        return "NAME@npm:VERSION"
    return source


def _spelled_alike(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name.lower())
