import { randomUUID } from "node:crypto";
import { Gate, type GateOptions } from "./adapters/gate.ts";
import { isBound } from "./adapters/parameters.ts";
import { describe, type StandardSchema } from "./adapters/standard-schema.ts";
import * as asking from "./asking.ts";
import { BadArguments, Denied, isRefusal, Unreachable, warn } from "./errors.ts";
import { at, type Fields, natural } from "./json.ts";
import {
  forApi,
  type HandoffOptions,
  type Reply,
  type ToolOptions,
  type Waiting,
} from "./options.ts";
import {
  type Decision,
  type Handoff,
  REPEAT,
  readDecision,
  type Schemas,
  type Verdict,
} from "./results.ts";
import { currentRun, requireNoReplay, Scope, type Settings } from "./scope.ts";
import { type Session, segment } from "./session.ts";
import { restore, snapshot, withoutSecrets } from "./values.ts";
import { DELIVERY_PREFIX } from "./webhooks.ts";

/** Wherever a call takes a record, it takes its id too. */
type Ref = string | { id: string };
const idOf = (ref: Ref): string => (typeof ref === "string" ? ref : ref.id);
const pathOf = (handoff: Ref): string => `/handoffs/${segment(idOf(handoff))}`;

// By handoff: the key of a webhook's resume whose answer never came.
const unanswered = new Map<string, string>();

/** The client. Making one reads nothing and connects to nothing. */
export class Handrail {
  readonly #scope: Scope;

  constructor(settings: Settings = {}) {
    this.#scope = new Scope(settings);
  }

  /** For an adapter: what checks its tools' calls. */
  gate(options: GateOptions = {}): Gate {
    return new Gate(this.#scope, options);
  }

  /** Requests made inside `work` that name no run belong to this one. */
  run<T>(runId: string, work: () => T): T {
    return currentRun.run(runId, work);
  }

  /** Opens a handoff, waits for a person, and resumes it. */
  async ask<Payload extends object>(
    kind: string,
    payload: Payload,
    { timeoutMs, signal, onQuestion, ...options }: HandoffOptions & Waiting = {},
  ): Promise<Decision<Payload>> {
    requireNoReplay();
    const body = asking.requestBody({ ...this.#scope.fields(options), kind, payload }, onQuestion);
    const resumed = await asking.ask(this.#scope.session({ timeoutMs, signal }), body, onQuestion);
    return readDecision(resumed, (approved) => restore(approved, payload));
  }

  /** Opens a handoff and returns at once. The same `key` gives the same handoff, for good. */
  async open(
    kind: string,
    payload: object,
    { key, ...options }: HandoffOptions & { key?: string } = {},
  ): Promise<Handoff> {
    const fields = this.#scope.fields(options, key && `run-${key}`.slice(0, 200));
    const body = asking.requestBody({ ...fields, kind, payload });
    return natural(await this.#scope.session().post<Handoff>("/handoffs", body, key || undefined));
  }

  /**
   * Waits for the end, and takes an acceptance. Only the same `key` can take it again.
   * A webhook's id cannot: when the webhook comes again, the decision is not `accepted`.
   */
  async resume<Payload = Fields>(
    handoff: Ref,
    { key, onQuestion, ...limits }: Waiting & { key?: string } = {},
  ): Promise<Decision<Payload>> {
    requireNoReplay();
    const [session, id] = [this.#scope.session(limits), idOf(handoff)];
    if (!key?.startsWith(DELIVERY_PREFIX)) {
      return readDecision(await asking.resume(session, id, onQuestion, key));
    }
    // Each delivery has a key of its own, which passes to the next only if it got no answer.
    const own = unanswered.get(id) ?? randomUUID();
    unanswered.delete(id);
    try {
      return readDecision({
        ...(await asking.resume(session, id, onQuestion, own)),
        repeat: false,
      });
    } catch (error) {
      if (error instanceof Unreachable) unanswered.set(id, own);
      if (!isRefusal(error, "already_resumed")) throw error;
      return alreadyUsed(session, id);
    }
  }

  /** Answers a reviewer's question, which is the handoff's `question` or its id. */
  async answer(handoff: Ref, question: Ref, reply: Reply): Promise<Handoff> {
    return natural(
      await asking.answer(this.#scope.session(), idOf(handoff), idOf(question), reply),
    );
  }

  /** Reads a handoff, and takes nothing. */
  async get(handoff: Ref): Promise<Handoff> {
    return natural(await this.#scope.session().get<Handoff>(pathOf(handoff)));
  }

  /** Those that this agent opened, newest first. */
  async handoffs(
    filter: { status?: Handoff["status"]; runId?: string; kind?: string } = {},
  ): Promise<Handoff[]> {
    const found: Handoff[] = [];
    const query: Record<string, string> = { ...forApi(filter), limit: "200" };
    while (true) {
      const page = await this.#scope.session().get<Schemas["Handoffs"]>("/handoffs", query);
      found.push(...natural(page.items));
      if (!page.next) return found;
      query.cursor = page.next;
    }
  }

  /** Takes a pending handoff out of the queue. */
  async cancel(handoff: Ref, reason?: string): Promise<Handoff> {
    const path = `${pathOf(handoff)}/cancel`;
    return natural(await this.#scope.session().post<Handoff>(path, { reason }));
  }

  /** Says how an approved action or an allowed tool call went. */
  async report(approval: Ref | Verdict<unknown>, result: { ok: boolean; detail?: string }) {
    const about = typeof approval === "string" ? { id: approval } : approval;
    const approved = [at(about, "arguments"), at(about, "payload")];
    const detail = withoutSecrets(result.detail, approved);
    await asking.report(this.#scope.session(), about, result.ok, detail);
  }

  /** Uploads a file, and gives an id to list under `attachments`. */
  async attach(name: string, content: Uint8Array | string): Promise<string> {
    const form = new FormData();
    form.set("file", new Blob([Buffer.from(content)]), name);
    return (await this.#scope.session().post<{ id: string }>("/attachments", form)).id;
  }

  /** One of a decision's `attachments`. */
  async download(decision: Ref, attachment: string): Promise<Uint8Array> {
    return this.#scope.session().download(`${pathOf(decision)}/attachments/${segment(attachment)}`);
  }

  /** Puts a call to the gate and waits for whoever must agree. Run `verdict.arguments`. */
  async checkTool<Arguments extends object>(
    tool: string,
    args: Arguments,
    options: ToolOptions = {},
  ): Promise<Verdict<Arguments>> {
    requireNoReplay();
    return (await this.gate(options).check<Arguments>({ tool, input: args })).verdict;
  }

  /**
   * Gates a function of one object: it runs only with approved arguments, and otherwise this throws
   * `Denied`. A `schema` (zod, or any Standard Schema) validates them first, and fills in defaults.
   */
  tool<Input, Arguments, Result>(
    name: string,
    run: (args: Arguments) => Result,
    options: ToolOptions & { schema: StandardSchema<Input, Arguments> },
  ): (input: Input) => Promise<Awaited<Result>>;
  tool<Arguments extends object, Result>(
    name: string,
    run: (args: Arguments) => Result,
    options?: ToolOptions,
  ): (
    ...args: object extends Arguments ? [args?: Arguments] : [args: Arguments]
  ) => Promise<Awaited<Result>>;
  tool(
    name: string,
    run: (args: unknown) => unknown,
    { schema, ...options }: ToolOptions & { schema?: StandardSchema } = {},
  ): (input: unknown) => Promise<unknown> {
    const [gate, described] = [this.gate(options), schema && describe(schema)];
    if (schema && "_zod" in schema && !described?.schema && !options.inputSchema) {
      // Its secrets would be sent in the clear.
      throw new TypeError(
        `This zod schema cannot describe itself. Give ${name} an inputSchema from z.toJSONSchema.`,
      );
    }
    if (!schema && isBound(run)) {
      throw new TypeError(
        `The gate cannot see a bound function's defaults. Give ${name} a schema that has them, or` +
          " bind afterwards: handrail.tool(name, object.method).bind(object).",
      );
    }
    return async function (this: unknown, given, ...others) {
      if (others.length || run.length > 1) {
        throw new TypeError(
          `The gate would see only the first argument of ${name}. Use one object.`,
        );
      }
      const sent = snapshot(given);
      const { value: input, issues } = (await described?.validate(sent)) ?? { value: sent };
      if (issues) throw new BadArguments(issues);
      const call = await gate.check({ tool: name, input, sent, code: run, ...described });
      if (!call.verdict.allowed) throw new Denied(call.verdict);
      return call.run((approved) => run.call(this, approved));
    };
  }
}

async function alreadyUsed<Payload>(session: Session, id: string): Promise<Decision<Payload>> {
  const handoff = await session.get<Handoff>(pathOf(id));
  if (!handoff.result) warn(`A webhook came again for ${id}, which was resumed and has no result.`);
  return {
    ...readDecision(handoff),
    accepted: false,
    payload: null,
    repeat: true,
    message: REPEAT,
  };
}
