"""Where a session's findings stand in the register, and calls that bear on that."""

from contextlib import aclosing, asynccontextmanager

from httpx2 import ASGITransport, AsyncClient

from locac_tui.service.observer import Observer
from locac_tui.web.pages import Pages
from tests.support.api import call


async def flaw_of(live, label="F1"):
    return (await live.flaws_by_label())[label]


async def status_of(live, label="F1"):
    return (await flaw_of(live, label)).status


def guard_evidence(finding="F1", **changes):
    """Evidence against a flaw of the sample, on which a model's refutation or lower severity can rest."""
    given = {
        "note": "Only this route calls it, and it is not public.",
        "against": True,
        "path": "app/views.py",
        "start_line": 4,
        "end_line": 4,
        "quote": "def upload(request):",
    }
    return call("add_evidence", finding=finding, **given | changes)


@asynccontextmanager
async def viewer_of(project):
    """The web viewer, in this process and with a register of its own. Yields a function that fetches a page."""
    observer = await Observer.open(project.locations, lambda: project.settings, "")
    transport = ASGITransport(Pages(observer, "token", str).app)
    async with (
        aclosing(observer),
        AsyncClient(transport=transport, base_url="http://127.0.0.1/token/") as client,
    ):

        async def page(path):
            await observer.version(0)  # It would take the files to be unchanged for a moment.
            answer = await client.get(path)
            assert answer.status_code == 200, answer.text
            return answer.text

        yield page
