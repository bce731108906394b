"""Langfuse's own SDKs, unmodified, against a real server."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.loopback import on_loopback_only
from tests.server.langfuse_templates import CONFIG, HISTORY, VALUES, push_support, push_table

JAVASCRIPT = """
const { LangfuseClient } = require("@langfuse/client");
const given = JSON.parse(require("fs").readFileSync(0, "utf8"));
const client = (secretKey) => new LangfuseClient({ baseUrl: given.url, publicKey: "any", secretKey });
const failure = (call) => call.then(() => "no error", (error) => `${error.statusCode} ${error.message}`);

(async () => {
  const app = client(given.app), editor = client(given.editor), rendered = {}, refused = {};
  for (const name of given.served) {
    const prompt = await app.prompt.get(name, { version: 1 });
    rendered[name] = prompt.compile(given.values, { history: given.history });
  }
  for (const name of given.refused) refused[name] = await failure(app.prompt.get(name, { version: 1 }));
  const live = await app.prompt.get("team/support");
  const listed = await editor.api.prompts.list({ label: "staging" });
  const results = {
    rendered,
    refused,
    live: [live.version, live.config, live.labels],
    staging: (await app.prompt.get("team/support", { label: "staging" })).version,
    listed: listed.data.map((each) => [each.name, each.versions]),
    missing: await failure(app.prompt.get("missing")),
    list: await failure(app.api.prompts.list()),
    create: await failure(editor.prompt.create({ name: "new", prompt: "text", labels: ["production"] })),
    update: await failure(editor.prompt.update({ name: "team/support", version: 2, newLabels: ["production"] })),
  };
  require("fs").writeFileSync("results.json", JSON.stringify(results));
})();
"""


def requests_answered(server, status):
    lines = server.request("GET", "/metrics").text.splitlines()
    wanted = [line for line in lines if "_count{" in line and "/api/public" in line and f'"{status}"' in line]
    return sum(float(line.split()[-1]) for line in wanted)


@on_loopback_only
def test_the_python_sdk(server):
    from langfuse import Langfuse
    from langfuse.api.core import ApiError

    def client(name, token):
        return Langfuse(public_key=name, secret_key=token, base_url=server.url, tracing_enabled=False)

    def failure(call, *args, **options):
        with pytest.raises(ApiError) as raised:
            call(*args, **options)
        return f"{raised.value.status_code} {raised.value}"

    rendered, reasons = push_table(server)
    push_support(server)
    app, editor = client("app", server.token_for("app")), client("editor", server.token_for("editor"))
    assert app.auth_check()
    assert {name: app.get_prompt(name, version=1).compile(**VALUES, history=HISTORY) for name in rendered} == rendered
    for name, reason in reasons.items():
        with pytest.raises(ApiError) as raised:
            app.get_prompt(name, version=1, max_retries=0)
        assert reason in raised.value.body["message"]

    live = app.get_prompt("team/support")
    assert (live.version, live.config, live.labels) == (1, CONFIG, ["production"])
    assert app.get_prompt("team/support", label="staging").version == 2
    assert app.api.prompts.get("team/support", version=2).prompt == "v2 {{ x }}"
    assert [(each.name, each.versions) for each in editor.api.prompts.list(label="staging").data] == [
        ("team/support", [2])
    ]
    assert [each.production_version for each in editor.api.prompts.list_v3(name="team/support").data] == [1]
    assert failure(app.get_prompt, "missing").startswith("404")
    assert "takes the editor role" in failure(app.api.prompts.list)
    assert failure(client("stranger", "wrong").auth_check).startswith("401")
    assert "no eval gate" in failure(editor.create_prompt, name="new", prompt="text", labels=["production"])
    assert "no eval gate" in failure(editor.update_prompt, name="team/support", version=2, new_labels=["production"])
    assert "no eval gate" in failure(editor.api.prompts.delete, "other")
    assert requests_answered(server, 400) == len(reasons) + 3


@pytest.fixture
def node_modules():
    if not (folder := os.environ.get("TEST_LANGFUSE_JS")):
        pytest.skip("needs a node_modules folder with @langfuse/client in TEST_LANGFUSE_JS; .ci/run installs it")
    return folder


@pytest.mark.node
@on_loopback_only
def test_the_javascript_sdk(node_modules, server):
    rendered, reasons = push_table(server)
    push_support(server)
    given = {"url": server.url, "app": server.token_for("app"), "editor": server.token_for("editor")}
    given |= {"served": list(rendered), "refused": list(reasons), "values": VALUES, "history": HISTORY}
    environment = os.environ | {"NODE_PATH": node_modules}
    subprocess.run(["node", "-e", JAVASCRIPT], input=json.dumps(given), text=True, env=environment, check=True)
    results = json.loads(Path("results.json").read_text())

    assert results["rendered"] == rendered
    for name, reason in reasons.items():
        assert results["refused"][name].startswith("400")
        assert reason in results["refused"][name]
    assert (results["live"], results["staging"]) == ([1, CONFIG, ["production"]], 2)
    assert results["listed"] == [["team/support", [2]]]
    assert (results["missing"][:3], results["list"][:3]) == ("404", "403")
    assert "no eval gate" in results["create"]
    assert "no eval gate" in results["update"]
    assert requests_answered(server, 400) == len(reasons) + 2
