// An MCP host on the TypeScript SDK. Each line of stdin is [method, params], and gets one line back.
// Its arguments are the node_modules folder, and then a URL or a command.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const [modules, target, ...args] = process.argv.slice(2);
const sdk = (path) => createRequire(`${modules}/`)(`@modelcontextprotocol/sdk/${path}.js`);
const { Client } = sdk("client/index");
const { StdioClientTransport } = sdk("client/stdio");
const { StreamableHTTPClientTransport } = sdk("client/streamableHttp");
const { ToolListChangedNotificationSchema } = sdk("types");

const client = new Client({ name: "host", version: "1" });
let changes = 0;
client.setNotificationHandler(ToolListChangedNotificationSchema, () => void (changes += 1));
const headers = { Authorization: `Bearer ${process.env.HANDRAIL_MCP_TOKEN}` };
await client.connect(
  target.startsWith("http")
    ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers } })
    : new StdioClientTransport({ command: target, args, env: process.env }),
);

const methods = {
  changes: () => ({ changes, announced: client.getServerCapabilities().tools.listChanged }),
  list: () => client.listTools(),
  read: (params) => client.readResource(params),
  call: async (params) => {
    const progress = [];
    const onprogress = (step) => progress.push(step.progress);
    return { ...(await client.callTool(params, undefined, { onprogress })), progress };
  },
};
for await (const line of createInterface({ input: process.stdin })) {
  const [method, params] = JSON.parse(line);
  try {
    console.log(JSON.stringify(await methods[method](params)));
  } catch (error) {
    console.log(JSON.stringify({ error: error.message }));
  }
}
await client.close();
