"""Skills: audit playbooks in the `SKILL.md` convention, from the package and the user's settings folder."""

import re
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from locac_tui.config.locations import absolute, skills_folder
from locac_tui.core.errors import LocacError, reason_of
from locac_tui.core.paths import escape_name
from locac_tui.core.text import flatten, nearest, one_line, valid_unicode
from locac_tui.system.decoding import unicode_text

MAX_SKILL_BYTES = 64_000
_SHIPPED = Path(__file__).parents[1] / "skills"
_FRONT_MATTER = re.compile(
    r"\s*---[ \t]*(?:#[^\n]*)?\n(.*?)^(?:---|\.\.\.)[ \t]*$(.*)", re.DOTALL | re.MULTILINE
)
_QUOTED = re.compile(r"""^(['"])(.*)\1$""")
_COMMENT = re.compile(r"(?<!\S)#.*")


class Skill(Struct, frozen=True):
    name: str
    description: str
    text: str
    own: bool  # the user's, not the package's
    folder: Path | None = None


def load_skills() -> tuple[list[Skill], dict[str, str]]:
    """The usable skills, and each other one's problem by its folder's name. The user's override the package's."""
    skills = {}
    problems = {}
    for folder in (_SHIPPED, skills_folder()):
        for path in sorted(folder.glob("*/SKILL.md")):
            try:
                skill = _read_skill(path, own=folder is not _SHIPPED)
                skills[skill.name] = skill
            except (OSError, ValueError) as error:
                why = "it is not UTF-8" if isinstance(error, UnicodeError) else reason_of(error)
                problems[escape_name(path.parent.name)] = f"The skill {path} was left out: {why}."
    return sorted(skills.values(), key=lambda skill: skill.name), problems


def find_skill(name: str) -> Skill:
    """The skill with this name, or the only one whose name starts with it."""
    skills = {skill.name: skill for skill in load_skills()[0]}
    wanted = name.strip().lower()
    starting = [each for each in skills if each.startswith(wanted)]
    if wanted in skills or len(starting) == 1:
        return skills[wanted if wanted in skills else starting[0]]
    near = nearest(wanted, skills)
    hint = f"Did you mean `{near}`?" if near else "`locac skills` lists them."
    raise LocacError(f"There is no skill `{one_line(name, 60)}`. {hint}")


def _read_skill(path: Path, *, own: bool) -> Skill:
    if not path.is_file() or path.stat().st_size > MAX_SKILL_BYTES:
        raise ValueError(f"it must be a plain file of at most {MAX_SKILL_BYTES:,} bytes")
    text = re.sub(r"\r\n?", "\n", unicode_text(path.read_bytes()))
    if not (parts := _FRONT_MATTER.match(text)):
        raise ValueError("it must start with `name` and `description` between two lines of ---")
    front_matter = parts[1].replace("\xa0", " ")  # as pasted from a web page
    description = _read_field(front_matter, "description")
    body = parts[2].strip()
    if not (description and body):
        raise ValueError("it has no text" if description else "it has no `description`")
    name = _read_field(front_matter, "name") or escape_name(path.parent.name)
    return Skill(name.lower().replace(" ", "-")[:64], description, body, own, absolute(path.parent))


def _read_field(front_matter: str, key: str) -> str:
    """One field's text. Real skills often have a field that is not valid YAML; the others are then read singly."""
    import yaml

    with suppress(yaml.YAMLError, ValueError, OverflowError, RecursionError):
        if isinstance(whole := yaml.compose(front_matter, yaml.SafeLoader), yaml.MappingNode):
            given = [value for name, value in whole.value if name.value == key]
            if given and isinstance(given[-1], yaml.ScalarNode):
                return "" if given[-1].tag.endswith(":null") else flatten(valid_unicode(given[-1].value))
    found = re.search(rf"^{key}[ \t]*:[ \t]*(.*(?:\n+[ \t].*)*)", front_matter, re.MULTILINE)
    value = found[1] if found else ""
    with suppress(yaml.YAMLError, ValueError, OverflowError, RecursionError):
        if isinstance(node := yaml.compose(value, yaml.SafeLoader), yaml.ScalarNode):
            return flatten(valid_unicode(node.value))
    return _QUOTED.sub(r"\2", flatten(_COMMENT.sub("", value)))  # it has an unquoted colon, for example
