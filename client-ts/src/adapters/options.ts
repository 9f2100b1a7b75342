import { Handrail } from "../client.ts";
import type { Gate, GateOptions } from "./gate.ts";

export type AdapterOptions = GateOptions & {
  /** Default: a client that is set up by the environment. */
  handrail?: Handrail | undefined;
};

const DEFAULT_CLIENT = new Handrail();

export function gateOf({ handrail = DEFAULT_CLIENT, ...options }: AdapterOptions): Gate {
  return handrail.gate(options);
}
