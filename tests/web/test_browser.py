"""The viewer and the exported page in real Chromium."""

import re
import select
import socket
import threading
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import pytest
from playwright.async_api import expect

from locac_tui.reports.html import html_report
from tests.support import scans
from tests.support.api import call, reply, think
from tests.support.api.script import refusal
from tests.support.audits import sql_finding, tar_finding, upload_evidence, write_files
from tests.support.reports import project_report_full_of, report_full_of
from tests.web.browsing import CHROMIUM, chromium, viewer

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on the PATH")
expect.set_options(timeout=30_000)

# What is on a page that locac's templates never put there.
_FOREIGN = """() => [
    ...document.querySelectorAll("img, iframe, object, embed, base, body :is(script, style, link, meta)"),
    ...[...document.querySelectorAll("*")].filter((e) => e.getAttributeNames().some((n) => /^(on|style$)/.test(n))),
].map((e) => e.outerHTML).concat(window.ran ? ["a script ran"] : [])"""
_LINKS = """() => [...document.querySelectorAll("a, form")].map(
    (e) => new URL(e.getAttribute("href") ?? e.getAttribute("action"), location).href.split("#")[0])"""


@pytest.fixture
def listener():
    """Hostile text points here."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


def was_reached(listener):
    return bool(select.select([listener], [], [], 0)[0])


def hostile_text(listener):
    at = f"http://127.0.0.1:{listener.getsockname()[1]}"
    markup = f"\"'></title></pre><img src={at} onerror=ran=1><script>ran=1</script>"
    return f"{markup} ![i]({at}) [l](javascript:ran=1) {at} \u202e"


def is_expected(message):
    return "ERR_CONNECTION" in message.text or message.location["url"].endswith("/favicon.ico")


@asynccontextmanager
async def page_of(**options):
    """A test fails on any error in the page, and so on anything that the policy had to block."""
    async with chromium() as browser:
        page, errors = await browser.new_page(**options), []
        page.on("pageerror", errors.append)
        page.on("console", lambda said: is_expected(said) or errors.append(said.text))
        yield page
        assert errors == []


async def test_hostile_text_stays_text_on_every_page_and_in_the_file(
    audits, locac, target, listener, tmp_path
):
    text = hostile_text(listener)
    long = f"{text}\n\n<iframe src={text}>\n\n[r]: {text}\n\n| a |\n|---|\n| {text} |\n\n```html\n{text}\n```"
    name = "\"'><img src=x onerror=ran=1>#?&%2e"
    path = f"{name}/{name}.html"
    write_files(target, {path: f"{text}\nsecond {text}\n"})
    live, cited = await audits.new("ask"), {"path": path, "start_line": 1, "end_line": 1, "quote": text}
    await live.project.set_brief(long)
    calls = [
        call("read_file", path=path),
        tar_finding(**cited, title=text, description=long, impact=long, fix=long),
        upload_evidence(**cited, note=text),
        call("add_evidence", finding="F1", note=text, pattern=re.escape(text)),
        call("set_verdict", finding="F1", verdict="confirmed", reason=text),
        call("plan", steps=[{"text": text, "status": "pending"}]),
        tar_finding(title=text, quote=text, description=text),
        call("grep", pattern=text, path=text),
    ]
    audits.api.respond = long
    await audits.run(live, reply(think(long), long, *calls), prompt=long)
    audits.api.script(call("set_verdict", finding="F1", verdict="unproven", reason=text), long)
    await live.triage.challenge("F1")
    await live.project.judge(["V1"], "confirmed", text)
    fork = await audits.fork(live, 1)
    await audits.run(fork, sql_finding(title=text), long, prompt=text)
    await live.project.rename(fork.info, text)

    audits.api.respond = scans.scripted({path: [refusal("cyber", text)]})
    await scans.scan(audits, survey=False, focus=text)

    files = [tmp_path / f"{number}.html" for number in range(4)]
    await live.export_to("html", files[0])
    await live.project.export_to("html", files[1], prompts=True)
    for file, report in zip(files[2:], (report_full_of(long), project_report_full_of(long)), strict=True):
        file.write_text("".join([piece async for piece in html_report(report)]))

    # With the policy off, only the escaping stands between the text and the browser.
    with viewer(locac) as server:
        async with page_of(bypass_csp=True, viewport={"width": 360, "height": 700}) as page:
            requests = []
            page.on("request", lambda request: requests.append(request.url))

            async def links_of(address):
                assert (await page.goto(address)).ok, address
                assert await page.evaluate(_FOREIGN) == [], address
                assert await page.evaluate("document.documentElement.scrollWidth") == 360, address
                words = await page.text_content("main")
                assert "\u202e" not in words
                return await page.evaluate(_LINKS), "<script>ran=1</script>" in words

            due, seen, shown_on = [server.address, f"{server.address}search?q=<script>ran"], set(), set()
            while due:
                address = due.pop()
                assert address.startswith(server.address)
                # One of each kind: the steps of a session, or the orders of a list, are the same page.
                if (kind := re.sub(r"(step|sort|severity|status|line)=[^&]*", "", address)) not in seen:
                    seen.add(kind)
                    links, shows_it = await links_of(address)
                    due += [link for link in links if not link.endswith("/compare")]
                    shown_on |= (
                        {re.sub(r"/.+", "/…", urlsplit(address).path.removeprefix(server.base))}
                        if shows_it
                        else set()
                    )
            pages = {
                "",
                "flaws",
                "flaws/…",
                "sessions",
                "sessions/…",
                "compare",
                "source",
                "search",
                "report",
            }
            assert shown_on == pages and all(part in " ".join(seen) for part in ("coverage?in=", "/scan"))
            assert all(each.startswith(server.address) for each in requests)

            for file in files:
                requests.clear()
                links, shows_it = await links_of(file.as_uri())
                assert shows_it and set(links) == {file.as_uri()} and requests == [file.as_uri()]
            assert not was_reached(listener)

            # The same text as markup does run and does call out, unless the policy is on.
            guarded = await page.context.browser.new_page()
            for address in (server.address, files[0].as_uri()):
                await guarded.goto(address)
                await guarded.evaluate(
                    "(text) => new Promise((done) => { addEventListener('error', () => setTimeout(done), true);"
                    "document.body.append(document.createRange().createContextualFragment(text)) })",
                    text,
                )
                assert await guarded.evaluate("[window.ran, getComputedStyle(document.body).margin]") == [
                    None,
                    "0px",
                ]
            assert not was_reached(listener)
            await page.set_content(text, wait_until="domcontentloaded")
            assert await page.evaluate("window.ran") and select.select([listener], [], [], 30)[0]


async def test_a_finding_arrives_live_and_the_keys_lead_to_its_step(audits, locac):
    live, finding, ending = await audits.new(), threading.Event(), threading.Event()
    await audits.calls(live, call("read_file", path="unpack.py"), tar_finding(), upload_evidence())
    audits.api.script(
        reply(sql_finding(), hold=finding), reply("That is all that I found.", chunk=4, hold=ending)
    )
    await live.send("now the search")
    with viewer(locac) as server:
        async with page_of(permissions=["clipboard-read", "clipboard-write"]) as page:
            await page.goto(server.address)
            await expect(page.locator("#running")).to_contain_text("audit this")
            await page.keyboard.press("2")
            await page.wait_for_url("**/flaws")
            await page.keyboard.press("j")
            await page.evaluate("window.same = document.getElementById('V1')")
            finding.set()
            await expect(page.locator("tbody [data-item]")).to_have_text(
                [re.compile("SQL"), re.compile("Tar member")]
            )
            assert await page.evaluate("window.same.contains(document.activeElement)")  # with no reload

            await page.keyboard.press("Enter")
            await page.wait_for_url("**/flaws/V1")
            await expect(page.locator(".cited")).to_contain_text("archive.extractall(folder)")
            await expect(page.locator(".exhibit")).to_contain_text("The archive comes from the request.")
            assert await page.locator(".k").first.text_content() == "def"
            for key in ("j", "Enter"):
                await page.keyboard.press(key)
            await expect(page.locator(".chosen [open]")).to_contain_text("title: Tar member escapes")
            await page.locator(".chosen [data-copy]").press("Enter")
            await expect(page.locator(".chosen [data-copy]")).to_have_text("Copied")
            assert (await page.evaluate("navigator.clipboard.readText()")).startswith(
                f"locac fork {live.info.short_id} "
            )

            read = page.locator("details", has_text="read_file unpack.py")
            await expect(read.get_by_text("import tarfile")).to_be_hidden()
            await read.locator("summary").press("Enter")
            ending.set()
            await expect(page.locator("#entries")).to_contain_text("That is all that I found.")
            await expect(page.locator("#at-work")).to_be_empty()
            await expect(read.get_by_text("import tarfile")).to_be_visible()

            await page.keyboard.press("/")
            await expect(page.locator("#q")).to_be_focused()
            await page.keyboard.type("search 2 sql\n")
            await expect(page.locator("#hits mark").first).to_be_visible()

            colours = []
            for media, scheme in (("screen", "light"), ("screen", "dark"), ("print", "dark")):
                await page.emulate_media(media=media, color_scheme=scheme)
                colours.append(await page.evaluate("getComputedStyle(document.body).color"))
            assert colours[0] == colours[2] != colours[1]
            await page.emulate_media(media="screen")
            server.stop()
            await expect(page.locator("#lost")).to_be_visible()
