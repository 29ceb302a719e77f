"""Matches a scanner's paths to the target's files. The scan may have run in another folder."""

import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache, cached_property
from typing import Literal, NamedTuple
from urllib.parse import unquote_to_bytes

from locac_tui.core.errors import LocacError
from locac_tui.core.paths import escape_name
from locac_tui.core.text import clip, valid_unicode
from locac_tui.git.head import repository_prefix, repository_root
from locac_tui.target.target import Target
from locac_tui.target.walk import walk

MAX_SHOWN_CHARS = 500
MAX_DEPTH = 40  # of the path endings that are compared

_ABSOLUTE = re.compile(r"[/\\]|[a-z](?::|%3a)[/\\%]|[a-z][a-z0-9+.-]{1,30}:/", re.IGNORECASE)
_FILE_SCHEME = re.compile(r"\Afile:(?://localhost(?=/)|//(?=/|\.\.?/|[a-z]:))?", re.IGNORECASE)
_REMOTE = re.compile(r"[a-z][a-z0-9+.-]{1,30}://", re.IGNORECASE)
_DRIVE = re.compile(r"\A/(?=[a-z]:/)", re.IGNORECASE)

State = Literal["located", "missing", "outside", "excluded"]


class Written(NamedTuple):
    uri: str
    base: str = ""  # the absolute URI that it is relative to, if the log says


class PathMatch(NamedTuple):
    state: State
    path: str


class _Guess(NamedTuple):
    shift: tuple[str, str]  # the folders dropped from the scanner's path, and those put before it
    shared: int  # how many names the two paths have in common
    match: PathMatch


def is_absolute(uri: str) -> bool:
    return bool(_ABSOLUTE.match(uri))


class Matcher:
    """Looks only at names inside the target's repository, and opens none of the files that a scan names."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._unrestricted = Target(target.root, withhold=False)
        self._root = escape_name(target.prefix)
        self._repository = Target(repository_root(target.root))
        self._prefix = repository_prefix(target.root)
        self._excludes = cache(target.excludes)
        self._listing = walk(target)
        self._files = {file.path for file in self._listing.files}
        self._top = (
            {*map(escape_name, os.listdir(target.prefix))} if os.access(target.prefix, os.R_OK) else set()
        )

    def match(self, places: Iterable[Written]) -> dict[Written, PathMatch]:
        """Match a run's places together, since a prefix change that fits many is probably right."""
        matches: dict[Written, PathMatch] = {}
        guesses: dict[Written, list[_Guess]] = {}
        paths = {place: _full_path(place) for place in set(places)}
        top = self._repository_as_scanned(paths)
        for place, path in paths.items():
            if found := self._match_from(top, path) or self._exact_match(place, path):
                matches[place] = found
            else:
                guesses[place] = self._guesses(path)
        exact = sum(match.state == "located" for match in matches.values())
        votes = Counter(guess.shift for options in guesses.values() for guess in options)
        for place, options in guesses.items():
            path = paths[place]
            # If most paths match exactly, one that does not is a deleted file.
            least = 0 if self._is_foreign(path) else exact
            likely = [guess for guess in options if votes[guess.shift] >= least]
            elsewhere = self._depth_elsewhere(path)
            best = self._best_guess([guess for guess in likely if guess.shared >= elsewhere], votes)
            matches[place] = best or self._unmatched(path, outside=elsewhere > 1)
        return matches

    def _repository_as_scanned(self, paths: dict[Written, str]) -> str | None:
        """What stands for the repository's root in the paths, if the scan covered more than the target."""
        if not self._prefix:
            return None
        tops: Counter[str] = Counter()
        from_target = 0
        for place, path in paths.items():
            if place.uri and self._exact_match(place, path):
                from_target += not (path.startswith(self._root) or self._is_in_repository(path))
            elif (at := f"/{path}".find(f"/{self._prefix}")) >= 0:
                tops[path[:at]] += bool(self._look_up(path[at + len(self._prefix) :]))
        top = max(sorted(tops), key=tops.__getitem__, default=None)
        return top if top is not None and tops[top] > from_target else None

    def _match_from(self, top: str | None, path: str) -> PathMatch | None:
        if top is None or path == "." or path.startswith(self._root) or not path.startswith(top):
            return None
        if self._is_foreign(rest := path.removeprefix(top)):
            return None
        if not rest.startswith(self._prefix):
            return self._unmatched(rest, outside=True) if self._is_in_repository(rest) else None
        own = rest.removeprefix(self._prefix)
        return self._look_up(own) or self._unmatched(own)

    def _depth_elsewhere(self, path: str) -> int:
        """How many names the path shares with a file of the repository that is outside the target."""
        if not self._prefix or path.startswith(self._root):
            return 0
        longest = next(filter(self._is_in_repository, [path, *_endings_of(path)]), self._prefix)
        return 0 if longest.startswith(self._prefix) else longest.count("/") + 1

    def _is_in_repository(self, path: str) -> bool:
        return not self._is_foreign(path) and os.path.lexists(self._repository.raw(path.lstrip("/")))

    def _exact_match(self, place: Written, path: str) -> PathMatch | None:
        if not place.uri:
            return PathMatch("missing", "")
        if _REMOTE.match(path):
            return PathMatch("outside", clip(path, MAX_SHOWN_CHARS))
        # Some scanners write a bare path, in which `%20` and `\` mean themselves.
        forms = [path, escape_name(valid_unicode(place.uri).encode())]
        if place.base and not path.startswith(self._root):
            forms.append(_full_path(Written(place.uri)))
        paths = dict.fromkeys(form.removeprefix(self._root) for form in forms)
        return next(filter(None, map(self._look_up, paths)), None)

    def _look_up(self, path: str) -> PathMatch | None:
        if path in self._files:
            return PathMatch("located", path)
        if path.partition("/")[0] not in self._top or "/../" in path or "\\x00" in path:
            return None
        if not os.path.lexists(self._target.raw(path)):
            return None
        try:
            self._unrestricted.resolve(path)
        except LocacError:
            return PathMatch("outside", clip(path, MAX_SHOWN_CHARS))
        try:
            resolved = self._target.resolve(path)
        except LocacError:
            return PathMatch("excluded", path)
        return PathMatch("located", resolved) if os.path.isfile(self._target.raw(resolved)) else None

    def _guesses(self, path: str) -> list[_Guess]:
        if path.startswith(self._root):
            return []
        parts = path.split("/")
        guesses = [
            _Guess(("/".join(parts[:cut]), ""), len(parts) - cut, found)
            for cut in range(max(len(parts) - MAX_DEPTH, 1), len(parts))
            if parts[cut] in self._top and (found := self._look_up("/".join(parts[cut:])))
        ]
        if not self._is_foreign(path) and not self._may_be_excluded(path):
            longer = self._endings.get(path, [])
            guesses += [
                _Guess(("", file.removesuffix(path)), len(parts), PathMatch("located", file))
                for file in longer[:100]
            ]
        return guesses

    def _best_guess(self, guesses: list[_Guess], votes: Counter[tuple[str, str]]) -> PathMatch | None:
        def weight(guess: _Guess) -> tuple[int, int]:
            return votes[guess.shift], guess.shared

        best = max(guesses, key=weight, default=None)
        if best is None or [*map(weight, guesses)].count(weight(best)) > 1:
            return None
        # A name alone proves little: /etc/passwd is not the target's own `passwd`.
        dropped = posixpath.basename(best.shift[0])
        same_root = not best.shift[0] or self._root.endswith(f"/{dropped}/")
        return best.match if same_root or max(weight(best)) > 1 else None

    def _unmatched(self, path: str, *, outside: bool = False) -> PathMatch:
        foreign = outside or self._is_foreign(path)
        path = path.removeprefix(self._root)
        if self._may_be_excluded(path):
            return PathMatch("excluded", path)
        return PathMatch("outside" if foreign else "missing", clip(path, MAX_SHOWN_CHARS))

    def _is_foreign(self, path: str) -> bool:
        return not path.startswith(self._root) and (is_absolute(path) or f"{path}/".startswith("../"))

    def _may_be_excluded(self, path: str) -> bool:
        """Whether `exclude` would cover it, wherever the scan began and even if the file has gone."""
        if not self._target.exclude:
            return self._excludes(path, folder=False)
        parts = path.split("/")[-MAX_DEPTH:]
        starts = [0, *(start for start in range(1, len(parts)) if parts[start] in self._top)]
        return any(
            self._excludes("/".join(parts[start:end]), folder=end < len(parts))
            for start in starts[:4]
            for end in range(start + 1, len(parts) + 1)
        ) or any("/".join(parts[: end + 1]) in self._excluded_endings for end in range(len(parts)))

    @cached_property
    def _endings(self) -> dict[str, list[str]]:
        files = defaultdict(list)
        for file in self._listing.files:
            for ending in _endings_of(file.path):
                files[ending].append(file.path)
        return files

    @cached_property
    def _excluded_endings(self) -> set[str]:
        hidden = [*self._listing.excluded, *self._listing.withheld]
        return {ending for path in hidden for ending in _endings_of(path)}


def _endings_of(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[cut:]) for cut in range(max(len(parts) - MAX_DEPTH, 1), len(parts))]


def _full_path(place: Written) -> str:
    """Return the path decoded and normalised, with forward slashes."""
    uri = f"{place.base.removesuffix('/')}/{place.uri}" if place.base else place.uri
    name = unquote_to_bytes(_FILE_SCHEME.sub("", valid_unicode(uri))).replace(b"\\", b"/")
    path = _DRIVE.sub("", escape_name(name))
    return path if _REMOTE.match(path) else posixpath.normpath(path)
