"""The screen of `/findings`: triage of the project's flaws, and of this session's leads, by keyboard."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Literal

from textual import events

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Agreement, Citation, Ruling
from locac_tui.core.flaw import Flaw
from locac_tui.core.places import written_at, written_places
from locac_tui.core.state import label_number
from locac_tui.core.text import listing
from locac_tui.findings.masking import masked
from locac_tui.service.names import names_by_id
from locac_tui.sessions.source import Place
from locac_tui.sessions.triage import FindingForm
from locac_tui.system.collector import collector_paused
from locac_tui.ui.code.commands import visit_one_of, visit_written
from locac_tui.ui.code.links import clicked_text
from locac_tui.ui.confirmation import confirm
from locac_tui.ui.editor import open_in_editor
from locac_tui.ui.finding_forms import FindingEditor, ReasonQuestion
from locac_tui.ui.findings.items import ORDERS, SIGNED, Item, flaw_item, in_order, lead_item
from locac_tui.ui.findings.preview import flaw_lines, lead_lines
from locac_tui.ui.render.labels import severity_word
from locac_tui.ui.render.lines import BLANK, WARNING, Line, joined, padded, paragraph, word
from locac_tui.ui.render.rows import text_of
from locac_tui.ui.render.safe import one_line_content
from locac_tui.ui.shell import Shell
from locac_tui.ui.widgets.dialog import Key
from locac_tui.ui.widgets.picker import Action, Picker
from locac_tui.ui.widgets.questions import Reader
from locac_tui.ui.widgets.sheet import ListRow, PaneText

Wish = Literal["jump", "fork", "challenge", "fix"]
_ROOMY = 30  # rows; with fewer, the list, the keys and the code would push the description out of sight
_MAIN_KEYS = ("c", "r", "g", "l")
_WIDE_ROW = 90  # columns, from which a row has room for the proof beside a person's verdict
_NAMED = 8  # the most items that a question lists
_UNWRAPPED = 500  # columns, at which no path is broken
_TICK_SECONDS = 0.5


class _WholeFinding(Reader):
    """Returns something if the auditor wants to see the code. `clicked` then has the place, if they chose one."""

    def __init__(self, title: str, text: PaneText) -> None:
        super().__init__(title, text, [Key("g", "go to the code"), Key("escape", "back")])
        self.clicked: Sequence[str] = ()

    async def press(self, key: str) -> bool:
        if key == "g":
            self.answer(key)
        return key == "g" or await super().press(key)

    def on_click(self, event: events.Click) -> None:
        if place := written_at(*clicked_text(self, event)):
            self.clicked = place.readings
            self.answer("g")


class FindingsScreen(Picker[Item]):
    """Returns an item if the main screen must act on it; `wish` says how."""

    choose = "step"
    when_empty = "No flaws here. `a` adds one of your own."
    beside = letter_keys = True
    beside_from = 190  # Below that, the rows need the whole width.

    def __init__(self, shell: Shell, start: str = "") -> None:
        super().__init__("Flaws")
        self.wish: Wish = "jump"
        self._shell = shell
        project = shell.project
        session = shell.session
        self._clicked: Sequence[str] = ()  # the readings of a place that the next `g` goes to
        self._project = project
        self._session = session
        self._register = project.register
        self._start = start
        self._wanted = start  # The next listing unfolds the low flaws if this is among them.
        self._all: dict[str, Item] = {}
        self._ids: dict[str, str] = {}  # the flaw of each of the session's labels
        self._agreed: dict[str, Agreement] = {}
        self._version: object = None
        self._selected: set[str] = set()
        self._order = "severity"
        self._previewed = ""
        self._branch_only = False
        self._shows_low = False
        self._id_width = 0
        # With these set now, the first layout is the right one.
        self._panes.set_class(self.app.size.width >= self.beside_from, "beside")
        self._show_keys()

    async def on_mount(self) -> None:
        self.set_interval(_TICK_SECONDS, self._tick)

    def on_resize(self) -> None:
        self._show_keys()

    def most_rows(self) -> int:
        return super().most_rows() if self._is_roomy else self.size.height // 4

    async def matching(self, query: str) -> Sequence[Item]:
        if (version := await self._version_now()) != self._version:
            with collector_paused():
                await self._load()
            self._version = version
        folded = self._foldable()
        if self._id_of(self._wanted) in folded:
            self._shows_low = True
        self._wanted = ""
        self._show_title()
        self._show_keys()
        items = self._in_scope()
        if query:
            items = [each for each in items if each.matches(query)]
        elif not self._shows_low:
            items = [each for each in items if each.id not in folded]
        return await asyncio.to_thread(in_order, items, self._order)

    def opens_on(self, items: Sequence[Item], query: str) -> int:
        wanted = self._id_of(query.upper() or self._start)
        return next((at for at, item in enumerate(items) if item.id == wanted), 0)

    def row(self, item: Item, width: int) -> ListRow:
        left = [
            *([("◆ " if item.id in self._selected else "  ", f"bold {WARNING}")] if self._selected else []),
            *padded([word(item.id, "bold")], max(self._id_width, len(item.id)) + 1),
            *severity_word(item.severity, 9),
            *padded(item.standing_mark, 11),
            word(item.title, "dim strike" if item.is_set_aside else ""),
        ]
        right: list[Line] = [[(mark, WARNING)] for mark in item.marks]
        if item.signed and width >= _WIDE_ROW:
            right.append([(item.proof, "dim")])
        right.append([(self._times_found(item), "bold")])
        right.append([word(item.place_within(width // 4), "dim")])
        return ListRow(left, joined(right, " "))

    def _times_found(self, item: Item) -> str:
        agreed = self._agreed.get(item.id)
        if agreed and agreed.of > 1:
            return f"{agreed.found} of {agreed.of}"
        if item.flaw and len(item.flaw.found_by) > 1:
            return f"×{len(item.flaw.found_by)}"
        return ""

    async def preview(self, item: Item) -> PaneText:
        subject = item.subject
        context = 3 if self._is_roomy else 1
        if isinstance(subject, Flaw):
            sessions = {remark.session for each in subject.sightings for remark in each.remarks}
            names = await names_by_id(self._project, sessions)
            places = await self._register.places([subject], context)
            agreed = self._agreed[item.id].in_words if item.id in self._agreed else ""
            return partial(flaw_lines, subject, names, places, words_first=not self._is_roomy, agreed=agreed)
        state = self._session.expected_state
        own = await self._citation(item)
        evidence = state.evidence.get(item.id, [])
        verdicts = state.verdicts.get(item.id, [])
        cited = [each for each in (own, *(each.citation for each in evidence)) if each]
        return lead_lines(subject, own, evidence, verdicts, await self._session.triage.places(cited, context))

    async def chosen(self, item: Item) -> None:
        await self._leave_for("jump")

    def actions(self) -> Mapping[Key, Action]:
        actions: dict[Key, Action] = {
            Key("c", "confirm"): partial(self._judge, "confirmed"),
            Key("r", "refute"): partial(self._judge, "refuted"),
            Key("u", "unproven"): partial(self._judge, "unproven"),
            Key("d", "fixed"): partial(self._judge, "fixed"),
            Key("w", "accept"): partial(self._judge, "accepted"),
            Key("z", "reopen"): partial(self._judge, "open"),
            Key("t", "take the proposal"): self._uphold,
            Key("space", "select"): self._select,
            Key("asterisk", "none" if self._selected else "all", "*"): self._select_all,
            Key("m", "merge"): self._merge,
            Key("p", "split"): self._split,
            Key("v", "read"): self._read,
            Key("e", "edit"): self._edit,
            Key("a", "add"): self._add,
            Key("x", "challenge"): partial(self._leave_for, "challenge"),
            Key("ctrl+f", "fix it"): partial(self._leave_for, "fix"),
            Key("f", "fork before it"): partial(self._leave_for, "fork"),
            Key("g", "code"): self._go_to_code,
            Key("o", "open"): self._open,
            Key("y", "copy"): self._copy,
            Key("s", f"sort: {self._order}"): self._sort,
            Key("b", "the project" if self._branch_only else "this session"): self._toggle_scope,
        }
        if low := len(self._foldable()):
            actions[Key("l", "fold low" if self._shows_low else f"show {low:,} low")] = self._toggle_low
        return {key._replace(rare=key.key not in _MAIN_KEYS): action for key, action in actions.items()}

    @property
    def _is_roomy(self) -> bool:
        return self.app.size.height >= _ROOMY

    def _id_of(self, label: str) -> str:
        return self._ids.get(label, label)

    def _in_scope(self) -> list[Item]:
        return [each for each in self._all.values() if each.is_here or not self._branch_only]

    def _foldable(self) -> set[str]:
        """The low flaws, if there is a worse one that counts."""
        flaws = [each for each in self._in_scope() if each.flaw]
        if all(each.is_low or each.is_set_aside for each in flaws):
            return set()
        return {each.id for each in flaws if each.is_low}

    async def _version_now(self) -> object:
        """The session's part covers what the register does not hold: leads, and what waits in the inbox."""
        state = self._session.state
        said = sum(map(len, state.verdicts.values())) + sum(map(len, state.evidence.values()))
        await self._register.look()
        return self._register.version, said, len(self._session.inbox), tuple(state.refused_at.values())

    async def _load(self) -> None:
        leads = await self._session.triage.leads()
        waiting = await self._session.triage.waiting_flaws()
        own = await self._session.flaws()
        agreements = await self._project.scans.agreements(self._session, own)
        self._agreed = {id: each for id, each in agreements.items() if each.of}
        here = {flaw.id for flaw in [*own, *waiting]}
        items = [
            flaw_item(flaw, is_here=flaw.id in here) for flaw in [*await self._register.flaws(), *waiting]
        ]
        state = self._session.expected_state
        items += [lead_item(lead, state.verdict_on(lead.label)) for lead in leads]
        self._all = {each.id: each for each in items}
        self._ids = {label: flaw.id for label, flaw in (await self._session.flaws_by_label()).items()}
        self._selected &= self._all.keys()
        self._id_width = max((len(id) for id in self._all), default=0)

    async def _tick(self) -> None:
        """Take in what a run or another terminal has written."""
        with suppress(LocacError):  # the list keeps what it last read
            if self.is_active and not self.is_acting and await self._version_now() != self._version:
                await self._tell_sessions()
                await self._stay_on(self.current.id if self.current else None)

    async def _tell_sessions(self) -> None:
        for session in {self._session, *self._project.running}:
            await session.catch_up_with_register()

    async def _show_preview(self) -> None:
        """The same item, read again, stays scrolled as it was."""
        id = self.current.id if self.current else ""
        top = self._preview.top
        await super()._show_preview()
        if top and id == self._previewed:
            self._preview.move(top)
        self._previewed = id

    def _show_title(self) -> None:
        waiting = sum(each.awaits_verdict and not each.is_lead for each in self._in_scope())
        parts = [
            f"Flaws of {'this session' if self._branch_only else 'the project'}",
            f"{waiting:,} unjudged",
            f"{len(self._selected):,} selected" if self._selected else f"{SIGNED} is the auditor's word",
        ]
        self.box.border_title = one_line_content(" · ".join(parts), "bold")

    def _finding(self) -> tuple[Item, Flaw]:
        if (item := self.current) is None or item.flaw is None:
            raise LocacError("That needs a flaw. A lead becomes one when it is confirmed.")
        return item, item.flaw

    def _targets(self) -> list[Item]:
        """The selected items, even those that the filter hides; or else the highlighted one."""
        if self._selected:
            return in_order((self._all[id] for id in self._selected), self._order)
        return [self.current] if self.current else []

    async def _citation(self, item: Item) -> Citation | None:
        if isinstance(item.subject, Flaw):
            return item.subject.finding.citation
        with suppress(LocacError):
            return await self._session.triage.own_citation(item.subject)
        return None

    async def _leave_for(self, wish: Wish) -> None:
        self.wish = wish
        self.answer(self._finding()[0])

    async def _judge(self, ruling: Ruling) -> None:
        if not (items := self._targets()):
            return
        ids = [each.id for each in items]
        if ruling == "confirmed" and len(items) == 1 and await self._citation(items[0]) is None:
            raise LocacError(f"{ids[0]} names no line that the target has now. `a` adds a flaw of your own.")
        title = f"Why is {ids[0]} {ruling}?" if len(ids) == 1 else f"Why are these {len(ids):,} {ruling}?"
        following = self._next_unjudged(set(ids))
        seen = {each.id: len(each.subject.verdicts) for each in items if isinstance(each.subject, Flaw)}
        if await ReasonQuestion(
            title, _summaries(items), partial(self._session.triage.judge, ids, ruling)
        ).ask(self.app):
            await self._after_change(following or ids[0])
            flaws = (
                each.subject for each in self.items if isinstance(each.subject, Flaw) and each.id in seen
            )
            if overruled := [each.id for each in flaws if len(each.verdicts) > seen[each.id] + 1]:
                self.notify(
                    f"{listing(overruled)} got another verdict while you typed. Yours stands; the history has both.",
                    severity="warning",
                )

    async def _uphold(self) -> None:
        """Renew a verdict that has lapsed, or accept one that a model or a file proposes."""
        if ids := [each.id for each in self._targets()]:
            following = self._next_unjudged(set(ids))
            await self._session.triage.uphold(ids)
            await self._after_change(following or ids[0])

    def _next_unjudged(self, judged: set[str]) -> str:
        """After the last of those just judged, and then round from the top. Flaws and leads each keep their turn."""
        at = max((at for at, each in enumerate(self.items) if each.id in judged), default=-1)
        among_leads = at >= 0 and self.items[at].is_lead
        waiting = [
            each
            for each in (*self.items[at + 1 :], *self.items[: at + 1])
            if each.awaits_verdict and each.id not in judged
        ]
        return min(waiting, key=lambda each: each.is_lead != among_leads).id if waiting else ""

    async def _select(self) -> None:
        if item := self.current:
            self._selected ^= {item.id}
            self._show_title()
            await self.move(1)

    async def _select_all(self) -> None:
        self._selected = set() if self._selected else {each.id for each in self.items}
        self._show_title()
        self.redraw()

    async def _merge(self) -> None:
        items = sorted(self._targets(), key=lambda each: label_number(each.id))
        if len(items) < 2 or not all(isinstance(each.subject, Flaw) for each in items):
            raise LocacError("Select two or more flaws with Space, and no lead. Then `m` merges them.")
        kept, *others = (each.id for each in items)
        text = [
            *_summaries(items),
            BLANK,
            *paragraph(f"They keep the oldest id, {kept}. `p` parts them again."),
        ]
        if await confirm(self.app, f"Merge {listing(others, 5)} into {kept}?", text, "merge", "keep apart"):
            await self._project.merge(others, kept)
            await self._after_change(kept)

    async def _split(self) -> None:
        item, _ = self._finding()
        text = "Its merges are undone. If it has none, reports that differ in quote or weakness get ids of their own."
        if await confirm(
            self.app, f"Split {item.id}?", [item.summary, BLANK, *paragraph(text)], "split", "keep"
        ):
            self.notify(
                f"Split into {listing([part.id for part in await self._project.split(item.id)], 10)}.",
                markup=False,
            )
            await self._after_change(item.id)

    async def _read(self) -> None:
        if item := self.current:
            reader = _WholeFinding(item.id, await self.preview(item))
            if await reader.ask(self.app):
                self._clicked = reader.clicked
                await self._go_to_code()

    async def on_click(self, event: events.Click) -> None:
        if place := written_at(*clicked_text(self, event)):
            self._clicked = place.readings
            await self.press("g")

    async def _go_to_code(self) -> None:
        clicked = self._clicked
        self._clicked = ()
        if (item := self.current) is None:
            return
        if clicked:
            has_asked = await visit_written(self._shell, [clicked])
        elif places := await self._places_of(item):
            has_asked = await visit_one_of(self._shell, f"Places of {item.id}", places)
        else:
            raise LocacError(f"{item.id} names no file that the target has now.")
        if has_asked:
            self.answer(None)

    async def _places_of(self, item: Item) -> dict[Place, str]:
        """Its citations as they stand today, and then each place that its words name."""
        source = self._project.source
        evidence = item.flaw.evidence if item.flaw else self._session.expected_state.evidence.get(item.id, [])
        own = await self._citation(item)
        cited = {own: item.title} if own else {}
        for each in evidence:
            if each.citation and not each.withdrawn:
                cited.setdefault(
                    each.citation, f"evidence {'against' if each.against else 'for'}: {each.note}"
                )
        places: dict[Place, str] = {}
        for citation, found in (await self._session.triage.places(cited, 0)).items():
            if not citation.revision and source.has((now := found.citation).path):
                about = cited[citation]
                if found.state == "stale":
                    about = f"changed: {about}"
                places.setdefault(Place(now.path, now.start_line, now.end_line), about)
        shown = await self.preview(item)
        text = "\n".join(map(text_of, shown(_UNWRAPPED) if callable(shown) else shown))
        recorded = {(each.path, each.start_line) for each in cited}
        for place in await source.places(each.readings for each in written_places(text)):
            if place[:2] not in recorded:
                places.setdefault(place, "")
        return places

    async def _edit(self) -> None:
        item, flaw = self._finding()
        save = partial(self._session.triage.save, editing=flaw.finding)
        if await FindingEditor(f"Edit {item.id}", FindingForm.of(flaw.finding), save).ask(self.app):
            await self._tell_sessions()
            await self._stay_on(item.id)

    async def _add(self) -> None:
        save = self._session.triage.save
        await self._stay_on(await FindingEditor("Add a flaw of your own", FindingForm(), save).ask(self.app))

    async def _open(self) -> None:
        if (item := self.current) is not None:
            if (citation := await self._citation(item)) is None:
                raise LocacError(f"{item.id} names no line of the target, so there is nothing to open.")
            await open_in_editor(self.app, self._project.absolute(citation.path), citation.start_line)
            await self._stay_on(item.id)

    async def _copy(self) -> None:
        from locac_tui.reports.markdown import finding_markdown

        item, flaw = self._finding()
        self.app.copy_to_clipboard(finding_markdown(*masked((flaw, await self._register.places([flaw])))))
        self.notify(
            f"Copied {item.id} as Markdown. If your terminal ignores that, use /export.", markup=False
        )

    async def _sort(self) -> None:
        orders = list(ORDERS)
        self._order = orders[(orders.index(self._order) + 1) % len(orders)]
        await self._stay_on(self.current.id if self.current else None)

    async def _toggle_scope(self) -> None:
        self._branch_only = not self._branch_only
        await self._stay_on(self.current.id if self.current else None)

    async def _toggle_low(self) -> None:
        self._shows_low = not self._shows_low
        current = self.current
        await self.reload(lambda item: current is not None and item.id == current.id)

    async def _after_change(self, id: str) -> None:
        self._selected = set()
        await self._tell_sessions()
        await self._stay_on(id)

    async def _stay_on(self, label: str | None) -> None:
        self._wanted = label or ""
        await self.reload(lambda item: item.id == self._id_of(label or ""))


def _summaries(items: Sequence[Item]) -> list[Line]:
    more = len(items) - _NAMED
    return [
        *(each.summary for each in items[:_NAMED]),
        *([[(f"and {more:,} more", "dim")]] if more > 0 else []),
    ]
