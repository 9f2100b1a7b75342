// What a reviewer types outlives a reload, a conflict and signing in again. It is kept for this
// tab alone, so nothing of a request stays behind on a shared computer.

import { markEdits, redraw } from "./edits.js";

const byId = (id) => document.getElementById(id);

for (const { dataset } of document.querySelectorAll("[data-tags]")) {
  for (const key of Object.keys(sessionStorage)) {
    if (dataset.tags && key.startsWith(`${dataset.tags} `)) sessionStorage.removeItem(key);
  }
}

const keyOf = (form) => `${form.dataset.draft} ${form.dataset.owner}`;

function save(form) {
  const { csrfmiddlewaretoken, ...values } = Object.fromEntries(new FormData(form));
  // An emptied control is an edit. An empty reason is just an empty reason.
  const isWork = ([name, value]) => !/^(digest$|show:|rows:)/.test(name) && (value || name.includes("."));
  sessionStorage.removeItem(keyOf(form));
  try {
    if (Object.entries(values).some(isWork)) sessionStorage.setItem(keyOf(form), JSON.stringify(values));
  } catch {
    // Too large to keep. The form itself still holds it.
  }
}

async function restore(form) {
  const { digest, ...values } = JSON.parse(sessionStorage.getItem(keyOf(form))) ?? {};
  const missing = Object.keys(values).filter((name) => {
    const control = form.elements.namedItem(name);
    if (!control || /^(show|rows):/.test(name)) return true;
    if (control.type === "checkbox") control.checked = true;
    else control.value = values[name];
    if (values[name]) control.closest?.("details")?.setAttribute("open", "");
    return false;
  });
  if (!digest) return;
  markEdits();
  byId("draft-notice").hidden = false;
  byId("draft-stale").hidden = digest === form.elements.digest.value;
  byId("discard-draft").addEventListener("click", () => {
    sessionStorage.removeItem(keyOf(form));
    location.assign(form.getAttribute("action"));
  });
  if (missing.length) {
    form.inert = true; // so that half a draft cannot be sent
    if (await redraw(values)) form.inert = false;
    else byId("draft-notice").firstChild.textContent = "Your draft could not be loaded. Reload the page.";
  }
}

for (const form of document.querySelectorAll("[data-draft]")) {
  if ("posted" in form.dataset) save(form);
  else restore(form);
  for (const type of ["input", "redrawn"]) form.addEventListener(type, () => save(form));
}
