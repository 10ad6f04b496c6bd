// A real OpenID provider on loopback, for MCP clients. It prints its issuer's URL, lets any client
// register, signs in whoever types a name, and makes each access token a JWT for the resource asked for.
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;

const provider = new Provider(issuer, {
  clients: [{ client_id: "robot", client_secret: "robot-secret", grant_types: ["client_credentials"], response_types: [] }],
  scopes: ["openid", "offline_access", "remit"],
  issueRefreshToken: (_context, client) => client.grantTypeAllowed("refresh_token"),
  features: {
    clientCredentials: { enabled: true },
    registration: { enabled: true },
    resourceIndicators: { getResourceServerInfo: (_context, resource) => ({ scope: "remit", audience: resource, accessTokenFormat: "jwt" }) },
  },
});

server.on("request", provider.callback());
console.log(`issuer ${issuer} is ready`);
