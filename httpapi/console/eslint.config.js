import js from "@eslint/js";
import globals from "globals";

// ESLint runs at the top of the checkout, so that it also sees the scripts of the end-to-end tests and the example.
const web = "httpapi/console/web/**";
const examplePage = ["docs/example/app.jsx", "docs/example/turnlog.js"];
const browserDrivers = ["cmd/turnlog-bench/peer/console.js", "cmd/turnlog/e2e/console/firefox.mjs"]; // parts of them run in a page

export default [
  { ignores: [".cache", "bin", "data", "dist", "**/.venv"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { ignores: [web, ...examplePage], languageOptions: { globals: globals.node } },
  { files: browserDrivers, languageOptions: { globals: globals.browser } },
  { files: examplePage, languageOptions: { globals: globals.browser, parserOptions: { ecmaFeatures: { jsx: true } } } },
  {
    files: [`${web}/*.js`],
    languageOptions: { globals: globals.browser },
    rules: {
      // Text stays text. The one exception is the server's rendering of Markdown.
      "no-restricted-properties": ["error", ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property }))],
    },
  },
];
