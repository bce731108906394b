"""Made-up production traffic."""

import itertools

from promptward.registry import Registry

_ids = itertools.count()


def calls(version, count, good=None, score="quality", **fields):
    """`good` is the share of full scores, spread evenly. A field that is a function gets the call's number."""
    made = []
    for number in range(count):
        own = {key: value(number) if callable(value) else value for key, value in fields.items()}
        scores = (
            {} if good is None else {"scores": {score: int((number + 1) * good + 1e-9) - int(number * good + 1e-9)}}
        )
        made.append({"id": f"call-{next(_ids)}", "prompt": "support", "version": version, **scores, **own})
    return made


def report(*batches):
    """Several are interleaved, as calls of the same time are."""
    mixed = [each for together in itertools.zip_longest(*batches) for each in together if each]
    with Registry() as registry:
        receipt = registry.record_observations(mixed)
    assert not receipt.refused
    return [each["id"] for each in mixed]


def two_releases(project, **monitor):
    """v1 and then v2 pass the gate."""
    project.approve(monitor=monitor, gate={"policy": "not_worse"}, cases=["c0", "c1", "c2", "c3"])
    return project.release("c0 c1"), project.release()


def alerts(project, code):
    return project.json("monitor", "support", code=code)["alerts"]
