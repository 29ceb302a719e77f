"""Starts the app. Errors are reported as plain text before it takes over the screen."""

import asyncio
import gc
import signal
import sys
from collections.abc import Callable
from contextlib import AsyncExitStack, ExitStack, aclosing

from locac_tui.core.errors import LocacError
from locac_tui.core.updates import Notice
from locac_tui.service.crashes import crash_in_words, keep_logs_off_the_terminal
from locac_tui.service.invocation import (
    Invocation,
    Teller,
    add_named_leads,
    named_change,
    require_project,
    start,
)
from locac_tui.system.collector import collector_paused
from locac_tui.ui.app import LocacApp

# Textual reads and writes the terminal in threads, which by default wait up to 5 ms each time for a busy one.
_SWITCH_SECONDS = 0.001


def run_app(invocation: Invocation, tell: Teller, progress: Callable[[int, int], None]) -> int:
    """`tell` and `progress` write to the terminal while the app does not have it."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    return asyncio.run(_run(invocation, tell, progress))


async def _run(invocation: Invocation, tell: Teller, progress: Callable[[int, int], None]) -> int:
    keep_logs_off_the_terminal()
    notices: list[Notice] = []
    scan_options = invocation.scan_options if invocation.scan or invocation.retest else None

    def tell_twice(text: str) -> None:
        """Print to the terminal, where it outlasts the app, and to the transcript."""
        tell(text)
        notices.append(Notice(text, "warning"))

    async with AsyncExitStack() as stack:
        tour = None
        if invocation.demo:
            from locac_tui.demo.tour import Tour, demo_project

            project = await stack.enter_async_context(demo_project(invocation.load_settings()))
            session = await project.open_session(await project.latest(), "ask")
            tour = Tour()
        else:
            project = await stack.enter_async_context(aclosing(await require_project(invocation, tell_twice)))
            session = await start(
                project, invocation, "ask", lambda text: notices.append(Notice(text)), progress
            )
        if (change := await named_change(session, invocation, tell_twice)) and not change.files:
            return 0
        await add_named_leads(session, invocation, lambda text: notices.append(Notice(text)), change)
        until_painted = stack.enter_context(ExitStack())
        until_painted.enter_context(collector_paused())
        until_painted.callback(gc.freeze)
        app = LocacApp(project, session, invocation.prompt, notices, tour)
        app.after_first_paint = until_painted.close
        app.main.opens_with_change = change
        app.main.verifies_changes = invocation.verify
        if scan_options:
            app.main.scan_options = scan_options
            app.main.opens_with_command = "/retest" if invocation.retest else "/scan"
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, app.exit, 130)
        code = await app.run_async() or 0
        if scan := app.main.running_scan:
            resume = invocation.resume_command(scan.session.info.short_id)
            again = scan.board.command
            kind = scan.plan.kind
            kept = f"its finished {kind.part}s are kept"
            tell(f"The {kind.job} was stopped, and {kept}. To go on: {resume}, then {again}")
        for each in app.main.but_for_the_scan(project.running):
            tell(f"A run was stopped. To go on: {invocation.resume_command(each.info.short_id)}, then /retry")
        last = app.main.home_session
        await last.close()
        is_gate = invocation.fail_on or invocation.diff
        verdict = await last.exit_code(invocation.fail_on) if is_gate and last.last_run else 0
    # Only closing settles what is saved: it tries a failed write again, and copies a lost store.
    return _farewell(app, invocation, tell, project.unsaved) or verdict or code


def _farewell(app: LocacApp, invocation: Invocation, tell: Teller, unsaved: str) -> int:
    session = app.main.home_session
    resume = invocation.resume_command(session.info.short_id)
    if app.failure is not None:
        failure = app.failure
        if isinstance(failure, LocacError):
            tell(f"{failure} {unsaved}".strip())
        else:
            tell(crash_in_words(failure, resume if session.saved else "locac -c", unsaved))
        return 1
    if invocation.demo:
        tell('That was the demo, and none of it was kept. To audit a repository: locac "<what to audit>"')
    elif unsaved:
        tell(unsaved)
    elif session.saved:
        tell(f"Everything is saved. Resume with: {resume}")
    return 0
