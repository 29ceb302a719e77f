"""Prints a store of this release as SQL: `python -m tests.store.release > tests/store/release-X.Y.Z.sql`."""

import asyncio
import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from locac_tui import __version__
from locac_tui.config.locations import Locations
from tests.support.api import ApiServer, call, reply
from tests.support.audits import SAMPLE, Audits, sql_finding, tar_finding, upload_evidence, write_files
from tests.support.scans import scan, scripted


async def fill(audits):
    """An audit, a fork, a scan with its worker and challenge, and the auditor's decisions."""
    project = await audits.project(auditor="The auditor")
    await project.set_brief("Customers are the outsiders.", ["*.py"])
    live = await audits.new()
    await audits.calls(live, call("read_file", path="unpack.py"), tar_finding(), upload_evidence())
    await audits.calls(await audits.fork(live, 0), sql_finding(), tar_finding(cwe="CWE-409"))
    await project.judge(["V1"], "confirmed", "I traced it.")
    await project.judge(["V2"], "accepted", "It is internal.")
    await project.merge(["V3"], "V1")
    await project.save_cover("---\nclient: The shop\n---\nUploads are trusted too much.", over="")
    suspicion = call("record_lead", path="app/views.py", start_line=5, why="Anyone may upload.")
    audits.api.respond = scripted({"unpack.py": [reply(tar_finding(assumes="Any customer."), suspicion)]})
    await scan(audits)
    await audits.close()


def as_sql(database):
    """The search table keeps its own shadow tables, so only its rows are given."""
    with closing(sqlite3.connect(database)) as connection:
        yield f"-- A store as locac {__version__} wrote it. Never edit it: every later release must open it whole."
        for name in ("application_id", "user_version"):
            yield f"PRAGMA {name} = {connection.execute(f'PRAGMA {name}').fetchone()[0]};"
        schema = connection.execute(
            "SELECT type, name, sql FROM sqlite_master WHERE name NOT GLOB 'sqlite_*' AND name NOT GLOB 'search_*'"
        ).fetchall()
        for kind, name, statement in sorted(schema, key=lambda row: row[0] != "table"):
            yield f"{statement};"
            if kind == "table":
                columns = [row[1] for row in connection.execute(f"PRAGMA table_info({name})")]
                columns = ["rowid", *columns] if name == "search" else columns
                values = " || ', ' || ".join(f'quote("{each}")' for each in columns)
                for (row,) in connection.execute(f"SELECT {values} FROM {name}"):
                    yield f"INSERT INTO {name} ({', '.join(columns)}) VALUES ({row});"


def main():
    with tempfile.TemporaryDirectory() as folder, ApiServer() as api:
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(PATH=path, HOME=folder, LANG="C.UTF-8", **api.env)
        target = write_files(Path(folder) / "shop", SAMPLE)
        asyncio.run(fill(Audits(api, target)))
        print("\n".join(as_sql(Locations.find(str(target)).database)).replace(folder, ""))


if __name__ == "__main__":
    main()
