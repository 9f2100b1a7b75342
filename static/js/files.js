// Files that the server would refuse are turned away as they are picked, before a form is lost.

document.addEventListener("change", ({ target }) => {
  if (!target.dataset.mostBytes) return;
  const size = [...target.files].reduce((sum, file) => sum + file.size, 0);
  let problem = size > Number(target.dataset.mostBytes) ? "That is too large" : "";
  if (target.files.length > 50) problem = "That is more than 50 files";
  target.nextElementSibling.textContent = problem && `${problem}, so nothing was attached.`;
  if (problem) target.value = "";
});
