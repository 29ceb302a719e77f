"""The cover that is kept in the project's log."""

import asyncio
from typing import NamedTuple

from locac_tui.core import log
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import ReportCover
from locac_tui.core.text import valid_unicode
from locac_tui.reports.cover import parse_cover
from locac_tui.store.repository import Repository


class Covers(NamedTuple):
    saved: str = ""  # The auditor's own. No other is ever printed.
    imported: str = ""  # A colleague's, if it arrived after that was saved.


class CoverChanged(LocacError):
    """Someone else saved the cover after it was opened for editing."""


async def covers_of(repository: Repository) -> Covers:
    covers = Covers()
    for each in await repository.project_log.facts():
        if not isinstance(each.fact, ReportCover):
            continue
        if each.fact.imported:
            covers = Covers(covers.saved, each.fact.text)
        else:
            covers = Covers(each.fact.text)
    return covers


async def save_cover(repository: Repository, text: str, over: str) -> None:
    """`over` is the cover that the auditor meant to replace."""
    text = valid_unicode(text)
    await asyncio.to_thread(parse_cover, text)
    async with repository.writing() as writer:  # No other process can save between the look and the write.
        covers = await covers_of(repository)
        if covers.saved != over:
            raise CoverChanged("The cover was changed elsewhere after you opened it.")
        if covers != Covers(text):
            note = log.note("cover", "The report's cover was saved", facts=[ReportCover(text)])
            await repository.project_log.append(writer, note)
