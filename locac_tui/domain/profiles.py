"""The kinds of session. To add one, describe it here: no other module tests for a kind by name."""

from collections.abc import Mapping

from msgspec import Struct

from locac_tui.domain import prompts
from locac_tui.domain.choices import Mode
from locac_tui.domain.facts import Author


class Profile(Struct, frozen=True):
    kind: str  # stored with the session
    system: str
    author: Author  # credited with what its model records
    # A listed session can be continued, forked and searched. An unlisted one records a single task of its
    # parent, and is billed, exported and deleted with that parent.
    listed: bool = False
    mode: Mode = "read-only"  # of an unlisted session; the auditor chooses a listed one's
    tools: tuple[str, ...] | None = None  # None offers every tool
    refusals: Mapping[str, str] = {}  # the answer of each tool that is offered but closed


AUDIT = Profile("audit", prompts.SYSTEM, "model", listed=True)
# It is offered the same tools as an audit, so that the two share the prompt cache.
CHALLENGE = Profile(
    "challenge",
    prompts.SYSTEM,
    "challenge",
    refusals={
        "record_finding": "A second opinion judges one claim. Mention any other flaw in your answer.",
        "update_finding": "A second opinion does not edit the claim. Say what you would change in your verdict.",
        "historia": "A second opinion is formed afresh, so historia is closed to it. Read the code.",
    },
)
PROFILES = {profile.kind: profile for profile in (AUDIT, CHALLENGE)}
