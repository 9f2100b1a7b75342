/** A client's settings, and the run and the role that a request belongs to. */
import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import type { Fields } from "./json.ts";
import { forApi } from "./options.ts";
import { type Connection, type Limits, Session } from "./session.ts";

export interface Settings extends Connection {
  /** Default: HANDRAIL_ROLE, or else the key's one role or the spec's `default_role`. */
  role?: string | undefined;
  /** Default: HANDRAIL_RUN_ID, or else one made up for this client. */
  runId?: string | undefined;
}

export const currentRun = new AsyncLocalStorage<string>();

interface Framework {
  /** Its name for the work that is running now. */
  runId(): string | undefined;
  /** Throws where it could save an approval that the program is given, and act on it again. */
  requireNoReplay(): void;
}
/** Adapters add to these. */
export const frameworks: Framework[] = [];

export function requireNoReplay(): void {
  for (const framework of frameworks) framework.requireNoReplay();
}

export class Scope {
  readonly #settings: Settings;
  readonly #ownRunId = `run-${randomUUID()}`;

  constructor(settings: Settings) {
    this.#settings = { ...settings };
  }

  session(limits?: Limits): Session {
    return new Session(this.#settings, limits);
  }

  /** The options under the API's names, with the run and the role filled in. */
  fields(options: object, fallbackRunId?: string): Fields {
    const { role, run_id, ...others } = forApi(options);
    const named = run_id || currentRun.getStore() || this.#settings.runId;
    const fallback = fallbackRunId || frameworks.map((each) => each.runId()).find(Boolean);
    return {
      ...others,
      run_id: String(named || process.env.HANDRAIL_RUN_ID || fallback || this.#ownRunId),
      role: role || this.#settings.role || process.env.HANDRAIL_ROLE || undefined,
    };
  }
}
