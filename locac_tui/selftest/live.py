"""Sends the model's server what an audit sends. Nothing of the target is in it."""

from collections.abc import AsyncIterator

from msgspec.structs import replace

from locac_tui.agent.context import Harness
from locac_tui.agent.requests import request_for, retirement_warning, retrying
from locac_tui.config.settings import Settings
from locac_tui.core import log
from locac_tui.core.errors import LocacError
from locac_tui.core.model import Message, ModelInfo, Reply, user_message
from locac_tui.core.profiles import AUDIT
from locac_tui.core.stopper import Stopper
from locac_tui.core.text import one_line, plural, visible
from locac_tui.core.updates import Notice, Update
from locac_tui.core.usage import Usage, price_of
from locac_tui.provider.claude import ClaudeProvider
from locac_tui.selftest.check import Check, Lacking, attempt

MAX_OUTPUT_TOKENS = 2_000
PROMPT = (
    "This is a check of the connection, not an audit. Call list_files once, then answer with the word ok."
)


async def live_checks(settings: Settings) -> AsyncIterator[Check]:
    """Each check is shown before the next begins, so the cost is known before anything is paid for."""
    trial = _Trial(settings)
    steps = {
        "live look-up": trial.look_up,
        "live cost": trial.quote,
        "live request": trial.call_a_tool,
        "live cache": trial.answer_the_call,
    }
    try:
        for name, step in steps.items():
            check = await attempt(name, step())
            if trial.setbacks and check.status != "FAIL":
                said = f"It took {len(trial.setbacks) + 1} tries. The first: {trial.setbacks[0]}"
                check = replace(check, detail=f"{check.detail}\n{said}")
            trial.setbacks.clear()
            yield check
            if check.status == "FAIL":
                return
    finally:
        await trial.provider.close()


class _Trial:
    _model: ModelInfo

    def __init__(self, settings: Settings) -> None:
        # Unless it is set, the lifetime is the app's: a server is likelier to reject that one.
        self._settings = replace(settings, cache=settings.cache or "1h")
        self.provider = ClaudeProvider(self._settings)
        self._harness = Harness.of(AUDIT)
        self._messages: list[Message] = [user_message(log.text_block(PROMPT))]
        self._last_reply_id: str | None = None
        self.setbacks: list[str] = []

    def emit(self, update: Update) -> None:
        if isinstance(update, Notice):
            self.setbacks.append(update.text)

    async def look_up(self) -> str:
        model = await retrying(self, Stopper(), lambda: self.provider.describe(self._settings.model))
        self._model = model
        window = model.window_under(self._settings.context_window)
        said = f"{model.id}: a window of {window:,} tokens, {'with' if model.adaptive_thinking else 'no'} thinking"
        if self._settings.effort is None and model.default_effort:
            said += f", {model.default_effort} effort by default"
        if warning := retirement_warning(model):
            raise Lacking(f"{said}. {warning}")
        if not (model.reported or self._settings.context_window):
            raise Lacking(f"{said}. The server names no window, so that is a guess. Set --context-window.")
        return said

    async def quote(self) -> str:
        prompt = self._harness.tokens
        said = f"2 requests follow, each of about {prompt:,} tokens in and at most {MAX_OUTPUT_TOKENS:,} out"
        if (price := price_of(self._model.id, self._settings.prices)) is None:
            return f"{said}; {self._model.id} has no known price"
        hour = prompt if self._settings.cache == "1h" else 0
        most = 2 * price.charge(Usage(cache_write=prompt, hour_write=hour, output=MAX_OUTPUT_TOKENS))
        return f"{said}: up to about ${max(most, 0.01):.2f}"

    async def call_a_tool(self) -> str:
        reply = await self._ask()
        calls = log.ReplyEntry(reply.content).calls
        if not calls and reply.stop_reason == "max_tokens":
            raise LocacError(
                f"{self._model.id} used up this check's output tokens before it called a tool, so tool calls "
                "were not checked. An audit allows it more.\nLet it think less for the check: "
                "locac --effort low selftest --live"
            )
        if not calls:
            raise LocacError(
                f"{self._model.id} answered (`{one_line(reply.stop_reason, 40)}`), but no tool call came back, "
                "and an audit needs them.\nA local server needs a model and a chat template that support tools "
                "(for llama-server, --jinja)."
            )
        results = [block for call in calls for block in log.result(call, "README.md", "").content]
        self._messages += [{"role": "assistant", "content": list(reply.content)}, user_message(*results)]
        tokens = plural(reply.usage.prompt + reply.usage.output, "token")
        return f"{self._model.id} called {one_line(calls[0].name, 40)}, for {tokens}"

    async def answer_the_call(self) -> str:
        reply = await self._ask()
        usage = reply.usage
        if not usage.cache_read and reply.cache_miss:
            raise Lacking(
                "The tool's result was accepted, but the server reported no cache hit, so each step of an audit "
                f"may pay for the whole context.\nThe server's reason is `{visible(one_line(reply.cache_miss, 60))}`."
            )
        if not usage.cache_read and "claude" not in self._model.id.lower():
            raise Lacking(
                "The tool's result was accepted, but the server reported no cache hit. Some local servers, such as "
                "Ollama, never report one.\nIf you pay for tokens, each step may pay for the whole context."
            )
        if not usage.cache_read:
            raise Lacking(
                "The tool's result was accepted, but the server reported no cache hit, so each step of an audit "
                "may pay for the whole context.\nA gateway must pass `cache_control` on."
            )
        return f"the second request read {usage.cache_read:,} of its {usage.prompt:,} tokens from the cache"

    async def _ask(self) -> Reply:
        model = self._model
        effort = self._settings.effort
        effort = effort if model.efforts is None or effort in model.efforts else None
        request = request_for(model, self._harness, effort, self._messages)
        request = replace(request, max_output=min(request.max_output, MAX_OUTPUT_TOKENS))
        # Only Anthropic's own API describes a model's efforts. Other servers may reject the diagnostics.
        if model.efforts is not None:
            request = replace(request, diagnostics={"previous_message_id": self._last_reply_id})
        reply = await retrying(
            self,
            Stopper(),
            lambda: self.provider.stream(request, lambda channel, text: None, lambda usage: None),
        )
        self._last_reply_id = reply.id or None
        if reply.refusal:
            raise LocacError(f"{model.id} declined the request ({one_line(reply.refusal, 200)}).")
        return reply
