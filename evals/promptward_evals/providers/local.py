"""A small chat model, run in this process on the CPU."""

import asyncio
import os
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import ctranslate2
from minijinja import Environment, TemplateError

from promptward import limits
from promptward.content.prompt import Prompt, Request
from promptward.errors import InvalidInput, PromptwardError
from promptward.results.samples import Result, Transcript
from promptward_evals.providers.checkpoints import Checkpoint
from promptward_evals.providers.provider import ModelUnavailable, Reply

_PARAMS = ("temperature", "top_p", "top_k", "max_tokens", "max_completion_tokens", "stop", "repetition_penalty")
_DEFAULT_MAX_TOKENS = 256
_MOST_CORES = 8


class LocalModel:
    """One call to a core. Batching is no faster, and it lets a reply depend on its neighbours."""

    def __init__(self, model_id: str) -> None:
        self._id = model_id
        self.capacity: int | None = min(os.cpu_count() or 1, _MOST_CORES)
        try:
            checkpoint = Checkpoint(model_id)
            self._chat = _chat_template(checkpoint)
            self._context: int = checkpoint.config["max_position_embeddings"]
            self._generator = ctranslate2.Generator(
                str(checkpoint.converted()), inter_threads=self.capacity, intra_threads=1
            )
        except PromptwardError:
            raise
        except Exception as error:
            # The tokenizer and safetensors libraries raise a bare Exception for a damaged file.
            raise ModelUnavailable(f"local:{model_id} cannot be loaded: {error!r}") from error
        self._tokenizer, self._end_tokens = checkpoint.tokenizer, checkpoint.end_tokens
        self.endpoint = f"ctranslate2:int8@{checkpoint.revision}"

    def check(self, prompt: Prompt) -> None:
        unsupported = [key for key in prompt.params if key not in _PARAMS]
        unsupported += [key for key in ("tools", "response_format") if getattr(prompt, key)]
        if unsupported:
            raise InvalidInput(f"{prompt} sets {', '.join(unsupported)}, which local models do not support.")

    async def complete(self, request: Request) -> Reply:
        params = request.prompt.params
        try:
            text = self._chat.render_template("chat", messages=request.messages, add_generation_prompt=True)
        except (TemplateError, ValueError) as error:
            return Reply.problem(Result.REJECTED, f"the model's chat template refused the messages: {error}")
        ids = self._tokenizer.encode(text, add_special_tokens=False).ids
        if len(ids) >= self._context:
            return Reply.problem(Result.REJECTED, f"the prompt has {len(ids)} tokens; the model takes {self._context}")
        options = _options(params, room=self._context - len(ids))
        try:
            generated = await self._generate(list(map(self._tokenizer.id_to_token, ids)), options)
        except (RuntimeError, ValueError, MemoryError) as error:
            return Reply.problem(Result.ERROR, f"generation failed: {error}")
        output = whole = self._tokenizer.decode(generated, skip_special_tokens=True)
        for stop in filter(None, params.get("stop", ())):
            output = output.partition(stop)[0]
        finish = "length" if output == whole and len(generated) >= options["max_length"] else "stop"
        return Reply(Result.ANSWERED, Transcript(output, None, finish, self._id), len(ids), len(generated), 0.0)

    async def _generate(self, tokens: list[str], options: dict[str, Any]) -> list[int]:
        abandoned = False
        try:
            [result] = await asyncio.to_thread(
                self._generator.generate_batch,
                [tokens],
                include_prompt_in_result=False,
                end_token=self._end_tokens,
                callback=lambda _: abandoned,
                **options,
            )
        finally:
            # Frees the core after a timeout or Ctrl-C.
            abandoned = True
        return list(result.sequences_ids[0])

    async def aclose(self) -> None:
        pass


def _options(params: Mapping[str, Any], room: int) -> dict[str, Any]:
    """Without a temperature, decoding is greedy."""
    length = params.get("max_completion_tokens", params.get("max_tokens", _DEFAULT_MAX_TOKENS))
    options = {"max_length": min(length, room), "repetition_penalty": params.get("repetition_penalty", 1)}
    if params.get("temperature"):
        options["sampling_temperature"] = params["temperature"]
        options |= {"sampling_topk": max(params.get("top_k", 0), 0), "sampling_topp": params.get("top_p", 1)}
    return options


def _refuse(message: str) -> None:
    raise ValueError(message)


def _chat_template(checkpoint: Checkpoint) -> Environment:
    settings, file = checkpoint.settings("tokenizer_config.json"), checkpoint.folder / "chat_template.jinja"
    source = file.read_text(encoding="utf-8") if file.exists() else settings.get("chat_template")
    if not isinstance(source, str):
        raise ModelUnavailable("This local model has no chat template. Use an instruction-tuned one.")
    tokens = {name: settings.get(name) or "" for name in ("bos_token", "eos_token")}
    known = {name: token["content"] if isinstance(token, dict) else token for name, token in tokens.items()}
    known |= {"raise_exception": _refuse, "strftime_now": lambda form: datetime.now().astimezone().strftime(form)}
    environment = Environment(globals=known, trim_blocks=True, lstrip_blocks=True, fuel=limits.TEMPLATE_FUEL)
    environment.add_template("chat", source)
    return environment
