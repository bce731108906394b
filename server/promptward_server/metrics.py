"""Prometheus metrics. No label holds a prompt's name, so their number is bounded."""

from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector

from promptward_server.feed import Feed

_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)


class Metrics:
    def __init__(self, feed: Feed) -> None:
        self.collected = CollectorRegistry()
        own: dict[str, Any] = {"namespace": "promptward", "registry": self.collected}
        ProcessCollector(registry=self.collected)
        requests = Histogram("request_seconds", "Requests and their time", ["route", "status"], buckets=_BUCKETS, **own)
        self.requests = cache(requests.labels)
        self.waiting = Gauge("waiting_clients", "Clients that are waiting for a label to move", **own)
        Gauge("database_age_seconds", "Time since the database last answered", **own).set_function(lambda: feed.age)
        Gauge("last_label_event", "The last label move that was seen", **own).set_function(lambda: feed.marks.event)
