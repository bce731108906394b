import json
import math

import pytest

from promptward.content.dialects.gemini import API_VERSION
from promptward_evals.providers.embeddings import open_embedder
from promptward_evals.providers.provider import Connection, ModelUnavailable
from tests.conftest import KEY
from tests.evals.providers.calls import complete, request
from tests.fake_model import Raw, error

SMALL = "text-embedding-3-small"
OPENAI, AZURE, OPENROUTER = f"openai:{SMALL}", "azure:prod", f"openrouter:openai/{SMALL}"
GEMINI, OLLAMA = "google:gemini-embedding-001", "ollama:all-minilm:22m"
REMOTE = (OPENAI, AZURE, OPENROUTER, GEMINI, OLLAMA)
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS, VECTORS = ["Hello", "Grüß dich"], [[1, 0.5], [-0.25, 0.0]]


def answered(name, vectors=VECTORS, **usage):
    if name == GEMINI:
        return {"embeddings": [{"values": each} for each in vectors], "usageMetadata": {"promptTokenCount": 1000}}
    if name == OLLAMA:
        return {"model": "all-minilm:22m", "embeddings": vectors, "prompt_eval_count": 1000}
    data = [{"object": "embedding", "index": index, "embedding": each} for index, each in enumerate(vectors)]
    return {"model": SMALL, "data": data[::-1], "usage": {"prompt_tokens": 1000, "total_tokens": 1000, **usage}}


def embed(name, texts=TEXTS, **connection):
    asked = request(name, [{"role": "user", "content": text} for text in texts])
    return complete(open_embedder(name, Connection(**connection)), asked)


def served(model, name, response, **connection):
    model.answer = lambda call: Raw(200, response) if isinstance(response, dict | list | bytes) else response
    return embed(name, base_url=model.url, key=KEY, **connection)


def through_the_sdk(url, name):
    model_id = name.partition(":")[2]
    if name == GEMINI:
        from google import genai

        with genai.Client(api_key=KEY, http_options={"base_url": url, "api_version": API_VERSION}) as sdk:
            found = sdk.models.embed_content(model=model_id, contents=TEXTS)
            return [each.values for each in found.embeddings], found.usage_metadata.prompt_token_count
    if name == OLLAMA:
        import ollama

        with ollama.Client(url, headers={"authorization": f"Bearer {KEY}"}) as sdk:
            found = sdk.embed(model_id, TEXTS, truncate=False)
            return found.embeddings, found.prompt_eval_count
    import openai

    azure = {"azure_endpoint": url, "api_version": "2024-12-01-preview"}
    with openai.AzureOpenAI(api_key=KEY, **azure) if name == AZURE else openai.OpenAI(api_key=KEY, base_url=url) as sdk:
        found = sdk.embeddings.create(model=model_id, input=TEXTS, encoding_format="float")
        return [each.embedding for each in sorted(found.data, key=lambda each: each.index)], found.usage.prompt_tokens


@pytest.mark.parametrize("name", REMOTE)
def test_it_sends_and_reads_what_the_makers_sdk_does(model, name):
    reply = served(model, name, answered(name), stream=True)
    assert (reply.transcript.extras["vectors"], reply.input_tokens) == through_the_sdk(model.url, name)
    assert (reply.result, reply.transcript.extras, reply.output_tokens) == ("answered", {"vectors": VECTORS}, 0)
    ours, theirs = model.calls
    assert (ours.path, ours.body) == (theirs.path, theirs.body)
    [(header, value)] = [each for each in ours.headers.items() if KEY in each[1]]
    assert theirs.headers[header] == value


def test_azures_v1_api_has_no_deployment_in_its_path(model):
    served(model, AZURE, answered(AZURE), api_version="v1")
    assert (model.calls[0].path, model.calls[0].body["model"]) == ("/v1/openai/v1/embeddings", "prod")


@pytest.mark.parametrize(
    ("name", "usage", "cost"),
    [
        (OPENAI, {}, 0.00002),
        (AZURE, {}, 0.00002),
        (OPENROUTER, {"cost": 0.5}, 0.5),
        (GEMINI, {}, 0.00015),
        (OLLAMA, {}, 0),
        ("ollama:big:cloud", {}, None),
        ("openai:home-made", {}, None),
    ],
)
def test_the_cost_is_the_reported_one_or_the_list_price(model, name, usage, cost):
    body = answered(OLLAMA if name.startswith("ollama") else name, **usage)
    assert served(model, name, body).cost == pytest.approx(cost)


def test_a_server_may_leave_out_indexes_and_usage(model):
    reply = served(model, OPENAI, {"data": [{"embedding": each} for each in VECTORS]})
    assert (reply.transcript.extras, reply.transcript.model) == ({"vectors": VECTORS}, SMALL)
    assert (reply.input_tokens, reply.cost) == (None, None)


@pytest.mark.parametrize("name", [OPENAI, GEMINI, OLLAMA])
def test_unusable_vectors_are_an_error(model, name):
    misshapen = [[], [[1]], [[1]] * 3, [[1], [1, 2]], [[], []], [[1], None], ["AAAA", "AAAA"], [1, 2]]
    misshapen += [[[1], [value]] for value in (math.nan, math.inf, 10**400, "1", True, None, [1])]
    others = [{}, [], b"<html>", {"data": 1, "embeddings": 1}, {"data": [1, 2], "embeddings": {"a": 1, "b": 2}}]
    for body in [answered(name, vectors) for vectors in misshapen] + others:
        reply = served(model, name, body)
        assert (reply.result, bool(reply.transcript.error), bool(reply.transcript.extras)) == ("error", True, False)


@pytest.mark.parametrize("indexes", [(0, 0), (1, 2), (0, -1), (0, "1"), (0, [1])])
def test_indexes_that_do_not_match_the_texts_are_an_error(model, indexes):
    assert served(model, OPENAI, {"data": [{"index": each, "embedding": [1]} for each in indexes]}).result == "error"


@pytest.mark.parametrize(
    ("name", "response", "result"),
    [
        (OPENAI, error(401, "Incorrect API key provided"), "denied"),
        (OPENAI, error(404, "No such thing", code="model_not_found"), "model_gone"),
        (OPENAI, error(400, "This model's maximum context length is 8192 tokens"), "rejected"),
        (OLLAMA, Raw(400, {"error": "the input length exceeds the context length"}), "rejected"),
        (OPENROUTER, {"error": {"code": 502, "message": "upstream broke"}}, "error"),
        (GEMINI, error(503), "error"),
        (AZURE, None, "error"),
    ],
)
def test_a_failure_is_a_classified_reply(model, name, response, result):
    assert served(model, name, response).result == result


def test_a_rate_limit_carries_its_wait(model):
    reply = served(model, OPENAI, error(429))
    assert (reply.result, reply.throttled, reply.retry_after) == ("error", True, 0.001)


@pytest.mark.parametrize("name", REMOTE)
def test_no_error_holds_the_key(model, name):
    for response in (error(401, f"Bad key {KEY}"), {"error": KEY}, {"echo": KEY}, KEY.encode()):
        reply = served(model, name, response)
        assert reply.transcript.error
        assert KEY not in repr(reply)


@pytest.mark.parametrize(("name", "message"), [(OPENAI, "needs OPENAI_API_KEY"), ("anthropic:claude", "cannot embed")])
def test_what_cannot_be_reached_is_refused_at_once(name, message):
    with pytest.raises(ModelUnavailable, match=message):
        open_embedder(name)


@pytest.mark.slow
def test_minilm_runs_in_process_and_follows_its_settings(sqlite, monkeypatch):
    import numpy as np

    from promptward_evals.providers.bert_checkpoints import BertCheckpoint

    def vectors(name, *texts):
        return np.array(embed(f"local:{name}", texts).transcript.extras["vectors"])

    def variant(name, changes):
        """A folder with MiniLM's files, but for some settings."""
        for source in filter(lambda path: path.is_file(), original.rglob("*")):
            file = source.relative_to(original).as_posix()
            (target := sqlite.root / name / file).parent.mkdir(parents=True, exist_ok=True)
            target.write_text(json.dumps(changes[file])) if file in changes else target.symlink_to(source)
        return name

    original = BertCheckpoint(MINILM).folder
    monkeypatch.setenv("XDG_CACHE_HOME", str(sqlite.root / "cache"))
    reply = embed(f"local:{MINILM}", ["A cat sits on the mat.", "A kitten is on the rug.", "Taxes are due.", ""])
    cat, kitten, taxes, _ = found = np.array(reply.transcript.extras["vectors"])
    assert (found.shape, reply.input_tokens, reply.cost) == ((4, 384), 26, 0)
    assert np.linalg.norm(found, axis=1) == pytest.approx(1)
    # From the model's ONNX export.
    assert (cat @ kitten, cat @ taxes) == pytest.approx((0.6140, 0.0172), abs=1e-3)
    assert len(vectors(MINILM, "half a pair: \ud83d")) == 1

    modules = json.loads((original / "modules.json").read_bytes())
    raw = {"modules.json": modules[:2], "sentence_bert_config.json": {"max_seq_length": 5}}
    whole, first, rest = vectors(variant("short", raw), "red green blue tax", "red green blue", "tax")
    assert whole == pytest.approx((3 * first + rest) / 4, abs=1e-5)
    assert np.linalg.norm(first) > 2

    by_cls = variant("cls", {"1_Pooling/config.json": {"pooling_mode_cls_token": True}})
    assert vectors(by_cls, "A cat sits on the mat.")[0] @ cat == pytest.approx(0.6529, abs=1e-3)

    for name, changes, message in (
        ("mpnet", {"config.json": {"model_type": "mpnet"}}, "of the type 'mpnet'"),
        ("dense", {"modules.json": [*modules, {"type": "models.Dense"}]}, "Dense"),
        ("max", {"1_Pooling/config.json": {"pooling_mode": "max"}}, "pools by max"),
        ("damaged", {"model.safetensors": "no weights"}, "cannot be loaded"),
    ):
        with pytest.raises(ModelUnavailable, match=message):
            open_embedder(f"local:{variant(name, changes)}")
