// server-everything listens on every interface and has no option for that. Load this with `node --import`.

import { Server } from "node:net";

const listen = Server.prototype.listen;

/**
 * @param {unknown[]} args a port, and then perhaps a host and a callback
 * @returns {Server}
 */
Server.prototype.listen = function (...args) {
  const callback = args.find((arg) => typeof arg === "function");
  return listen.call(this, { host: "127.0.0.1", port: Number(args[0]) }, callback);
};
