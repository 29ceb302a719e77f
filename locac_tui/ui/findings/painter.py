"""Paints a report's blocks as lines for the app's preview."""

from collections.abc import Iterable

from locac_tui.reports import blocks as tree
from locac_tui.ui.render.code import code_runs
from locac_tui.ui.render.lines import ACCENT, BLANK, WARNING, Line, paragraph, word
from locac_tui.ui.render.markdown import markdown_lines
from locac_tui.ui.render.rows import Styled
from locac_tui.ui.render.safe import clean

_OUTPUT = 1_500
_CODE = "$text-primary"


def block_lines(blocks: Iterable[tree.Block], width: int = 80) -> list[Line]:
    """Only prose needs the width. The preview wraps all other lines itself."""
    return [line for block in blocks for line in _block(block, width)]


def excerpt_lines(excerpt: tree.Excerpt) -> list[Line]:
    citation = excerpt.citation
    vouched = "" if excerpt.cautions.keys() - {"moved"} else "  quote checked"
    lines: list[Line] = [[word(citation.place, ACCENT), (vouched, "dim")]]
    lines += [[word(f"! {mark}: {meaning}", WARNING)] for mark, meaning in excerpt.cautions.items()]
    code = code_runs("\n".join(excerpt.lines), path=citation.path)
    for number, runs in enumerate(code, excerpt.first_line):
        if excerpt.cites(number):
            bold = [(text, f"{style} bold") for text, style in runs]
            lines.append([(f"▶{number:>4} │ ", f"bold {ACCENT}"), *bold])
        else:
            lines.append([(f" {number:>4} │ ", "dim"), *runs])
    return lines


def _block(block: tree.Block, width: int) -> list[Line]:
    match block:
        case tree.Section():
            return [BLANK, _runs(block.title, f"bold {ACCENT}"), *block_lines(block.blocks, width)]
        case tree.Paragraph():
            return [_runs(block.line, WARNING if block.is_doubt else "")]
        case tree.Prose():
            return markdown_lines(block.text, width)
        case tree.Excerpt():
            return excerpt_lines(block)
        case tree.Exhibit():
            head = [(f"{block.number}. ", "bold"), *_runs(block.note), *_runs(block.attribution, "dim")]
            return [head, *block_lines(block.blocks, width)]
        case tree.CodeBlock() if block.prompt:
            return paragraph(block.prompt + block.text, "bold")
        case tree.CodeBlock():
            return [[("│ ", "dim"), *line] for line in paragraph(block.text, limit=_OUTPUT)]
        case tree.Listing():
            return [[("  ", ""), *line] for item in block.items for line in block_lines(item, width - 2)]
    raise TypeError(f"The body of a flaw has no {type(block).__name__}.")


def _runs(line: tree.Line, style: str = "") -> list[Styled]:
    runs: list[Styled] = []
    for span in line:
        match span:
            case str():
                runs.append((clean(span), style))
            case tree.Code():
                runs.append((clean(span.text), style or _CODE))
            case tree.Place():
                runs.append(word(span.citation.place, style or ACCENT))
            case tree.Emphasis():
                mark = "strike" if span.kind == "struck" else "bold"
                runs += _runs(span.line, f"{style} {mark}".strip())
            case _:
                raise TypeError(f"The body of a flaw has no {type(span).__name__}.")
    return runs
