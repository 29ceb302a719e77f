"""What a command line asks for, and how either front end starts on it."""

import os
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from locac_tui.config.locations import Locations
from locac_tui.config.settings import Settings
from locac_tui.config.settings_file import load_settings
from locac_tui.domain.choices import Mode
from locac_tui.domain.errors import LocacError
from locac_tui.domain.session import SessionInfo
from locac_tui.service.project import Project

if TYPE_CHECKING:
    from locac_tui.service.session import Session

Teller = Callable[[str], None]


class Invocation(Struct, frozen=True):
    command: str = "run"
    words: tuple[str, ...] = ()  # a command's own arguments
    prompt: str = ""
    resume: str = ""  # an id
    continues: bool = False
    session_file: str = ""
    in_app: bool = False
    demo: bool = False
    cwd: str | None = None
    db: str | None = None
    settings: Mapping[str, str | None] = {}  # as typed
    no_sandbox: bool = False
    json: bool = False
    leads: tuple[str, ...] = ()
    fail_on: str = ""
    format: str = ""
    output: str = ""
    restore_files: bool = False
    live: bool = False

    @property
    def needs_a_session(self) -> bool:
        return self.continues or bool(self.resume) or self.command in ("sessions", "fork", "export")

    def load_settings(self) -> Settings:
        return load_settings(self.settings, no_sandbox=self.no_sandbox)

    def resume_command(self, session: str) -> str:
        return self.command_line(f"resume {session}")

    def command_line(self, words: str) -> str:
        """A command to suggest, with the flags that it takes to find this store again."""
        places = [
            f"--{name} {shlex.quote(value)}" for name, value in (("cwd", self.cwd), ("db", self.db)) if value
        ]
        return " ".join(["locac", words, *places])


async def open_project(invocation: Invocation, tell: Teller) -> Project | None:
    """None if the command only looks at sessions and the target has never had one: it gets no store for that."""
    locations, settings = Locations.find(invocation.cwd, invocation.db), invocation.load_settings()
    absent = invocation.needs_a_session and _is_absent(locations.database)
    if absent and invocation.db:
        raise LocacError(f"There is no database at {locations.database}. Check --db.")
    project = None if absent else await Project.open(locations, settings)
    try:
        from locac_tui.service.other_stores import pointers

        for pointer in pointers(
            locations, has_sessions=bool(project and await project.repository.sessions(1))
        ):
            tell(pointer)
    except BaseException:
        if project is not None:
            await project.aclose()
        raise
    return project


def _is_absent(database: Path) -> bool:
    """A database that cannot be looked at is not absent: opening it says what is wrong."""
    try:
        os.stat(database)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


async def require_project(invocation: Invocation, tell: Teller) -> Project:
    if project := await open_project(invocation, tell):
        return project
    target = Locations.find(invocation.cwd).target
    raise LocacError(f'There is no session yet in {target}. Start one: locac "<prompt>"')


async def start(
    project: Project,
    invocation: Invocation,
    default_mode: Mode,
    tell: Teller,
    progress: Callable[[int, int], None] | None = None,
) -> "Session":
    """The session that the command line names, or a new one. The prompt is not sent yet."""
    from locac_tui.service.session import Session

    mode = project.settings.mode or default_mode
    if session := await _named_session(project, invocation, tell, progress):
        model = project.settings.model if project.settings.sources.get("model") == "flag" else ""
        return await Session.open(project, session, mode, model)
    return Session.new(project, mode, "" if invocation.prompt else "interactive")


async def add_named_leads(live: "Session", invocation: Invocation, tell: Teller) -> None:
    for name in invocation.leads:
        from locac_tui.service.triage import add_leads

        tell(await add_leads(live, Path(name)))


async def _named_session(
    project: Project, invocation: Invocation, tell: Teller, progress: Callable[[int, int], None] | None
) -> SessionInfo | None:
    if invocation.session_file:
        from locac_tui.service.importing import import_in_words, import_session

        path = Path(invocation.session_file)
        imported = await import_session(project, path, progress)
        for line in import_in_words(path, imported):
            tell(line)
        return imported.session
    if invocation.resume:
        return await project.repository.resolve(invocation.resume)
    return await project.latest() if invocation.continues else None
