"""Converts a BERT sentence-transformers checkpoint for CTranslate2, with NumPy alone."""

import json
from functools import cached_property
from typing import Any

import numpy as np
from ctranslate2 import specs

from promptward_evals.providers.model_files import ModelFiles
from promptward_evals.providers.provider import ModelUnavailable

_POOLING = "1_Pooling/config.json"
_POOLING_FLAGS = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "cls"}
_PLAIN_MODULES = (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"])


class BertCheckpoint(ModelFiles):
    usual_files = ("tokenizer.json", "tokenizer_config.json", "modules.json", "sentence_bert_config.json", _POOLING)
    optional_files = ("config_sentence_transformers.json",)
    precision = "float32"

    @cached_property
    def _modules(self) -> list[str]:
        path = self.folder / "modules.json"
        return [each["type"].rpartition(".")[2] for each in json.loads(path.read_bytes())] if path.exists() else []

    @property
    def normalizes(self) -> bool:
        return "Normalize" in self._modules

    @property
    def pooling(self) -> str:
        """Older checkpoints have a flag for each mode, and may combine several."""
        settings = self.settings(_POOLING)
        flags = [name for name, chosen in settings.items() if name.startswith("pooling_mode_") and chosen]
        modes = settings.get("pooling_mode") or [_POOLING_FLAGS.get(flag, flag) for flag in flags]
        return modes if isinstance(modes, str) else " and ".join(modes)

    @property
    def lowercases(self) -> bool:
        return bool(self.settings("sentence_bert_config.json").get("do_lower_case"))

    @property
    def most_tokens(self) -> int:
        positions = self.config["max_position_embeddings"]
        trained = self.settings("sentence_bert_config.json").get("max_seq_length")
        return int(min(positions, trained or self.settings("tokenizer_config.json").get("model_max_length", positions)))

    def _check_architecture(self, config: dict[str, Any]) -> None:
        prompt = self.settings("config_sentence_transformers.json").get("default_prompt_name")
        unsupported = {
            f"is of the type {config.get('model_type')!r}": config.get("model_type") != "bert",
            "has no modules.json": not self._modules,
            f"has the modules {', '.join(self._modules)}": self._modules not in _PLAIN_MODULES,
            f"pools by {self.pooling or 'an unknown mode'}": self.pooling not in _POOLING_FLAGS.values(),
            "has relative positions": config.get("position_embedding_type", "absolute") != "absolute",
            "is a decoder": config.get("is_decoder"),
            "is quantized": config.get("quantization_config"),
            "does not use GELU": config.get("hidden_act", "gelu") != "gelu",
            "puts a prompt before each text": prompt,
        }
        for problem in (problem for problem, applies in unsupported.items() if applies):
            raise ModelUnavailable(
                f"local:{self._id} {problem}, and only plain BERT sentence-transformers models with mean or CLS "
                "pooling embed in-process. Serve it with an OpenAI-compatible server and use openai:<model>."
            )

    def _spec(self) -> Any:
        encoder = specs.TransformerEncoderSpec(
            self.config["num_hidden_layers"],
            self.config["num_attention_heads"],
            pre_norm=False,
            activation=specs.Activation.GELU,
            layernorm_embedding=True,
        )
        self._fill(encoder)
        spec = specs.TransformerEncoderModelSpec(encoder)
        spec.register_vocabulary(tokens := self._vocabulary())
        # It is given ids, so it never looks these up.
        spec.config.bos_token = spec.config.eos_token = spec.config.unk_token = tokens[0]
        spec.config.layer_norm_epsilon = self.config.get("layer_norm_eps", 1e-12)
        return spec

    def _fill(self, encoder: Any) -> None:
        stored = {name.removeprefix("bert."): each.astype(np.float32) for name, each in self._weights().items()}

        def joined(*names: str) -> list[Any]:
            return [np.concatenate([stored[f"{name}.{part}"] for name in names]) for part in ("weight", "bias")]

        encoder.scale_embeddings = False
        encoder.embeddings[0].weight = stored["embeddings.word_embeddings.weight"]
        # A lone text is all of the first segment, so that segment's embedding is a constant at every position.
        segment = stored["embeddings.token_type_embeddings.weight"][0]
        encoder.position_encodings.encodings = stored["embeddings.position_embeddings.weight"] + segment
        encoder.layernorm_embedding.gamma, encoder.layernorm_embedding.beta = joined("embeddings.LayerNorm")
        for index, layer in enumerate(encoder.layer):
            at, attention, ffn = f"encoder.layer.{index}", layer.self_attention, layer.ffn
            projections = [f"{at}.attention.self.{part}" for part in ("query", "key", "value")]
            attention.linear[0].weight, attention.linear[0].bias = joined(*projections)
            attention.linear[1].weight, attention.linear[1].bias = joined(f"{at}.attention.output.dense")
            attention.layer_norm.gamma, attention.layer_norm.beta = joined(f"{at}.attention.output.LayerNorm")
            ffn.linear_0.weight, ffn.linear_0.bias = joined(f"{at}.intermediate.dense")
            ffn.linear_1.weight, ffn.linear_1.bias = joined(f"{at}.output.dense")
            ffn.layer_norm.gamma, ffn.layer_norm.beta = joined(f"{at}.output.LayerNorm")
