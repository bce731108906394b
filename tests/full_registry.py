"""A registry with something in every table."""

from promptward.registry import Registry
from tests.evals.judge import judging
from tests.monitoring.traffic import calls


def fill_every_table(project, model):
    """Nothing is left under way. A new table needs a row here."""
    project.run("webhook", "add", "old")
    judging.serve(model)
    judging.approve(project)
    project.release()
    judging.labels(project, 2, 2)
    project.run("protect", "eu")
    project.run("archive", "support", project.push("c1"))
    project.run("token", "create", "web", "--role", "app")
    project.run("token", "revoke", "web")
    project.run("cancel", project.run("promote", "support", project.push("c2"), "--detach").out.strip())
    with Registry() as registry:
        measured = {"latency_ms": 1.5, "tags": ["a"], "output": "text"}
        registry.record_observations(calls(1, 50, 1, **measured) + calls(1, 30, 0), [{"id": "x", "scores": {"q": 1}}])
        registry.dismiss_alert(1, "expected")
        registry.note_check_problem("support", "a problem")
        registry.record_delivery("worker", registry.claim_message("worker", 1), "accepted", "HTTP 200")
    project.run("webhook", "remove", "old")
