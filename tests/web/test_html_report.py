import asyncio
import re

from bs4 import BeautifulSoup
from hypothesis import given, settings

from locac_tui.reports import fragments
from locac_tui.reports.html import html_report
from locac_tui.reports.markdown import markdown_report
from tests.support.audits import sql_finding, tar_finding
from tests.support.reports import flaw, hostile, project_report_full_of, report, report_full_of

_PROSE_TAGS = {"p", "em", "strong", "s", "code", "pre", "span", "br", "wbr", "ul", "ol", "li", "div"}
_PROSE_TAGS |= {"table", "thead", "tbody", "tr", "th", "td"}


def page_of(report):
    async def written():
        return "".join([piece async for piece in html_report(report)])

    return BeautifulSoup(asyncio.run(written()), "html.parser")


def words(text):
    return set(re.findall(r"[a-z]+", text.lower()))


@settings(max_examples=150)
@given(hostile)
def test_prose_has_only_harmless_tags(text):
    for tag in BeautifulSoup(fragments.prose(text) + fragments.styled(text), "html.parser").find_all():
        assert tag.name in _PROSE_TAGS and tag.attrs.keys() <= {"class", "start"}


def test_the_page_says_all_that_the_markdown_says():
    for full in (report_full_of("sample"), project_report_full_of("sample")):
        said = re.sub("```.*", "", markdown_report(full))
        assert words(said) - words(page_of(full).html.get_text(" ")) == set()


def test_a_payload_is_shown_as_written_and_cannot_pose_as_a_finding():
    payload = r"__proto__ ..\..\x &lt;b&gt; [a](b) <b>"
    page = page_of(
        report(flaws=[flaw(description=f"{payload}\n\n```finding\n0\n```")], brief="```finding\n0\n```")
    )
    [finding] = page.find_all("article")
    assert payload in finding.get_text()
    assert page.find("td").a["href"] == f"#{finding['id']}"


async def test_the_command_writes_it_by_the_files_ending_and_leaves_out_what_is_not_signed(
    audits, locac, tmp_path
):
    live = await audits.new()
    await audits.calls(live, tar_finding(), sql_finding())
    await live.project.judge(["V1"], "confirmed", "I tried it.")
    assert locac("export", "--all", "--confirmed", "-o", tmp_path / "audit.html").returncode == 0
    text = (tmp_path / "audit.html").read_text()
    assert text.startswith("<!doctype html>") and "Tar member" in text and "It leaves out 1 flaw" in text
    assert "reaches SQL" not in text and "audit this" not in text
