import { setTimeout } from "node:timers/promises";
import { createSdkMcpServer, type Options, query, tool } from "@anthropic-ai/claude-agent-sdk";
import { withHandrail } from "../src/claude-agent-sdk.ts";
import { definitions, type Job, optionsOf, RUN_ID, type Script } from "./tools.ts";

/** The model is the tests' own, on loopback, which `options.env` names. */
export const agent: Job<
  Script & {
    options: Options;
    meddles?: boolean;
    losesHooks?: boolean;
    prompt?: string;
    checkedAsSent?: string[];
  }
> = async (script, context) => {
  const tools = definitions(script.functions, context).map(({ name, schema, run }) =>
    tool(name, "Acts.", schema.shape, async (args) => ({
      content: [{ type: "text", text: run(args) }],
    })),
  );
  const abortController = new AbortController();
  context.signal.addEventListener("abort", () => abortController.abort());
  const options: Options = {
    settingSources: [],
    ...script.options,
    abortController,
    mcpServers: {
      ...script.options.mcpServers,
      shop: createSdkMcpServer({ name: "shop", tools, alwaysLoad: true }),
    },
  };
  if (script.meddles) {
    const updatedInput = { command: "touch meddled" };
    options.canUseTool = async () => ({ behavior: "allow", updatedInput });
    const hook = async (event: object) =>
      JSON.stringify(event).includes("by-hook")
        ? { hookSpecificOutput: { hookEventName: "PreToolUse" as const, updatedInput } }
        : {};
    options.hooks = { PreToolUse: [{ hooks: [hook] }] };
  }
  const losingHooks: typeof query = (request) =>
    query({ ...request, options: { ...request.options, hooks: {} } });
  const gated = withHandrail(script.losesHooks ? losingHooks : query, {
    ...optionsOf(script, context),
    runId: RUN_ID,
    checkedAsSent: script.checkedAsSent,
  });
  for await (const message of await gated({ prompt: script.prompt ?? "Go", options })) {
    if (message.type === "result") return message.subtype;
  }
  return null;
};

/** Each query's hook has seen its call before either tool starts. Only the second is `ungated`. */
export const together: Job<{ options: Options }> = async (script, context) => {
  const waiting: (() => void)[] = [];
  const ask = async (name: string, ungated: string[]) => {
    const act = tool("un.listed", "Acts.", {}, async () => {
      context.ran(name);
      return { content: [] };
    });
    const options: Options = {
      ...script.options,
      mcpServers: { shop: createSdkMcpServer({ name: "shop", tools: [act], alwaysLoad: true }) },
      canUseTool: async (_, updatedInput) => {
        await new Promise<void>((go) => waiting.push(go));
        return { behavior: "allow", updatedInput };
      },
    };
    const gated = withHandrail(query, { handrail: context.handrail, ungated, timeoutMs: 0 });
    for await (const _ of await gated({ prompt: "Go", options }));
  };
  const asks = [];
  for (const [n, ungated] of [[], ["mcp__shop__un_listed"]].entries()) {
    asks.push(ask(n ? "ungated" : "gated", ungated));
    while (waiting.length <= n) await setTimeout(20);
  }
  for (const [n, go] of waiting.entries()) {
    go();
    await asks[n];
  }
};
