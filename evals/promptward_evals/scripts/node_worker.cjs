// The process in which JavaScript files run. It speaks the protocol that python_worker.py describes.
"use strict";

const { readFileSync, realpathSync } = require("node:fs");
const { createRequire } = require("node:module");
const { join } = require("node:path");
const { createInterface } = require("node:readline");
const { pathToFileURL } = require("node:url");
const { Worker } = require("node:worker_threads");

const ANSWER_MARK = "\x1eanswer";
const write = process.stdout.write.bind(process.stdout);
const loaded = new Map();
const leaky = new Set();

// On a thread, so that a script which spins ends too if its parent is killed.
const WATCH = `setInterval(() => process.ppid === ${process.ppid} || process.kill(0, "SIGKILL"), 500)`;
new Worker(WATCH, { eval: true, execArgv: [] }).unref();
// Inline code finds the packages of the folder that it runs in.
const requireHere = createRequire(join(process.cwd(), "inline.js"));
process.mainModule = { require: requireHere };

async function load({ code, file, function: name, construct }) {
  if (code) return new Function("require", `return ${code}`)(requireHere);
  const module = leaky.has(file) ? { default: requireHere(file) } : await import(pathToFileURL(file).href);
  const exported = module.default?.default ?? module.default;
  const found = name ? (module[name] ?? module.default?.[name]) : exported;
  if (typeof found !== "function") throw new Error(`it exports no function ${name ?? "by default"}`);
  if (!construct) return found;
  const provider = new found(construct);
  if (typeof provider.callApi !== "function") throw new Error("its class has no callApi method");
  return provider.callApi.bind(provider);
}

function isOutage(error, depth = 0) {
  if (!error || depth > 20) return false;
  const status = error.status ?? error.statusCode ?? error.response?.status ?? error.response?.statusCode;
  const refused = [401, 403, 408, 429].includes(status) || status >= 500;
  const lacking = error.syscall || /MODULE_NOT_FOUND|^UND_ERR|^ECONN|^ETIMEDOUT/.test(error.code);
  const cutOff = error.message === "fetch failed" || /Timeout|Abort|Connection/.test(error.name + error.constructor?.name);
  const causes = [error.cause, ...(error instanceof AggregateError ? error.errors : [])];
  return refused || lacking || cutOff || causes.some(cause => isOutage(cause, depth + 1));
}

function kindOf(error) {
  if (error instanceof ReferenceError) return /^\s+at eval \(eval at .*\n\s+at eval /m.test(error.stack) ? "raised" : "faulty";
  return isOutage(error) ? "broke" : "raised";
}

// An assignment without `let` makes a global, through which one sample would decide the next.
// A file may count on a global that it has set, so it is loaded anew. An ES module cannot make one by mistake.
function clear({ code, file, construct }, names) {
  if (construct || !names.length || (file && !requireHere.cache[realpathSync(file)])) return;
  const source = code ?? readFileSync(file, "utf8");
  const own = names.filter(name => source.includes(name));
  for (const name of own) delete globalThis[name];
  if (!file || !own.length) return;
  delete requireHere.cache[realpathSync(file)];
  leaky.add(file);
  loaded.clear();
}

async function withoutLeaks(script, call) {
  const before = new Set(Object.keys(globalThis));
  try {
    const value = await call();
    return value instanceof Set ? [...value] : value instanceof Map ? Object.fromEntries(value) : value;
  } finally {
    clear(script, Object.keys(globalThis).filter(name => !before.has(name)));
  }
}

async function answer({ script, arguments: values }) {
  const key = JSON.stringify(script);
  let target = loaded.get(key);
  try {
    if (!target) loaded.set(key, (target = await load(script)));
    return JSON.stringify({ returned: (values && (await withoutLeaks(script, () => target(...values)))) ?? null });
  } catch (error) {
    const text = `${error?.name ?? "Error"}: ${error?.message ?? error}`.slice(0, 100000);
    return JSON.stringify({ [target ? kindOf(error) : "broke"]: text });
  }
}

(async () => {
  for await (const line of createInterface({ input: process.stdin })) {
    write(`\n${ANSWER_MARK}${await answer(JSON.parse(line))}\n`);
  }
  process.exit();
})();
