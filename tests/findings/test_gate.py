"""Over random runs, `--fail-on` never passes a claim that was neither withdrawn nor cleared with evidence."""

import random
import re
from collections import Counter, deque

from locac_tui.config.locations import Locations
from locac_tui.config.settings import Settings
from locac_tui.core.choices import SEVERITIES
from locac_tui.service.project import Project
from tests.support.api import call, reply
from tests.support.audits import entries, tar_finding
from tests.support.standing import guard_evidence

RUNS = 60
LINES = {7: "with tarfile.open(name) as archive:", 8: "archive.extractall(folder)"}
PLACES = [(8, 8), (7, 8), (7, 7), (8, 8)]  # they overlap, and the last has the very lines of the first
FAULTS = [{}] * 5 + [{"quote": "os.system(name)"}, {"path": "gone.py"}, {"description": ""}, {"cwe": "zip"}]


def random_call(chance):
    finding, refusal = f"V{chance.randint(1, 3)}", f"R{chance.randint(1, 2)}"
    severity, flaw = chance.choice(["critical", "high", "low"]), chance.randrange(len(PLACES))
    first, last = PLACES[flaw]
    quote = "\n".join(LINES[number] for number in range(first, last + 1))
    claim = {"title": f"Flaw {flaw}", "description": f"About {flaw}.", "severity": severity, "quote": quote}
    return chance.choice(
        [
            *[tar_finding(**{**claim, "start_line": first, "end_line": last, **chance.choice(FAULTS)})] * 3,
            *[call("set_verdict", finding=finding, verdict="refuted", reason="No.")] * 3,
            *[guard_evidence(finding)] * 2,
            call("set_verdict", finding=finding, verdict="unproven", reason="Unclear."),
            call("update_finding", finding=finding, severity=severity, reason="I looked again."),
            call("update_finding", finding=chance.choice([finding, refusal]), duplicate_of=f"V{chance.randint(1, 2)}"),
            call("withdraw", finding=refusal, reason="No."),
        ]
    )  # fmt: skip


def standing_claims(calls, results):
    """What the model has claimed and not taken back, from nothing but its calls and the words of their results."""
    claims = []  # the label that it was told, the title, the severity
    grounded = set()  # the findings against which it gave evidence
    for made, result in zip(calls, results, strict=True):
        given = made.input
        label = given.get("finding")
        if made.name == "record_finding":
            told = re.search(r"as (R\d+)\.$" if result.failed else r"^(V\d+)", result.text)[1]
            if not result.failed:  # a second try, rated no lower, takes the place of the first
                claims = [
                    (at, title, severity)
                    for at, title, severity in claims
                    if not (at[0] == "R" and title == given["title"] and reaches(given["severity"], severity))
                ]
            claims.append((told, given["title"], given["severity"]))
        elif result.failed:
            if told := re.search(r"as (R\d+)\.$", result.text):  # a raise that was refused
                claims.append((told[1], label, given["severity"]))
        elif made.name == "add_evidence":
            grounded.add(label)
        elif made.name == "withdraw" or (given.get("verdict") == "refuted" and label in grounded):
            claims = [claim for claim in claims if claim[0] != label]
        elif "duplicate_of" in given and label[0] == "R":
            claims = [(given["duplicate_of"] if at == label else at, *rest) for at, *rest in claims]
        elif "severity" in given:
            claims = [rerated(claim, given, grounded) for claim in claims]
    return claims


def rerated(claim, given, grounded):
    """Raising always holds, and lowering only with evidence."""
    label, title, severity = claim
    if label == given["finding"] and (label in grounded or reaches(given["severity"], severity)):
        return label, title, given["severity"]
    return claim


def reaches(severity, level):
    return SEVERITIES.index(severity) <= SEVERITIES.index(level)


async def test_the_gate_never_passes_a_claim_that_stands(audits, target, tmp_path):
    codes, turns = Counter(), deque()
    audits.api.script(*[lambda request: turns.popleft() if turns else "Done."] * (RUNS * 10))
    for seed in range(RUNS):
        chance = random.Random(seed)
        # The gate asks the register, so each run needs a store of its own.
        project = await Project.open(Locations.find(str(target), str(tmp_path / f"{seed}.db")), Settings())
        live = project.new_session("read-only")
        rounds = [
            reply(*(random_call(chance) for _ in range(chance.randint(1, 3))))
            for _ in range(chance.randint(1, 5))
        ]
        turns.extend([call("read_file", path="unpack.py"), *rounds])
        await live.send("audit this")
        assert (await live.wait()).status == "finished", seed
        calls = [made for entry in await entries(live, "reply") for made in entry.calls]
        claims = standing_claims(calls, await entries(live, "result"))
        for level in ("critical", "high", "low"):
            codes[code := await live.exit_code(level)] += 1
            assert code or not any(reaches(severity, level) for *_, severity in claims), (seed, level, claims)
        await project.aclose()
    assert min(codes[0], codes[1], codes[3]) > 10, codes
