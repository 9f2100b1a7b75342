// Runs jobs for the tests in tests/typescript: one JSON line in, and lines with its id out.
import { createInterface } from "node:readline";
import { Handrail } from "../src/index.ts";
import type { Context, Job } from "./tools.ts";

const MODULES: Record<string, () => Promise<Record<string, unknown>>> = {
  client: () => import("./client.ts"),
  ai: () => import("./ai.ts"),
  langgraph: () => import("./langgraph.ts"),
  claude: () => import("./claude.ts"),
};

let stopping = new AbortController();
for await (const line of createInterface({ input: process.stdin })) {
  const { id, job, settings, given } = JSON.parse(line);
  const say = (news: object) => console.log(JSON.stringify({ id, ...news }));
  if (job === "stop") {
    stopping.abort();
    stopping = new AbortController();
    continue;
  }
  const [module, name] = job.split(".");
  const context: Context = {
    handrail: new Handrail(settings),
    signal: stopping.signal,
    ran: (...values) => say({ ran: values }),
  };
  MODULES[module]?.()
    .then((jobs) => (jobs[name] as Job<unknown>)(given, context))
    .then(
      (result) => say({ result: result ?? null }),
      (error) => say({ error: { name: error.name, message: error.message, stack: error.stack } }),
    );
}
process.exit();
