/**
 * Undoing what a validator did to one value, so that an edit of its output can be put to it.
 * These are guesses from one example. `edits.ts` tests each on the validator itself.
 */
import { isNumeric, natural, same } from "../json.ts";
import { MASK, plain, restore } from "../values.ts";

export type Round = (value: number) => number;
type Undo = (edited: unknown, round?: Round) => unknown;

/** Undefined if it is not plain how `sent` became `shown`. The value then cannot be edited. */
export function undoing(sent: unknown, shown: unknown): Undo | undefined {
  if (sent == null || shown === MASK || isUnchanged(sent, shown)) return inTypeOf(sent);
  if (typeof sent === "string" && typeof shown === "string") {
    if (shown !== `${sent}T00:00:00.000Z`) return isRespelt(sent, shown) ? natural : undefined;
    return (edited) =>
      typeof edited === "string" ? edited.replace(/T00:00:00(\.0+)?Z$/, "") : edited;
  }
  if (!isNumeric(shown) || !(typeof sent === "string" || typeof sent === "number")) return;
  const unit = unitOf(Number(sent), Number(String(shown)));
  if (!unit) return undefined;
  return (edited, round = (value) => value) => {
    if (!isNumeric(edited)) return edited;
    const scaled = unit === 1 ? edited : round(tidy(Number(String(edited)) / unit));
    if (typeof sent === "number") return natural(scaled);
    // The validator reads a number from text, and may insist on as many decimal places.
    const [whole, fraction = ""] = String(scaled).split(".");
    const places = fraction.padEnd(sent.split(".")[1]?.length ?? 0, "0");
    return places ? `${whole}.${places}` : whole;
  };
}

/** Without the error that arithmetic leaves, as in 19.99 * 100. */
export function tidy(value: number): number {
  return Number.isInteger(value) ? value : Number(value.toPrecision(15));
}

export function inTypeOf(sent: unknown): Undo {
  return (edited) => {
    try {
      return restore(edited, sent); // a Date or a bigint, if the validator was given one
    } catch {
      return natural(edited);
    }
  };
}

export function isUnchanged(sent: unknown, shown: unknown): boolean {
  try {
    return same(plain(sent), shown);
  } catch {
    return false; // only the validator can read it
  }
}

/** The same text, address or moment, written in the validator's way. */
function isRespelt(sent: string, shown: string): boolean {
  return (
    sent.trim().toLowerCase() === shown.toLowerCase() ||
    (URL.canParse(sent) && new URL(sent).href === shown) ||
    new Date(sent).toJSON() === shown
  );
}

/** 100 from euros to cents, and 1/60 from seconds to minutes. A small factor may be a fee. */
function unitOf(sent: number, shown: number): number | undefined {
  if (sent === shown) return 1;
  const factor = Math.round(Math.max(shown / sent, sent / shown));
  if (!Number.isFinite(factor) || factor < 10) return undefined;
  const unit = shown / sent > 1 ? factor : 1 / factor;
  return Math.abs(sent * unit - shown) < 1 ? unit : undefined; // it may have rounded
}
