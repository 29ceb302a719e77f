"""Which files an audit is measured against: each is in scope, set aside with a reason, or outside the scope.

The rules are locac's own. No `.gitattributes`, ignore file or comment in the target takes a file out by itself,
and a file in doubt stays in.
"""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from functools import cache

from msgspec import Struct

from locac_tui.domain.coverage import Reason, SetAside
from locac_tui.domain.errors import LocacError
from locac_tui.domain.paths import escape_name
from locac_tui.domain.text import clip, listing
from locac_tui.workspace.contents import Content, contents_of
from locac_tui.workspace.files import not_found_error
from locac_tui.workspace.globs import Glob
from locac_tui.workspace.target import Target
from locac_tui.workspace.walk import Listing, walk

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
_TRANSLATIONS = re.compile(r"\.(pot?|xlf|xliff)$")
_DATA = re.compile(r"\.(json|jsonl|ndjson|geojson|csv|tsv)$")
_DATA_BYTES = 100_000  # a smaller file may well be settings that a person wrote
_SETTINGS = re.compile(
    r"(^|[._-])(openapi|swagger|polic(y|ies)|config|(app)?settings|template|manifest|package|realm|rules|schema)"
    r"[._-](.*\.)?json$"
)
_EVERYTHING = (".", "./", "/", "*", "**", "**/*", "./**", "/**")
_WILD = re.compile(r"[*?]")


class Division(Struct):
    in_scope: list[Content] = []
    set_aside: list[SetAside] = []
    outside: list[str] = []


class _Pattern:
    """One glob of a scope. It takes in what a matching folder holds."""

    def __init__(self, text: str) -> None:
        self.text, self.removes = text, text.startswith("!")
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
        return (not self.wanted or any(each.matches(path) for each in self.wanted)) and not any(
            each.matches(path) for each in self.unwanted
        )


def divide(files: Iterable[Content], globs: Sequence[str] = ()) -> Division:
    """Sort the files, keeping their order. It does no input or output, and its cost is linear.

    A glob brings back a file that would be set aside if it names it, or if it matches no source at all.
    """
    scope, division = Scope(globs), Division()
    judged = []
    for file in files:
        if scope.has(file.path):
            judged.append((file, _grounds(file)))
        else:
            division.outside.append(file.path)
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
    *folders, name = file.path.lower().split("/")
    suffix = name[max(name.rfind("."), 0) :]
    if vendor := _vendor_folder(folders):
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
    if _TRANSLATIONS.search(name) or (
        _DATA.search(name) and file.size >= _DATA_BYTES and not _SETTINGS.search(name)
    ):
        return "data", suffix
    return None


def _vendor_folder(folders: Sequence[str]) -> str:
    """A shop's own code can be in `models/vendor`, so that name counts only where tools put libraries."""
    if "vendor" in folders:
        at = folders.index("vendor")
        holds_go_modules = any("." in folder for folder in folders[at + 1 : at + 2])
        if at == 0 or holds_go_modules or any(map(_ASSETS.fullmatch, folders[:at])):
            return "vendor"
    return next(filter(_VENDORED.fullmatch, folders), "")


def survey(
    target: Target, globs: Sequence[str] = (), ignored: Collection[str] = ()
) -> tuple[Division, Listing]:
    """Divide the target's files as they are now, and say what the walk left out. Nothing outside the scope is read."""
    scope = Scope(globs)
    found = _walk(target, scope)
    paths = [file.path for file in found.files if file.path not in ignored]
    inside = {path for path in paths if scope.has(path)}
    division = divide(contents_of(target, sorted(inside)), globs)
    division.outside = [path for path in paths if path not in inside]
    return division, found


def _walk(target: Target, scope: Scope) -> Listing:
    """A glob that names a skipped folder brings in what it matches there."""
    found = walk(target)
    files = {file.path: file for file in found.files}
    for pattern in scope.wanted:
        if named := [name for name in pattern.glob.names if not _WILD.search(name) and target.skips(name)]:
            deeper = walk(target, glob=",".join(f"**/{name}/**" for name in named))
            files |= {file.path: file for file in deeper.files if pattern.matches(file.path)}
            found.truncated |= deeper.truncated
    if len(files) > len(found.files):
        found.files = [files[path] for path in sorted(files)]
        entered = {path[:at] for path in files for at, character in enumerate(path) if character == "/"}
        found.skipped = [path for path in found.skipped if path not in entered]
    return found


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
    sign, pattern = ("!", glob[1:]) if glob.startswith("!") else ("", glob)
    if not pattern:
        raise LocacError("A glob of the scope is empty. Give a folder, a file or a pattern such as `src/**`.")
    if f"{(full := os.path.expanduser(pattern))}/".startswith(root):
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
