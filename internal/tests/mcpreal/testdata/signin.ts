// Signs in to the MCP server at a URL by an SDK's own OAuth flow, and makes a call before and after its token goes bad.
//
//   signin.js 1|2 person|robot URL CALL ISSUER
//
// For a person, it prints the page that a browser must open, and reads the address at which the browser ended.
import { createInterface } from "node:readline";
import * as sdk2 from "@modelcontextprotocol/client";
import { ClientCredentialsProvider } from "@modelcontextprotocol/sdk/client/auth-extensions.js";
import { type OAuthClientProvider, type OAuthDiscoveryState, UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { OAuthClientInformationMixed, OAuthTokens } from "@modelcontextprotocol/sdk/shared/auth.js";
import type { Call } from "./orders.js";

const [sdk, who, address, callText, expectedIssuer] = process.argv.slice(2);
const url = new URL(address);
const call = JSON.parse(callText) as Call;
const about = { name: "test", version: "1" };
// A robot names the issuer so that its secret goes nowhere else. It still has to find it through the server.
const robot = { clientId: "robot", clientSecret: "robot-secret", expectedIssuer };
const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();

/** A client that knows nothing of the provider: no address, no client id and no scope. */
class Person implements OAuthClientProvider {
  readonly redirectUrl = "http://127.0.0.1/callback";
  readonly clientMetadata = {
    application_type: "native",
    redirect_uris: [this.redirectUrl],
    grant_types: ["authorization_code", "refresh_token"],
    token_endpoint_auth_method: "none",
  };
  private client?: OAuthClientInformationMixed;
  private saved?: OAuthTokens;
  private discovered?: OAuthDiscoveryState;
  private verifier = "";

  clientInformation = () => this.client;
  saveClientInformation = (client: OAuthClientInformationMixed) => void (this.client = client);
  tokens = () => this.saved;
  saveTokens = (tokens: OAuthTokens) => void (this.saved = tokens);
  discoveryState = () => this.discovered;
  saveDiscoveryState = (state: OAuthDiscoveryState) => void (this.discovered = state);
  codeVerifier = () => this.verifier;
  saveCodeVerifier = (verifier: string) => void (this.verifier = verifier);
  redirectToAuthorization = (page: URL) => console.log(JSON.stringify({ page }));
}

/** Waits for the browser, if the error says that the client has sent it to the provider. */
async function callback(error: unknown): Promise<URLSearchParams> {
  if (!(error instanceof UnauthorizedError || error instanceof sdk2.UnauthorizedError)) {
    throw error;
  }
  const line = await lines.next();
  return new URL(JSON.parse(line.value) as string).searchParams;
}

async function signInWith1() {
  const authProvider = who === "robot" ? new ClientCredentialsProvider(robot) : new Person();
  const transport = new StreamableHTTPClientTransport(url, { authProvider });
  let client = new Client(about);
  try {
    await client.connect(transport);
  } catch (error) {
    await transport.finishAuth((await callback(error)).get("code") ?? "");
    client = new Client(about);
    await client.connect(new StreamableHTTPClientTransport(url, { authProvider }));
  }
  return { client, tokens: authProvider.tokens() };
}

async function signInWith2() {
  const authProvider = who === "robot" ? new sdk2.ClientCredentialsProvider(robot) : new Person();
  const options = { versionNegotiation: { mode: "auto" } } as const;
  const transport = new sdk2.StreamableHTTPClientTransport(url, { authProvider });
  let client = new sdk2.Client(about, options);
  try {
    await client.connect(transport);
  } catch (error) {
    await transport.finishAuth(await callback(error));
    client = new sdk2.Client(about, options);
    await client.connect(new sdk2.StreamableHTTPClientTransport(url, { authProvider }));
  }
  return { client, tokens: authProvider.tokens() };
}

const { client, tokens } = sdk === "1" ? await signInWith1() : await signInWith2();
if (tokens === undefined) {
  throw new Error("the client connected without a token");
}
console.log(JSON.stringify({ result: await client.callTool(call) }));
tokens.access_token = "no-longer-good";
console.log(JSON.stringify({ result: await client.callTool(call) }));
await client.close();
