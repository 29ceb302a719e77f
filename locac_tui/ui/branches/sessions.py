"""The pickers of `/resume` and `/tree`: the same sessions, by time or under their parents."""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import Generic, TypeVar

from textual.containers import Vertical
from textual.widget import Widget

from locac_tui.core.clock import age, local
from locac_tui.core.errors import LocacError
from locac_tui.core.flaw import Flaw
from locac_tui.core.session import START, Overview, SessionInfo, boundary_name, refuse_to_delete_parent
from locac_tui.core.text import listing, one_line, plural
from locac_tui.core.updates import Update
from locac_tui.core.usage import cost, dollars
from locac_tui.service.names import names_its_step
from locac_tui.sessions.session import Session
from locac_tui.sessions.tree import Branch, as_tree, with_workers_folded
from locac_tui.sessions.view import SessionView
from locac_tui.system.collector import collector_paused
from locac_tui.ui.branches.preview import NEW, BranchPreview
from locac_tui.ui.branches.roster import Roster, standing_word
from locac_tui.ui.confirmation import confirm
from locac_tui.ui.render.labels import flaw_row, tally
from locac_tui.ui.render.lines import ACCENT, BLANK, WARNING, Line, joined, padded, paragraph, width_of, word
from locac_tui.ui.render.rows import Styled, shorten
from locac_tui.ui.widgets.dialog import Key
from locac_tui.ui.widgets.picker import Action, Picker, matches_filter
from locac_tui.ui.widgets.questions import TextQuestion
from locac_tui.ui.widgets.sheet import ListRow, PaneText, TextPane

T = TypeVar("T", Overview, Branch)
Compare = Callable[[Sequence[SessionInfo]], Awaitable[SessionInfo | None]]
_TICK_SECONDS = 0.25
_ROOMY = 96  # the width of a row from which its figures are spelled out
_NAME_ROOM = 16  # what the guide lines must leave of a row for its name
_INDENT = 3


class SessionPicker(Picker[T], Generic[T]):
    choose = "resume"
    when_empty = "No session matches."
    beside = True
    beside_from = 150
    previews_the_end = False

    def __init__(self, title: str, roster: Roster, start: str = "") -> None:
        """Open on the session `start`, or else on the newest other than the current one."""
        super().__init__(title)
        self._roster = roster
        self._project = roster.project
        self._start = start
        self._transcript = BranchPreview()
        self._matches: dict[str, str] = {}
        self._loaded = self._settling = False
        self._unsubscribe: Callable[[], object] = lambda: None

    def around_preview(self, text: TextPane) -> Widget:
        return Vertical(text, self._transcript, id="branch")

    def turn_preview(self, pages: int) -> None:
        self._transcript.turn(pages)

    async def on_mount(self) -> None:
        self._unsubscribe = self._project.subscribe(self._hear)
        self.set_interval(_TICK_SECONDS, self._tick)

    def on_unmount(self) -> None:
        self._unsubscribe()

    def _hear(self, update: Update) -> None:
        self._roster.hear(update)
        self._transcript.hear(update)

    async def _tick(self) -> None:
        """A preview that is being read may end first, or a slow one would be started again for ever."""
        if self._loaded and self._roster.is_stale and self.is_active and not self.is_previewing:
            with suppress(LocacError):  # the list keeps what it last read
                if await self._roster.catch_up() and (session := self._highlighted):
                    await self.reload(lambda item: _session(item).id == session.id)
            self.redraw(preview=True)

    def _settle_soon(self) -> None:
        if self._roster.unsettled and not self._settling:
            self._settling = True
            self.run_worker(self._settle, group="statuses")  # type: ignore[arg-type]

    async def _settle(self) -> None:
        """Find the status of the rows on screen, the latest drawn first."""
        try:
            while self._roster.unsettled:
                key, _ = self._roster.unsettled.popitem()
                if overview := self._roster.overviews.get(key):
                    await self._roster.settle(overview.session)
            self.redraw()
        finally:
            self._settling = False

    async def _filtered(self, query: str) -> list[Overview]:
        if not self._loaded:
            with collector_paused():
                await self._roster.load()
            self._loaded = True
        overviews = list(self._roster.overviews.values())
        self._matches = {}
        if query:
            # A fork's stored title repeats those of its ancestors, so it is matched by its name instead.
            roots = [each for each in overviews if not each.session.parent]
            self._matches = await self._project.matching_sessions(roots, query)
            statuses = await self._roster.statuses(query)
            for each in overviews:
                key = each.session.id
                about = (self._roster.names[key], each.first_prompt, statuses[key])
                if matches_filter(query, *about) or key.startswith(query.lower()):
                    self._matches[key] = ""
        return overviews

    def opens_on(self, items: Sequence[T], query: str) -> int:
        ids = (_session(item).id for item in items)
        if query:
            return next((at for at, each in enumerate(ids) if each in self._matches), 0)
        live_id = self._roster.live.info.id
        return next(
            (at for at, each in enumerate(ids) if (each == self._start if self._start else each != live_id)),
            0,
        )

    async def _show_preview(self) -> None:
        shown = self._transcript.source
        session = self._highlighted
        if shown and session is None:
            self._transcript.close()
        await super()._show_preview()
        self._settle_soon()

    async def preview(self, item: T) -> PaneText:
        roster = self._roster
        session = _session(item)
        view = self._transcript.source
        if view is None or view.info.id != session.id or roster.running(session) not in (None, view):
            try:
                view = await roster.view(session)
            except LocacError:
                self._transcript.close()
                raise
            is_running = bool(roster.running(session)) or roster.overviews[session.id].status == "running"
            self._transcript.open(view, self._parting(session), at_end=is_running or self.previews_the_end)
        await roster.settle(session, view if isinstance(view, Session) or not view.held else None)
        self.redraw()
        lines = await self._head(session, view)
        return lambda width: [shorten(line, width * 2 if at == 1 else width) for at, line in enumerate(lines)]

    def _parting(self, session: SessionInfo) -> str:
        if not (session.parent and session.parent in self._roster.names):
            return ""
        parent = f"{session.parent[:8]} {one_line(self._roster.names[session.parent], 60)}"
        if session.profile.delegated and session.boundary == START:
            return f"asked for by {parent}"
        when = "at the start" if session.boundary == START else f"after step {session.boundary}"
        return f"parted {when} from {parent}"

    async def _head(self, session: SessionInfo, view: SessionView) -> list[Line]:
        roster = self._roster
        session = roster.overviews[session.id].session
        standing = roster.standing(session)
        where = ""
        if roster.is_live(session):
            where = "This is the live session."
        elif view.held and not isinstance(view, Session) and session.profile.listed:
            where = "Open in another terminal: it can be read and forked."
        about: Sequence[str] = (session.short_id, session.model, local(session.updated_at), session.origin)
        lines: list[Line] = [
            joined([[word(roster.names[session.id], "bold", 80)], *([word(part, "dim")] for part in about)]),
            joined([[standing_word(standing)], [word(standing.why)], [(where, ACCENT)]]),
        ]
        if match := self._matches.get(session.id):
            lines.append([("Match: ", "bold"), word(match)])
        if not session.profile.listed:
            return lines
        room: int = max(self.size.height // (5 if self.size.width >= self.beside_from else 10) - 1, 1)
        return [
            *lines,
            *_new_findings(await view.flaws_gained(), room),
        ]

    def actions(self) -> Mapping[Key, Action]:
        stop = {Key("ctrl+x", "stop" if self._project.running else ""): self._stop}
        return {
            **stop,
            Key("ctrl+r", "rename", rare=True): self._rename,
            Key("ctrl+d", "delete", rare=True): self._delete,
        }

    @property
    def _highlighted(self) -> SessionInfo | None:
        return None if (item := self.current) is None else _session(item)

    def _mark(self, session: SessionInfo) -> tuple[str, str]:
        return ("● ", f"bold {ACCENT}") if self._roster.is_live(session) else ("  ", "")

    def _label(self, session: SessionInfo) -> Line:
        roster = self._roster
        overview = self._roster.overviews[session.id]
        says_where = not session.parent or session.profile.delegated or names_its_step(overview)
        at = "" if says_where else f"@{boundary_name(session.boundary)} "
        if roster.retries_inherited_step(session):
            at = f"(inherited step) {at}"
        doing = roster.doing.get(session.id, "") if roster.running(session) else ""
        style = "italic" if session.profile.delegated else ""
        name = [(at, ACCENT), word(roster.names[session.id], style)]
        return joined([name, [word(doing or self._matches.get(session.id, ""), "dim italic")]])

    def _figures(self, session: SessionInfo, width: int, *, with_cost: bool = True) -> Line:
        """The status, cost, age and id, in columns."""
        roster = self._roster
        overview = self._roster.overviews[session.id]
        standing = roster.standing(session)
        if not self.is_previewing:  # The preview goes first, or its reads would queue behind these.
            self._settle_soon()
        status: list[Styled] = [standing_word(standing)]
        if standing.status == "running":
            status.append((f" @{max(overview.session.length - 1, 0)}", "dim"))
        spent = cost(overview.spend, self._project.settings.prices)
        when = age(overview.session.updated_at)
        when = f"{when:>9}" if width >= _ROOMY else f"{when.removeprefix('just ').removesuffix(' ago'):>5}"
        price = "≈$?" if spent is None else dollars(spent, short=True) if spent else ""
        return [
            *padded(status, max(14 if self._project.running else 11, width_of(status))),
            (f"{price.rjust(7) if with_cost else ''}{when} {session.short_id}", "dim"),
        ]

    async def _stop(self) -> None:
        if session := self._highlighted:
            # A challenge is work of the session that asked for it.
            asker = None if session.profile.listed else self._roster.overviews.get(session.parent or "")
            at_work = self._roster.overviews[session.id].status == "running"
            if not (running := self._roster.running(asker.session if asker and at_work else session)):
                raise LocacError(
                    "That session runs in another terminal. Stop it there."
                    if at_work
                    else "That session is not running."
                )
            kept: str = "All that is done is kept, and /retry goes on with it later."
            lines: list[Line] = [[word(self._roster.names[running.info.id], "bold")], *paragraph(kept)]
            if await confirm(self.app, "Stop the run?", lines, "stop", "let it run") and running.busy:
                running.stop()

    async def _rename(self) -> None:
        if (session := self._highlighted) is None:
            return
        name = one_line(self._roster.names[session.id])
        if title := await TextQuestion("Rename the session", value=name).ask(self.app):
            writer = self._roster.live if self._roster.is_live(session) else self._roster.running(session)
            await (writer.rename(title) if writer else self._project.rename(session, title))
            self._loaded = False
            await self.reload(lambda item: _session(item).id == session.id)

    async def _delete(self) -> None:
        if (session := self._highlighted) is None:
            return
        roster = self._roster
        if roster.is_live(session):
            raise LocacError("That is the live session. Switch to another before you delete it.")
        if roster.running(session):
            raise LocacError("That session is running. Stop it with ctrl+x before you delete it.")
        session = roster.overviews[session.id].session
        audits = (each.session for each in roster.overviews.values() if not each.session.profile.delegated)
        refuse_to_delete_parent(
            session.id, ((each.id, roster.names[each.id]) for each in audits if each.parent == session.id)
        )
        own = plural(session.length - session.boundary - 1, "step")
        text: str = f"Its own {own}, flaws, challenges and snapshots go with it. This cannot be undone."
        lines: list[Line] = [[word(roster.names[session.id], "bold")], *paragraph(text)]
        flaws: list[Flaw] = await self._project.flaws_lost_with(session)
        if flaws:
            going: str = (
                f"{plural(len(flaws), 'flaw')} would leave the register, be dismissed or be rated lower:"
            )
            lines += [BLANK, *paragraph(going, WARNING), *(flaw_row(flaw) for flaw in flaws)]
        elif session.profile.listed:
            lines += [BLANK, *paragraph("No flaw leaves the register.", "dim")]
        if await confirm(self.app, "Delete this session?", lines, "delete", "keep"):
            await self._project.delete(session)
            self._loaded = False
            await self.reload()


class ResumePicker(SessionPicker[Overview]):
    previews_the_end = True  # which is where resuming goes on

    def __init__(self, roster: Roster, start: str = "", *, to_compare: bool = False) -> None:
        super().__init__("Compare with which session?" if to_compare else "Resume a session", roster, start)
        self.choose = "compare" if to_compare else "resume"

    async def matching(self, query: str) -> Sequence[Overview]:
        audits = [each for each in await self._filtered(query) if not each.session.profile.delegated]
        return [each for each in audits if each.session.id in self._matches] if query else audits

    def row(self, item: Overview, width: int) -> ListRow:
        session = item.session
        if (overview := self._roster.overviews.get(session.id)) is None:  # it was deleted a moment ago
            return ListRow(())
        figures = self._figures(session, width, with_cost=width >= _ROOMY)
        found = tally(overview.findings)
        if width_of([*found, *figures]) + 3 > width * 3 // 5:
            found = [(plural(sum(overview.findings.values()), "flaw"), WARNING)] if found else ()
        return ListRow([self._mark(session), *self._label(session)], [*found, ("  ", ""), *figures])


class TreePicker(SessionPicker[Branch]):
    def __init__(self, roster: Roster, compare: Compare) -> None:
        super().__init__("Tree: each session under the one it was forked from", roster, roster.live.info.id)
        self._show_comparison = compare
        self._folded: set[str] = set()
        self._opened_scans: set[str] = set()
        self._hidden = Counter[str]()  # by a scan's session, how many of its own are folded away
        self._marked: SessionInfo | None = None

    async def matching(self, query: str) -> Sequence[Branch]:
        overviews = await self._filtered(query)
        if query:
            self._hidden.clear()
            return as_tree(overviews, self._folded, self._matches)
        shown, self._hidden = with_workers_folded(overviews, self._opened_scans, self._roster.live.info.id)
        return as_tree(shown, self._folded)

    def row(self, item: Branch, width: int) -> ListRow:
        session = _session(item)
        if (overview := self._roster.overviews.get(session.id)) is None:  # it was deleted a moment ago
            return ListRow(())
        gained = overview.gained if session.profile.listed else 0
        count, size = (plural(gained, "flaw"), 12) if width >= _ROOMY else (str(gained), 3)
        gain = (f"+{count}" if gained else "").rjust(size)
        right = [(gain, WARNING), (" ", ""), *self._figures(session, width)]
        is_folded = session.id in self._folded and item.descendants and not self.query_text
        hidden = self._hidden[session.id] + (item.descendants if is_folded else 0)
        is_marked = self._marked and self._marked.id == session.id
        return ListRow(
            [
                ("◆ ", f"bold {WARNING}") if is_marked else self._mark(session),
                *guide_lines(item, width - width_of(right) - 3 - _NAME_ROOM),
                (f"[+{hidden}] " if hidden else "", "bold"),
                *self._label(session),
            ],
            right,
        )

    def actions(self) -> Mapping[Key, Action]:
        return {
            Key("tab", "compare with ◆" if self._marked else "compare with ●"): self._compare,
            Key("ctrl+t", "mark ◆", rare=True): self._toggle_mark,
            Key("left", "fold", "←→"): self._fold,
            Key("right", ""): self._unfold,
            **super().actions(),
        }

    async def _toggle_mark(self) -> None:
        session = self._highlighted
        self._marked = None if session and self._marked and session.id == self._marked.id else session
        self.redraw()

    async def _compare(self) -> None:
        if (session := self._highlighted) is None:
            return
        first = self._marked or self._roster.live.info
        if first.id == session.id:
            which = "marked" if self._marked else "live"
            raise LocacError(f"That is the {which} session. Move to the one to compare it with.")
        if wanted := await self._show_comparison([first, session]):
            self.answer(Branch(self._roster.overviews[wanted.id], 0, 0, 0))

    async def _fold(self) -> None:
        """On a row that has nothing to fold, go to its parent."""
        if (item := self.current) is not None:
            session = item.overview.session
            folds = bool(item.descendants) and session.id not in self._folded
            if session.id in self._opened_scans:
                self._opened_scans.remove(session.id)
            elif folds:
                self._folded.add(session.id)
            await self.reload(lambda row: _session(row).id == (session.id if folds else session.parent))

    async def _unfold(self) -> None:
        if (item := self.current) is not None:
            id = item.overview.session.id
            if id not in self._folded and self._hidden[id]:
                self._opened_scans.add(id)
            self._folded.discard(id)
            await self.reload()


def _new_findings(flaws: Sequence[Flaw], rows: int) -> list[Line]:
    shown = flaws if len(flaws) <= rows else flaws[: rows - 1]
    lines: list[Line] = [[NEW, *flaw_row(flaw)] for flaw in shown]
    if rest := [f"{flaw.id} {flaw.finding.severity}" for flaw in flaws[len(shown) :]]:
        lines.append([NEW, word(listing(rest, 8))])
    return lines


def guide_lines(branch: Branch, room: int) -> Line:
    """One indent for each generation. A row that would need more than `room` gives its depth instead."""
    if not branch.depth:
        return ()
    joint = "├─ " if branch.continues(branch.depth) else "└─ "
    levels = branch.depth - 1
    badge = ""
    if branch.depth * _INDENT > room:
        badge = f"⋯ {branch.depth:,} deep "
        levels = max((room - len(badge)) // _INDENT, 0)
    rails = "".join("│  " if branch.continues(depth) else "   " for depth in range(1, levels + 1))
    return [(rails, ""), (badge, "bold"), (joint, "")]


def _session(item: Overview | Branch) -> SessionInfo:
    return (item.overview if isinstance(item, Branch) else item).session
