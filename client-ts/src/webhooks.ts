/** Checks that a webhook came from Handrail, by the Standard Webhooks scheme. */
import { createHmac, timingSafeEqual } from "node:crypto";
import { BadWebhook, HandrailError } from "./errors.ts";
import { type Fields, natural, parse } from "./json.ts";
import type { Handoff } from "./results.ts";

const TOLERANCE_SECONDS = 300;

/** Marks a webhook's id, so that no process gives an approval a second time under it. */
export const DELIVERY_PREFIX = "webhook:";

/** News of a handoff or of work in an inbox. It is never permission to act. */
export interface Webhook {
  /** The same on every retry of one delivery. */
  id: string;
  /** `handoff.accepted`, `inbox.brief`, ... */
  type: string;
  /** Null unless it is about one. */
  handoff: Handoff | null;
  data: Fields;
}

/** Takes the body exactly as it arrived. */
export function verifyWebhook(
  body: string | Uint8Array | ArrayBuffer,
  headers: Headers | Record<string, string | string[] | undefined>,
  secret: string | undefined = process.env.HANDRAIL_WEBHOOK_SECRET,
): Webhook {
  const key = Buffer.from((secret ?? "").trim().replace(/^whsec_/, ""), "base64");
  if (!key.length) {
    throw new HandrailError(
      "Set HANDRAIL_WEBHOOK_SECRET to the second line that `handrail agent add` printed.",
    );
  }
  const content = body instanceof ArrayBuffer ? new Uint8Array(body) : body;
  if (typeof content !== "string" && !ArrayBuffer.isView(content)) {
    throw new HandrailError(
      "Pass the raw body, as text or bytes, before any JSON parser reads it.",
    );
  }
  const entries = Symbol.iterator in headers ? [...(headers as Headers)] : Object.entries(headers);
  const header = (name: string): string => {
    const value = entries.find(([given]) => given.toLowerCase() === name)?.[1];
    if (!value) throw new BadWebhook(`The header '${name}' is missing.`);
    return [value].flat().join(" ");
  };
  const [id, sentAt] = [header("webhook-id"), header("webhook-timestamp")];
  const digest = createHmac("sha256", key).update(`${id}.${sentAt}.`).update(content);
  const expected = Buffer.from(`v1,${digest.digest("base64")}`);
  const offered = header("webhook-signature")
    .split(" ")
    .map((text) => Buffer.from(text));
  if (!offered.some((one) => one.length === expected.length && timingSafeEqual(one, expected))) {
    throw new BadWebhook("The signature is wrong. Pass the raw body and this endpoint's secret.");
  }
  if (!/^\d+$/.test(sentAt) || Math.abs(Date.now() / 1000 - Number(sentAt)) > TOLERANCE_SECONDS) {
    throw new BadWebhook("The timestamp is over five minutes from now: a replay, or a bad clock.");
  }
  const event = natural(parse(Buffer.from(content).toString()));
  const { type, data } = event as Pick<Webhook, "type" | "data">;
  const handoff = type.startsWith("handoff.") ? (data as Handoff) : null;
  return { id: DELIVERY_PREFIX + id, type, data, handoff };
}
