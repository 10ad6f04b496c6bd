// The client of the TypeScript SDK 1.x, with its default settings.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { obey } from "./orders.js";

await obey(async ({ url, token, command, args, env }) => {
  const transport: Transport = url
    ? new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } })
    : new StdioClientTransport({ command, args, env });

  // This client tells only its transport which revision was agreed.
  let revision: string | undefined;
  const tellTransport = transport.setProtocolVersion?.bind(transport);
  transport.setProtocolVersion = (agreed) => {
    revision = agreed;
    tellTransport?.(agreed);
  };

  const client = new Client({ name: "test", version: "1" });
  await client.connect(transport);
  return {
    revision,
    listTools: async () => (await client.listTools()).tools,
    callTool: (call, onprogress) => client.callTool(call, undefined, { onprogress }),
    close: () => client.close(),
  };
});
