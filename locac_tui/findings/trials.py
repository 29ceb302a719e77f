"""What the two runs of a fix's test show. Only "failed without, passes with" makes it tested."""

import re
import shlex
from collections.abc import Collection
from typing import NamedTuple

from locac_tui.core.facts import CommandRun
from locac_tui.core.text import one_line

NOT_STARTED = (126, 127)  # the shell's "cannot execute" and "not found"
_ONLY_LOOK = frozenset(
    "[ [[ cat cd cmp cut diff echo egrep exit false fgrep find git grep head ls md5sum printf pwd readlink realpath "  # noqa: SIM905
    "rg set sha1sum sha256sum sort stat tail test tr true wc".split()
)
_KEYWORDS = frozenset(("!", "{", "}", "$", "if", "then", "else", "elif", "fi"))
# How common languages say that a name does not exist.
_MISSING_NAME = re.compile(
    r"(?:cannot import name|has no attribute|NameError: name|unexpected keyword argument|undefined:|undefined "
    r"(?:method|reference to|function)|provide an export named|cannot find (?:function|value)|symbol: +\w+"
    r"|No rule to make target|Missing script:)"
    r" +['`\"]?(\w+)|(\w+)\)? is not (?:a function|defined|a constructor)"
)
_MISSING_FILE = re.compile(
    r"(?i)no such file|not found|no module named|can(?:no|')t (?:open|find|load|import)"
)


class Conclusion(NamedTuple):
    summary: str
    meaning: str
    tested: bool = False
    fails_now: bool = False


def only_looks(command: str) -> bool:
    """Whether a command plainly runs none of the target's code, and only looks at files or at where it is."""
    words = shlex.shlex(command.replace("\n", ";"), posix=True, punctuation_chars=True)
    words.whitespace_split = True
    words.commenters = ""
    programs = re.findall(r"(?:\$\(|`|-exec\s)\s*([^\s)`]+)", command)
    at_start = True
    try:
        for word in words:
            if word and not word.strip("();|&"):
                at_start = True
            elif at_start and word not in _KEYWORDS:
                programs.append(word)
                at_start = False
    except ValueError:
        return False
    return _ONLY_LOOK.issuperset(programs)


def conclude(
    without: CommandRun, fixed: CommandRun, new_names: Collection[str], new_files: Collection[str]
) -> Conclusion:
    """Both runs have ended by themselves. The new names and files are those that only the fix has."""
    if fixed.exit_status in NOT_STARTED or without.exit_status in NOT_STARTED:
        return Conclusion(
            "could not start",
            "The shell could not find or start a program, which says nothing about the flaw. Check the command. "
            "If the fix changes a script or its mode, name the script in `test_files`.",
        )
    if fixed.exit_status and without.exit_status:
        return Conclusion(
            "fails with the fix too",
            "Either the fix does not close the flaw, or the test is broken. Read the output, and mend one of them.",
            fails_now=True,
        )
    if fixed.exit_status:
        return Conclusion(
            "passes without the fix, and fails with it",
            "Either the fix breaks something, or the test is reversed: it must fail while the flaw is there.",
            fails_now=True,
        )
    if not without.exit_status:
        return Conclusion(
            "passes without the fix too",
            "So the test does not show the flaw. Make it fail on the flawed code, and rebuild in the command what "
            "is compiled. If a kept file is part of the fix, name the test's own files in `test_files`.",
        )
    if missing := _missing(without.output, new_names, new_files):
        return Conclusion(
            f"fails without the fix only for lack of {one_line(missing, 60)}",
            "That came with the fix, so the test never reached the flaw. Test through what the flawed code had "
            "too. If it belongs to the test, name its file in `test_files`.",
        )
    return Conclusion("failed without the fix, passes with it", "", tested=True)


def _missing(output: str, new_names: Collection[str], new_files: Collection[str]) -> str:
    lines = [line[:1_000] for line in output.split("\n")]
    for line in lines:
        for found in _MISSING_NAME.finditer(line):
            if (name := found[1] or found[2]) in new_names:
                return name
    words = {word for line in lines if _MISSING_FILE.search(line) for word in re.findall(r"[\w-]+", line)}
    stems = ((path, path.removesuffix("/__init__.py").rpartition("/")[2].strip(".")) for path in new_files)
    return next((path for path, name in stems if name.partition(".")[0] in words), "")
