"""Which files hold credentials, and so never leave the machine. `Target` asks here, and all others ask `Target`.

A name alone withholds nothing, since code could then be hidden from review by naming it. A file is withheld if:

- its name leaves no doubt, as `.env` does, and it is no program;
- its name or folder only hints at a credential, and it holds nothing but one bare value;
- it holds a private key, and is no program; or
- it is a hard link to a file of the first two kinds.

Other settings and data are shown, and `credential_values` takes the credentials out of them.
"""

import os
import re
import stat
import time
from contextlib import suppress

from locac_tui.core.paths import escape_name
from locac_tui.core.secrets import is_code_name
from locac_tui.target.descriptors import MAX_FILE_BYTES

MAX_KEY_FILE_BYTES = 32_000  # A key with its chain of certificates is smaller.
_MAX_LONE_KEY_BYTES = 4_000  # An RSA key of 4,096 bits is smaller.
_MIN_KEY_FILE_BYTES = 100
# A clock may tick this coarsely, so a younger file could change again and keep its times.
_SETTLED_NS = 2_000_000_000

_NAMES = (
    r"\.env([._ (-].*)?|.*\.env|.*\.env\.(local|dev|development|test|prod|production|staging)",
    r"\.envrc|\.flaskenv|\.dev\.vars|\.renviron|.*\.env\.json",
    r"id_(rsa|dsa|ecdsa|ed25519).*|ssh_host_.*_key|secring\.gpg",
    r".*\.(pem|key|p8|p12|pfx|pkcs12|jks|jceks|bks|keystore|ppk|kdbx?|keytab|ovpn|tfstate|kubeconfig)|.*\.tfstate\..*",
    r"\.npmrc|\.pypirc|[._]netrc|\.git-credentials|\.gitcookies|\.pgpass|pgpass\.conf|\.my\.cnf|\.mylogin\.cnf",
    r"\.?htpasswd|\.htdigest|\.dockercfg|\.dockerconfigjson|kubeconfig|\.s3cfg|\.boto|rclone\.conf|\.authinfo",
    r"\.?(credentials|secrets?)([._-](local|dev|prod|production|staging))?(\.(json|ya?ml|toml|ini|cfg|conf|properties))?",
    r".*([_-]credentials|service[_-]?account.*|firebase-adminsdk.*)\.json|client_secrets?.*\.json|.*\.secrets?",
    r"terraform\.tfvars(\.json)?|\.terraformrc|credentials\.(tfrc\.json|csv|txt|db)|secrets?\.txt|kubeconfig\.ya?ml",
    r"\.vault[_-](token|pass|password)(\.txt)?|\.sentryclirc|\.databrickscfg|pip\.(conf|ini)",
    r"wpa_supplicant.*\.conf|userlist\.txt|(.*[._-])?cookies\.txt",
    r"kaggle\.json|.*accesskeys\.csv|\.(bash|zsh|psql|mysql|python)_history",
)
_NAME = re.compile("|".join(_NAMES))
# These names mean credentials only in a tool's own folder.
_PATH = re.compile(
    r"\.git/((modules|worktrees)/.*/)?config(\.worktree)?$"
    r"|(^|/)(\.kube/config|\.docker/config\.json|\.bundle/config|\.aws/credentials|\.config/git/credentials"
    r"|\.m2/settings(-security)?\.xml|\.gradle/gradle\.properties|\.config/gh/hosts\.yml|\.aws/config"
    r"|\.svn/.*\.svn-base|\.hg/(hgrc|store/.*\.[id])"
    r"|\.(gnupg|config/gcloud)/.*|\.ssh/(?!(config|known_hosts|authorized_keys)$).*)$"
)
_HINT = re.compile(
    r"secret|credential|token(?!iz)|passw|pass\b|(?<![a-z])(api)?keys?(?![a-z])|service.?account|\bid_"
)
# What editors and file managers put around the name of a copy.
_COPY = re.compile(r"^#|^\.(?=\.)|(\.(bak|backup|old|orig|save|swp)|[~#]| - copy| copy( \d+)?| \(\d+\))$")
_NO_SECRET = re.compile(
    r"(^|[._-])(example|sample|template|tmpl|tpl|dist|defaults|schema)($|\.(?!local))"
    r"|\.(pub|md|rst)$|^(cacerts?|ca-bundle|ca-certificates|roots)\.pem$|^(docker|container|make)file\."
)
_SCRIPT_START = re.compile(rb"(\xef\xbb\xbf)?\s{0,100}(#!|<\?php|<\?=)", re.IGNORECASE)
# No list of settings has a line that starts as a command does, or that takes its value from one.
_STATEMENT = re.compile(
    rb"^[ \t]{0,40}(?:(?:eval|exec|source|import|from|require|system|curl|wget|sh|bash|sudo|FROM|RUN)(?:\(| [^=:\n])"
    rb"|- (?:name|hosts|run|uses):|(?:jobs|steps|script):"
    rb"|(?:export )?\w{1,100}=\"?(?:\$\(|`)|<\?php|[\w.$]{1,100}\([\"'$]|[^#\n\"]{0,200}\| ?(?:ba)?sh\b)",
    re.MULTILINE,
)
_BARE_VALUE = re.compile(rb"(\xef\xbb\xbf)?\s*+(?![{<\[])([!-~]+|[\w -]+)\s*")
# Most files of a large target have one of these endings, which need no closer look.
PLAIN_ENDINGS = (".c", ".h", ".py", ".js", ".ts", ".go", ".rs", ".java", ".rst", ".md", ".dts", ".dtsi", ".S")

_PRIVATE_KEY = re.compile(
    rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY( BLOCK)?-----(?s:.){0,200}?[A-Za-z0-9+/]{20}"
    rb"|PuTTY-User-Key-File-\d: |AGE-SECRET-KEY-1[A-Z0-9]{58}|client-key-data: *[A-Za-z0-9+/]{20}"
)
_SIGNS_OF_A_KEY = (b"PRIVATE KEY", b"PuTTY-User-Key-File-", b"AGE-SECRET-KEY-1", b"client-key-data:")

Identity = tuple[int, int]


def has_credential_name(path: str) -> bool:
    """Whether the name leaves no doubt that the file is meant for credentials."""
    if path.endswith(PLAIN_ENDINGS):
        return False
    path = path.lower()
    name = _COPY.sub("", path.rpartition("/")[2])
    if _NAME.fullmatch(name) or (_is_below_a_dot(path) and _PATH.search(path)):
        return not _NO_SECRET.search(name)
    return False


def _is_below_a_dot(path: str) -> bool:
    return path.startswith(".") or "/." in path or ".git/" in path


def hints_at_credentials(path: str) -> bool:
    """Whether its name, or that of its folder, speaks of credentials. Many such files are source."""
    if path.endswith(PLAIN_ENDINGS):
        return False
    names = path.lower().split("/")[-2:]
    return bool(_HINT.search("/".join(names))) and not (is_code_name(path) or _NO_SECRET.search(names[-1]))


def has_suspect_name(path: str) -> bool:
    """Whether the name is a reason to look at the content."""
    return (has_credential_name(path) and not is_code_name(path)) or hints_at_credentials(path)


def is_script(content: bytes) -> bool:
    return bool(_SCRIPT_START.match(content))


def is_credential_file(path: str, content: bytes) -> bool:
    """Whether a file with this name and content is withheld."""
    return _is_as_named(path, content) or _is_key_file(path, content)


def _is_as_named(path: str, content: bytes) -> bool:
    if not has_suspect_name(path) or is_script(content):
        return False
    if path.endswith("_history") and has_credential_name(path):  # It lists commands, and nothing runs it.
        return True
    content = content.replace(b"\0", b"").removeprefix(b"\xff\xfe")  # PowerShell saves text as UTF-16.
    if _STATEMENT.search(content):
        return False
    if has_credential_name(path):
        return True
    return len(content) <= _MAX_LONE_KEY_BYTES and bool(_BARE_VALUE.fullmatch(content))


def _is_key_file(path: str, content: bytes) -> bool:
    """Whether it holds a private key, and is not code with a key somewhere in it."""
    if not _may_be_key_file(path, len(content)):
        return False
    if b"\0" in content:
        content = content.translate(None, b"\0")  # PowerShell saves text as UTF-16.
    if not any(sign in content for sign in _SIGNS_OF_A_KEY):
        return False
    if is_code_name(path) or is_script(content) or _STATEMENT.search(content):
        return bool(_PRIVATE_KEY.match(content.lstrip(b"\xef\xbb\xbf\xff\xfe \r\n")))
    return bool(_PRIVATE_KEY.search(content))


def _may_be_key_file(path: str, size: int) -> bool:
    """Most files are ruled out by their size, and so need not be opened."""
    if _MAX_LONE_KEY_BYTES < size <= MAX_KEY_FILE_BYTES:
        return not is_code_name(path)
    return _MIN_KEY_FILE_BYTES <= size <= _MAX_LONE_KEY_BYTES


class CredentialFiles:
    """Finds the files under one root that are withheld. A file is read again only when it has changed."""

    def __init__(self, root: bytes) -> None:
        self._root = root
        self._verdicts: dict[str, tuple[int, bool]] = {}  # by path, each with the file's change time
        self._linked: set[Identity] = set()
        self._linked_until = 0  # `_linked` is right for the files that last changed before this time

    def includes(self, path: str, raw: bytes, status: os.stat_result) -> bool:
        if not stat.S_ISREG(status.st_mode):
            return has_credential_name(path) and not is_code_name(path)
        if status.st_nlink > 1 and self._is_linked_to_credentials(status):
            return True
        if not (_may_be_key_file(path, status.st_size) or has_suspect_name(path)):
            return False
        known = self._verdicts.get(path)
        if known and known[0] == status.st_ctime_ns:
            return known[1]
        verdict = is_credential_file(path, content_of(raw))
        if status.st_ctime_ns < time.time_ns() - _SETTLED_NS:
            self._verdicts[path] = (status.st_ctime_ns, verdict)
        return verdict

    def _is_linked_to_credentials(self, status: os.stat_result) -> bool:
        # Making or renaming a hard link sets the change time that all the file's names share.
        if status.st_ctime_ns >= self._linked_until:
            settled = time.time_ns() - _SETTLED_NS
            self._linked = self._named_identities()
            self._linked_until = settled
        return (status.st_dev, status.st_ino) in self._linked

    def _named_identities(self) -> set[Identity]:
        found = set()
        for folder, _, names in os.walk(self._root):
            for name in names:
                raw = os.path.join(folder, name)
                path = escape_name(raw.removeprefix(self._root))
                if has_suspect_name(path) and _is_as_named(path, content_of(raw)):
                    with suppress(OSError):
                        status = os.lstat(raw)
                        found.add((status.st_dev, status.st_ino))
        return found


def content_of(raw: bytes) -> bytes:
    """Nothing if the file cannot be read, since it then cannot be sent either."""
    try:
        descriptor = os.open(raw, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            return os.read(descriptor, min(os.fstat(descriptor).st_size, MAX_FILE_BYTES))
        finally:
            os.close(descriptor)
    except OSError:
        return b""
