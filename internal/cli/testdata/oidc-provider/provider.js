// A real OpenID provider on loopback, for tests. It prints its issuer's URL, signs in whoever types
// a name, and forgets a person on DELETE /people/NAME. With --no-revocation it has no such endpoint.
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

// So short a life makes every command and every page renew its token.
const tokenSeconds = 25;
const api = "https://remit.example";

/** @type {Set<string>} */
const removed = new Set();

/** @type {import("oidc-provider").FindAccount} */
function findAccount(_context, name) {
  if (removed.has(name)) {
    return undefined;
  }
  const claims = { sub: name, email: `${name}@example.com`, email_verified: true, groups: ["finance"], tenant: 65 };
  return { accountId: name, claims: () => claims };
}

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;

const provider = new Provider(issuer, {
  clients: [
    {
      client_id: "remit",
      application_type: "native",
      token_endpoint_auth_method: "none",
      grant_types: ["authorization_code", "refresh_token", "urn:ietf:params:oauth:grant-type:device_code"],
      redirect_uris: ["http://127.0.0.1/callback", "http://127.0.0.1/signin/callback"],
    },
    { client_id: "robot", client_secret: "robot-secret", grant_types: ["client_credentials"], response_types: [] },
  ],
  findAccount,
  claims: { email: ["email", "email_verified"], groups: ["groups"], profile: ["tenant"] },
  // By default these claims are only at the userinfo endpoint.
  conformIdTokenClaims: false,
  ttl: { IdToken: tokenSeconds },
  features: {
    clientCredentials: { enabled: true },
    deviceFlow: { enabled: true },
    revocation: { enabled: !process.argv.includes("--no-revocation") },
    resourceIndicators: { getResourceServerInfo: () => ({ scope: "", audience: api, accessTokenFormat: "jwt" }) },
  },
});

const serveProvider = provider.callback();
server.on("request", (request, response) => {
  if (request.method === "DELETE") {
    removed.add(request.url.replace("/people/", ""));
    response.end();
    return;
  }
  serveProvider(request, response);
});
console.log(`issuer ${issuer} is ready`);
