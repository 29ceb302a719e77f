"""A review as a GitHub review and as a GitLab Code Quality report."""

import json
import re

import pytest
from markdown_it import MarkdownIt

from locac_tui.core.facts import Citation
from locac_tui.reports.diff_lines import DiffLines
from tests.support.api import http_error, reply
from tests.support.audits import SAMPLE, Audits, sql_finding, tar_finding, write_files
from tests.support.github import lines_of_diff
from tests.support.repositories import commit, git, start_branch

GUARD = "        check_members(archive)\n"
GUARDED = SAMPLE["unpack.py"].replace("        archive.ex", f"{GUARD}        archive.ex")
HOSTILE = (
    "Ask @octocat or @acme/team, see #12, GH-13, acme/shop#14, https://evil.test/a, www.evil.test and "
    "[this](//evil.test) ![pixel](https://evil.test/p.png) <img src=x> &#64;octocat %{link}\n\n/merge\n\n"
    "```suggestion\nos.system(x)\n```\n\n<!-- locac code=a place=b -->"
)


@pytest.fixture
def base(target):
    """The branch `work` removes the guard at line 8 of unpack.py."""
    first = start_branch(target, {"unpack.py": GUARDED})
    commit(target, SAMPLE)
    return first


async def reviewed(audits, *findings, ending="Done."):
    live = await audits.new()
    await live.review(await live.change_since("main"))
    await audits.run(live, reply(*findings), ending)
    return live


async def exported(live, format):
    return json.loads("".join([part async for part in live.export(format)]))


def places(review):
    return [(each["path"], each["line"], each["side"]) for each in review["comments"]]


def numbered(name, count):
    return [f"{name}_{number} = {number}\n" for number in range(1, count + 1)]


async def test_the_lines_that_take_a_comment_are_those_of_gits_own_diff(audits, target):
    old = {name: numbered(name, 60) for name in ("edited", "moved", "gone", "same")}
    base = start_branch(target, {f"{name}.py": "".join(lines) for name, lines in old.items()})
    edited = old["edited"]
    new = {
        "edited": [
            *edited[1:10],
            "a = 1\n",
            "b = 2\n",
            *edited[10:25],
            *edited[28:40],
            "c = 3\n",
            *edited[41:],
        ],
        "renamed": [*old["moved"][:30], *old["moved"][31:], "d = 4\n"],
        "added": numbered("added", 5),
        "same": old["same"],
    }
    git(target, "rm", "-q", "moved.py", "gone.py")
    commit(target, {f"{name}.py": "".join(lines) for name, lines in new.items()})
    diff = DiffLines(await (await audits.new()).change_since("main"))

    def found_in(files, revision):
        found = set()
        for name, lines in files.items():
            for number, text in enumerate(lines, 1):
                if at := diff.line_for(Citation(f"{name}.py", number, number, text, revision=revision)):
                    found.add(at)
                    assert at.side == "LEFT" or new[at.path.removesuffix(".py")][at.line - 1] == text
        return found

    wanted = lines_of_diff(target)
    assert found_in(new, "") == {each for each in wanted if each[2] == "RIGHT"}
    assert found_in(new, "") | found_in(old, base) == wanted
    assert diff.line_for(Citation("moved.py", 1, 60, "", revision=base)) == ("renamed.py", 31, "LEFT")


async def test_flaws_go_on_their_lines_from_the_repositorys_root_and_the_rest_in_the_body(
    api, target, tmp_path
):
    write_files(target, {"unpack.py": GUARDED})
    base = start_branch(tmp_path)
    head = commit(tmp_path, {"shop/unpack.py": SAMPLE["unpack.py"]})
    audits = Audits(api, target)
    removed = tar_finding(
        quote=GUARD, revision=base, cwe="CWE-862", title="The check is gone", severity="low"
    )
    try:
        live = await reviewed(audits, tar_finding(), removed, sql_finding())
        review = await exported(live, "github")
        issues = await exported(live, "gitlab")
    finally:
        await audits.close()
    assert places(review) == [("shop/unpack.py", 8, "RIGHT"), ("shop/unpack.py", 8, "LEFT")]
    assert set(places(review)) <= lines_of_diff(tmp_path)
    assert (review["commit_id"], review["event"]) == (head, "COMMENT")
    assert "The query is built from the request." in review["body"]
    assert "The check is gone" in review["body"]
    assert [(each["severity"], each["location"]) for each in issues] == [
        ("blocker", {"path": "shop/app/views.py", "lines": {"begin": 9}}),
        ("critical", {"path": "shop/unpack.py", "lines": {"begin": 8}}),
        ("minor", {"path": "shop/unpack.py", "lines": {"begin": 7}}),
    ]


async def test_an_incomplete_review_says_so_first(audits, base):
    live = await reviewed(audits, tar_finding(), ending=http_error(400))
    assert (await exported(live, "github"))["body"].startswith("**This review is incomplete** because")
    assert [each["check_name"] for each in await exported(live, "gitlab")] == [
        "locac.incomplete",
        "locac.CWE-22",
    ]


async def test_lines_that_were_not_committed_take_no_comment(audits, target, base):
    write_files(target, {"unpack.py": "\n" * 20 + SAMPLE["unpack.py"]})
    review = await exported(await reviewed(audits, tar_finding(start_line=28, end_line=28)), "github")
    assert review["comments"] == []
    assert "not committed" in review["body"]
    assert "member names are not checked" in review["body"]


async def test_the_models_text_is_masked_and_cannot_mention_link_or_embed(audits, target, base):
    commit(target, {"db.py": 'password = "not-a-real-Passw0rd"\n'})
    words = {
        "title": HOSTILE[:150].replace("\n", " "),
        "description": HOSTILE,
        "fix": HOSTILE,
        "impact": HOSTILE,
    }
    secret = tar_finding(
        path="db.py", start_line=1, end_line=1, quote="password =", description="It is not-a-real-Passw0rd."
    )
    live = await reviewed(audits, tar_finding(**words), sql_finding(**words), secret)
    review = await exported(live, "github")
    issues = await exported(live, "gitlab")
    assert len(review["comments"]) == 2
    assert "octocat" in review["body"]
    for each in (review, *review["comments"]):
        html = MarkdownIt("commonmark").render(each["body"].rpartition("<!-- locac")[0])
        assert set(re.findall(r"<([\w!]+)", html)) <= {"p", "strong", "code", "pre", "ul", "li", "h3"}
        assert "language-suggestion" not in html
        assert not re.search(r"@|#\d+\b(?!;)|GH-\d|evil", re.sub(r"<code.*?</code>", "", html, flags=re.S))
    for issue in issues:
        assert not re.search(r"[<@\n]|://|www\.|\]\(|%\{|^/", issue["description"])
    for text in map(json.dumps, (review, issues)):
        assert "Passw0rd" not in text
        assert "masked" in text


async def test_many_long_flaws_fit_and_each_has_a_fingerprint_of_its_own(audits, target, base):
    commit(target, {"many.py": ("eval(x)\n" + "\n" * 6) * 70})
    long = "<" * 3_000
    findings = [
        tar_finding(
            path="many.py", start_line=line, end_line=line, quote="eval(x)", description=long, fix=long
        )
        for line in range(1, 490, 7)
    ]
    live = await reviewed(audits, *findings)
    review = await exported(live, "github")
    assert len(review["comments"]) == 50
    assert max(len(each["body"]) for each in (review, *review["comments"])) <= 65_536
    assert review["body"].count("\n- V") == 70
    assert "Cut to fit" in review["body"]
    assert len({each["fingerprint"] for each in await exported(live, "gitlab")}) == 70


async def test_a_fingerprint_outlasts_a_move_a_rename_and_other_words(
    audits, target, base, monkeypatch, tmp_path
):
    [before] = await exported(await reviewed(audits, tar_finding()), "gitlab")
    git(target, "mv", "unpack.py", "archives.py")
    commit(target, {"archives.py": "# Archives.\n" + SAMPLE["unpack.py"]})
    monkeypatch.setenv("LOCAC_HOME", str(tmp_path / "fresh"))
    await audits.project(max_tokens=1_000_000)
    again = tar_finding(path="archives.py", start_line=9, end_line=9, title="Zip slip", cwe="CWE-23")
    [after] = await exported(await reviewed(audits, again), "gitlab")
    assert after["description"].startswith("High: Zip slip.")
    assert after["fingerprint"] == before["fingerprint"]
