// The filters of Nunjucks 3.2, and promptfoo's `load`.

const orEmpty = value => (value === false ? "" : value ?? "");
const like = (original, text) => (original instanceof Safe ? new Safe(text) : text.toString());
const spaces = count => " ".repeat(count > 0 ? Math.ceil(count) : 0);
const copied = items => Array.from({length: items?.length}, (_, i) => items[i]);
const plucked = (items, key) => (key ? copied(items).map(item => item[key]) : items);
const orDefault = (number, fallback) => (Number.isNaN(number) ? fallback : number);
const ENTITIES = {"&": "&amp;", '"': "&quot;", "'": "&#39;", "<": "&lt;", ">": "&gt;", "\\": "&#92;"};

function atPath(item, path) {
  for (const key of !path ? [] : isText(path) ? path.split(".") : [path]) {
    if (!Object.hasOwn(item, key)) return undefined;
    item = item[key];
  }
  return item;
}

const keeping = wanted => (items, test = "truthy", other) => {
  if (!tests[test]) throw new Error(`Nunjucks has no test '${test}'`);
  return [].filter.call(items, item => tests[test](item, other) === wanted);
};

function linked(word, length, attributes) {
  const address = word.match(/^(?:[(<]|&lt;)?(.*?)(?:[.,)\n]|&gt;)?$/)?.[1] ?? word;
  const link = scheme => `<a href="${scheme}${address}"${attributes}>${address.substr(0, length)}</a>`;
  if (/^https?:\/\//.test(address)) return link("");
  if (address.startsWith("www.")) return link("http://");
  if (/^[\w.!#$%&'*+/=?^`{|}~-]+@[a-z\d-]+(\.[a-z\d-]+)+$/i.test(address)) {
    return `<a href="mailto:${address}">${address}</a>`;
  }
  return /\.(com|net|org)([:/]|$)/.test(address) ? link("http://") : word;
}

const filters = {
  abs: Math.abs,
  batch(items, size, filler) {
    const batches = [];
    for (let i = 0; i < items.length; i++) {
      if (!i || i % size === 0) batches.push([]);
      batches.at(-1).push(items[i]);
    }
    for (const last = batches.at(-1); filler && last?.length < size; step()) last.push(filler);
    return batches;
  },
  capitalize: text => like(text, filters.lower(text).replace(/^./s, first => first.toUpperCase())),
  center(text, width) {
    text = orEmpty(text);
    const room = (width || 80) - text.length;
    return room <= 0 ? text : like(text, spaces(room / 2 - (room % 2)) + text + spaces(room / 2));
  },
  default: (value, fallback, ifFalsy) => ((ifFalsy ? value : value !== undefined) ? value : fallback),
  dictsort(record, caseSensitive, by = "key") {
    const place = ["key", "value"].indexOf(by);
    if (!isRecord(record) || place < 0) throw new Error("it sorts an object, by 'key' or by 'value'");
    const rank = ({[place]: value}) => (isText(value) && !caseSensitive ? value.toUpperCase() : value);
    return Object.entries(record).sort((a, b) => (rank(a) > rank(b) ? 1 : rank(a) === rank(b) ? 0 : -1));
  },
  dump: (value, indent) => JSON.stringify(value, null, indent),
  escape: value => (value instanceof Safe ? value : filters.forceescape(value)),
  first: items => items[0],
  float: (value, fallback) => orDefault(parseFloat(value), fallback),
  forceescape: value => new Safe(String(value ?? "").replace(/[&"'<>\\]/g, sign => ENTITIES[sign])),
  groupby(items, path) {
    const groups = {};
    for (let i = 0; i < items.length; i++) (groups[atPath(items[i], path)] ||= []).push(items[i]);
    return groups;
  },
  indent(text, width, firstToo) {
    if (orEmpty(text) === "") return "";
    const margin = spaces(width || 4);
    return like(text, (firstToo ? margin : "") + text.split("\n").join(`\n${margin}`));
  },
  int: signed(["value", "default", "base"], [], (_, value, fallback, base = 10) =>
    orDefault(parseInt(value, base), fallback)),
  join: (items, separator, key) => plucked(items, key).join(separator || ""),
  last: items => items[items.length - 1],
  length: value => (isRecord(value) && !(value instanceof Safe) ? Object.keys(value) : orEmpty(value)).length,
  list(value) {
    if (Array.isArray(value)) return value;
    if (isRecord(value)) return Object.entries(value).map(([key, value]) => ({key, value}));
    return value.split("");
  },
  load: text => JSON.parse(text),
  lower: text => orEmpty(text).toLowerCase(),
  nl2br: text => like(text, (text ?? "").replace(/\r?\n/g, "<br />\n")),
  random: items => items[Math.floor(Math.random() * items.length)],
  reject: keeping(false),
  rejectattr: (items, key) => items.filter(item => !item[key]),
  replace(original, old, replacement, most = -1) {
    if (old instanceof RegExp) return original.replace(old, replacement);
    if (!isText(old) && typeof old !== "number") return original;
    const text = typeof original === "number" ? String(original) : original;
    if (!isText(text) && !(text instanceof Safe)) return text;
    const pieces = text.split(String(old));
    if (old === "") return like(text, replacement + pieces.join(replacement) + replacement);
    const joint = count => (most === -1 || count < most ? replacement : old);
    return like(text, pieces.reduce((done, piece, i) => done + joint(i - 1) + piece));
  },
  reverse: value => (isText(value) ? value.split("").reverse().join("") : copied(value).reverse()),
  round(number, digits, method) {
    const scale = 10 ** (digits || 0);
    return Math[method === "ceil" || method === "floor" ? method : "round"](number * scale) / scale;
  },
  safe: value => new Safe(String(value ?? "")),
  select: keeping(true),
  selectattr: (items, key) => items.filter(item => item[key]),
  slice(items, count, filler) {
    const size = Math.floor(items.length / count), longer = items.length % count;
    const start = i => i * size + Math.min(i, Math.ceil(longer));
    return functions.range(count).map(i => {
      const part = items.slice(start(i), start(i + 1));
      if (filler && i >= longer) part.push(filler);
      return part;
    });
  },
  sort: signed(["value", "reverse", "case_sensitive", "attribute"], [], (_, items, reverse, caseSensitive, path) =>
    copied(items).sort((...pair) => {
      let [a, b] = pair.map(item => atPath(item, path));
      if (!caseSensitive && isText(a) && isText(b)) [a, b] = [a.toLowerCase(), b.toLowerCase()];
      return ((a > b) - (a < b)) * (reverse ? -1 : 1);
    })),
  string: value => (value instanceof Safe ? value : value.toString()),
  striptags(html, keepLines) {
    const text = orEmpty(html).replace(/<!--.*?-->|<\/?[a-z][a-z\d]*\b[^>]*>/gis, "").trim();
    if (!keepLines) return like(html, text.replace(/\s+/g, " "));
    const tidy = text.replace(/ +/g, " ").replace(/^ | $/gm, "");
    return like(html, tidy.replaceAll("\r\n", "\n").replace(/\n{3,}/g, "\n\n"));
  },
  sum: (items, key, start = 0) => start + plucked(items, key).reduce((total, item) => total + item, 0),
  title: text => like(text, orEmpty(text).split(" ").map(filters.capitalize).join(" ")),
  trim: text => like(text, text.trim()),
  truncate(text, length, midWord, ending) {
    [text, length] = [orEmpty(text), length || 255];
    if (text.length <= length) return text;
    const space = midWord ? -1 : text.lastIndexOf(" ", length);
    return like(text, text.substring(0, space < 0 ? length : space) + (ending ?? "..."));
  },
  upper: text => orEmpty(text).toUpperCase(),
  urlencode(value) {
    if (isText(value)) return encodeURIComponent(value);
    const pairs = Array.isArray(value) ? value : Object.entries(value ?? {});
    return pairs.map(pair => `${encodeURIComponent(pair[0])}=${encodeURIComponent(pair[1])}`).join("&");
  },
  urlize: (text, length, nofollow) =>
    text.replace(/\S+/g, word => linked(word, orDefault(length), nofollow === true ? ' rel="nofollow"' : "")),
  wordcount: text => (text || "").match(/\w+/g)?.length ?? null,
};
Object.assign(filters, {d: filters.default, e: filters.escape});

// The engine's own message, such as "not a function", would not say which filter or value is at fault.
function filter(name, value, ...options) {
  try {
    return filters[name](value, ...options);
  } catch (error) {
    const subject = String(JSON.stringify(value)).slice(0, 60);
    const reason = error instanceof TypeError ? "" : `: ${error?.message}`;
    throw new Error(`the filter '${name}' failed on ${subject}${reason}`);
  }
}
