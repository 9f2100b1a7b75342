/** Talking to Handrail: retries under one idempotency key, and long polls. */
import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { HandrailError, messageOf, Refused, Unreachable, warn } from "./errors.ts";
import { type Fields, isFields, parse, stringify } from "./json.ts";
import type { Schemas } from "./results.ts";

const LONGEST_WAIT_MS = 30_000; // under the idle timeout of most proxies
// Even past the deadline: a resume that is cut short could take an approval and lose it.
const SLOWEST_ANSWER_MS = 20_000;
const LONGEST_PAUSE_MS = 5_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const PATIENCE_MS = 60_000;

export interface Connection {
  /** Default: HANDRAIL_URL. */
  url?: string | undefined;
  /** Default: HANDRAIL_KEY. */
  key?: string | undefined;
  /** How long a request is retried before `Unreachable`. Default: a minute. */
  patienceMs?: number | undefined;
  /** In place of the global one, for a proxy or a private certificate authority. */
  fetch?: typeof fetch | undefined;
}

export interface Limits {
  /** Gives up waiting for people. The answer is then `pending`, and an equal request rejoins it. */
  timeoutMs?: number | undefined;
  /** Stops at once, by throwing the signal's reason. The handoff stays in the queue. */
  signal?: AbortSignal | undefined;
}

interface Request {
  method: "GET" | "POST";
  path: string;
  body?: Fields | FormData;
  key?: string | undefined;
  query?: Record<string, string>;
  /** How long the server may hold it. */
  waitMs?: number;
}

/** Status 0 is no answer at all, with the cause as its body. */
interface Reply {
  status: number;
  body: Buffer;
  retryAfterMs: number;
}

/** The requests of one operation, which share its deadline. */
export class Session {
  readonly #connection: Connection;
  readonly #deadline: number;
  readonly #signal: AbortSignal | undefined;

  constructor(connection: Connection, { timeoutMs = Infinity, signal }: Limits = {}) {
    for (const [name, value] of Object.entries({ timeoutMs, patienceMs: connection.patienceMs })) {
      if (value !== undefined && !(typeof value === "number" && value >= 0)) {
        throw new TypeError(`${name} is a number of milliseconds, and not ${value}.`);
      }
    }
    this.#connection = connection;
    this.#deadline = performance.now() + timeoutMs;
    this.#signal = signal;
  }

  get leftMs(): number {
    return Math.max(this.#deadline - performance.now(), 0);
  }

  /** For what must be sent even after the deadline or an abort. */
  detached(patienceMs = this.#connection.patienceMs): Session {
    return new Session({ ...this.#connection, patienceMs });
  }

  /** For a request that is part of a wait: an outage ends it no sooner than it would end the wait. */
  patient(): Session {
    const patienceMs = Math.max(this.#connection.patienceMs ?? PATIENCE_MS, this.leftMs);
    return new Session({ ...this.#connection, patienceMs }, { signal: this.#signal });
  }

  async get<T>(path: string, query: Record<string, string> = {}): Promise<T> {
    return read(await this.#reply({ method: "GET", path, query }));
  }

  /** Every try has the same idempotency key, so a lost answer makes no second record. */
  async post<T>(path: string, body: Fields | FormData, key: string = randomUUID()): Promise<T> {
    return read(await this.#reply({ method: "POST", path, body, key }));
  }

  async download(path: string): Promise<Uint8Array> {
    const reply = await this.#reply({ method: "GET", path });
    if (reply.status !== 200) throw refusal(reply);
    return reply.body;
  }

  /**
   * Waits while the answer is pending. Only the deadline ends that: an outage does not.
   * With an idempotency key it posts, and without one it reads.
   */
  async poll<T>(
    path: string,
    isPending: (answer: T) => boolean,
    key?: string,
    waitMs = LONGEST_WAIT_MS,
  ): Promise<T> {
    const request: Request = { method: key ? "POST" : "GET", path, key, waitMs };
    while (true) {
      const started = performance.now();
      const answer = read<T>(await this.#reply(request));
      if (!isPending(answer) || !this.leftMs) return answer;
      // A server that is stopping holds no request.
      if (performance.now() - started < 100) await this.#pause(Math.min(250, this.leftMs));
    }
  }

  async #reply(request: Request): Promise<Reply> {
    const patience = request.waitMs ? Infinity : (this.#connection.patienceMs ?? PATIENCE_MS);
    const giveUp = Math.min(this.#deadline, performance.now() + patience);
    for (let tries = 0; ; tries++) {
      const reply = await this.#send(request);
      if (reply.status > 0 && reply.status < 500 && ![408, 429].includes(reply.status))
        return reply;
      const cause = reply.status
        ? `${reply.status} ${documentOf(reply)?.detail ?? ""}`
        : reply.body;
      const [trouble, left] = [String(cause).trim(), giveUp - performance.now()];
      if (left <= 0) throw new Unreachable(`Handrail is not answering: ${trouble}`);
      if (!tries) warn(`Handrail is not answering (${trouble}). Trying again.`);
      // The jitter keeps waiting agents from all coming back at once after a restart.
      const backoff = Math.max(reply.retryAfterMs, Math.min(100 * 2 ** tries, LONGEST_PAUSE_MS));
      await this.#pause(Math.min(backoff * (1 + Math.random() / 2), left, LONGEST_TIMER_MS));
    }
  }

  async #send({ method, path, body, key, query, waitMs = 0 }: Request): Promise<Reply> {
    this.#signal?.throwIfAborted();
    const { root, headers } = address(this.#connection);
    if (key && /[^ -~]/.test(key)) {
      throw new TypeError("A key goes in an HTTP header, so write it in printable ASCII.");
    }
    if (key) headers.set("Idempotency-Key", key);
    if (isFields(body)) headers.set("Content-Type", "application/json");
    const content = isFields(body) ? stringify(body) : (body ?? null);
    const url = new URL(root + path);
    const wait = Math.min(waitMs, this.leftMs);
    const terms = { ...query, ...(wait > 0 && { wait: (wait / 1000).toFixed(3) }) };
    url.search = new URLSearchParams(terms).toString();

    const ending = new AbortController();
    const end = () => ending.abort(new Error("no answer in time"));
    const timer = setTimeout(end, wait + SLOWEST_ANSWER_MS);
    this.#signal?.addEventListener("abort", end);
    try {
      const send = this.#connection.fetch ?? fetch;
      const options = { method, headers, body: content, signal: ending.signal };
      const response = await send(url, { ...options, redirect: "manual" });
      const retryAfterMs = 1000 * (Number(response.headers.get("Retry-After")) || 0);
      return {
        status: response.status,
        body: Buffer.from(await response.arrayBuffer()),
        retryAfterMs,
      };
    } catch (error) {
      this.#signal?.throwIfAborted();
      const cause = messageOf((error as Error).cause ?? error) || messageOf(error);
      return { status: 0, body: Buffer.from(cause), retryAfterMs: 0 };
    } finally {
      clearTimeout(timer);
      this.#signal?.removeEventListener("abort", end);
    }
  }

  async #pause(ms: number): Promise<void> {
    await delay(ms, undefined, { signal: this.#signal }).catch(() =>
      this.#signal?.throwIfAborted(),
    );
  }
}

/** Makes a name, which a model may have written, stay one part of a path. */
export function segment(name: string): string {
  if (/^\.{0,2}$/.test(name)) throw new HandrailError(`'${name}' is not an id.`);
  return encodeURIComponent(name);
}

/** Read for each request, so that a client made at import follows a key that is set later. */
function address(connection: Connection): { root: string; headers: Headers } {
  const url = (connection.url || process.env.HANDRAIL_URL || "").trim();
  const key = (connection.key || process.env.HANDRAIL_KEY || "").trim();
  if (!/^https?:\/\/[^@?#]+$/i.test(url) || !URL.canParse(url)) {
    throw new HandrailError("Set HANDRAIL_URL to Handrail's address, with http:// or https://.");
  }
  if (!/^[!-~]+$/.test(key)) {
    throw new HandrailError(
      "Set HANDRAIL_KEY to the first line that `handrail agent add` printed.",
    );
  }
  const root = `${url.replace(/(\/api\/v1)?\/*$/, "")}/api/v1`;
  return { root, headers: new Headers({ Authorization: `Bearer ${key}` }) };
}

function documentOf(reply: Reply): Fields | undefined {
  try {
    const document = parse(reply.body.toString());
    return isFields(document) ? document : undefined;
  } catch {
    return undefined;
  }
}

function read<T>(reply: Reply): T {
  const document = reply.status === 204 ? {} : documentOf(reply);
  if (document && reply.status >= 200 && reply.status < 300) return document as T;
  throw refusal(reply);
}

function refusal(reply: Reply): Refused {
  const problem = documentOf(reply) as Partial<Schemas["Problem"]> | undefined;
  if (problem?.code && problem.detail) {
    return new Refused(reply.status, problem.code, problem.detail, problem.errors);
  }
  const detail = "This answer is not from Handrail's API. Check HANDRAIL_URL and any proxy.";
  return new Refused(reply.status, "not_handrail", detail);
}
