// The MCP SDK's own client, unchanged: over HTTP, or over stdio to the command in the arguments.
// It gives no idempotency key and makes its call twice, as a client does after a broken stream.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const { REMIT_URL = "http://127.0.0.1:7401", REMIT_ADDR = "127.0.0.1:7400", REMIT_TOKEN = "" } = process.env;
const [command, ...args] = process.argv.slice(2);

const client = new Client({ name: "example", version: "1" });
await client.connect(
  command
    ? new StdioClientTransport({ command, args, env: { REMIT_ADDR, REMIT_TOKEN } })
    : new StreamableHTTPClientTransport(new URL("/mcp", REMIT_URL), { requestInit: { headers: { Authorization: `Bearer ${REMIT_TOKEN}` } } }),
);

const { tools } = await client.listTools();
console.log("tools:", ...tools.map((tool) => tool.name));

for (let i = 0; i < 2; i++) {
  const result = await client.callTool({
    name: "payment_send",
    arguments: { invoice: "1042", from: "ops", to: "acme", cents: 4200, purpose: "invoices" },
  });
  console.log(JSON.stringify(result.structuredContent));
}
await client.close();
