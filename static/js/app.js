// What every page needs: the reader's time zone, htmx's errors, and a few declarative behaviours.

const cookie = (name) => document.cookie.match(`(?:^|; )${name}=([^;]*)`)?.[1];

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
if (zone && cookie("time_zone") !== zone) {
  document.cookie = `time_zone=${zone}; path=/; max-age=31536000; samesite=lax`;
}

const toasts = document.getElementById("toasts");
let fading;

export function toast(text, tone = "danger") {
  const notice = Object.assign(document.createElement("p"), {
    className: `notice ${tone}`,
    textContent: text,
  });
  toasts.replaceChildren(notice);
  clearTimeout(fading);
  fading = setTimeout(() => notice.remove(), 10_000);
}

// A page that answers a form gets an address that can be fetched, so that a reload and Back show
// it again without asking to resend. See handoffs/pages/once.py.
if ("address" in document.body.dataset) history.replaceState(null, "", document.body.dataset.address || location.href);

// Signing in again changes the CSRF token, and an older tab must still be able to send its form.
document.addEventListener("formdata", ({ formData }) => {
  const token = formData.get("csrfmiddlewaretoken");
  if (!token) return;
  formData.set("page_token", token);
  formData.set("csrfmiddlewaretoken", cookie("csrftoken") ?? token);
}, true);
document.addEventListener("htmx:configRequest", ({ detail }) => {
  detail.headers["X-CSRFToken"] = cookie("csrftoken") ?? "";
});

// htmx drops failures silently. A form that comes back with its errors (422) is swapped in.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const isPage = detail.xhr.getResponseHeader("Content-Type")?.startsWith("text/html");
  if (detail.xhr.status === 422 && isPage) Object.assign(detail, { shouldSwap: true, isError: false });
});
document.addEventListener("htmx:responseError", ({ detail: { xhr, elt } }) => {
  if (elt.closest("[data-quiet]")) return;
  const isText = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain");
  toast(isText ? xhr.responseText : `That did not work (error ${xhr.status}). Try again.`);
});
document.addEventListener("htmx:sendError", ({ detail: { elt } }) => {
  if (!elt.closest("[data-quiet]")) toast("Handrail cannot be reached. This page may be out of date.");
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  const { confirmIf } = event.target.dataset;
  if (confirmIf && !event.target.querySelector(confirmIf)) return;
  if (question && !confirm(question)) event.preventDefault();
}, true);

document.addEventListener("click", async ({ target }) => {
  const { print, copy, opens } = target.closest("[data-print], [data-copy], [data-opens]")?.dataset ?? {};
  if (print !== undefined) window.print();
  if (opens) document.getElementById(opens).showModal();
  if (copy) {
    const source = document.getElementById(copy);
    try {
      await navigator.clipboard.writeText(source.value ?? source.textContent);
      toast("Copied.", "ok");
    } catch {
      toast("This browser would not copy it. Select the text and copy it yourself.", "warn");
    }
  }
});

// A keyboard can scroll only what it can focus.
function focusableIfScrolling() {
  for (const box of document.querySelectorAll(".table-wrap, .scrolls")) {
    if (box.scrollWidth > box.clientWidth || box.scrollHeight > box.clientHeight) box.tabIndex = 0;
  }
}
focusableIfScrolling();
addEventListener("resize", focusableIfScrolling);
document.addEventListener("toggle", focusableIfScrolling, true);
document.addEventListener("htmx:afterSettle", focusableIfScrolling);
document.fonts.ready.then(focusableIfScrolling);

document.querySelector(".error-summary")?.focus();
