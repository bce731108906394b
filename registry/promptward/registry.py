"""The registry's operations, gathered as methods."""

import getpass
import subprocess
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Self

from promptward.content.names import LATEST, is_version, version_number
from promptward.content.prompt import Prompt
from promptward.errors import InvalidInput
from promptward.files import names_a_file
from promptward.project import registry_url
from promptward.store import (
    catalogue,
    checks,
    evaluations,
    judging,
    labels,
    nights,
    output_labels,
    promotions,
    rollback,
    runs,
    samples,
    suites,
    versions,
)
from promptward.store.database import Database
from promptward.store.operation import Actor, Operation, P, R, Role, Session

__all__ = ["Actor", "Registry", "Role"]


class Registry:
    """With a database URL, access to the database is the authority, so the default actor may do anything."""

    def __init__(self, url: str | None = None, actor: Actor | None = None) -> None:
        self._database = Database(url := url or registry_url())
        self._actor = actor or Actor()
        self.location = self._database.location
        # For a target's process, which starts in another folder.
        self.url = f"sqlite:///{self.location}" if url.startswith("sqlite") else url

    def call(self, operation: Operation[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        self._actor.require(operation.role, operation.run.__name__.replace("_", " "))
        if operation.writes and self._actor.name is None:
            self._actor = replace(self._actor, name=_local_user())
        with self._database.transaction(write=operation.writes, create=operation.creates) as connection:
            return operation.run(Session(connection, self._actor, datetime.now(UTC)), *args, **kwargs)

    push = versions.push
    read_content = versions.read_content
    list_names = catalogue.list_names
    list_versions = catalogue.list_versions
    archive = catalogue.archive

    fetch = labels.fetch
    set_label = labels.set_label
    protect = labels.protect
    list_protected = labels.list_protected
    history = labels.history
    live_at = labels.live_at
    rollback = rollback.rollback

    push_suite = suites.push_suite
    read_suite = suites.read_suite
    approve_suite = suites.approve_suite
    current_approval = suites.current_approval
    versions_in_play = suites.versions_in_play

    start_eval = evaluations.start_eval
    lacking_samples = evaluations.lacking_samples
    finish_eval = evaluations.finish_eval
    read_matchup = promotions.read_matchup
    start_promotion = promotions.start_promotion
    read_evidence = promotions.read_evidence
    finish_promotion = promotions.finish_promotion
    start_check = checks.start_check
    read_check_evidence = checks.read_check_evidence
    finish_check = checks.finish_check
    read_night = nights.read_night
    read_nights = nights.read_nights

    record = samples.record
    ungraded_replies = samples.ungraded_replies
    replayable_replies = samples.replayable_replies
    read_samples = samples.read_samples
    read_provider_errors = samples.read_provider_errors
    list_runs = runs.list_runs
    read_run = runs.read_run
    read_run_suite = runs.read_run_suite
    read_report = runs.read_report

    record_judge_calls = judging.record_judge_calls
    kept_votes = judging.kept_votes
    stored_outputs = output_labels.stored_outputs
    label_outputs = output_labels.label_outputs
    read_output_labels = output_labels.read_output_labels

    def push_files(self, *paths: str | Path, message: str = "") -> list[versions.Pushed]:
        """Pushes files or folders, with the tool and fragment files that they use."""
        from promptward.files.drafts import DraftFiles

        return self.push(DraftFiles(paths, self.read_content).drafts, message)

    def find_prompt(self, name: str, which: int | str | Path = LATEST) -> Prompt:
        """`which` is a version, a label or a working file."""
        if isinstance(which, Path) or names_a_file(which):
            from promptward.files.drafts import read_prompt

            prompt = read_prompt(str(which), self.read_content)
            if prompt.name != name:
                raise InvalidInput(f"{which} holds the prompt {prompt.name!r}, not {name!r}.")
            return prompt
        if isinstance(which, int) or is_version(which):
            return self.fetch(name, version=version_number(which)).prompt
        return self.fetch(name, label=which).prompt

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@cache
def _local_user() -> str:
    try:
        git = subprocess.run(
            ["git", "config", "user.name"], capture_output=True, text=True, errors="replace", timeout=5
        )
        if name := git.stdout.strip():
            return name
    except (OSError, subprocess.TimeoutExpired):
        pass
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container may run under a user id that has no name.
        return "unknown"
