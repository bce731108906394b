"""Converts a Llama-architecture checkpoint for CTranslate2, with NumPy alone."""

from typing import Any

import numpy as np
from ctranslate2 import specs

from promptward_evals.providers.model_files import ModelFiles
from promptward_evals.providers.provider import ModelUnavailable


class Checkpoint(ModelFiles):
    usual_files = ("tokenizer.json", "tokenizer_config.json")
    optional_files = ("generation_config.json", "chat_template.jinja")
    precision = "int8"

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
        tokens = self._vocabulary()
        spec.register_vocabulary(tokens)
        spec.config.bos_token = spec.config.eos_token = spec.config.unk_token = tokens[self.end_tokens[0]]
        spec.config.layer_norm_epsilon = config["rms_norm_eps"]
        return spec

    @property
    def end_tokens(self) -> list[int]:
        ends: Any = self.settings("generation_config.json").get("eos_token_id", self.config.get("eos_token_id"))
        return ends if isinstance(ends, list) else [ends]

    def _fill(self, decoder: Any) -> None:
        stored = self._weights()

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
