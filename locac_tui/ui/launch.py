"""Starting the app. What can be refused is refused first, as plain text, before the screen is taken over."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import AsyncExitStack, aclosing

from locac_tui.domain.errors import LocacError
from locac_tui.domain.updates import Notice
from locac_tui.service.invocation import Invocation, Teller, add_named_leads, require_project, start
from locac_tui.service.session import Session
from locac_tui.ui.app import LocacApp


def run_app(invocation: Invocation, tell: Teller, progress: Callable[[int, int], None]) -> int:
    """`tell` and `progress` write to the terminal while the app does not have it."""
    return asyncio.run(_run(invocation, tell, progress))


async def _run(invocation: Invocation, tell: Teller, progress: Callable[[int, int], None]) -> int:
    from locac_tui.service.crashes import keep_logs_off_the_terminal

    keep_logs_off_the_terminal()
    notices: list[Notice] = []

    def tell_twice(text: str) -> None:
        """On the terminal, where it stays after the app, and in the transcript."""
        tell(text)
        notices.append(Notice(text, "warning"))

    async with AsyncExitStack() as stack:
        tour = None
        if invocation.demo:
            from locac_tui.demo.tour import demo_project
            from locac_tui.ui.tour import Tour

            project = await stack.enter_async_context(demo_project(invocation.load_settings()))
            live, tour = await Session.open(project, await project.latest(), "ask"), Tour()
        else:
            project = await stack.enter_async_context(aclosing(await require_project(invocation, tell_twice)))
            live = await start(
                project, invocation, "ask", lambda text: notices.append(Notice(text)), progress
            )
        stack.push_async_callback(live.close)
        await add_named_leads(live, invocation, lambda text: notices.append(Notice(text)))
        app = LocacApp(live, invocation.prompt, notices, tour)
        stack.push_async_callback(lambda: app.live.close())
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, app.exit, 130)
        code = await app.run_async() or 0
    return _farewell(app, invocation, tell) or code


def _farewell(app: LocacApp, invocation: Invocation, tell: Teller) -> int:
    live = app.live
    resume = invocation.resume_command(live.session.short_id)
    if app.failure is not None:
        from locac_tui.service.crashes import crash_in_words

        failure = app.failure
        tell(
            str(failure)
            if isinstance(failure, LocacError)
            else crash_in_words(failure, resume if live.journal.saved else "locac -c")
        )
        return 1
    if invocation.demo:
        tell('That was the demo, and none of it was kept. To audit a repository: locac "<what to audit>"')
    elif live.journal.saved:
        tell(f"Everything is saved. Resume with: {resume}")
    if invocation.fail_on and live.last_run:
        from locac_tui.service.outcome import exit_code

        return exit_code(live.last_run, live.journal.state, invocation.fail_on)
    return 0
