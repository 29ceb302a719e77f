"""The viewer's routes. Each reads through the observer, and fills a template."""

import asyncio
import re
import shlex
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from jinja2 import PackageLoader
from markupsafe import Markup
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route, Router
from starlette.staticfiles import StaticFiles

from locac_tui.core.choices import SEVERITIES
from locac_tui.core.clock import local
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Citation
from locac_tui.core.flaw import Flaw
from locac_tui.core.hand_reviews import BY_HAND
from locac_tui.core.refusals import refusal_line
from locac_tui.core.search import FIELDS, MAX_QUERY, snippet
from locac_tui.core.session import SessionInfo, boundary_name, parse_step
from locac_tui.core.text import clip, one_line
from locac_tui.core.usage import cost
from locac_tui.findings.descriptions import lead_place
from locac_tui.findings.last_checks import last_check_in_words
from locac_tui.findings.masking import AlreadyMasked, masked_lines
from locac_tui.findings.wording import history_of
from locac_tui.git.change_text import size_of, span_of
from locac_tui.reports.document import FOLDED
from locac_tui.reports.fragments import highlighted, painted, shown
from locac_tui.reports.html import html_report, style, templates
from locac_tui.reports.report import Report
from locac_tui.reports.status import status_blocks
from locac_tui.review.board import time_in_words
from locac_tui.service.crashes import log_crash
from locac_tui.service.names import name_of, names_by_id, names_of
from locac_tui.service.observer import FRESH_SECONDS, Observer
from locac_tui.service.project import Project
from locac_tui.sessions.comparison import line_up
from locac_tui.sessions.tree import Standing
from locac_tui.web import transcript, treemap
from locac_tui.web.lineage import lanes_of
from locac_tui.web.paging import page_of
from locac_tui.web.register import ALL_STATUSES, COUNTING, SORTS, UNJUDGED, Listing

Choice = TypeVar("Choice", bound=str)
Context = dict[str, Any]

FLAWS, SESSIONS, FILES, LINES = 50, 100, 100, 1_000  # on a page
_LINE_CHARS = 2_000
_DIFFS = 20
_EVENTS = 50
_WORST = 8
_HELPERS = 200
_SNIPPET = 240


class _BadAddress(LocacError):
    pass


class Pages:
    def __init__(self, observer: Observer, token: str, command: Callable[[str], str]) -> None:
        self._observer = observer
        self._base = f"/{token}"
        self._listed: Listing | None = None
        self._templates = templates(PackageLoader("locac_tui.web"))
        self._templates.filters |= {
            "local": local,
            "time_in_words": time_in_words,
            "boundary_name": boundary_name,
        }
        self._templates.globals |= {
            "target": self._project.locations.target_name,
            "url": self._url,
            "session_url": self._session_url,
            "source_url": self._source_url,
            "command": lambda words: command(shlex.join(words)),
            "cost_of": lambda spend: cost(spend, self._project.settings.prices),
            "refusal_line": refusal_line,
            "lead_place": lead_place,
            "last_check_in_words": last_check_in_words,
            "marked": _marked,
            "SEVERITIES": SEVERITIES,
            "STATUSES": ALL_STATUSES,
            "change_in_words": lambda review: f"{span_of(review)}: {size_of(review)}",
            "BY_HAND": BY_HAND,
            "FIELDS": FIELDS,
        }
        pages = {
            "/": self.overview,
            "/flaws": self.register,
            "/flaws/{id}": self.flaw,
            "/sessions": self.lineage,
            "/sessions/{id}": self.session,
            "/sessions/{id}/scan": self.scan,
            "/compare": self.compare,
            "/coverage": self.coverage,
            "/source": self.source,
            "/search": self.search,
        }
        routes = [
            *(Route(path, self._guarded(self._page(gather))) for path, gather in pages.items()),
            Route("/report", self._guarded(self.report)),
            Route("/version", self.version),
            Route("/report.css", Response(style(), media_type="text/css")),
            Mount("/static", StaticFiles(packages=[("locac_tui.web", "static")])),
            Route("/{rest:path}", self._guarded(_no_such_page)),
        ]
        self.app = Router([Mount(self._base, Starlette(routes=routes))])

    @property
    def _project(self) -> Project:
        """It is another once the settings have changed."""
        return self._observer.project

    async def overview(self, request: Request) -> Context:
        report = await self._observer.report()
        listing = await self._listing()
        running = await self._project.overviews(only=await self._observer.running())
        named = [each.session.id for each in running]
        named += [each.session.id for each in report.incomplete_sittings]
        return {
            "report": report,
            "status": painted(status_blocks(report)),
            "listing": listing,
            "worst": listing.matching("", COUNTING, "", "severity")[:_WORST],
            "running": [each for each in running if not each.session.profile.delegated],
            "names": await names_by_id(self._project, named),
            "boards": await self._observer.scans(),
        }

    async def register(self, request: Request) -> Context:
        listing = await self._listing()
        chosen = {
            "severity": _choice(request, "severity", SEVERITIES) or "",
            "status": _choice(request, "status", (COUNTING, UNJUDGED, *ALL_STATUSES)) or "",
            "q": _query(request),
            "sort": _choice(request, "sort", SORTS) or "severity",
        }
        page = page_of(listing.matching(*chosen.values()), _number(request, "page"), FLAWS)
        page = page._replace(items=listing.masked(page.items, self._observer.masked))
        # Whoever filters or sorts has asked for what comes up, so only the plain list folds.
        folds = chosen["sort"] == "severity" and page.total == len(listing.rows)
        low = AlreadyMasked(row for row in page.items if folds and row.severity in FOLDED)
        rows = AlreadyMasked(row for row in page.items if not (folds and row.severity in FOLDED))
        return {"listing": listing, "chosen": chosen, "page": page, "rows": rows, "low": low}

    async def flaw(self, request: Request) -> Context:
        register = self._project.register
        flaw = await register.flaw(request.path_params["id"])
        first = flaw.found_by[0]
        overviews = await self._project.overviews(only={each.session for each in flaw.found_by})
        fix = await self._observer.fix(flaw)
        history = history_of(flaw)
        named = {each.session for each in history[-_EVENTS:] if each.session}
        named.update(each.session for each in flaw.found_by)
        if fix:
            named.add(fix.session.id)
        return {
            "flaw": flaw,
            "fix": fix,
            "fork_at_fix": await self._observer.end_of_step(fix.session.id, fix.seq) if fix else None,
            "most_diffs": _DIFFS,
            "places": await register.places([flaw]),
            "history": history,
            "most_events": _EVENTS,
            "fork_at": await self._observer.end_of_step(first.session, first.seq),
            "sessions": {each.session.id: each.session for each in overviews},
            "names": await names_by_id(self._project, named),
        }

    async def lineage(self, request: Request) -> Context:
        overviews = await self._project.with_tallies(await self._project.overviews())
        page = page_of(await asyncio.to_thread(lanes_of, overviews), _number(request, "page"), SESSIONS)
        sessions = []
        for lane in page.items:
            sessions.append(lane.overview.session)
            # A standing takes a look at the log. Workers are many, and their scan's page has theirs.
            sessions += [each.session for each in lane.helpers[:_HELPERS] if not each.session.profile.listed]
        return {
            "page": page,
            "names": names_of(overviews),
            "standings": await self._standings(*sessions),
            "delegated": {each.session.id for each in overviews if each.session.profile.delegated},
            "scanning": await self._observer.scanning_sessions(),
            "most_helpers": _HELPERS,
        }

    async def session(self, request: Request) -> Context:
        session = await self._project.resolve(request.path_params["id"])
        asked = request.query_params.get("step", "")
        step = parse_step(asked, session.length) if asked not in ("", "end") else None
        at = _number(request, "at") or session.boundary + 1 if step is None else step
        span = transcript.span_around(min(at, session.length - 1))
        if asked == "end":
            span = transcript.latest_span(session.length)
        passage = await self._observer.passage(session, span.start, span.stop)
        whole = "whole" in request.query_params
        related = {session.id, *passage.writers.values()}
        if session.parent:
            related.add(session.parent)
        return {
            "session": session,
            "names": await names_by_id(self._project, related),
            "scan": await self._observer.scan_of(session),
            "passage": passage,
            "rows": [
                transcript.shown(e, passage.calls, whole=whole and e.seq == step) for e in passage.entries
            ],
            "span": span,
            "size": transcript.ENTRIES,
            "step": step,
            "fork_at": None if step is None else await self._observer.end_of_step(session.id, step),
            "standing": await self._observer.standing(session),
            "follows": asked == "end",
        }

    async def scan(self, request: Request) -> Context:
        session = await self._project.resolve(request.path_params["id"])
        if not (board := await self._project.scans.board(session)):
            raise LocacError(f"Session {session.short_id} has not begun a scan. Start one: locac --scan")
        parts = sorted(board.parts, key=lambda part: part.status == "done")
        return {
            "session": session,
            "name": await name_of(self._project, session),
            "board": board,
            "page": page_of(parts, _number(request, "page"), FILES),
        }

    async def compare(self, request: Request) -> Context:
        if len(ids := request.query_params.getlist("with")) != 2:
            raise _BadAddress("A comparison takes two sessions. Tick two under Sessions.")
        mine, theirs = [await self._project.resolve(each) for each in ids]
        comparison = await (await self._project.view(mine)).compare(theirs)
        diffs = {}
        for change in (comparison.files or ())[:_DIFFS]:
            try:
                diffs[change.path] = await self._observer.diff(*comparison.snapshots, change.path)
            except LocacError as error:
                diffs[change.path] = str(error)
        flaws = sorted(line_up([comparison]), key=lambda flaw: not flaw.differences)
        return {
            "comparison": comparison,
            "page": page_of(flaws, _number(request, "page"), FLAWS),
            "diffs": diffs,
            "names": {each.id: await name_of(self._project, each) for each in (mine, theirs)},
            "standings": await self._standings(mine, theirs),
        }

    async def coverage(self, request: Request) -> Context:
        coverage = await self._observer.coverage()
        folder = request.query_params.get("in", "").strip("/")
        folder += "/" if folder else ""
        areas = treemap.areas_in(folder, coverage.files)
        if folder and not areas:
            raise LocacError(f"No source in scope lies in {one_line(folder)}.")
        flaws = defaultdict[str, set[int]](set)  # by the path of each file and folder
        for path, rows in (await self._listing()).counting_in.items():
            for end in [*(at + 1 for at, character in enumerate(path) if character == "/"), len(path)]:
                flaws[path[:end]].update(row.flaw.number for row in rows)
        return {
            "coverage": coverage,
            "folder": folder,
            "here": treemap.Area(folder, folder, [file for area in areas for file in area.files], True),
            "tiles": treemap.tiles_of(folder, areas),
            "map": treemap.Box(0, 0, treemap.WIDTH, treemap.HEIGHT),
            "page": page_of(areas, _number(request, "page"), FILES),
            "flaws": flaws,
        }

    async def source(self, request: Request) -> Context:
        if not (path := request.query_params.get("path")):
            raise _BadAddress("This address names no file. Pick one under Coverage.")
        file = await self._observer.source(path)
        line = _number(request, "line")
        marks = await self._project.source.marks(file)
        listing = await self._listing()
        page = page_of(file.lines, _number(request, "page") or (line - 1) // LINES + 1, LINES)
        lines = await asyncio.to_thread(masked_lines, file.path, page.items)
        pinned = defaultdict[int, list[Flaw]](list)
        for each in marks.flaws:
            if each.flaw.counts:
                pinned[each.first].append(each.flaw)
        return {
            "path": file.path,
            "page": page,
            "lines": highlighted([clip(each, _LINE_CHARS) for each in lines], path=file.path),
            "is_clipped": any(len(each) > _LINE_CHARS for each in page.items),
            "marks": marks,
            "lines_read": len(marks.read) - marks.read.count(0),
            "pinned": dict(pinned),
            "listing": listing,
            "rows": listing.counting_in.get(file.path, []),
        }

    async def search(self, request: Request) -> Context:
        query = _query(request)
        field = _choice(request, "field", FIELDS)
        found = await self._observer.search(query, field)
        names = await names_by_id(self._project, {hit.session for hit in found.hits})
        return {"query": query, "field": field, "found": found, "names": names}

    async def report(self, request: Request) -> Response:
        session = request.query_params.get("session")
        report = await self._observer.report_now(await self._project.resolve(session) if session else None)
        back = self._session_url(report.session.id) if report.session else self._url("")
        return HTMLResponse("".join([piece async for piece in html_report(report, back)]))

    async def version(self, request: Request) -> Response:
        """An open page asks for it each second. It looks at the files early, so that no page has to."""
        return PlainTextResponse(await self._version(request, FRESH_SECONDS / 4))

    async def _version(self, request: Request, seconds: float = FRESH_SECONDS) -> str:
        """It changes with the audit, and with the file that the page shows.

        A problem is a version too, so that an open page shows it, and comes back once it is mended.
        """
        try:
            self._observer.follow_settings()
            version = await self._observer.version(seconds)
            if path := request.query_params.get("path"):
                file = await self._observer.source(path)
                version += f".{hash(tuple(file.lines))}"
        except LocacError as error:
            return f"problem.{hash(str(error))}"
        return version

    def _page(
        self, gather: Callable[[Request], Awaitable[Context]]
    ) -> Callable[[Request], Awaitable[Response]]:
        """A page's template is named after the method that gathers what it shows."""

        async def respond(request: Request) -> Response:
            # The version is taken first, so that what is written meanwhile is fetched.
            version = await self._version(request)
            await self._observer.flaws()  # Any page may repeat a credential that only a flaw shows to be one.
            context = await gather(request)
            running = len(await self._observer.running())
            return self._render(request, gather.__name__, 200, version=version, at_work=running, **context)

        return respond

    def _guarded(
        self, respond: Callable[[Request], Awaitable[Response]]
    ) -> Callable[[Request], Awaitable[Response]]:
        async def answer(request: Request) -> Response:
            try:
                self._observer.follow_settings()
                return await respond(request)
            except LocacError as error:
                status = 400 if isinstance(error, _BadAddress) else 404
                message = str(error)
                version = await self._version(request)
            except Exception as error:
                details = f" The details are in {path}." if (path := log_crash(error)) else ""
                status = 500
                message = f"A fault in locac stopped this page ({type(error).__name__}).{details}"
                version = ""  # The page stops asking, since each try would log the fault again.
            return self._render(request, "problem", status, version=version, at_work=0, message=message)

        return answer

    def _render(self, request: Request, name: str, status: int, /, **context: Any) -> Response:
        def changed(**changes: object) -> str:
            """This page's address, with other values for some of its parameters."""
            kept = [(key, value) for key, value in request.query_params.multi_items() if key not in changes]
            return "?" + urlencode([(key, value) for key, value in [*kept, *changes.items()] if value])

        # A report is too large to go through for each page. What a page shows of it was masked as it was gathered.
        context |= self._observer.masked(
            {key: value for key, value in context.items() if not isinstance(value, Report)}
        )
        pulse = self._url("version", path=request.query_params.get("path"))
        template = self._templates.get_template(f"{name}.html")
        html = template.render(view=name, changed=changed, pulse=pulse, **context)
        return HTMLResponse(html, status)

    async def _listing(self) -> Listing:
        flaws = await self._observer.flaws()
        if self._listed is None or self._listed.flaws is not flaws:
            self._listed = await asyncio.to_thread(Listing, flaws, self._listed)
        return self._listed

    async def _standings(self, *sessions: SessionInfo) -> dict[str, Standing]:
        return {each.id: await self._observer.standing(each) for each in sessions}

    def _url(self, *parts: str, **query: object) -> str:
        given = {key: value for key, value in query.items() if value not in (None, "")}
        path = "/".join(quote(part, safe="", errors="replace") for part in parts)
        return f"{self._base}/{path}" + (
            f"?{urlencode(given, doseq=True, errors='replace')}" if given else ""
        )

    def _session_url(self, session: str, seq: int | None = None) -> str:
        if seq is None or seq < 0:
            return self._url("sessions", session)
        return f"{self._url('sessions', session, step=seq)}#s{seq}"

    def _source_url(self, cited: Citation) -> str:
        """Only today's files of the target are served."""
        if cited.revision or cited.outside:
            return ""
        return f"{self._url('source', path=cited.path, line=cited.start_line)}#L{cited.start_line}"


async def _no_such_page(request: Request) -> Response:
    raise LocacError("There is no such page. The overview leads to all the others.")


def _marked(text: str, terms: list[str]) -> Markup:
    """The part of a hit that holds the search's words, with those marked."""
    words = "|".join(map(re.escape, terms)) or "(?!)"
    parts = re.split(f"({words})", shown(snippet(text, terms, _SNIPPET)), flags=re.IGNORECASE)
    return Markup().join(
        Markup("<mark>{}</mark>").format(part) if at % 2 else part for at, part in enumerate(parts)
    )


def _choice(request: Request, name: str, choices: Collection[Choice]) -> Choice | None:
    given = request.query_params.get(name, "")
    if given and given not in choices:
        raise _BadAddress(f"`{one_line(given, 40)}` is no {name}. Give one of {', '.join(choices)}.")
    return next((each for each in choices if each == given), None)


def _number(request: Request, name: str) -> int:
    """0 if it is not given."""
    given = request.query_params.get(name) or "0"
    if not (given.isascii() and given.isdigit() and len(given) < 12):
        raise _BadAddress(f"`{one_line(given, 40)}` is no {name}. Give a number.")
    return int(given)


def _query(request: Request) -> str:
    if len(query := request.query_params.get("q", "")) > MAX_QUERY:
        raise _BadAddress(f"A search can have at most {MAX_QUERY:,} characters. Give a few words.")
    return query
