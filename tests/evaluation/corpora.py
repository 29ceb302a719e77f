"""Small corpora, and scripted models and scanners to score on them."""

import json
import re
import shlex
from pathlib import Path

from tests.support.api import call, reply
from tests.support.audits import write_files

FLAW, FIX = "os.system(name)", "subprocess.run([name])"


def source(line, code):
    return "".join(f"{code if at == line else f'value_{at} = compute({at})'}\n" for at in range(1, 241))


def local_pair(root, id, **changes):
    """Its flaw is at line 100 of `run.py`, and the fix at line 120."""
    for side, version, text in (("old", "4.7.1", source(100, FLAW)), ("new", "4.7.2", source(120, FIX))):
        files = {
            "run.py": text,
            "about.py": f'VERSION = "{version}"  # see CVE-2020-1234\n',
            "CHANGELOG.md": "Mended the shell injection.\n",
            "dist/bundle.js": "copy()\n",
        }
        write_files(root / id / side, files)
    return {
        "id": id,
        "disclosed": "2020-01-02",
        "cwe": "CWE-78",
        "exclude": ["dist/"],
        "vulnerable": {"folder": f"{id}/old", "version": "4.7.1"},
        "fixed": {"folder": f"{id}/new", "version": "4.7.2"},
        "locations": [
            {"path": "run.py", "start_line": 100, "end_line": 100, "fixed_lines_by_diff": [120, 120]}
        ],
    } | changes


def corpus(root, *pairs):
    (file := root / "corpus.json").write_text(json.dumps({"format": 1, "pairs": pairs}))
    return file


def records(ended):
    """The cases by id, and the summary."""
    *cases, last = map(json.loads, ended.out.splitlines())
    return {case["id"]: case for case in cases}, last["summary"]


def finding(lines, first, last=None, cwe="CWE-78"):
    quote = "\n".join(lines[first - 1 : last or first])
    given = {"path": "run.py", "start_line": first, "end_line": last or first, "quote": quote, "cwe": cwe}
    return call(
        "record_finding", title=f"Flaw at {first}", severity="high", description="Unchecked.", **given
    )


def perfect(lines):
    return [finding(lines, lines.index(FLAW) + 1)] if FLAW in lines else []


def model(findings, reads="run.py"):
    """It reads one file, records what `findings` makes of the lines of `run.py`, and ends."""

    def respond(body):
        if len(body["messages"]) > 1:
            return "Done."
        target = re.search(r'source=\\"path\\">\\n(.*?)\\n', json.dumps(body["messages"]))[1]
        return reply(
            call("read_file", path=reads), *findings(Path(target, "run.py").read_text().splitlines())
        )

    return respond


def sarif(*lines, path="run.py", **run):
    results = [
        {
            "ruleId": "shell",
            "properties": {"tags": ["CWE-78"]},
            "locations": [
                {"physicalLocation": {"artifactLocation": {"uri": path}, "region": {"startLine": line}}}
            ],
        }
        for line in lines
    ]
    return "echo " + shlex.quote(json.dumps({"version": "2.1.0", "runs": [{"results": results, **run}]}))


PERFECT_SCANNER = f"if grep -q os.system run.py; then {sarif(100)}; exit 1; else {sarif()}; fi"
