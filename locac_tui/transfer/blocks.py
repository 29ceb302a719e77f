"""Content blocks from a file, rebuilt key by key so that the API accepts each one."""

import base64
import re
from collections.abc import Callable
from typing import Any

from locac_tui.core.log import Block, text_block
from locac_tui.core.text import one_line, valid_json, valid_unicode

Remark = Callable[[str], None]  # called with a description of each repair

MAX_DEPTH = 50  # of a tool call's input
MAX_IMAGE = 5 * 2**20  # characters of base64
MAX_PNG_SIDE = 8_000

_NOT_IN_NAME = re.compile(r"[^a-zA-Z0-9_-]")
_IMAGES = {  # how a whole file of each type begins and ends
    "image/png": (b"\x89PNG\r\n\x1a\n", b"IEND\xaeB`\x82"),
    "image/jpeg": (b"\xff\xd8\xff", b"\xff\xd9"),
    "image/gif": (b"GIF8", b";"),
    "image/webp": (b"RIFF", b""),
}
_OF_REPLY = ("text", "thinking", "redacted_thinking", "tool_use")
_OF_USER = ("text", "image", "tool_result")
_OF_RESULT = ("text", "image")


def text_in(value: object) -> str:
    return valid_unicode(value) if isinstance(value, str) else ""


def clean_blocks(content: object, *, reply: bool, remark: Remark) -> list[Block]:
    """Return the blocks that are valid in such a message. Tool ids are fixed later."""
    if not isinstance(content, str | list | dict):
        raise ValueError("its `content` is neither text nor a list of blocks")
    return _allowed_blocks(content, _OF_REPLY if reply else _OF_USER, remark)


def _allowed_blocks(content: object, allowed: tuple[str, ...], remark: Remark) -> list[Block]:
    blocks = []
    for given in content if isinstance(content, list) else [content]:
        raw = given if isinstance(given, dict) else text_block(given) if isinstance(given, str) else {}
        kind = raw.get("type")
        if kind not in allowed:
            what = f"a `{one_line(text_in(kind), 40)}` block" if text_in(kind) else "a block with no type"
            remark(f"{what} was left out")
        elif block := _block(raw, remark):
            blocks.append(block)
    return blocks


def _block(raw: Block, remark: Remark) -> Block | None:
    match raw["type"]:
        case "text":
            if not isinstance(raw.get("text"), str):
                remark("a text block with no text was left out")
            return text_block(text) if (text := text_in(raw.get("text"))).strip() else None
        case "thinking":
            return {"type": "thinking", **{key: text_in(raw.get(key)) for key in ("thinking", "signature")}}
        case "redacted_thinking":
            return {"type": "redacted_thinking", "data": text_in(raw.get("data"))}
        case "tool_use":
            name = _NOT_IN_NAME.sub("_", text_in(raw.get("name"))[:64]) or "unknown"
            given = valid_json(_bounded(raw.get("input"), MAX_DEPTH))
            arguments = given if isinstance(given, dict) else {} if given is None else {"input": given}
            return {"type": "tool_use", "id": _call_id(raw.get("id")), "name": name, "input": arguments}
        case "tool_result":
            return _tool_result(raw, remark)
    return _image(raw, remark)


def _call_id(value: object) -> str:
    return str(value) if type(value) is int else text_in(value)


def _tool_result(raw: Block, remark: Remark) -> Block:
    given = raw.get("content")
    content: str | list[Block]
    if isinstance(given, list | dict):
        content = _allowed_blocks(given, _OF_RESULT, remark)
    else:
        content = text if (text := "" if given is None else valid_unicode(str(given))).strip() else ""
    block = {
        "type": "tool_result",
        "tool_use_id": _call_id(raw.get("tool_use_id")),
        "content": content or "(no output)",
    }
    return {**block, "is_error": True} if raw.get("is_error") is True else block


def _image(raw: Block, remark: Remark) -> Block:
    source = raw["source"] if isinstance(raw.get("source"), dict) else raw  # Sir Bone has no `source`
    data = text_in(source.get("data"))
    if media_type := _media_type(data):
        return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}
    remark("an image that cannot be sent was left out")
    return text_block("(an image that could not be imported)")


def _media_type(data: str) -> str | None:
    try:
        image = base64.b64decode(data, validate=True) if len(data) <= MAX_IMAGE else b""
    except ValueError:
        return None
    for kind, (start, end) in _IMAGES.items():
        if image.startswith(start) and image.endswith(end):
            sides = (int.from_bytes(image[at : at + 4]) for at in (16, 20))
            if kind == "image/png" and not all(0 < side <= MAX_PNG_SIDE for side in sides):
                return None
            return None if kind == "image/webp" and image[8:12] != b"WEBP" else kind
    return None


def _bounded(value: Any, depth: int) -> Any:
    """Limit the depth and the size of integers."""
    if isinstance(value, dict | list) and depth == 0:
        return "(nested too deeply)"
    if isinstance(value, dict):
        return {key: _bounded(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_bounded(item, depth - 1) for item in value]
    return str(value) if isinstance(value, int) and abs(value) >= 2**63 else value
