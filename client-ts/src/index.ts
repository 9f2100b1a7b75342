export type { StandardSchema } from "./adapters/standard-schema.ts";
export { Handrail } from "./client.ts";
export { BadArguments, BadWebhook, Denied, HandrailError, Refused, Unreachable } from "./errors.ts";
export { Decimal } from "./json.ts";
export type { HandoffOptions, OnQuestion, Reply, ToolOptions, Waiting } from "./options.ts";
export type { Decision, Handoff, Question, Verdict } from "./results.ts";
export type { Settings } from "./scope.ts";
export { Secret } from "./values.ts";
export { verifyWebhook, type Webhook } from "./webhooks.ts";
