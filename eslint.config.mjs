// ESLint and its rules are installed under $OA_TOOLS by .ci/lint-js, so the project needs no package.json.

import { createRequire } from "node:module";

const tools = createRequire(`${process.env.OA_TOOLS}/js-linters/`);

export default [
  { ignores: ["shared/console/web/vendor/*.js"] },
  tools("@eslint/js").configs.recommended,
  ...tools("typescript-eslint").configs.recommended,
  // tsc reports undefined names, against the globals that each file really has.
  { rules: { "no-undef": "off" } },
  // Each of these files is one expression, whose value the interpreter takes.
  { files: ["functions/sandbox/src/js/*.js"], rules: { "@typescript-eslint/no-unused-expressions": "off" } },
  // Only `var` declares a property of globalThis.
  { files: ["**/*.d.ts"], rules: { "no-var": "off" } },
];
