// The controls in a request: which were changed, what each was before, and adding rows.

const form = document.getElementById("decision");
const typed = () => [...new FormData(form)];
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

function original(control) {
  if (control.dataset.was !== undefined) return control.dataset.was;
  if (!control.options) return control.defaultValue;
  return [...control.options].find((option) => option.defaultSelected)?.value ?? "";
}

const isEdited = (control) => control.value !== original(control);

function mark(control) {
  control.classList.toggle("edited", isEdited(control));
  const note = control.nextElementSibling?.matches(".was:not(.replaced)") ? control.nextElementSibling : null;
  if (!isEdited(control) || !original(control)) return note?.remove();
  if (note) return;
  const option = [...(control.options ?? [])].find(({ value }) => value === original(control));
  const undo = make("button", { type: "button", className: "button small quiet", textContent: "Undo" });
  undo.title = `Undo the change to ${control.ariaLabel}`;
  undo.addEventListener("click", () => {
    control.value = original(control);
    control.focus();
    control.dispatchEvent(new Event("input", { bubbles: true }));
  });
  const was = make("div", { className: "was" });
  was.append(make("span", { textContent: "Was" }), make("del", { textContent: option?.text ?? original(control) }), undo);
  control.after(was);
}

function markEdits() {
  form.querySelectorAll("#payload .control").forEach(mark);
  const count = form.querySelectorAll("#payload .edited, #payload .drop input:checked").length;
  let words = count ? `Accepting sends your ${count > 1 ? `${count} changes` : "change"} too.` : "";
  for (const control of form.querySelectorAll("[data-whole]")) {
    if (/[.,]\d/.test(control.value)) words += ` ${control.ariaLabel} was a whole number, and is now ${control.value.trim()}.`;
  }
  const tally = document.getElementById("edit-count");
  if (tally && tally.textContent !== words) tally.textContent = words;
}

// The server draws the values again from the form, so a new row is made by the code that reads it.
// Returns whether that worked. If not, app.js has said why.
// If the handoff has changed since this page was drawn, the server has the page reloaded.
export async function redraw({ csrfmiddlewaretoken, page_token, files, ...values }) {
  values.editing = form.dataset.editing;
  const parts = [...form.querySelectorAll("[data-redrawn]")];
  const source = document.getElementById("toasts"); // outside the form, which would add its values
  const selectOOB = parts.map(({ id }) => `#${id}`).join();
  await htmx.ajax("POST", form.getAttribute("action"), { source, values, selectOOB, swap: "none" }).catch(() => {});
  if (parts[0].isConnected) return false;
  markEdits();
  form.dispatchEvent(new Event("redrawn"));
  return true;
}

if (form) {
  markEdits();
  form.addEventListener("input", markEdits);

  // Only changes are sent. If the handoff has moved on meanwhile, they alone are carried over.
  form.addEventListener("formdata", ({ formData }) => {
    for (const control of form.querySelectorAll(".control")) {
      if (!isEdited(control)) formData.delete(control.name);
    }
  });

  // Another type has other controls. What was typed inside the old one goes with it.
  form.addEventListener("change", async ({ target }) => {
    if (!target.matches(".type")) return;
    const inside = ([name]) => name !== target.name && name.replace(/^\w+:/, "").startsWith(`${target.name.slice(3)}.`);
    const isOld = (entry) => inside(entry) || entry[0] === target.name.replace("as:", "rows:");
    if (await redrawWith(typed().filter((entry) => !isOld(entry)), target.id)) return;
    target.value = [...target.options].find((option) => option.defaultSelected)?.value ?? "";
    target.dispatchEvent(new Event("input", { bubbles: true }));
  });

  form.addEventListener("submit", async (event) => {
    const button = event.submitter;
    if (!button?.matches(".redraw")) return;
    event.preventDefault();
    await redrawWith([...typed(), [button.name, button.value]], button.id);
  });
}

async function redrawWith(entries, focusId) {
  const controls = () => [...form.querySelectorAll(".control:not(.type)")];
  const known = new Set(controls().map(({ id }) => id));
  form.inert = true; // anything typed now would be lost in the swap
  const worked = await redraw(Object.fromEntries(entries));
  form.inert = false;
  const source = document.getElementById(focusId);
  const added = source?.matches("select") ? null : controls().find(({ id }) => !known.has(id));
  (added ?? source ?? form.querySelector(".redraw"))?.focus();
  return worked;
}
