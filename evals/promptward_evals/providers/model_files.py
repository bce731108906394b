"""Finds a model's files, and keeps their conversion for CTranslate2. No model code is run."""

import hashlib
import json
import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

# Read when huggingface_hub is imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

import huggingface_hub
import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
import platformdirs
import safetensors.numpy
from huggingface_hub import errors
from tokenizers import Tokenizer

from promptward.content.digest import digest_of
from promptward.errors import Unavailable
from promptward.project import find_root
from promptward_evals.providers.provider import ModelUnavailable

_WEIGHTS = "model*.safetensors"


class ModelFiles(ABC):
    """Each architecture names its settings files. A download that lacks any of `usual_files` is taken as unfinished."""

    usual_files: ClassVar[Sequence[str]]
    optional_files: ClassVar[Sequence[str]]
    precision: ClassVar[str]

    def __init__(self, model_id: str) -> None:
        self._id = model_id
        patterns = ["config.json", *self.usual_files, *self.optional_files, _WEIGHTS]
        self.folder = _locate(model_id, patterns, self.usual_files)
        self.config = self.settings("config.json")
        self._check_architecture(self.config)
        files = sorted({path for pattern in patterns for path in self.folder.glob(pattern)})
        if not any(path.suffix == ".safetensors" for path in files) or not (self.folder / "tokenizer.json").exists():
            raise ModelUnavailable(f"local:{model_id} needs safetensors weights and a tokenizer.json.")
        # The hub names a snapshot by its commit. A folder's files can change in place.
        if self.folder.parent.name == "snapshots":
            self.revision = self.folder.name
        else:
            self.revision = digest_of({path.relative_to(self.folder).as_posix(): _hash(path) for path in files})[:40]
        self.tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))

    def settings(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        return dict(json.loads(path.read_bytes())) if path.exists() else {}

    @abstractmethod
    def _check_architecture(self, config: dict[str, Any]) -> None:
        """Raises ModelUnavailable for one that the conversion would get wrong."""

    @abstractmethod
    def _spec(self) -> Any:
        """CTranslate2's description of the model, with its weights and vocabulary."""

    def converted(self) -> Path:
        """Converts once. The rename lets several processes do so at the same time."""
        target = Path(platformdirs.user_cache_path("promptward")) / "models" / f"{self.revision}-{self.precision}"
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
                (built := Path(scratch, "model")).mkdir()
                spec = self._spec()
                spec.validate()
                spec.optimize(quantization=self.precision)
                spec.save(str(built))
                try:
                    built.rename(target)
                except OSError:
                    if not target.exists():
                        raise
        return target

    def _weights(self) -> dict[str, Any]:
        stored: dict[str, Any] = {}
        for path in self.folder.glob(_WEIGHTS):
            stored |= safetensors.numpy.load_file(path)
        return stored

    def _vocabulary(self) -> list[str]:
        return [self.tokenizer.id_to_token(index) or f"<unused {index}>" for index in range(self.config["vocab_size"])]


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _locate(model_id: str, patterns: Sequence[str], usual_files: Sequence[str]) -> Path:
    """A folder, relative to the project, else a copy from the hub. Once downloaded, it needs no network."""
    if (folder := find_root() / Path(model_id).expanduser()).is_dir():
        return folder
    try:
        cached = huggingface_hub.try_to_load_from_cache(model_id, "config.json")
        if isinstance(cached, str) and _is_whole(Path(cached).parent, usual_files):
            return Path(cached).parent
        return Path(huggingface_hub.snapshot_download(model_id, allow_patterns=[*patterns, f"{_WEIGHTS}.*"]))
    except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
        raise ModelUnavailable(f"local:{model_id} is neither a folder nor a Hugging Face model open to you.") from error
    except Exception as error:
        raise Unavailable(f"local:{model_id} could not be downloaded: {str(error).splitlines()[0]}") from error


def _is_whole(snapshot: Path, usual_files: Sequence[str]) -> bool:
    index = snapshot / "model.safetensors.index.json"
    weights = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else ["model.safetensors"]
    return all((snapshot / name).exists() for name in {*weights, *usual_files})
