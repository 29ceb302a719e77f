"""The list that the auditor goes down after a re-test, with each flaw's code before and after."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import replace
from textual import events

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Citation, RetestOutcome, Verdict
from locac_tui.core.flaw import Flaw
from locac_tui.core.opinions import Voice
from locac_tui.findings.deciding import edit, judge
from locac_tui.findings.last_checks import is_proposal, last_checked_commit, outcome_in_words
from locac_tui.findings.retests import RULINGS, reasons_to_retest, then_and_now
from locac_tui.findings.wording import attribution, why_it_counts
from locac_tui.service.project import Project
from locac_tui.sessions.triage import Triage
from locac_tui.ui.render.labels import severity_word
from locac_tui.ui.render.lines import ACCENT, BAD, BLANK, GOOD, WARNING, Line, joined, paragraph, word
from locac_tui.ui.retest.before_and_after import before_and_after
from locac_tui.ui.widgets.dialog import Key
from locac_tui.ui.widgets.picker import Action, Picker, matches_filter
from locac_tui.ui.widgets.questions import TextQuestion
from locac_tui.ui.widgets.sheet import ListRow, PaneText

_TICK_SECONDS = 0.5
_STYLES = {"fixed": GOOD, "partly fixed": WARNING, "still there": BAD, "cannot tell": WARNING}


class ProposalsScreen(Picker[Flaw]):
    choose = "read"
    letter_keys = True
    when_empty = "No flaw matches. Only those that count or were re-tested are listed."

    def __init__(self, project: Project, triage: Triage) -> None:
        super().__init__("Re-test: proposals")
        self._register = project.register
        self._triage = triage
        self._order: dict[str, int] = {}  # A row keeps its place once it is decided.
        self._reasons: dict[str, list[str]] = {}
        self._retests: dict[str, Verdict | None] | None = None  # As they were last listed.
        self._decided_at = 0.0  # When the last decision moved the cursor on, by the clock of key events.

    async def on_mount(self) -> None:
        self.set_interval(_TICK_SECONDS, self._tick)

    async def take_key(self, event: events.Key) -> bool:
        is_accepting = event.key == "a" and self.focused is None
        if is_accepting and await self._is_free() and event.time < self._decided_at:
            # It was typed while the row above was on screen, so it must not sign this one.
            self.notify("That `a` came before the next proposal was shown, so it accepted nothing.")
            return True
        return await super().take_key(event)

    async def _tick(self) -> None:
        """Take in the answers of workers that are still running."""
        with suppress(LocacError):  # The list keeps what it last read.
            if self.is_active and not self.is_acting and _retests_of(await self._flaws()) != self._retests:
                await self.reload()

    async def _flaws(self) -> list[Flaw]:
        return [flaw for flaw in await self._register.flaws() if flaw.counts or flaw.last_retest]

    async def matching(self, query: str) -> Sequence[Flaw]:
        flaws = await self._flaws()
        if _retests_of(flaws) != self._retests:
            self._retests = _retests_of(flaws)
            self._reasons = await reasons_to_retest(self._register.code, [f for f in flaws if f.counts])
        for flaw in sorted(flaws, key=lambda flaw: not _awaits_auditor(flaw)):
            self._order.setdefault(flaw.id, len(self._order))
        flaws.sort(key=lambda flaw: self._order[flaw.id])
        return [
            flaw
            for flaw in flaws
            if matches_filter(query, flaw.id, flaw.finding.title, flaw.finding.citation.path, _outcome(flaw))
        ]

    def most_rows(self) -> int:
        return max((self.size.height - 6) // 4, 3)

    def row(self, item: Flaw, width: int) -> ListRow:
        mark = ("? ", ACCENT) if _awaits_auditor(item) else ("  ", "")
        finding = item.finding
        left = joined([[word(item.id, "bold")], severity_word(finding.severity), [word(finding.title)]], " ")
        retest = item.last_retest
        style = _STYLES[retest.retest] if retest else "dim"
        state = [[word(_outcome(item), WARNING if _is_reopened(item) else style)]]
        if dismissal := _lapsed_dismissal(item):
            state.append([(f"was {dismissal.ruling}", WARNING)])
        if item.id in self._reasons:
            state.append([("due", WARNING)])
        state.append([word(last_checked_commit(item)[:8], "dim")])
        return ListRow([mark, *left], joined(state))

    async def preview(self, item: Flaw) -> PaneText:
        pairs = await then_and_now(self._register.code, item)
        head = self._head_of(item)

        def lines(width: int) -> list[Line]:
            rows = [*head]
            for pair in pairs:
                rows += [*before_and_after(pair, width), BLANK]
            return [*rows, *paragraph(item.finding.description)]

        return lines

    def _head_of(self, flaw: Flaw) -> list[Line]:
        lines: list[Line] = []
        if changes := self._reasons.get(flaw.id):
            lines.append([word(f"Due: {'; '.join(changes)}.", WARNING)])
        elif flaw.last_retest is None:
            lines.append([("Its code is as it was when it was found, so it is not due.", "dim")])
        if _lapsed_dismissal(flaw):
            lines.append([word(why_it_counts(flaw), WARNING)])
        if retest := flaw.last_retest:
            said = f"{outcome_in_words(retest).capitalize()} ({attribution(retest)}): "
            lines.append([(word(said, "bold")[0] + " ", "bold"), word(retest.reason, limit=8_000)])
        return lines

    async def chosen(self, item: Flaw) -> None:
        self.turn_preview(1)

    def actions(self) -> Mapping[Key, Action]:
        return {
            Key("a", "accept"): self._accept,
            Key("f", "fixed"): partial(self._overrule, "fixed"),
            Key("p", "partly"): partial(self._overrule, "partly fixed"),
            Key("s", "still there"): partial(self._overrule, "still there"),
        }

    async def _accept(self) -> None:
        if self.current is None:
            return
        flaw = await self._register.flaw(self.current.id)
        retest = flaw.last_retest
        if retest is None or not retest.retest or not _awaits_auditor(flaw):
            raise LocacError(f"{flaw.id} has no proposal to accept. f, p or s gives your own word.")
        if retest != self.current.last_retest:
            await self.reload()
            raise LocacError(f"The proposal on {flaw.id} has only just come. Read it first.")
        if retest.retest != "fixed" and (dismissal := _lapsed_dismissal(flaw)):
            raise LocacError(
                f"{flaw.id} was {dismissal.ruling}, and a re-test does not judge that afresh. "
                "t in /findings renews it; s confirms the flaw."
            )
        if retest.retest == "cannot tell":
            raise LocacError(f"The model could not tell what became of {flaw.id}. f, p or s gives your word.")
        if changes := (await reasons_to_retest(self._register.code, [flaw])).get(flaw.id):
            raise LocacError(f"That proposal is out of date: {changes[0]}. /retest checks {flaw.id} again.")
        await self._decide(flaw, retest.retest, retest.reason)

    async def _overrule(self, outcome: RetestOutcome) -> None:
        if self.current is not None:
            await self._decide(await self._register.flaw(self.current.id), outcome)

    async def _decide(self, flaw: Flaw, outcome: RetestOutcome, models_reason: str = "") -> None:
        """Ask for what is lacking. Nothing is stored unless each question is answered."""
        cited = flaw.finding.citation
        place: Citation | None = cited
        if flaw.is_gone and outcome != "fixed":
            place = await self._ask_for_place(flaw)
        if place is None:
            return
        given = models_reason or await TextQuestion(f"{flaw.id} is {outcome}. Why?").ask(self.app)
        if given is None:
            return
        flaw = await self._register.flaw(flaw.id)
        if place != cited:  # The place comes first, so that the verdict is given on the code that is there.
            await edit(self._register, flaw, replace(flaw.finding, citation=place))
            flaw = await self._register.flaw(flaw.id)
        accepts_model = bool(models_reason)
        await judge(
            self._register, [flaw], RULINGS[outcome], given, retest=outcome, accepts_model=accepts_model
        )
        await self.reload()
        await self.move(1)
        self._decided_at = time.monotonic()

    async def _ask_for_place(self, flaw: Flaw) -> Citation | None:
        """Return the old place if the auditor does not know the new one, and None if they cancel."""
        old = flaw.finding.citation
        advice = paragraph(
            f"The lines that it cited at {old.place} are gone. Give path:line or path:first-last, "
            "or leave it empty if you do not know.",
            "dim",
        )
        text = advice
        typed: str | None = ""
        while True:
            question = TextQuestion(f"Where is {flaw.id} now?", text, typed or "", required=False)
            typed = await question.ask(self.app)
            if typed is None:
                return None
            if not typed:
                return old
            try:
                return await self._triage.cite(typed)
            except LocacError as error:
                text = [*advice, *paragraph(f"✗ {error}", BAD)]


def _retests_of(flaws: Sequence[Flaw]) -> dict[str, Verdict | None]:
    return {flaw.id: flaw.last_retest for flaw in flaws}


def _lapsed_dismissal(flaw: Flaw) -> Verdict | None:
    """A person's verdict that the flaw is not real, or is a risk worth taking, on code that has changed since."""
    if not flaw.counts or flaw.unheeded is None:
        return None
    opinion = flaw.unheeded.opinion
    if opinion.voice == Voice.PERSON and opinion.ruling in ("refuted", "accepted"):
        return opinion.verdict
    return None


def _awaits_auditor(flaw: Flaw) -> bool:
    retest = flaw.last_retest
    return flaw.counts and retest is not None and is_proposal(retest)


def _is_reopened(flaw: Flaw) -> bool:
    """Whether the last word on it is a fix that no longer holds."""
    retest = flaw.last_retest
    return flaw.counts and retest is not None and retest.retest == "fixed" and not is_proposal(retest)


def _outcome(flaw: Flaw) -> str:
    if _is_reopened(flaw):
        return "reopened"
    if retest := flaw.last_retest:
        return outcome_in_words(retest)
    return "not re-tested"
