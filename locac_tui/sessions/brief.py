"""Sets the project's brief, from the editor, a file or flags. Nothing here looks for one in the target."""

import asyncio
from collections.abc import Sequence

from locac_tui.core import log
from locac_tui.core.brief import MAX_BRIEF, TOPIC, Briefs, brief_in_words, require_within_limits
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import ProjectBrief
from locac_tui.core.text import clip, valid_unicode
from locac_tui.coverage.scope import checked_scope
from locac_tui.resources import Resources
from locac_tui.store.briefs import briefs_of
from locac_tui.system.decoding import unicode_text, with_line_feeds
from locac_tui.system.named_files import is_plain_text, read_named

_MAX_BYTES = 8 * MAX_BRIEF  # room for the widest encoding, with CRLF


class BriefChanged(LocacError):
    """Someone else saved the brief after it was opened for editing."""


async def set_brief(
    resources: Resources, text: str | None, scope: Sequence[str] | None, over: ProjectBrief | None
) -> ProjectBrief:
    repository = resources.repository
    require_within_limits(tidy := _tidy(text or ""), scope or ())
    globs = await asyncio.to_thread(
        checked_scope, resources.workspace.target, [*map(valid_unicode, scope or ())]
    )
    async with repository.writing() as writer:  # no other process can save between the look and the write
        old = await briefs_of(repository)
        if over is not None and over != old.saved:
            raise BriefChanged("The brief was changed elsewhere after you opened it.")
        brief = ProjectBrief(old.saved.text if text is None else tidy, old.scope if scope is None else globs)
        if (new := Briefs(brief, old.draft if text is None else None)) != old:
            headline = f"The brief was saved ({brief_in_words(brief)})"
            await repository.project_log.append(writer, log.note(TOPIC, headline, facts=new.facts))
    return brief


def read_brief_file(name: str) -> str:
    shown = clip(name, 200)
    data = read_named(name, _MAX_BYTES, "brief")
    if len(data) > _MAX_BYTES:
        raise LocacError(
            f"{shown} is too large: a brief can have at most {MAX_BRIEF:,} characters. Shorten it."
        )
    try:
        text = _tidy(unicode_text(data))
    except UnicodeDecodeError:
        text = "\0"
    if not is_plain_text(text):
        raise LocacError(
            f"The brief {shown} is not plain text in UTF-8, or in UTF-16 with a byte order mark. Save it as UTF-8 text."
        )
    if not text:
        raise LocacError(f"The brief {shown} is empty. To withdraw the project's brief, clear it in /brief.")
    return text


def _tidy(text: str) -> str:
    return valid_unicode(with_line_feeds(text)).rstrip().lstrip("\n")
