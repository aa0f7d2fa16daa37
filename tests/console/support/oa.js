// The `oa dev` under test.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";

export const OPERATOR = "the-operator-token-of-the-console-tests";

/** With no environment, so that a developer's vendor keys add no providers. @param {string} data @param {string} listen */
export async function startOa(data, listen) {
  const env = { OA_ADMIN_TOKEN: OPERATOR, HOME: data };
  const child = spawn(
    process.env.OA_TEST_BINARY ?? "oa",
    ["dev", "--listen", listen, "--allow-net", "127.0.0.1/32", "--data", join(data, "data")],
    { env },
  );
  const exited = once(child, "exit");
  let log = "";
  /** @type {string} */
  const address = await new Promise((resolve, reject) => {
    child.stderr.on("data", (text) => {
      const found = /listening on http:\/\/(\S+)\n/.exec((log += text));
      if (found) resolve(found[1]);
    });
    exited.then(() => reject(new Error(`oa dev ended: ${log}`)), reject);
  });
  return { address, stop: () => (child.kill("SIGKILL"), exited) };
}
