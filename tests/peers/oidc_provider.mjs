// oidc-provider on loopback, with its own forms for signing in and for consent. oidc_peers.py starts it:
//
//   node oidc_provider.mjs MODULE PORT ISSUER CLIENTS

import { argv } from "node:process";

const [module, port, issuer, clients] = argv.slice(2);
const { default: Provider } = await import(module);

const provider = new Provider(issuer, {
  clients: JSON.parse(clients),
  scopes: ["openid", "offline_access", "ledger"],
  // A refresh token that is used twice then revokes its successor.
  rotateRefreshToken: true,
  clockTolerance: 0,
  features: {
    clientCredentials: { enabled: true },
    introspection: { enabled: true, allowedPolicy: () => true },
    registration: { enabled: true },
    resourceIndicators: {
      enabled: true,
      useGrantedResource: () => true,
      /** @type {(context: unknown, resource: string) => object} */
      getResourceServerInfo: (_, resource) => ({
        scope: "ledger",
        audience: resource,
        accessTokenFormat: resource.startsWith("urn:") ? "jwt" : "opaque",
      }),
    },
  },
  ttl: { AccessToken: tokenSeconds, ClientCredentials: tokenSeconds },
});
provider.listen(Number(port), "127.0.0.1");

/** @param {{ get(header: string): string }} request */
function tokenSeconds(request) {
  return Number(request.get("x-token-seconds"));
}
