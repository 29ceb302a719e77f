"""What leaves locac: reports and JSONL."""

import asyncio
import os
import stat
from collections.abc import AsyncIterator
from pathlib import Path

from locac_tui.config.locations import absolute
from locac_tui.domain.clock import now
from locac_tui.domain.errors import LocacError, reason_of
from locac_tui.domain.facts import Lead, Read
from locac_tui.domain.model import SCRIPTED_MODEL
from locac_tui.domain.session import SessionInfo
from locac_tui.domain.state import standing_verdict
from locac_tui.domain.usage import cost
from locac_tui.findings.coverage import Coverage, measure
from locac_tui.findings.descriptions import places_of
from locac_tui.findings.leads import lines_today
from locac_tui.jsonl.export import export_lines
from locac_tui.reports.report import Report
from locac_tui.service.branches import changed_files
from locac_tui.service.project import Project
from locac_tui.store.history import History
from locac_tui.store.steps import lost_steps
from locac_tui.workspace.commit import head_commit

FORMATS = ("md", "sarif", "jsonl")
_REQUESTS = 200


async def coverage_of(project: Project, line: History) -> Coverage:
    reads = [read for _, read in await line.facts(Read)]
    return await asyncio.to_thread(measure, project.bench.target, reads)


async def report_of(project: Project, session: SessionInfo) -> Report:
    repository, line = project.repository, await project.repository.line(session.id)
    state, spend = await line.state(), await repository.spend(session.id)
    cases = state.cases()
    verdicts = {label: standing_verdict(given) for label, given in state.verdicts.items()}
    prompts = [*await line.page(0, 1), *reversed(await line.latest("prompt", _REQUESTS, start=1))]
    inherited = await line.until(session.boundary).latest("reply")
    models = sorted({*spend, *(reply.meta.get("model", "") for reply in inherited)} - {""}) or [session.model]
    leads = [lead for _, lead in await line.facts(Lead)]
    return Report(
        session=session,
        target_name=project.locations.target_name,
        head=await asyncio.to_thread(head_commit, project.locations.target),
        requests=[entry.text for entry in prompts if entry.kind == "prompt"],
        runs=await repository.runs(line),
        plan=state.plan,
        cases=cases,
        places=await asyncio.to_thread(places_of, project.bench.target, cases),
        leads=leads,
        lead_lines=await asyncio.to_thread(lines_today, project.bench.target, leads),
        lead_verdicts={label: verdict for label, verdict in verdicts.items() if verdict and label[0] == "L"},
        coverage=await coverage_of(project, line),
        models=models,
        spend=spend,
        cost=cost(spend, project.settings.prices),
        inherited=session.boundary >= 0,
        changed_files=await changed_files(line),
        scripted=SCRIPTED_MODEL in (session.model, *models),
        generated_at=now(),
        lost_steps=await lost_steps(line),
    )


async def exported(project: Project, session: SessionInfo, format: str) -> AsyncIterator[str]:
    if format == "jsonl":
        async for line in export_lines(project.repository, session):
            yield line
        return
    from locac_tui.reports.markdown import markdown_report
    from locac_tui.reports.sarif import sarif_report

    write = markdown_report if format == "md" else sarif_report
    yield await asyncio.to_thread(write, await report_of(project, session))


async def export_to(project: Project, session: SessionInfo, format: str, path: Path) -> None:
    """The file appears whole or not at all. A symlink of that name is replaced: the target may have set it."""
    place = _export_place(project, path)
    # A pipe or a device, such as /dev/stdout, cannot be replaced. Nobody would read a pipe of the target's.
    direct = str(path.parent) in ("/dev", "/dev/fd") or (
        os.path.exists(place)
        and stat.S_ISFIFO(os.lstat(place).st_mode)
        and not place.is_relative_to(project.locations.target)
    )
    draft = place if direct else place.with_name(f".locac-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("w" if direct else "x", encoding="utf-8", errors="replace", newline="") as file:
            if not direct and place.is_file() and not place.is_symlink():
                os.fchmod(file.fileno(), place.stat().st_mode & 0o666)  # a private report stays so
            async for text in exported(project, session, format):
                file.write(text)
        if not direct:
            draft.replace(place)
    except OSError as error:
        raise LocacError(f"Cannot write {path}: {reason_of(error)}.") from None
    finally:
        if not direct and os.path.lexists(draft):
            draft.unlink()


def _export_place(project: Project, path: Path) -> Path:
    place, target = absolute(path.parent) / path.name, project.locations.target
    if any(absolute(place).is_relative_to(own) for own in project.locations.store_paths):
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


def format_of(name: str) -> str:
    """The format that a file's ending names, or ""."""
    endings = {".md": "md", ".markdown": "md", ".sarif": "sarif", ".sarif.json": "sarif", ".jsonl": "jsonl"}
    return next((format for ending, format in endings.items() if name.lower().endswith(ending)), "")
