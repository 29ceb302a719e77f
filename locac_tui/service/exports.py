import asyncio
import os
import stat
from collections.abc import AsyncIterator
from contextlib import nullcontext
from itertools import pairwise
from pathlib import Path

from locac_tui.config.locations import absolute
from locac_tui.domain.clock import now
from locac_tui.domain.coverage import Coverage
from locac_tui.domain.errors import LocacError, reason_of
from locac_tui.domain.facts import Lead, Verdict
from locac_tui.domain.log import Entry, PromptEntry, ReplyEntry
from locac_tui.domain.model import SCRIPTED_MODEL
from locac_tui.domain.session import SessionInfo
from locac_tui.domain.usage import cost
from locac_tui.findings.coverage import branch_coverage
from locac_tui.findings.examined import has_examined
from locac_tui.findings.findings import Findings
from locac_tui.findings.leads import lines_today
from locac_tui.jsonl.export import export_lines
from locac_tui.reports.markdown import markdown_report
from locac_tui.reports.report import Account, Report
from locac_tui.reports.sarif import sarif_report
from locac_tui.service.changes import Changes
from locac_tui.service.resources import Resources
from locac_tui.store.history import History
from locac_tui.store.journal import Journal
from locac_tui.store.steps import lost_steps
from locac_tui.system.atomic import atomic_replace
from locac_tui.workspace.commit import head_commit, repository_prefix

_REQUESTS = 200
_ACCOUNTS = 5  # prompts
_REPLIES = 30  # that are searched for the answers to one prompt


async def coverage_of(resources: Resources, history: History) -> Coverage:
    workspace = resources.workspace
    exports = await asyncio.to_thread(workspace.exports)
    return await branch_coverage(resources.repository, workspace.target, history, exports)


async def report_of(resources: Resources, journal: Journal) -> Report:
    session, history, state, spend = journal.info, journal.history, journal.state, journal.spend
    cases = state.cases()
    prompts = [*await history.page(0, 1), *reversed(await history.latest(PromptEntry, _REQUESTS, start=1))]
    inherited = await history.until(session.boundary).latest(ReplyEntry)
    models = sorted({*spend, *(reply.model or "" for reply in inherited)} - {""}) or [session.model]
    leads = [lead for _, lead in await history.facts(Lead)]
    return Report(
        session=session,
        target_name=resources.locations.target_name,
        head=await asyncio.to_thread(head_commit, resources.locations.target),
        requests=[entry.text for entry in prompts if entry.kind == "prompt"],
        runs=await resources.repository.runs(history),
        plan=state.plan,
        cases=cases,
        places=await Findings(journal, resources.workspace).places(
            each for case in cases for each in case.citations
        ),
        leads=leads,
        lead_lines=await asyncio.to_thread(lines_today, resources.workspace.target, leads),
        lead_verdicts={lead.label: verdict for lead in leads if (verdict := state.verdict_on(lead.label))},
        coverage=await coverage_of(resources, history),
        models=models,
        spend=spend,
        cost=cost(spend, resources.settings.prices),
        inherited=session.boundary >= 0,
        changed_files=await resources.workspace.changed_files(history),
        scripted=SCRIPTED_MODEL in (session.model, *models),
        generated_at=now(),
        examined=await has_examined(journal, resources.workspace.target),
        refusals=list(state.refusals.values()),
        accounts=await _accounts(history, [entry for entry in prompts if entry.kind == "prompt"]),
        lost_steps=await lost_steps(history),
        prefix=await asyncio.to_thread(repository_prefix, resources.locations.target),
        confirmed_leads=await _confirmed_leads(history, leads),
    )


async def _accounts(history: History, prompts: list[Entry]) -> list[Account]:
    """The answers to the latest prompts. A reminder of locac's can give one prompt a second answer."""
    accounts: list[Account] = []
    latest = prompts[-_ACCOUNTS:]
    for prompt, end in zip(latest, [*(each.seq for each in latest[1:]), history.length], strict=False):
        replies = await history.until(end - 1).latest(ReplyEntry, _REPLIES, prompt.seq)
        accounts += [
            Account(e.seq, prompt.text, e.text) for e in reversed(replies) if e.text.strip() and not e.calls
        ]
    return accounts


async def _confirmed_leads(history: History, leads: list[Lead]) -> dict[str, list[Lead]]:
    """Confirming a lead stores two verdicts in one entry: on the finding that it became, then on the lead."""
    by_label = {lead.label: lead for lead in leads}
    became: dict[str, list[Lead]] = {}
    for (seq, first), (next_seq, second) in pairwise(await history.facts(Verdict) if leads else ()):
        if seq == next_seq and second.ruling == "confirmed" and (lead := by_label.get(second.finding)):
            became.setdefault(first.finding, []).append(lead)
    return became


async def exported(resources: Resources, session: SessionInfo, format: str) -> AsyncIterator[str]:
    if format == "jsonl":
        async for line in export_lines(resources.repository, session):
            yield line
        return
    if format == "patch":
        yield await Changes(resources.workspace, await resources.repository.history(session.id)).patch()
        return
    journal = Journal(resources.repository, session)  # separate, so that a run cannot change it
    await journal.load()
    sequels = await resources.register.sequels(journal.history, journal.state)
    for fact in [*sequels, *journal.state.duplicates_to_reopen(sequels)]:
        journal.state.apply(journal.history.length, fact)
    write = markdown_report if format == "md" else sarif_report
    yield await asyncio.to_thread(write, await report_of(resources, journal))


async def export_to(resources: Resources, session: SessionInfo, format: str, path: Path) -> str:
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
            async for text in exported(resources, session, format):
                file.write(text)
    except OSError as error:
        raise LocacError(f"Cannot write {path}: {reason_of(error)}.") from None
    warning = await asyncio.to_thread(resources.workspace.keep_export, place)
    if format == "patch":
        gaps = await Changes(resources.workspace, await resources.repository.history(session.id)).gaps()
        return f"{warning} {path} is written. {gaps}".strip() if gaps else warning
    return warning


def _export_place(resources: Resources, path: Path) -> Path:
    place, target = absolute(path.parent) / path.name, resources.locations.target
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
