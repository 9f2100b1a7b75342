// Single keys, for whatever has `data-key`. No key decides by itself: it picks, and Enter sends.

const SETTING = "handrail:keys";
const TEXT = "textarea, select, input:not([type=checkbox], [type=radio])";
const byId = (id) => document.getElementById(id);

byId("keys-on").checked = localStorage.getItem(SETTING) !== "off";
byId("keys-on").addEventListener("change", ({ target }) => {
  localStorage.setItem(SETTING, target.checked ? "on" : "off");
});

function reveal(element) {
  element?.closest("details")?.setAttribute("open", "");
  element?.focus();
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-reveals], .error-summary a");
  const target = link && byId(link.dataset.reveals ?? link.getAttribute("href").slice(1));
  if (target?.matches(TEXT)) {
    event.preventDefault();
    reveal(target);
  }
});

const OUTCOME = "[name=outcome], [name=confirmed]";
const armed = () => document.querySelector(".armed");

// While an outcome is chosen, it is the only one that Tab stops at or a key sends.
function choose(button) {
  for (const each of document.querySelectorAll(OUTCOME)) {
    each.classList.toggle("armed", each === button);
    each.tabIndex = button && each !== button ? -1 : 0;
  }
  const label = button && (button.querySelector("span") ?? button).textContent;
  if (byId("armed")) byId("armed").textContent = button ? `“${label}” is chosen. Ctrl+Enter sends it, and Esc outside a box takes it back.` : "";
}

let focusedByKey = null;
document.addEventListener("focusout", () => (focusedByKey = null));

function arm(button) {
  if (button.name === "outcome") withdrawConfirmation();
  choose(button);
  // Whoever presses r goes on to type a reason, and its letters must not be taken for keys.
  const { reason } = button.dataset;
  const toReason = reason === "always" || (reason === "if-blank" && !byId("rationale").value.trim());
  (toReason ? byId("rationale") : button).focus();
  focusedByKey = toReason ? null : button;
}

// A confirmation is for the values that it lists.
function withdrawConfirmation() {
  if (!byId("confirming")) return;
  byId("confirming").remove();
  byId("outcome").hidden = false;
  choose(null);
}
for (const type of ["input", "redrawn"]) {
  byId("decision")?.addEventListener(type, ({ target }) => target.id === "rationale" || withdrawConfirmation());
}

// After an error, the page names the outcome that was tried.
if (armed()) choose(armed());

// A pointer names its own button. Any other press of one that is not chosen only chooses it.
document.addEventListener("click", (event) => {
  const button = event.target.closest(OUTCOME);
  if (!button || !armed() || button === armed()) return;
  if (event.detail === 0) event.preventDefault();
  choose(button);
});

function move(step) {
  const links = [...document.querySelectorAll(".queue .what a")];
  const at = links.findIndex((link) => link.closest("tr").contains(document.activeElement));
  links[Math.max(0, Math.min(links.length - 1, at + step))]?.focus();
}

function press(key) {
  const element = document.querySelector(`[data-key~="${CSS.escape(key)}"]`);
  if (element?.matches(OUTCOME)) arm(element);
  else if (element?.matches(TEXT)) reveal(element);
  else if (element) element.click();
  else if (key === "j" || key === "k") move(key === "j" ? 1 : -1);
  else if (key === "x") document.activeElement.closest("tr")?.querySelector("[name=pick]")?.click();
  else if (key === "e") reveal(document.querySelector("#payload .control:not(.type)"));
  else if (key === "?") byId("keys").showModal();
  else return false;
  return true;
}

// Words that miss their box are not shortcuts: in "a copy", a would choose Approve and the space
// would send it. From the first character that does nothing, all are ignored until a pause.
const PAUSE = 1000;
// On a slow line, words that are typed after a form was sent run on into the next page.
const RUNS_ON = "handrail:words-until";
let wordsUntil = Number(sessionStorage.getItem(RUNS_ON));
let isSending = false;
const runOn = () => isSending && sessionStorage.setItem(RUNS_ON, Date.now() + PAUSE);
sessionStorage.removeItem(RUNS_ON);
document.addEventListener("input", ({ target }) => target.matches(TEXT) && runOn());
document.addEventListener("submit", () => {
  isSending = true;
  sessionStorage.removeItem(RUNS_ON);
});

function pressOnDecision(event) {
  const { key, target, repeat } = event;
  const [isLoading, isInWords] = [byId("decision").inert, Date.now() < wordsUntil];
  if (key === " " && target !== focusedByKey && !isInWords) return; // it scrolls, ticks or presses
  event.preventDefault();
  if (repeat || (!isLoading && !isInWords && press(key))) return;
  wordsUntil = Date.now() + PAUSE;
  runOn();
  choose(null);
  if (target.matches(OUTCOME)) target.blur();
  const when = isLoading ? "while the form was loading" : "outside a box";
  byId("armed")?.replaceChildren(`What you typed ${when} was ignored. No outcome is chosen.`);
}

document.addEventListener("keydown", (event) => {
  const { key, target, ctrlKey, metaKey, altKey } = event;
  if (event.isComposing || document.querySelector("dialog[open]")) return;
  if (key === "Escape") {
    // In a text box it only leaves the box.
    if (!target.matches(TEXT)) choose(null);
    target.blur();
    wordsUntil = 0;
  } else if (key === "Enter" && (ctrlKey || metaKey) && !target.matches("a")) {
    event.preventDefault();
    if (target.form && target.form.id !== "decision") target.matches("button") || target.form.requestSubmit();
    else if (!event.repeat && !byId("decision")?.inert) armed()?.click();
  } else if (!(ctrlKey || metaKey || altKey || target.matches(TEXT)) && byId("keys-on").checked) {
    if (byId("decision") && key.length === 1) return pressOnDecision(event);
    if (key.length === 1 && Date.now() < wordsUntil) return void (wordsUntil = Date.now() + PAUSE);
    const moves = "jk".includes(key) && document.querySelector(".queue");
    if ((moves || !event.repeat) && press(key)) event.preventDefault();
  }
});
