// What compiled templates call. This file and filters.js share one function body, evaluated once per thread.

let context, scope, line, steps, stepLimit;
const programs = new Map();

// With no arguments, it gives the line that the last render reached, since a time-out cannot be caught here.
function render(code, values, limit) {
  if (!code) return line;
  [context, scope, line, steps, stepLimit] = [{__proto__: null, ...values}, null, 1, 0, limit];
  enter(null);
  scope.top = true;
  if (!programs.has(code)) {
    if (programs.size >= 1024) programs.clear();
    programs.set(code, eval(`() => ${code}`));
  }
  // Half of a surrogate pair, as left by cutting through an emoji, could be neither stored nor sent.
  return programs.get(code)().toWellFormed();
}

function step() {
  if (++steps > stepLimit) {
    throw new Error(`it does too much work (the limit is ${String(stepLimit).replace(/\B(?=(...)+$)/g, ",")} steps)`);
  }
}

function at(number) {
  line = number;
  step();
}

function enter(parent, sealed = false) {
  scope = {names: {__proto__: null}, parent, sealed};
}

function holder(name) {
  let each = scope;
  while (each && each.names[name] === undefined) each = each.parent;
  return each;
}

function lookup(name) {
  return (holder(name)?.names ?? (name in context ? context : functions))[name];
}

// Unlike Jinja, a `set` in a loop changes the variable outside it.
function assign(names, value) {
  for (const name of names) {
    ((!scope.sealed && holder(name)) || scope).names[name] = value;
    if (scope.top) context[name] = value;
  }
}

function member(owner, key) {
  const value = owner?.[key];
  return typeof value === "function" ? (...values) => value.apply(owner, values) : value;
}

function callable(value, label) {
  if (typeof value === "function") return value;
  throw new Error(`\`${label}\` is not a function. Nunjucks values have JavaScript's methods, not Python's.`);
}

function printed(value) {
  if (typeof value === "function") throw new Error("this prints a function. Add () to call it.");
  return value ?? "";
}

const isText = value => typeof value === "string";
const isRecord = value => Object.prototype.toString.call(value) === "[object Object]";

function contains(item, whole) {
  if (isText(whole) || Array.isArray(whole)) return whole.indexOf(item) >= 0;
  if (isRecord(whole)) return item in whole;
  throw new Error(`\`in\` needs a string, a list or an object on its right, not ${whole}`);
}

// Yields the values of the loop's variables for each turn, and keeps `loop` current.
function* rows(items, names, reportLength) {
  if (!items) return;
  if (typeof items === "object" && !Array.isArray(items) && Symbol.iterator in items) items = [...items];
  const byKey = names.length > 1 && !Array.isArray(items);
  if (byKey) items = Object.entries(items);
  const {length} = items, own = scope.names;
  reportLength(length);
  for (let index0 = 0; index0 < items.length; index0++) {
    step();
    const item = items[index0], index = index0 + 1;
    const row = names.length > 1 ? names.map((_, place) => item[place]) : [item];
    if (byKey || names.length === 1) names.forEach((name, place) => (own[name] = row[place]));
    const [revindex, revindex0, first, last] = [length - index0, length - index, index === 1, index === length];
    Object.assign((own.loop ||= {}), {index, index0, revindex, revindex0, first, last, length});
    yield row;
  }
}

// Lets `target` be called with named arguments. It receives them first, then those in `plain`.
function signed(plain, optional, target) {
  return (...values) => {
    const named = values.at(-1)?.__keywords ? values.pop() : {};
    values.slice(plain.length, plain.length + optional.length).forEach((value, i) => (named[optional[i]] = value));
    return target(named, ...plain.map((name, i) => (i < values.length ? values[i] : named[name])));
  };
}

// The text of a macro, `safe` or `escape`. It is an object: always true, and never escaped twice.
class Safe {
  constructor(text) {
    this.val = text;
    this.length = text.length;
  }
  toString() { return this.val; }
  valueOf() { return this.val; }
}
Object.setPrototypeOf(Safe.prototype, Object.create(String.prototype, {length: {writable: true}}));

const functions = {
  __proto__: null,
  range(start, stop, stride) {
    if (stop === undefined) [start, stop, stride] = [0, start, 1];
    stride ||= 1;
    const numbers = [];
    for (let number = start; stride > 0 ? number < stop : number > stop; number += stride) {
      step();
      numbers.push(number);
    }
    return numbers;
  },
  cycler(...items) {
    let turn = 0;
    return {
      current: null,
      reset() { [turn, this.current] = [0, null]; },
      next() { return (this.current = items[turn++ % items.length]); },
    };
  },
  joiner(separator) {
    let calls = 0;
    return () => (calls++ ? separator || "," : "");
  },
};

const tests = {
  __proto__: null,
  callable: value => typeof value === "function",
  defined: value => value !== undefined,
  divisibleby: (value, divisor) => value % divisor === 0,
  eq: (value, other) => value === other,
  escaped: value => value instanceof Safe,
  even: value => value % 2 === 0,
  falsy: value => !value,
  ge: (value, other) => value >= other,
  gt: (value, other) => value > other,
  iterable: value => Boolean(value[Symbol.iterator]),
  le: (value, other) => value <= other,
  lower: value => value === value.toLowerCase(),
  lt: (value, other) => value < other,
  mapping: value => typeof value === "object" && value !== null && !Array.isArray(value),
  ne: (value, other) => value !== other,
  null: value => value === null,
  number: value => typeof value === "number",
  odd: value => value % 2 === 1,
  string: isText,
  truthy: Boolean,
  undefined: value => value === undefined,
  upper: value => value === value.toUpperCase(),
};
Object.assign(tests, {equalto: tests.eq, sameas: tests.eq, greaterthan: tests.gt, lessthan: tests.lt});
