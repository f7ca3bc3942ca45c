import js from "@eslint/js";
import globals from "globals";

// ESLint runs at the top of the checkout, so that it also sees the scripts of the end-to-end tests.
const web = "httpapi/console/web/**";

export default [
  { ignores: [".cache", "bin", "data", "dist"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { ignores: [web], languageOptions: { globals: globals.node } },
  {
    files: [`${web}/*.js`],
    languageOptions: { globals: globals.browser },
    rules: {
      // Text stays text. The one exception is the server's rendering of Markdown.
      "no-restricted-properties": ["error", ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property }))],
    },
  },
];
