"""List prices, from the table that ships inside genai-prices. Nothing is fetched."""

from contextlib import suppress
from functools import lru_cache

from genai_prices import Usage, calc_price


def seller(model_id: str, endpoint: str, usual: str) -> str:
    """Whose prices apply. An unknown server that answers to one of a maker's model names is a gateway to it."""
    with suppress(LookupError):
        return calc_price(Usage(), model_id, provider_api_url=endpoint).provider.id
    return usual


@lru_cache(maxsize=4096)
def list_price(
    provider: str,
    model_id: str,
    input_tokens: int | None,
    output_tokens: int | None,
    cache_reads: int | None = None,
    cache_writes: int | None = None,
    hour_long_cache_writes: int | None = None,
) -> float | None:
    """In dollars, or None where that is unknown. Each count from `cache_reads` on is also within `input_tokens`."""
    # A server that counts no input token is not counting.
    if not input_tokens or output_tokens is None:
        return None
    try:
        usage = Usage(
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cache_read_tokens=cache_reads or None,
            cache_write_tokens=cache_writes or None,
            cache_write_1h_tokens=hour_long_cache_writes or None,
        )
        return float(calc_price(usage, model_id, provider_id=provider).total_price)
    except (LookupError, ValueError):
        return None
