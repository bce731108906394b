// The process in which JavaScript files run. It speaks the protocol that python_worker.py describes.
"use strict";

const { createRequire } = require("node:module");
const { join } = require("node:path");
const { createInterface } = require("node:readline");
const { pathToFileURL } = require("node:url");

const ANSWER_MARK = "\x1eanswer";
const write = process.stdout.write.bind(process.stdout);
const loaded = new Map();

// Ctrl-C reaches the whole process group, and must not look like a script that crashed.
process.on("SIGINT", () => {});
// Inline code finds the packages of the folder that it runs in.
const requireHere = createRequire(join(process.cwd(), "inline.js"));
process.mainModule = { require: requireHere };

async function load({ code, file, function: name, construct }) {
  if (code) return new Function("require", `return ${code}`)(requireHere);
  const module = await import(pathToFileURL(file).href);
  const exported = module.default?.default ?? module.default;
  const found = name ? (module[name] ?? module.default?.[name]) : exported;
  if (typeof found !== "function") throw new Error(`it exports no function ${name ?? "by default"}`);
  if (!construct) return found;
  const provider = new found(construct);
  if (typeof provider.callApi !== "function") throw new Error("its class has no callApi method");
  return provider.callApi.bind(provider);
}

function kindOf(error) {
  if (error instanceof ReferenceError) return /^\s+at eval \(eval at .*\n\s+at eval /m.test(error.stack) ? "raised" : "faulty";
  for (let depth = 0; error && depth < 20; error = error.cause, depth++) {
    const status = error.status ?? error.response?.status;
    const refused = [401, 403, 429].includes(status) || status >= 500;
    const lacking = error.syscall || /MODULE_NOT_FOUND|^UND_ERR|^ECONN|^ETIMEDOUT/.test(error.code);
    if (refused || lacking || error.message === "fetch failed" || error.name === "TimeoutError") return "broke";
  }
  return "raised";
}

async function answer({ script, arguments: values }) {
  const key = JSON.stringify(script);
  try {
    if (!loaded.has(key)) loaded.set(key, await load(script));
    return JSON.stringify({ returned: (values && (await loaded.get(key)(...values))) ?? null });
  } catch (error) {
    const text = `${error?.name ?? "Error"}: ${error?.message ?? error}`.slice(0, 100000);
    return JSON.stringify({ [loaded.has(key) ? kindOf(error) : "broke"]: text });
  }
}

(async () => {
  for await (const line of createInterface({ input: process.stdin })) {
    write(`\n${ANSWER_MARK}${await answer(JSON.parse(line))}\n`);
  }
  process.exit();
})();
