// Timers tick in place between polls, from the server's count, so a wrong clock here is harmless.

const RENEW_EVERY = 60_000;
const firstSeen = new WeakMap();

// The same words as handoffs/web/times.py.
function duration(seconds, withDays) {
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (seconds < 60) return `${seconds} s`;
  if (minutes < 60) return `${minutes} min`;
  if (hours < 48 || !withDays) return `${hours} h ${minutes % 60} min`.replace(/ 0 min$/, "");
  return `${Math.floor(hours / 24)} d ${hours % 24} h`.replace(/ 0 h$/, "");
}

function tick() {
  for (const timer of document.querySelectorAll("[data-left]")) {
    if (!firstSeen.has(timer)) firstSeen.set(timer, Date.now());
    const passed = Math.floor((Date.now() - firstSeen.get(timer)) / 1000);
    const { left, runs = Infinity, working } = timer.dataset;
    const now = left - Math.min(passed, runs);
    const isOverdue = now < 0 || runs === Infinity;
    const text = isOverdue
      ? `Overdue by ${duration(Math.abs(now), true)}`
      : `${duration(now, working === undefined)} left`;
    if (timer.textContent !== text) timer.textContent = text;
    if (isOverdue) timer.parentElement.className = "timer danger";
  }
}
tick();
setInterval(tick, 500);

const poller = document.querySelector("[data-poll]");
poller?.addEventListener("htmx:beforeRequest", (event) => document.hidden && event.preventDefault());
document.addEventListener("visibilitychange", () => poller?.dispatchEvent(new Event("wake")));

// Replacing a live region with the same words would have a screen reader say them again.
const title = document.title;
document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
  const words = detail.fragment.textContent.trim();
  if (detail.target.role === "status" && words === detail.target.textContent.trim()) {
    detail.shouldSwap = false;
  }
  if (detail.target.id === "arrivals") document.title = words ? `(${words}) ${title}` : title;
});

// A claim lasts while its holder is at work on the page. Polling alone does not keep it.
const held = document.querySelector("[data-renew]");
let renewedAt = 0;
for (const type of held ? ["input", "pointerdown", "wheel"] : []) {
  document.addEventListener(type, () => {
    if (Date.now() - renewedAt < RENEW_EVERY) return;
    renewedAt = Date.now();
    htmx.ajax("POST", held.dataset.renew, { source: held, swap: "none" });
  }, { passive: true });
}
