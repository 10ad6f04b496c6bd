// The client of the TypeScript SDK 2.x. With the argument "auto" it takes the newest revision that a server has.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { obey } from "./orders.js";

const mode = process.argv[2] === "auto" ? "auto" : "legacy";

await obey(async ({ url, token, command, args, env }) => {
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  await client.connect(
    url
      ? new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } })
      : new StdioClientTransport({ command, args, env }),
  );
  return {
    revision: client.getNegotiatedProtocolVersion(),
    listTools: async () => (await client.listTools()).tools,
    callTool: (call, onprogress) => client.callTool(call, { onprogress }),
    close: () => client.close(),
  };
});
