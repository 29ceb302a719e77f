"""Signatures that bind thinking to all that came before it. They hold their own state, so any server can check them.

A signature is `depth.previous.mac`: how many thinking blocks the model saw, which was the last of them, and a
keyed hash of those two, the text, and the earlier prompt less its thinking. So the oldest blocks can go, while
a gap changes `previous` and a block that comes back exceeds `depth`.
"""

import hashlib
import hmac

from tests.support.api.errors import Rejection
from tests.support.api.prompt import THINKING

KEY = b"strict test server"
# Only a call's id can show that its turn once held thinking.
AFTER_THINKING = "toolu_T"


class Signer:
    def __init__(self, head):
        self._prompt = hashlib.sha256(b"".join(part.data for part in head))
        self._before_turn = self._prompt.digest()
        self._depth = 0
        self._previous = "none"
        self._turn_has_thinking = False
        self._calls = 0

    def sign(self, kind, text):
        mac = self._mac(kind, text, self._depth, self._previous)
        signature = f"{self._depth}.{self._previous}.{mac}"
        self._saw(mac)
        return signature

    def call_id(self):
        self._calls += 1
        prefix = AFTER_THINKING if self._turn_has_thinking else "toolu_0"
        return f"{prefix}{self._before_turn.hex()[:16]}{self._calls:02}"

    def check(self, turn, *, is_open):
        """Take in one turn of the history. `is_open` says that the model is still in its tool round."""
        for part in turn:
            block = part.block
            if block["type"] in THINKING:
                self._verify(part)
                continue
            self._prompt.update(part.data)
            if self._turn_has_thinking or not block.get("id", "").startswith(AFTER_THINKING):
                continue
            if is_open:
                raise Rejection(
                    f"{part.where}: Expected `thinking` or `redacted_thinking`, but found `tool_use`. "
                    "The final `assistant` turn of an open tool round must keep its thinking blocks."
                )
            if self._depth:
                raise Rejection(
                    f"{part.where}: Invalid `signature` in `thinking` block: "
                    "this turn's thinking was left out while older thinking was kept"
                )
        self._before_turn = self._prompt.digest()
        self._turn_has_thinking = False

    def _verify(self, part):
        block, kind = part.block, part.block["type"]
        field = "signature" if kind == "thinking" else "data"
        depth, previous, mac = [*block[field].split(".", 2), "", ""][:3]
        genuine = mac == self._mac(kind, block.get("thinking", ""), depth, previous)
        if not genuine or self._depth > int(depth) or (self._depth and previous != self._previous):
            raise Rejection(f"{part.where}: Invalid `{field}` in `{kind}` block")
        self._saw(mac)

    def _mac(self, kind, text, depth, previous):
        signed = self._before_turn + f"{kind}.{depth}.{previous}.{text}".encode(errors="surrogatepass")
        return hmac.digest(KEY, signed, "sha256").hex()[:32]

    def _saw(self, mac):
        self._depth += 1
        self._previous = mac[:12]
        self._turn_has_thinking = True


def check_signatures(prompt):
    """Returns the signer for the reply to `prompt`."""
    signer = Signer(prompt.head)
    ends_in_results = all(part.block["type"] == "tool_result" for part in prompt.turns[-1])
    for index, turn in enumerate(prompt.turns):
        signer.check(turn, is_open=ends_in_results and index == len(prompt.turns) - 2)
    return signer
