"""One target with its store, and the checks that need locac itself: resuming and rolling back."""

import asyncio
import shutil
from contextlib import aclosing

from locac_tui.config.locations import Locations
from locac_tui.config.settings import Settings
from locac_tui.core.errors import LocacError
from locac_tui.service.project import Project
from locac_tui.sessions.timeline import rollback_points
from tests.soak import checks
from tests.soak.checks import Violation
from tests.support.audits import SAMPLE, history_of, repository_of, write_files

_CONTENTS = {
    "entries": "entries",
    "edits": "entries WHERE json_extract(meta, '$.tool') IN ('write_file', 'edit_file', 'undo')",
    "commands": "entries WHERE json_extract(meta, '$.tool') = 'bash'",
    "findings": "entries WHERE json_extract(meta, '$.finding') IS NOT NULL",
    "compactions": "entries WHERE kind = 'compaction'",
    "forks": "sessions WHERE parent IS NOT NULL",
    "restores": "entries WHERE json_extract(meta, '$.topic') = 'rollback'",
}


class Ground:
    def __init__(self, target, model, marker, chance):
        self.target, self.model, self.marker, self.chance = write_files(target, SAMPLE), model, marker, chance
        self.locations = Locations.find(str(target))
        self.shown = checks.Shown()
        self.session = ""
        self._files, self._last_event = {}, 0
        self._states = []  # points to roll back to, each with the files as the soak itself read them
        self.model.plan(0)
        self._with_project(self._begin)

    def prepare(self):
        """Edit a file by hand, and record the files as they are before the fault."""
        by_hand = write_files(self.target, {"by hand.bin": self.chance.randbytes(200)}) / "by hand.bin"
        by_hand.chmod(self.chance.choice([0o600, 0o644, 0o755]))
        self._files = checks.files_of(self.target)

    def check(self):
        checks.check_no_commands(self.marker)
        self._check_requests()
        with checks.copy_of(self.locations.database) as store:
            checks.check_integrity(store)
            checks.check_shown(store, self.shown)
            touched = store.execute(
                "SELECT id FROM sessions WHERE id = ? OR key IN (SELECT session FROM events WHERE id > ?) "
                "ORDER BY key",
                (self.session, self._last_event),
            ).fetchall()
        self._with_project(lambda project: self._recover(project, [session for (session,) in touched]))

    def contents(self):
        with checks.copy_of(self.locations.database) as store:
            return {
                name: store.execute(f"SELECT count(*) FROM {rows}").fetchone()[0]
                for name, rows in _CONTENTS.items()
            }

    def remove(self):
        shutil.rmtree(self.target)
        shutil.rmtree(self.locations.project)

    def _with_project(self, job):
        async def opened():
            async with aclosing(await Project.open(self.locations, Settings())) as project:
                await asyncio.wait_for(job(project), checks.PATIENCE)
                [(self._last_event,)] = await repository_of(project).database.read(
                    "SELECT max(id) FROM events"
                )

        try:
            asyncio.run(opened())
        except (LocacError, TimeoutError) as error:
            raise Violation(f"locac could not go on: {error!r}") from error

    async def _begin(self, project):
        live = project.new_session("auto")
        try:
            await self._go_on(live)
            await live.files._record("rollback", "the start")
            self._states.append(((await rollback_points(history_of(live)))[0], checks.files_of(self.target)))
            self.session = live.info.id
        finally:
            await live.close()

    async def _recover(self, project, sessions):
        """Every session that was worked on resumes; the last of them takes the files back."""
        steps = []
        for session in sessions:
            live = await project.open_session(await repository_of(project).get(session), "auto")
            try:
                points = await rollback_points(history_of(live))
                steps += [step for point in points for step in point.steps or [point]]
                await self._go_on(live)
                if session == sessions[-1]:
                    await self._roll_back(
                        live, [step for step in steps if step.event.number > self._last_event]
                    )
            finally:
                await live.close()
        self.session = sessions[-1]

    async def _go_on(self, live):
        await live.send("Go on.")
        run = await live.wait()
        if not self._check_requests() or run.status != "finished":
            raise Violation(f"Session {live.info.id} did not resume: {run}.")

    def _check_requests(self):
        accepted, _, rejected = self.model.plan(0)
        if rejected:
            raise Violation(f"The strict server rejected a request: {rejected[0]}")
        return accepted

    async def _roll_back(self, live, new_steps):
        """To before the first change since `prepare`; if there was none, to an earlier state."""
        if new_steps:
            self._states.append((min(new_steps, key=lambda step: step.event.number), self._files))
        else:
            checks.check_files(self.target, self._files, "Files changed with no snapshot to roll back to")
        point, files = self._states[-1] if new_steps else self.chance.choice(self._states)
        await live.files.roll_back(point)
        checks.check_files(self.target, files, "After the rollback these files differ")
