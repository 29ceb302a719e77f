"""`python -m tests.pictures_web` renews the manual's picture of the viewer, from a scripted audit."""

import asyncio
import os
from pathlib import Path

from tests.support.api import ApiServer, call
from tests.support.audits import SAMPLE, Audits, tar_finding, upload_evidence, write_files
from tests.support.command import Locac
from tests.support.isolation import isolated
from tests.web.browsing import chromium, viewer

PICTURE = Path(__file__).parents[1] / "docs" / "web.png"


async def draw(api, target):
    audits = Audits(api, target)
    try:
        live = await audits.new()
        reason = "A member named `../../app/views.py` replaces the shop's own code."
        verdict = call("set_verdict", finding="F1", verdict="confirmed", reason=reason)
        await audits.run(
            live, tar_finding(), upload_evidence(), verdict, "One flaw.", prompt="audit the uploads"
        )
    finally:
        await audits.close()
    with viewer(Locac(target)) as server:
        async with chromium() as browser:
            page = await browser.new_page(viewport={"width": 920, "height": 840})
            await page.goto(f"{server.address}flaws/V1")
            await page.screenshot(path=PICTURE)


if __name__ == "__main__":
    with isolated() as folder, ApiServer() as api:
        os.environ.update(api.env)
        asyncio.run(draw(api, write_files(folder / "shop", SAMPLE)))
