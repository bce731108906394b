"""Finds a Llama-architecture checkpoint and converts it for CTranslate2, with NumPy alone. No model code is run."""

import hashlib
import json
import os
import tempfile
from pathlib import Path
from typing import Any

# Read when huggingface_hub is imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

import huggingface_hub
import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
import numpy as np
import platformdirs
import safetensors.numpy
from ctranslate2 import specs
from huggingface_hub import errors
from tokenizers import Tokenizer

from promptward.content.digest import digest_of
from promptward.errors import Unavailable
from promptward.project import find_root
from promptward_evals.providers.provider import ModelUnavailable

_SETTINGS = ["config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja"]
_WEIGHTS = "model*.safetensors"


class Checkpoint:
    def __init__(self, model_id: str) -> None:
        self._id = model_id
        self.folder = _locate(model_id)
        self.config = self.settings("config.json")
        self._check_architecture(self.config)
        files = sorted(path for pattern in (*_SETTINGS, _WEIGHTS) for path in self.folder.glob(pattern))
        if not any(path.suffix == ".safetensors" for path in files) or not (self.folder / "tokenizer.json").exists():
            raise ModelUnavailable(f"local:{model_id} needs safetensors weights and a tokenizer.json.")
        # The hub names a snapshot by its commit. A folder's files can change in place.
        from_hub = self.folder.parent.name == "snapshots"
        self.revision = self.folder.name if from_hub else digest_of({path.name: _hash(path) for path in files})[:40]
        self.tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))

    def settings(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        return dict(json.loads(path.read_bytes())) if path.exists() else {}

    def _check_architecture(self, config: dict[str, Any]) -> None:
        rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
        unsupported = {
            f"is of the type {config.get('model_type')!r}": config.get("model_type") != "llama",
            "scales its rotary embeddings": rope.get("rope_type", rope.get("type", "default")) != "default",
            "has biases": config.get("attention_bias") or config.get("mlp_bias"),
            "is quantized": config.get("quantization_config"),
            "does not use SiLU": config.get("hidden_act", "silu") != "silu",
        }
        for problem in (problem for problem, applies in unsupported.items() if applies):
            raise ModelUnavailable(
                f"local:{self._id} {problem}, and only plain Llama models run in-process. "
                "Serve it with an OpenAI-compatible server and use openai:<model>."
            )

    def converted(self) -> Path:
        """Converts once. The rename lets several processes do so at the same time."""
        target = Path(platformdirs.user_cache_path("promptward")) / "models" / f"{self.revision}-int8"
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
                (built := Path(scratch, "model")).mkdir()
                self._spec().save(str(built))
                try:
                    built.rename(target)
                except OSError:
                    if not target.exists():
                        raise
        return target

    def _spec(self) -> Any:
        config = self.config
        heads = config["num_attention_heads"]
        shared_heads = config.get("num_key_value_heads", heads)
        spec = specs.TransformerDecoderModelSpec.from_config(
            config["num_hidden_layers"],
            heads,
            activation=specs.Activation.SWISH,
            pre_norm=True,
            ffn_glu=True,
            rms_norm=True,
            rotary_dim=0,
            rotary_interleave=False,
            rotary_base=(config.get("rope_parameters") or config).get("rope_theta", 10_000),
            num_heads_kv=None if shared_heads == heads else shared_heads,
            head_dim=config.get("head_dim"),
        )
        self._fill(spec.decoder)
        tokens = [self.tokenizer.id_to_token(index) or f"<unused {index}>" for index in range(config["vocab_size"])]
        spec.register_vocabulary(tokens)
        spec.config.bos_token = spec.config.eos_token = spec.config.unk_token = tokens[self.end_tokens[0]]
        spec.config.layer_norm_epsilon = config["rms_norm_eps"]
        spec.validate()
        spec.optimize(quantization="int8")
        return spec

    @property
    def end_tokens(self) -> list[int]:
        ends: Any = self.settings("generation_config.json").get("eos_token_id", self.config.get("eos_token_id"))
        return ends if isinstance(ends, list) else [ends]

    def _fill(self, decoder: Any) -> None:
        stored: dict[str, Any] = {}
        for path in self.folder.glob(_WEIGHTS):
            stored |= safetensors.numpy.load_file(path)

        def weight(name: str) -> Any:
            return stored[f"{name}.weight"].astype(np.float32)

        decoder.scale_embeddings = False
        decoder.embeddings.weight = weight("model.embed_tokens")
        decoder.projection.weight = weight("lm_head" if "lm_head.weight" in stored else "model.embed_tokens")
        decoder.layer_norm.gamma = weight("model.norm")
        for index, layer in enumerate(decoder.layer):
            at, attention = f"model.layers.{index}", layer.self_attention
            attention.layer_norm.gamma = weight(f"{at}.input_layernorm")
            attention.linear[0].weight = np.concatenate([weight(f"{at}.self_attn.{part}_proj") for part in "qkv"])
            attention.linear[1].weight = weight(f"{at}.self_attn.o_proj")
            layer.ffn.layer_norm.gamma = weight(f"{at}.post_attention_layernorm")
            layer.ffn.linear_0.weight = weight(f"{at}.mlp.gate_proj")
            layer.ffn.linear_0_noact.weight = weight(f"{at}.mlp.up_proj")
            layer.ffn.linear_1.weight = weight(f"{at}.mlp.down_proj")


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _locate(model_id: str) -> Path:
    """A folder, relative to the project, else a copy from the hub. Once downloaded, it needs no network."""
    if (folder := find_root() / Path(model_id).expanduser()).is_dir():
        return folder
    try:
        cached = huggingface_hub.try_to_load_from_cache(model_id, "config.json")
        if isinstance(cached, str) and _is_whole(Path(cached).parent):
            return Path(cached).parent
        return Path(huggingface_hub.snapshot_download(model_id, allow_patterns=[*_SETTINGS, _WEIGHTS, f"{_WEIGHTS}.*"]))
    except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
        raise ModelUnavailable(f"local:{model_id} is neither a folder nor a Hugging Face model open to you.") from error
    except Exception as error:
        raise Unavailable(f"local:{model_id} could not be downloaded: {str(error).splitlines()[0]}") from error


def _is_whole(snapshot: Path) -> bool:
    index = snapshot / "model.safetensors.index.json"
    weights = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else ["model.safetensors"]
    return all((snapshot / name).exists() for name in {*weights, "tokenizer.json", "tokenizer_config.json"})
