"""The services that can serve a model, which of them gets a request, and what an error should name for each."""

import os
import re

from msgspec import Struct

_INFERENCE_PROFILE = re.compile(r"[a-z-]+\.anthropic\.|arn:")  # as in eu.anthropic.claude-opus-5-5


class Service(Struct, frozen=True):
    name: str
    address: str
    credential: str
    billing: str
    retention: str  # how to turn on the data retention that some models need
    messages_path: str = "/v1/messages"
    other_models: str = ""  # how to reach a model that it does not have
    proxy: str = ""  # what names the proxy, on a connection that has one


_AWS_CREDENTIAL = "AWS_BEARER_TOKEN_BEDROCK or your AWS credentials"
_AWS_RETENTION = "run `aws bedrock put-account-data-retention --mode aws_review` in each region that you use"

ANTHROPIC = Service(
    name="anthropic",
    address="ANTHROPIC_BASE_URL",
    credential="ANTHROPIC_API_KEY or your profile",
    billing="the Claude Console",
    retention="turn retention on in the Claude Console",
)
MANTLE = Service(
    name="bedrock",
    address="AWS_REGION or ANTHROPIC_BEDROCK_MANTLE_BASE_URL",
    credential=_AWS_CREDENTIAL,
    billing="your AWS account",
    retention=_AWS_RETENTION,
    other_models=(
        "Bedrock offers some models only through an inference profile, such as --model global.anthropic.{model}. "
        "With `global.`, AWS may process your code in any region."
    ),
)
BEDROCK_RUNTIME = Service(
    name="bedrock-runtime",
    address="AWS_REGION or ANTHROPIC_BEDROCK_BASE_URL",
    credential=_AWS_CREDENTIAL,
    billing="your AWS account",
    retention=_AWS_RETENTION,
    messages_path="/anthropic/v1/messages",
)
VERTEX = Service(
    name="vertex",
    address="CLOUD_ML_REGION or ANTHROPIC_VERTEX_BASE_URL",
    credential="CLOUDSDK_AUTH_ACCESS_TOKEN or your Google Cloud credentials",
    billing="your Google Cloud billing account",
    retention="turn on data sharing with Anthropic for your project in Vertex AI",
)
FOUNDRY = Service(
    name="foundry",
    address="ANTHROPIC_FOUNDRY_RESOURCE or ANTHROPIC_FOUNDRY_BASE_URL",
    credential="ANTHROPIC_FOUNDRY_API_KEY",
    billing="your Azure subscription",
    retention="turn retention on for your Azure subscription",
)
_BY_PROVIDER = {"anthropic": ANTHROPIC, "bedrock": MANTLE, "vertex": VERTEX, "foundry": FOUNDRY}


def service_for(provider: str, model: str) -> Service:
    """Bedrock has two endpoints. Only a model's name can choose the one that may leave the region."""
    if provider == "bedrock" and _INFERENCE_PROFILE.match(model) and not _has_only_a_mantle_gateway():
        return BEDROCK_RUNTIME
    return _BY_PROVIDER[provider]


def name_on(service: Service, model: str) -> str:
    """The name by which the service knows the model."""
    if service == MANTLE and model.startswith("claude-"):
        return f"anthropic.{model}"
    return model


def _has_only_a_mantle_gateway() -> bool:
    """Someone who named one address for Bedrock does not expect a request to go round it."""
    if os.environ.get("ANTHROPIC_BEDROCK_BASE_URL"):
        return False
    return bool(os.environ.get("ANTHROPIC_BEDROCK_MANTLE_BASE_URL"))
