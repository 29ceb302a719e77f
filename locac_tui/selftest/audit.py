"""Trials of what an audit uses: the search, the skills, a scripted audit, and the way to the model."""

import asyncio
import subprocess
from contextlib import suppress

from locac_tui.config.settings import Settings
from locac_tui.config.skills import load_skills
from locac_tui.core.errors import LocacError
from locac_tui.core.model import ProviderError
from locac_tui.core.session import START
from locac_tui.core.text import plural
from locac_tui.demo.claims import FLAWS
from locac_tui.demo.scenes import BETTER_PROMPT
from locac_tui.demo.tour import demo_project
from locac_tui.provider.claude import ClaudeProvider
from locac_tui.selftest.check import Lacking, scratch, scratch_workspace
from locac_tui.system.programs import find_program
from locac_tui.target.grep import grep
from locac_tui.workspace.workspace import Workspace

_SECONDS = 20
_FORMATS = ("md", "sarif", "jsonl")
_REINSTALL = "Mend any failure above; otherwise reinstall locac."


async def try_search() -> str:
    with scratch_workspace(Settings()) as workspace:
        (workspace.locations.target / "haystack").write_text("hay\nneedle\n")
        found = await grep(workspace.target, "needle")
    if [(match.path, match.line) for match in found.matches] != [("haystack", 2)]:
        raise LocacError(f"A search missed a line that is there. {_REINSTALL}")
    return "grep finds a line"


async def try_ripgrep(real: Workspace) -> str:
    """Test ripgrep directly, since the search falls back silently when it fails."""
    slower = "Searches work without it, but are slower in a large target."
    if (program := find_program("rg", real.target.root)) is None:
        raise Lacking(f"Not installed. {slower} Install your system's package: `apt install ripgrep`, say.")
    command = [program, "needle", "-"]
    hay = b"hay\nneedle\n"
    with suppress(OSError, subprocess.TimeoutExpired):
        done = await asyncio.to_thread(
            lambda: subprocess.run(command, input=hay, capture_output=True, env={}, timeout=_SECONDS)
        )
        if done.stdout == b"needle\n":
            return f"{program} finds a line"
    raise Lacking(f"{program} does not work. {slower} Reinstall it.")


async def try_skills() -> str:
    skills, problems = load_skills()
    if not skills:
        raise LocacError("The built-in skills are missing. Reinstall locac.")
    if problems:
        raise Lacking("\n".join([*problems.values(), "Mend or remove each such file."]))
    own = sum(skill.own for skill in skills)
    return f"{len(skills) - own} built in, {own} of your own"


async def try_audit() -> str:
    async with demo_project(Settings(), paced=False) as project:
        parent = await project.latest()
        fork = (await project.fork(parent, START)).session
        await fork.send(BETTER_PROMPT)
        run = await fork.wait()
        if run and run.status != "finished":
            raise LocacError(f"The scripted audit did not finish. {run.reason} {_REINSTALL}")
        cases = await fork.flaws()
        if {(each.finding.title, each.status) for each in cases} != {
            (flaw.title, flaw.ruling) for flaw in FLAWS
        }:
            raise LocacError(f"The fork did not end with the sample's flaws, confirmed. {_REINSTALL}")
        with scratch() as folder:
            for format in _FORMATS:
                await fork.export_to(format, folder / format)
                text = (folder / format).read_text(encoding="utf-8")
                if not all(flaw.cwe in text for flaw in FLAWS):
                    raise LocacError(f"The {format} export lacks a flaw. {_REINSTALL}")
    return f"a fork confirmed {plural(len(cases), 'flaw')}, exported as {', '.join(_FORMATS)}"


async def try_credential(settings: Settings) -> str:
    provider = ClaudeProvider(settings)
    try:
        await provider.ready()
    except ProviderError as error:
        if error.fault == "credential":
            raise Lacking(f"{error}\n`locac --demo` needs none.") from None
        raise
    finally:
        await provider.close()
    if settings.provider != "anthropic":
        return f"{settings.provider} is set up; only --live shows whether it accepts you"
    return "present; only --live shows whether it is accepted"
