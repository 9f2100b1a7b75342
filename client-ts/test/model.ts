import { convertArrayToReadableStream, MockLanguageModelV4 } from "ai/test";
import type { Script } from "./tools.ts";

/** Makes the calls, and then stops. `told` gives what it was told of each. */
export function scripted(calls: Script["calls"]) {
  const results = new Map<string, string>();
  const usage = {
    inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
    outputTokens: { total: 1, text: 1, reasoning: 0 },
  };
  const doGenerate = async ({ prompt }: Parameters<MockLanguageModelV4["doGenerate"]>[0]) => {
    const parts = prompt.flatMap((message) => (message.role === "tool" ? message.content : []));
    for (const part of parts) {
      if (part.type !== "tool-result" || !("value" in part.output)) continue;
      const { value } = part.output;
      results.set(part.toolCallId, typeof value === "string" ? value : JSON.stringify(value));
    }
    const content = (parts.length ? [] : calls).map(({ id, name, args }) => ({
      ...{ type: "tool-call" as const, toolCallId: id, toolName: name },
      input: JSON.stringify(args),
    }));
    const unified = parts.length ? ("stop" as const) : ("tool-calls" as const);
    return { content, finishReason: { unified, raw: undefined }, usage, warnings: [] };
  };
  const model = new MockLanguageModelV4({
    doGenerate,
    doStream: async (request) => {
      const { content, finishReason } = await doGenerate(request);
      const end = { type: "finish" as const, finishReason, usage };
      return { stream: convertArrayToReadableStream([...content, end]) };
    },
  });
  return { model, told: () => calls.map(({ id }) => results.get(id)) };
}
