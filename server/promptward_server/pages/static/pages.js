// Every page works without this. It adds live parts and keys, and puts in place only HTML that the server escaped.

const POLL_MS = 500;
const PREVIEW_MS = 250;
const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const isTyping = (event) => event.target.matches("input, textarea, select") || event.ctrlKey || event.metaKey || event.altKey;

function showLocalTimes(root) {
  const format = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
  for (const time of all("time", root)) {
    time.title = time.textContent;
    time.textContent = format.format(new Date(time.dateTime));
  }
}

// Gives {status, nodes}. A proxy's own error page is not ours to show.
async function fetchPart(address, body) {
  const template = document.createElement("template");
  try {
    const response = await fetch(address, { method: body ? "POST" : "GET", body, headers: { "x-part": "1" } });
    if (response.headers.has("content-security-policy")) {
      template.innerHTML = await response.text();
      return { status: response.status, nodes: template.content };
    }
  } catch {
    // Reported below.
  }
  template.innerHTML = '<p class="notice bad" role="alert">The server cannot be reached.</p>';
  return { status: 503, nodes: template.content };
}

// Only the latest load of a place counts. While what arrives asks to be polled, it goes on, through outages too.
const loads = new WeakMap();
async function load(place, address, body) {
  const turn = Symbol();
  loads.set(place, turn);
  for (let polling = false; address; polling = true) {
    const { status, nodes } = await fetchPart(address, body);
    if (loads.get(place) !== turn) return;
    const onward = one("[data-go]", nodes);
    if (onward) return location.replace(onward.getAttribute("href"));
    address = one("[data-poll]", nodes)?.dataset.poll ?? (polling && status === 503 ? address : null);
    if (!address && status === 200 && "wholePage" in place.dataset) return location.reload();
    showLocalTimes(nodes);
    place.replaceChildren(nodes);
    body = undefined;
    if (address) await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

function fieldsOf(form, extra) {
  const fields = new URLSearchParams(new FormData(form));
  for (const [name, value] of Object.entries(extra)) fields.set(name, value);
  return fields;
}

function setUpMatrix(drawer) {
  const rows = all("[data-row]");
  let current = -1;
  function go(index, opening) {
    if (!rows[index]) return;
    current = index;
    one("tr.current")?.classList.remove("current");
    rows[index].closest("tr").classList.add("current");
    rows[index].focus();
    rows[index].scrollIntoView({ block: "nearest" });
    if (!opening) return;
    if (!drawer.open) {
      one("[data-part]", drawer).replaceChildren();
      drawer.showModal();
    }
    load(one("[data-part]", drawer), rows[index].href).then(() => drawer.scrollTo(0, 0));
  }
  document.addEventListener("click", (event) => {
    const link = event.target.closest("[data-opens]");
    if (event.target === drawer && event.detail < 2) drawer.close();
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(rows.indexOf(one("[data-row]", link.closest("tr"))), true);
  });
  document.addEventListener("keydown", (event) => {
    const step = { j: 1, k: -1 }[event.key];
    if (step && !isTyping(event)) go(current + step, drawer.open);
  });
  drawer.addEventListener("close", () => rows[current]?.focus());
}

function setUpEditor(form) {
  const address = form.getAttribute("action");
  let unsaved = "unsaved" in form.dataset;
  let timer;
  let latest;
  let sending;
  async function preview() {
    const turn = (latest = Symbol());
    const { nodes } = await fetchPart(address, fieldsOf(form, { do: "preview" }));
    if (turn !== latest) return;
    const [values, rendered] = [one("#values", nodes), one("#rendered", nodes)];
    // Fields that someone may be typing in are replaced only when the case or the variables change.
    if (values && !("keep" in values.dataset) && values.dataset.shape !== one("#values").dataset.shape) {
      one("#values").replaceWith(values);
    }
    one("#rendered").replaceChildren(...(rendered ?? nodes).childNodes);
  }
  // The page is left only for a server that answers, since the browser's error page would take the edits with it.
  async function send(button) {
    const { status, nodes } = await fetchPart(address, fieldsOf(form, { do: "preview" }));
    const isDown = status >= 500;
    one("#unsent").replaceChildren(isDown ? nodes : "");
    one("#unsent").hidden = !isDown;
    if (isDown) return one("#unsent").scrollIntoView({ block: "nearest" });
    form.requestSubmit((sending = button));
    sending = null;
  }
  form.addEventListener("input", (event) => {
    unsaved ||= !event.target.closest("#values") && event.target.name !== "case";
    clearTimeout(timer);
    if (event.target.name !== "message") timer = setTimeout(preview, event.target.matches("select") ? 0 : PREVIEW_MS);
  });
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey || event.target.name === "message")) return;
    event.preventDefault();
    form.requestSubmit(one(event.ctrlKey || event.metaKey ? "[data-try]" : "[value=save]", form));
  });
  form.addEventListener("submit", (event) => {
    const button = event.submitter;
    if (button === sending) return void (unsaved = false);
    event.preventDefault();
    if (button.value === "preview") return preview();
    if (!("try" in button.dataset)) return send(button);
    const tried = one("#tried");
    tried.hidden = false;
    tried.scrollIntoView({ block: "nearest" });
    load(one("[data-part]", tried), address, fieldsOf(form, { do: button.value })).then(() => {
      if (!document.activeElement.matches("textarea")) tried.scrollIntoView({ block: "nearest" });
    });
  });
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
}

// A card is left only once its label is stored. Keys that come meanwhile would label an output that nobody has seen.
function setUpDeck(deck) {
  const cards = all("form", deck);
  let [current, busy] = [0, false];
  function show(index) {
    current = Math.max(index, 0);
    cards.forEach((card, at) => (card.hidden = at !== current));
    cards[current].focus();
  }
  deck.addEventListener("submit", async (event) => {
    event.preventDefault();
    const [card, label] = [cards[current], event.submitter.value];
    if (busy) return;
    if (label === "back") return show(current - 1);
    const given = one("[data-given]", card);
    if (label !== "skip" || !given.hidden) {
      busy = true;
      const { status, nodes } = await fetchPart(card.getAttribute("action"), fieldsOf(card, { label }));
      busy = false;
      one("[data-part]", deck).replaceChildren(nodes);
      if (status !== 204) return;
    }
    Object.assign(given, { hidden: label === "skip", textContent: `labelled ${label}` });
    show(current + 1);
  });
  document.addEventListener("keydown", (event) => {
    if (isTyping(event) || event.repeat) return;
    all("[data-choice]", cards[current]).find((each) => each.dataset.choice === event.key.toLowerCase())?.click();
  });
  show(0);
}

document.addEventListener("click", (event) => {
  const { target } = event;
  // A double click would send a form twice, and show only that the second did nothing.
  if (event.detail > 1 && target.closest("button")?.form?.getAttribute("method") === "post") event.preventDefault();
  if (target.matches("[data-back]")) history.back();
  if (target.matches("[data-copy]")) {
    navigator.clipboard.writeText(target.previousElementSibling.textContent).then(() => (target.textContent = "Copied"));
  }
  if (target.matches("[data-theme-switch]")) {
    const root = document.documentElement;
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.setItem("theme", (root.dataset.theme = isDark ? "light" : "dark"));
  }
});
document.addEventListener("keydown", (event) => {
  const field = event.key === "/" && !isTyping(event) && one('[data-key="/"]');
  if (!field) return;
  event.preventDefault();
  field.focus();
});

showLocalTimes(document);
// What was just done is said once, and not again after a reload or in a link that is passed on.
if (one("[data-once]")) {
  const address = new URL(location);
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
}
for (const notice of all("[data-insecure]")) notice.hidden = isSecureContext;
for (const poll of all("[data-poll]")) load(poll.closest("[data-part]"), poll.dataset.poll);
all("dialog.drawer").forEach(setUpMatrix);
all("[data-editor]").forEach(setUpEditor);
all("[data-deck]").forEach(setUpDeck);
