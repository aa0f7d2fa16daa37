// Checks that the console's generated types are those of the binary's /openapi.json, or with `--write` makes them so.

import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import openapiTS, { astToString } from "openapi-typescript";
import { format } from "prettier";
import { startOa } from "./support/oa.js";

const FILE = "shared/console/web/openapi.d.ts";
const COMMAND = "tests/console/run --write-types";

async function servedDocument() {
  const data = await mkdtemp(join(tmpdir(), "oa-console-"));
  const oa = await startOa(data, "127.0.0.1:0");
  try {
    return await (await fetch(`http://${oa.address}/openapi.json`)).json();
  } finally {
    await oa.stop();
    await rm(data, { recursive: true });
  }
}

// The console names no operation, and without their prose the file changes only when a type does.
const { openapi, info, components } = await servedDocument();
const tree = await openapiTS(
  { openapi, info, components: { schemas: components.schemas } },
  { defaultNonNullable: false },
);
const types = astToString(tree, { formatOptions: { removeComments: true } });
const fresh = await format(`// Generated from /openapi.json by \`${COMMAND}\`. Do not edit.\n\n${types}`, {
  parser: "typescript",
  printWidth: 120,
});

const path = new URL(`../../${FILE}`, import.meta.url);
if (process.argv.includes("--write")) await writeFile(path, fresh);
else if (fresh !== (await readFile(path, "utf8").catch(() => ""))) {
  console.error(`${FILE} does not match the server's /openapi.json. Regenerate it with: ${COMMAND}`);
  process.exitCode = 1;
}
