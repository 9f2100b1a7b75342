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

function arm(button) {
  document.querySelector(".armed")?.classList.remove("armed");
  button.classList.add("armed");
  const needsReason = "needsReason" in button.dataset && !byId("rationale").value.trim();
  const label = (button.querySelector("span") ?? button).textContent;
  byId("armed").textContent = `${needsReason ? "Ctrl+Enter" : "Enter"} sends “${label}”.`;
  (needsReason ? byId("rationale") : button).focus();
}

function disarm() {
  document.querySelector(".armed")?.classList.remove("armed");
  if (byId("armed")) byId("armed").textContent = "";
}

function move(step) {
  const links = [...document.querySelectorAll(".queue .what a")];
  const at = links.findIndex((link) => link.closest("tr").contains(document.activeElement));
  links[Math.max(0, Math.min(links.length - 1, at + step))]?.focus();
}

function press(key) {
  const element = document.querySelector(`[data-key~="${CSS.escape(key)}"]`);
  if (element?.matches("[name=outcome], [name=confirmed]")) arm(element);
  else if (element?.matches(TEXT)) reveal(element);
  else if (element) element.click();
  else if (key === "j" || key === "k") move(key === "j" ? 1 : -1);
  else if (key === "x") document.activeElement.closest("tr")?.querySelector("[name=pick]")?.click();
  else if (key === "e") reveal(document.querySelector("#payload .control"));
  else if (key === "?") byId("keys").showModal();
  else return false;
  return true;
}

document.addEventListener("keydown", (event) => {
  const { key, target, ctrlKey, metaKey, altKey } = event;
  if (event.isComposing || document.querySelector("dialog[open]")) return;
  if (key === "Escape") {
    disarm();
    target.blur();
  } else if (key === "Enter" && (ctrlKey || metaKey) && target.matches("textarea, input, select")) {
    event.preventDefault();
    if (target.form?.id === "decision") document.querySelector(".armed")?.click();
    else target.form?.requestSubmit();
  } else if (!(ctrlKey || metaKey || altKey || target.matches(TEXT)) && byId("keys-on").checked) {
    const moves = "jk".includes(key) && document.querySelector(".queue");
    if ((moves || !event.repeat) && press(key)) event.preventDefault();
  }
});
