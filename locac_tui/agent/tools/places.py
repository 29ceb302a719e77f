"""What the `path` of a reading tool means: part of the target, a toolchain or an added skill, perhaps with lines."""

import asyncio
from contextlib import suppress

from msgspec import Struct

from locac_tui.agent.tools.tool import ToolContext
from locac_tui.config.skills import Skill, load_skills
from locac_tui.core.errors import LocacError
from locac_tui.core.log import NoteEntry
from locac_tui.core.paths import split_place
from locac_tui.core.text import clip, listing
from locac_tui.target.target import Target
from locac_tui.target.toolchains import PREFIX
from locac_tui.target.walk import walk

_SKILL = "skill:"
_LISTED_FILES = 30
_OUTSIDE = "[This is a toolchain's, outside the target. It can be cited, and does not count as examined.]"


class Place(Struct, frozen=True):
    target: Target  # the audit's, a toolchain, or a skill's folder
    path: str
    first: int = 0  # the lines that were written after the path, if any
    last: int = 0
    prefix: str = ""  # `skill:NAME/` or `toolchain:NAME/` for files that are no part of the target

    @property
    def caution(self) -> list[str]:
        """A line for a result, if this is a toolchain."""
        if self.prefix.startswith(PREFIX):
            return [_OUTSIDE]
        return []


async def find_place(context: ToolContext, given: str) -> Place:
    """A name that exists is taken as it is. Only then is it read as a place, or looked for among the skills."""
    target = context.workspace.target
    if not given.strip():
        given = "."
    if given.startswith(_SKILL) and (in_skill := await _place_in_named_skill(context, given)):
        return in_skill
    prefix, root, path = target.locate(given)
    place = _place_in(root, path, prefix)
    if prefix or target.has(place.path):
        return place
    if given.startswith(PREFIX):
        known = listing(list(target.toolchains)) or "none; the auditor adds one with the `toolchains` setting"
        raise LocacError(f"There is no such toolchain. Those that can be read: {known}.")
    return await _place_in_any_skill(context, given) or place


async def _place_in_named_skill(context: ToolContext, given: str) -> Place | None:
    """Read `skill:NAME/PATH`. Return None if it names no skill, but a file of the target."""
    name, _, rest = given.removeprefix(_SKILL).partition("/")
    skills = await _added_skills(context)
    if folder := skills.get(name):
        place = _place_in(folder, rest or ".", f"{_SKILL}{name}/")
        if not (_is_inside(place) and folder.has(place.path)):
            raise LocacError(f"That skill has no file {clip(rest, 200)} to read. List {place.prefix}")
        return place
    if not context.workspace.target.has(given):
        raise LocacError(f"No skill `{clip(name, 64)}` is added here. The auditor adds one with /skill.")
    return None


async def _place_in_any_skill(context: ToolContext, given: str) -> Place | None:
    skills = await _added_skills(context)
    places = [_place_in(folder, given, f"{_SKILL}{name}/") for name, folder in skills.items()]
    found = [each for each in places if _is_inside(each) and each.target.has(each.path)]
    if len(found) > 1:
        names = listing([each.prefix + clip(each.path, 200) for each in found], separator=" or ")
        raise LocacError(f"The target has no such file, and several skills do. Give {names}.")
    return found[0] if found else None


def about_files_of(skill: Skill, target: Target) -> str:
    """The sentences that tell the model how to read a skill's other files, or "" if it has none."""
    names = []
    with suppress(LocacError):
        if folder := _folder_of(skill, target):
            names = [clip(file.path, 100) for file in walk(folder).files if file.path != "SKILL.md"]
    if not names:
        return ""
    return (
        f" To read one of its own files, put `{_SKILL}{skill.name}/` before the path. "
        f"They are: {listing(names, _LISTED_FILES)}."
    )


def _place_in(target: Target, given: str, prefix: str) -> Place:
    if target.has(given):
        return Place(target, given, prefix=prefix)
    path, first, last = split_place(given)
    return Place(target, path, first, last, prefix)


def _is_inside(place: Place) -> bool:
    with suppress(LocacError):
        return bool(place.target.resolve(place.path))
    return False


async def _added_skills(context: ToolContext) -> dict[str, Target]:
    """The log holds only names, so no stored text can choose a folder. An imported note grants nothing."""
    history = context.journal.history
    notes = await history.latest(NoteEntry, history.length)
    if not (added := {note.skill for note in notes if note.skill and not note.imported}):
        return {}
    skills, _ = await asyncio.to_thread(load_skills)
    target = context.workspace.target
    return {
        each.name: folder for each in skills if each.name in added and (folder := _folder_of(each, target))
    }


def _folder_of(skill: Skill, target: Target) -> Target | None:
    if skill.folder is None:
        return None
    return Target(skill.folder, skip=tuple(target.skip), exclude=target.exclude, never=target.never)
