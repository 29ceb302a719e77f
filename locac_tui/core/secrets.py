"""Finds the credentials in a text. Each pattern has a bounded reach, so the cost is linear in the text.

A credential is known by its own form, by the last word of its name, by its place in a call, a command or a table, or by
looking random close after a word such as `key`. What only stands for one, such as a variable or a placeholder, is not
taken, since a reader needs it to follow a flaw. Nor is a word that switches something on or off.
"""

import re
from collections.abc import Iterator

from locac_tui.core.random_values import random_values

Span = tuple[int, int]

_CODE_NAME = re.compile(
    r"\.(py[iw]?|ipynb|[cm]?[jt]sx?|vue|svelte|go|rs|rb|erb|php\d?|phtml|java|jsp|kts?|scala|groovy|cs|aspx?|fs|swift"
    r"|[ch](c|h|pp|xx)?|mm?|sh|bash|zsh|ps1|bat|pl|pm|lua|exs?|erl|hs|clj|dart|sol|sql|tf|html?)$",
    re.IGNORECASE,
)

# In each of these, the first group is the credential.
_FORMS = tuple(
    re.compile(pattern)
    for pattern in (
        r"://[^\s/:@'\"]{0,100}:([^\s/'\"]{1,200})@[\w\[${]",
        r"://([\w-]{20,200})@",
        r"(?:Bearer|Basic) (?=[\w.~+/-]{0,40}[\d=])([\w.~+/-]{12,2000}=*)",
        r"hooks\.slack\.com/services/([\w/]{20,200})",
        r""":([^\s:@'"]{1,200}+)@(?:tcp|unix)\(""",
        r"\t(?:TRUE|FALSE)\t\d{1,20}\t[^\t\n]{1,200}\t(\S{1,4000})",  # a row of a cookie jar
        r"IDENTIFIED BY '([^'\n]{1,200})'",
    )
)
_ARGUMENT = r"""(?:"[^"\n]{0,200}+"|'[^'\n]{0,200}+'|\{[^{}]{0,200}+\}|\([^()]{0,200}+\)|[^,(){}"']){1,100}+,\s{0,40}"""
_LITERAL = r"""[bu@]?(?P<quote>["'])(?P<value>(?:(?!(?P=quote))[^\n]){1,200}+)(?P=quote)"""
_SHELL_WORD = r"""(?P<quote>["'])?(?P<value>(?(quote)(?:(?!(?P=quote))[^\n])|[^\s"'`;|&]){1,200}+)"""
_OPTIONS = r"(?: [^\n|;&]{0,200}?)? "
# These take a credential by its place, and give it no name. Each is tried only where one of its words starts.
_PLACES = tuple(
    (re.compile(words), re.compile(pattern.replace("WORD", f"(?i:{words})")))
    for words, pattern in (
        # A user and a password, or a message and the key that signs it.
        (
            "auth|authenticate|authentication|credential|credentials|login|sign|hmac|jwt.verify|jwt.encode|jwt.decode",
            rf"(?:(?<![A-Za-z])|(?=[A-Z]))WORD(?: ?[=:] ?[(\[]|\(){_ARGUMENT}{_LITERAL}",
        ),
        # A host, a user and a password.
        ("connect|connection|mysqli|pdo", rf"WORD\({_ARGUMENT}{_ARGUMENT}{_LITERAL}"),
        ("mysql|mysqldump|mysqladmin|mariadb", rf"WORD{_OPTIONS}-p{_SHELL_WORD}"),
        ("sshpass|login", rf"WORD{_OPTIONS}-p ?{_SHELL_WORD}"),
        ("redis-cli", rf"WORD{_OPTIONS}-a {_SHELL_WORD}"),
        ("curl", rf"""WORD{_OPTIONS}(?:-[a-zA-Z]{{0,5}}u ?|--user[ =])["']?[^\s:]{{0,100}}:{_SHELL_WORD}"""),
        ("convertto-securestring", rf"WORD(?: -\w{{1,20}}){{0,3}} {_LITERAL}"),
    )
)
_ISSUED_TOKEN = re.compile(
    r"(?<![\w-])(?:(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{35}|SG\.[\w-]{20,40}\.[\w-]{20,80}"
    r"|eyJ[\w-]{8,2000}\.eyJ[\w-]{8,8000}\.[\w-]*"
    r"|(?:gh[pousr]_|github_pat_|gl(?:pat|rt|dt)-|xox[abeprs]-|xapp-|[sr]k_(?:live|test)_|whsec_|sk-|pypi-AgE"
    r"|shp(?:at|ss)_|do[opr]_v1_|GOCSPX-|ya29\.|hvs\.|dckr_pat_|AGE-SECRET-KEY-)[\w-]{16,}"
    r"|(?:npm|hf)_[A-Za-z0-9]{30,})"
)
# A token and a row of a key each lie within such a word. Their own patterns are slow to search a whole text.
_LONG_WORD = re.compile(r"[^ \n]{16,}")
_KEY_START = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_KEY_ROW = re.compile(r"[A-Za-z0-9+/=]{16,}|[A-Za-z0-9+/]+=+|[A-Za-z0-9+/]+(?=(?:\\n|\W){1,40}END )")
_KEY_END = "-----END "
_KEY_REACH = 16_000
# An excerpt can begin in the middle of a key, so a full row of one is known by itself.
_LONE_KEY_ROW = re.compile(r"(?<![\w+/-])(?:[A-Za-z0-9+/]{64}|[A-Za-z0-9+/]{70})(?![\w+/=-])")
_LAST_KEY_ROW = re.compile(r"(?:\\n|[^\w/]){0,40}?(?<![^\Wn])([A-Za-z0-9+/]{2,70}=*)(?:\\n|\W){1,40}END ")

_KINDS_OF_KEY = "api|access|account|private|signing|encryption|master|auth|client|license|app|aes|hmac|jwt"
_WORDS = (
    r"pass(?:word|wort|wd|phrase|code)|pwd|secret|token|credentials?|(?<![a-z])(?:pass|pw|psk|auth)(?![a-z])"
    rf"|(?<=require)pass|(?<=master)auth|(?:{_KINDS_OF_KEY})[_.-]?key"
)
CREDENTIAL_WORD = re.compile(_WORDS, re.IGNORECASE)
_START_OF_A_WORD = re.compile(f"pass|pw|psk|secret|token|credential|{_KINDS_OF_KEY}")
_NAMED_VALUE = re.compile(
    rf"""(?P<word>{_WORDS})(?P<rest>[\w-]{{0,30}}+)
    (?P<sign>
        ["'`]?,?\s{{1,40}}value\s?[:=]                      # a name and a value, as in Kubernetes and XML
      | ["']>\s{{0,40}}<value>
      | \\?["'`]?\]?(?:\[\d{{0,5}}\])?(?:\s?:\s?[\w&\[\]| ]{{1,30}}?|\ string)?[ \t]{{0,40}}(?::=|=>|[!=]?==?)
      | \\?["'`]?[ \t]{{0,40}}:(?!:)
      | ["'`]?[\])]{{0,2}}\s{{1,40}}(?:\|\||\?\?|\?:|or)(?=\s{{0,40}}["'])   # a default for a variable
      | ["'],|"\ (?=")|>|\.equals\(|\(
      | [ \t]{{1,40}}(?:(?:is|was|to)\ )?
    )
    (?:
        (?:\s{{0,40}}[(\\])?\s{{0,40}}(?:[bru@]|\\)?(?P<quote>\"\"\"|'''|["'`])
        (?P<quoted>(?:(?!\\?(?P=quote))[^\n]|(?<!\\)\\(?P=quote)(?=\w)){{1,2000}}+)
      | [ \t]{{0,40}}(?P<bare>[^\s"'`<>()\[\]{{}},;&\\]{{1,100}}+)
    )""",
    re.IGNORECASE | re.VERBOSE,
)
# A name ends in its credential word, or else only says which one it is. `password_encoder` is about a credential.
_END_OF_NAME = re.compile(
    r"(?:[_-]?key)?s?(?:[_-]?(?:\d+|value|base|base64|b64|prod|production|staging|dev|test|local|old|new|admin|root))?",
    re.IGNORECASE,
)
# With any other ending, a name may still give one, as `password_for_backups` does, unless the ending has one of these.
_ABOUT = re.compile(
    r"alg|hash|encod|encrypt|cipher|scheme|method|mode|type|kind|version|polic|regex|pattern|len|size|count|limit|iz"
    r"|file|path|dir|url|uri|endpoint|name|id$|field|label|head|prefix|param|env|expir|ttl|time|error|message",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(
    r"%(\(\w+\))?[sdrv]|[$#%]?\{.*\}|\$\(.*|\$([a-z_]+|[A-Z_]+)(\[.*)?|\$\d|%\w+%|<.*>|:[a-z_]+|[\W_]*|\[masked\]"
)
# The quote that seemed to open a value closed a string, as in `"password = '" + given + "'"`.
_AFTER_A_STRING = re.compile(r"[\"']?(\s|[),;]|(\+|\.(?=\$)|\.format\()[\w$.()\[\]]*(\W|$)(?<![/=]))")
_SWITCH = re.compile(
    r"true|false|null|none|nil|yes|no|on|off|always|never|auto|(?:en|dis)abled?|required?|optional|allow|deny",
    re.IGNORECASE,
)
_TYPE = re.compile(r"str|string", re.IGNORECASE)
_VERSION = re.compile(r"[~^<>= v]{0,3}\d{1,4}(\.[\dx*]{1,4}){1,2}(-[\w.]+)?( [|<>=-].*)?")
_PATH = re.compile(r"(/[a-z][a-z_.-]*\d?){2,}/?")
_ADDRESS = re.compile(r"[a-z]+://|unix:")
_MODE = re.compile(r"[a-z-]{1,11}")
_VARIABLE = re.compile(rf"[a-z_.]*({_WORDS})\d?|[a-z_]+(\.[a-z_]\w*)+", re.IGNORECASE)
_REST_OF_BARE = re.compile(r"[\w+/=.~-]+")
_NEXT_WORD = re.compile(r" \w")
_REST_OF_WORD = re.compile(r"[^\s;\"']{1,200}")
_END_OF_SETTING = re.compile(r"[ \t]+#|[ \t]*(;|\r|$)", re.MULTILINE)
_BLOCK_OPENING = re.compile(r":[ \t]{1,40}[|>][+\d-]{0,2}[ \t]{0,40}\r?\n")
_BLOCK_ROW = re.compile(r"(?P<indent> +)(?P<value>[^\r\n]+)(?:\r?\n|\Z)")
_NAME_CHARS = 60
_CREDENTIAL_NAME = re.compile(rf"(?:{_WORDS}){_END_OF_NAME.pattern}$", re.IGNORECASE)


def is_code_name(path: str) -> bool:
    return bool(_CODE_NAME.match(path, max(path.rfind("."), 0)))


def is_credential_name(name: str) -> bool:
    return bool(_CREDENTIAL_NAME.search(name[-_NAME_CHARS:]))


def is_switch(value: str) -> bool:
    return bool(_SWITCH.fullmatch(value))


def secret_spans(text: str, *, is_settings: bool = False) -> list[Span]:
    """Where the credentials are. They may overlap.

    `password: swordfish` gives a value in a file of settings, but names a variable or a type in code.
    """
    spans: list[Span] = []
    for word in _LONG_WORD.finditer(text):
        spans += _tokens_and_rows(text, word.start(), word.end())
    for form in _FORMS:
        for found in form.finditer(text):
            if not _PLACEHOLDER.fullmatch(found[1]):
                spans.append(found.span(1))
    spans += _key_rows(text)
    spans += _block_values(text)
    lowered = _lowered(text)
    spans += _named_values(text, lowered, is_settings)
    spans += random_values(text, lowered)
    for words, place in _PLACES:
        position = 0
        while match := _search_at_words(place, text, words, lowered, position):
            position = match.end()
            if not _PLACEHOLDER.fullmatch(match["value"]):
                spans.append(match.span("value"))
    return spans


def _lowered(text: str) -> str:
    """In lower case, as `re.IGNORECASE` sees it, and with each character at its own offset."""
    return text.replace("\u0130", "i").replace("\u0131", "i").replace("\u017f", "s").lower()


def _search_at_words(
    pattern: re.Pattern[str], text: str, words: re.Pattern[str], lowered: str, position: int
) -> re.Match[str] | None:
    """As `pattern.search`, for a pattern that starts with one of `words`. A search that ignores case is far slower."""
    while word := words.search(lowered, position):
        if match := pattern.match(text, word.start()):
            return match
        position = word.start() + 1
    return None


def _tokens_and_rows(text: str, start: int, end: int) -> Iterator[Span]:
    """The issued tokens and the lone rows of a key in one word of the text."""
    for token in _ISSUED_TOKEN.finditer(text, start, end):
        yield token.span()
    for row in _LONE_KEY_ROW.finditer(text, start, end):
        if _is_mixed(row[0]):
            yield row.span()
            if last := _LAST_KEY_ROW.match(text, row.end()):
                yield last.span(1)


def _key_rows(text: str) -> Iterator[Span]:
    position = 0
    while start := _KEY_START.search(text, position):
        reach = start.end() + _KEY_REACH
        end = text.find(_KEY_END, start.end(), reach)
        if end < 0:
            position = reach
            rows = _KEY_ROW.finditer(text, start.end(), reach)
            yield from (row.span() for row in rows if _is_mixed(row[0]))
        else:
            position = end
            yield from (row.span() for row in _KEY_ROW.finditer(text, start.end(), end + len(_KEY_END)))


def _block_values(text: str) -> Iterator[Span]:
    """In YAML, `password: |` has its value on the lines below, which are indented further."""
    for opening in _BLOCK_OPENING.finditer(text):
        line_start = text.rfind("\n", 0, opening.start()) + 1
        before = text[line_start : opening.start()]
        name = before.lstrip(" -")
        if not is_credential_name(name.strip("\"' ")):
            continue
        position = opening.end()
        while (row := _BLOCK_ROW.match(text, position)) and len(row["indent"]) > len(before) - len(name):
            yield row.span("value")
            position = row.end()


def _is_mixed(row: str) -> bool:
    """A hexadecimal digest has letters of only one case."""
    return row not in (row.lower(), row.upper()) and not row.isalpha()


def _named_values(text: str, lowered: str, is_settings: bool) -> Iterator[Span]:
    position = 0
    while match := _search_at_words(_NAMED_VALUE, text, _START_OF_A_WORD, lowered, position):
        span = _quoted_value(match) if match["quote"] else _bare_value(match, is_settings)
        if span and _is_credential(match, text[span[0] : span[1]]):
            position = span[1]
            if position == match.end("bare") and (rest := _REST_OF_BARE.match(text, position)):
                position = rest.end()
            yield span[0], position
        else:
            position = match.end("word")


def _is_credential(match: re.Match[str], value: str) -> bool:
    ending = match["rest"]
    if not _END_OF_NAME.fullmatch(ending) and (_ABOUT.search(ending) or not is_no_word(value)):
        return False
    return not _is_ordinary(match, value)


def _is_ordinary(match: re.Match[str], value: str) -> bool:
    """Whether the value is a version, switch, place, mode or message, and so no credential whatever its name."""
    word = match["word"].lower()
    if _VERSION.fullmatch(value) or is_switch(value) or _PATH.fullmatch(value):
        return True
    if word == "pass" and _ADDRESS.match(value):  # It is a verb in `proxy_pass`.
        return True
    # People choose passwords, which can be plain words. A token is issued, and a plural names no single value.
    takes_no_word = word in ("token", "auth", "credentials") or match["rest"] == "s"
    if takes_no_word and _MODE.fullmatch(value):
        return True
    words = value.lower().rstrip(".:!").split()
    return value[0].isupper() and word in words and all(map(str.isalpha, words))


def _quoted_value(match: re.Match[str]) -> Span | None:
    value = match["quoted"]
    if _PLACEHOLDER.fullmatch(value) or _AFTER_A_STRING.match(value):
        return None
    # The first of a pair is the user.
    is_first_of_pair = match.string.startswith(",", match.end() + 1) and "(" in match[0][: -len(value)]
    if is_first_of_pair and match["word"].lower().startswith(("auth", "credential")):
        return None
    before = match.string[max(match.start() - 40, 0) : match.start()]
    if match["sign"] == "(" and not re.search(r"(set|with)\w*$", before):
        return None
    # Only a call pairs a name with a value, as `getenv("PASSWORD", "value")` does. A list holds names alone.
    if match["sign"].endswith(",") and not re.search(r"\(\s*[\"'][\w.-]*$", before):
        return None
    # Parsers have tokens too, and `auth` is also the name of many a module.
    if match["word"] == "token" and len(value) < 5:
        return None
    if match["word"] == "auth" and match["sign"].endswith(","):
        return None
    # Prose puts the names of variables in backticks.
    if match["quote"] == "`" and "=" not in match["sign"] and not is_no_word(value):
        return None
    return match.span("quoted")


def _bare_value(match: re.Match[str], is_settings: bool) -> Span | None:
    text = match.string
    value = match["bare"]
    sign = match["sign"]
    start, end = match.span("bare")
    if _PLACEHOLDER.fullmatch(value) or _TYPE.fullmatch(value):
        return None
    if is_switch(value) and not _NEXT_WORD.match(text, end):
        return None
    if sign == ">" or sign.endswith("<value>"):
        return (start, end) if text.startswith("</", end) else None
    is_assigned = sign.endswith(("=", ":"))
    is_tight = sign == "=" and start == match.end("sign")
    if is_assigned and is_settings:
        # In a shell, the words after `TOKEN=value` are a command.
        if is_tight and match["word"].isupper():
            return start, _end_of_word(text, end)
        return start, _end_of_setting(text, end)
    if sign.endswith(("(", ",")) or text.startswith(("(", "["), end):
        return None
    if is_tight and match["word"].isupper() and not _VARIABLE.fullmatch(value):
        return start, end
    if "=" in sign and not is_tight and value.isidentifier() and "_" in value:
        return None
    value = value.rstrip(".:")
    return (start, start + len(value)) if is_no_word(value) else None


def _end_of_word(text: str, position: int) -> int:
    rest = _REST_OF_WORD.match(text, position)
    return rest.end() if rest else position


def _end_of_setting(text: str, position: int) -> int:
    """A value in a file of settings may hold spaces and brackets."""
    end = _END_OF_SETTING.search(text, position, position + 200)
    return end.start() if end else position


def is_no_word(value: str) -> bool:
    """Whether it mixes letters and digits as no word, place or usual name of a variable does."""
    if len(value) < 6 or _VARIABLE.fullmatch(value) or re.search(r"[ (]|\.\w+:\d|^CWE-|^(sha|base)\d", value):
        return False
    return any(map(str.isdigit, value)) and any(map(str.isalpha, value))
