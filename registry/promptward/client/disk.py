"""Copies that outlast the process. Nothing that goes wrong here fails a `get`."""

import json
import logging
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from types import EllipsisType

lazy import platformdirs

from promptward.client.copies import MALFORMED, Copy, Key
from promptward.content.digest import digest_of
from promptward.wire import encode

VARIABLE = "PROMPTS_CACHE_DIR"
# An unchanged copy is written again this often, so that the next process knows its age.
_REWRITE_SECONDS = 60

log = logging.getLogger("promptward")


def cache_folder(given: str | os.PathLike[str] | EllipsisType | None) -> Path | None:
    if given is ...:
        if not (given := os.environ.get(VARIABLE, "").strip()):
            try:
                given = Path(platformdirs.user_cache_dir("promptward"), "prompts")
            except RuntimeError:
                log.warning("Prompts are not kept on disk, because this user has no home. Set %s.", VARIABLE)
                return None
        elif given.lower() == "off":
            return None
    # Unlike Path's, this expansion does not raise for a user who has no home.
    return None if given is None else Path(os.path.expanduser(given)).absolute()  # noqa: PTH111


def stands_for(kept: Copy | None, copy: Copy) -> bool:
    """Whether writing the copy would add nothing."""
    if kept is None:
        return False
    return (kept.event, kept.prompt, kept.canary) == (
        copy.event,
        copy.prompt,
        copy.canary,
    ) and copy.at - kept.at < _REWRITE_SECONDS


class Disk:
    """Each copy is a file of its own, so that processes can share the folder without a lock."""

    def __init__(self, folder: Path, registry: str) -> None:
        self._folder, self._registry, self._warned = folder, registry, False

    def _identity(self, key: Key) -> str:
        return digest_of([self._registry, *key])

    def read(self, key: Key) -> Copy | None:
        identity = self._identity(key)
        with suppress(OSError, *MALFORMED), (self._folder / f"{identity}.json").open("rb") as file:
            # A digest is no signature: in a shared folder, another user could plant a prompt.
            ours = not hasattr(os, "geteuid") or os.fstat(file.fileno()).st_uid == os.geteuid()
            if ours and (data := json.load(file))["key"] == identity:
                return Copy.from_json(data, key, "disk")
        return None

    def write(self, key: Key, copy: Copy) -> Copy | None:
        """Returns the copy that is on disk now, because another process may have written the same or a newer one."""
        kept, identity = self.read(key), self._identity(key)
        if stands_for(kept, copy) or (copy.prompt and not copy.replaces(kept)):
            return kept
        try:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            descriptor, draft = tempfile.mkstemp(dir=self._folder, prefix=".")
            try:
                with os.fdopen(descriptor, "wb") as file:
                    file.write(encode({"key": identity, **copy.to_json()}))
                Path(draft).replace(self._folder / f"{identity}.json")
            except OSError:
                Path(draft).unlink()
                raise
        except OSError as error:
            if not self._warned:
                log.warning("Prompts cannot be kept in %s: %s. Set %s.", self._folder, error.strerror, VARIABLE)
            self._warned = True
        return copy
