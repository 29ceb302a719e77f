"""The menu above the prompt: slash commands after a leading `/`, the target's paths after `@`."""

import re
import time
from collections.abc import Awaitable, Callable
from heapq import nsmallest
from typing import NamedTuple

from locac_tui.ui.commands.registry import matching_commands
from locac_tui.ui.render.lines import word
from locac_tui.ui.widgets.rowlist import Row, RowList

MAX_ROWS = 8
_MAX_PATHS = 50
_FRESH_SECONDS = 10
_MENTION = re.compile(r"(?:^|(?<=\s))@\S*$")


class Choice(NamedTuple):
    text: str  # replaces the word being typed
    row: Row
    complete: bool = False  # a command that can run as it stands


class Menu(RowList):
    def __init__(self, list_paths: Callable[[], Awaitable[list[str]]]) -> None:
        super().__init__(id="menu")
        self.word = ""  # what is being completed
        self._choices: list[Choice] = []
        self._dismissed = ""
        self._list_paths = list_paths
        self._paths: list[tuple[str, str]] = []  # each in lower case, and as it is
        self._listed_at = -float(_FRESH_SECONDS)

    @property
    def is_open(self) -> bool:
        return bool(self._choices)

    @property
    def choice(self) -> Choice:
        return self._choices[self.cursor]

    @property
    def is_typed_out(self) -> bool:
        return self.choice.text.strip() == self.word

    def suggest(self, before: str, *, is_all: bool) -> None:
        """`before` is the line up to the cursor; `is_all` if the prompt holds nothing else."""
        mention = _MENTION.search(before) if "@" in before else None
        typed = before if is_all and re.fullmatch(r"/\w*", before) else mention[0] if mention else ""
        if typed != self.word:
            self.word, self._dismissed = typed, ""
            self._fill()

    def dismiss(self) -> None:
        self._dismissed = self.word
        self._fill()

    def close(self) -> None:
        self.suggest("", is_all=False)

    def _fill(self) -> None:
        if self.word in ("", self._dismissed):
            choices = []
        elif self.word[0] == "/":
            choices = [
                Choice(
                    f"/{each.name} ",
                    Row([(f"{each.usage:<26}", "bold"), (each.about, "dim")]),
                    not each.needs_argument,
                )
                for each in matching_commands(self.word[1:])
            ]
        else:
            choices = self._path_choices(self.word[1:].lower())
        self._choices = choices
        self.show(len(choices), lambda index, width: choices[index].row)
        self.display = bool(choices)
        self.styles.height = min(len(choices), MAX_ROWS)

    def _path_choices(self, wanted: str) -> list[Choice]:
        if time.monotonic() - self._listed_at > _FRESH_SECONDS:
            self._listed_at = time.monotonic()
            self.run_worker(self._load_paths, group="paths", exclusive=True)  # type: ignore[arg-type]

        def rank(found: tuple[str, str]) -> tuple[bool, int, str]:
            lower = found[0]
            starts = lower.startswith(wanted) or lower.rstrip("/").rpartition("/")[2].startswith(wanted)
            return not starts, lower.rstrip("/").count("/"), lower

        best = nsmallest(_MAX_PATHS, [found for found in self._paths if wanted in found[0]], key=rank)
        return [Choice(f"@{path}" + " " * (path[-1] != "/"), Row([word(path)])) for _, path in best]

    async def _load_paths(self) -> None:
        self._paths = [(path.lower(), path) for path in await self._list_paths()]
        self._listed_at = time.monotonic()
        if self.word.startswith("@") and not self.cursor:
            self._fill()
