// A real OAuth2 issuer on loopback, for tests of services that sign in with client credentials.
// Its argument is a JSON list of clients. It prints its URL, and can inspect and revoke its tokens.
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

// Short enough for a test to wait out.
const tokenSeconds = 5;

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;

const provider = new Provider(issuer, {
  clients: JSON.parse(process.argv[2]),
  clientDefaults: { grant_types: ["client_credentials"], response_types: [], id_token_signed_response_alg: "RS256", token_endpoint_auth_method: "client_secret_basic" },
  scopes: ["orders"],
  ttl: { ClientCredentials: tokenSeconds },
  features: {
    clientCredentials: { enabled: true },
    devInteractions: { enabled: false },
    introspection: { enabled: true, allowedPolicy: () => true },
    revocation: { enabled: true, allowedPolicy: () => true },
  },
});

server.on("request", provider.callback());
console.log(`issuer ${issuer} is ready`);
