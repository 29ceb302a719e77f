"""The defaults that differ on Bedrock."""

from msgspec.structs import replace

from locac_tui.config.settings import Settings
from locac_tui.core.usage import BEDROCK_PRICES, PRICES, plain_name

# Bedrock documents Opus 5.6 only with `global.` routing, which may leave the region. The auditor must ask for that.
DEFAULT_MODEL = "claude-opus-5-5"


def with_bedrock_defaults(settings: Settings) -> Settings:
    if "model" not in settings.sources:
        settings = replace(settings, model=DEFAULT_MODEL)
    own = {model: price for model, price in settings.prices.items() if price is not PRICES.get(model)}
    listed = {model: price for model, price in BEDROCK_PRICES.items() if plain_name(model) not in own}
    return replace(settings, prices={**listed, **own})
