"""Runs a scanner in an unpacked release, and reads the SARIF on its stdout."""

import asyncio
import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Lead
from locac_tui.core.text import one_line
from locac_tui.evaluation.archives import Files
from locac_tui.evaluation.releases import unpack
from locac_tui.evaluation.scoring import Audit, Report
from locac_tui.findings.leads import read_leads
from locac_tui.findings.sarif_log import MAX_FILE_BYTES
from locac_tui.sandbox.process import Process
from locac_tui.system.decoding import to_text
from locac_tui.system.programs import trusted_folders
from locac_tui.target.target import Target

SCANNER_SECONDS = 600
# `head` keeps a runaway scanner from filling the disk, and `tail` lets it log as much as it likes.
_SCRIPT = (
    f'{{ {{ /bin/sh -c "$1"; echo $? >"$2"; }} | head -c {MAX_FILE_BYTES + 1} >"$3"; }} 2>&1 | tail -c 300'
)
_NOT_STARTED = (126, 127)
# In SARIF an empty list is a scan that found nothing, and no list is no scan. The reader of leads takes both alike.
_SCANNED = re.compile(r'"results"\s*:\s*\[|"executionSuccessful"\s*:\s*true')


async def run_scanner(command: str, files: Files, seconds: float) -> Audit:
    with tempfile.TemporaryDirectory(prefix="locac-") as name:
        root, status_file, log = (Path(name).resolve() / each for each in ("release", "status", "stdout"))
        await asyncio.to_thread(unpack, files, root)
        arguments = ["/bin/sh", "-c", _SCRIPT, "sh", command, str(status_file), str(log)]
        result = await Process((), lambda text: None).run(arguments, _environment_for(root), root, seconds)
        if result.stopped:
            raise LocacError(
                f"The scanner did not end within {seconds:g} s. Give it longer with --scanner-timeout."
            )
        status = int(status_file.read_text()) if status_file.exists() else result.exit_status or 128
        said = f" It said: {one_line(result.output, 300)}" if result.output.strip() else ""
        if status in _NOT_STARTED:
            raise LocacError(
                f"The scanner did not start. It runs in the release, so give its full path.{said}"
            )
        ended = f"The scanner exited with status {status}"
        try:
            found = await asyncio.to_thread(read_leads, log, Target(root))
        except LocacError as error:
            # The reader's own advice is for a file that the user saved.
            cause = str(error).removeprefix("In ").partition(". ")[0]
            raise LocacError(
                f"{ended}, and its {cause}. It must print SARIF and nothing else.{said}"
            ) from None
        if not (found.leads or found.failed or _SCANNED.search(to_text(log.read_bytes()).text)):
            raise LocacError(
                f"{ended}, and its SARIF has no run with `results`, so nothing shows that it scanned.{said}"
            )
    if found.failed:
        raise LocacError(f"{ended}, and says that it failed.{said}")
    if _shows_a_failure(status, found.leads):
        raise LocacError(f"{ended}, and so failed.{said}")
    if found.leads and not any(lead.located for lead in found.leads):
        raise LocacError(f"None of the scanner's results names a file of the release: {found.unmatched[0]}")
    return Audit(reports=[_report_of(lead) for lead in found.leads])


def _environment_for(release: Path) -> dict[str, str]:
    """Without these, `python -m bandit` would import the release's own modules."""
    module_folders = os.getenv("PYTHONPATH", "").split(os.pathsep)
    return {
        **os.environ,
        "PYTHONSAFEPATH": "1",
        "PYTHONPATH": os.pathsep.join(filter(os.path.isabs, module_folders)),
        "PATH": os.pathsep.join(trusted_folders(release)),
    }


def _shows_a_failure(status: int, leads: Sequence[Lead]) -> bool:
    """Many scanners exit with 1 because they found something."""
    return status > 128 or (status != 0 and not leads)


def _report_of(lead: Lead) -> Report:
    path = lead.path if lead.start_line else ""
    return Report(path, lead.start_line, lead.end_line, lead.cwe, lead.rule, lead.severity)
