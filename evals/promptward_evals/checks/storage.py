"""Where a check keeps its samples. It must not depend on the team's registry."""

from contextlib import suppress
from functools import cached_property

from promptward.content.draft import Content
from promptward.content.names import Kind
from promptward.errors import Forbidden, InvalidInput, NoRegistry, Unavailable
from promptward.project import DEFAULT_REGISTRY, find_root
from promptward.registry import Registry
from promptward_evals.running.options import Progress


class Storage:
    """Nothing is opened until it is needed."""

    def __init__(self, registry: Registry | None, progress: Progress) -> None:
        self._configured, self._progress = registry, progress

    @property
    def configured(self) -> Registry:
        self._configured = self._configured or Registry()
        return self._configured

    def read_content(self, kind: Kind, name: str, version: int | None) -> Content:
        """A pinned tool has no stand-in: another registry's v2 is another tool."""
        return self.configured.read_content(kind, name, version)

    @cached_property
    def reachable(self) -> Registry:
        """The configured one, or else the project's own file."""
        try:
            with suppress(NoRegistry):
                self.configured.list_protected()
        except (Unavailable, InvalidInput, Forbidden) as error:
            why = str(error).rstrip(".")
            if self._configured and self._configured.location == self._local.location:
                raise InvalidInput(f"{why}. Repair the file, or name another registry in PROMPTS_URL.") from error
            self._progress.note(f"{why}. Samples go to {DEFAULT_REGISTRY} instead.")
            return self._local
        return self.configured

    @property
    def registry(self) -> Registry:
        """For a gate's samples. A server decides only on those of its workers."""
        return self._local if self.reachable.is_remote else self.reachable

    @cached_property
    def _local(self) -> Registry:
        return Registry(f"sqlite:///{find_root() / DEFAULT_REGISTRY}")
