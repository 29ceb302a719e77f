"""The one gate that every request passes, and the headers that every answer gets.

The token is the first part of each path. It is never a cookie, which the browser would also send to every other
port of this host.
"""

import re
import secrets
import time

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from locac_tui.reports.html import style_source

TICKET_SECONDS = 120
# Any port will do, as behind `ssh -L`: it is the name that gives away a page that was rebound to this machine.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
_NO_TOKEN = "This address has no valid token. Open the whole address that `locac web` printed; it is new at each start."


def _headers() -> dict[str, str]:
    return {
        "Content-Security-Policy": (
            f"default-src 'none'; style-src 'self' {style_source()}; script-src 'self'; connect-src 'self'; "
            "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
        ),
        "Referrer-Policy": "no-referrer",
        "Cache-Control": "no-store",
        "X-Content-Type-Options": "nosniff",
        "Cross-Origin-Opener-Policy": "same-origin",
        "Cross-Origin-Resource-Policy": "same-origin",
    }


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token
        self._headers = _headers()
        self._ticket = ""
        self._ticket_ends = 0.0

    def new_ticket(self) -> str:
        """Stands for the token once. It is for a browser's command line, which other users can read."""
        self._ticket = secrets.token_urlsafe(24)
        self._ticket_ends = time.monotonic() + TICKET_SECONDS
        return self._ticket

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        if scope["type"] == "http":
            await self._answerer(scope)(scope, receive, send_with_headers)

    def _answerer(self, scope: Scope) -> ASGIApp:
        hosts = Headers(scope=scope).getlist("host")
        given = scope["path"][1:].partition("/")[0]
        if len(hosts) != 1 or not _LOOPBACK.fullmatch(hosts[0]):
            return PlainTextResponse("The viewer answers only at 127.0.0.1 or localhost.", 403)
        if scope["method"] not in ("GET", "HEAD"):
            return PlainTextResponse("The viewer only reads.", 405, {"Allow": "GET, HEAD"})
        if _same(given, self._token):
            return self._app
        if time.monotonic() < self._ticket_ends and _same(given, self._ticket):
            self._ticket_ends = 0.0
            return RedirectResponse(f"/{self._token}/", 303)
        return PlainTextResponse(_NO_TOKEN, 403)


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
