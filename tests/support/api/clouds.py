"""The clouds' forms of a request, as the SDK's source and their documents show them.

None was compared with a real cloud.
"""

import json
import re

from tests.support.api.errors import Rejection

VERTEX = re.compile(r"/v1/projects/[^/]+/locations/[^/]+/publishers/anthropic/models/(.+):streamRawPredict")
MANTLE = "/bedrock/v1/messages"
RUNTIME = "/runtime/anthropic/v1/messages"
ONLY_ON_RUNTIME = ("anthropic.claude-opus-5-6",)
FIRST_PARTY_ONLY = ("cache_control", "diagnostics")


def as_first_party(path, raw, headers):
    """The path, body and API version that Anthropic's own service would have been sent."""
    version = headers["anthropic-version"]
    vertex = VERTEX.fullmatch(path)
    if not vertex and path not in (MANTLE, RUNTIME):
        return path.removeprefix("/foundry"), raw, version
    body = json.loads(raw)
    for key in FIRST_PARTY_ONLY:
        if key in body:
            raise Rejection(f"{key}: Extra inputs are not permitted")
    if vertex:
        version = body.pop("anthropic_version", None)
        body["model"] = vertex[1]
    elif path == MANTLE:
        body["model"] = _model_on_mantle(body["model"])
    else:
        body["model"] = _model_on_runtime(body["model"], headers)
    return "/v1/messages", json.dumps(body).encode(), version


def _model_on_mantle(name):
    if name in ONLY_ON_RUNTIME or not name.startswith("anthropic."):
        raise Rejection(f"The model '{name}' does not exist", 404)
    return name.removeprefix("anthropic.")


def _model_on_runtime(name, headers):
    if not headers["x-api-key"]:
        raise Rejection("x-api-key: header is required", 401)
    if not name.startswith("global.anthropic."):
        raise Rejection("Retry your request with the ID of an inference profile that contains this model.")
    return name.removeprefix("global.anthropic.")


def retention_rejection(path):
    """What each service answers if the account lacks the data retention that the model needs."""
    if VERTEX.fullmatch(path):
        return Rejection("Access to this model requires data sharing to be enabled for its publisher.", 403)
    if path in (MANTLE, RUNTIME):
        return Rejection("data retention mode 'default' is not available for this model")
    return Rejection("claude-opus-5-6 requires your organization to have 30-day data retention enabled.")
