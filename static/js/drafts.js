// What a reviewer types outlives a reload, a conflict, signing in again and the tab itself.

import { markEdits, redraw } from "./edits.js";
import { forget, keep, kept } from "./keeping.js";

const byId = (id) => document.getElementById(id);

// A receipt names the draft that was sent.
document.querySelectorAll(".notice[data-draft]").forEach(forget);

function save(form) {
  const { csrfmiddlewaretoken, page_token, ...values } = Object.fromEntries(new FormData(form));
  // An emptied control is an edit. An empty reason is just an empty reason.
  const isWork = ([name, value]) => !/^(digest$|show:|rows:)/.test(name) && (value || name.includes("."));
  if (Object.entries(values).some(isWork)) keep(form, values);
  else forget(form);
}

async function restore(form) {
  const { digest, ...values } = (await kept(form)) ?? {};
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
    forget(form);
    location.assign(form.getAttribute("action"));
  });
  if (missing.length) {
    form.inert = true; // so that half a draft cannot be sent
    if (await redraw(values)) form.inert = false;
    else byId("draft-notice").firstChild.textContent = "Your draft could not be loaded. Reload the page.";
  }
}

for (const form of document.querySelectorAll("form[data-draft]")) {
  if ("posted" in form.dataset) save(form);
  else restore(form);
  for (const type of ["input", "redrawn"]) form.addEventListener(type, () => save(form));
}
