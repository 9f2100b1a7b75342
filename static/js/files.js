// Files that the server would refuse are turned away as they are picked, before a form is lost.

document.addEventListener("change", ({ target }) => {
  if (!target.dataset.mostBytes) return;
  const size = [...target.files].reduce((sum, file) => sum + file.size, 0);
  let problem = size > Number(target.dataset.mostBytes) ? "That is too large" : "";
  if (target.files.length > 50) problem = "That is more than 50 files";
  target.nextElementSibling.textContent = problem && `${problem}, so nothing was attached.`;
  if (problem) target.value = "";
});

// A draft cannot keep a file that the server has not had, so one that was chosen in another form would be gone on the next page.
document.addEventListener("submit", (event) => {
  if (event.defaultPrevented || (event.submitter?.formMethod || event.target.method) === "dialog") return;
  const others = [...document.querySelectorAll("input[type=file]")].filter(({ form }) => form !== event.target);
  const names = others.flatMap(({ files }) => [...files].map(({ name }) => name));
  if (names.length && !confirm(`This does not send ${names.join(", ")}, which you would have to attach again. Go on?`)) event.preventDefault();
});
