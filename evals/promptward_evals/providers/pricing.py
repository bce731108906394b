"""List prices, from the table that ships inside genai-prices. Nothing is fetched."""

from collections.abc import Callable
from functools import lru_cache

from genai_prices import Usage, calc_price

Cost = Callable[[int | None, int | None, int], float | None]


def price_list(model_id: str, endpoint: str) -> Cost:
    """The dollar cost of a call from its input, output and cached tokens, or None where that is unknown."""
    try:
        provider = calc_price(Usage(), model_id, provider_api_url=endpoint).provider.id
    except LookupError:
        # An unknown server that answers to one of OpenAI's model names is a gateway to it.
        provider = "openai"

    @lru_cache(maxsize=4096)
    def cost(input_tokens: int | None, output_tokens: int | None, cached_tokens: int) -> float | None:
        # A server that counts no input token is not counting.
        if not input_tokens or output_tokens is None:
            return None
        try:
            usage = Usage(input_tokens=input_tokens, output_tokens=output_tokens, cache_read_tokens=cached_tokens)
            return float(calc_price(usage, model_id, provider_id=provider).total_price)
        except (LookupError, ValueError):
            return None

    return cost
