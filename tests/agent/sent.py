"""Ways to look at what the model was sent, and to script a long audit."""

import json
import re

from locac_tui.core.updates import Notice
from tests.support.api import call, reply, think

SUMMARY = "The auditor asked for a review of the upload path; nothing else is settled so far."
READ = call("read_file", path="unpack.py")


def blocks(request, *kinds):
    return [
        block for message in request["messages"] for block in message["content"] if block["type"] in kinds
    ]


def thoughts(request):
    return blocks(request, "thinking", "redacted_thinking")


def words(request):
    return "\n".join(block["text"] for block in blocks(request, "text"))


def asks_for_summary(request):
    return "Write that summary now" in request["messages"][-1]["content"][-1].get("text", "")


_MOVING_MARK = re.compile(rb',"cache_control":\{[^{}]*\}\}\]\}\]\}$')


def extends(later, earlier):
    """Whether one raw request is the other with messages or blocks added.

    Only the closing brackets differ, and the cache mark that moves with the end.
    """
    later = _MOVING_MARK.sub(b"}]}]}", later)
    earlier = _MOVING_MARK.sub(b"}]}]}", earlier)
    return later.startswith(tuple(earlier.removesuffix(end) + b"," for end in (b"]}", b"]}]}")))


def notices(audits, about=""):
    return [update.text for update in audits.updates if isinstance(update, Notice) and about in update.text]


def summarising(api, *turns, summary=SUMMARY):
    """Answer each request for a summary, and the others with `turns` and then "Done."."""
    ahead = iter(turns)

    def respond(request):
        if asks_for_summary(request):
            return reply(think("What matters?"), summary)
        turn = next(ahead, "Done.")
        return turn(request) if callable(turn) else turn

    api.respond = respond


def source(name, lines=100):
    return "".join(f"value_{name}_{number} = check(request, {number})\n" for number in range(lines))


def write_session(path, *messages):
    records = [
        {"type": "session", "format": 1, "id": "7b1f6c3e-0a52-4a0e-9a55-3d2f1c9e8b70", "title": "imported"}
    ]
    for seq, (role, content) in enumerate(messages):
        content = [{"type": "text", "text": content}] if isinstance(content, str) else content
        records.append({"type": "message", "seq": seq, "role": role, "content": content})
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path
