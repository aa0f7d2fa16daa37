// server-everything and the conformance suite listen on every interface and have no option for that. Load this with
// `node --import`.
//
// Giving `listen` a host would bind only after a look-up, and the suite reads its port at once. So this changes the
// address in the step that binds.

import { Server } from "node:net";

const bind = Server.prototype._listen2;
if (!bind) throw new Error("this version of Node cannot be kept to loopback");

/** @type {typeof bind} */
Server.prototype._listen2 = function (address, port, family, ...rest) {
  if (family === 4 || family === 6) bind.call(this, "127.0.0.1", port, 4, ...rest);
  else bind.call(this, address, port, family, ...rest);
};
