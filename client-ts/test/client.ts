import { z } from "zod";
import { Decimal, Denied, type Handrail, Secret, verifyWebhook } from "../src/index.ts";
import { natural, parse, stringify } from "../src/json.ts";
import { definitions, type Job, optionsOf, RUN_ID, type Script } from "./tools.ts";

/** `handrail.tool`, in a loop that tells the model what `message` says. */
export const agent: Job<Script> = async (script, context) => {
  const options = { ...optionsOf(script, context), runId: RUN_ID };
  const { handrail, ...others } = options;
  const tools = definitions(script.functions, context).map(
    ({ name, schema, run }) => [name, handrail?.tool(name, run, { ...others, schema })] as const,
  );
  const all = () =>
    Promise.all(
      script.calls.map(({ name, args }) =>
        new Map(tools)
          .get(name)?.(args)
          .catch((error: Error) => error.message),
      ),
    );
  if (script.replay) await all();
  return all();
};

interface Request {
  kind?: string;
  tool?: string;
  payload: string;
  decimals?: boolean;
  timeout?: number;
  answer?: string;
}

/** One request of cases.yaml. Its result is JSON text, so that no digit is lost on the way. */
export const request: Job<Request> = async (given, { handrail, signal }) => {
  const exact = (_: string, value: unknown, { source } = { source: "" }) =>
    typeof value === "number" ? new Decimal(source) : value;
  const payload = given.decimals ? JSON.parse(given.payload, exact) : natural(parse(given.payload));
  const { answer, timeout } = given;
  const options = {
    ...{ runId: RUN_ID, signal, timeoutMs: timeout && timeout * 1000 },
    onQuestion: answer ? async ({ text }: { text: string }) => `${text} ${answer}` : undefined,
  };
  return stringify(
    given.tool
      ? await handrail.checkTool(given.tool, payload, options)
      : await handrail.ask(given.kind ?? "", payload, options),
  );
};

interface Delivery {
  body: string;
  headers: Record<string, string>;
  secret: string;
}

export const verify: Job<Delivery> = async ({ body, headers, secret }) => {
  const fromBytes = verifyWebhook(
    new TextEncoder().encode(body).buffer,
    new Headers(headers),
    secret,
  );
  return [verifyWebhook(body, headers, secret), fromBytes];
};

export const deliver: Job<Delivery> = async ({ body, headers, secret }, { handrail }) => {
  const { id, handoff } = verifyWebhook(body, headers, secret);
  return handoff && handrail.resume(handoff, { key: id });
};

/** Any method of the client whose arguments and result are JSON. */
export const call: Job<[keyof Handrail, ...unknown[]]> = async ([name, ...args], { handrail }) => {
  const result = await Reflect.apply(handrail[name], handrail, args);
  return result instanceof Uint8Array ? Buffer.from(result).toString() : result;
};

/** Changes its arguments while people decide. */
export const meddle: Job<null> = async (_, { handrail, ran }) => {
  const args = { order: { amount: 100, day: new Date(0) }, memo: "a" };
  const pay = handrail.tool("pay_order", ({ order }: typeof args) => ran(order.amount, order.day));
  const onQuestion = () => {
    args.order.amount = 4000;
    args.order.day.setTime(1e12);
    return "Changed";
  };
  const verdict = await handrail.checkTool("pay_order", args, { onQuestion });
  const erase = handrail.tool("erase_all", () => ran("erased"));
  const denial = await erase({}).catch((error: unknown) => error instanceof Denied);
  const extra = await Reflect.apply(pay, null, [args, "more"]).catch((error: Error) => error.name);
  return [verdict.arguments, denial, extra];
};

/** Tools whose defaults are in their own parameter, and one whose validator gives a bare value. */
export const unusual: Job<{ name: string; args: never }> = ({ name, args }, { handrail, ran }) => {
  const schema = z.object({ input: z.string().max(3) }).transform(({ input }) => input);
  const tools: Record<string, (args: never) => unknown> = {
    tip: handrail.tool("tip", ({ /* it's {euros} */ amount: sum = 900, memo = "a, }" }) =>
      ran(sum, memo),
    ),
    pay_now: handrail.tool("pay_now", ({ day = Date.now() }) => ran(day)),
    pay_text: handrail.tool("pay_text", ran, { schema }),
  };
  return Promise.resolve(tools[name]?.(args));
};

/** Three ways to report a failure whose text quotes a secret. */
export const quote: Job<null> = async (_, { handrail }) => {
  const text = "hunter2+a b/c==";
  const args = { token: new Secret(text) };
  const forms = [text, encodeURI(text), encodeURIComponent(text), new URLSearchParams({ k: text })];
  const detail = forms.join(" ");
  const fail = handrail.tool("pay_secretly", (_: typeof args) => Promise.reject(detail));
  await fail(args).catch(String);
  await handrail.report(await handrail.checkTool("pay_secretly", args), { ok: false, detail });
  const refund = { order_id: "A-1", amount: 5, details: args.token };
  await handrail.report(await handrail.ask("approve-refund", refund), { ok: false, detail });
};
