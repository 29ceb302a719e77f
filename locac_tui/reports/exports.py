"""Writes a session or the whole project, as a report or as JSONL."""

import asyncio
import os
import stat
from collections.abc import AsyncIterator
from contextlib import nullcontext
from pathlib import Path

from locac_tui.config.locations import absolute
from locac_tui.core.errors import LocacError, reason_of
from locac_tui.core.session import SessionInfo
from locac_tui.reports.cover import read_cover
from locac_tui.reports.gathering import gather_report
from locac_tui.reports.github import github_review
from locac_tui.reports.gitlab import code_quality_report
from locac_tui.reports.markdown import markdown_report
from locac_tui.reports.sarif import sarif_report
from locac_tui.resources import Resources
from locac_tui.system.atomic import atomic_replace
from locac_tui.transfer.export import export_lines, project_lines
from locac_tui.workspace.changes import Changes

_WRITERS = {
    "md": markdown_report,
    "sarif": sarif_report,
    "github": github_review,
    "gitlab": code_quality_report,
}


async def exported(
    resources: Resources,
    session: SessionInfo | None,
    format: str,
    confirmed: bool = False,
    prompts: bool = False,
    cover: str = "",
) -> AsyncIterator[str]:
    """With no session, the whole project. `confirmed` and `prompts` are for reports. `cover` names a file."""
    repository = resources.repository
    if cover and format not in ("md", "html"):
        raise LocacError(f"A cover is for a report, and {format} has none. Choose the format md or html.")
    front = await asyncio.to_thread(read_cover, cover) if cover else None
    if format not in (*_WRITERS, "html") and (confirmed or prompts):
        raise LocacError(
            f"`{'confirmed' if confirmed else 'prompts'}` is for a report, and {format} leaves nothing out. "
            "Choose the format md, html or sarif."
        )
    if session is None and not await repository.sessions(1, folded_too=True):
        raise LocacError("There is nothing to export yet: this project has no session.")
    if format == "jsonl":
        async for line in (
            export_lines(repository, session)
            if session
            else project_lines(repository, await resources.register.flaws())
        ):
            yield line
        return
    if format == "triage":
        from locac_tui.transfer.triage import exported_triage

        if session:
            raise LocacError("Decisions belong to the whole project: locac export --all --format triage")
        yield await exported_triage(resources.register)
        return
    if format == "patch":
        if session is None:
            raise LocacError("A patch holds the changes of one line of sessions. Name the last of them.")
        yield await Changes(resources.workspace, await repository.history(session.id)).patch()
        return
    report = await gather_report(resources, session, confirmed_only=confirmed, prompts=prompts, cover=front)
    if format == "html":
        from locac_tui.reports.html import html_report

        async for piece in html_report(report):
            yield piece
        return
    yield await asyncio.to_thread(_WRITERS[format], report)


async def export_to(
    resources: Resources,
    session: SessionInfo | None,
    format: str,
    path: Path,
    confirmed: bool = False,
    prompts: bool = False,
    cover: str = "",
) -> str:
    """Write the file atomically, and return any warning. A symlink is replaced: the target may have planted it."""
    place = _export_place(resources, path)
    # Write directly to a pipe or device such as /dev/stdout, unless the pipe is in the target.
    direct = str(path.parent) in ("/dev", "/dev/fd") or (
        os.path.exists(place)
        and stat.S_ISFIFO(os.lstat(place).st_mode)
        and not place.is_relative_to(resources.locations.target)
    )
    try:
        with (
            nullcontext(bytes(place)) if direct else atomic_replace(place) as draft,
            open(draft, "w" if direct else "x", encoding="utf-8", errors="replace", newline="") as file,
        ):
            if not direct and place.is_file() and not place.is_symlink():
                os.fchmod(file.fileno(), place.stat().st_mode & 0o666)  # keep the old permissions
            async for text in exported(resources, session, format, confirmed, prompts, cover):
                file.write(text)
    except OSError as error:
        raise LocacError(f"Cannot write {path}: {reason_of(error)}.") from None
    warning = await asyncio.to_thread(resources.workspace.keep_export, place)
    if session and format == "patch":
        gaps = await Changes(resources.workspace, await resources.repository.history(session.id)).gaps()
        return f"{warning} {path} is written. {gaps}".strip() if gaps else warning
    return warning


def _export_place(resources: Resources, path: Path) -> Path:
    place = absolute(path.parent) / path.name
    target = resources.locations.target
    if any(absolute(place).is_relative_to(own) for own in resources.locations.store_paths):
        raise LocacError(f"{path} belongs to locac's store. Export to another place.")
    if os.path.isdir(place) and not os.path.islink(place):
        raise LocacError(f"{path} is a folder. Give the name of a file.")
    for folder in Path(os.path.expanduser(path)).absolute().parents:
        planted = os.path.islink(folder) and absolute(folder.parent).is_relative_to(target)
        if planted and not absolute(folder).is_relative_to(target):
            raise LocacError(
                f"{folder.name} is a symlink in the target that leads to {absolute(folder)}. "
                "Name that place itself, or another."
            )
    return place
