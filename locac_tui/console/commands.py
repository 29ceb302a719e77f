"""The plain-text commands other than a run."""

import asyncio
import json
import os
import sys
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from typing import Any

from locac_tui.config.locations import Locations, log_folder, settings_file, skills_folder
from locac_tui.config.settings import OPTIONS
from locac_tui.config.settings_file import save_setting, variable_of
from locac_tui.config.skills import load_skills
from locac_tui.console.output import columns, is_terminal, say, show, show_progress, write
from locac_tui.core.choices import format_of
from locac_tui.core.errors import LocacError
from locac_tui.core.session import SessionInfo, boundary_name, parse_step, refuse_to_delete_parent
from locac_tui.core.text import flatten, listing, one_line, plural
from locac_tui.core.usage import BEDROCK_PRICES, LONG_PROMPT, PRICES, Price
from locac_tui.service.invocation import (
    Invocation,
    open_project,
    require_project,
    set_named_brief,
    telling_of_waits,
)
from locac_tui.service.names import listed_titles
from locac_tui.service.project import Project, Switch
from locac_tui.sessions.files import problems_in_words

_NAME_WIDTH = 16
_NO_SESSIONS = 'There are no sessions here yet. Start one: locac "<prompt>"'


def run_command(invocation: Invocation) -> int:
    commands = {
        "run": scan if invocation.scan or invocation.retest else run,
        "brief": brief,
        "sessions": sessions,
        "findings": findings,
        "fork": fork,
        "export": export,
        "import": import_files,
        "config": config,
        "skills": skills,
        "selftest": selftest,
        "eval": evaluate,
    }
    return asyncio.run(commands[invocation.command](invocation))


@asynccontextmanager
async def _opened(invocation: Invocation) -> AsyncIterator[Project]:
    async with _used(await require_project(invocation, say)) as project:
        yield project


@asynccontextmanager
async def _used(project: Project) -> AsyncIterator[Project]:
    async with aclosing(project):
        with telling_of_waits(project, say):
            yield project
    if project.unsaved:
        raise LocacError(project.unsaved)


async def run(invocation: Invocation) -> int:
    from locac_tui.console import run

    return await run.run(invocation)


async def scan(invocation: Invocation) -> int:
    from locac_tui.console.scan import scan

    return await scan(invocation)


async def brief(invocation: Invocation) -> int:
    async with _opened(invocation) as project:
        await set_named_brief(project, invocation, show)
    return 0


async def sessions(invocation: Invocation) -> int:
    match invocation.words:
        case ():
            await _list(invocation)
        case ("rename", prefix, *words) if words:
            async with _opened(invocation) as project:
                session = await project.resolve(prefix)
                show(f"Renamed {session.id} to {await project.rename(session, ' '.join(words))}")
        case ("delete", prefix):
            async with _opened(invocation) as project:
                session = await project.resolve(prefix)
                await _tell_of_lost_flaws(project, session)
                await project.delete(session)
                show(f"Deleted {session.id} ({session.name})")
        case _:
            raise LocacError(
                "Usage: locac sessions | locac sessions rename ID WORDS… | locac sessions delete ID"
            )
    return 0


async def _tell_of_lost_flaws(project: Project, session: SessionInfo) -> None:
    """Only a person at a terminal is asked, so that scripts go on as before."""
    if not (flaws := await project.flaws_lost_with(session)):
        return
    forks = [each for each in await project.sessions(listed_only=True) if each.parent == session.id]
    refuse_to_delete_parent(session.id, ((each.id, each.title) for each in forks))
    say(f"Without this session, {plural(len(flaws), 'flaw')} would be gone, dismissed or rated lower:")
    say("\n".join(f"  {flaw.id} {flaw.status}: {one_line(flaw.finding.title)}" for flaw in flaws))
    if is_terminal(sys.stdin, sys.stdout, sys.stderr):
        say("Delete it? [y/N] ", end="")
        if sys.stdin.buffer.readline().strip().lower() not in (b"y", b"yes"):
            raise LocacError("Nothing was deleted.")


async def findings(invocation: Invocation) -> int:
    from locac_tui.console import findings

    if project := await (require_project if invocation.words else open_project)(invocation, say):
        async with _used(project):
            await _use_triage(project, invocation.triage, invocation.branch)
            return await findings.findings(project, invocation)
    if invocation.fail_on:
        raise LocacError(f"{_NO_SESSIONS} With nothing audited, --fail-on cannot pass.")
    say(_NO_SESSIONS)
    return 0


async def _use_triage(project: Project, name: str, session: str) -> None:
    """For a session that reviewed a change, the file is read from its base, as it is for the review itself."""
    base = await project.base_of(await project.resolve(session)) if name and session else ""
    await project.use_triage(name, base, say, is_run=False)


async def _list(invocation: Invocation) -> None:
    if project := await open_project(invocation, say):
        async with aclosing(project):
            found = await project.sessions()
            titles = await listed_titles(project)
        if found:
            show(
                "\n".join(
                    f"{each.id}  {each.updated_at}  {flatten(titles.get(each.id, each.name))}"
                    for each in found
                )
            )
            return
    say(_NO_SESSIONS)


async def fork(invocation: Invocation) -> int:
    if len(invocation.words) != 2:
        raise LocacError("fork needs an id and a step: locac fork <id> <step> [--restore-files]")
    async with _opened(invocation) as project:
        source = await project.resolve(invocation.words[0])
        switch = await project.fork(source, parse_step(invocation.words[1], source.length))
        made = switch.session.info
        show(f"Forked {source.id} @seq {boundary_name(made.boundary)} → {made.id}")
        show("Resume it: " + invocation.command_line(f'resume {made.id} "<your corrected next step>"'))
        return await _settle_files(switch, restore=invocation.restore_files)


async def _settle_files(switch: Switch, *, restore: bool) -> int:
    try:
        offer = await switch.find_offer()
    except LocacError as error:
        say(f"locac cannot tell whether the files differ from that step's. {error}")
        return int(restore)
    if move := switch.session.files.head_move:
        say(f"{move.in_words}. Its files stay, and only the agent's own changes can be taken back.")
        if offer is None:
            return 0
    if offer is None:
        if switch.unprotected:
            say(f"{switch.unprotected}.")
            return int(restore)
        if outgrown := await switch.session.files.outgrown():
            say(outgrown)
            return int(restore)
        if restore:
            say("No file was changed: no snapshot of that step differs from the files as they are.")
        return 0
    names = listing([change.path for change in offer.changes])
    if not restore:
        count = plural(len(offer.changes), "file differs", "files differ")
        say(
            f"The files stay as they are, and {count} from that step: {names}. --restore-files takes them back."
        )
        return 0
    try:
        restored = await switch.session.files.accept(offer)
    except LocacError as error:
        raise LocacError(f"The fork was made, but its files were not restored. {error}") from None
    say(
        f"Restored {plural(len(restored.changed), 'file')}: {listing([each.path for each in restored.changed])}."
    )
    if restored.problems:
        say(problems_in_words(restored))
    return 0


async def export(invocation: Invocation) -> int:
    if len(invocation.words) != (0 if invocation.whole_project else 1):
        raise LocacError(
            "export needs an id or --all, not both: "
            "locac export <id>|--all --format jsonl|md|html|sarif|patch|triage|github|gitlab [-o FILE]"
        )
    if invocation.with_prompts and not invocation.whole_project:
        raise LocacError(
            "--with-prompts goes only with --all. A session's own report has its prompts, unless it is --confirmed."
        )
    if invocation.cover and not invocation.whole_project:
        raise LocacError("--cover goes only with --all: a cover is for the project's report.")
    options: dict[str, Any] = {"confirmed": invocation.confirmed}
    if invocation.whole_project:
        options |= {"prompts": invocation.with_prompts, "cover": invocation.cover}
    format = invocation.format or format_of(invocation.output) or "jsonl"
    async with _opened(invocation) as project:
        triage = invocation.triage
        if format == "triage" and not triage and os.path.isfile(invocation.output):
            triage = invocation.output  # The decisions that others have put there must not be lost.
        await _use_triage(project, triage, "".join(invocation.words))
        view = await project.view(await project.resolve(invocation.words[0])) if invocation.words else project
        if invocation.output not in ("", "-"):
            warning = await view.export_to(format, Path(invocation.output), **options)
            say(warning or f"Wrote {invocation.output}")
        else:
            async for text in view.export(format, **options):
                write(text)
    return 0


async def import_files(invocation: Invocation) -> int:
    """Import each file, continuing past any that fail."""
    from locac_tui.transfer.importer import parents_first
    from locac_tui.transfer.outcome import changes_in_words

    if not invocation.words:
        raise LocacError("import needs one or more files: locac import FILE…")
    failed = False
    async with _opened(invocation) as project:
        before = await project.register.flaws()
        for path in parents_first(map(Path, invocation.words)):
            try:
                imported = await project.import_any(path, show_progress, trust=invocation.trust)
            except LocacError as error:
                failed = True
                say(str(error))
            else:
                say("\n".join(imported.in_words(path)))
                for session in imported.ids:
                    show(session)
        for line in changes_in_words(before, await project.register.flaws()):
            say(line)
    return int(failed)


async def config(invocation: Invocation) -> int:
    match invocation.words:
        case ():
            _show_config(invocation)
        case ("set", key, text):
            _save(invocation, key, text)
        case ("unset", key):
            _save(invocation, key, None)
        case _:
            raise LocacError("Usage: locac config | locac config set KEY VALUE | locac config unset KEY")
    return 0


async def skills(invocation: Invocation) -> int:
    if invocation.words:
        raise LocacError("Usage: locac skills. In the app, /skill NAME adds one to the conversation.")
    found, problems = load_skills()
    show(columns([(skill.name, "yours" if skill.own else "built in", skill.description) for skill in found]))
    say("\n".join([*problems.values(), f"Add your own as {skills_folder()}/NAME/SKILL.md"]))
    return 0


def _show_config(invocation: Invocation) -> None:
    settings = invocation.load_settings()
    locations = Locations.find(invocation.cwd, invocation.db)
    rows = []
    for key in OPTIONS:
        value = getattr(settings, key)
        source = settings.sources.get(key, "default")
        if isinstance(value, Mapping):
            for model, price in value.items():
                is_listed = price is PRICES.get(model) or price is BEDROCK_PRICES.get(model)
                label = "default" if is_listed else source
                rows.append((f"{key}.{model}", _rates(price), label))
                if price.long:
                    rows.append((f"  prompts over {LONG_PROMPT:,}", _rates(price.long), label))
        else:
            label = f"{source} ({variable_of(key)})" if source == "environment" else source
            rows.append((key, _format_value(value), label))
    paths = {
        "target": locations.target,
        "database": locations.database,
        "snapshots": locations.project / "snapshots",
        "settings": settings_file(),
        "skills": skills_folder(),
        "logs": log_folder(),
    }
    show(columns(rows) + "\n")
    show(
        columns(
            [
                (name, f"{path}{'' if os.path.exists(path) else '  (not there yet)'}")
                for name, path in paths.items()
            ]
        )
    )


def _rates(price: Price) -> str:
    cache = f"{price.cache_write:g}/{price.cache_read:g} cache, {price.hour_write:g} for 1h"
    return f"{price.input:g} in, {price.output:g} out, {cache}"


def _format_value(value: object) -> str:
    if value is None:
        return "(unset)"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _save(invocation: Invocation, key: str, text: str | None) -> None:
    path = save_setting(key, text)
    show(f"{'Unset' if text is None else 'Set'} {key} in {path}")
    try:
        if invocation.load_settings().sources.get(key) == "environment":
            say(f"{variable_of(key)} is set, and comes before the file.")
    except LocacError as error:
        say(f"Something else needs mending: {error}")


async def evaluate(invocation: Invocation) -> int:
    from locac_tui.console import evaluation

    return await evaluation.evaluate(invocation)


async def selftest(invocation: Invocation) -> int:
    from locac_tui.selftest.suite import run_checks

    if invocation.words:
        raise LocacError("Usage: locac selftest [--live]")
    counts: Counter[str] = Counter()
    async for check in run_checks(invocation):
        counts[check.status] += 1
        head = f"{check.status:<4}  {check.name:<{_NAME_WIDTH}}  "
        show(head + check.detail.replace("\n", "\n" + " " * len(head)))
    show(f"\n{counts['ok']} ok, {plural(counts['warn'], 'warning')}, {plural(counts['FAIL'], 'failure')}.")
    return 1 if counts["FAIL"] else 0
