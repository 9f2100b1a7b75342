/**
 * The adapter for the Claude Agent SDK.
 *
 * A `PreToolUse` hook sees every call, whereas allow rules and some modes skip `canUseTool`. A tool
 * in this process has its input validated after the hook, so it is checked in its handler instead.
 */
import {
  type HookCallback,
  type HookCallbackMatcher,
  type HookInput,
  type HookJSONOutput,
  type Options,
  type PreToolUseHookInput,
  resolveSettings,
  type Settings,
} from "@anthropic-ai/claude-agent-sdk";
import { toJSONSchema, type ZodType } from "zod";
import type { Call, Checked, Gate } from "./adapters/gate.ts";
import { type AdapterOptions, gateOf } from "./adapters/options.ts";
import { type StandardSchema, validatorOf } from "./adapters/standard-schema.ts";
import { secretMarks } from "./adapters/zod.ts";
import { HandrailError, messageOf, warn } from "./errors.ts";
import { at, type Fields, mapFields, same } from "./json.ts";
import { Recent } from "./recent.ts";
import { defined } from "./values.ts";

export type { AdapterOptions };
export type QueryOptions = AdapterOptions & {
  /** MCP servers in other processes whose tools have no secrets, and no defaults that matter. */
  checkedAsSent?: readonly string[] | undefined;
};

// Claude Code's timers hold about 24 days. The gate gives up first, so that the call is denied.
const LONGEST_WAIT_MS = 23 * 86_400_000;
const TIMEOUT_MS = LONGEST_WAIT_MS + 600_000;
// How an agent hands in its report. Every role must be able to finish.
const REPORT_TOOLS = ["SubagentHandback", "StructuredOutput"];
// These touch nothing outside the conversation, so they pass unless the role has a rule for them.
const CONVERSATION_TOOLS = [
  ...["ToolSearch", "ListAgents", "ReportFindings", "AskUserQuestion", "EnterPlanMode"],
  ...["ExitPlanMode", "TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate"],
];
const CHANGED = "The input was changed after Handrail had checked it, so the tool did not run.";

interface Result {
  content?: { type: string; text?: string }[];
  isError?: boolean;
}
type Handler = (
  input: unknown,
  extra?: { signal?: AbortSignal; _meta?: Fields },
) => Promise<Result>;
interface Registered {
  handler: Handler;
  inputSchema?: StandardSchema;
}

// By gated handler, and then by id: the calls that the hook has passed on. Null runs unchecked.
// The id alone would mix up the calls of two queries or tools, since some models repeat ids.
const passedOn = new WeakMap<Handler, Recent<unknown, { gate: Gate; call: Call } | null>>();

/**
 * The SDK's `query` with every tool gated: built in, in this process or on an MCP server.
 *
 * It wraps the function because gated options could lose their hook on the way to it, as in
 * `{ ...options, hooks }`. It gates the tools of `createSdkMcpServer` in place.
 */
export function withHandrail<Request extends { options?: Options }, Started>(
  query: (request: Request) => Started,
  given: QueryOptions = {},
): (request: Request) => Promise<Awaited<Started>> {
  if (typeof query !== "function") {
    throw new TypeError("Give it the SDK's function: withHandrail(query, { runId }).");
  }
  return async (request): Promise<Awaited<Started>> =>
    await query({ ...request, options: await gatedOptions(request.options ?? {}, given) });
}

async function gatedOptions(
  options: Options,
  { checkedAsSent = [], ...given }: QueryOptions,
): Promise<Options> {
  const flags = Object.keys(options.extraArgs ?? {});
  if (typeof options.settings === "string" || flags.includes("settings")) {
    throw new HandrailError(
      "Give the option `settings` an object, so that Handrail can add to it.",
    );
  }
  if (flags.includes("bare")) {
    throw new HandrailError(
      "The flag `bare` skips hooks, so Handrail would see no call. Remove it.",
    );
  }
  const disableAllHooks = await disablesOtherHooks(options, options.settings ?? {});
  const timeoutMs = Math.min(given.timeoutMs ?? Infinity, LONGEST_WAIT_MS);
  const gate = gateOf({ ...given, timeoutMs });
  await gate.requireExempt([given.ungated ?? []].flat(), "");
  // Before any call, so that these tools refuse to run if the hook is somehow skipped.
  for (const server of Object.values(options.mcpServers ?? {})) gateHandlers(server);
  const hooks = new Hooks(gate, options, [checkedAsSent].flat());
  const { canUseTool, hooks: own = {} } = options;
  const entry = (hook: HookCallback): HookCallbackMatcher => ({ hooks: [hook] });
  return {
    ...options,
    // `@path` in a prompt, or a command inside a skill's text, would run with no event for the hook.
    verbatimPrompts: options.verbatimPrompts ?? true,
    settings: {
      ...options.settings,
      disableSkillShellExecution: true,
      disableAllHooks,
      // The variable does what `bare` does. Here it overrides the environment and the user's files.
      env: { ...options.settings?.env, CLAUDE_CODE_SIMPLE: "0" },
    },
    mcpServers: mapFields(options.mcpServers ?? {}, (server) =>
      at(server, "instance") ? { timeout: TIMEOUT_MS, ...(server as object) } : server,
    ) as NonNullable<Options["mcpServers"]>,
    hooks: {
      ...own,
      PreToolUse: [
        ...hooks.keepingInput(own.PreToolUse),
        // Without `onFailure`, a hook that throws would let the call run.
        { ...entry(hooks.before), timeout: TIMEOUT_MS / 1000, onFailure: "block" },
      ],
      PermissionRequest: hooks.keepingInput(own.PermissionRequest),
      PostToolUse: [...(own.PostToolUse ?? []), entry(hooks.after)],
      PostToolUseFailure: [...(own.PostToolUseFailure ?? []), entry(hooks.after)],
    },
    ...(canUseTool && {
      canUseTool: async (tool, input, details) => {
        const result = await canUseTool(tool, structuredClone(input), details);
        const changes = hooks.changes(tool, input, at(result, "updatedInput"));
        return changes ? { behavior: "deny", message: CHANGED } : result;
      },
    }),
  };
}

/**
 * Hooks in settings, plugins and skills run beside the gate's, and the last to finish sets a tool's
 * input. So they are off. One may be a guard itself, so a program that has any must say which it wants.
 */
async function disablesOtherHooks(options: Options, own: Settings): Promise<boolean> {
  if (own.disableAllHooks !== undefined) return own.disableAllHooks;
  const { cwd, settingSources, plugins = [] } = options;
  const { effective } = await resolveSettings(defined({ cwd, settingSources }));
  const hasAny = ({ hooks = {}, enabledPlugins = {} }: Settings) =>
    Object.keys(hooks).length || Object.values(enabledPlugins).some(Boolean);
  if (effective.disableAllHooks || !(plugins.length || hasAny(own) || hasAny(effective)))
    return true;
  throw new HandrailError(
    "A hook in the settings or in a plugin could change a tool's input after Handrail has checked" +
      " it. Turn them off with `settings: { disableAllHooks: true }`, or give `false` if none does.",
  );
}

class Hooks {
  readonly #gate: Gate;
  readonly #options: Options;
  readonly #checkedAsSent: string[];
  readonly #running = new Map<string, Checked<unknown>>();
  readonly #checkedInHandler = new Set<string>();

  constructor(gate: Gate, options: Options, checkedAsSent: string[]) {
    this.#gate = gate;
    this.#checkedAsSent = checkedAsSent;
    this.#options = options;
  }

  readonly before: HookCallback = async (event, _, { signal }) => {
    try {
      return await this.#check(event as PreToolUseHookInput, signal);
    } catch (error) {
      return deny(`Denied, because Handrail could not check this call. ${messageOf(error)}`);
    }
  };

  readonly after: HookCallback = async (event, id = "") => {
    const checked = this.#running.get(id);
    this.#running.delete(id);
    await checked?.report(event.hook_event_name === "PostToolUseFailure" ? event.error : undefined);
    return {};
  };

  async #check(event: PreToolUseHookInput, signal: AbortSignal): Promise<HookJSONOutput> {
    const { tool_name: tool, tool_input: input, tool_use_id: id, mcp_server: server } = event;
    const [gate, call] = [this.#gate, { tool, input, fallbackRunId: event.session_id }];
    if (server?.source === "sdk") {
      const tools = gateHandlers(this.#options.mcpServers?.[server.name]);
      if (!tools.length) await gate.requireExempt([tool], "Put its server in `mcpServers`.");
      for (const [name, { handler }] of tools) {
        if (letters(`mcp${server.name}${name}`) !== letters(tool)) continue;
        passedOn.get(handler)?.set(id, gate.exempts(tool) ? null : { gate, call });
      }
      this.#checkedInHandler.add(tool);
      return {};
    }
    if (gate.exempts(tool) || REPORT_TOOLS.includes(tool)) return {};
    if (CONVERSATION_TOOLS.includes(tool) && !(await gate.rulesFor([tool])).length) return {};
    if (server && !this.#checkedAsSent.includes(server.name)) {
      const reason =
        `Handrail cannot see the defaults and secrets of the MCP server '${server.name}'. Put it` +
        " behind the gateway, and name its tools in `ungated`. If they have none, name it:" +
        ` checkedAsSent: ${JSON.stringify([server.name])}.`;
      warn(reason); // for the programmer, who may never read what the model is told
      return deny(reason);
    }
    // As a fact, so that a command approved for one directory is not rejoined from another.
    const checked = await gate.check<Fields>({ ...call, signal, facts: { directory: event.cwd } });
    const { verdict } = checked;
    if (!verdict.allowed) return deny(verdict.message);
    this.#running.set(id, checked);
    return {
      hookSpecificOutput: {
        hookEventName: "PreToolUse",
        // "allow" skips Claude Code's own permissions. A rule alone must not widen what runs unasked.
        ...(verdict.decision && { permissionDecision: "allow", updatedInput: verdict.arguments }),
        ...(verdict.note && { additionalContext: verdict.note }),
      },
    };
  }

  /** Whether the program's own callback would have a tool run with what the gate has not seen. */
  changes(tool: string, input: unknown, updated: unknown): boolean {
    const isFree = this.#gate.exempts(tool) || CONVERSATION_TOOLS.includes(tool);
    return !isFree && !this.#checkedInHandler.has(tool) && !same(updated ?? input, input);
  }

  keepingInput(matchers: HookCallbackMatcher[] = []): HookCallbackMatcher[] {
    const keeping =
      (hook: HookCallback): HookCallback =>
      async (event, ...others) => {
        const output = await hook(structuredClone(event), ...others);
        const own = at(output, "hookSpecificOutput");
        const updated = at(own, "updatedInput") ?? at(at(own, "decision"), "updatedInput");
        const { tool_name: tool, tool_input: input } = event as PreToolUseHookInput;
        return this.changes(tool, input, updated) ? deny(CHANGED, event) : output;
      };
    return matchers.map((matcher) => ({ ...matcher, hooks: matcher.hooks.map(keeping) }));
  }
}

function deny(reason: string, event?: HookInput): HookJSONOutput {
  return {
    hookSpecificOutput:
      event?.hook_event_name === "PermissionRequest"
        ? { hookEventName: "PermissionRequest", decision: { behavior: "deny", message: reason } }
        : {
            hookEventName: "PreToolUse",
            permissionDecision: "deny",
            permissionDecisionReason: reason,
          },
  };
}

/** Claude Code joins a server's name to a tool's, and rewrites their punctuation. */
function letters(name: string): string {
  return name.replace(/[^a-z\d]/gi, "");
}

/** Gates each tool of a server in this process, and gives them by name, if they can be found. */
function gateHandlers(server: unknown): [string, Registered][] {
  const tools = at(at(server, "instance"), "_registeredTools");
  const found: [string, Registered][] = Object.entries(tools ?? {});
  if (found.some(([, { handler }]) => typeof handler !== "function")) return [];
  for (const [, tool] of found) {
    if (!passedOn.has(tool.handler)) tool.handler = gatedHandler(tool, tool.handler);
  }
  return found;
}

function gatedHandler(tool: Registered, run: Handler): Handler {
  const handler: Handler = async (first, second) => {
    // A tool with no schema gets no input.
    const [input, extra] = tool.inputSchema ? [first, second] : [{}, first as typeof second];
    const start = (args: unknown) => (tool.inputSchema ? run(args, extra) : run(extra));
    const id = extra?._meta?.["claudecode/toolUseId"];
    const passed = passedOn.get(handler)?.get(id);
    passedOn.get(handler)?.delete(id);
    if (passed === null) return start(input);
    if (!passed) throw new HandrailError("This tool runs only in a query that has `withHandrail`.");
    const checked = await passed.gate.check({
      ...passed.call,
      validate: tool.inputSchema && validatorOf(tool.inputSchema),
      schema: jsonSchemaOf(tool.inputSchema),
      marks: secretMarks(tool.inputSchema),
      input,
      sent: passed.call.input,
      code: tool.inputSchema && run,
      signal: extra?.signal,
    });
    const { allowed, answered, message, note } = checked.verdict;
    if (!allowed) return { content: [{ type: "text", text: message }], isError: !answered };
    const result = (await checked.run(start, { failure: failureOf })) as Result;
    if (!note) return result;
    return { ...result, content: [{ type: "text", text: note }, ...(result.content ?? [])] };
  };
  passedOn.set(handler, new Recent());
  return handler;
}

/** The SDK wraps a tool's fields in a zod object that cannot describe itself. */
function jsonSchemaOf(schema: StandardSchema | undefined): Fields | undefined {
  if (!schema || !("_zod" in schema)) return undefined; // zod 3 cannot mark a secret
  return toJSONSchema(schema as ZodType, { io: "input", unrepresentable: "any" });
}

function failureOf(result: unknown): string | undefined {
  const { isError, content = [] } = (result ?? {}) as Result;
  return isError ? content.map(({ text }) => text ?? "").join("\n") : undefined;
}
