/** What the client throws. None of these is ever permission to act. */
import type { Schemas, Verdict } from "./results.ts";

/** The base of the others. On its own, it means that something is set up wrongly. */
export class HandrailError extends Error {
  override name = "HandrailError";
}

/** Handrail gave no usable answer, however often it was asked. */
export class Unreachable extends HandrailError {
  override name = "Unreachable";
}

/** Handrail declined a request. `code` is stable, and `errors` names each bad field. */
export class Refused extends HandrailError {
  override name = "Refused";
  readonly status: number;
  readonly code: string;
  readonly detail: string;
  readonly errors: Schemas["BadField"][];

  constructor(status: number, code: string, detail: string, errors: Schemas["BadField"][] = []) {
    super(`${detail} (${status} ${code})`);
    this.status = status;
    this.code = code;
    this.detail = detail;
    this.errors = errors;
  }
}

/** A gated function did not run. Its message is written for the model. */
export class Denied extends HandrailError {
  override name = "Denied";
  readonly verdict: Verdict<unknown>;

  constructor(verdict: Verdict<unknown>) {
    super(verdict.message);
    this.verdict = verdict;
  }
}

/** A tool cannot run with these arguments. Its message is written for the model. */
export class BadArguments extends HandrailError {
  override name = "BadArguments";

  constructor(why: string) {
    super(`The tool did not run, because its arguments are not valid: ${why}`);
  }
}

/** A request that Handrail did not sign, or did not sign just now. */
export class BadWebhook extends HandrailError {
  override name = "BadWebhook";
}

export function isRefusal(error: unknown, ...codes: string[]): error is Refused {
  return error instanceof Refused && codes.includes(error.code);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : textOf(error);
}

/** Anything can be thrown. Only the message of a bare object is read, as the rest may hold credentials. */
export function textOf(error: unknown): string {
  if (typeof error !== "object" || error === null) return String(error);
  const isBare = typeof error.toString !== "function" || error.toString() === "[object Object]";
  if (!isBare) return String(error);
  return "message" in error && typeof error.message === "string"
    ? error.message
    : "An object with no message was thrown.";
}

export function warn(message: string): void {
  process.emitWarning(message, "HandrailWarning");
}
