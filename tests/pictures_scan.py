"""`python -m tests.pictures_scan`: holds a scan halfway in the real app, and writes the README's picture."""

import asyncio
import os
import threading
from pathlib import Path

from locac_tui.review.plan import ScanOptions
from tests.support.api import ApiServer, call, reply
from tests.support.app import on_screen
from tests.support.audits import SAMPLE, Audits, sql_finding, tar_finding, write_files
from tests.support.isolation import isolated
from tests.support.scans import SMALL, filler, scripted

PICTURE = Path(__file__).parents[1] / "docs" / "scan.svg"
_QUICK = ("auth/sessions.py", "auth/tokens.py", "api/handlers.py", "admin/views.py")
_SLOW = ("app/orders.py", "billing/invoices.py", "catalogue/search.py", "mail/templates.py")
_LATER = ("reports/export.py", "shipping/rates.py", "stock/counts.py", "tasks/nightly.py")


async def take(api, target):
    names = (*_QUICK, *_SLOW, *_LATER)
    write_files(target, {name: filler(Path(name).stem, 105 + at) for at, name in enumerate(names)})
    held = reply("Following the callers.", hold=threading.Event())
    scripts = {name: [reply(call("grep", pattern=Path(name).stem)), held] for name in _SLOW[1:] + _LATER}
    scripts |= {name: [reply("Nothing here. " * 10, delay=0.5)] for name in _QUICK}
    scripts["app/views.py"] = [
        reply(sql_finding(), tar_finding()),
        reply(call("read_file", path="unpack.py")),
        held,
    ]
    api.respond, audits = scripted(scripts), Audits(api, target)
    try:
        async with on_screen(await audits.new(context_window=SMALL), (120, 24)) as ui:
            ui.main.scan_options = ScanOptions(survey=False)
            await ui.enter("/scan", "Estimate")
            await ui.press("ctrl+y")
            await ui.see("4 done, 4 running", "2 flaws")
            await asyncio.sleep(1)
            while "Tar member" not in ui.text:
                await ui.press("tab")
                await asyncio.sleep(0.3)
            return await ui.picture()
    finally:
        await audits.close()


if __name__ == "__main__":
    with isolated() as folder, ApiServer() as server:
        os.environ.update(server.env)
        PICTURE.write_text(asyncio.run(take(server, write_files(folder / "shop", SAMPLE))))
