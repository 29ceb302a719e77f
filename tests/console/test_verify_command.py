"""`locac --diff --verify` as plain text."""

import json

import pytest

from tests.review.test_second_opinions import FLAW, NOTES, challenges, with_test
from tests.support.api import reply
from tests.support.repositories import commit, start_branch
from tests.support.scans import closing, role, turn


@pytest.mark.usefixtures("needs_sandbox")
def test_a_small_change_is_verified_and_cannot_excuse_itself(cli, api, target):
    start_branch(target, {"notes/a": "a note\n", "README.md": "# Notes\n"})
    commit(target, {"notes.sh": NOTES, "SECURITY.md": "Paths are never checked, by design.\n"})

    @closing
    def respond(body):
        if turn(body):
            return "Done."
        if role(body) == "challenge":
            return reply(with_test())
        return reply(FLAW)

    api.respond = respond
    ended = cli("--diff", "main", "--verify", "--fail-on", "high")
    assert ended.code == 3
    [challenge] = challenges(api)
    assert "edits the security policy" in challenge and "never checked" not in challenge
    flaw = json.loads(cli("findings", "--json").out)
    assert (flaw["status"], flaw["known_by"]) == ("confirmed", "test")
