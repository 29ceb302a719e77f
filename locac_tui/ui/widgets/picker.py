"""The one picker: a filter, a list, a preview of the highlighted row, and its keys at the foot."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Generic, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.containers import Container
from textual.widget import Widget
from textual.widgets import Input
from textual.worker import Worker

from locac_tui.core.errors import LocacError
from locac_tui.ui.render.lines import BAD, paragraph, word
from locac_tui.ui.render.safe import one_line_content
from locac_tui.ui.widgets.dialog import Dialog, Key
from locac_tui.ui.widgets.field import Field
from locac_tui.ui.widgets.sheet import ListRow, PaneText, RowList, TextPane, list_moves

T = TypeVar("T")
Action = Callable[[], Awaitable[None]]
WIDE = 110  # the terminal width from which a preview may stand beside its list
_NEARBY = 120  # rows on each side of the cursor that must be ready to draw
_FRAME = 5  # rows of border, filter and keys
_TALLEST = 32


class Picker(Dialog[T], Generic[T]):
    """Subclasses supply the items. It returns the chosen one."""

    choose = "choose"  # what Enter does
    close = "close"  # what Esc does
    when_empty = "Nothing matches."
    has_preview = True
    beside = False  # whether the preview stands beside the list where there is room
    beside_from = WIDE
    letter_keys = False  # whether letters are commands, so that `/` starts the filter

    def __init__(self, title: str) -> None:
        super().__init__(title, ())
        self.items: Sequence[T] = ()
        self._field = Field(
            placeholder="/ to filter" if self.letter_keys else "type to filter", hook=self.take_key
        )
        self._field.can_focus = not self.letter_keys
        self._list = RowList()
        self._preview = TextPane(id="preview")
        self._panes = Container(id="panes")
        self._listed: str | None = None  # the filter that produced `items`
        self._turn = asyncio.Lock()
        self._action: Worker[Any] | None = None
        self._previewing: Worker[Any] | None = None
        self._most = 1  # the longest that the list has been

    async def matching(self, query: str) -> Sequence[T]:
        raise NotImplementedError

    def row(self, item: T, width: int) -> ListRow:
        raise NotImplementedError

    async def preview(self, item: T) -> PaneText:
        raise NotImplementedError

    def opens_on(self, items: Sequence[T], query: str) -> int:
        return 0

    async def prepare(self, items: Sequence[T]) -> None:
        """Load what `row` needs for these items, which are near the cursor."""

    def actions(self) -> Mapping[Key, Action]:
        return {}

    async def chosen(self, item: T) -> None:
        self.answer(item)

    def around_preview(self, text: TextPane) -> Widget:
        """The widget that stands in the preview's place. It must hold `text`, which shows `preview`."""
        return text

    def turn_preview(self, pages: int) -> None:
        self._preview.turn(pages)

    def most_rows(self) -> int:
        """The height to which the list may grow while it stands above the preview."""
        return (self.size.height - 6) // 2

    def redraw(self, *, preview: bool = False) -> None:
        """Draw the same items again, after what they show has changed."""
        self._list.refresh()
        self._show_keys()
        if preview:
            self._show_current()

    @property
    def is_previewing(self) -> bool:
        """Whether a preview is still being read."""
        return self._previewing is not None and not self._previewing.is_finished

    @property
    def is_acting(self) -> bool:
        return self._action is not None and not self._action.is_finished

    @property
    def current(self) -> T | None:
        return self.items[self._list.cursor] if self.items else None

    @property
    def query_text(self) -> str:
        return self._field.value.strip()

    @property
    def preview_height(self) -> int:
        return self._preview.size.height

    async def reload(self, keep: Callable[[T], bool] | None = None) -> None:
        """List again, staying on the item that `keep` accepts, or else in the same place."""
        async with self._turn:
            await self._fill(self.query_text, keep, self._list.cursor)

    def compose_body(self) -> ComposeResult:
        yield self._field
        with self._panes:
            yield self._list
            yield self.around_preview(self._preview)

    async def on_mount(self) -> None:
        self._preview.display = self.has_preview
        self._show_keys()
        await self._catch_up()

    def on_resize(self) -> None:
        self._panes.set_class(self.beside and self.size.width >= self.beside_from, "beside")
        self._fit_list()

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        self.run_worker(self._catch_up, group="filter")  # type: ignore[arg-type]

    async def on_row_list_pointed(self, event: RowList.Pointed) -> None:
        await (self.press("enter") if event.chosen else self._point(event.index))

    async def take_key(self, event: events.Key) -> bool:
        typing = self._field.has_focus
        if typing and (event.is_printable or (event.key in ("left", "right") and self._field.value)):
            return False
        if typing and self.letter_keys and event.key in ("enter", "escape"):
            self._field.value = self._field.value if event.key == "enter" else ""
            self._field.can_focus = False
            self.set_focus(None)
            return True
        return await super().take_key(event)

    async def press(self, key: str) -> bool:
        if not await self._is_free():
            return True
        moves = list_moves(self._list.size.height, letters=self.letter_keys)
        actions = {"enter": self._choose} | {each.key: action for each, action in self.actions().items()}
        if key == "escape":
            self.answer(None)
        elif key == "slash" and self.letter_keys:
            self._field.can_focus = True
            self.set_focus(self._field)
        elif key in ("shift+up", "shift+down", "ctrl+up", "ctrl+down"):
            self.turn_preview(1 if key.endswith("down") else -1)
        elif key in moves:
            await self.move(moves[key])
        elif key in actions:
            await self._catch_up()  # act on what was typed, not on what was last drawn
            # Use a worker, so that a dialog opened by the action can receive keys.
            self._action = self.run_worker(partial(self._act, actions[key]), group="actions")
            await self._is_free()
        else:
            return False
        return True

    async def move(self, rows: int) -> None:
        await self._catch_up()
        await self._point(self._list.cursor + rows)

    async def _is_free(self) -> bool:
        """Wait for the last action, to keep keys in order. Return False while it asks a question."""
        while self.is_acting:
            if not self.is_active:
                return False
            await asyncio.sleep(0.005)
        return True

    async def _act(self, action: Action) -> None:
        try:
            await action()
        except LocacError as error:
            self.notify(one_line_content(str(error), limit=600).plain, severity="error", markup=False)
        self._show_keys()

    async def _choose(self) -> None:
        if (item := self.current) is not None:
            await self.chosen(item)

    async def _catch_up(self) -> None:
        async with self._turn:
            while (query := self.query_text) != self._listed:
                await self._fill(query)

    async def _fill(
        self, query: str, keep: Callable[[T], bool] | None = None, place: int | None = None
    ) -> None:
        try:
            items = await self.matching(query)
            self._list.when_empty = [word(self.when_empty, "dim")]
        except LocacError as error:
            items = ()
            self._list.when_empty = [word(str(error), BAD)]
        place = self.opens_on(items, query) if place is None else place
        place = next((at for at, item in enumerate(items) if keep(item)), place) if keep else place
        await self._prepare_around(items, place)
        self.items = items
        self._listed = query
        self._list.show(len(items), lambda index, width: self.row(items[index], width), place)
        self._fit_list()
        self._show_current()

    async def _point(self, index: int) -> None:
        await self._prepare_around(self.items, index)
        self._list.point(index)
        self._show_current()

    async def _prepare_around(self, items: Sequence[T], index: int) -> None:
        index = max(min(index, len(items) - 1), 0)
        with suppress(LocacError):  # the preview says what is wrong
            await self.prepare(items[max(index - _NEARBY, 0) : index + _NEARBY])

    def _show_current(self) -> None:
        self.box.border_subtitle = one_line_content(
            f"{self._list.cursor + 1:,} of {len(self.items):,}" if self.items else ""
        )
        self._previewing = self.run_worker(self._show_preview, group="preview", exclusive=True)

    async def _show_preview(self) -> None:
        try:
            self._preview.show(() if (item := self.current) is None else await self.preview(item))
        except LocacError as error:
            self._preview.show(paragraph(str(error), BAD))
        if self._preview.styles.is_auto_height:
            self._preview.refresh(layout=True)

    def _fit_list(self) -> None:
        """When above the preview, size the list to its longest so far."""
        self._most = max(self._most, len(self.items))
        rows = max(min(self._most, self.most_rows()), 1)
        self._list.styles.height = rows if self.has_preview and not self._panes.has_class("beside") else "1fr"

    def _show_keys(self) -> None:
        keys = [Key("enter", self.choose), *(key for key in self.actions() if key.does)]
        is_crowded = any(key.rare for key in keys)
        if self.letter_keys:
            keys.append(Key("slash", "filter", rare=is_crowded))
        if self.has_preview:
            keys.append(Key("shift+down", "preview", "shift+↑↓", rare=is_crowded))
        self.key_bar.show([*keys, Key("escape", self.close)])


def matches_filter(query: str, *texts: str) -> bool:
    """Whether each word of a filter is somewhere in the texts, in any case."""
    whole = " ".join(texts).casefold()
    return all(part in whole for part in query.casefold().split())


class Options(Picker[str]):
    """A short list of names, each with a line about it and a preview."""

    def __init__(self, title: str, options: Mapping[str, tuple[str, str]], current: str = "") -> None:
        super().__init__(title)
        self._options = options
        self._current = current
        # The box is no taller than its longest preview needs on a narrow terminal.
        rows = max(
            (sum(len(line) // 70 + 1 for line in text.splitlines()) for _, text in options.values()),
            default=0,
        )
        self.has_preview = rows > 0
        self.box.styles.max_height = min(_FRAME + len(options) + rows + self.has_preview, _TALLEST)

    async def matching(self, query: str) -> Sequence[str]:
        names = [name for name, (about, _) in self._options.items() if matches_filter(query, name, about)]
        return sorted(names, key=lambda name: not matches_filter(query, name))

    def opens_on(self, items: Sequence[str], query: str) -> int:
        return items.index(self._current) if self._current in items and not query else 0

    def row(self, item: str, width: int) -> ListRow:
        gap = " " * (min(max(map(len, self._options)), 34) - len(item) + 2)
        mark = [("current", "dim")] if item == self._current else []
        return ListRow([word(item, "bold"), (gap or " ", ""), word(self._options[item][0], "dim")], mark)

    async def preview(self, item: str) -> PaneText:
        return paragraph(self._options[item][1])
