"""A score or a comparison in words and tables, for plain text and for Markdown alike."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from locac_tui.core.text import clip, flatten, plural, short_count
from locac_tui.core.usage import Cost, dollars
from locac_tui.evaluation.saved import Scored, Setup
from locac_tui.evaluation.scoring import Result
from locac_tui.evaluation.summary import Comparison, PairedTest, Share, Summary, summary_of
from locac_tui.reports import markup
from locac_tui.reports.weaknesses import cwe_title


class Table(NamedTuple):
    head: Sequence[str]
    rows: Sequence[Sequence[str]]


class Notes(NamedTuple):
    title: str
    items: Sequence[tuple[str, str]]
    are_commands: bool = False


class Page(NamedTuple):
    title: str
    blocks: Sequence[str | Table | Notes]


def setup_in_words(setup: Setup) -> str:
    if setup.scanner:
        return f"the scanner `{flatten(setup.scanner)}`"
    how = f"a scan with {plural(setup.passes, 'pass', 'passes')}" if setup.passes else "one session"
    how += " and no challenge" if setup.passes and not setup.challenge else ""
    effort = f" at {setup.effort} effort" if setup.effort else ""
    where = " at ".join(filter(None, (setup.provider, setup.server)))
    where = where and f" ({where})"
    return f"locac {setup.locac} with {setup.model}{where}{effort}, {how} for each release"


def score_page(scored: Scored) -> Page:
    results = scored.results
    summary = summary_of(scored.results)

    def name(result: Result) -> str:
        return result.id + (f" #{result.run}" if summary.runs > 1 else "")

    rows = [(name(each), _outcome(each), _alarm(each), str(each.unlabelled)) for each in results]
    sessions = [(f"{name(each)}, {side}", line) for each in results for side, line in each.sessions.items()]
    by_weakness = {_weakness(cwe): share for cwe, share in summary.by_weakness.items()}
    measures = {
        "Recall": summary.recall,
        "Recall, with the right CWE": summary.recall_with_cwe,
        "False alarms": summary.false_alarms,
        "Found, with no false alarm": summary.told_apart,
    }
    blocks: list[str | Table | Notes] = [
        Notes("Sessions", sessions, are_commands=True),
        Table(("Case", "Outcome", "False alarm", "Unlabelled"), rows),
        Notes("Reasons", [(name(each), each.reason) for each in results if each.reason]),
        _shares("Recall by disclosure", summary.by_year),
        _shares("Recall by weakness", by_weakness),
        _shares("Score", measures),
        "\n".join(_closing(scored.setup, summary)),
    ]
    shown = [each for each in blocks if not isinstance(each, Notes) or each.items]
    return Page(f"The score of {setup_in_words(scored.setup)}", shown)


def outcomes_in_words(results: Sequence[Result]) -> str:
    counts = Counter(each.outcome for each in results)
    return ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items()))


def _weakness(cwe: str) -> str:
    """With the id first, so that a long name can be cut."""
    name = cwe_title(cwe).removesuffix(f" ({cwe})")
    return cwe if name == cwe else clip(f"{cwe} {name}", 48)


def _outcome(result: Result) -> str:
    return "found, other CWE" if result.outcome == "found" and not result.right_cwe else result.outcome


def _alarm(result: Result) -> str:
    return (
        "weak control" if result.weak_control else {True: "yes", False: "no", None: "-"}[result.false_alarm]
    )


def _shares(title: str, shares: dict[str, Share]) -> Table:
    def cells(share: Share) -> tuple[str, ...]:
        if share.rate is None or share.interval is None:
            return "no case", "-", "-"
        return f"{share.count} of {share.of}", f"{share.rate:.0%}", "{:.0%} to {:.0%}".format(*share.interval)

    return Table((title, "Count", "Rate", "95% interval"), [(k, *cells(v)) for k, v in shares.items()])


def _closing(setup: Setup, summary: Summary) -> list[str]:
    runs = f", {summary.runs} runs of each" if summary.runs > 1 else ""
    counts = ", ".join(f"{count} {outcome}" for outcome, count in summary.outcomes.items())
    lines = [f"{plural(summary.cases, 'case')}{runs}: {counts}."]
    if summary.outcomes["incomplete"]:
        lines.append("An incomplete case counts against recall, and is left out of the false alarms.")
    if summary.tokens:
        spent = f"Spent: {spend_in_words(summary.tokens, summary.dollars)}"
        if summary.tokens_per_found:
            spent += f"; for each flaw found, {spend_in_words(summary.tokens_per_found, summary.dollars_per_found)}"
        lines.append(f"{spent}.")
    if summary.standing is not None:
        standing = f"At medium or above in the vulnerable releases: {plural(summary.standing, 'report')}"
        if summary.standing_per_found is not None:
            standing += f", or {summary.standing_per_found:.1f} for each known flaw found"
        lines.append(f"{standing}.")
    if summary.unlabelled:
        lines.append(
            f"Unlabelled, and so neither right nor wrong: {plural(summary.unlabelled, 'other report')}."
        )
    if setup.model:
        lines.append("A model may remember the flaws that were disclosed before it was trained.")
    return lines


def spend_in_words(tokens: int, amount: float | None) -> str:
    return f"{short_count(tokens)} tokens" + ("" if amount is None else f", {dollars(Cost(amount))}")


def comparison_page(files: Sequence[str], both: Sequence[Scored], comparison: Comparison) -> Page:
    def side(letter: str, file: str, scored: Scored) -> str:
        when = scored.finished and f", of {scored.finished[:16].replace('T', ' ')} UTC"
        return flatten(f"{letter} is {file}{when}: {setup_in_words(scored.setup)}.")

    def cell(results: Sequence[Result]) -> str:
        alarms = sum(bool(each.false_alarm) for each in results)
        if len(results) == 1:
            return results[0].outcome + (", false alarm" if alarms else "")
        return (outcomes_in_words(results) or "absent") + (
            f", {plural(alarms, 'false alarm')}" if alarms else ""
        )

    rows = [
        (case.id, one, other, "not tested" if not case.is_complete else "" if one == other else "yes")
        for case in comparison.cases
        for one, other in [(cell(case.first), cell(case.second))]
    ]
    lines = [_test("Flaws found", comparison.found), _test("False alarms", comparison.false_alarms)]
    if untested := len(comparison.cases) - comparison.found.cases:
        lines.append(f"Not tested, as absent or incomplete on one side: {plural(untested, 'case')}.")
    sides = "\n".join(map(side, "AB", files, both))
    return Page(
        "Two results, case by case", [sides, Table(("Case", "A", "B", "Differs"), rows), "\n".join(lines)]
    )


def _test(what: str, test: PairedTest) -> str:
    if not test.cases:
        return f"{what}: no case can be compared."
    leader = "A" if test.more_in_first > test.more_in_second else "B"
    verdict = "That may be only noise" if test.is_noise else f"{leader} has more than noise would explain"
    p = f"p = {test.p:.3f}" if test.p >= 0.001 else "p < 0.001"
    return (
        f"{what}: of {plural(test.cases, 'case')}, A has more in {test.more_in_first} and B in "
        f"{test.more_in_second}. {verdict} ({p})."
    )


def as_markdown(page: Page) -> str:
    def block(each: str | Table | Notes) -> str:
        if isinstance(each, Table):
            return markup.table(each.head, ([markup.inline(cell) for cell in row] for row in each.rows))
        if isinstance(each, Notes):
            style = markup.code if each.are_commands else markup.inline
            items = (f"{markup.inline(name)}: {style(text)}" for name, text in each.items)
            return markup.document(f"{each.title}:", markup.bullets(items))
        return markup.document(*map(markup.inline, each.split("\n")))

    return markup.document(f"# {markup.inline(page.title)}", *map(block, page.blocks)) + "\n"
