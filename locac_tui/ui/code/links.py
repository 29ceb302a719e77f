"""What was clicked in the text of a dialog."""

from rich.cells import cell_len
from textual import events
from textual.screen import Screen

from locac_tui.ui.render.rows import row_end, text_of
from locac_tui.ui.widgets.sheet import TextPane


def clicked_text(screen: Screen[None], event: events.Click) -> tuple[str, int]:
    """The row's text and the character under the pointer. The text is empty if the click was on none."""
    pane = next((widget for widget, _ in screen.get_widgets_at(*event.screen_offset)), None)
    if not isinstance(pane, TextPane) or event.chain > 1 or pane.text_selection is not None:
        return "", 0
    rows = pane.lines(pane.size.width)
    (x, y) = event.screen_offset - pane.content_region.offset
    text = text_of(rows[y]) if 0 <= y < len(rows) else ""
    return (text, row_end(text, 0, x) if x else 0) if 0 <= x < cell_len(text) else ("", 0)
