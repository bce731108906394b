"""Where a check keeps its samples. It must not depend on the team's registry."""

from contextlib import suppress

from promptward.content.draft import Content
from promptward.content.names import Kind
from promptward.errors import InvalidInput, NoRegistry, Unavailable
from promptward.project import DEFAULT_REGISTRY, find_root
from promptward.registry import Registry
from promptward_evals.running.options import Progress


class Storage:
    """Nothing is opened until it is needed."""

    def __init__(self, registry: Registry | None, progress: Progress) -> None:
        self._configured, self._progress = registry, progress
        self._usable: Registry | None = None

    @property
    def configured(self) -> Registry:
        self._configured = self._configured or Registry()
        return self._configured

    def read_content(self, kind: Kind, name: str, version: int | None) -> Content:
        """A pinned tool has no stand-in: another registry's v2 is another tool."""
        return self.configured.read_content(kind, name, version)

    @property
    def registry(self) -> Registry:
        if self._usable is None:
            try:
                with suppress(NoRegistry):
                    self.configured.list_protected()
                self._usable = self.configured
            except (Unavailable, InvalidInput) as error:
                why, local = str(error).rstrip("."), find_root() / DEFAULT_REGISTRY
                if self._configured and self._configured.location == str(local):
                    raise InvalidInput(f"{why}. Repair the file, or name another registry in PROMPTS_URL.") from error
                self._progress.note(f"{why}. Samples go to {DEFAULT_REGISTRY} instead.")
                self._usable = Registry(f"sqlite:///{local}")
        return self._usable
