/** Putting requests to people and to the gate, and taking each answer once. */
import { randomUUID } from "node:crypto";
import { isRefusal, messageOf, Refused, warn } from "./errors.ts";
import { type Fields, isFields, natural } from "./json.ts";
import type { OnQuestion, Reply } from "./options.ts";
import { type Handoff, readDecision, type Schemas, type Verdict } from "./results.ts";
import { type Session, segment } from "./session.ts";
import { inFull, maskedPaths, plain } from "./values.ts";

// Refusals that are about one call, which the model can act on. The others are faults of set-up.
const ABOUT_THE_CALL = [409, 413, 422];
const REPORT_PATIENCE_MS = 5_000;
const DETAIL_LENGTH = 2_000;
const MOST_MASKED = 200;
const QUESTION_POLL_MS = 2_000;

type Check = Schemas["ToolCheck"];
type Resumed = Schemas["Resumed"];

/** A request's body, as a copy that later changes to the caller's objects do not reach. */
export function requestBody(fields: Fields, onQuestion?: OnQuestion): Fields {
  const body = plain(fields, "request") as Fields;
  if (fields.payload) body.payload = inFull(fields.payload, "payload");
  const masked = maskedPaths(body.payload ?? body.arguments).slice(0, MOST_MASKED);
  return {
    ...body,
    ...(masked.length > 0 && { masked }),
    ...(onQuestion && { answers_questions: true }),
  };
}

/** Opens it, or rejoins an equal one in its run, as after a restart. */
async function put<T>(session: Session, path: string, body: Fields): Promise<T> {
  try {
    return await session.post<T>(path, { rejoin: true, ...body });
  } catch (error) {
    const fields = error instanceof Refused ? error.errors.map(({ field }) => field) : [];
    if (!body.input_schema || !fields.some((field) => /^input_schema\b/.test(field))) throw error;
    warn(`The reviewer will not get this tool's schema: ${messageOf(error)}`);
    return put(session, path, { ...body, input_schema: undefined });
  }
}

/** If an equal request had joined this one and took the answer, asks again: each needs its own. */
async function untilOwnAnswer<T>(attempt: () => Promise<T>): Promise<T> {
  while (true) {
    try {
      return await attempt();
    } catch (error) {
      if (!isRefusal(error, "already_resumed")) throw error;
    }
  }
}

export function answer(session: Session, id: string, question: string, reply: Reply) {
  if (typeof reply !== "string" && !isFields(reply)) {
    throw new TypeError(`An answer is text, or an object with \`text\`, and not ${reply}.`);
  }
  const path = `/handoffs/${segment(id)}/questions/${segment(question)}/answer`;
  return session.post<Handoff>(path, typeof reply === "string" ? { text: reply } : reply);
}

/** Waits for the end. With a key that takes an acceptance, and without one it only reads. */
async function wait<T extends Handoff>(
  session: Session,
  id: string,
  onQuestion?: OnQuestion,
  key?: string,
): Promise<T> {
  const path = `/handoffs/${segment(id)}${key ? "/resume" : ""}`;
  while (true) {
    // A question does not cut a read short, as it does a resume.
    const longestWaitMs = onQuestion && !key ? QUESTION_POLL_MS : undefined;
    const handoff = await session.poll<T>(path, waitsForPeople, key, longestWaitMs);
    if (!onQuestion || !handoff.question || handoff.status !== "pending") return handoff;
    const reply = await onQuestion({
      ...handoff.question,
      kind: handoff.kind,
      payload: natural(handoff.payload ?? {}),
    });
    try {
      await answer(session.patient(), id, handoff.question.id, reply);
    } catch (error) {
      // People may have decided, or a twin may have answered, meanwhile.
      if (!isRefusal(error, "already_ended", "already_answered")) throw error;
    }
  }
}

/** Without `onQuestion`, a question ends the wait, and the handoff comes back pending. */
export async function resume(session: Session, id: string, onQuestion?: OnQuestion, key?: string) {
  const resumed = await wait<Resumed>(session, id, onQuestion, key || randomUUID());
  // Nobody else has a random key, so a repeat under one is a retry whose answer was lost.
  return key ? resumed : { ...resumed, repeat: false };
}

export function ask(session: Session, body: Fields, onQuestion?: OnQuestion): Promise<Resumed> {
  return untilOwnAnswer(async () => {
    const handoff = await put<Handoff>(session, "/handoffs", body);
    return resume(session, handoff.id, onQuestion);
  });
}

/**
 * Calls that a framework runs together, and would run again together after a crash. None takes its
 * approval while another still waits, so an agent that dies meanwhile has used nothing up.
 */
export class Batch {
  readonly #waiting = new Set<Promise<unknown>>();

  async watch<T>(waiting: Promise<T>): Promise<T> {
    this.#waiting.add(waiting);
    return waiting.finally(() => this.#waiting.delete(waiting));
  }

  async settled(): Promise<void> {
    while (this.#waiting.size) await Promise.allSettled([...this.#waiting]);
  }
}

export interface Checking {
  /** Turns the arguments that may run into the tool's types. It throws if they do not fit. */
  typed: (approved: Fields) => unknown;
  onQuestion?: OnQuestion | undefined;
  batch?: Batch | undefined;
}

/** Puts a call to the gate, which may allow it, deny it, or ask a supervisor or a person. */
export async function check<A>(session: Session, body: Fields, how: Checking): Promise<Verdict<A>> {
  let verdict: Verdict;
  try {
    verdict = await untilOwnAnswer(() => checkOnce(session, body, how));
  } catch (error) {
    if (!(error instanceof Refused && ABOUT_THE_CALL.includes(error.status))) throw error;
    return notAllowed(
      { id: null, code: error.code, warnings: [], handoff: null },
      "deny",
      error.detail,
    );
  }
  if (!verdict.allowed) return verdict;
  try {
    return { ...verdict, arguments: (await how.typed(verdict.arguments)) as A };
  } catch (error) {
    const why = messageOf(error);
    await reportQuietly(session, verdict, `The tool did not run: it refused the edit. ${why}`);
    const refusal = `The tool did not run, because it cannot take their values: ${why}`;
    return notAllowed(verdict, "deny", `${verdict.message} ${refusal}`);
  }
}

async function checkOnce(session: Session, body: Fields, how: Checking): Promise<Verdict> {
  const opening = put<Check>(session, "/tool-calls", body);
  let call = await (how.batch?.watch(watch(session, opening, how.onQuestion)) ?? opening);
  if (call.handoff || call.supervisor) await how.batch?.settled();
  // Whatever a rejoined check says, it is taken: else the next equal call would rejoin it too.
  if (call.supervisor && !call.handoff) {
    call = await session.poll(`/tool-calls/${call.id}/resume`, awaitsSupervisor, randomUUID());
  }
  if (!call.handoff) {
    if (call.verdict !== "allow") return notAllowed(call, call.verdict, call.reason);
    const allowed = {
      allowed: true,
      arguments: body.arguments as Fields,
      grantedBy: call.granted_by ?? null,
    } as const;
    return { ...notAllowed(call, "allow", call.reason), ...allowed, note: call.warnings.join(" ") };
  }
  const resumed = await resume(session, call.handoff, how.onQuestion);
  const decision = readDecision(resumed);
  const ending = decision.status === "pending" ? "pending" : "deny";
  const verdict = { ...notAllowed(call, ending, decision.message), decision };
  if (!decision.accepted) return verdict;
  if (!call.runs) {
    const instead = "A person dealt with this in place of the tool, which did not run.";
    return { ...verdict, answered: true, message: `${instead} ${decision.message}` };
  }
  const spoke =
    decision.rationale || Object.keys({ ...decision.edits, ...decision.answers }).length;
  const note = [...(spoke ? [decision.message] : []), ...call.warnings].join(" ");
  const approved = resumed.resume?.payload as Fields; // with every digit as it was written
  return { ...verdict, verdict: "allow", allowed: true, arguments: approved, note };
}

/** Waits for everyone who must agree, and takes nothing. Gives the check as it was opened. */
async function watch(session: Session, opening: Promise<Check>, onQuestion?: OnQuestion) {
  const opened = await opening;
  const path = `/tool-calls/${opened.id}`;
  const call = awaitsSupervisor(opened) ? await session.poll(path, awaitsSupervisor) : opened;
  if (call.handoff) await wait(session, call.handoff, onQuestion);
  return opened;
}

function waitsForPeople(handoff: Handoff): boolean {
  return handoff.status === "pending" && !handoff.question;
}

function awaitsSupervisor(call: Check): boolean {
  return call.verdict === "pending" && call.code !== "confirmed" && !call.handoff;
}

function notAllowed(
  { id, code, warnings, handoff }: Pick<Verdict, "id" | "code" | "warnings" | "handoff">,
  verdict: Verdict["verdict"],
  message: string,
) {
  const nothing = { allowed: false, arguments: null, decision: null, answered: false } as const;
  return { ...nothing, id, verdict, code, message, note: "", warnings, handoff, grantedBy: null };
}

/** Says how it went: on the handoff if there was one, and otherwise on the call. */
export async function report(
  session: Session,
  about: Verdict<unknown> | { id: string },
  ok: boolean,
  detail?: string,
): Promise<void> {
  const handoff = "verdict" in about ? about.handoff : about.id;
  const path = handoff ? `/handoffs/${segment(handoff)}` : `/tool-calls/${about.id}`;
  // An error's text may hold what the server refuses to store.
  const storable = detail && Buffer.from(detail.slice(0, DETAIL_LENGTH)).toString();
  await session.post(`${path}/result`, { ok, detail: storable?.replaceAll("\0", "") });
}

/** For a tool that has run, whose own result or error matters more than a lost report. */
export async function reportQuietly(session: Session, call: Verdict<unknown>, failure?: string) {
  try {
    await report(session.detached(REPORT_PATIENCE_MS), call, failure === undefined, failure);
  } catch (error) {
    warn(`The result of the tool call ${call.id} was not recorded: ${messageOf(error)}`);
  }
}
