"""The pickers of `/resume` and `/tree`: the same sessions, by time or under their parents."""

from collections.abc import Mapping, Sequence
from typing import Generic, TypeVar

from locac_tui.domain.clock import age, local
from locac_tui.domain.errors import LocacError
from locac_tui.domain.session import (
    INTERACTIVE,
    Overview,
    boundary_name,
    has_fork_title,
    refuse_to_delete_parent,
)
from locac_tui.domain.text import clip, plural
from locac_tui.domain.usage import Price, cost, dollars
from locac_tui.service.project import Project
from locac_tui.service.session import Session
from locac_tui.service.tree import MAX_RAILS, Branch, as_tree
from locac_tui.service.view import Ending
from locac_tui.ui.confirmation import confirm
from locac_tui.ui.render.labels import case_row, plan_rows, status_word, tally
from locac_tui.ui.render.lines import (
    ACCENT,
    BLANK,
    WARNING,
    Line,
    heading,
    joined,
    padded,
    paragraph,
    unmarked,
    word,
)
from locac_tui.ui.widgets.dialog import Key
from locac_tui.ui.widgets.picker import Action, Picker
from locac_tui.ui.widgets.questions import TextQuestion
from locac_tui.ui.widgets.sheet import ListRow, PaneText

T = TypeVar("T", Overview, Branch)
_JOINTS = {"root": "", "only": "↳ ", "middle": "├─", "last": "└─"}
_CASES = 12


class _SessionPicker(Picker[T], Generic[T]):
    choose = "resume"
    when_empty = "No session matches."

    def __init__(self, title: str, project: Project, session: Session, start: str = "") -> None:
        """Open on the session `start`, or else on the newest other than the current one."""
        super().__init__(title)
        self._session, self._project, self._start = session, project, start
        self._all: list[Overview] | None = None
        self._matches: dict[str, str] = {}

    async def _filtered(self, query: str) -> list[Overview]:
        if self._all is None:
            self._all = await self._project.overviews()
        self._matches = await self._project.matching_sessions(self._all, query) if query else {}
        return self._all

    def opens_on(self, items: Sequence[T], query: str) -> int:
        ids = (_overview(item).session.id for item in items)
        if query:
            return next((at for at, each in enumerate(ids) if each in self._matches), 0)
        live_id = self._session.info.id
        return next(
            (at for at, each in enumerate(ids) if (each == self._start if self._start else each != live_id)),
            0,
        )

    async def preview(self, item: T) -> PaneText:
        overview = _overview(item)
        ending = await (await self._project.view(overview.session)).ending()
        return ending_lines(overview, ending, is_live=self._is_live(overview), match=self._match(overview))

    def actions(self) -> Mapping[Key, Action]:
        return {Key("ctrl+r", "rename"): self._rename, Key("ctrl+d", "delete"): self._delete}

    def _is_live(self, overview: Overview) -> bool:
        return overview.session.id == self._session.info.id

    def _match(self, overview: Overview) -> str:
        return self._matches.get(overview.session.id, "")

    async def _rename(self) -> None:
        if (item := self.current) is None:
            return
        overview = _overview(item)
        if title := await TextQuestion("Rename the session", value=overview.session.title).ask(self.app):
            await (
                self._session.rename(title)
                if self._is_live(overview)
                else self._project.rename(overview.session, title)
            )
            self._all = None
            await self.reload()

    async def _delete(self) -> None:
        if (item := self.current) is None:
            return
        session = _overview(item).session
        if self._is_live(_overview(item)):
            raise LocacError("That is the live session. Switch to another before you delete it.")
        audits = (each.session for each in self._all or () if each.session.profile.listed)
        refuse_to_delete_parent(
            session.id, ((each.id, each.title) for each in audits if each.parent == session.id)
        )
        own = plural(session.length - session.boundary - 1, "entry", "entries")
        text: str = f"Its own {own}, findings, challenges and snapshots go with it. This cannot be undone."
        if await confirm(
            self.app,
            "Delete this session?",
            [[word(session.name, "bold")], *paragraph(text)],
            "delete",
            "keep",
        ):
            await self._project.delete(session)
            self._all = None
            await self.reload()


class ResumePicker(_SessionPicker[Overview]):
    def __init__(
        self, project: Project, session: Session, start: str = "", *, to_compare: bool = False
    ) -> None:
        super().__init__(
            "Compare with which session?" if to_compare else "Resume a session", project, session, start
        )
        self.choose = "compare" if to_compare else "resume"

    async def matching(self, query: str) -> Sequence[Overview]:
        audits = [each for each in await self._filtered(query) if each.session.profile.listed]
        return [each for each in audits if each.session.id in self._matches] if query else audits

    def row(self, item: Overview, width: int) -> ListRow:
        return session_row(item, is_live=self._is_live(item), match=self._match(item))


class TreePicker(_SessionPicker[Branch]):
    def __init__(self, project: Project, session: Session) -> None:
        super().__init__(
            "Tree: each session under the one it branched from", project, session, session.info.id
        )
        self.wants_comparison = False
        self._folded: set[str] = set()

    async def matching(self, query: str) -> Sequence[Branch]:
        return as_tree(await self._filtered(query), self._folded, self._matches if query else None)

    def row(self, item: Branch, width: int) -> ListRow:
        overview, prices = item.overview, self._project.settings.prices
        folded = overview.session.id in self._folded and not self.query_text
        return branch_row(
            item,
            is_live=self._is_live(overview),
            is_folded=folded,
            match=self._match(overview),
            prices=prices,
        )

    def actions(self) -> Mapping[Key, Action]:
        return {
            Key("tab", "compare"): self._compare,
            Key("left", "fold", "←→"): self._fold,
            Key("right", ""): self._unfold,
            **super().actions(),
        }

    async def _compare(self) -> None:
        if (item := self.current) is not None:
            if self._is_live(item.overview):
                raise LocacError("That is the live session. Move to the one to compare it with.")
            self.wants_comparison = True
            self.answer(item)

    async def _fold(self) -> None:
        """On a row that has nothing to fold, go to its parent."""
        if (item := self.current) is not None:
            session = item.overview.session
            folds = bool(item.descendants) and session.id not in self._folded
            self._folded |= {session.id} if folds else set()
            await self.reload(
                lambda row: row.overview.session.id == (session.id if folds else session.parent)
            )

    async def _unfold(self) -> None:
        if (item := self.current) is not None:
            self._folded.discard(item.overview.session.id)
            await self.reload()


def _overview(item: Overview | Branch) -> Overview:
    return item.overview if isinstance(item, Branch) else item


def session_row(overview: Overview, *, is_live: bool, match: str) -> ListRow:
    session = overview.session
    at = [(f"@{boundary_name(session.boundary)} ", ACCENT)] if session.parent else []
    left = [_live_mark(is_live), *at, *_title_line(overview, match)]
    found = tally(overview.findings)
    return ListRow(
        left,
        [
            *found,
            ("  ", ""),
            *padded([status_word(overview.status)], 11),
            (f"{age(session.updated_at):>9}", "dim"),
        ],
    )


def branch_row(
    branch: Branch, *, is_live: bool, is_folded: bool, match: str, prices: Mapping[str, Price]
) -> ListRow:
    overview, session = branch.overview, branch.overview.session
    deep = f"{branch.depth - MAX_RAILS}⋯" if branch.depth > MAX_RAILS else ""
    guides = deep + "".join("│ " if rail else "  " for rail in branch.rails) + _JOINTS[branch.joint]
    at = (
        ""
        if not session.parent
        else "? "
        if not session.profile.listed
        else f"@{boundary_name(session.boundary)} "
    )
    fold = [(f"[+{branch.descendants}] ", "bold")] if is_folded and branch.descendants else []
    spent = cost(overview.spend, prices)
    return ListRow(
        [_live_mark(is_live), (guides, "dim"), (at, ACCENT), *fold, *_title_line(overview, match)],
        [
            (
                f"+{plural(overview.gained, 'finding')}  "
                if overview.gained and session.profile.listed
                else "",
                WARNING,
            ),
            *padded([status_word(overview.status)], 11),
            (f"{dollars(spent) if spent else '':>8}", "dim"),
        ],
    )


def ending_lines(overview: Overview, ending: Ending, *, is_live: bool, match: str) -> list[Line]:
    session = overview.session
    about = [
        session.short_id,
        local(session.updated_at),
        plural(session.length, "entry", "entries"),
        session.model,
    ]
    lines = [[word(session.name, "bold")], joined([word(part, "dim")] for part in [*about, session.origin])]
    if is_live or ending.held:
        lines.append(
            [
                (
                    "This is the live session."
                    if is_live
                    else "Open in another terminal: it can be read and forked.",
                    ACCENT,
                )
            ]
        )
    if match:
        lines.append([("Match: ", "bold"), word(match)])
    if ending.run and ending.run.status != "finished":
        lines.append(
            [("Incomplete · ", WARNING), status_word(ending.run.status), ("  ", ""), word(ending.run.reason)]
        )
    elif ending.run and ending.incomplete:
        lines.append([word(f"Incomplete: {ending.incomplete}", WARNING)])
    if ending.request:
        lines += [BLANK, [("› ", ACCENT), word(ending.request.text, "bold")]]
    if ending.answer:
        lines += [
            line
            for line in paragraph(unmarked(clip(ending.answer.text.strip(), 500)), indent="  ")
            if line[1][0]
        ]
    if cases := ending.state.cases():
        lines += [BLANK, heading(plural(len(cases), "finding")), *map(case_row, cases[:_CASES])]
    if ending.state.plan.open_steps:
        lines += [BLANK, heading("Plan"), *plan_rows(ending.state.plan)]
    return lines


def _live_mark(is_live: bool) -> tuple[str, str]:
    return ("● ", f"bold {ACCENT}") if is_live else ("  ", "")


def _title_line(overview: Overview, match: str) -> Line:
    """Show the session's own first prompt, and its title if a person chose it."""
    title, prompt = overview.session.name, overview.first_prompt
    untitled = has_fork_title(title, overview.session.boundary)
    automatic = untitled or title == INTERACTIVE or prompt.startswith(title[:60])
    if not prompt:
        parts = [[("(no prompt yet)", "dim")] if untitled else [word(title)]]
    else:
        parts = [[] if automatic else [word(title, "bold", 60)], [word(prompt, limit=40 if match else 200)]]
    return joined([*parts, [word(match, "dim italic")]])
