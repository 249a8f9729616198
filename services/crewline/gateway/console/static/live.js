// Shows times in the reader's zone, and keeps a page whose <main> has data-version current.
const MIN_PAUSE_MS = 700;
// Durations grow with no new version, so now and then a page is fetched whatever its version.
const MAX_AGE_MS = 10_000;
const TIME_FORMATS = {
  moment: new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" }),
  clock: new Intl.DateTimeFormat(undefined, { timeStyle: "medium" }),
  second: new Intl.DateTimeFormat(undefined, { dateStyle: "short", timeStyle: "medium" }),
};

function localizeTimes(root) {
  for (const time of root.querySelectorAll("time[data-style]")) {
    time.title = time.textContent;
    time.textContent = TIME_FORMATS[time.dataset.style].format(new Date(time.dateTime));
  }
}

// Makes `old` equal to `fresh` in place, which keeps focus, selection, scrolling and opened <details>.
function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  // A field that is named "action" hides its form's property of that name.
  const isInUse = old.matches("form[data-edited], form:focus-within");
  if (isInUse && old.getAttribute("action") === fresh.getAttribute("action")) return;
  if (old.nodeName === "DETAILS") fresh.open = old.open;
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  updateChildren(old, fresh);
}

// Children with an id are matched by it, so that a row stays the same element when others come and go.
function updateChildren(old, fresh) {
  const children = [...fresh.childNodes];
  const ids = new Set(children.map((child) => child.id));
  for (const child of [...old.children]) if (child.id && !ids.has(child.id)) child.remove();
  const named = new Map([...old.children].filter((child) => child.id).map((child) => [child.id, child]));
  let next = old.firstChild;
  for (const child of children) {
    const match = child.id ? named.get(child.id) : next && !next.id ? next : null;
    if (match && child.id) while (next !== match && next && !next.id) next = removeAndGetNext(next);
    if (match && match === next) next = next.nextSibling;
    else old.insertBefore(match ?? child, next);
    if (match) update(match, child);
  }
  while (next) next = removeAndGetNext(next);
}

function removeAndGetNext(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

async function refresh(version) {
  const options = { headers: { "Crewline-Version": version || "none" }, signal: AbortSignal.timeout(30_000) };
  const response = await fetch(document.getElementById("main").dataset.source ?? location.href, options);
  const isSignedOut = response.status === 401;
  if (isSignedOut) document.getElementById("signed-out").hidden = false;
  // Loading the sign-in page would lose what has been typed.
  if (isSignedOut && document.querySelector("form[method=post][data-edited]")) return;
  if (isSignedOut || response.redirected) return location.reload();
  if (response.status >= 500) throw new Error(response.statusText);
  if (response.status === 204) return;
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  // An error page has no menu, so the page that follows it is loaded whole.
  if (!document.getElementById("menu")) return location.reload();
  localizeTimes(fresh);
  document.title = fresh.title;
  // After a new sign-in, a form that was kept needs the new secret.
  for (const field of document.querySelectorAll("[name=_csrf]")) field.value = fresh.querySelector("[name=_csrf]").value;
  document.getElementById("signed-out").hidden = true;
  for (const id of ["menu", "main"]) update(document.getElementById(id), fresh.getElementById(id));
}

async function keepCurrent() {
  let pause = MIN_PAUSE_MS;
  let fetchedWhole = Date.now();
  for (let main; (main = document.querySelector("main[data-version]")); ) {
    // A page with no version is rendered on every refresh, so it is asked for less often.
    await new Promise((resolve) => setTimeout(resolve, main.dataset.version ? pause : 2 * pause));
    if (document.hidden) continue;
    const start = Date.now();
    const isOld = start - fetchedWhole > MAX_AGE_MS || !document.getElementById("signed-out").hidden;
    if (isOld) fetchedWhole = start;
    const answered = await refresh(isOld ? "" : main.dataset.version).then(() => true, () => false);
    document.getElementById("offline").hidden = answered || !document.getElementById("menu");
    pause = answered ? Math.min(Math.max(MIN_PAUSE_MS, 2 * (Date.now() - start)), MAX_AGE_MS) : MIN_PAUSE_MS;
  }
}

document.addEventListener("input", (event) => event.target.form?.toggleAttribute("data-edited", true));
// A refresh between two clicks would give the form a new nonce, and the second click would count too.
document.addEventListener("submit", (event) => event.target.toggleAttribute("data-edited", true));
localizeTimes(document);
keepCurrent();
