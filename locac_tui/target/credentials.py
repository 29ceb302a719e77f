"""Which files hold credentials, and so never leave the machine. `Target` asks here, and all others ask `Target`.

A file holds credentials if it has one of their usual names, if it holds a private key, or if it is a hard link to a
file with such a name. Source code is never taken for one, since it could then be hidden from review.
"""

import os
import re
import stat
import time
from contextlib import suppress

from locac_tui.core.paths import escape_name
from locac_tui.core.secrets import is_code_name

MAX_KEY_FILE_BYTES = 32_000  # A key with its chain of certificates is smaller.
_MAX_LONE_KEY_BYTES = 4_000  # An RSA key of 4,096 bits is smaller.
_MIN_KEY_FILE_BYTES = 100
# A clock may tick this coarsely, so a younger file could change again and keep its times.
_SETTLED_NS = 2_000_000_000

_SETTINGS = r"\.(json|ya?ml|toml|ini|cfg|conf|properties|xml|csv|txt|env|tfvars|db)"
_NAMES = (
    r"\.env([._-].*)?|.*\.env|.*\.env\.(local|dev|development|prod|production|staging)|\.envrc|\.flaskenv|\.dev\.vars",
    r"id_[^.]+|id_(rsa|dsa|ecdsa|ed25519).*|ssh_host_.*_key|secring\.gpg",
    r".*\.(pem|key|p8|p12|pfx|pkcs12|jks|jceks|bks|keystore|ppk|kdbx?|keytab|ovpn|tfstate|kubeconfig|secrets?)",
    r".*\.tfstate\..*|terraform\.tfvars(\.json)?|\.terraformrc|terraform\.rc|credentials\.tfrc\.json",
    r"\.npmrc|\.pypirc|[._]netrc|\.git-credentials|\.gitcookies|\.pgpass|pgpass\.conf|\.my\.cnf|\.mylogin\.cnf",
    r"\.?htpasswd|\.htdigest|\.dockercfg|\.dockerconfigjson|kubeconfig(\.ya?ml)?|\.s3cfg|\.boto|rclone\.conf",
    r"\.vault[_-](token|pass|password)(\.txt)?|\.authinfo|\.sentryclirc|\.databrickscfg|pip\.(conf|ini)|auth\.json",
    rf"\.?credentials|\.?(credentials|secrets?)([._-](local|dev|prod|production|staging))?{_SETTINGS}",
    r".*([_-]credentials|service[_-]?account.*|firebase-adminsdk.*)\.json|client_secrets?.*\.json|.*accesskeys\.csv",
    r"\.(bash|zsh|psql|mysql|python)_history",
)
_NAME = re.compile("|".join(_NAMES))
# These names mean credentials only in a tool's own folder.
_PATH = re.compile(
    r"(^|/)(\.git/((modules|worktrees)/.*/)?config(\.worktree)?|\.kube/config|\.docker/config\.json|\.bundle/config"
    r"|\.m2/settings(-security)?\.xml|\.gradle/gradle\.properties|\.config/gh/hosts\.yml|\.config/git/credentials"
    r"|\.(aws|azure|gnupg|config/gcloud)/.*|\.ssh/(?!(config|known_hosts|authorized_keys)$).*)$"
)
_BACKUP = re.compile(r"(\.(bak|backup|old|orig|save|swp)|~)$")
_NO_SECRET = re.compile(
    r"(^|[._-])(example|sample|template|tmpl|tpl|dist|defaults|schema)($|\.)"
    r"|\.(pub|md|rst)$|^(cacerts?|ca-bundle|ca-certificates|roots)\.pem$"
)
# Most files of a large target have one of these endings, which need no closer look.
PLAIN_ENDINGS = (".c", ".h", ".py", ".js", ".ts", ".go", ".rs", ".java", ".rst", ".md", ".dts", ".dtsi", ".S")

_PRIVATE_KEY = re.compile(
    rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY( BLOCK)?-----(?s:.){0,200}?[A-Za-z0-9+/]{20}"
    rb"|PuTTY-User-Key-File-\d: |AGE-SECRET-KEY-1[A-Z0-9]{58}|client-key-data: *[A-Za-z0-9+/]{20}"
)
_SIGNS_OF_A_KEY = (b"PRIVATE KEY", b"PuTTY-User", b"AGE-SECRET", b"client-key-data")

Identity = tuple[int, int]


def has_credential_name(path: str) -> bool:
    """Whether a file at this path usually holds credentials."""
    if path.endswith(PLAIN_ENDINGS):
        return False
    path = path.lower()
    name = _BACKUP.sub("", path.rpartition("/")[2])
    if not (_NAME.fullmatch(name) or _is_in_tool_folder(path)):
        return False
    return not (_NO_SECRET.search(name) or is_code_name(name))


def _is_in_tool_folder(path: str) -> bool:
    return (path.startswith(".") or "/." in path) and bool(_PATH.search(path))


def is_key_file(path: str, content: bytes) -> bool:
    """Whether it holds a private key, and is not code with a key somewhere in it."""
    if not _may_be_key_file(path, len(content)):
        return False
    content = content.replace(b"\0", b"")  # PowerShell saves text as UTF-16.
    if is_code_name(path) or content.startswith(b"#!"):
        return bool(_PRIVATE_KEY.match(content.lstrip(b"\xef\xbb\xbf\xff\xfe \r\n")))
    return any(sign in content for sign in _SIGNS_OF_A_KEY) and bool(_PRIVATE_KEY.search(content))


def _may_be_key_file(path: str, size: int) -> bool:
    """Most files are ruled out by their size, and so need not be opened."""
    if _MAX_LONE_KEY_BYTES < size <= MAX_KEY_FILE_BYTES:
        return not is_code_name(path)
    return _MIN_KEY_FILE_BYTES <= size <= _MAX_LONE_KEY_BYTES


class Disguised:
    """Finds the files under one root that hold credentials although their names do not say so."""

    def __init__(self, root: bytes) -> None:
        self._root = root
        self._is_key: dict[str, tuple[int, bool]] = {}  # by path, each with the file's change time
        self._linked: set[Identity] = set()
        self._linked_until = 0  # `_linked` is right for the files that last changed before this time

    def includes(self, path: str, raw: bytes, status: os.stat_result) -> bool:
        if not stat.S_ISREG(status.st_mode):
            return False
        if status.st_nlink > 1 and self._is_linked_to_credentials(status):
            return True
        if not _may_be_key_file(path, status.st_size):
            return False
        known = self._is_key.get(path)
        if known and known[0] == status.st_ctime_ns:
            return known[1]
        is_key = is_key_file(path, _start_of(raw))
        if status.st_ctime_ns < time.time_ns() - _SETTLED_NS:
            self._is_key[path] = (status.st_ctime_ns, is_key)
        return is_key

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
                if has_credential_name(escape_name(raw.removeprefix(self._root))):
                    with suppress(OSError):
                        status = os.lstat(raw)
                        found.add((status.st_dev, status.st_ino))
        return found


def _start_of(raw: bytes) -> bytes:
    """Nothing if the file cannot be read, since it then cannot be sent either."""
    try:
        descriptor = os.open(raw, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            return os.read(descriptor, MAX_KEY_FILE_BYTES)
        finally:
            os.close(descriptor)
    except OSError:
        return b""
