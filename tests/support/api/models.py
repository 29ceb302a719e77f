"""The models that the server knows, and how the Models API describes them."""

from dataclasses import dataclass

EFFORTS = ("low", "medium", "high", "xhigh", "max")


@dataclass(frozen=True)
class Model:
    name: str
    window: int = 1_000_000
    max_output: int = 128_000
    current: bool = True  # takes adaptive thinking and effort, and no forced tool


MODELS = {
    "claude-opus-5-6": Model("Claude Opus 5.6"),
    "claude-opus-5-5": Model("Claude Opus 5.5"),
    "claude-sonnet-5-6": Model("Claude Sonnet 5.6"),
    "claude-fable-5-2": Model("Claude Fable 5.2"),
    "claude-haiku-4-5": Model("Claude Haiku 4.5", 200_000, 64_000, current=False),
}
LOCAL = Model("local.gguf", 32_768, current=False)


def described(model_id, window):
    model = MODELS[model_id]
    current = {"supported": model.current}
    return {
        "type": "model",
        "id": model_id,
        "display_name": model.name,
        "created_at": "2026-01-01T00:00:00Z",
        "lifecycle": "active",
        "max_input_tokens": window or model.window,
        "max_tokens": model.max_output,
        "capabilities": {
            "thinking": {"supported": True, "types": {"adaptive": current}},
            "effort": {**current, **dict.fromkeys(EFFORTS, current)},
        },
    }


def listed(window):
    data = [described(model_id, window) for model_id in MODELS]
    return {"data": data, "has_more": False, "first_id": data[0]["id"], "last_id": data[-1]["id"]}


def listed_by_llama(window):
    entry = {"id": LOCAL.name, "object": "model", "meta": {"n_ctx": window or LOCAL.window}}
    return {"object": "list", "data": [entry]}
