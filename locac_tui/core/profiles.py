"""The kinds of session. To add one, describe it here: no other module tests for a kind by name."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.core import prompts
from locac_tui.core.choices import Mode
from locac_tui.core.facts import Author


class Profile(Struct, frozen=True):
    kind: str  # stored with the session
    system: str
    author: Author  # credited with what its model records
    # A listed session can be continued, forked and searched, and its findings enter the register. An unlisted one
    # can only be read, and is exported with its parent.
    listed: bool = False
    # It does one task for its parent, and is billed and deleted with it. `-c` never picks it.
    delegated: bool = True
    folded: bool = False  # it is one of many: `locac sessions` leaves it out, and a tree folds it
    blind: bool = True  # the register is closed to it
    hurried: bool = (
        True  # it is told when the budget is nearly spent; otherwise it is stopped, to go on later
    )
    mode: Mode = "read-only"  # of a delegated session; the auditor chooses any other's
    may_test: bool = False  # its commands run unasked, on a copy of the target that is thrown away
    tools: tuple[str, ...] | None = None  # None offers every tool
    refusals: Mapping[str, str] = {}  # the answer of each tool that is offered but closed


AUDIT = Profile("audit", prompts.SYSTEM, "model", listed=True, delegated=False, blind=False)
# It is offered the same tools as an audit, so that the two share the prompt cache.
CHALLENGE = Profile(
    "challenge",
    prompts.SYSTEM,
    "challenge",
    refusals={
        "record_finding": "A second opinion judges the claims that it is given. Mention any other flaw in your answer.",
        "record_lead": "A second opinion judges the claims that it is given. Mention any suspicion in your answer.",
        "update_finding": "A second opinion does not edit the claim. `set_verdict` takes a severity or a duplicate.",
        "historia": "A second opinion is formed afresh, so historia is closed to it. Read the code.",
    },
)
SCAN_CHALLENGE = replace(CHALLENGE, kind="scan challenge", folded=True)
VERIFYING_CHALLENGE = replace(SCAN_CHALLENGE, kind="verifying challenge", may_test=True)
# A fork of a worker is an audit. It keeps the worker's cache and thinking, since prompt and tools are the same.
WORKER = Profile(
    "worker",
    prompts.SYSTEM,
    "model",
    listed=True,
    folded=True,
    hurried=False,
    refusals={
        **dict.fromkeys(
            ("bash", "write_file", "edit_file", "undo", "verify_fix"),
            "A scan's worker only reads and records. The auditor can fork it to do more.",
        ),
        "historia": "Each review of a part is formed afresh, so historia is closed to it. Read the code.",
    },
)
# It has no tool that judges or edits a claim, so a re-test cannot lower what is known of a flaw.
RETEST_WORKER = replace(
    WORKER,
    kind="retest worker",
    tools=(
        *("list_files", "read_file", "grep", "outline", "diff", "history"),
        *("record_finding", "add_evidence", "withdraw", "findings", "recall", "record_retest"),
    ),
)
WORKER_KINDS = (WORKER.kind, RETEST_WORKER.kind)
SURVEY = Profile(
    "survey",
    prompts.SYSTEM,
    "model",
    folded=True,
    refusals=dict.fromkeys(
        ("record_finding", "historia"), "A survey only maps the target. Give any suspicion to `record_lead`."
    ),
)
COVER = Profile(
    "cover", "You write plainly and exactly, for a security auditor.", "model", folded=True, tools=()
)
# It holds the findings of a deleted session that a person had judged. No model ever runs in it.
KEPT = replace(AUDIT, kind="kept", folded=True)
PROFILES = {
    profile.kind: profile
    for profile in (
        AUDIT,
        CHALLENGE,
        SCAN_CHALLENGE,
        VERIFYING_CHALLENGE,
        WORKER,
        RETEST_WORKER,
        SURVEY,
        COVER,
        KEPT,
    )
}
