"""The screen of `/findings`: triage of findings and leads by keyboard."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal

from locac_tui.domain.choices import SEVERITIES
from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Citation, Lead, Ruling
from locac_tui.domain.state import SET_ASIDE, Case, label_number
from locac_tui.reports.markdown import finding_markdown
from locac_tui.service.project import Project
from locac_tui.service.session import Session
from locac_tui.service.triage import FindingForm
from locac_tui.ui.editor import open_in_editor
from locac_tui.ui.findings.form import FindingEditor
from locac_tui.ui.findings.preview import case_lines, lead_lines
from locac_tui.ui.render.labels import severity_word, status_word
from locac_tui.ui.render.lines import padded, word
from locac_tui.ui.widgets.dialog import Key
from locac_tui.ui.widgets.picker import Action, Picker, matches_filter
from locac_tui.ui.widgets.questions import TextQuestion
from locac_tui.ui.widgets.sheet import ListRow, PaneText

FindingItem = Case | Lead
Wish = Literal["jump", "fork", "challenge"]
_STATUSES = ("open", "unchecked", "unproven", "confirmed", "accepted", "fixed", "duplicate", "refuted")
_ORDERS = ("severity", "status", "place", "label")
_ROOMY = 30  # rows; with fewer, the code around a citation would push the cited line out of sight


class FindingsScreen(Picker[FindingItem]):
    """Returns a finding if the main screen must act on it; `wish` says how."""

    choose = "go to its step"
    when_empty = "No findings here. `a` adds one of your own."
    beside = letter_keys = True

    def __init__(self, project: Project, session: Session, start: str = "") -> None:
        super().__init__("Findings")
        self.wish: Wish = "jump"
        self._project, self._session, self._start = project, session, start.upper()
        self._state = session.expected_state
        self._leads: list[Lead] | None = None
        self._order = 0

    async def matching(self, query: str) -> Sequence[FindingItem]:
        self._state = self._session.expected_state
        if self._leads is None:
            self._leads = await self._session.triage.leads()
        return await asyncio.to_thread(self._listed_for, query, [*self._state.cases(), *self._leads])

    def opens_on(self, items: Sequence[FindingItem], query: str) -> int:
        wanted = query.upper() or self._start
        return next((at for at, item in enumerate(items) if _label(item) == wanted), 0) if wanted else 0

    def row(self, item: FindingItem, width: int) -> ListRow:
        label, severity, status, title, place = self._columns(item)
        left = [
            *padded([word(label, "bold")], max(4, len(label) + 1)),
            *severity_word(severity, 9),
            *padded([status_word(status)], 10),
        ]
        shown = word(title, "dim strike" if status in SET_ASIDE else "")
        return ListRow([*left, shown], [word(place.rpartition("/")[2], "dim", 30)] if width > 70 else ())

    async def preview(self, item: FindingItem) -> PaneText:
        context = 3 if self.app.size.height >= _ROOMY else 1
        if isinstance(item, Case):
            return partial(case_lines, item, await self._session.triage.places(item.citations, context))
        evidence = self._state.evidence.get(item.label, [])
        verdicts = self._state.verdicts.get(item.label, [])
        own = await self._citation(item)
        cited = [each for each in (own, *(each.citation for each in evidence)) if each]
        places = await self._session.triage.places(cited, context)
        return lead_lines(item, own, evidence, verdicts, places)

    async def chosen(self, item: FindingItem) -> None:
        await self._leave_for("jump")

    def actions(self) -> Mapping[Key, Action]:
        return {
            Key("c", "confirm"): partial(self._judge, "confirmed"),
            Key("r", "refute"): partial(self._judge, "refuted"),
            Key("u", "unproven"): partial(self._judge, "unproven"),
            Key("e", "edit"): self._edit,
            Key("a", "add"): self._add,
            Key("x", "challenge"): partial(self._leave_for, "challenge"),
            Key("f", "fork before it"): partial(self._leave_for, "fork"),
            Key("o", "open"): self._open,
            Key("y", "copy"): self._copy,
            Key("s", f"sort: {_ORDERS[self._order]}"): self._sort,
        }

    def _columns(self, item: FindingItem) -> tuple[str, str, str, str, str]:
        if isinstance(item, Case):
            finding = item.finding
            return finding.label, finding.severity, item.status, finding.title, finding.citation.place
        verdict = self._state.verdict_on(item.label)
        place = f"{item.path}:{item.start_line}"
        return item.label, item.severity, verdict.ruling if verdict else "unchecked", item.message, place

    def _listed_for(self, query: str, items: list[FindingItem]) -> list[FindingItem]:
        """Findings come before leads in every order."""
        orders: dict[str, Callable[[tuple[str, ...]], Any]] = {
            "severity": lambda columns: (columns[2] in SET_ASIDE, SEVERITIES.index(columns[1])),
            "status": lambda columns: _STATUSES.index(columns[2]),
            "place": lambda columns: (columns[4].rpartition(":")[0], len(columns[4]), columns[4]),
            "label": lambda columns: 0,
        }
        order, rows = orders[_ORDERS[self._order]], []
        for item in items:
            columns = self._columns(item)
            if not query or matches_filter(
                query, *columns, item.finding.cwe if isinstance(item, Case) else f"{item.cwe} {item.rule}"
            ):
                rows.append(((columns[0][0], order(columns), label_number(columns[0])), item))
        return [item for _, item in sorted(rows, key=lambda row: row[0])]

    def _case(self) -> Case:
        if not isinstance(item := self.current, Case):
            raise LocacError("That needs a finding. A lead becomes one when it is confirmed.")
        return item

    async def _citation(self, item: FindingItem) -> Citation | None:
        with suppress(LocacError):
            return await self._session.triage.own_citation(item.finding if isinstance(item, Case) else item)
        return None

    async def _leave_for(self, wish: Wish) -> None:
        self.wish = wish
        self.answer(self._case())

    async def _judge(self, ruling: Ruling) -> None:
        if (item := self.current) is None:
            return
        label, _, _, title, _ = self._columns(item)
        if ruling == "confirmed" and await self._citation(item) is None:
            raise LocacError(
                f"{label} names no line that the target has now. `a` adds a finding of your own."
            )
        if reason := await TextQuestion(f"Why is {label} {ruling}?", [[word(title)]]).ask(self.app):
            await self._session.triage.judge(label, ruling, reason)
            await self._stay_on(label)

    async def _edit(self) -> None:
        finding = self._case().finding
        save = partial(self._session.triage.save, editing=finding)
        await self._stay_on(
            await FindingEditor(f"Edit {finding.label}", FindingForm.of(finding), save).ask(self.app)
        )

    async def _add(self) -> None:
        save = self._session.triage.save
        await self._stay_on(
            await FindingEditor("Add a finding of your own", FindingForm(), save).ask(self.app)
        )

    async def _open(self) -> None:
        if (item := self.current) is not None:
            if (citation := await self._citation(item)) is None:
                raise LocacError(f"{_label(item)} names no line of the target, so there is nothing to open.")
            await open_in_editor(self.app, self._project.absolute(citation.path), citation.start_line)
            await self.reload()

    async def _copy(self) -> None:
        case = self._case()
        self.app.copy_to_clipboard(finding_markdown(case, await self._session.triage.places(case.citations)))
        self.notify(
            f"Copied {case.finding.label} as Markdown. If your terminal ignores that, use /export.",
            markup=False,
        )

    async def _sort(self) -> None:
        self._order = (self._order + 1) % len(_ORDERS)
        await self._stay_on(_label(self.current) if self.current else None)

    async def _stay_on(self, label: str | None) -> None:
        await self.reload(lambda item: _label(item) == label)


def _label(item: FindingItem) -> str:
    return item.finding.label if isinstance(item, Case) else item.label
