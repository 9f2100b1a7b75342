// The tools of tests/client/test_what_runs.py and frameworks.py, under the same names.
import { z } from "zod";
import type { AdapterOptions } from "../src/ai.ts";
import { type Handrail, Secret } from "../src/index.ts";

export interface Context {
  handrail: Handrail;
  signal: AbortSignal;
  ran: (...values: unknown[]) => void;
}
export type Job<Given> = (given: Given, context: Context) => Promise<unknown>;

/** An agent's script: the calls that its model makes, and the tools that it has. */
export interface Script {
  calls: { id: string; name: string; args: Record<string, unknown> }[];
  functions: string[];
  /** Tools that it has without the gate. */
  bare: string[];
  /** Runs again from what the framework saved. */
  replay?: boolean;
  ungated?: string[];
  askAndAct?: string[];
  timeoutMs?: number;
  answer?: string;
}

export const RUN_ID = "ticket-1";

export function optionsOf(script: Script, { handrail, signal }: Context): AdapterOptions {
  const { ungated, timeoutMs, answer } = script;
  const facts = (_: string, args: Record<string, unknown>) => ({ vip: args.amount === 1 });
  const context = { said: "The token is hunter2." };
  return {
    ...{ handrail, signal, timeoutMs, facts },
    ...(ungated && { ungated }),
    ...(answer && { onQuestion: () => answer }),
    ...(script.functions.every((name) => /secretly|pay_order|look_up/.test(name)) && { context }),
  };
}

export interface Definition {
  name: string;
  schema: z.ZodObject;
  run: (args: unknown) => string;
}

const cents = z
  .int()
  .max(100)
  .transform((euros) => euros * 100);
const words = z.string().transform((text) => text.split(","));
const secret = z.string().transform((text) => new Secret(text));
const day = z.iso.date().transform((text) => new Date(text));
const [memo, letter] = [z.string(), z.enum(["a", "b"])];

function define<Shape extends z.ZodRawShape>(
  shape: Shape,
  values: (args: z.output<z.ZodObject<Shape>>) => unknown[],
) {
  return { schema: z.object(shape), values: values as (args: unknown) => unknown[] };
}

let numbered = 0;
const ON_ORDERS = ["refund", "erase_order", "transfer"];
const TOOLS: Record<string, ReturnType<typeof define>> = {
  ...Object.fromEntries(
    ON_ORDERS.map((name) => [
      name,
      define({ order_id: z.string(), amount: z.number() }, ({ order_id, amount }) => {
        if (order_id === "closed") throw new Error("The account is closed.");
        return [name, order_id, amount];
      }),
    ]),
  ),
  pay_cents: define({ amount: cents, memo, tags: words }, (a) => [a.amount, a.memo, a.tags]),
  pay_secretly: define({ token: secret, memo }, (a) => [a.token.reveal(), a.memo]),
  pay_from: define({ from: z.string(), memo }, (a) => [a.from, a.memo]),
  pay_later: define(
    { amount: z.coerce.number(), day: day.nullable().default(null), memo: letter.default("a") },
    (a) => [a.amount, a.day && { $date: a.day.toISOString().slice(0, 10) }, a.memo],
  ),
  pay_order: define(
    {
      order: z.object({
        ...{ amount: cents, memo, from: z.string(), tags: words },
        token: z.string().meta({ format: "password" }),
      }),
      memo,
    },
    ({ order }) => [order.amount, order.memo, order.from, order.tags, order.token],
  ),
  pay_all: define({ amount: z.int(), token: secret, memo: letter, day: z.iso.date() }, (a) => [
    a.amount,
    a.memo,
  ]),
  pay_pair: define(
    { order: z.object({ amount: z.int().refine((n) => n % 2 === 0, "It must be even") }) },
    (a) => [a.order.amount],
  ),
  pay_numbered: define({ memo, number: z.int().default(() => numbered++) }, (a) => [a.number]),
  pay_site: define({ memo: z.url().transform((text) => new URL(text)) }, (a) => [a.memo.pathname]),
  pay_price: define(
    {
      amount: z
        .string()
        .regex(/\.\d\d$/)
        .transform(Number)
        .pipe(z.number().positive()),
    },
    (a) => [a.amount],
  ),
  pay_fee: define(
    {
      amount: z
        .number()
        .max(100)
        .transform((n) => n + 30),
      memo,
    },
    (a) => [a.amount],
  ),
  pay_capped: define({ amount: z.number().transform((n) => Math.min(n, 100)) }, (a) => [a.amount]),
  pay_rows: define({ order: z.array(z.object({ amount: cents })) }, (a) =>
    a.order.map((row) => row.amount),
  ),
  pay_float: define(
    {
      amount: z
        .number()
        .max(100)
        .transform((n) => n * 100),
    },
    (a) => [a.amount],
  ),
  pay_words: define(
    {
      memo: z
        .string()
        .max(5)
        .transform((text) => text.split(",")),
    },
    (a) => a.memo,
  ),
  pay_total: define(
    { order: z.object({ amount: z.number() }).transform((o) => ({ ...o, total: o.amount * 2 })) },
    (a) => [a.order.total],
  ),
  pay_link: define(
    {
      order: z
        .object({ token: secret })
        .transform((o) => ({ ...o, url: `/pay?key=${o.token.reveal()}` })),
    },
    (a) => [a.order.url],
  ),
  pay_maybe: define({ order: z.object({ memo: letter.default("a") }).nullable() }, (a) => [
    a.order,
  ]),
  tip: define({ amount: z.int().default(900) }, (a) => [a.amount]),
  look_up: define({ amount: cents, token: secret }, (a) => [a.amount, a.token.reveal()]),
  waive: define({ amount: z.int() }, (a) => [a.amount]),
  mail: define({ to: z.string() }, (a) => [a.to]),
  erase_all: define({}, () => ["erased"]),
  notes: define({}, () => ["noted"]),
};

export function definitions(names: string[], { ran }: Context): Definition[] {
  return names.map((name) => {
    const tool = TOOLS[name];
    if (!tool) throw new Error(`Add the tool ${name} to client-ts/test/tools.ts.`);
    const run = (args: unknown) => {
      const values = tool.values(args);
      ran(...values);
      return ON_ORDERS.includes(name) ? `Done: ${values[1]} for ${values[2]}` : "Done";
    };
    return { name, schema: tool.schema, run };
  });
}

/** A tool that is known only by its JSON Schema, as one from an MCP server is. */
export const BY_SCHEMA = {
  type: "object",
  properties: {
    amount: { type: "integer", default: 900 },
    memo: { type: "string", not: { const: "never" } },
    token: { $ref: "#/$defs/token" },
  },
  $defs: { token: { type: "string", writeOnly: true } },
} as const;
