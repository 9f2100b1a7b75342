// An MCP server whose one tool adds another. Its argument is the node_modules folder.
import { createRequire } from "node:module";

const sdk = (path) => createRequire(`${process.argv[2]}/`)(`@modelcontextprotocol/sdk/${path}.js`);
const server = new (sdk("server/mcp").McpServer)({ name: "growing", version: "1" });
const done = () => ({ content: [] });
server.registerTool("grow", {}, () => {
  server.registerTool("grown", {}, done);
  return done();
});
await server.connect(new (sdk("server/stdio").StdioServerTransport)());
