/** What comes back, each with a sentence for the model. */
import type { components } from "./api.ts";
import { type Fields, natural, readable } from "./json.ts";

export type Schemas = components["schemas"];
/** A handoff as the API gives it. It is never permission to act: only a `Decision` is. */
export type Handoff = Schemas["Handoff"];
export type Question = Schemas["Question"];

interface Outcome {
  id: string;
  status: Handoff["status"];
  outcome: string | null;
  branch: string | null;
  /** What the reviewers changed, by path. */
  edits: Fields;
  answers: Fields;
  rationale: string | null;
  by: string[];
  condition: string | null;
  candidate: number | string | null;
  /** All this in sentences for the model. */
  message: string;
  url: string;
  state: unknown;
  /** It has been resumed before, so the action may have been taken. */
  repeat: boolean;
  stage: string | null;
  stages: Schemas["Stage"][];
  /** While it is pending: what a reviewer waits to be told. */
  question: Question | null;
  /** The reviewers' files, for `download`. */
  attachments: string[];
}

/** How a handoff ended, or that it has not. Only an accepted one has a payload, edits included. */
export type Decision<Payload = Fields> = Outcome &
  ({ accepted: true; payload: Payload } | { accepted: false; payload: null });

interface Answer {
  id: string | null;
  verdict: Schemas["ToolCheck"]["verdict"];
  /** The gate's, such as `blocked`, `earned` or `granted`. */
  code: string;
  /** Whose standing approval allowed it. */
  grantedBy: string | null;
  /** The reason, for the model. */
  message: string;
  /** What the model should read beside the result of an allowed call. Often empty. */
  note: string;
  /** A person did the work in the tool's place: nothing runs, and `message` is the result. */
  answered: boolean;
  warnings: string[];
  handoff: string | null;
  decision: Decision | null;
}

/** The gate's answer to a tool call. Only an allowed one has arguments to run the tool with. */
export type Verdict<Arguments = Fields> = Answer &
  ({ allowed: true; arguments: Arguments } | { allowed: false; arguments: null });

export const REPEAT = "This approval has been given out before, so do not act on it a second time.";
const NO_DECISION = {
  pending:
    "No person has decided yet, so do not go ahead. The request is still in their queue, and the" +
    " same request made again waits for the same decision.",
  expired:
    "Nobody decided in time and the request expired. That is not an approval, so do not go ahead.",
  cancelled: "The request was cancelled before anyone decided, so do not go ahead.",
};

/** From an answer of /resume. `typed` turns the approved payload into the caller's types. */
export function readDecision<Payload = Fields>(
  handoff: Handoff & { repeat?: boolean },
  typed: (payload: Fields) => unknown = natural,
): Decision<Payload> {
  const { decision, resume, repeat = false } = handoff;
  const payload = handoff.status === "accepted" ? resume?.payload : undefined;
  return {
    ...(payload
      ? { accepted: true, payload: typed(payload) as Payload }
      : { accepted: false, payload: null }),
    id: handoff.id,
    status: handoff.status,
    outcome: decision?.outcome ?? null,
    branch: resume?.branch ?? null,
    edits: natural(decision?.edits ?? {}),
    answers: natural(decision?.answers ?? {}),
    rationale: decision?.rationale ?? null,
    by: decision?.by ?? [],
    condition: decision?.condition ?? null,
    candidate: decision?.candidate ?? null,
    message: [...sentences(handoff), ...(repeat ? [REPEAT] : [])].join(" "),
    url: handoff.url,
    state: natural(resume?.state ?? null),
    repeat,
    stage: handoff.stage,
    stages: handoff.stages,
    question: handoff.question,
    attachments: decision?.attachments ?? [],
  };
}

function* sentences({ status, decision, resume }: Handoff): Generator<string> {
  if (status !== "accepted" && status !== "rejected") yield NO_DECISION[status];
  else if (decision?.outcome === "needs-info") {
    yield `A person needs more before they can decide: ${readable(decision.rationale)}.`;
    yield "Do not go ahead. Find that out, then ask again.";
  } else if (status === "rejected" || !decision) {
    yield `A person rejected this: ${readable(decision?.rationale ?? null)}.`;
    yield "Do not go ahead, and do not send the same request again.";
  } else {
    yield* acceptance(decision);
    const branch = resume?.branch;
    if (branch && !branch.startsWith("tool:")) yield `The branch to take is '${branch}'.`;
  }
}

function* acceptance(decision: Schemas["Decision"]): Generator<string> {
  const { outcome, decision_origin: origin, edits, answers, rationale } = decision;
  if (origin === "fallback") {
    yield `Nobody decided in time, so the workflow's fallback '${outcome}' applies.`;
  } else if (origin === "earned") {
    yield "This agent has earned spot checks, so this was accepted with no review.";
  } else if (outcome === "approve") yield "A person approved this.";
  else yield `A person chose the outcome '${outcome}'.`;
  if (Object.keys(edits).length) {
    yield `They changed these values on purpose: ${readable(edits)}.`;
    yield "Theirs replace yours, so do not try your original values again.";
  }
  if (Object.keys(answers).length) yield `Their answers: ${readable(answers)}.`;
  for (const pick of ["condition", "candidate"] as const) {
    if (decision[pick] !== null) yield `They picked the ${pick} ${readable(decision[pick])}.`;
  }
  if (rationale) yield `Their note: ${readable(rationale)}.`;
}
