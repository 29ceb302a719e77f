// Every page works without this. It adds following a running audit, keys, and copying a command.

const PAUSE = 1000;
const body = document.body;

// Make `old` like `fresh` in place, so that focus, scrolling, selections and open folds stay.
function mend(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const wanted = new Set([...fresh.children].map((child) => child.id));
  const byId = new Map();
  for (const child of [...old.children]) {
    if (child.id && wanted.has(child.id)) byId.set(child.id, child);
    else if (child.id) child.remove();
  }
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const twin = child.id ? byId.get(child.id) : next && !next.id && next.nodeName === child.nodeName && next;
    if (twin) mend(twin, child);
    if (twin && twin === next) next = next.nextSibling;
    else if (twin && next && !next.id) next = dropUntil(next, twin);
    else old.insertBefore(twin || child, next);
  }
  while (next) {
    const gone = next;
    next = next.nextSibling;
    gone.remove();
  }
}

// Moving an element would take the focus from it, so what has no id makes way for it.
function dropUntil(node, kept) {
  while (node && !node.id) {
    const gone = node;
    node = node.nextSibling;
    gone.remove();
  }
  if (node === kept) return kept.nextSibling;
  kept.parentNode.insertBefore(kept, node);
  return node;
}

async function catchUp() {
  const pulse = await fetch(body.dataset.pulse);
  if (!pulse.ok) throw new Error("no version");
  if ((await pulse.text()) === body.dataset.version) return;
  const answer = await fetch(location.href);
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  const root = document.documentElement;
  const atEnd = document.querySelector("[data-follows]") && root.scrollHeight - scrollY - innerHeight < 240;
  for (const id of ["main", "at-work"]) mend(document.getElementById(id), page.getElementById(id));
  document.title = page.title;
  body.dataset.version = page.body.dataset.version;
  if (atEnd) scrollTo(0, root.scrollHeight);
}

async function follow() {
  const began = performance.now();
  if (!document.hidden) {
    document.getElementById("lost").hidden = await catchUp().then(() => true, () => false);
  }
  // A costly page is asked for less often, so that the audit keeps most of the machine.
  setTimeout(follow, Math.max(PAUSE, 4 * (performance.now() - began)));
}

function move(by) {
  const items = [...document.querySelectorAll("[data-item]")];
  const at = items.indexOf(document.activeElement);
  const inView = () => items.find((item) => item.getBoundingClientRect().top >= 0);
  (at < 0 ? inView() : items[at + by])?.focus();
}

addEventListener("keydown", (event) => {
  const typing = event.target.closest("input:not([type=checkbox]), select");
  if (typing && event.key === "Escape") typing.blur();
  if (typing || event.metaKey || (event.ctrlKey !== event.altKey)) return;
  const linked = (key) => [...document.querySelectorAll("a[data-key]")].find((link) => link.dataset.key === key);
  const field = document.querySelector("input[type=search]");
  if (event.key === "j" || event.key === "k") move(event.key === "j" ? 1 : -1);
  else if (event.key === "/" && field) field.focus();
  else if (event.key === "/") location.assign(`${linked("5").href}#q`);
  else if (linked(event.key)) linked(event.key).click();
  else return;
  event.preventDefault();
});

addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  const copied = navigator.clipboard.writeText(button.previousElementSibling.textContent);
  button.textContent = await copied.then(() => "Copied", () => "Not copied");
  setTimeout(() => (button.textContent = "Copy"), 1500);
});

// A page that Back takes from the browser's memory still has the choices that led away from it.
addEventListener("pageshow", (event) => {
  if (event.persisted) document.querySelector("form.filters")?.reset();
});

if (body.dataset.version) setTimeout(follow, PAUSE);
