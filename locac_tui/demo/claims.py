"""The demo's claims about the sample project: two real flaws and a false alarm."""

from msgspec import Struct

from locac_tui.core.choices import Severity
from locac_tui.core.facts import Ruling


class Spot(Struct, frozen=True):
    """A line of the sample. Its number is looked up in what `read_file` gave, since edits move it."""

    path: str
    quote: str


class Claim(Struct, frozen=True):
    title: str
    severity: Severity
    cwe: str
    spot: Spot
    description: str
    fix: str
    witness: Spot  # the other line that settles the claim
    testimony: str  # what that line shows
    ruling: Ruling
    reason: str
    old: str  # the edit that the script makes for it
    new: str
    topic: str  # a regex that matches prompts about this claim


_READ = "return (folder / name).read_bytes()"
TRAVERSAL = Claim(
    title="Attachment name escapes the user's folder",
    severity="high",
    cwe="CWE-22",
    spot=Spot("attachments.py", _READ),
    description="Any signed-in user controls `name` on /attachment. Only a leading dot is refused, and joining "
    "an absolute path discards `folder`. So they can read any file that the service can, such as other users' "
    "uploads and paperclip.db.",
    fix="Resolve the joined path, and refuse it unless it is inside the resolved folder.",
    witness=Spot("app.py", 'content = attachments.read(user, query["name"])'),
    testimony="The route passes the `name` parameter on unchecked.",
    ruling="confirmed",
    reason="The name comes straight from the query string, and the check for a leading dot does not confine it.",
    old=_READ,
    new="path = (folder / name).resolve()\n"
    "    if not path.is_relative_to(folder.resolve()):\n"
    "        raise PermissionError(name)\n"
    "    return path.read_bytes()",
    topic=r"traversal|attachment|\bpath",
)

_QUERY = "sql = f\"SELECT id, title FROM notes WHERE owner = ? AND title LIKE '%{word}%'\""
INJECTION = Claim(
    title="Search word is pasted into SQL",
    severity="high",
    cwe="CWE-89",
    spot=Spot("notes.py", _QUERY),
    description="Any signed-in user controls `q` on /search. The owner is bound, but the word is formatted into "
    "the statement. So they can change the query, and read other users' notes and the users table.",
    fix="Bind the pattern as a parameter, as `get` does with its values.",
    witness=Spot("app.py", 'found = notes.search(db, user, query["q"])'),
    testimony="The route passes the `q` parameter on unchecked.",
    ruling="confirmed",
    reason="Nothing between the query string and `execute` escapes or binds the word.",
    old=f"{_QUERY}\n    rows = db.execute(sql, (user,)).fetchall()",
    new='sql = "SELECT id, title FROM notes WHERE owner = ? AND title LIKE ?"\n'
    '    rows = db.execute(sql, (user, f"%{word}%")).fetchall()',
    topic=r"sql|search|notes\.py",
)

_SIGNATURE = "def _convert(source, size):\n"
_COMMAND = "    command = "
FALSE_ALARM = Claim(
    title="Possible command injection in thumbnails",
    severity="medium",
    cwe="CWE-78",
    spot=Spot(
        "thumbnails.py",
        "done = subprocess.run(command, shell=True, check=True, capture_output=True, timeout=20)",
    ),
    description="The command is built with an f-string and run by a shell. `size` may come from the request.",
    fix="Strip shell characters from `size`.",
    witness=Spot("thumbnails.py", "if size not in SIZES:"),
    testimony="The only caller allows three fixed sizes, and builds the path from integers.",
    ruling="refuted",
    reason="No text from the request reaches the shell: `size` is one of three constants, and the rest is numbers.",
    old=_SIGNATURE + _COMMAND,
    new=_SIGNATURE + '    size = size.replace(";", "").replace("|", "")\n' + _COMMAND,
    topic=r"subprocess|command injection|thumbnail|shell",
)

FLAWS = (TRAVERSAL, INJECTION)
CLAIMS = (*FLAWS, FALSE_ALARM)
