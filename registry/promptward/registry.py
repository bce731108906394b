"""The registry's operations, gathered as methods."""

import getpass
import subprocess
from collections.abc import Generator, Sequence
from copy import copy
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import IO, Any, Self, cast

from promptward.content.names import LATEST, Kind, is_version, version_number
from promptward.content.prompt import Prompt
from promptward.errors import InvalidInput
from promptward.files import names_a_file
from promptward.project import is_a_server, registry_url
from promptward.store.database import Database
from promptward.store.operation import Actor, Offered, Operation, Role, Session
from promptward.wire import encode
lazy from promptward.files.drafts import DraftFiles, read_prompt
lazy from promptward.files.pulling import Pulled, pull
lazy from promptward.monitoring.observations import Batch
lazy from promptward.monitoring.receipts import Receipt, Refusal
lazy from promptward.store import (
    canaries,
    catalogue,
    changes,
    checks,
    deliveries,
    evaluations,
    grids,
    imports,
    judging,
    labels,
    nights,
    output_labels,
    overview,
    promotions,
    remote,
    requests,
    rollback,
    runs,
    samples,
    sign_ins,
    suites,
    tokens,
    transfer,
    versions,
    webhooks,
    workers,
)
lazy from promptward.store.export_format import check_export
lazy from promptward.store.monitoring import alerts, intake, online_checks, reading, report, retention, watches
lazy from promptward.store.remote import Remote
lazy from promptward.store.remote_transfer import download, upload

__all__ = ["Actor", "Registry", "Role"]


class Registry:
    """With a database URL, access to the database is the authority, so the default actor may do anything.

    With a server's URL, the actor is whoever holds the `token`, which defaults to PROMPTS_TOKEN.
    """

    def __init__(self, url: str | None = None, actor: Actor | None = None, *, token: str | None = None) -> None:
        url, self._actor = url or registry_url(), actor or Actor()
        self.is_remote = is_a_server(url)
        self.backend: Database | Remote
        if self.is_remote:
            self.backend = remote.Remote(url, token)
        else:
            self.backend = Database(url)
        self.location = self.backend.location
        # For a target's process, which starts in another folder.
        self.url = f"sqlite:///{self.location}" if url.startswith("sqlite") else url

    def acting_as(self, actor: Actor) -> Self:
        """It shares this one's connections."""
        other = copy(self)
        other._actor = actor
        return other

    def call[**P, R](self, operation: Operation[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        if not isinstance(self.backend, Database):
            return cast(R, self.backend.call(operation, args, kwargs))
        self._actor.require(operation.role, operation.title)
        if operation.writes and self._actor.name is None:
            self._actor = replace(self._actor, name=local_user())
        with self.backend.transaction(write=operation.writes, create=operation.creates) as connection:
            return operation.run(Session(connection, self._actor, datetime.now(UTC)), *args, **kwargs)

    push = Offered(lambda: versions.push)
    import_prompt = Offered(lambda: imports.import_prompt)
    read_content = Offered(lambda: versions.read_content)
    resolve_draft = Offered(lambda: versions.resolve_draft)
    find_version = Offered(lambda: versions.find_version)
    find_prompts = Offered(lambda: overview.find_prompts)
    list_names = Offered(lambda: catalogue.list_names)
    list_versions = Offered(lambda: catalogue.list_versions)
    archive = Offered(lambda: catalogue.archive)

    fetch = Offered(lambda: labels.fetch)
    set_label = Offered(lambda: labels.set_label)
    protect = Offered(lambda: labels.protect)
    list_protected = Offered(lambda: labels.list_protected)
    history = Offered(lambda: labels.history)
    live_at = Offered(lambda: labels.live_at)
    rollback = Offered(lambda: rollback.rollback)
    list_canaries = Offered(lambda: canaries.list_canaries)
    finish_canary = Offered(lambda: canaries.finish_canary)
    abort_canary = Offered(lambda: canaries.abort_canary)

    push_suite = Offered(lambda: suites.push_suite)
    read_suite = Offered(lambda: suites.read_suite)
    approve_suite = Offered(lambda: suites.approve_suite)
    current_approval = Offered(lambda: suites.current_approval)
    versions_in_play = Offered(lambda: suites.versions_in_play)

    start_eval = Offered(lambda: evaluations.start_eval)
    lacking_samples = Offered(lambda: evaluations.lacking_samples)
    finish_eval = Offered(lambda: evaluations.finish_eval)
    read_matchup = Offered(lambda: promotions.read_matchup)
    start_promotion = Offered(lambda: promotions.start_promotion)
    read_evidence = Offered(lambda: promotions.read_evidence)
    finish_promotion = Offered(lambda: promotions.finish_promotion)
    start_check = Offered(lambda: checks.start_check)
    read_check_evidence = Offered(lambda: checks.read_check_evidence)
    finish_check = Offered(lambda: checks.finish_check)
    read_night = Offered(lambda: nights.read_night)
    read_nights = Offered(lambda: nights.read_nights)

    record = Offered(lambda: samples.record)
    ungraded_replies = Offered(lambda: samples.ungraded_replies)
    replayable_replies = Offered(lambda: samples.replayable_replies)
    read_samples = Offered(lambda: samples.read_samples)
    read_provider_errors = Offered(lambda: samples.read_provider_errors)
    list_runs = Offered(lambda: runs.list_runs)
    read_run = Offered(lambda: runs.read_run)
    read_run_suite = Offered(lambda: runs.read_run_suite)
    read_report = Offered(lambda: runs.read_report)
    read_run_prompts = Offered(lambda: runs.read_run_prompts)
    read_grid = Offered(lambda: grids.read_grid)
    latest_verdicts = Offered(lambda: runs.latest_verdicts)
    read_pass_rates = Offered(lambda: overview.read_pass_rates)

    record_judge_calls = Offered(lambda: judging.record_judge_calls)
    kept_votes = Offered(lambda: judging.kept_votes)
    stored_outputs = Offered(lambda: output_labels.stored_outputs)
    label_outputs = Offered(lambda: output_labels.label_outputs)
    read_output_labels = Offered(lambda: output_labels.read_output_labels)
    judged_labels = Offered(lambda: output_labels.judged_labels)

    create_token = Offered(lambda: tokens.create_token)
    create_first_token = Offered(lambda: tokens.create_first_token)
    list_tokens = Offered(lambda: tokens.list_tokens)
    revoke_token = Offered(lambda: tokens.revoke_token)
    tokens_by_hash = Offered(lambda: tokens.tokens_by_hash)
    begin_sign_in = Offered(lambda: sign_ins.begin_sign_in)
    read_sign_in = Offered(lambda: sign_ins.read_sign_in)
    end_sign_in = Offered(lambda: sign_ins.end_sign_in)
    read_marks = Offered(lambda: changes.read_marks)
    read_live = Offered(lambda: changes.read_live)
    read_moves = Offered(lambda: changes.read_moves)

    request_promotion = Offered(lambda: requests.request_promotion)
    request_tryout = Offered(lambda: requests.request_tryout)
    list_requests = Offered(lambda: requests.list_requests)
    read_request = Offered(lambda: requests.read_request)
    cancel_request = Offered(lambda: requests.cancel_request)
    add_request_events = Offered(lambda: requests.add_request_events)
    finish_request = Offered(lambda: requests.finish_request)
    beat = Offered(lambda: workers.beat)
    forget_worker = Offered(lambda: workers.forget_worker)
    lease_calls = Offered(lambda: workers.lease_calls)
    release_calls = Offered(lambda: workers.release_calls)

    add_webhook = Offered(lambda: webhooks.add_webhook)
    list_webhooks = Offered(lambda: webhooks.list_webhooks)
    remove_webhook = Offered(lambda: webhooks.remove_webhook)
    resume_webhook = Offered(lambda: webhooks.resume_webhook)
    test_webhook = Offered(lambda: webhooks.test_webhook)
    list_deliveries = Offered(lambda: deliveries.list_deliveries)
    due_webhooks = Offered(lambda: deliveries.due_webhooks)
    claim_message = Offered(lambda: deliveries.claim_message)
    record_delivery = Offered(lambda: deliveries.record_delivery)

    take_in = Offered(lambda: intake.take_in)
    read_monitor = Offered(lambda: report.read_monitor)
    open_alerts = Offered(lambda: alerts.open_alerts)
    dismiss_alert = Offered(lambda: watches.dismiss_alert)
    read_observation = Offered(lambda: reading.read_observation)
    list_observations = Offered(lambda: reading.list_observations)
    forget_expired = Offered(lambda: retention.forget_expired)
    forget_content = Offered(lambda: retention.forget_content)
    prune_observations = Offered(lambda: retention.prune_observations)
    names_to_check = Offered(lambda: online_checks.names_to_check)
    claim_outputs = Offered(lambda: online_checks.claim_outputs)
    record_checks = Offered(lambda: online_checks.record_checks)
    reserve_budget = Offered(lambda: online_checks.reserve_budget)
    settle_budget = Offered(lambda: online_checks.settle_budget)
    note_check_problem = Offered(lambda: online_checks.note_check_problem)

    check_empty = Offered(lambda: transfer.check_empty)

    def record_observations(self, observations: Sequence[Any] = (), ratings: Sequence[Any] = ()) -> Receipt:
        """Takes what `POST /v1/observations` does. Raises InvalidInput if every item is refused."""
        return self.record_body(encode({"observations": list(observations), "ratings": list(ratings)}))

    def record_body(self, body: bytes) -> Receipt:
        if isinstance(self.backend, Database):
            return self.take_in([Batch.parse(body)])[0].checked()
        answer = self.backend.connection.report(body)
        return replace(Receipt(**answer), refused=[Refusal(**each) for each in answer["refused"]])

    def export(self) -> Generator[bytes]:
        """The whole registry at one moment, in pieces. It raises instead of ending early."""
        if not isinstance(self.backend, Database):
            yield from download(self.backend.connection)
            return
        self._actor.require(Role.ADMIN, "export the registry")
        with self.backend.transaction(snapshot=True) as connection:
            yield from transfer.dump(connection)

    def import_export(self, file: IO[bytes]) -> transfer.Imported:
        """Loads all of an export into an empty registry, or none of it. The file must be seekable."""
        if not isinstance(self.backend, Database):
            # A server that refuses hangs up, and in the middle of an upload its reason would be lost.
            self.check_empty()
            return upload(self.backend.connection, file)
        self._actor.require(Role.ADMIN, "import a registry")
        # Beforehand, so that a bad file creates no registry and keeps no writer waiting.
        check_export(file)
        return self.call(transfer.load, file)

    def push_files(self, *paths: str | Path, message: str = "", supersede: bool = False) -> list[versions.Pushed]:
        """Pushes files or folders, with the tool and fragment files that they use."""
        return self.push(DraftFiles(paths, self.read_content).drafts, message, supersede=supersede)

    def pull(
        self, name: str, which: int | str = LATEST, *, file: str | Path | None = None, force: bool = False
    ) -> Pulled:
        """Writes a version, or a label's, into the prompt's file. Only `force` drops edits that no version holds."""
        version = version_number(which) if is_version(str(which)) else self.fetch(name, label=str(which)).prompt.version
        return pull(self, self.read_content(Kind.PROMPT, name, version), Path(file) if file else None, force)

    def find_prompt(self, name: str, which: int | str | Path = LATEST) -> Prompt:
        """`which` is a version, a label or a working file."""
        if isinstance(which, Path) or names_a_file(which):
            prompt = read_prompt(str(which), self.read_content)
            if prompt.name != name:
                raise InvalidInput(f"{which} holds the prompt {prompt.name!r}, not {name!r}.")
            return prompt
        if isinstance(which, int) or is_version(which):
            return self.fetch(name, version=version_number(which)).prompt
        return self.fetch(name, label=which).prompt

    def close(self) -> None:
        self.backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@cache
def local_user() -> str:
    try:
        git = subprocess.run(
            ["git", "config", "user.name"], capture_output=True, text=True, errors="replace", timeout=5
        )
        if name := git.stdout.strip():
            return name
    except OSError, subprocess.TimeoutExpired:
        pass
    try:
        return getpass.getuser()
    except KeyError, OSError:
        # A container may run under a user id that has no name.
        return "unknown"
