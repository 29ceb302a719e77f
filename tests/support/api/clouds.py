"""The clouds' forms of a request, as the SDK's source shows them. None was compared with a real cloud."""

import json
import re

VERTEX = re.compile(r"/v1/projects/[^/]+/locations/[^/]+/publishers/anthropic/models/(.+):streamRawPredict")


def as_first_party(path, raw, version):
    """The path, body and API version that Anthropic's own service would have been sent."""
    if match := VERTEX.fullmatch(path):
        body = json.loads(raw)
        version = body.pop("anthropic_version", None)
        return "/v1/messages", json.dumps({**body, "model": match[1]}).encode(), version
    if path == "/bedrock/v1/messages":
        body = json.loads(raw)
        vendor, _, model = body["model"].partition(".")
        return (
            "/v1/messages",
            json.dumps({**body, "model": model if vendor == "anthropic" else ""}).encode(),
            version,
        )
    return path.removeprefix("/foundry"), raw, version
