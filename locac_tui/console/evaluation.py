"""`locac eval` as plain text: the score on stdout, progress on stderr."""

import asyncio
import os
import shlex
import sys
from pathlib import Path
from uuid import uuid4

import msgspec

from locac_tui.config.locations import Locations
from locac_tui.console.output import can_draw, columns, say, show, write
from locac_tui.console.signals import stop_on_signals
from locac_tui.core.choices import format_of
from locac_tui.core.clock import now
from locac_tui.core.errors import LocacError
from locac_tui.core.text import clip, flatten, plural, visible
from locac_tui.evaluation.corpus import SHIPPED, SHIPPED_LARGE, load_corpus, shipped_corpus
from locac_tui.evaluation.estimate import plan_in_words, plan_of, plan_page, plan_records
from locac_tui.evaluation.pages import (
    Notes,
    Page,
    Table,
    as_markdown,
    comparison_page,
    outcomes_in_words,
    score_page,
    spend_in_words,
)
from locac_tui.evaluation.saved import Scored, as_jsonl, load_result, write_file
from locac_tui.evaluation.scoring import Result
from locac_tui.evaluation.summary import compare
from locac_tui.evaluation.trial import Options, Trial
from locac_tui.service.crashes import keep_logs_off_the_terminal
from locac_tui.service.invocation import Invocation
from locac_tui.transfer.records import json_line

_BAR = 20  # cells


async def evaluate(invocation: Invocation) -> int:
    if invocation.cwd or invocation.db or invocation.settings.get("mode"):
        raise LocacError(
            "`locac eval` audits its own copies, read-only and each in an empty store, so it takes no --cwd, --db "
            "or --mode. Name your own code with --cases."
        )
    output = _Output(invocation)
    match invocation.words:
        case ():
            return await _try(invocation, output)
        case ("show", name):
            output.spare(Path(name))
            scored = load_result(Path(name))
            output.give(score_page(scored), as_jsonl(scored))
        case ("compare", one, other):
            output.spare(Path(one), Path(other))
            _compare((one, other), output)
        case _:
            raise LocacError(
                "Usage: locac eval | locac eval show FILE | locac eval compare FILE FILE. "
                "To send these words as a prompt, put `--` before them."
            )
    return 0


async def _try(invocation: Invocation, output: "_Output") -> int:
    if invocation.cases:
        file = Path(invocation.cases)
        whole = load_corpus(file)
        output.spare(file, *whole.local_paths)
        corpus = whole.only(invocation.only)
    else:
        output.spare(SHIPPED, SHIPPED_LARGE)
        corpus = shipped_corpus(invocation.only)
    trial = Trial(corpus, Locations.find().home, invocation.load_settings(), Options.of(invocation))
    plan = await plan_of(trial)
    if invocation.dry_run:
        output.give(plan_page(trial, plan), "".join(map(json_line, plan_records(trial, plan))))
        return int(any(each.would_fail for each in plan))
    keep_logs_off_the_terminal()
    await trial.require_model()
    say("\n".join(plan_in_words(trial, plan)))
    stop_on_signals(trial.stopper.stop)
    with _Progress(trial) as progress:
        scored = Scored(trial.setup, await trial.run(progress.hear), now())
    jsonl = as_jsonl(scored)
    saved = trial.folder / "results" / f"{scored.finished[:19].replace(':', '')}-{uuid4().hex[:4]}.jsonl"
    try:
        write_file(saved, jsonl.encode())
        say(f"Saved. To see it again: locac eval show {shlex.quote(str(saved))}")
    finally:
        output.give(score_page(scored), jsonl)
    return _sum_up(trial, scored)


def _sum_up(trial: Trial, scored: Scored) -> int:
    if trial.kept:
        say(f"{plural(trial.kept, 'audit was', 'audits were')} kept from before. --fresh does them again.")
    if all(each.outcome != "incomplete" for each in scored.results):
        return 0
    cut_short = trial.stopper.reason or ("the budget is spent" if trial.auditor.ran_out else "")
    if cut_short and not trial.options.scanner:
        again = "the command without --fresh" if trial.options.fresh else "the same command"
        say(f"Cut short: {cut_short}. To go on, with the finished audits kept, run {again}.")
        if trial.auditor.ran_out:
            say("An unfinished audit starts over, so a large case needs a larger --max-tokens or --max-cost.")
    return 130 if trial.stopper.requested else 2 if trial.auditor.ran_out else 1


def _compare(files: tuple[str, str], output: "_Output") -> None:
    first, second = both = [load_result(Path(file)) for file in files]
    comparison = compare(first.results, second.results)
    if not any(case.first and case.second for case in comparison.cases):
        raise LocacError("The two results have no case in common. Compare results of the same corpus.")
    records = [
        {
            "id": case.id,
            "first": [each.outcome for each in case.first],
            "second": [e.outcome for e in case.second],
            "tested": case.is_complete,
        }
        for case in comparison.cases
    ]
    tests = msgspec.to_builtins({"found": comparison.found, "false_alarms": comparison.false_alarms})
    sides = {
        key: {"file": file, "finished": scored.finished, "setup": msgspec.to_builtins(scored.setup)}
        for key, file, scored in zip(("first", "second"), files, both, strict=True)
    }
    jsonl = "".join(map(json_line, [*records, {"summary": tests, **sides}]))
    output.give(comparison_page(files, both, comparison), jsonl)


class _Output:
    """It is checked before the work, which may be long and paid for."""

    def __init__(self, invocation: Invocation) -> None:
        self._file = Path(invocation.output) if invocation.output not in ("", "-") else None
        self._printed = "jsonl" if invocation.json else "" if self._file else invocation.format
        self._written = invocation.format or format_of(invocation.output) or "jsonl"
        if self._written not in ("jsonl", "md"):
            raise LocacError(f"`locac eval` writes jsonl or md, not {self._written}.")
        if self._file and (os.path.isdir(self._file) or not os.access(self._file.parent, os.W_OK)):
            raise LocacError(f"Cannot write {self._file}. Name a file in a folder that you can write to.")
        if self._file and os.path.exists(self._file) and not os.path.isfile(self._file):
            raise LocacError(f"{self._file} is not a regular file. Leave out -o to write to stdout.")

    def spare(self, *inputs: Path) -> None:
        """A result inside a release would also show the labelled lines to the next audit."""
        if not self._file:
            return
        written = Path(os.path.realpath(self._file))
        for place in filter(os.path.exists, (written, *written.parents)):
            for each in filter(os.path.exists, inputs):
                if os.path.samefile(place, each):
                    harm = "overwrite" if place == written else "write into"
                    raise LocacError(f"-o would {harm} {each}, which this command reads. Name another file.")

    def give(self, page: Page, jsonl: str) -> None:
        if self._file:
            write_file(self._file, (as_markdown(page) if self._written == "md" else jsonl).encode())
            say(f"Wrote {self._file}")
        if self._printed:
            write(as_markdown(page) if self._printed == "md" else jsonl)
        else:
            show("\n\n".join([page.title, *map(_as_text, page.blocks)]))


def _as_text(block: str | Table | Notes) -> str:
    if isinstance(block, Table):
        return columns([[visible(flatten(cell)) for cell in row] for row in (block.head, *block.rows)])
    if isinstance(block, Notes):
        return "\n".join(
            [block.title, *(f"  {flatten(name)}: {flatten(text)}" for name, text in block.items)]
        )
    return block


class _Progress:
    """A line for each case as it ends, and on a terminal a bar below them."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._done = list[Result]()
        self._total = len(trial.corpus.cases) * trial.options.runs
        self._draws = can_draw(sys.stderr)

    def __enter__(self) -> "_Progress":
        self._ticking = asyncio.create_task(self._tick())
        return self

    def __exit__(self, *_: object) -> None:
        self._ticking.cancel()
        self._erase()

    def hear(self, result: Result) -> None:
        self._done.append(result)
        if not self._trial.stopper.requested:
            self._erase()
            reason = f" · {flatten(result.reason)}" if result.reason else ""
            say(f"[{len(self._done)}/{self._total}] {result.id}: {result.outcome}{reason}")
            self._draw()

    async def _tick(self) -> None:
        while self._draws:
            self._draw()
            await asyncio.sleep(0.5)

    def _draw(self) -> None:
        if not self._draws:
            return
        filled = _BAR * len(self._done) // self._total
        budget = self._trial.auditor.budget
        parts = [
            f"{'█' * filled}{'░' * (_BAR - filled)} {len(self._done)}/{self._total}",
            spend_in_words(budget.used.budgeted, budget.paid or None) if budget.used.budgeted else "",
            outcomes_in_words(self._done),
        ]
        width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
        self._erase()
        say(clip(" · ".join(filter(None, parts)), width - 1), "")

    def _erase(self) -> None:
        if self._draws:
            say("", "\r\x1b[K")
