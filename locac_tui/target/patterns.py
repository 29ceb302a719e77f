"""Compiles `grep`'s patterns, and knows how else they may be meant."""

import re
import unicodedata
from unicodedata import normalize

from locac_tui.core.errors import LocacError

ACROSS_LINES = r"\n{0}"  # it matches nothing, but lets the pattern before it go on past a line's end

_POSIX_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "ascii": r"\x00-\x7f",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": r"\x21-\x7e",
    "lower": "a-z",
    "print": r"\x20-\x7e",
    "punct": r"\x21-\x2f\x3a-\x40\x5b-\x60\x7b-\x7e",
    "space": r"\s",
    "upper": "A-Z",
    "word": "0-9A-Za-z_",
    "xdigit": "0-9A-Fa-f",
}
_TOKEN = re.compile(
    r"\\x\{[0-9a-fA-F]{1,6}\}|\\b\{[a-z-]+\}|\\r[?*]|\\.|\(\?<(?![=!])|\[\^?\]?(?:\[:[\w^<>]+:\]|\\.|[^\]\\])*+\]"
    r"|\$(?=\w|\\?\{|\\\()|\w[\u0300-\u036f\u3099\u309a]+|[^\x00-\x7f]",
    re.S,
)
_IN_CLASS = re.compile(r"\\x\{[0-9a-fA-F]{1,6}\}|\\.|\[:([\w^<>]+):\]", re.S)
_SPELLINGS = {
    "\\z": "\\Z",
    "(?<": "(?P<",
    "$": r"\$",  # no line ends before a word, so `$_GET` can only mean the text
    r"\b{start}": r"\b(?=\w)",
    r"\b{end}": r"\b(?<=\w)",
}
_CALL = re.compile(r"(?<=\w)(?<!\\\w)\(([^()|?\\]*)\)(?![?*+{])")  # brackets that would group to no purpose
_AS_GREP = {r"\|": "|", r"\<": r"\b", r"\>": r"\b"}
_OTHER_DIALECTS = (
    (r"\\\|", r"`\|` is a literal bar here. For either of two, write `a|b`, and group with plain ( )."),
    (r"\\[<>]", r"`\<` and `\>` are literal < and > here. For the edge of a word, write `\b`."),
    (
        r"(?:[\].]|\\[wsdWSD])\\[+?]|\\\{[0-9,]+\\\}",
        r"`\+`, `\?` and `\{2\}` are literal text here. To repeat something, leave out the backslash.",
    ),
    ("\x08", r"The pattern holds a backspace. For the edge of a word, double the backslash of `\b` in JSON."),
    (r"^/.+/[gms]*i[gms]*$", "The slashes are literal here. To ignore case, start with `(?i)` instead."),
)
# A leading `.*` changes no result, but makes a search of a long line quadratic.
_LEADING_WILDCARD = re.compile(r"^(\(\?[a-z]+\))?\.\*\??(?![*+?{])")


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Python's syntax, with ripgrep's POSIX classes, `\\z`, `\\x{…}` and `(?<name>…)` added."""
    try:
        return re.compile(_LEADING_WILDCARD.sub(r"\1", _TOKEN.sub(_translate, pattern)))
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        raise LocacError(
            f"The pattern is not a valid regular expression: {getattr(error, 'msg', error)}. Use Python's "
            "syntax, and put a backslash before any of ( ) [ ] { } . * + ? | ^ $ \\ that is meant literally."
        ) from error


def _translate(match: re.Match[str]) -> str:
    token = match[0]
    if token.startswith("\\x{"):
        return f"\\U{int(token[3:-1], 16):08x}"
    if match.re is _IN_CLASS:
        if match[1] and match[1] not in _POSIX_CLASSES:
            raise re.error(f"unknown class {token}")
        return _POSIX_CLASSES[match[1]] if match[1] else token
    if token.startswith("[:") and token[2:-2] in _POSIX_CLASSES:
        raise LocacError(f"In a pattern, a class needs two pairs of brackets. Write [{token}].")
    if token.startswith("["):
        return "[" + _IN_CLASS.sub(_translate, token[1:])
    if token in ("\\r", "\\\r"):
        raise LocacError(
            r"The pattern holds `\r`, but every line end is searched as `\n`. Write `\n` or `$` for a line's "
            r"end, and `\\r` for a backslash and an r."
        )
    forms = {normalize(form, token) for form in ("NFC", "NFD")} | {token}
    # An accent may be stored composed or not. A look-behind must keep a single width.
    if len(forms) > 1 and token[0] != "\\" and not re.search(r"\(\?<[=!]", match.string):
        return f"(?:{'|'.join(map(re.escape, sorted(forms)))})"
    return _SPELLINGS.get(token, token)


def doubts_about(pattern: str) -> list[str]:
    """What to change, for each part of the pattern that another tool would read differently."""
    plain = pattern.replace("\\\\", "")
    return [advice for sign, advice in _OTHER_DIALECTS if re.search(sign, plain)]


def other_readings(pattern: str) -> list[str]:
    """What else the pattern may well mean, to try in turn if it finds nothing."""
    readings = (
        _as_grep_or_code(pattern),
        _CALL.sub(r"\\(\1\\)", pattern),
        re.sub(r"\\(\\[.bswd()\[\]])", r"\1", pattern),  # escaped once too often for JSON
        re.sub(r"^/([^/]+)/[gm]*$", r"\1", pattern),
        unicodedata.normalize("NFC", pattern),  # An accented letter is stored as one character, or as two.
        unicodedata.normalize("NFD", pattern),
        pattern + ACROSS_LINES if re.search(r"\\[sWD]|\[\^", pattern) else "",
    )
    return [each for each in dict.fromkeys(readings) if each not in ("", pattern)]


def _as_grep_or_code(pattern: str) -> str:
    as_grep = re.sub(r"\\.", lambda match: _AS_GREP.get(match[0], match[0]), pattern)
    if as_grep != pattern:
        # Blanks or a second bar suggest a shell's pipe or an `or`, and `\)` may close one of grep's groups.
        return "" if re.search(r"\\\)|\\\|(?:\\[|s]| |$)|(?:^| |\\s[*+]?)\\\|", pattern) else as_grep
    is_code = re.search(r"[(\[+*?^$]", pattern[1:-1]) and not re.search(r"\\|\(\?|\.[*+]|\|", pattern)
    return re.escape(pattern) if is_code else ""
