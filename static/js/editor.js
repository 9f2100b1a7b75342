// Line numbers beside the spec's text, and a jump from each finding to its line.

const text = document.getElementById("id_text");
const editor = Object.assign(document.createElement("div"), { className: "editor" });
const numbers = Object.assign(document.createElement("div"), { className: "line-numbers mono", ariaHidden: "true" });
text.replaceWith(editor);
editor.append(numbers, text);

const follow = () => (numbers.scrollTop = text.scrollTop);
function count() {
  numbers.textContent = text.value.split("\n").map((_, index) => index + 1).join("\n");
  follow();
}
text.addEventListener("input", count);
text.addEventListener("scroll", follow);
count();

for (const link of document.querySelectorAll("[data-line]")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const lines = text.value.split("\n");
    const index = Math.max(0, Math.min(link.dataset.line, lines.length) - 1);
    const start = lines.slice(0, index).reduce((sum, line) => sum + line.length + 1, 0);
    text.closest("details")?.setAttribute("open", "");
    text.focus();
    text.setSelectionRange(start, start + lines[index].length);
    text.scrollTop = index * parseFloat(getComputedStyle(text).lineHeight) - text.clientHeight / 2;
  });
}
