"""What a server says about its models, and what to assume when it says nothing."""

from collections.abc import Awaitable, Callable
from urllib.parse import quote, urlencode

from msgspec.structs import replace

from locac_tui.domain.choices import EFFORTS
from locac_tui.domain.model import ModelInfo
from locac_tui.domain.text import valid_unicode
from locac_tui.provider.failures import unknown_model
from locac_tui.system.untyped import count_at, dig, list_at, text_at

LookUp = Callable[[str], Awaitable[object]]  # a path's JSON, or None if the server has no such thing

CLAUDE_WINDOW = 200_000  # the smallest of any Claude model, for gateways that hide the Models API
OTHER_WINDOW = 32_768
MAX_ASSUMED_OUTPUT = 32_000
PAGE_SIZE = 1000
MAX_PAGES = 5


async def describe(look_up: LookUp, model: str) -> ModelInfo:
    entry = await look_up(f"/v1/models/{quote(valid_unicode(model), safe='')}") if model.strip(". ") else None
    if text_at(entry, "id"):
        return _model_info(model, entry)
    entries = await _list_entries(look_up)
    if model in entries:
        return _model_info(model, entries[model])
    if any(dig(entry, "type") == "model" for entry in entries.values()):
        raise unknown_model(model, list(entries))
    if len(entries) == 1:  # llama.cpp answers to any name with the one model that it has loaded
        [(loaded, entry)] = entries.items()
        if count_at(entry, "meta", "n_ctx"):
            return replace(_model_info(loaded, entry), id=model)
    return _model_info(model, None)


async def models(look_up: LookUp) -> list[ModelInfo]:
    """Empty if the server lists none."""
    return [_model_info(model, entry) for model, entry in (await _list_entries(look_up)).items()]


async def _list_entries(look_up: LookUp) -> dict[str, object]:
    entries: dict[str, object] = {}
    query: dict[str, object] = {"limit": PAGE_SIZE}
    for _ in range(MAX_PAGES):
        page = await look_up(f"/v1/models?{urlencode(query)}")
        for entry in list_at(page, "data"):
            if (model := valid_unicode(text_at(entry, "id"))) and dig(entry, "lifecycle") != "retired":
                entries[model] = entry
        if not (dig(page, "has_more") and (last := text_at(page, "last_id"))):
            break
        query["after_id"] = valid_unicode(last)
    return entries


def _model_info(model: str, entry: object) -> ModelInfo:
    reported = count_at(entry, "max_input_tokens") or count_at(entry, "meta", "n_ctx")
    window = reported or (CLAUDE_WINDOW if "claude" in model.lower() else OTHER_WINDOW)
    effort = dig(entry, "capabilities", "effort")
    efforts = tuple(
        level for level in EFFORTS if dig(effort, level, "supported") and dig(effort, "supported")
    )
    return ModelInfo(
        id=model,
        window=window,
        max_output=count_at(entry, "max_tokens") or max(min(window // 4, MAX_ASSUMED_OUTPUT), 1),
        name=valid_unicode(text_at(entry, "display_name")) or model,
        adaptive_thinking=dig(entry, "capabilities", "thinking", "types", "adaptive", "supported") is True,
        efforts=efforts if isinstance(effort, dict) else None,
        reported=bool(reported),
    )
