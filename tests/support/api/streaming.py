"""A scripted turn as the events of a stream."""

import json

from tests.support.api.prompt import tokens_in

MESSAGE_ID = "msg_scripted"
DELTAS = {
    "text": ("text_delta", "text"),
    "thinking": ("thinking_delta", "thinking"),
    "tool_use": ("input_json_delta", "partial_json"),
}


def frame(event):
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


def events_of(turn, model, usage, signer):
    output = sum(tokens_in(piece.name + piece.text) for piece in turn.pieces)
    usage = {**usage, "output_tokens": max(output, 1), **turn.usage}
    message = {
        "type": "message",
        "id": MESSAGE_ID,
        "role": "assistant",
        "model": model,
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": {**usage, "output_tokens": min(usage["output_tokens"], 1)},
    }
    events = [{"type": "message_start", "message": message}, {"type": "ping"}]
    for index, piece in enumerate(turn.pieces):
        start, deltas = _block(piece, turn.chunk, signer)
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    end = {"stop_reason": turn.stop, "stop_sequence": None, "stop_details": turn.stop_details}
    return [*events, {"type": "message_delta", "delta": end, "usage": usage}, {"type": "message_stop"}]


def midpoint(events):
    """How many events go out before a pause or a fault: those up to half of the deltas, and at least one."""
    deltas = [index for index, event in enumerate(events) if event["type"] == "content_block_delta"]
    return deltas[(len(deltas) - 1) // 2] + 1 if deltas else 1


def _block(piece, chunk, signer):
    if piece.kind == "redacted_thinking":
        return {"type": piece.kind, "data": signer.sign(piece.kind, "")}, []
    kind, key = DELTAS[piece.kind]
    deltas = [{"type": kind, key: piece.text[at : at + chunk]} for at in range(0, len(piece.text), chunk)]
    if piece.kind == "text":
        return {"type": "text", "text": "", "citations": None}, deltas
    if piece.kind == "thinking":
        deltas.append({"type": "signature_delta", "signature": signer.sign(piece.kind, piece.text)})
        return {"type": "thinking", "thinking": "", "signature": ""}, deltas
    start = {"type": "tool_use", "id": signer.call_id(), "name": piece.name, "input": {}}
    return start, [{"type": kind, key: ""}, *deltas]
