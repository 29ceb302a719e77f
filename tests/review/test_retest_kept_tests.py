"""Under `--verify`, a re-test first runs the test that is kept with a flaw."""

import pytest

from tests.review.test_second_opinions import FLAW, NOTES, script, with_test
from tests.support.audits import write_files
from tests.support.retests import due, outcome, retest, retesting
from tests.support.scans import scan


@pytest.mark.usefixtures("needs_sandbox")
async def test_a_kept_test_that_passes_settles_the_flaw_with_no_model(audits, api, target):
    write_files(target, {"notes.sh": NOTES, "notes/a": "a note\n"})
    script(api, {"notes.sh": FLAW}, with_test())
    register = (await scan(audits, survey=False, verify=True)).session.project.register

    write_files(target, {"notes.sh": NOTES.replace("    cat", "    echo reading\n    cat")})
    api.respond = retesting(V1=[outcome("still there", "notes.sh", 'cat "notes/$1"')])
    await retest(audits, verify=True)
    assert "LEFT THE FOLDER" in str(api.requests[-1]["messages"][0])
    flaw = await register.flaw("V1")
    assert (flaw.counts, flaw.proof) == (True, "shown by a test")

    write_files(target, {"notes.sh": NOTES.replace("$1", "${1##*/}")})
    api.respond = retesting(V1=[outcome("fixed", "notes.sh", "${1##*/}")])
    await retest(audits)
    assert await due(audits) == []
    sent = len(api.requests)
    assert await (await retest(audits, verify=True)).exit_code("high") == 0
    flaw = await register.flaw("V1")
    assert (flaw.status, flaw.verdict.known_by, len(api.requests)) == ("fixed", "test", sent)

    write_files(target, {"notes.sh": NOTES})
    assert (await register.flaw("V1")).counts and len(await due(audits)) == 1
