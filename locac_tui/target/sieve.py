"""Reads a pattern to learn what every match must hold, so that most text can be passed over quickly.

A sieve may let through text that has no match. It must never hold back text that has one.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from locac_tui.system.decoding import SEPARATOR

MAX_NEEDLES = 100
MAX_COUNT = 40  # a longer repeat makes ripgrep's automaton large, and rules out little more

_TOKEN = re.compile(
    r"""(?P<comment> \(\?\#(?:\\.|[^\\)])*\) )
      | (?P<reference> \(\?P=[^)]*\) | \\(?![0-7]{3})[1-9][0-9]? )
      | (?P<place> [$^] | \\[AbBZz] )
      | (?P<flags> \(\?(?P<on>[a-z]*)(?:-(?P<off>[a-z]+))?[:)] )
      | (?P<open> \((?:\?(?:P<[^>]*> | <?[=!] | > | \([^)]*\)))? )
      | (?P<close> \) )
      | (?P<bar> \| )
      | (?P<repeat> (?:[*+?] | \{(?!\})(?P<least>[0-9]*)(?:,[0-9]*)?\})[?+]? )
      | (?P<atom> \[\^?+\]?+(?:\\.|[^\]\\])*\] | \\(?:x.. | u.{4} | U.{8} | N\{[^}]*\} | [0-7]{1,3} | .) | . )""",
    re.VERBOSE | re.DOTALL,
)
_LITERAL = re.compile(r"(?!\.)[ -~]|\\(?![0-9A-Za-z])[ -~]")
_BLANKS = re.compile(r"(?:[ \t\n\r\v\f]|#(?:\\.|[^\\\n])*)*", re.DOTALL)
_MEMBER = r"(?:\\(?:x..|u.{4}|U.{8}|N\{[^}]*\}|[0-7]{1,3}|.)|[^\\])"
_RANGE_OR_MEMBER = re.compile(f"{_MEMBER}(-{_MEMBER})?", re.DOTALL)
_FLAGS = {"a": re.ASCII, "i": re.IGNORECASE, "s": re.DOTALL, "x": re.VERBOSE}
_ASCII = "".join(map(chr, range(128)))
_SEPARATORS = "".join(SEPARATOR.findall(_ASCII))
# The letters outside ASCII that match one inside it when case is ignored.
_LOOKALIKES = {"\u0130": "i", "\u0131": "i", "\u212a": "k", "\u017f": "s"}
_BEYOND_ASCII = r"(?-u:[\x80-\xff])"
_UTF16_MARK = r"^(?-u:\xff\xfe|\xfe\xff)"


class Sieve(NamedTuple):
    needles: list[str]  # every match holds one of these once it is `folded`; empty if none is known
    spans_lines: bool  # the pattern asks for a line end, with `\n`, `(?s)` or `[\s\S]`
    for_ripgrep: str  # it matches the bytes of each file that has a match and no NUL; "" if none is known


class _Piece(NamedTuple):
    loose: str = ""  # for ripgrep; it matches at least what the piece does, in UTF-8 or Latin-1
    needles: frozenset[str] = frozenset()
    letter: str = ""  # if the piece is one known character
    crosses: bool = False  # it can take a line end, so `loose` matches only up to there
    step: str = ""  # for one that crosses and repeats a single character: that character


class _Group(NamedTuple):
    opening: str
    flags: int
    branches: list[list[_Piece]]


def folded(text: str) -> str:
    """Lower case, with each character still in its place."""
    if not text.isascii():
        for lookalike, letter in _LOOKALIKES.items():
            text = text.replace(lookalike, letter)
    return text.lower()


def seeks_beyond_ascii(regex: re.Pattern[str]) -> bool:
    """Whether a wrong guess at a file's encoding could hide a match."""
    return not regex.pattern.isascii() or bool(re.search(r"\\[uUN]|\\x[89a-fA-F]", regex.pattern))


def sieve_for(regex: re.Pattern[str], encoding: str | None = None) -> Sieve:
    """`encoding` is that of the files that are not UTF-8, if the auditor named it."""
    whole, spans_lines = _read(regex, across=False)
    # ripgrep reads a line at a time, so it can look only for the first line of a match.
    first_line = _read(regex, across=True)[0] if spans_lines else whole
    needles = sorted(whole.needles)
    loose = first_line.loose
    # The needles do better if the best of them come later. They also keep each file that would be named for its
    # guessed encoding.
    if seeks_beyond_ascii(regex) or first_line.needles != whole.needles:
        loose = "|".join("".join(_letter(char, any_case=True) for char in needle) for needle in needles)
    if loose and encoding:
        loose += f"|{_BEYOND_ASCII}"
    elif loose and not (needles and all(needle.strip("iks") for needle in needles)):
        loose += f"|{_UTF16_MARK}"  # with no ASCII in it, UTF-16 can be free of NULs
    return Sieve(needles, spans_lines, loose)


def _read(regex: re.Pattern[str], *, across: bool) -> tuple[_Piece, bool]:
    """The whole pattern as one piece, and whether it spans lines. It has compiled, so it is well formed."""
    pattern = regex.pattern
    position = 0
    groups = [_Group("", regex.flags & ~re.UNICODE, [[]])]
    spans_lines = bool(regex.flags & re.DOTALL)
    while True:
        group = groups[-1]
        if group.flags & re.VERBOSE and (blanks := _BLANKS.match(pattern, position)):
            position = blanks.end()
        if not (token := _TOKEN.match(pattern, position)):
            return _either(group.branches), spans_lines
        position = token.end()
        pieces = group.branches[-1]
        match token.lastgroup:
            case "atom":
                pieces.append(_atom(token[0], group.flags, across))
                spans_lines = spans_lines or _asks_for_line_end(token[0])
            case "place":
                pieces.append(_Piece())
            case "reference":
                pieces.append(_Piece(crosses=True) if across else _Piece("(?-u:.*)"))
            case "repeat":
                pieces[-1] = _repeated(pieces[-1], _least_count(token))
            case "bar":
                group.branches.append([])
            case "open":
                groups.append(_Group(token[0], group.flags, [[]]))
            case "flags" if token[0].endswith(":"):
                groups.append(_Group(token[0], _flags_inside(token, group.flags), [[]]))
                spans_lines = spans_lines or "s" in token["on"]
            case "close":
                groups.pop()
                groups[-1].branches[-1].append(_closed(group))


def _least_count(repeat: re.Match[str]) -> int:
    if repeat[0].startswith("+"):
        return 1
    return int(repeat["least"] or 0)


def _flags_inside(opening: re.Match[str], outer: int) -> int:
    """The flags that hold in a group such as `(?i-s:…)`."""
    flags = outer
    for letter in opening["on"]:
        flags |= _FLAGS.get(letter, 0)
    for letter in opening["off"] or "":
        flags &= ~int(_FLAGS.get(letter, 0))
    if "u" in opening["on"]:
        flags &= ~int(re.ASCII)
    return flags


def _closed(group: _Group) -> _Piece:
    if group.opening.endswith(("=", "!")):  # it looks around, and takes no text
        return _Piece()
    is_conditional = group.opening.endswith(")")
    return _either([*group.branches, []] if is_conditional else group.branches)


def _atom(token: str, flags: int, across: bool) -> _Piece:
    """Python itself is asked which ASCII characters the token matches."""
    if _LITERAL.fullmatch(token):
        return _Piece(_letter(token[-1], bool(flags & re.IGNORECASE)), letter=token[-1].lower())
    chars = set(re.findall(token, _ASCII, flags & ~int(re.VERBOSE)))
    if "\n" in chars:
        chars.update(_SEPARATORS)  # they are searched as line ends too
    members = _escaped(sorted(chars - {"\n"}))
    loose = f"(?:[{members}]|{_BEYOND_ASCII}+)" if members else f"(?:{_BEYOND_ASCII}+)"
    return _Piece(loose, crosses=True, step=loose) if across and "\n" in chars else _Piece(loose)


def _letter(char: str, any_case: bool) -> str:
    if not (any_case and char.isalpha()):
        return _escaped(char)
    others = "".join(each for each, letter in _LOOKALIKES.items() if letter == char.lower())
    return f"[{_escaped(char.lower() + char.upper() + others)}]"


def _escaped(chars: Iterable[str]) -> str:
    return "".join(f"\\x{{{ord(char):x}}}" for char in chars)


def _asks_for_line_end(token: str) -> bool:
    if token.startswith("[^"):
        return False
    inside = token[1:-1] if token.startswith("[") else token
    members = {member[0] for member in _RANGE_OR_MEMBER.finditer(inside) if not member[1]}
    if any({f"\\{kind}", f"\\{kind.upper()}"} <= members for kind in "sdw"):
        return True
    spelled = (each for each in members if each == "\n" or (each[0] == "\\" and each[1] in "nxuUN01"))
    return any(re.fullmatch(f"[{each}]", "\n") for each in spelled)


def _repeated(piece: _Piece, least: int) -> _Piece:
    needles = (frozenset(piece.letter) or piece.needles) if least else frozenset()
    if piece.crosses and not piece.step:
        return _Piece(piece.loose if least else "", needles, crosses=True)
    loose = piece.loose and f"(?:{piece.loose}){{{min(least, MAX_COUNT)},}}"
    return _Piece(loose, needles, crosses=piece.crosses, step=piece.step)


def _either(branches: list[list[_Piece]]) -> _Piece:
    options = list(map(_in_turn, branches))
    loose = "|".join(each.loose for each in options if each.loose)
    optional = "" if all(each.loose for each in options) else "?"
    needles = frozenset(needle for each in options for needle in each.needles)
    is_known = all(each.needles for each in options) and len(needles) <= MAX_NEEDLES
    crosses = any(each.crosses for each in options)
    return _Piece(loose and f"(?:{loose}){optional}", needles if is_known else frozenset(), crosses=crosses)


def _in_turn(pieces: list[_Piece]) -> _Piece:
    loose = ""
    for piece in reversed(pieces):
        if piece.step:
            loose = loose and rf"(?:{piece.step}*(?:\r|$)|{piece.loose}{loose})"
        else:
            loose = piece.loose + ("" if piece.crosses else loose)
    end = next((at + 1 for at, piece in enumerate(pieces) if piece.crosses), None)
    runs = "".join(piece.letter or "\n" for piece in pieces[:end]).split("\n")
    choices = [frozenset([run]) for run in runs if run] + [
        each.needles for each in pieces[:end] if each.needles
    ]
    best = max(choices, key=lambda choice: (min(map(len, choice)), -len(choice)), default=frozenset[str]())
    return _Piece(loose, best, crosses=end is not None)
