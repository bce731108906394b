import threading
import time

import pytest

from promptward_evals.running import caller
from tests.fake_model import Raw


@pytest.mark.parametrize("headers", [{}, {"retry-after-ms": "20"}])
def test_concurrency_backs_off_to_what_the_provider_allows(sqlite, model, monkeypatch, headers):
    monkeypatch.setattr(caller, "_FIRST_BACKOFF_SECONDS", 0.01)
    sqlite.push(), sqlite.suite(cases=[f"c{number}" for number in range(100)])
    places = threading.Semaphore(3)

    def answer(call):
        if not places.acquire(blocking=False):
            return Raw(429, {"error": {"message": "slow down"}}, headers)
        time.sleep(0.02)
        places.release()
        return "right"

    model.answer = answer
    result = sqlite.run("eval", "support", "--repeat", 1, "-j", 32, "--json")
    assert (result.json["columns"][0]["pass_rate"], "fewer are sent at once" in result.err) == (1, True)
    assert len(model.calls) < 180


def test_concurrency_recovers_once_the_limit_lifts(sqlite, model):
    sqlite.push(), sqlite.suite(cases=[f"c{number}" for number in range(100)])
    inside, seen = set(), []

    def answer(call):
        if len(model.calls) <= 12:
            return Raw(429, {})
        inside.add(call.case), seen.append(len(inside))
        time.sleep(0.03)
        inside.discard(call.case)
        return "right"

    model.answer = answer
    sqlite.run("eval", "support", "--repeat", 1, "-j", 8)
    assert max(seen[:3]) < 4 < max(seen)
