"""One scripted audit through the `locac` command, held against a recording of what it sent and exported.

A change to the requests costs every stored session its prompt cache, and a change to an export can break a
script. Where one is meant, renew the recording with `--snapshot-update` and read the diff.
"""

import hashlib
import json
import re

from tests.support.api import call, reply, think
from tests.support.api.prompt import OF_THIS_MACHINE
from tests.support.audits import SAMPLE, sql_finding, tar_finding, upload_evidence, write_files
from tests.support.command import Locac
from tests.terminal.driving import enter, run

PATH_LENGTH = 200  # the target's path is sent, so its length decides the token counts
PLACE = {"artifactLocation": {"uri": "unpack.py"}, "region": {"startLine": 7}}
LEAD = {"ruleId": "B202", "message": {"text": "Unsafe open"}, "locations": [{"physicalLocation": PLACE}]}
SCAN = {"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "bandit"}}, "results": [LEAD]}]}
FIRST_RUN = (
    reply(
        think("Where does input come from?"),
        "Reading first.",
        call("plan", steps=[{"text": "Trace uploads", "status": "done"}]),
        call("list_files"),
        call("read_file", path="unpack.py"),
        call("grep", pattern="upload", glob="*.py"),
        call("read_file", path="missing.py"),
    ),
    reply(tar_finding(), upload_evidence(), sql_finding(), upload_evidence("L1")),
    reply(
        call("set_verdict", finding="F1", verdict="confirmed", reason="Nothing checks the names."),
        call("set_verdict", finding="L1", verdict="confirmed", reason="The name is the caller's."),
        call("memory", key="auth", text="There is none."),
        call("scratchpad", text="Look at search next."),
        call("findings"),
    ),
    reply(
        call(
            "edit_file", path="unpack.py", old="extractall(folder)", new='extractall(folder, filter="data")'
        ),
        call("write_file", path="NOTES.md", content="fixed\n"),
        call("undo"),
        call("add_evidence", finding="F2", note="It is formatted.", command="grep -c % app/views.py"),
    ),
    "Two flaws, and **one** is fixed.",
)
CHALLENGE = (
    reply(call("read_file", path="app/views.py"), call("historia"), tar_finding()),
    reply(
        upload_evidence("V2", against=True),
        call("set_verdict", finding="V2", verdict="refuted", reason="The driver binds it."),
    ),
    "V2 fails.",
)


def steady(text, target):
    """`text` without what differs from run to run: the folder, dates, random ids and signatures."""
    text = text.replace(str(target), "TARGET").replace(target.name, "NAME")
    text = re.sub(r"20\d\d-\d\d-\d\d([T ]\d\d:\d\d(:\d\d\.\d+Z)?)?", "TIME", text)
    text = re.sub(r'"signature":"[^"]*"', '"signature":"…"', text)
    text = re.sub(r"[0-9a-f]{64}", "TREE", text)  # it depends on the umask
    text = OF_THIS_MACHINE.sub("PROGRAMS", text)
    seen = {}
    ids = r"toolu_\w+|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b([0-9a-f]{8}|[0-9a-f]{12})\b"
    snapshots = r'(?<="id":")[0-9a-f]{32}|((?<="before":")|(?<="after":")|(?<="snapshot":"))[0-9a-f]{32}'
    return re.sub(f"{ids}|{snapshots}", lambda found: seen.setdefault(found[0], f"ID{len(seen)}"), text)


def test_requests_and_exports_match_the_recording(api, tmp_path, needs_sandbox, snapshot):
    target = tmp_path / ("d" * (PATH_LENGTH - len(str(tmp_path)) - 10)) / "recorded"
    locac = Locac(write_files(target, SAMPLE))
    (tmp_path / "scan.sarif").write_text(json.dumps(SCAN))

    api.script(*FIRST_RUN)
    assert locac("--mode", "auto", "--leads", tmp_path / "scan.sarif", "audit the uploads").returncode == 0
    (target / "README.md").write_text("# shop, edited by hand\n")
    with locac.terminal("-c") as app:
        app.wait_for("is fixed", 90)
        api.script(*CHALLENGE)
        enter(app, "/challenge F2", "Challenge of V2: refuted")
        api.script("The auditor asked for an audit of the uploads, and two flaws were recorded.")
        enter(app, "/compact", "compacted")
        api.script(reply(call("recall", seq=0)), "That is all.")
        run(app, "anything else?", "That is all.")
        app.press("ctrl+q")
        assert app.wait_exit() == 0
    session = locac.session_ids()[0]
    exports = {
        format: locac("export", session, "--format", format).stdout for format in ("md", "sarif", "jsonl")
    }
    fork = locac("fork", session, 12, "--restore-files").stdout.split()[5]
    api.script("Nothing more.")
    assert locac("resume", fork, "try again").returncode == 0

    sent = [steady(raw.decode(), target) for raw in api.raw]
    assert [hashlib.sha256(request.encode()).hexdigest()[:16] for request in sent] == snapshot(
        name="requests"
    )
    for format, text in exports.items():
        assert steady(text, target) == snapshot(name=format)
