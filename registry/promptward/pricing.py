"""List prices, from the table that ships inside genai-prices. Nothing is fetched."""

import time
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from math import sumprod

from genai_prices import Usage, calc_price

from promptward.content.names import split_model
from promptward.content.suite import Price

# Some models charge more for a long input, and some by the time of day.
_BELOW_EVERY_TIER, _RATES_SECONDS = 30_000, 600
_split = lru_cache(maxsize=1024)(split_model)


def seller(model_id: str, endpoint: str, usual: str) -> str:
    """Whose prices apply. An unknown server that answers to one of a maker's model names is a gateway to it."""
    with suppress(LookupError):
        return calc_price(Usage(), model_id, provider_api_url=endpoint).provider.id
    return usual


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
    reads, writes = cache_reads or 0, cache_writes or 0
    if input_tokens > _BELOW_EVERY_TIER or hour_long_cache_writes or reads + writes > input_tokens:
        return _looked_up(provider, model_id, input_tokens, output_tokens, reads, writes, hour_long_cache_writes)
    if not (rates := _rates(provider, model_id, int(time.time()) // _RATES_SECONDS)):
        return None
    return max(0.0, round(sumprod(rates, (1, input_tokens, output_tokens, reads, writes)), 12))


def _looked_up(
    provider: str,
    model_id: str,
    input_tokens: int,
    output_tokens: int,
    reads: int = 0,
    writes: int = 0,
    hour_long_writes: int | None = None,
) -> float | None:
    try:
        usage = Usage(
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cache_read_tokens=reads or None,
            cache_write_tokens=writes or None,
            cache_write_1h_tokens=hour_long_writes or None,
        )
        return float(calc_price(usage, model_id, provider_id=provider or None).total_price)
    except LookupError, ValueError:
        return None


def usual_cost(
    model: str | None, answered: str | None, prices: Mapping[str, Price], *tokens: int | None
) -> float | None:
    """Of a call meant for `model`, to which `answered` replied. `tokens` are as `list_price` takes them."""
    api, name = _split(model) if model else ("", "")
    input_tokens, output_tokens, reads, writes = (*tokens, *[None] * 4)[:4]
    # At Azure a version names a deployment. Elsewhere another name means that the application used another model.
    is_own = not answered or answered.startswith(name) or api in ("azure", "local")
    if model and model in prices and is_own:
        return prices[model].of(input_tokens, output_tokens)
    if api in ("local", "echo") and is_own:
        return 0.0
    seller_, name = api.partition(":")[0] if is_own else "", answered or name
    reads = min(reads or 0, input_tokens or 0)
    writes = min(writes or 0, (input_tokens or 0) - reads)
    return list_price(seller_, name, input_tokens, output_tokens, reads, writes) if name else None


@lru_cache(maxsize=1024)
def _rates(provider: str, model_id: str, _period: int) -> list[float] | None:
    """For a request, and for a token of each kind. Looking each call up would take longer than all the rest."""
    probes = (1000, 0), (2000, 0), (1000, 1000), (1000, 0, 1000), (1000, 0, 0, 1000)
    found = [_looked_up(provider, model_id, *probe) for probe in probes]
    if (base := found[0]) is None:
        return None
    rates = [((base if price is None else price) - base) / 1000 for price in found[1:]]
    return [base - 1000 * rates[0], *rates]
