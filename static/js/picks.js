// Ticking rows of the queue. Once one is ticked, only rows of its kind can join it.

const CARRIED = "carried-picks";
const form = document.getElementById("picks");
const boxes = [...(form?.querySelectorAll("[name=pick]") ?? [])];

function update() {
  const ticked = boxes.filter((box) => box.checked);
  for (const box of boxes) box.disabled = ticked.length > 0 && box.dataset.kind !== ticked[0].dataset.kind;
  document.getElementById("picked").textContent = `${ticked.length} ticked`;
}

form?.addEventListener("change", update);
form?.addEventListener("reset", () => setTimeout(update));
form?.addEventListener("submit", (event) => boxes.some((box) => box.checked) || event.preventDefault());
document.getElementById("pick-all")?.addEventListener("click", () => {
  for (const box of boxes) box.checked = !box.disabled && !box.closest("tr").querySelector(".ended");
  update();
});

// Showing new arrivals loads the queue again, and the ticks go along.
document.getElementById("arrivals")?.addEventListener("click", (event) => {
  if (!event.target.closest("#show-new")) return;
  sessionStorage.setItem(CARRIED, boxes.filter((box) => box.checked).map((box) => box.value).join());
});
const carried = sessionStorage.getItem(CARRIED)?.split(",") ?? [];
sessionStorage.removeItem(CARRIED);
for (const box of boxes) box.checked ||= carried.includes(box.value);
if (form) update();
