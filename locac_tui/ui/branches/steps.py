"""The picker of `/fork`: every step at which the session can branch."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence

from locac_tui.domain.log import Entry
from locac_tui.domain.session import StepRow
from locac_tui.domain.text import clip, listing, plural
from locac_tui.service.session import Session
from locac_tui.service.view import ForkPreview
from locac_tui.ui.render.lines import ACCENT, WARNING, Line, joined, paragraph, unmarked, word, wrapped
from locac_tui.ui.render.rows import shorten
from locac_tui.ui.widgets.dialog import Key
from locac_tui.ui.widgets.picker import Action, Picker
from locac_tui.ui.widgets.sheet import ListRow, PaneText

SPEAKERS: Mapping[str, tuple[str, str]] = {
    "prompt": ("you", "bold"),
    "reply": ("agent", ""),
    "result": ("tool", "dim"),
    "note": ("locac", "dim"),
    "compaction": ("locac", "dim"),
}
_MOST_CHARS = 3_000


class StepPicker(Picker[int]):
    choose = "fork here"

    def __init__(self, session: Session) -> None:
        super().__init__("Fork: retry from an earlier step")
        self._session = session
        self._recorded = sorted(session.state.recorded_at.values())
        self._rows: dict[int, StepRow] = {}
        self._prompts_only = False
        self._matching_prompts: list[int] = []

    async def matching(self, query: str) -> Sequence[int]:
        mixed = query and not self._prompts_only  # otherwise the last row is the one to open on
        self._matching_prompts = await self._session.steps(query, prompts_only=True) if mixed else []
        return await self._session.steps(query, prompts_only=self._prompts_only)

    def opens_on(self, items: Sequence[int], query: str) -> int:
        """Pick the first row: the step for a number (or its round's end), or a prompt for words."""
        is_number = query.isascii() and query.isdigit() and len(query) < 12
        wanted = [int(query)] if is_number else self._matching_prompts
        return min(bisect_left(items, wanted[-1]) if wanted else len(items), len(items) - 1)

    async def prepare(self, items: Sequence[int]) -> None:
        for row in await self._session.step_rows([seq for seq in items if seq not in self._rows]):
            self._rows[row.seq] = row

    def row(self, item: int, width: int) -> ListRow:
        step = self._rows.get(item, StepRow(item, "note", "…"))
        if step.calls > 1:
            (who, style), said = SPEAKERS["reply"], unmarked(step.asked)
        else:
            (who, style) = SPEAKERS[step.kind]
            said = unmarked(step.gist) if step.kind == "reply" else step.gist
        calls = f"{step.calls} calls · " if step.calls > 1 else ""
        number = f"{item:>{len(str(self._session.length))}}  "
        found = bisect_right(self._recorded, item)
        return ListRow(
            [(number, "dim"), (f"{who:<7}", style), (calls, "dim"), word(said, style)],
            [(plural(found, "finding"), "dim")] if found else (),
        )

    async def preview(self, item: int) -> PaneText:
        retries = item in self._rows and self._rows[item].kind == "prompt"
        cut = await self._session.fork_preview(item - retries)
        reach = self.app.size.height
        around = await self._session.page(max(cut.boundary - reach, 0), cut.boundary + reach)
        return lambda width: _in_context(item, cut, around, width, self.preview_height)

    def actions(self) -> Mapping[Key, Action]:
        return {Key("tab", "all steps" if self._prompts_only else "prompts only"): self._toggle}

    async def _toggle(self) -> None:
        self._prompts_only, was = not self._prompts_only, self.current or 0
        items = await self.matching(self.query_text)
        nearest = items[max(bisect_right(items, was) - 1, 0)] if items else None
        await self.reload(lambda seq: seq == nearest)


def _in_context(step: int, cut: ForkPreview, around: Sequence[Entry], width: int, height: int) -> list[Line]:
    """Show the step in full, with as many entries around it as fit."""
    summary = [row for line in _left_behind(cut) for row in wrapped(line, width)]
    room = max(height - len(summary) - 1, 2)
    kept: list[Line] = []
    left: list[Line] = []
    for entry in around:
        stays = entry.seq <= cut.boundary
        rows = max(room // 2, 1) if entry.seq == step else 1
        (kept if stays else left).extend(
            entry_lines(entry, width, rows, faded=not stays and entry.seq != step)
        )
    retries = step > cut.boundary
    kept = kept[-max(room - min(len(left), room // 2 if retries else room // 3), 1) :]
    rule = "the branch starts here" + (", with this prompt back in the editor" if retries else "")
    return [*kept, shorten([(f"── {rule} ──", f"bold {ACCENT}")], width), *summary, *left[: room - len(kept)]]


def _left_behind(cut: ForkPreview) -> list[Line]:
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


def entry_lines(entry: Entry, width: int, rows: int = 1, *, faded: bool = False) -> list[Line]:
    """Return one row, or up to `rows` for a prompt or reply."""
    who, style = SPEAKERS[entry.kind]
    style, head = "dim" if faded else style, f"{entry.seq:>5}  {who:<7}"
    whole = rows > 1 and entry.kind in ("prompt", "reply")
    text = (whole and clip(entry.text.strip(), _MOST_CHARS)) or entry.gist
    text, room = unmarked(text) if entry.kind == "reply" else text, max(width - len(head), 4)
    said = [row for line in paragraph(text, style) if line[1][0].strip() for row in wrapped(line, room)]
    if not whole or not said:
        said = [shorten([word(text, style)], room)]
    elif len(said) > rows:
        said[rows - 1 :] = [shorten([*said[rows - 1], (" …", "dim")], room)]
    return [[(" " * len(head) if at else head, "dim"), *row] for at, row in enumerate(said)]
