"""The playbooks that come with locac."""

import re

import pytest

from locac_tui.config.skills import find_skill, load_skills

NAMES = [
    "authentication-and-authorisation",
    "deserialisation",
    "injection",
    "paths-and-archives",
    "server-side-requests",
]


def test_all_five_load():
    skills, problems = load_skills()
    assert ([skill.name for skill in skills], problems) == (NAMES, {})


@pytest.mark.parametrize("name", NAMES)
def test_each_is_short_and_goes_from_finding_to_fixing(name):
    skill = find_skill(name)
    assert len(skill.description) <= 80 and len(skill.text.splitlines()) <= 45
    assert re.findall(r"(?m)^## (.*)", skill.text) == [
        "Where to look",
        "Guards that hold",
        "Guards that only look as if they hold",
        "Siblings",
        "The fix",
        "Severity",
    ]


@pytest.mark.parametrize("name", NAMES)
def test_its_search_patterns_are_valid_for_grep(name):
    patterns = re.findall(r"(?m)^- [^:`]+: `([^`]+)`", find_skill(name).text)
    assert len(patterns) >= 4
    assert not any(re.search(pattern, "plain words") for pattern in patterns)
