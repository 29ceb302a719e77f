"""What the service rejects in the body of a request."""

import re

from tests.support.api.errors import Rejection, TooLong
from tests.support.api.models import EFFORTS, MODELS
from tests.support.api.prompt import Prompt, blocks_of
from tests.support.api.signatures import check_signatures

MAX_CACHE_MARKS = 4
ID = re.compile(r"[a-zA-Z0-9_-]+")
TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,128}")
MARK = {"cache_control": dict | None}
# Each shape is its required keys, then its optional ones.
BODY = (
    {"model": str, "max_tokens": int, "messages": list},
    {
        "system": str | list,
        "tools": list,
        "tool_choice": dict,
        "thinking": dict,
        "output_config": dict,
        "metadata": dict,
        "diagnostics": dict,
        "stop_sequences": list,
        "stream": bool,
        **MARK,
    },
)
MESSAGE = ({"role": str, "content": str | list}, {})
TOOL = (
    {"name": str, "input_schema": dict},
    {"description": str, "strict": bool, "eager_input_streaming": bool, "input_examples": list, **MARK},
)
BLOCKS = {
    "text": ({"type": str, "text": str}, {"citations": list | None, **MARK}),
    "thinking": ({"type": str, "thinking": str, "signature": str}, {}),
    "redacted_thinking": ({"type": str, "data": str}, {}),
    "tool_use": ({"type": str, "id": str, "name": str, "input": dict}, {"caller": dict, **MARK}),
    "tool_result": ({"type": str, "tool_use_id": str}, {"content": str | list, "is_error": bool, **MARK}),
}
KINDS = {"user": ("text", "tool_result"), "assistant": ("text", "thinking", "redacted_thinking", "tool_use")}


def check_request(body, *, window=None, model=None):
    """Raise `Rejection` if the service would refuse `body`. Returns its prompt and the signer for a reply."""
    _check_shape("body", body, BODY)
    model = model or MODELS.get(body["model"])
    if model is None:
        raise Rejection(f"model: {body['model']}", 404)
    _check_settings(body, model)
    _check_tools(body.get("tools", []))
    for index, block in enumerate(blocks_of(body.get("system") or [])):
        _check_block(f"system.{index}", block, ("text",))
    _check_messages(body["messages"])
    try:
        prompt = Prompt(body)
    except UnicodeEncodeError:
        raise Rejection("The request body is not valid JSON: no low surrogate in string") from None
    marks = sum(part.marked for part in prompt.parts) + (body.get("cache_control") is not None)
    if marks > MAX_CACHE_MARKS:
        raise Rejection(
            f"A maximum of {MAX_CACHE_MARKS} blocks with cache_control may be provided. Found {marks}."
        )
    _check_pairs(prompt.turns)
    signer = check_signatures(prompt)
    if prompt.tokens > (window := window or model.window):
        raise TooLong(prompt.tokens, window)
    return prompt, signer


def _check_shape(where, value, shape):
    required, optional = shape
    if not isinstance(value, dict):
        raise Rejection(f"{where}: Input should be a valid dictionary")
    for key in required:
        if key not in value:
            raise Rejection(f"{where}.{key}: Field required")
    for key, item in value.items():
        if (expected := required.get(key) or optional.get(key)) is None:
            raise Rejection(f"{where}.{key}: Extra inputs are not permitted")
        if not isinstance(item, expected):
            raise Rejection(f"{where}.{key}: Input should be {expected}")
    if (mark := value.get("cache_control")) is not None and mark.get("type") != "ephemeral":
        raise Rejection(f"{where}.cache_control.type: Input should be 'ephemeral'")


def _check_settings(body, model):
    if not 0 < body["max_tokens"] <= model.max_output:
        raise Rejection(
            f"max_tokens: {body['max_tokens']} > {model.max_output}, which is the maximum allowed number of "
            f"output tokens for {body['model']}"
            if body["max_tokens"] > 0
            else "max_tokens: Input should be greater than or equal to 1"
        )
    if (thinking := body.get("thinking")) is not None:
        _check_shape("thinking", thinking, ({"type": str}, {"display": str, "budget_tokens": int}))
        if thinking["type"] not in ("disabled", "adaptive" if model.current else "enabled"):
            raise Rejection(f"{thinking['type']} thinking is not supported on this model")
    _check_shape("output_config", body.get("output_config", {}), ({}, {"effort": str | None}))
    if (effort := body.get("output_config", {}).get("effort")) is not None:
        if not model.current:
            raise Rejection("This model does not support the effort parameter.")
        if effort not in EFFORTS:
            raise Rejection(f"output_config.effort: Input should be one of {', '.join(EFFORTS)}")
    if (choice := body.get("tool_choice")) is not None:
        _check_shape("tool_choice", choice, ({"type": str}, {"name": str, "disable_parallel_tool_use": bool}))
        if choice["type"] not in ("auto", "none", *(() if model.current else ("any", "tool"))):
            raise Rejection(f"tool_choice: type `{choice['type']}` is not supported for this model")
        if not body.get("tools"):
            raise Rejection("tool_choice may only be specified while providing tools")


def _check_tools(tools):
    for index, tool in enumerate(tools):
        _check_shape(f"tools.{index}", tool, TOOL)
        if not TOOL_NAME.fullmatch(tool["name"]):
            raise Rejection(f"tools.{index}.name: String should match pattern '^{TOOL_NAME.pattern}$'")
        if tool["input_schema"].get("type") != "object":
            raise Rejection(f"tools.{index}.input_schema.type: Input should be 'object'")
    if len({tool["name"] for tool in tools}) < len(tools):
        raise Rejection("tools: Tool names must be unique.")


def _check_messages(messages):
    if not messages:
        raise Rejection("messages: at least one message is required")
    for index, message in enumerate(messages):
        _check_shape(f"messages.{index}", message, MESSAGE)
        if message["role"] not in KINDS:
            raise Rejection(f"messages.{index}.role: Input should be 'user' or 'assistant'")
        if not message["content"]:
            raise Rejection(f"messages.{index}: all messages must have non-empty content")
        for place, block in enumerate(blocks_of(message["content"])):
            _check_block(f"messages.{index}.content.{place}", block, KINDS[message["role"]])
    if messages[-1]["role"] != "user":
        raise Rejection(
            "This model does not support assistant message prefill. The conversation must end with a user message."
        )


def _check_block(where, block, kinds):
    kind = block.get("type") if isinstance(block, dict) else None
    if kind not in kinds:
        raise Rejection(f"{where}.type: `{kind}` blocks are not allowed here")
    _check_shape(where, block, BLOCKS[kind])
    if kind == "text" and not block["text"].strip():
        raise Rejection(f"{where}: text content blocks must contain non-whitespace text")
    if kind == "tool_use" and not ID.fullmatch(block["id"]):
        raise Rejection(f"{where}.tool_use.id: String should match pattern '^{ID.pattern}$'")
    if kind == "tool_use" and not block["name"]:
        raise Rejection(f"{where}.tool_use.name: String should have at least 1 character")
    if kind == "tool_result":
        if block.get("is_error") and not block.get("content"):
            raise Rejection(f"{where}.tool_result: content cannot be empty if `is_error` is true")
        for place, inner in enumerate(blocks_of(block.get("content") or [])):
            _check_block(f"{where}.content.{place}", inner, ("text",))


def _check_pairs(turns):
    seen, waiting = set(), set()
    for turn in turns:
        for part in turn:
            block = part.block
            if block["type"] == "tool_use":
                if block["id"] in seen:
                    raise Rejection(f"{part.where}: `tool_use` ids must be unique")
                seen.add(block["id"])
                waiting.add(block["id"])
            elif block["type"] == "tool_result":
                if block["tool_use_id"] not in waiting:
                    raise Rejection(
                        f"{part.where}: unexpected `tool_use_id` found in `tool_result` blocks: "
                        f"{block['tool_use_id']}. Each `tool_use` in the previous message takes a single result."
                    )
                waiting.remove(block["tool_use_id"])
            elif part.role == "user" and waiting:
                break
        if turn[0].role == "user" and waiting:
            raise Rejection(
                f"{turn[0].where}: `tool_use` ids were found without `tool_result` blocks immediately after: "
                + ", ".join(sorted(waiting))
            )
