// The queue and the decision page. Both work without script; this makes them live and quick.

import "./live.js";
import "./keys.js";
import "./picks.js";
import "./drafts.js";
import "./files.js";

// Arrow keys change a select's value on the way to the wanted option, so only a pointer filters.
const filters = document.getElementById("filters");
let byPointer = false;
filters?.addEventListener("pointerdown", () => (byPointer = true));
filters?.addEventListener("keydown", () => (byPointer = false));
filters?.addEventListener("change", () => byPointer && filters.requestSubmit());
filters?.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

// The next handoff can arrive between the two halves of a double click, with its button in the
// same place. The browser goes on counting clicks across the page load.
document.getElementById("decision")?.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("[name=outcome], [name=confirmed]")) event.preventDefault();
});

document.getElementById("confirming")?.focus();
