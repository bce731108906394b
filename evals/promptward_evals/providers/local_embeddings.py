"""A small embedding model, run in this process on the CPU."""

import asyncio
import os
from typing import Any

import ctranslate2
import numpy as np

from promptward.content.prompt import Prompt, Request
from promptward.errors import PromptwardError
from promptward.results.samples import Result, Transcript
from promptward_evals.providers.bert_checkpoints import BertCheckpoint
from promptward_evals.providers.provider import ModelUnavailable, Reply

_MOST_CORES = 8


class LocalEmbedder:
    """Text that is longer than the model takes is embedded in windows, which are averaged by their tokens."""

    def __init__(self, model_id: str) -> None:
        self._id = model_id
        self.capacity: int | None = min(os.cpu_count() or 1, _MOST_CORES)
        try:
            checkpoint = BertCheckpoint(model_id)
            self._tokenizer = checkpoint.tokenizer
            # A tokenizer's file may switch both on.
            self._tokenizer.no_truncation()
            self._tokenizer.no_padding()
            self._opening, self._closing = self._tokenizer.encode("").ids
            self._room = checkpoint.most_tokens - 2
            self._encoder = ctranslate2.Encoder(
                str(checkpoint.converted()), inter_threads=self.capacity, intra_threads=1
            )
        except PromptwardError:
            raise
        except Exception as error:
            # The tokenizer and safetensors libraries raise a bare Exception for a damaged file.
            raise ModelUnavailable(f"local:{model_id} cannot be loaded: {error!r}") from error
        self._pooling, self._normalizes = checkpoint.pooling, checkpoint.normalizes
        self._lowercases = checkpoint.lowercases
        self.endpoint = f"ctranslate2:{checkpoint.precision}@{checkpoint.revision}"

    def check(self, prompt: Prompt) -> None:
        pass

    async def complete(self, request: Request) -> Reply:
        try:
            texts = [await asyncio.to_thread(self._windows, message["content"]) for message in request.messages]
            vectors = [await self._embed(windows) for windows in texts]
        except (RuntimeError, ValueError, TypeError, MemoryError) as error:
            return Reply.problem(Result.ERROR, f"embedding failed: {error}")
        tokens = sum(len(window) for windows in texts for window in windows)
        return Reply(Result.ANSWERED, Transcript(model=self._id, extras={"vectors": vectors}), tokens, 0, 0.0)

    def _windows(self, text: str) -> list[list[int]]:
        # JSON can carry half of a surrogate pair, which the tokenizer refuses.
        text = str.encode(text, errors="replace").decode()
        ids = self._tokenizer.encode(text.lower() if self._lowercases else text, add_special_tokens=False).ids
        starts = range(0, len(ids) or 1, self._room)
        return [[self._opening, *ids[start : start + self._room], self._closing] for start in starts]

    async def _embed(self, windows: list[list[int]]) -> list[float]:
        # One at a time, so that a timeout or Ctrl-C frees the core.
        pooled = [await asyncio.to_thread(self._pool, window) for window in windows]
        vector = np.average(pooled, axis=0, weights=[len(window) - 2 or 1 for window in windows])
        if not np.isfinite(vector).all():
            raise ValueError("the model gave values that are not finite")
        if self._normalizes:
            vector /= np.linalg.norm(vector) or 1
        return list(vector.tolist())

    def _pool(self, window: list[int]) -> Any:
        [states] = np.array(self._encoder.forward_batch([window]).last_hidden_state)
        return states[0].copy() if self._pooling == "cls" else states.mean(axis=0)

    async def aclose(self) -> None:
        pass
