"""The server, and what it records for a test to inspect."""

import json
import threading
import traceback
from collections import deque

from tests.support.api import clouds, models
from tests.support.api.cache import PrefixCache, split_by_lifetime
from tests.support.api.errors import Rejection, TooLong, error_body
from tests.support.api.rules import check_request
from tests.support.api.script import Response, as_turn, json_response
from tests.support.api.streaming import MESSAGE_ID, events_of
from tests.support.api.transport import Listener, Stream

API_KEY = "dummy-key-for-tests"
MAX_BODY = 32 * 1024 * 1024
MODELS_APIS = ("anthropic", "llama", "off", "locked")


class ApiServer:
    """`window` overrides every model's. `models_api` is one of MODELS_APIS; "llama" serves any model name,
    and "locked" answers 401 to a look-up.

    With `retention=False` the organisation lacks the data retention that Opus 5.6 requires.
    """

    def __init__(self, *, window=None, models_api="anthropic", retention=True):
        if models_api not in MODELS_APIS:
            raise ValueError(f"models_api must be one of {MODELS_APIS}")
        self.window = window
        self.models_api = models_api
        self.retention = retention
        self.respond = None
        self.requests = []
        self.raw = []
        self.arrivals = []
        self.rejected = []
        self.heard = []  # the path and headers of every request
        self.workspace = None  # if set, the key reaches several workspaces, and must name this one
        self.retires_at = None  # if set, every model is deprecated
        self.template_has_tools = True  # as llama.cpp's /props says
        self.cache_miss = None  # the reason that diagnostics give
        self.lookups = []  # the paths asked of the Models API
        self._queue = deque()
        self._cache = PrefixCache()
        self._arrived = threading.Condition()

    def __enter__(self):
        self._listener = Listener(self._answer)
        self.url = f"http://127.0.0.1:{self._listener.port}"
        self.env = {"ANTHROPIC_API_KEY": API_KEY, "ANTHROPIC_BASE_URL": self.url}
        return self

    def __exit__(self, *_):
        self._listener.stop()

    def script(self, *turns):
        self._queue.extend(turn if callable(turn) else as_turn(turn) for turn in turns)

    def wait_for_requests(self, n, timeout=30):
        with self._arrived:
            if not self._arrived.wait_for(lambda: len(self.requests) >= n, timeout):
                raise AssertionError(f"{len(self.requests)} of {n} requests came; rejected: {self.rejected}")

    def _answer(self, method, path, headers, raw, arrival):
        self.heard.append((path, headers))
        sent_to = path
        is_message = method == "POST"
        try:
            path, raw, version = clouds.as_first_party(path, raw, headers)
            is_message = (method, path) == ("POST", "/v1/messages")
            if headers["authorization"] != f"Bearer {API_KEY}" and headers["x-api-key"] != API_KEY:
                raise Rejection("invalid API key", 401)
            if not version:
                raise Rejection("anthropic-version: header is required")
            if self.workspace and headers["anthropic-workspace-id"] != self.workspace:
                raise Rejection("anthropic-workspace-id: header is required for this API key")
            return self._message(raw, arrival, sent_to) if is_message else self._look_up(path)
        except Rejection as rejection:
            if is_message:
                self.rejected.append(str(rejection))
            if isinstance(rejection, TooLong) and self.models_api == "llama":
                return json_response(400, rejection.llama_body)
            return json_response(rejection.status, rejection.body)

    def _look_up(self, path):
        self.lookups.append(path)
        if self.models_api == "locked":
            raise Rejection("this key may not list models", 401)
        if path == "/props" and self.models_api == "llama":
            return json_response(200, {"chat_template_caps": {"supports_tools": self.template_has_tools}})
        if path == "/v1/models" and self.models_api != "off":
            listed = models.listed if self.models_api == "anthropic" else models.listed_by_llama
            return json_response(200, listed(self.window))
        if self.models_api != "anthropic" or not path.startswith("/v1/models/"):
            return json_response(404, {"error": error_body(404, "File Not Found")["error"]})
        if (model_id := path.removeprefix("/v1/models/")) not in models.MODELS:
            raise Rejection(f"model: {model_id}", 404)
        ending = {"lifecycle": "deprecated", "retires_at": self.retires_at} if self.retires_at else {}
        return json_response(200, models.described(model_id, self.window) | ending)

    def _message(self, raw, arrival, sent_to):
        body = _parse(raw)
        is_llama = self.models_api == "llama"
        prompt, signer = check_request(body, window=self.window, model=models.LOCAL if is_llama else None)
        if not self.retention and body["model"] == "claude-opus-5-6":
            raise clouds.retention_rejection(sent_to)
        if not body.get("stream"):
            raise Rejection("The test server only streams: send `stream: true`.")
        with self._arrived:
            turn = self._queue.popleft() if self._queue else self.respond
            if turn is None:
                raise Rejection(f"The test scripted no turn for request {len(self.requests) + 1}.")
            body = _without_moving_mark(body)
            self.raw.append(raw)
            self.arrivals.append(arrival)
            self.requests.append(body)
            self._arrived.notify_all()
        try:
            turn = as_turn(turn(body) if callable(turn) else turn)
        except Exception:
            raise Rejection(f"The test's own turn failed: {traceback.format_exc()}") from None
        if isinstance(turn, Response):
            return turn
        usage = self._cache.usage(prompt)
        if is_llama:
            usage["input_tokens"] += usage.pop("cache_creation_input_tokens")
        elif "cache_creation_input_tokens" not in turn.usage:
            usage["cache_creation"] = split_by_lifetime(prompt.body, usage["cache_creation_input_tokens"])
        events = events_of(turn, body["model"], usage, signer)
        if "diagnostics" in body:
            events[0]["message"]["diagnostics"] = self._diagnose(body)
        return Stream(turn, events)

    def _diagnose(self, body):
        """A request can be compared only with an earlier one that asked for diagnostics too."""
        previous = body["diagnostics"].get("previous_message_id")
        if previous is None:
            return None
        reason = self.cache_miss
        if previous != MESSAGE_ID or not any("diagnostics" in each for each in self.requests[:-1]):
            reason = "previous_message_not_found"
        return {"cache_miss_reason": {"type": reason}} if reason else None


def _without_moving_mark(body):
    """The mark on the last block is no part of the prompt, so `requests` leaves it out. `raw` has it."""
    *earlier, last = body["messages"]
    if isinstance(last["content"], str):
        return body
    *blocks, marked = last["content"]
    unmarked = {key: value for key, value in marked.items() if key != "cache_control"}
    return {**body, "messages": [*earlier, {**last, "content": [*blocks, unmarked]}]}


def _parse(raw):
    if len(raw) > MAX_BODY:
        raise Rejection("Request exceeds the maximum allowed number of bytes.", 413)
    try:
        return json.loads(raw.decode(), parse_constant=_refuse_constant)
    except ValueError as error:
        raise Rejection(f"The request body is not valid JSON: {error}") from None


def _refuse_constant(name):
    raise ValueError(f"{name} is not a number")
