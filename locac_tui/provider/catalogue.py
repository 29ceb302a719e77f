"""What a server says about its models, and what to assume when it says nothing."""

import re
from collections.abc import Awaitable, Callable
from urllib.parse import quote, urlencode

from msgspec.structs import replace

from locac_tui.core.choices import EFFORTS
from locac_tui.core.model import ModelInfo, ProviderError
from locac_tui.core.text import valid_unicode
from locac_tui.core.usage import plain_name
from locac_tui.provider.failures import no_tools, quoted, unknown_model
from locac_tui.system.untyped import count_at, dig, list_at, text_at

LookUp = Callable[[str], Awaitable[object]]  # a path's JSON, or None if the server has no such thing

# The window and output limit to use where a cloud or a gateway has no Models API.
KNOWN_LIMITS: dict[str, tuple[int, int | None]] = {
    "claude-opus-5-6": (1_000_000, 128_000),
    "claude-opus-5-5": (1_000_000, 128_000),
    "claude-sonnet-5-6": (1_000_000, 128_000),
    "claude-fable-5-2": (1_000_000, 128_000),
    "claude-haiku-4-5": (200_000, 64_000),
    "claude-opus-5": (1_000_000, None),
    "claude-opus-4-8": (1_000_000, None),
    "claude-opus-4-7": (1_000_000, None),
    "claude-opus-4-6": (1_000_000, None),
    "claude-sonnet-5-5": (1_000_000, None),
    "claude-sonnet-5": (1_000_000, None),
    "claude-fable-5-1": (1_000_000, None),
    "claude-fable-5": (1_000_000, None),
    "claude-haiku-5-5": (1_000_000, None),
}
# The effort at which a model works if a request names none. The Models API does not say.
DEFAULT_EFFORTS = {"claude-opus-5-6": "medium", "claude-opus-5-5": "medium", "claude-sonnet-5-6": "medium"}
FIRST_ADAPTIVE = (4, 6)  # earlier versions reject adaptive thinking
CLAUDE_WINDOW = 200_000  # the smallest of any Claude model
OTHER_WINDOW = 32_768
MAX_ASSUMED_OUTPUT = 32_000
PAGE_SIZE = 1000
MAX_PAGES = 5


async def describe(look_up: LookUp, model: str) -> ModelInfo:
    info = await _find(look_up, model)
    if info.on_llama_cpp and await _drops_tools(look_up):
        raise no_tools("The server would drop the tools: it says that its chat template has none.")
    return info


async def _drops_tools(look_up: LookUp) -> bool:
    try:
        return dig(await look_up("/props"), "chat_template_caps", "supports_tools") is False
    except ProviderError:  # the token counts may still show it
        return False


async def _find(look_up: LookUp, model: str) -> ModelInfo:
    entry = None
    if model.strip(". "):  # a name of dots would be read as a step in the path
        entry = await look_up(f"/v1/models/{quote(valid_unicode(model), safe='')}")
    if dig(entry, "lifecycle") == "retired":
        raise ProviderError(f"{quoted(model)} has been retired. Choose another with --model or /model.")
    if text_at(entry, "id"):
        return _model_info(model, entry)
    entries = await _list_entries(look_up)
    if model in entries:
        return _model_info(model, entries[model])
    if dated := [name for name in entries if plain_name(name) == plain_name(model)]:
        return _model_info(model, entries[max(dated)])
    if any(dig(entry, "type") == "model" for entry in entries.values()):
        raise unknown_model(model, list(entries))
    if len(entries) == 1:  # llama.cpp answers to any name with the one model that it has loaded
        [(loaded, entry)] = entries.items()
        if count_at(entry, "meta", "n_ctx"):
            return replace(_model_info(loaded, entry), id=model)
    return assumed(model)


def assumed(model: str) -> ModelInfo:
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
    """What the server's entry says, with locac's own knowledge in its gaps."""
    known_window, known_output = KNOWN_LIMITS.get(plain_name(model), (None, None))
    llama_window = count_at(entry, "meta", "n_ctx")
    reported = count_at(entry, "max_input_tokens") or llama_window or known_window
    window = reported or _guessed_window(model)
    output = count_at(entry, "max_output_tokens") or count_at(entry, "max_tokens")
    if not output and reported == known_window:
        output = known_output
    return ModelInfo(
        id=model,
        window=window,
        max_output=output or max(min(window // 4, MAX_ASSUMED_OUTPUT), 1),
        name=valid_unicode(text_at(entry, "display_name")) or model,
        adaptive_thinking=_thinks_adaptively(model, entry),
        efforts=_efforts(entry),
        default_effort=DEFAULT_EFFORTS.get(plain_name(model)),
        reported=bool(reported),
        retires=_retirement_date(entry),
        on_llama_cpp=bool(llama_window),
    )


def _guessed_window(model: str) -> int:
    if "claude" in model.lower():
        return CLAUDE_WINDOW
    return OTHER_WINDOW


def _efforts(entry: object) -> tuple[str, ...] | None:
    effort = dig(entry, "capabilities", "effort")
    if not isinstance(effort, dict):
        return None
    if not dig(effort, "supported"):
        return ()
    return tuple(level for level in EFFORTS if dig(effort, level, "supported"))


def _retirement_date(entry: object) -> str | None:
    if dig(entry, "lifecycle") != "deprecated":
        return None
    return quoted(text_at(entry, "retires_at")[:10])


def _thinks_adaptively(model: str, entry: object) -> bool:
    supported = dig(entry, "capabilities", "thinking", "types", "adaptive", "supported")
    if supported is not None:
        return supported is True
    version = re.fullmatch(r"claude-[a-z]+-(\d\d?)(?:-(\d\d?))?", plain_name(model))
    return version is not None and (int(version[1]), int(version[2] or 0)) >= FIRST_ADAPTIVE
