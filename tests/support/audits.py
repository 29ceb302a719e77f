"""Sessions driven through the service, as either front end drives them."""

import asyncio

from locac_tui.config.locations import Locations
from locac_tui.config.settings import Settings
from locac_tui.service.project import Project
from tests.support.api import call, reply

SAMPLE = {
    "unpack.py": """\
import os
import tarfile


def unpack(upload, folder):
    name = upload.filename
    with tarfile.open(name) as archive:
        archive.extractall(folder)
    return os.listdir(folder)
""",
    "app/views.py": """\
from unpack import unpack


def upload(request):
    return unpack(request.files["archive"], "/srv/uploads")


def search(request, db):
    return db.execute("SELECT * FROM items WHERE name = '%s'" % request.args["q"])
""",
    "README.md": "# shop\n",
}


def write_files(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def tar_finding(**changes):
    given = {
        "title": "Tar member escapes the upload folder",
        "severity": "high",
        "cwe": "CWE-22",
        "path": "unpack.py",
        "start_line": 8,
        "end_line": 8,
        "quote": "archive.extractall(folder)",
        "description": "An uploaded archive's member names are not checked.",
        "fix": 'Pass filter="data".',
    }
    return call("record_finding", **given | changes)


def sql_finding(**changes):
    given = {
        "title": "Search term reaches SQL",
        "severity": "critical",
        "cwe": "CWE-89",
        "path": "app/views.py",
        "start_line": 9,
        "end_line": 9,
        "quote": "db.execute(\"SELECT * FROM items WHERE name = '%s'\"",
        "description": "The query is built from the request.",
    }
    return call("record_finding", **given | changes)


def upload_evidence(finding="F1", **changes):
    given = {
        "note": "The archive comes from the request.",
        "path": "app/views.py",
        "start_line": 5,
        "end_line": 5,
        "quote": 'unpack(request.files["archive"]',
    }
    return call("add_evidence", finding=finding, **given | changes)


async def until(condition, seconds=30):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.005)


async def entries(live, kind=None):
    return [e async for e in history_of(live).entries(with_facts=True) if kind in (None, e.kind)]


class Audits:
    """Opens projects and sessions on one target, and closes them all. `updates` has all that they emitted."""

    def __init__(self, api, target):
        self.api, self.target = api, target
        self.updates = []
        self._projects, self._sessions = [], []

    async def project(self, **settings):
        """With no settings, the one that is open already."""
        if settings or not self._projects:
            self._projects.append(await Project.open(Locations.find(str(self.target)), Settings(**settings)))
        return self._projects[-1]

    async def new(self, mode="read-only", **settings):
        project = await self.project(**settings)
        return self.watch(project, project.new_session(mode))

    async def open(self, session, mode="read-only", **settings):
        project = await self.project(**settings)
        return self.watch(project, await project.open_session(session, mode))

    async def reopen(self, live, **settings):
        """As after a restart: nothing is carried over but the store."""
        await live.close()
        self._projects.append(await Project.open(live.project.locations, live.project.settings))
        return await self.open(live.info, live.permissions.mode, **settings)

    async def fork(self, live, seq):
        """Only the session: `tests.sessions.moves.fork` settles its files too."""
        return await self.open(await repository_of(live.project).fork(live.info, seq), live.permissions.mode)

    async def run(self, live, *turns, prompt="audit this"):
        self.api.script(*turns)
        await live.send(prompt)
        return await live.wait()

    async def calls(self, live, *calls, reminded=False):
        """Have the model make these calls in one reply. Returns their results.

        With `reminded`, one of them is refused, so that locac asks for a second answer.
        """
        start = live.length
        run = await self.run(live, reply(*calls), *["Done."] * (1 + reminded))
        assert run.status == "finished", run
        return [entry for entry in await entries(live, "result") if entry.seq >= start]

    async def close(self):
        for live in self._sessions:
            await live.close()
        for project in self._projects:
            await project.aclose()

    def watch(self, project, live):
        live.project = project
        live.subscribe(self.updates.append)
        self._sessions.append(live)
        return live


def journal_of(live):
    """For what no front end may do, such as writing an entry directly."""
    return live._journal


def history_of(live):
    return journal_of(live).history


def repository_of(project):
    return project._resources.repository


def workspace_of(project):
    return project._resources.workspace
