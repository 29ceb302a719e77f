"""What a failed gate prints: its result, and the commands that dismiss a false alarm."""

import shlex

from locac_tui.findings.gate import Gate
from locac_tui.service.invocation import Invocation

USUAL_NAME = "locac-triage.toml"


def gate_in_words(gate: Gate, invocation: Invocation) -> str:
    if not gate.failing:
        return gate.in_words
    file = shlex.quote(invocation.triage or USUAL_NAME)
    judge = invocation.command_line(f'findings set {gate.failing[0].id} refuted "WHY"')
    export = invocation.command_line(f"export --all --format triage -o {file}")
    commit = f"Then commit {file}"
    if invocation.diff:
        commit += f" to {invocation.diff} by itself, since a change cannot clear its own flaw"
    if not invocation.triage:
        commit += f", and give the gate --triage {file}"
    return (
        "To dismiss a false alarm:\n"
        f"  {_finding_again(invocation)}  # only in a fresh clone, where the id may differ\n"
        '  locac config set auditor "YOUR NAME"\n'
        f"  {judge}\n"
        f"  {export}\n"
        f"{commit}.\n{gate.in_words}"
    )


def _finding_again(invocation: Invocation) -> str:
    words = ["--diff", invocation.diff] if invocation.diff else ["--scan"]
    if invocation.triage:
        words += ["--triage", invocation.triage]
    return invocation.command_line(f"--no-tui {shlex.join(words)}")
