"""The picker of `/fork`: every step at which the session can branch."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence

from locac_tui.domain.text import listing, plural
from locac_tui.service.branches import Cut, cut_at
from locac_tui.service.live import LiveSession
from locac_tui.store.steps import StepRow, branchable_steps, step_rows
from locac_tui.ui.dialogs.picker import Action, Picker
from locac_tui.ui.previews.entries import SPEAKERS, entry_lines
from locac_tui.ui.render.lines import ACCENT, WARNING, Line, joined, word
from locac_tui.ui.widgets.keybar import Key
from locac_tui.ui.widgets.rowlist import Row
from locac_tui.ui.widgets.sheet import Text


class StepPicker(Picker[int]):
    choose = "fork here"

    def __init__(self, live: LiveSession) -> None:
        super().__init__("Fork: retry from an earlier step")
        self._line, self._state = live.journal.line.until(live.journal.line.length), live.journal.state
        self._recorded = sorted(self._state.recorded_at.values())
        self._rows: dict[int, StepRow] = {}
        self._prompts_only = False

    async def matching(self, query: str) -> Sequence[int]:
        return await branchable_steps(self._line, query, prompts_only=self._prompts_only)

    def opens_on(self, items: Sequence[int], query: str) -> int:
        typed = int(query) if query.isascii() and query.isdigit() and len(query) < 12 else None
        return items.index(typed) if typed in items else len(items) - 1

    async def prepare(self, items: Sequence[int]) -> None:
        for row in await step_rows(self._line, [seq for seq in items if seq not in self._rows]):
            self._rows[row.seq] = row

    def row(self, item: int, width: int) -> Row:
        step = self._rows.get(item, StepRow(item, "note", "…"))
        who, style = SPEAKERS[step.kind]
        number = f"{item:>{len(str(self._line.length))}}  "
        found = bisect_right(self._recorded, item)
        return Row(
            [(number, "dim"), (f"{who:<7}", style), word(step.gist, style)],
            [(plural(found, "finding"), "dim")] if found else (),
        )

    async def preview(self, item: int) -> Text:
        retries = item in self._rows and self._rows[item].kind == "prompt"
        cut = await cut_at(self._line, self._state, item - retries)
        kept = [entry for entry in cut.around if entry.seq <= cut.boundary][-3:]
        left = [entry for entry in cut.around if entry.seq > cut.boundary]
        rule = "the branch starts here" + (", with this prompt back in the editor" if retries else "")
        return [
            *_left_behind(cut),
            *(line for entry in kept for line in entry_lines(entry, 300 if entry.seq == item else 0)),
            [(f"── {rule} ──", f"bold {ACCENT}")],
            *(
                line
                for entry in left
                for line in entry_lines(entry, 600 if entry.seq == item else 0, faded=entry.seq != item)
            ),
        ]

    def actions(self) -> Mapping[Key, Action]:
        return {Key("tab", "all steps" if self._prompts_only else "prompts only"): self._toggle}

    async def _toggle(self) -> None:
        self._prompts_only, was = not self._prompts_only, self.current or 0
        items = await self.matching(self.query_text)
        nearest = items[max(bisect_right(items, was) - 1, 0)] if items else None
        await self.reload(lambda seq: seq == nearest)


def _left_behind(cut: Cut) -> list[Line]:
    if not cut.entries:
        return [[("Leaves nothing behind: this is the last step.", "dim")]]
    counts = [
        plural(cut.entries, "entry", "entries"),
        *([plural(cut.prompts, "prompt")] if cut.prompts else []),
    ]
    parts: list[Line] = [[(", ".join(counts), "")]]
    if cut.findings:
        parts.append([word(listing([finding.label for finding in cut.findings], 8), WARNING)])
    if cut.files:
        parts.append([word(f"changes to {listing(cut.files, 3)}", WARNING)])
    return [[("Leaves behind: ", "bold"), *joined(parts)]]
