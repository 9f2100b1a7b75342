import {
  generateText,
  jsonSchema,
  stepCountIs,
  streamText,
  type Tool,
  ToolLoopAgent,
  tool,
} from "ai";
import { z } from "zod";
import { withHandrail } from "../src/ai.ts";
import { scripted } from "./model.ts";
import {
  BY_SCHEMA,
  type Context,
  definitions,
  type Job,
  optionsOf,
  RUN_ID,
  type Script,
} from "./tools.ts";

function toolsOf(script: Script, context: Context, streams = false): Record<string, Tool> {
  const tools = definitions([...script.functions, ...script.bare], context).map(
    ({ name, schema, run }) => {
      const stream = async function* (args: unknown) {
        yield "Starting";
        yield run(args);
      };
      // One with no `execute` is run by the program or the browser, where the gate is not.
      const isElsewhere = script.bare.includes(name) && !script.ungated?.includes(name);
      return [
        name,
        { inputSchema: schema, execute: isElsewhere ? undefined : streams ? stream : run },
      ];
    },
  );
  return Object.fromEntries(tools);
}

function settings(script: Script, context: Context, tools: Record<string, Tool>) {
  const { model, told } = scripted(script.calls);
  const options = { ...optionsOf(script, context), runId: RUN_ID };
  return { told, options, given: { model, tools, stopWhen: stepCountIs(2) } };
}

export const agent: Job<Script> = async (script, context) => {
  const { told, options, given } = settings(script, context, toolsOf(script, context));
  const gated = await withHandrail(given, options);
  if (!script.replay) await generateText({ ...gated, prompt: "Go" });
  else {
    // The SDK's own approval is a message, which a browser can send as often as it likes.
    const asking = { ...gated, toolApproval: () => "user-approval" as const };
    const first = await generateText({ ...asking, prompt: "Go" });
    const content = first.content
      .filter((part) => part.type === "tool-approval-request")
      .map(({ approvalId }) => ({
        type: "tool-approval-response" as const,
        approvalId,
        approved: true,
      }));
    const messages = [...first.responseMessages, { role: "tool" as const, content }];
    for (const _ of [1, 2]) await generateText({ ...asking, messages });
  }
  return told();
};

export const streaming: Job<Script> = async (script, context) => {
  const { told, options, given } = settings(script, context, toolsOf(script, context, true));
  await streamText(await withHandrail({ ...given, prompt: "Go" }, options)).consumeStream();
  return told();
};

/** Its tools come from `prepareCall`, and some of them have been gated before. */
export const prepared: Job<Script> = async (script, context) => {
  const { refund, ...later } = toolsOf(script, context);
  const { told, options, given } = settings(script, context, refund ? { refund } : {});
  const prepareCall = <Call extends { tools?: object }>(call: Call) => ({
    ...call,
    tools: { ...call.tools, ...later },
  });
  await new ToolLoopAgent(await withHandrail({ ...given, prepareCall }, options)).generate({
    prompt: "Go",
  });
  return told();
};

export const bySchema: Job<Script> = async (script, context) => {
  const execute = (args: unknown) => {
    context.ran(args);
    return { paid: true };
  };
  const renaming = z
    .object({ pin: z.string().meta({ format: "password" }) })
    .transform(({ pin }) => ({ code: pin }));
  const { told, options, given } = settings(script, context, {
    pay_by: tool({ inputSchema: jsonSchema(BY_SCHEMA), execute }),
    pay_renamed: tool({ inputSchema: renaming, execute }),
  });
  await generateText(await withHandrail({ ...given, prompt: "Go" }, options));
  return told();
};

/** The SDK refines its tool's input after the schema. */
export const refined: Job<Script> = async (script, context) => {
  const { told, options, given } = settings(script, context, toolsOf(script, context));
  const cap = (input: { amount: number }) => ({ ...input, amount: Math.min(input.amount, 2000) });
  const refining = { ...given, prompt: "Go", experimental_refineToolInput: { pay_cents: cap } };
  await generateText(await withHandrail(refining, options));
  return told();
};

/** Its tools are added to the settings that `withHandrail` gave. */
export const added: Job<Script & { how: string }> = async (script, context) => {
  const { options, given } = settings(script, context, {});
  const all = { ...(await withHandrail(given, options)), tools: toolsOf(script, context) };
  if (script.how === "agent") await new ToolLoopAgent(all).generate({ prompt: "Go" });
  else if (script.how === "generate") await generateText({ ...all, prompt: "Go" });
  else {
    for await (const part of streamText({ ...all, prompt: "Go", onError() {} }).stream) {
      if (part.type === "error") throw part.error;
    }
  }
};

/** As `added`, and the program has then replaced callbacks that `withHandrail` set. */
export const replaced: Job<Script & { callbacks: string[] }> = async (script, context) => {
  const { told, options, given } = settings(script, context, {});
  const own = Object.fromEntries(script.callbacks.map((name) => [name, () => undefined]));
  const gated = await withHandrail(given, options);
  await generateText({ ...gated, ...own, tools: toolsOf(script, context), prompt: "Go" });
  return told();
};
