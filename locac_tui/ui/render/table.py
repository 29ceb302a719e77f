"""A table that wraps its cells to fit, or becomes a list of records where columns would be too narrow."""

from collections.abc import Sequence

from rich.cells import cell_len

from locac_tui.ui.render.rows import Row, Run, text_of, wrap

COLUMN_GAP = 2
MIN_COLUMN = 8

Cells = Sequence[Sequence[Run]]


def table_rows(table: Sequence[Cells], aligns: Sequence[str], width: int) -> list[Row]:
    """`table` begins with its header, and each of its rows has a cell for each of `aligns`."""
    wanted = [max(1, *(cell_len(text_of(cells[n])) for cells in table)) for n in range(len(aligns))]
    room = width - COLUMN_GAP * (len(wanted) - 1)
    if sum(min(size, MIN_COLUMN) for size in wanted) > room:
        return _records(table, width)
    widths = _share(wanted, room)
    header, *body = [_side_by_side(cells, widths, aligns) for cells in table]
    rule = Row((((" " * COLUMN_GAP).join("─" * size for size in widths), "dim"),))
    spacer = [Row()] if any(len(record) > 1 for record in body) else []
    rows = [*header, rule]
    for number, record in enumerate(body):
        rows += [*spacer, *record] if number else record
    return rows


def _share(wanted: Sequence[int], room: int) -> list[int]:
    """Narrow columns get what they want; wide ones share the rest equally."""
    widths = list(wanted)
    for done, column in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        widths[column] = min(wanted[column], room // (len(wanted) - done))
        room -= widths[column]
    return widths


def _side_by_side(cells: Cells, widths: Sequence[int], aligns: Sequence[str]) -> list[Row]:
    columns = [wrap(cell, size) for cell, size in zip(cells, widths, strict=True)]
    rows = []
    for y in range(max(map(len, columns))):
        runs: list[Run] = []
        owed = 0
        for column, size, align in zip(columns, widths, aligns, strict=True):
            row = column[y] if y < len(column) else Row()
            spare = size - cell_len(row.text)
            before = spare if align.endswith("right") else spare // 2 if align.endswith("center") else 0
            runs += [(" " * (owed + before), ""), *row.runs]
            owed = spare - before + COLUMN_GAP
        rows.append(Row(tuple(runs)))
    return rows


def _records(table: Sequence[Cells], width: int) -> list[Row]:
    header, *body = table
    rows: list[Row] = []
    for cells in body or [[()] * len(header)]:
        rows += [Row()] if rows else []
        for name, cell in zip(header, cells, strict=True):
            rows += wrap([*name, (": ", "dim"), *cell], width)
    return rows
