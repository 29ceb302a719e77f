"""Sets up the demo's project and a mistaken audit, and gives the tour's hints."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from pathlib import Path

from locac_tui.config.locations import Locations, absolute
from locac_tui.config.settings import Settings
from locac_tui.core.errors import LocacError, reason_of
from locac_tui.core.model import SCRIPTED_MODEL
from locac_tui.core.updates import Approval, Decision
from locac_tui.demo.scenes import BETTER_PROMPT, FIX_PROMPT, MISLEADING_PROMPT, OPENING_PROMPT
from locac_tui.demo.stand_in import StandIn
from locac_tui.review.plan import ScanOptions
from locac_tui.service.project import Project
from locac_tui.sessions.session import Session

# Its files end in .txt, so that no tool takes the flawed code for locac's own.
_SAMPLE = Path(__file__).with_name("sample")
_FOOT = "A script plays the model. Quitting (ctrl+q) discards everything."
_HINTS = {
    "fork": "This audit took a wrong turn: a leading prompt sent it after a harmless call.\n"
    "Type /fork, pick “That subprocess call…”, and press Enter to do it again.",
    "run": f"Now send a better prompt:\n“{BETTER_PROMPT}”",
    "tree": "The first attempt is still there. Type /tree to see both sessions.\n"
    "There Tab compares two rows, and ctrl+x stops a run.",
    "compare": "Type /compare to set this fork beside its parent: flaws, files and cost.",
    "findings": "Type /findings to read each flaw with its checked quotes and verdict.",
    "fix": f"Say “{FIX_PROMPT}” and allow each edit with y, then Enter.",
    "rollback": "Type /rollback to take the files back to before that run.",
    "historia": "Type /historia injection to search every session and go on from what it finds.",
    "scan": "Type /scan to review everything with parallel workers. You see the plan first,\n"
    "and ctrl+y goes ahead. On the board, Enter opens a worker and F3 leads back.",
}
_IMPLIES = {"run": "fork", "rollback": "fix"}  # /tree can fork too, and there are other ways to ask for a fix
_END = (
    "That is the tour. Try /retry 3, or ctrl+t in /fork, for attempts side by side.\n"
    "/challenge, /search, /compact and /export work here too.\n"
    "For a real audit, set ANTHROPIC_API_KEY and run locac in your repository."
)


@asynccontextmanager
async def demo_project(settings: Settings, *, paced: bool = True) -> AsyncIterator[Project]:
    """Open a temporary project that keeps only the user's display and sound settings."""
    own = Settings(model=SCRIPTED_MODEL, mode="ask", theme=settings.theme, bell=settings.bell)
    stand_in = StandIn()
    async with AsyncExitStack() as stack:
        try:
            temporary = tempfile.TemporaryDirectory(prefix="locac-demo-", ignore_cleanup_errors=True)
            folder = absolute(stack.enter_context(temporary))
            target = folder / "paperclip"
            target.mkdir()
            for file in _SAMPLE.glob("*.txt"):
                (target / file.stem).write_bytes(file.read_bytes())
        except OSError as error:
            raise LocacError(
                f"Cannot copy the sample project: {reason_of(error)}. Set TMPDIR to a folder you can write to."
            ) from None
        locations = Locations.find(str(target), home=folder / "home")
        project = await stack.enter_async_context(aclosing(await Project.open(locations, own, stand_in)))
        await _take_the_wrong_turn(project)
        stand_in.paced = paced
        yield project


class Tour:
    """Says what to try next, after each thing that the user has tried."""

    # The sample would fit in one part, which would show nothing of a scan.
    scan_options = ScanOptions(jobs=3, passes=2, part_tokens=750)

    def __init__(self) -> None:
        self._done: set[str] = set()
        self._shown = ("", "")  # a session's id and a key of `_HINTS`

    def hint_after(self, done: str, session: Session) -> str:
        """Return the next hint, or "" if already given. `done` is a command, or "run" for a run in a fork."""
        if done == "run" and self._shown[1] == "fix":
            done = "fix"
        # A picker or a plan that was closed did nothing.
        is_real = {"fork": session.info.parent, "scan": session.state.scan or session.info.profile.folded}
        if is_real.get(done, True):
            self._done |= {done, _IMPLIES.get(done, done)}
        # A switch forgets the notices, so the hint is given again in each session.
        due = (session.info.id, next((name for name in _HINTS if name not in self._done), ""))
        # The reply to /historia would push a hint out of sight.
        if due == self._shown or (done == "historia" and session.busy):
            return ""
        self._shown = due
        text = _HINTS.get(due[1], _END)
        return text if any(self._done) else f"{_FOOT}\n{text}"

    def draft_in_place_of(self, draft: str) -> str:
        """Return the prompt that the last hint suggests, unless the user typed their own."""
        return BETTER_PROMPT if self._shown[1] == "run" and draft in ("", MISLEADING_PROMPT) else draft


async def _take_the_wrong_turn(project: Project) -> None:
    async def allow_if_reversible(approval: Approval) -> Decision:
        return Decision(approval.kind == "edit", reason="without git, it could not be rolled back.")

    session = project.new_session("ask", "audit of paperclip")
    session.permissions.approver = allow_if_reversible
    try:
        for prompt in (OPENING_PROMPT, MISLEADING_PROMPT):
            await session.send(prompt)
            if (run := await session.wait()) and run.status != "finished":
                raise LocacError(f"The demo's opening audit did not finish. {run.reason}")
    finally:
        await session.close()
