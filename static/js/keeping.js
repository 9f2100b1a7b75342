// Where drafts are kept. A tab has its own, and a copy outlives it for a week. The copy is
// encrypted with a key that comes only with that form, for that person, so nothing of a request
// can be read on a shared computer, or after it is erased.

const PREFIX = "draft ";
const UNDOABLE = "undoable draft";
const WEEK = 7 * 24 * 3600 * 1000;

const nameOf = ({ dataset }) => `${PREFIX}${dataset.draft} ${dataset.owner}`;
const toText = (bytes) => btoa(Array.from(new Uint8Array(bytes), (byte) => String.fromCharCode(byte)).join(""));
const toBytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
const keyOf = ({ dataset }) => crypto.subtle.importKey("raw", toBytes(dataset.draftKey), "AES-GCM", false, ["encrypt", "decrypt"]);

export function forget(form) {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(nameOf(form));
}

// The tab holds on to the draft of its latest decision that can be undone.
export function keepForUndo(receipt) {
  const text = sessionStorage.getItem(nameOf(receipt));
  forget(receipt); // first, to make room
  sessionStorage.setItem(UNDOABLE, `${nameOf(receipt)}\n${text}`);
}

export function bringBack(form) {
  const [name, text] = sessionStorage.getItem(UNDOABLE)?.split("\n") ?? [];
  if (name !== nameOf(form)) return;
  sessionStorage.removeItem(UNDOABLE);
  if (JSON.parse(text)) keep(form, JSON.parse(text));
}

export async function keep(form, values) {
  const [name, text] = [nameOf(form), JSON.stringify(values)];
  try {
    sessionStorage.removeItem(name);
    sessionStorage.setItem(name, text);
    const iv = crypto.getRandomValues(new Uint8Array(12));
    const sealed = await crypto.subtle.encrypt({ name: "AES-GCM", iv }, await keyOf(form), new TextEncoder().encode(text));
    const isStillWanted = sessionStorage.getItem(name) === text;
    if (isStillWanted) localStorage.setItem(name, [Date.now(), toText(iv), toText(sealed)].join(" "));
  } catch {
    // Too large to keep, or served without TLS. An older copy must not pass for this one.
    localStorage.removeItem(name);
  }
}

export async function kept(form) {
  const own = sessionStorage.getItem(nameOf(form));
  const [, iv, sealed] = localStorage.getItem(nameOf(form))?.split(" ") ?? [];
  if (own || !sealed) return JSON.parse(own);
  try {
    const text = await crypto.subtle.decrypt({ name: "AES-GCM", iv: toBytes(iv) }, await keyOf(form), toBytes(sealed));
    // What has been typed meanwhile wins.
    return sessionStorage.getItem(nameOf(form)) ? null : JSON.parse(new TextDecoder().decode(text));
  } catch {
    return null; // the site's secret key has changed
  }
}

for (const [name, copy] of Object.entries(localStorage)) {
  if (name.startsWith(PREFIX) && Date.now() - parseInt(copy) > WEEK) localStorage.removeItem(name);
}
