"""What must hold after every fault. These read the store and the files without the product's code."""

import json
import os
import shutil
import signal
import sqlite3
import stat
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

PATIENCE = 90  # seconds for anything that should happen at once
DYING_SECONDS = 10  # a killed command is not gone in the same instant
# What a session holds: its inbox, its own entries, and its ancestors' up to each fork.
# A note's headline is in its `meta`.
_LINE = """
WITH RECURSIVE line (key, parent, boundary, last) AS (
    SELECT key, parent, boundary, length FROM sessions WHERE id = ?1
    UNION ALL
    SELECT s.key, s.parent, s.boundary, min(l.last, l.boundary) FROM sessions s JOIN line l ON s.key = l.parent
)
SELECT content || meta FROM entries JOIN line ON session = key AND seq <= last
UNION ALL
SELECT entry FROM inbox JOIN sessions s ON session = key WHERE s.id = ?1
"""


class Violation(Exception):
    pass


class Shown:
    """All that any worker was shown of one store. Every check goes through the whole of it again."""

    def __init__(self):
        self.entries, self.events, self.prompts, self.words, self.sessions = [], [], [], [], set()

    def add(self, session, record):
        if record["type"] == "message":
            self.entries.append((session, record))
        elif record["type"] == "event":
            self.events.append((session, record))
        elif record["type"] == "accepted":
            self.prompts.append((session, record["text"]))
        elif record["type"] == "screen":
            self.words.append((session, record["text"]))
        elif record["type"] == "session" and "parent" in record:
            self.sessions.add(session)


@contextmanager
def copy_of(database):
    """Opening the store itself would tidy its log, and locac must find it as the fault left it."""
    with tempfile.TemporaryDirectory() as folder:
        for end in ("", "-wal"):
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{database}{end}", f"{folder}/copy{end}")
        try:
            with closing(sqlite3.connect(f"{folder}/copy", isolation_level=None)) as connection:
                connection.execute("PRAGMA synchronous=OFF")
                yield connection
        except sqlite3.DatabaseError as error:
            raise Violation(f"The store is damaged: {error}.") from error


def check_integrity(store):
    problems = [row for row in store.execute("PRAGMA integrity_check") if row != ("ok",)]
    if problems := problems + store.execute("PRAGMA foreign_key_check").fetchall():
        raise Violation(f"The store is damaged: {problems[:3]}.")
    store.execute("INSERT INTO search (search) VALUES ('integrity-check')")
    if set(store.execute("SELECT id FROM documents")) != set(store.execute("SELECT rowid FROM search")):
        raise Violation("The search index and its documents differ.")
    for session, length, first, last, entries in store.execute(
        "SELECT id, length, boundary + 1, max(seq), count(seq) FROM sessions "
        "LEFT JOIN entries ON session = key GROUP BY key"
    ):
        if entries != length - first or (entries and last != length - 1):
            raise Violation(f"The log of session {session} has a gap.")


def check_shown(store, shown):
    def rows(columns, table):
        return store.execute(f"SELECT s.id, {columns} FROM {table} t JOIN sessions s ON s.key = t.session")

    if lost := shown.sessions - {session for (session,) in store.execute("SELECT id FROM sessions")}:
        raise Violation(f"A fork that was shown is lost: {lost}.")
    stored = rows("seq, t.kind, t.created_at, content, meta", "entries")
    entries = {(session, seq): rest for session, seq, *rest in stored}
    for session, record in shown.entries:
        name = f"Entry {record['seq']} of session {session}"
        if (session, record["seq"]) not in entries:
            raise Violation(f"{name} was shown and is lost.")
        kind, made, content, meta = entries[session, record["seq"]]
        if [kind, made, json.loads(content), json.loads(meta)] != [
            record[key] for key in ("kind", "time", "content", "meta")
        ]:
            raise Violation(f"{name} has changed since it was shown.")
    events = {}
    for session, seq, kind, data in rows("seq, t.kind, data", "events"):
        events.setdefault((session, seq, kind), []).append(json.loads(data))
    for session, record in shown.events:
        if record["data"] not in events.get((session, record["seq"], record["kind"]), ()):
            raise Violation(f"An event of session {session} was shown and is lost: {record}.")
    texts = {
        session: "".join(text for (text,) in store.execute(_LINE, [session]))
        for session in {session for session, _ in shown.prompts + shown.words}
    }
    for session, text in shown.prompts + shown.words:
        # The side panel lists the flaws of the whole project, so one of those may be another session's.
        if text.startswith("flaw") and any(text in content for _, _, content, _ in entries.values()):
            continue
        if text not in texts[session]:
            raise Violation(f"`{text}` was accepted or on the screen in session {session}, and is lost.")


def marked_processes(marker):
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{pid}/cmdline", "rb") as file:
            if marker.encode() in file.read():
                found.append(int(pid))
    return found


def check_no_commands(marker, patience=DYING_SECONDS):
    """Only this soak's scripted commands carry the marker, so what is found is ours to end."""
    deadline = time.monotonic() + patience
    while running := marked_processes(marker):
        if time.monotonic() > deadline:
            for pid in running:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            raise Violation(f"A command was still running: processes {running}.")
        time.sleep(0.01)


def files_of(target):
    """Each path's type and mode, and its bytes or where it points."""
    files = {}
    for folder, folders, names in os.walk(target):
        for path in (Path(folder, name) for name in folders + names):
            mode = path.lstat().st_mode
            content = os.readlink(path) if stat.S_ISLNK(mode) else stat.S_ISREG(mode) and path.read_bytes()
            files[str(path.relative_to(target))] = (mode, content)
    return files


def check_files(target, wanted, complaint):
    files = files_of(target)
    if differing := sorted(path for path in {*files, *wanted} if files.get(path) != wanted.get(path)):
        raise Violation(f"{complaint}: {differing}.")
