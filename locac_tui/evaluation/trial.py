"""Works through the cases side by side. What goes wrong with one costs that case alone."""

import asyncio
import hashlib
import shutil
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from locac_tui import __version__
from locac_tui.agent.context import Harness
from locac_tui.config.settings import Settings
from locac_tui.core.errors import LocacError, reason_of
from locac_tui.core.profiles import PROFILES
from locac_tui.core.stopper import Stopped, Stopper
from locac_tui.evaluation.archives import Files
from locac_tui.evaluation.auditor import FOCUS, PROMPT, Auditor
from locac_tui.evaluation.corpus import SIDES, Corpus, Malformed, Pair, Side
from locac_tui.evaluation.releases import Releases, digest_of, require_difference
from locac_tui.evaluation.saved import Setup, write_file
from locac_tui.evaluation.scanner import SCANNER_SECONDS, run_scanner
from locac_tui.evaluation.scoring import Audit, Result, score, score_malformed
from locac_tui.provider.claude import ClaudeProvider
from locac_tui.review.plan import ScanOptions
from locac_tui.service.crashes import log_crash
from locac_tui.service.invocation import Invocation


class Options(Struct, frozen=True):
    scanner: str
    scanner_seconds: float
    scan: ScanOptions | None  # None for one session
    runs: int
    jobs: int
    fresh: bool

    @classmethod
    def of(cls, given: Invocation) -> "Options":
        if given.scanner and (given.scan or given.passes or any(given.settings.values())):
            raise LocacError("--scanner calls no model, so it takes no --scan, --passes, model or budget.")
        if given.scanner_timeout and not given.scanner:
            raise LocacError("--scanner-timeout goes only with --scanner.")
        scan = replace(given.scan_options, focus=FOCUS)
        scans = given.scan or given.passes
        if given.no_challenge and not scans:
            raise LocacError("--no-challenge goes only with --scan.")
        return cls(
            given.scanner,
            given.scanner_timeout or SCANNER_SECONDS,
            scan if scans else None,
            given.runs,
            scan.jobs,
            given.fresh,
        )


def _by_release(cases: list[Pair | Malformed]) -> list[list[Pair | Malformed]]:
    """The smallest first. Cases that share a release go in turn, since all but one would only wait for it."""
    groups = defaultdict[str, list[Pair | Malformed]](list)
    for case in sorted(cases, key=lambda case: case.code_lines if isinstance(case, Pair) else 0):
        if isinstance(case, Pair):
            groups[case.identity("vulnerable")].append(case)
        else:
            groups[case.id].append(case)
    return list(groups.values())


class Trial:
    def __init__(self, corpus: Corpus, home: Path, settings: Settings, options: Options) -> None:
        self.corpus = corpus
        self.settings = settings
        self.options = options
        self.folder = home / "eval"
        self.releases = Releases(self.folder / "releases", corpus.folder, settings.skip)
        self.stopper = Stopper()
        self.auditor = Auditor(home, settings, options.scan, self.stopper)
        self.kept = 0  # audits that an earlier command had finished
        self._address = ""  # of the model's server; a dry run does not know it
        self._audits: dict[Path, Audit] = {}  # This command's, by the path of their record.
        self._turns = defaultdict[Path, asyncio.Lock](asyncio.Lock)

    @property
    def setup(self) -> Setup:
        if self.options.scanner:
            return Setup(__version__, scanner=self.options.scanner)
        settings = self.settings
        scan = self.options.scan
        server = urlsplit(self._address).netloc  # a gateway's path may hold a token
        setup = Setup(__version__, settings.model, settings.effort, provider=settings.provider, server=server)
        return replace(setup, passes=scan.passes, challenge=scan.challenge) if scan else setup

    async def require_model(self) -> None:
        """So that a missing key is one error, and comes before any download."""
        if not self.options.scanner:
            self.auditor.budget.require_price(self.settings.model)
            provider = ClaudeProvider(self.settings)
            try:
                self._address = await provider.address()
            finally:
                await provider.close()

    async def run(self, on_result: Callable[[Result], None]) -> list[Result]:
        """Small cases go first, so that a budget finishes as many as it can. The results are in the corpus's order."""
        if self.options.fresh and not self.options.scanner:
            await asyncio.to_thread(self._forget)
        runs = range(1, self.options.runs + 1)
        groups = _by_release(self.corpus.cases)
        waiting = ((group, run) for run in runs for group in groups)
        results: dict[tuple[str, int], Result] = {}

        async def work() -> None:
            for group, run in waiting:
                for case in group:
                    results[case.id, run] = await self._result(case, run)
                    on_result(results[case.id, run])

        await asyncio.gather(*(work() for _ in range(self.options.jobs)))
        return [results[case.id, run] for case in self.corpus.cases for run in runs]

    async def _result(self, case: Pair | Malformed, run: int) -> Result:
        if isinstance(case, Malformed):
            return score_malformed(case, run)
        audits = dict.fromkeys(SIDES, Audit())
        files: dict[Side, Files] = {}
        try:
            for side in SIDES:  # nothing is paid for until both are here
                self.stopper.check()
                files[side] = await self.stopper.guard(self.releases.files(case, side))
            require_difference(files)
            for side in SIDES:
                audits[side] = await self._audit(case, side, run, files.pop(side))
                if audits[side].unfinished:
                    break
        except Stopped:
            audits[side] = Audit(self.stopper.reason)
        except LocacError as error:
            audits[side] = Audit(str(error))
        except OSError as error:
            audits[side] = Audit(f"{error.filename or 'A file'}: {reason_of(error)}")
        except Exception as error:
            audits[side] = Audit(f"A fault in locac ({type(error).__name__}). See {log_crash(error)}")
        return score(case, run, audits["vulnerable"], audits["fixed"])

    async def _audit(self, pair: Pair, side: Side, run: int, files: Files) -> Audit:
        """A release is audited once in each run. Its cost goes to the first case that needs it."""
        digest = await asyncio.to_thread(digest_of, files)
        record = self._records_of(pair.identity(side)) / f"{run}-{digest}.json"
        async with self._turns[record]:
            if shared := self._audits.get(record):
                return replace(shared, tokens=0, dollars=None)
            self._audits[record] = await self._kept_or_new(record, files)
            return self._audits[record]

    async def _kept_or_new(self, record: Path, files: Files) -> Audit:
        if command := self.options.scanner:  # never kept: its program or its rules may have changed since
            return await self.stopper.guard(run_scanner(command, files, self.options.scanner_seconds))
        with suppress(OSError, msgspec.DecodeError):
            audit = msgspec.json.decode(record.read_bytes(), type=Audit)
            self.kept += 1
            return audit
        audit = await self.auditor.audit(files)
        if not audit.can_be_redone:
            write_file(record, msgspec.json.encode(audit))
        return audit

    def _forget(self) -> None:
        """All at once, so that a fresh trial which is cut short leaves no old audit for its restart."""
        pairs = [case for case in self.corpus.cases if isinstance(case, Pair)]
        for release in {pair.identity(side) for pair in pairs for side in SIDES}:
            if (folder := self._records_of(release)).exists():
                try:
                    shutil.rmtree(folder)
                except OSError as error:
                    raise LocacError(f"Cannot clear {folder} for --fresh: {reason_of(error)}.") from None

    def _records_of(self, release: str) -> Path:
        """Where a release's finished audits are kept. All that could change them, but for the code, is in the name."""
        settings = self.settings
        prompts = [PROMPT, *(Harness.of(profile).digest for profile in PROFILES.values())]
        limits = [
            self._address,
            settings.context_window,
            settings.skip,
            settings.exclude,
            settings.encoding,
        ]
        key = msgspec.json.encode([self.setup, prompts, limits, release])
        return self.folder / "audits" / hashlib.sha256(key).hexdigest()[:32]
