"""`locac web` in a process of its own, and a real Chromium that can reach nothing but loopback."""

import shutil
import signal
from contextlib import asynccontextmanager, contextmanager
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import urlsplit

from playwright.async_api import async_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Answer(NamedTuple):
    status: int
    headers: dict
    text: str


class Viewer:
    def __init__(self, process):
        self.process, self.address = process, process.stdout.readline().strip()
        assert self.address, process.stderr.read()
        self.port, self.base = urlsplit(self.address).port, urlsplit(self.address).path

    def get(self, path="", method="GET", **headers):
        """A path that begins with a slash is sent as it is, with no token."""
        connection = HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            connection.request(method, path if path.startswith("/") else self.base + path, headers=headers)
            answer = connection.getresponse()
            return Answer(answer.status, dict(answer.getheaders()), answer.read().decode())
        finally:
            connection.close()

    def stop(self):
        """Returns what else it printed."""
        self.process.send_signal(signal.SIGINT)
        return "".join(self.process.communicate(timeout=30))


@contextmanager
def viewer(locac, *arguments):
    with locac.start("web", *arguments) as process:
        try:
            yield Viewer(process)
        finally:
            process.kill()


@asynccontextmanager
async def chromium():
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS)
        try:
            yield browser
        finally:
            await browser.close()
