"""What a command line asks for, and how either front end starts on it."""

import os
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.config.locations import Locations
from locac_tui.config.settings import Settings
from locac_tui.config.settings_file import load_settings
from locac_tui.core.brief import brief_in_words, scope_in_words
from locac_tui.core.choices import Mode
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Review
from locac_tui.core.session import INTERACTIVE, SessionInfo
from locac_tui.core.updates import Progress, Update
from locac_tui.service.project import Project
from locac_tui.sessions.other_stores import hints_at_other_stores, require_no_earlier_store
from locac_tui.sessions.session import Session

if TYPE_CHECKING:
    from locac_tui.review.plan import ScanOptions

Teller = Callable[[str], None]


class Invocation(Struct, frozen=True):
    command: str = "run"
    words: tuple[str, ...] = ()  # a command's own arguments
    prompt: str = ""
    reads_stdin: bool = False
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
    triage: str = ""  # a file
    trust: bool = False
    diff: str = ""  # the base of the change to review
    format: str = ""
    output: str = ""
    whole_project: bool = False
    confirmed: bool = False
    with_prompts: bool = False
    cover: str = ""
    restore_files: bool = False
    live: bool = False
    branch: str = ""  # an id
    brief: str = ""  # a file
    scope: tuple[str, ...] = ()
    cases: str = ""  # a file
    only: tuple[str, ...] = ()
    runs: int = 1
    scanner: str = ""  # a shell command
    scanner_timeout: int = 0  # seconds
    fresh: bool = False
    port: int = 0  # 0 takes a free one
    no_open: bool = False
    scan: bool = False
    retest: bool = False
    jobs: int | None = None
    passes: int | None = None
    full: bool = False
    no_challenge: bool = False
    verify: bool = False
    dry_run: bool = False

    @property
    def scan_options(self) -> "ScanOptions":
        from locac_tui.review.plan import ScanOptions

        counts = {name: given for name in ("jobs", "passes") if (given := getattr(self, name)) is not None}
        return ScanOptions(
            self.prompt, **counts, full=self.full, challenge=not self.no_challenge, verify=self.verify
        )

    @property
    def needs_a_session(self) -> bool:
        if self.retest:
            return True
        return (
            self.continues or bool(self.resume) or self.command in ("sessions", "findings", "fork", "export")
        )

    @property
    def only_reads(self) -> bool:
        return self.command == "export" or (self.command in ("sessions", "findings") and not self.words)

    def load_settings(self) -> Settings:
        settings = load_settings(self.settings, no_sandbox=self.no_sandbox)
        if (
            self.in_app and not settings.cache
        ):  # an auditor who reads or approves often takes over five minutes
            settings = replace(settings, cache="1h")
        return replace(settings, max_cost=None) if self.demo else settings

    def resume_command(self, session: str) -> str:
        return self.command_line(f"resume {session}")

    def command_line(self, words: str) -> str:
        """A command to suggest, with the flags that it takes to find this store again."""
        places = [
            f"--{name} {shlex.quote(value)}" for name, value in (("cwd", self.cwd), ("db", self.db)) if value
        ]
        return " ".join(["locac", words, *places])


async def open_project(invocation: Invocation, tell: Teller) -> Project | None:
    """Return None, rather than create a store, if the command only reads and there is none."""
    locations = Locations.find(invocation.cwd, invocation.db)
    settings = invocation.load_settings()
    if invocation.fail_on:
        require_no_earlier_store(locations)
    absent = invocation.needs_a_session and is_absent(locations.database)
    if absent and invocation.db:
        raise LocacError(f"There is no database at {locations.database}. Check --db.")
    project = None if absent else await _open(invocation, locations, settings)
    try:
        for hint in hints_at_other_stores(locations):
            tell(hint)
    except BaseException:
        if project is not None:
            await project.aclose()
        raise
    return project


async def _open(invocation: Invocation, locations: Locations, settings: Settings) -> Project:
    try:
        return await Project.open(locations, settings)
    except LocacError as error:
        if not invocation.only_reads:
            raise
        try:  # the disk may be full or read-only
            return await Project.open(locations, settings, read_only=True)
        except LocacError:
            raise error from None


def is_absent(database: Path) -> bool:
    """An unreadable database is not absent: opening it reports the error."""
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
) -> Session:
    """The session that the command line names, or a new one. The prompt is not sent yet."""
    mode = project.settings.mode or default_mode
    budget = project.settings.new_budget()
    with telling_of_waits(project, tell):
        if session := await _named_session(project, invocation, tell, progress):
            model = project.settings.model if project.settings.sources.get("model") == "flag" else ""
            budget.require_price(model or session.model or project.settings.model)
            base = invocation.diff or await project.base_of(session)
            await project.use_triage(invocation.triage, base, tell, is_run=True)
            await set_named_brief(project, invocation, tell)
            return await project.open_session(session, mode, model)
        budget.require_price(project.settings.model)
        await project.use_triage(invocation.triage, invocation.diff, tell, is_run=True)
        await set_named_brief(project, invocation, tell)
    return project.new_session(mode, "" if invocation.prompt else INTERACTIVE)


@contextmanager
def telling_of_waits(project: Project, tell: Teller) -> Iterator[None]:
    def hear(update: Update) -> None:
        if isinstance(update, Progress) and update.text:
            tell(f"… {update.text}")

    unsubscribe = project.subscribe(hear)
    try:
        yield
    finally:
        unsubscribe()


async def set_named_brief(project: Project, invocation: Invocation, tell: Teller) -> None:
    """Save what `--brief` and `--scope` give. The part that is not given stays as it was."""
    if not (invocation.brief or invocation.scope):
        return
    from locac_tui.sessions.brief import read_brief_file

    refuse_expanded_glob(invocation)
    text = read_brief_file(invocation.brief) if invocation.brief else None
    before = (await project.brief()).scope
    saved = await project.set_brief(text, invocation.scope or None)
    tell(
        f"The project's brief is set ({brief_in_words(saved)}). It holds for every session from its next run."
    )
    if saved.scope != before:
        again = " ".join(f"--scope {shlex.quote(glob)}" for glob in before or ["."])
        tell(f"--scope replaced the stored scope, which was {scope_in_words(before)}. To go back: {again}")


def refuse_expanded_glob(invocation: Invocation) -> None:
    words = invocation.prompt.split()
    if invocation.scope and words and all(map(os.path.lexists, [*invocation.scope[-1:], *words])):
        raise LocacError(
            "The prompt is only a list of files, as when the shell expands a glob. "
            "Put the glob in quotes, and repeat the flag for more: --scope 'src/*' --scope lib"
        )


async def add_named_leads(
    session: Session, invocation: Invocation, tell: Teller, change: Review | None = None
) -> None:
    """The leads of `--leads`, and the flaws of `--triage` that count."""
    for name in invocation.leads:
        tell(await session.triage.add_leads(Path(name)))
    if invocation.triage and (said := await session.triage.add_filed_flaws(change)):
        tell(said)


async def named_change(session: Session, invocation: Invocation, tell: Teller) -> Review | None:
    """What `--diff` asks to review. If that is nothing, the auditor is told so."""
    if not invocation.diff:
        return None
    from locac_tui.git.change_text import nothing_to_review, warnings_of

    change = await session.change_since(invocation.diff)
    for line in warnings_of(change) if change.files else [nothing_to_review(change)]:
        tell(line)
    return change


async def _named_session(
    project: Project, invocation: Invocation, tell: Teller, progress: Callable[[int, int], None] | None
) -> SessionInfo | None:
    if invocation.session_file:
        path = Path(invocation.session_file)
        imported = await project.import_file(path, progress)
        for line in imported.in_words(path):
            tell(line)
        return imported.session
    if invocation.resume:
        return await project.resolve(invocation.resume)
    return await project.latest() if invocation.continues else None
