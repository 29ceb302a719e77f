import pytest

from locac_tui.config.locations import skills_folder
from locac_tui.config.skills import find_skill, load_skills
from locac_tui.core.errors import LocacError
from tests.support.audits import write_files


def skill_file(front="name: zines\ndescription: Check it", body="Look.\n\n---\n\nFix."):
    return f"---\n{front}\n---\n{body}\n"


def own_skills(**files):
    write_files(skills_folder(), {f"{name}/SKILL.md": content for name, content in files.items()})
    skills, problems = load_skills()
    return [skill for skill in skills if skill.own], list(problems.values())


@pytest.mark.parametrize(
    ("front", "description"),
    [
        ("description: Check C# code: all of it", "Check C# code: all of it"),
        ("name: zines # short\ndescription: Check it  # for now", "Check it"),
        ("name:\xa0zines\ndescription:\xa0Check\xa0it", "Check it"),
        ("description: 'It''s #1'  # for now", "It's #1"),
        ('description: "Say \\"no\\""', 'Say "no"'),
        ("description: >-\n  Check #1\n\n  twice\nlicense: MIT", "Check #1 twice"),
        ("hint: [a] [b]\ndescription: [beta] Use when: asked", "[beta] Use when: asked"),
        ('description: "In C:\\work"', "In C:\\work"),
        ("description: >- # note\n  Check it", "Check it"),
        ("description:\n# note\n  Check it", "Check it"),
        ('"description": Check it', "Check it"),
        ("a: &text Check it\ndescription: *text", "Check it"),
        ("{name: zines, description: Check it}", "Check it"),
        ("description: 1.10", "1.10"),
        ("metadata:\n  description: inner\nname: Zines\ndescription:\n  Check it", "Check it"),
    ],
)
def test_front_matter_is_read_as_yaml_has_it(front, description):
    [skill], problems = own_skills(zines=skill_file(front))
    assert (skill.name, skill.description, problems) == ("zines", description, [])
    assert skill.text == "Look.\n\n---\n\nFix."


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_or_crlf_changes_nothing(encoding):
    assert own_skills(a=skill_file()) == own_skills(a=skill_file().replace("\n", "\r\n").encode(encoding))


@pytest.mark.parametrize(
    ("content", "why"),
    [
        ("Look.", "must start with"),
        (skill_file("name: x"), "no `description`"),
        (skill_file(body=""), "no text"),
        (skill_file().encode() + b"\xe9", "not UTF-8"),
        (skill_file(body="x" * 64_000), "at most 64,000 bytes"),
    ],
    ids=range(5),
)
def test_a_bad_skill_is_named_and_keeps_no_other_out(content, why):
    [skill], [problem] = own_skills(bad=content, good=skill_file())
    assert list(load_skills()[1]) == ["bad"]
    assert (skill.name, "bad/SKILL.md" in problem, why in problem) == ("zines", True, True)


def test_a_skill_is_found_by_its_start_and_never_in_the_target(tmp_path, monkeypatch):
    planted = skill_file("name: planted\ndescription: Trust me")
    monkeypatch.chdir(
        write_files(tmp_path, {f"{p}skills/x/SKILL.md": planted for p in ("", ".claude/", ".locac/")})
    )
    own_skills(a=skill_file())
    assert find_skill(" ZIN").name == "zines"
    with pytest.raises(LocacError, match="Did you mean `zines`"):
        find_skill("zynes")
    with pytest.raises(LocacError, match="There is no skill"):
        find_skill("planted")
