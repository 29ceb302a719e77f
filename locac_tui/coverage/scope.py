"""Which files an audit is measured against: each is in scope, set aside with a reason, or outside the scope.

The rules are locac's own. No `.gitattributes`, ignore file or comment in the target takes out a file that is committed,
and a file in doubt stays in. What git lists and the disk lacks is named, so that it never passes for read.
"""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from functools import cache, lru_cache

from msgspec import Struct

from locac_tui.core.coverage import Reason, SetAside
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Gap
from locac_tui.core.paths import escape_name
from locac_tui.core.text import clip, listing
from locac_tui.coverage.contents import Content, contents_of
from locac_tui.git.tracked import Records, records_of
from locac_tui.target.files import not_found_error
from locac_tui.target.globs import Glob
from locac_tui.target.target import Target
from locac_tui.target.walk import FileInfo, Listing, walk

_VENDORED = re.compile(
    r"_vendor|vendored|third[_-]?party|3rdparty|node_modules|bower_components|site-packages"
)
_ASSETS = re.compile(r"static|assets|public|js|javascripts?|css|stylesheets?")
_LOCKS = re.compile(
    r"(yarn|bun|deno|poetry|uv|pdm|pipfile|requirements|pixi|cargo|gemfile|composer|mix|pubspec|podfile|flake)\.lock"
    r"|(package-lock|npm-shrinkwrap|packages\.lock)\.json|(pnpm|conda)-lock\.ya?ml|pylock\.toml|go(\.work)?\.sum"
    r"|package\.resolved|gradle\.lockfile|\.terraform\.lock\.hcl"
)
_FONTS = re.compile(r"\.(ttf|ttc|otf|woff2?|eot|pfb)$")
_IMAGES = re.compile(r"\.(png|jpe?g|gif|webp|avif|heic|bmp|ico|icns|tiff?|psd|svgz?)$")
_MINIFIED = re.compile(r"([.-]min|\.bundle|\.chunk|[.-][0-9a-f]{8,32})\.([cm]?js|css)$|\.([cm]?js|css)\.map$")
_GENERATED = re.compile(r"(_pb2(_grpc)?\.pyi?|\.pb\.(go|cc|h)|_pb\.(js|rb)|\.(g|freezed)\.dart)$")
_LICENCE = re.compile(
    r"((un)?licen[cs]es?|copying|copyright)([-_.](mit|apache|bsd|[al]?gpl|mpl|isc|lesser|python)[-\d.]*)?"
    r"(\.(txt|md|rst))?|notice|.*\.license(\.txt)?"
)
_DECLARATIONS = re.compile(r"\.(d\.[cm]?ts|pyi)$")
# An API's description that a person wrote may route requests and guard them, so the path must say "generated".
_API_DESCRIPTION = re.compile(r"(?=.*(openapi|swagger|api[._-]))(?=.*(\b|_)generated(\b|_)).*\.(json|ya?ml)")
_WHEEL_RECORD = re.compile(r"\.dist-info/record$")
_TRANSLATIONS = re.compile(r"\.(pot?|xlf|xliff)$")
_DATA = re.compile(r"\.(json|jsonl|ndjson|geojson|csv|tsv)$")
_DATA_BYTES = 100_000  # a smaller file may well be settings that a person wrote
_SETTINGS = re.compile(
    r"(^|[._-])(openapi|swagger|polic(y|ies)|config|(app)?settings|template|manifest|package|realm|rules|schema)"
    r"[._-](.*\.)?json$"
)
_EVERYTHING = (".", "./", "/", "*", "**", "**/*", "./**", "/**")
_CODE: tuple[Reason, ...] = ("vendored", "generated", "minified")
_WILD = re.compile(r"[*?]")


class Division(Struct):
    in_scope: list[Content] = []
    set_aside: list[SetAside] = []
    outside: list[str] = []
    absent: list[Gap] = []  # in scope and listed by git, but not checked out
    deleted: list[str] = []  # in scope, and removed from the disk but not yet from git
    code_aside: int = 0  # see `Coverage`


class _Pattern:
    """One glob of a scope. It takes in what a matching folder holds."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.removes = text.startswith("!")
        self.glob = Glob(text.removeprefix("!"))
        self._is_all = not _is_narrow(text.removeprefix("!"))
        self._holds = cache(self._holds_folder)

    def matches(self, path: str) -> bool:
        return self._is_all or self._holds(path.rpartition("/")[0]) or self.glob.matches(path)

    def names(self, path: str, sign: str) -> bool:
        """Whether it spells out the file's name or `sign`, the folder or ending for which it was set aside."""
        name = path.rpartition("/")[2].lower()
        return any(
            each in (name, sign) or (sign[0] != "/" and each.endswith(sign)) or f"/{each}" == sign
            for each in map(str.lower, self.glob.names)
        )

    def may_reach_into(self, folder: str) -> bool:
        """Whether it could match a file in a folder whose content is not known."""
        fixed, *wild = _WILD.split(self.text.removeprefix("./").lstrip("/"))
        if fixed.startswith(f"{folder}/") or (wild and folder.startswith(fixed)):
            return True
        return self._is_all or self._holds(folder)

    def _holds_folder(self, folder: str) -> bool:
        ends = [at for at, character in enumerate(f"{folder}/") if character == "/" and at]
        return any(self.glob.matches(folder[:end], folder=True) for end in ends)


class Scope:
    """With no glob but those that start with `!`, it takes in every other file."""

    def __init__(self, globs: Sequence[str] = ()) -> None:
        patterns = [_Pattern(glob) for glob in globs]
        self.wanted = [each for each in patterns if not each.removes]
        self.unwanted = [each for each in patterns if each.removes]

    def has(self, path: str) -> bool:
        if self.wanted and not any(each.matches(path) for each in self.wanted):
            return False
        return not any(each.matches(path) for each in self.unwanted)

    def may_reach_into(self, folder: str) -> bool:
        if any(each.matches(f"{folder}/\0") for each in self.unwanted):  # No glob spells out that name.
            return False
        return not self.wanted or any(each.may_reach_into(folder) for each in self.wanted)


def divide(
    files: Iterable[Content], globs: Sequence[str] = (), git_ignores: Collection[str] = ()
) -> Division:
    """Sort the files, keeping their order. It does no input or output, and its cost is linear.

    A glob brings back a file that would be set aside if it names it, or if it matches no source at all.
    """
    scope = Scope(globs)
    division = Division()
    judged: list[tuple[Content, tuple[Reason, str] | None]] = []
    for file in files:
        if not scope.has(file.path):
            division.outside.append(file.path)
        elif file.path in git_ignores:
            judged.append((file, ("ignored", "/")))
        else:
            judged.append((file, _grounds(file)))
    source = [file.path for file, grounds in judged if not grounds]
    barren = [each for each in scope.wanted if _is_narrow(each.text) and not any(map(each.matches, source))]
    for file, grounds in judged:
        if grounds and not any(
            each.matches(file.path) and (each in barren or each.names(file.path, grounds[1]))
            for each in scope.wanted
        ):
            division.set_aside.append(SetAside(file.path, grounds[0], file.lines))
        else:
            division.in_scope.append(file)
    return division


def _is_narrow(glob: str) -> bool:
    return glob not in _EVERYTHING


def _grounds(file: Content) -> tuple[Reason, str] | None:
    """Why the file is no source, and the part of its path that shows it. A folder has a slash before it."""
    folder, _, name = file.path.lower().rpartition("/")
    suffix = name[max(name.rfind("."), 0) :]
    if vendor := _vendor_folder(folder):
        return "vendored", f"/{vendor}"
    if file.runs:
        return None
    # Text under the name of a font or an image may be code in disguise.
    if (file.binary or file.lines is None) and not file.misnamed:
        if _FONTS.search(name):
            return "font", suffix
        if _IMAGES.search(name):
            return "image", suffix
    if file.binary:
        return "binary", suffix
    if suffix == ".svg":
        return "image", suffix
    if _LOCKS.fullmatch(name):
        return "lock file", suffix
    if file.dense and (ending := _MINIFIED.search(name)):
        return "minified", ending[0]
    if file.says_generated and (ending := _GENERATED.search(name)):
        return "generated", ending[0]
    if _LICENCE.fullmatch(name):
        return "licence", name
    if ending := _DECLARATIONS.search(name):
        return "declarations", ending[0]
    if _is_generated_description(file.path.lower()):
        return "generated", name
    if _is_data(name, file.size):
        return "data", suffix
    return None


def _is_generated_description(path: str) -> bool:
    if "generated" in path and _API_DESCRIPTION.fullmatch(path):
        return True
    return bool(_WHEEL_RECORD.search(path))


def _is_data(name: str, size: int) -> bool:
    if _TRANSLATIONS.search(name):
        return True
    return bool(_DATA.search(name)) and size >= _DATA_BYTES and not _SETTINGS.search(name)


@lru_cache(maxsize=4_096)
def _vendor_folder(path: str) -> str:
    """A shop's own code can be in `models/vendor`, so that name counts only where tools put libraries."""
    folders = path.split("/")
    if "vendor" in folders:
        at = folders.index("vendor")
        holds_go_modules = any("." in folder for folder in folders[at + 1 : at + 2])
        if at == 0 or holds_go_modules or any(map(_ASSETS.fullmatch, folders[:at])):
            return "vendor"
    return next(filter(_VENDORED.fullmatch, folders), "")


def survey(
    target: Target, globs: Sequence[str] = (), exports: Collection[str] = ()
) -> tuple[Division, Listing]:
    """Divide the target's files as they are now, and say what the walk left out.

    Nothing outside the scope is read, nor what git ignores, unless the scope brings it back.
    """
    scope = Scope(globs)
    found = _walk(target, scope)
    on_disk = [file.path for file in found.files]
    unknown = []
    try:
        records = records_of(target, on_disk)
    except LocacError as error:
        records = Records()
        unknown.append(Gap("whatever else git lists", str(error).removesuffix(".")))

    paths = [path for path in on_disk if path not in exports]
    inside = {path for path in paths if scope.has(path)}
    files = [file for file in found.files if file.path in inside]
    division = _divide_on_disk(target, files, globs, ignored=inside & records.ignored)
    division.outside = [path for path in paths if path not in inside]
    division.deleted = sorted(path for path in records.deleted if _is_due(target, scope, path))
    division.absent = [*unknown, *_absent(target, scope, records)]
    division.code_aside = _count_code_aside(division)
    division.code_aside += _count_skipped(target, scope, records.tracked.difference(on_disk), found.skipped)
    return division, found


def _divide_on_disk(
    target: Target, listed: Sequence[FileInfo], globs: Sequence[str], ignored: set[str]
) -> Division:
    """Read the files and divide them.

    A file that is ignored, or that its name sets aside, is read in full only once it turns out to be in scope.
    """
    likely_source = []
    likely_aside = []
    for each in listed:
        if each.path in ignored:
            continue
        if _is_aside_by_name(each):
            likely_aside.append(each.path)
        else:
            likely_source.append(each.path)
    files = contents_of(target, likely_source) + contents_of(target, likely_aside, glance=True)
    files.sort(key=lambda file: file.path)
    files += [Content(path) for path in sorted(ignored)]
    division = divide(files, globs, ignored)

    glanced_at = {file.path for file in division.in_scope}.intersection(likely_aside)
    in_full = {file.path: file for file in contents_of(target, glanced_at)}
    division.in_scope = [in_full.get(file.path, file) for file in division.in_scope]

    if brought_back := [file.path for file in division.in_scope if file.path in ignored]:
        rest = [file for file in division.in_scope if file.path not in ignored]
        read = divide(contents_of(target, brought_back), globs)
        division.in_scope = sorted([*rest, *read.in_scope], key=lambda file: file.path)
        division.set_aside += read.set_aside
    return division


def _is_aside_by_name(file: FileInfo) -> bool:
    """Whether it is set aside if it is ordinary text. Only a full reading shows a script in an SVG's encoded data."""
    if file.path.lower().endswith(".svg"):
        return False
    return _grounds(Content(file.path, file.size, lines=1)) is not None


def _is_due(target: Target, scope: Scope, path: str) -> bool:
    return scope.has(path) and not target.hides(path)


def _count_code_aside(division: Division) -> int:
    return sum(1 for file in division.set_aside if file.reason in _CODE and file.lines)


def _count_skipped(target: Target, scope: Scope, unwalked: Iterable[str], skipped: Iterable[str]) -> int:
    """How many of the tracked files that the walk did not find are due, and lie in something that it skipped."""
    skipped = set(skipped)
    count = 0
    for path in unwalked:
        if _is_due(target, scope, path) and not skipped.isdisjoint(_path_and_folders(path)):
            count += 1
    return count


def _absent(target: Target, scope: Scope, records: Records) -> list[Gap]:
    """A folder that the disk lacks stands for its files."""
    gaps = []
    for path in sorted(records.absent_submodules):
        if scope.may_reach_into(path) and not target.hides(path):
            gaps.append(Gap(path, "this submodule is not checked out. Run `git submodule update --init`"))
    is_on_disk = cache(target.has)
    missing = set()
    for path in records.absent_files:
        if _is_due(target, scope, path):
            missing.add(next((each for each in _path_and_folders(path) if not is_on_disk(each)), path))
    for path in sorted(missing):
        gaps.append(Gap(path, "git lists it, but it is not checked out, as in a sparse checkout"))
    return gaps


def _path_and_folders(path: str) -> list[str]:
    """From the outermost folder down to the path itself."""
    return [path[:at] for at, character in enumerate(f"{path}/") if character == "/"]


def _walk(target: Target, scope: Scope) -> Listing:
    """A glob that names a skipped folder brings in what it matches there."""
    found = walk(target)
    files = {file.path: file for file in found.files}
    for pattern in scope.wanted:
        if named := _skipped_names_in(pattern, target):
            deeper = walk(target, glob=",".join(f"**/{name}/**" for name in named))
            files |= {file.path: file for file in deeper.files if pattern.matches(file.path)}
            found.truncated |= deeper.truncated
    if len(files) > len(found.files):
        found.files = [files[path] for path in sorted(files)]
        entered = {folder for path in files for folder in _path_and_folders(path)[:-1]}
        found.skipped = [path for path in found.skipped if path not in entered]
    return found


def _skipped_names_in(pattern: _Pattern, target: Target) -> list[str]:
    return [name for name in pattern.glob.names if not _WILD.search(name) and target.skips(name)]


def checked_scope(target: Target, globs: Sequence[str]) -> tuple[str, ...]:
    """The globs as they are stored: from the target's root, and each once. Each must match a file."""
    root = escape_name(target.prefix)
    tidy = tuple(dict.fromkeys(_from_root(glob.strip(), root) for glob in globs))
    if not any(map(_is_narrow, tidy)):
        return ()
    scope = Scope(tidy)
    found = _walk(target, scope)
    paths = [file.path for file in found.files]
    for pattern in scope.wanted:
        if not any(map(pattern.matches, paths)):
            raise LocacError(
                f"The scope `{clip(pattern.text, 200)}` matches no file. {_cause(target, pattern, found)}"
            )
    if not any(map(scope.has, paths)):
        removing = listing([f"`{clip(each.text, 80)}`" for each in scope.unwanted], 5)
        raise LocacError(f"The scope matches no file, since {removing} leaves them all out. Remove less.")
    return tidy


def _from_root(glob: str, root: str) -> str:
    sign = "!" if glob.startswith("!") else ""
    pattern = glob.removeprefix("!")
    if not pattern:
        raise LocacError("A glob of the scope is empty. Give a folder, a file or a pattern such as `src/**`.")
    full = os.path.expanduser(pattern)
    if f"{full}/".startswith(root):
        pattern = f"/{full[len(root) :]}"
    return sign + pattern


def _cause(target: Target, pattern: _Pattern, found: Listing) -> str:
    fixed = _WILD.split(pattern.text)[0]
    start = (fixed if fixed == pattern.text else fixed.rpartition("/")[0]).strip("/")
    if ".." in pattern.glob.names or (
        pattern.text[0] in "/~" and start and not target.has(start.split("/")[0])
    ):
        return f"Globs start at the target's root, {escape_name(target.prefix)}, and cannot leave it."
    if any(pattern.matches(path) or f"{start}/".startswith(f"{path}/") for path in found.excluded):
        return "What it names is left out by the `exclude` setting, or is locac's own store."
    if link := next((path for path, _ in found.links if f"{start}/".startswith(f"{path}/")), ""):
        return f"{link} is a symlink, which locac does not follow. Name the place that it leads to."
    if start and not target.has(start):
        return str(not_found_error(target, start)).replace(
            "List the files to see what is there.", "Check the path."
        )
    if found.truncated:
        return "The target is too large to list whole. Give a part of it with --cwd."
    return (
        "Globs start at the target's root, and upper and lower case differ. Try a folder's name, or `*.py`."
    )
