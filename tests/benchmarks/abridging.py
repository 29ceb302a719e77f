"""What a scan's worker is sent for a notebook, and for a file with a source map, against their code alone."""

from locac_tui.agent.tools.read import numbered_lines
from locac_tui.target.files import text_file_of
from tests.benchmarks.measuring import row
from tests.support.api.prompt import tokens_in
from tests.support.samples import code_cell, notebook, plot, printed, prose_cell, with_source_map

MOST = 1.2


def tokens_sent(path, text):
    file = text_file_of(path, text.encode(), None)
    return tokens_in(numbered_lines(file, range(1, len(file.lines) + 1)))


def abridging(bench):
    codes = [
        f'frame_{n} = load_table("data/part-{n}.csv")\nframe_{n} = frame_{n}.dropna()\nframe_{n}.plot()\n'
        for n in range(30)
    ]
    cells = []
    for code in codes:
        cells += [prose_cell("The next part of the data.\n"), code_cell(code, [printed(100), plot(50_000)])]
    script = "".join(
        f"export function handle{n}(request) {{\n  return run(request.body);\n}}\n" for n in range(20)
    )
    for measure, sent, alone in (
        ("A notebook of 30 cells with plots", tokens_sent("a.ipynb", notebook(*cells)), "\n".join(codes)),
        ("60 lines with an inline source map", tokens_sent("a.js", with_source_map(script)), script),
    ):
        baseline = tokens_sent("a.txt", alone)
        share = sent / baseline
        row(
            measure,
            f"{sent:,} tokens",
            f"{baseline:,} (its code alone)",
            f"{share:.2f}×",
            f"{MOST}×",
            share <= MOST,
        )
