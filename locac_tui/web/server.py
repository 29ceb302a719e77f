"""`locac web`: binds a loopback port, prints the address, and serves until it is stopped."""

import asyncio
import errno
import logging
import os
import secrets
import socket
import sys
import threading
import webbrowser
from collections.abc import Callable
from contextlib import aclosing

import uvicorn
from msgspec.structs import replace

from locac_tui.config.locations import Locations
from locac_tui.core.errors import LocacError, reason_of
from locac_tui.service.crashes import keep_logs_off_the_terminal
from locac_tui.service.invocation import Invocation, Teller
from locac_tui.service.observer import Observer
from locac_tui.sessions.other_stores import hints_at_other_stores
from locac_tui.web.guard import Guard
from locac_tui.web.pages import Pages

HOST = "127.0.0.1"


def serve(invocation: Invocation, show: Teller, say: Teller) -> int:
    if invocation.words:
        raise LocacError(
            "Usage: locac web [--port N] [--no-open]. To send it as a prompt, put `--` before it."
        )
    keep_logs_off_the_terminal()
    logging.getLogger("uvicorn").addHandler(logging.NullHandler())  # a path holds the token
    asyncio.run(_serve(invocation, show, say))
    return 0


async def _serve(invocation: Invocation, show: Teller, say: Teller) -> None:
    locations = Locations.find(invocation.cwd, invocation.db)
    upgrade = invocation.command_line("sessions")
    async with aclosing(await Observer.open(locations, invocation.load_settings, upgrade)) as observer:
        with _listener(invocation.port) as listener:
            token = secrets.token_urlsafe(24)
            origin = "http://{}:{}".format(*listener.getsockname())
            guard = Guard(Pages(observer, token, _command_from_anywhere(invocation, locations)).app, token)
            config = uvicorn.Config(
                guard,
                http="h11",
                ws="none",
                lifespan="off",
                interface="asgi3",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_graceful_shutdown=2,
            )
            show(f"{origin}/{token}/")
            for hint in hints_at_other_stores(locations):
                say(hint)
            say(
                "Anyone on this machine who has that address can read the audit and the source. ctrl+c stops it."
            )
            if not invocation.no_open and _has_desktop():
                address = f"{origin}/{guard.new_ticket()}"
                os.chdir("/")  # a browser must not look for programs or libraries in the target
                threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
            await uvicorn.Server(config).serve([listener])


def _listener(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        problem = "is taken" if error.errno == errno.EADDRINUSE else f"cannot be used: {reason_of(error)}"
        raise LocacError(
            f"Port {port} {problem}. Give another with --port, or leave that out to get a free one."
        ) from None
    # Connections inherit this. Without it, the end of each answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _command_from_anywhere(invocation: Invocation, locations: Locations) -> Callable[[str], str]:
    """The reader's terminal may be in any folder."""
    database = None if locations.has_own_database else str(locations.database)
    return replace(invocation, cwd=str(locations.target), db=database).command_line


def _has_desktop() -> bool:
    """Without one, `webbrowser` would start a text browser over the address that was just printed."""
    return sys.platform == "darwin" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
