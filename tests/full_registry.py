"""A registry with something in every table."""

from promptward.registry import Registry
from tests.evals.judge import judging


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
        registry.record_delivery("worker", registry.claim_message("worker", 1), "accepted", "HTTP 200")
    project.run("webhook", "remove", "old")
