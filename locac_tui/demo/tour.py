"""The demo's project, with an audit that has taken a wrong turn, and the hints that lead out of it."""

import tempfile
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from pathlib import Path

from locac_tui.config.locations import Locations, absolute
from locac_tui.config.settings import Settings
from locac_tui.demo.scenes import BETTER_PROMPT, FIX_PROMPT, MISLEADING_PROMPT, OPENING_PROMPT
from locac_tui.demo.stand_in import StandIn
from locac_tui.domain.errors import LocacError, reason_of
from locac_tui.domain.model import SCRIPTED_MODEL
from locac_tui.domain.updates import Approval, Decision
from locac_tui.service.project import Project
from locac_tui.service.session import Session

# Its files end in .txt, so that no tool takes the flawed code for locac's own.
_SAMPLE = Path(__file__).with_name("sample")
_FOOT = "A script plays the model. Quitting (ctrl+q) discards everything."
_HINTS = {
    "fork": "This audit took a wrong turn: a leading prompt sent it after a harmless call.\n"
    "Type /fork and pick “That subprocess call…” to retry from there.",
    "run": f"Now send a better prompt: “{BETTER_PROMPT}”",
    "tree": "The first attempt is still there. Type /tree to see both branches.",
    "compare": "Type /compare to set this branch beside the other: findings, files and cost.",
    "findings": "Type /findings to read each finding with its checked quotes and verdict.",
    "fix": f"Say “{FIX_PROMPT}” and approve the edits.",
    "rollback": "Type /rollback to take the files back to before that run.",
    "historia": "Type /historia injection to search every branch and go on from what it finds.",
}
_IMPLIES = {"run": "fork", "rollback": "fix"}  # /tree can fork too, and there are other ways to ask for a fix
_END = (
    "That is the tour. /challenge, /compact and /export work here too.\n"
    "For a real audit, set ANTHROPIC_API_KEY and run locac in your repository."
)


@asynccontextmanager
async def demo_project(settings: Settings, *, paced: bool = True) -> AsyncIterator[Project]:
    """All of it is temporary. Of the user's settings, it keeps only those for the look and the sound."""
    own = Settings(model=SCRIPTED_MODEL, mode="ask", theme=settings.theme, bell=settings.bell)
    stand_in = StandIn()
    async with AsyncExitStack() as stack:
        try:
            temporary = tempfile.TemporaryDirectory(prefix="locac-demo-", ignore_cleanup_errors=True)
            folder = absolute(stack.enter_context(temporary))
            target = _copy_sample(folder / "paperclip")
        except OSError as error:
            raise LocacError(
                f"Cannot copy the sample project: {reason_of(error)}. Set TMPDIR to a folder you can write to."
            ) from None
        locations = Locations.find(str(target), home=folder / "home")
        project = await stack.enter_async_context(aclosing(await Project.open(locations, own, stand_in)))
        await _take_the_wrong_turn(project)
        stand_in.paced = paced
        yield project


def hint(done: Collection[str]) -> str:
    """What to try next. `done` holds the slash commands used so far, "run" after a run in a fork, and "fix"."""
    passed = {*done, *(earlier for later, earlier in _IMPLIES.items() if later in done)}
    step = next((text for name, text in _HINTS.items() if name not in passed), _END)
    return step if any(done) else f"{_FOOT}\n{step}"


def _copy_sample(target: Path) -> Path:
    target.mkdir()
    for file in _SAMPLE.glob("*.txt"):
        (target / file.stem).write_bytes(file.read_bytes())
    return target


async def _take_the_wrong_turn(project: Project) -> None:
    async def allow_if_reversible(approval: Approval) -> Decision:
        return Decision(approval.kind == "edit", reason="without git, it could not be rolled back.")

    live = Session.new(project, "ask", "audit of paperclip")
    live.permissions.approver = allow_if_reversible
    try:
        for prompt in (OPENING_PROMPT, MISLEADING_PROMPT):
            await live.send(prompt)
            if (run := await live.wait()) and run.status != "finished":
                raise LocacError(f"The demo's opening audit did not finish. {run.reason}")
    finally:
        await live.close()
