"""A scripted model for scans. It answers by what a request holds, since workers ask in no fixed order."""

import re
from dataclasses import replace

from locac_tui.core.closing import NOT_REVIEWED, REVIEWED
from locac_tui.core.text import inside_fence
from locac_tui.review.due import pieces_left
from locac_tui.review.plan import DIGEST, ScanOptions
from locac_tui.sessions.session import runner_of
from tests.support.api import call, reply, say
from tests.support.api.script import Turn, as_turn
from tests.support.audits import entries

DRAFT = "A shop. Customers are the outsiders."
SMALL = 19_000  # a window in which a part holds about 9 KB
_HEADING = re.compile(r"^=== (.+?)(?: \([^()]*\))?: lines (\d+)-(\d+) of \d+$", re.MULTILINE)


def opening(body):
    return "\n".join(block.get("text", "") for block in body["messages"][0]["content"])


def role(body):
    text = opening(body)
    if "Write the brief" in text:
        return "survey"
    return "challenge" if "You are giving a second opinion" in text else "worker" if given(body) else "other"


def given(body):
    """The path, first and last line of all that a worker was handed."""
    return [(path, int(first), int(last)) for path, first, last in _HEADING.findall(opening(body))]


def paths(body):
    return [path for path, _, _ in given(body)]


def turn(body):
    """How many replies the request holds."""
    return sum(message["role"] == "assistant" for message in body["messages"])


def openings(api, start=0):
    return [body for body in api.requests[start:] if role(body) == "worker" and not turn(body)]


def _is_worker(body):
    """Of a part or of a change."""
    return NOT_REVIEWED in opening(body)


def closing(respond):
    """Make each worker of `respond` end its answer with the line that says that it reviewed its part."""

    def closed(body):
        answer = as_turn(respond(body))
        if isinstance(answer, Turn) and answer.stop == "end_turn" and _is_worker(body):
            return replace(answer, pieces=(*answer.pieces, say(f"\n\n{REVIEWED}")))
        return answer

    return closed


def scripted(scripts=None, ruling="unproven", closes=True):
    """`scripts` has the turns of the worker that is given each path. A turn may be a function of the request."""

    def respond(body):
        match role(body), turn(body):
            case "survey", _:
                return DRAFT
            case "challenge", 0:
                verdict = call("set_verdict", finding="F1", verdict=ruling, reason="A fresh look.")
                if ruling != "refuted":
                    return reply(verdict)
                # A refutation clears nothing without evidence against the finding.
                cited = {"path": "app/views.py", "start_line": 5, "quote": "request.files"}
                return reply(
                    call("add_evidence", finding="F1", note="Staff only.", against=True, **cited), verdict
                )
            case "worker", at:
                turns = [each for path in paths(body) for each in (scripts or {}).get(path, ())]
                if at < len(turns):
                    return turns[at](body) if callable(turns[at]) else turns[at]
        return "Nothing more."

    return closing(respond) if closes else respond


def filler(name, functions=130):
    """About 7 KB as it is sent, so that two such files are never in one small part."""
    return "".join(f"def {name}_{number}(value):\n    return value\n\n" for number in range(functions))


async def digest(session):
    return inside_fence([each for each in await entries(session, "note") if each.topic == DIGEST][-1].text)


async def left(session):
    """The pieces that the session's review or scan has left, in words."""
    runner = runner_of(session)
    return [f"{gap.what}: {gap.why}" for gap in await pieces_left(runner.resources, runner.journal)]


async def report(source):
    return "".join([text async for text in source.export("md")])


async def begin(audits, **options):
    """Start a scan as a front end does."""
    session = await audits.new()
    plan = await session.project.scans.plan(ScanOptions(**options), session)
    if plan.resumes:
        session = await audits.open(plan.resumes)
    return await session.project.scans.start(plan, session)


async def scan(audits, **options):
    """Scan to the end, and close the session."""
    started = await begin(audits, **options)
    await started.wait()
    await started.session.close()
    return started
