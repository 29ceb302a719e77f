"""What the lists of sessions know of each one, kept current while sessions run."""

from collections.abc import Callable, Collection

from locac_tui.core import updates
from locac_tui.core.errors import LocacError
from locac_tui.core.session import Overview, SessionInfo
from locac_tui.service.names import names_of
from locac_tui.service.project import Project
from locac_tui.sessions.session import Session
from locac_tui.sessions.tree import Standing
from locac_tui.sessions.view import SessionView
from locac_tui.ui.render.labels import status_word
from locac_tui.ui.render.lines import WARNING
from locac_tui.ui.render.rows import Styled

NEEDS_APPROVAL = "needs approval"
_UNKNOWN = Standing("…")
_STYLES = {NEEDS_APPROVAL: f"bold reverse {WARNING}", "incomplete": WARNING, "no verdict": WARNING}
_FROM_THE_LOG = " incomplete no verdict confirmed refuted unproven"  # statuses that only `settle` finds
_DOING = {"thinking": "thinking", "text": "writing", "tool": "writing a call"}


def standing_word(standing: Standing) -> Styled:
    status = standing.status or ""
    return (status, _STYLES[status]) if status in _STYLES else status_word(standing.status)


class Roster:
    def __init__(self, project: Project, live: Session, asking: Callable[[], Collection[Session]]) -> None:
        """`asking` gives the sessions whose approval waits."""
        self.project = project
        self.live = live
        self._asking = asking
        self.overviews: dict[str, Overview] = {}
        self.names: dict[str, str] = {}
        self.doing: dict[str, str] = {}  # by session, what its run was last seen to do
        self.unsettled: dict[str, None] = {}  # the sessions that were drawn before their status was known
        self._standings: dict[str, Standing] = {}
        self._changed: set[str] = set()

    async def load(self) -> None:
        self.overviews = {
            each.session.id: each for each in await self.project.with_tallies(await self.project.overviews())
        }
        self.names = names_of(self.overviews.values())
        self._changed |= {key for key, each in self.overviews.items() if each.status == "running"}

    def hear(self, update: updates.Update) -> None:
        match update:
            case updates.Delta(channel):
                self.doing[update.session] = _DOING[channel]
            case updates.ToolStarted(call):
                self.doing[update.session] = call.line
            case updates.Progress(text):
                self.doing[update.session] = text
            case updates.Stored() | updates.Recorded() | updates.Changed():
                self._changed.add(update.session)

    @property
    def is_stale(self) -> bool:
        return bool(self._changed or self.project.running)

    async def catch_up(self) -> bool:
        """Read the sessions that changed again. Return whether there is a new one."""
        changed = self._changed
        self._changed = set()
        renamed = added = False
        for each in await self.project.with_tallies(await self.project.overviews(only=changed)):
            key = each.session.id
            if (known := self.overviews.get(key)) != each:
                self._standings.pop(key, None)
            added |= known is None
            renamed |= known is None or known.first_prompt != each.first_prompt
            self.overviews[key] = each
            if each.status == "running":  # another process tells of nothing, so it is asked again
                self._changed.add(key)
        if renamed:
            self.names = names_of(self.overviews.values())
        return added

    def is_live(self, session: SessionInfo) -> bool:
        return session.id == self.live.info.id

    def running(self, session: SessionInfo) -> Session | None:
        """The session, if it is at work in this process."""
        return next((each for each in self.project.running if each.info.id == session.id), None)

    async def view(self, session: SessionInfo) -> SessionView:
        if self.is_live(session) and not self.live.read_only:
            return self.live
        return self.running(session) or await self.project.view(session)

    def standing(self, session: SessionInfo) -> Standing:
        """Whether a finished audit is complete takes a look at its log, which `settle` makes."""
        if running := self.running(session):
            if running in self._asking():
                return Standing(NEEDS_APPROVAL, "open it to answer")
            return Standing("stopping" if running.stopping else "running", self.doing.get(session.id, ""))
        if known := self._standings.get(session.id):
            return known
        if (status := self.overviews[session.id].status) != "finished":
            return Standing(status)
        self.unsettled[session.id] = None
        return _UNKNOWN

    async def statuses(self, query: str) -> dict[str, str]:
        """By session, the status for a filter to match. Logs are read only if it may ask for what they say."""
        if any(len(word) > 2 and f" {word}" in _FROM_THE_LOG for word in query.casefold().split()):
            for each in list(self.overviews.values()):
                if each.status == "finished":
                    await self.settle(each.session)
        known = self._standings | {each.info.id: self.standing(each.info) for each in self.project.running}
        return {key: known.get(key, each).status or "" for key, each in self.overviews.items()}

    def retries_inherited_step(self, session: SessionInfo) -> bool:
        """Whether it parts from its parent at a step that the parent only inherited."""
        parent = self.overviews.get(session.parent or "")
        return bool(parent and session.profile.listed and session.boundary < parent.session.boundary)

    async def settle(self, session: SessionInfo, view: SessionView | None = None) -> None:
        if session.id not in self._standings:
            before = self.overviews.get(session.id)
            try:
                ending = await (view or await self.view(session)).ending()
                standing = Standing.of(ending, is_audit=session.profile.listed)
            except LocacError as error:
                standing = Standing("unreadable", str(error))
            if self.overviews.get(session.id) == before:
                self._standings[session.id] = standing
        self.unsettled.pop(session.id, None)
