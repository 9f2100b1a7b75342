// What a reviewer types outlives a reload, a conflict, signing in again and the tab itself.

import { redraw } from "./edits.js";
import { bringBack, forget, keep, keepForUndo, kept } from "./keeping.js";

const byId = (id) => document.getElementById(id);
const isValue = (name) => name.includes(".") || name === "set_aside";
// What says which page a form was sent from must not be put into a later page.
const NOT_KEPT = /^(csrfmiddlewaretoken|page_token|confirms|seen|shown_at|files|(digest|seen):.*)$/;
// Marks a draft that was typed in after its form was sent, as on a slow line.
const newer = ({ dataset }) => `newer ${dataset.draft}`;
const isNewer = (element) => newer(element) in sessionStorage;
// One comment or question may follow another. Any other form is done with once it has a receipt.
const startsAnother = (receipt) => /^(comment|ask):/.test(receipt.dataset.draft) && isNewer(receipt);
// A receipt never comes if another button is pressed first, so the form also says what it last sent.
const wasSent = (form, { text }) => text?.trim() && text.trim() === form.dataset.lastSent && !isNewer(form);

// A receipt names the draft that was sent. That of an undo makes the decision a draft again.
for (const receipt of document.querySelectorAll("[data-draft]:not(form)")) {
  if ("undoable" in receipt.dataset) keepForUndo(receipt);
  else if (receipt.dataset.draft === byId("decision")?.dataset.draft?.replace("decision:", "undo:")) bringBack(byId("decision"));
  else if (!startsAnother(receipt)) forget(receipt);
}

function save(form) {
  const values = Object.fromEntries([...new FormData(form)].filter(([name]) => !NOT_KEPT.test(name)));
  // An emptied control is an edit. An empty reason is just an empty reason.
  const isWork = ([name, value]) => !/^(digest$|proposal$|show:|rows:)/.test(name) && (value || isValue(name));
  if (Object.entries(values).some(isWork)) keep(form, values);
  else forget(form);
}

// A form that came back and cannot be sent has no controls to save, but names the files that went with it.
async function saveFiles(form) {
  const files = [...new FormData(form)].filter(([name]) => name.startsWith("file:"));
  if (files.length) keep(form, { digest: form.elements.digest.value, ...(await kept(form)), ...Object.fromEntries(files) });
}

// The server has the file already. The box is that of templates/desk/attach.html.
function listFile(form, name, value) {
  const label = Object.assign(document.createElement("label"), { className: "choice" });
  label.append(Object.assign(document.createElement("input"), { type: "checkbox", name, value, checked: true }), ` ${value}`);
  form.querySelector(".attach > .hint")?.before(label);
}

async function restore(form, canSend) {
  const draft = await kept(form);
  if (!draft) return;
  if (wasSent(form, draft)) return forget(form);
  const { digest, proposal, ...values } = draft;
  for (const [name, value] of Object.entries(values)) {
    if (name.startsWith("file:") && !form.elements.namedItem(name)) listFile(form, name, value);
    const control = isValue(name) ? null : form.elements.namedItem(name);
    if (control) control.value = value;
    if (value) control?.closest?.("details")?.setAttribute("open", "");
  }
  if (!digest) return;
  // Only the server can tell whether an edit still fits the value that it was typed over.
  if (!canSend || "posted" in form.dataset || Object.keys(values).some(isValue)) {
    form.inert = canSend; // so that half a draft cannot be sent
    if (!(await redraw(draft))) {
      if (canSend) Object.assign(byId("draft-notice"), { hidden: false, textContent: "Your draft could not be loaded. Reload the page." });
      return;
    }
    form.inert = false;
  }
  if (!canSend) return;
  byId("draft-notice").hidden = false;
  byId("draft-stale").hidden = digest === form.elements.digest.value;
  byId("discard-draft").addEventListener("click", () => {
    forget(form);
    location.assign(form.getAttribute("action"));
  });
}

for (const form of document.querySelectorAll("form[data-draft]")) {
  // A form that cannot be sent shows the draft, and takes nothing from it.
  const canSend = form.dataset.editing !== "";
  if (!canSend) saveFiles(form);
  if (!("posted" in form.dataset) || isNewer(form)) restore(form, canSend);
  else if (canSend) save(form);
  for (const type of canSend ? ["input", "redrawn"] : []) form.addEventListener(type, () => save(form));
  form.addEventListener("input", () => sessionStorage.setItem(newer(form), ""));
  form.addEventListener("submit", () => sessionStorage.removeItem(newer(form)));
}
