"""Who can serve the model, and what an error should name for each."""

from msgspec import Struct


class Service(Struct, frozen=True):
    address: str
    credential: str
    billing: str
    proxy: str = ""  # what names the proxy, on a connection that has one


SERVICES = {
    "anthropic": Service("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY or your profile", "the Claude Console"),
    "bedrock": Service(
        "AWS_REGION or ANTHROPIC_BEDROCK_MANTLE_BASE_URL",
        "AWS_BEARER_TOKEN_BEDROCK or your AWS credentials",
        "your AWS account",
    ),
    "vertex": Service(
        "CLOUD_ML_REGION or ANTHROPIC_VERTEX_BASE_URL",
        "CLOUDSDK_AUTH_ACCESS_TOKEN or your Google Cloud credentials",
        "your Google Cloud billing account",
    ),
    "foundry": Service(
        "ANTHROPIC_FOUNDRY_RESOURCE or ANTHROPIC_FOUNDRY_BASE_URL",
        "ANTHROPIC_FOUNDRY_API_KEY",
        "your Azure subscription",
    ),
}
