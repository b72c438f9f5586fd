// Lints the report's scripts. It uses only ESLint's own rules, so that `npx eslint` needs nothing else installed.

const GLOBALS = `addEventListener atob DecompressionStream document getComputedStyle history innerHeight
  IntersectionObserver location matchMedia Plotly ResizeObserver Response setTimeout`;
const RULES = `array-callback-return eqeqeq no-cond-assign no-const-assign no-constant-binary-expression
  no-constant-condition no-dupe-else-if no-dupe-keys no-empty no-eval no-implied-eval no-import-assign
  no-loss-of-precision no-self-assign no-self-compare no-shadow no-undef no-unreachable no-unsafe-negation
  no-unsafe-optional-chaining no-unused-vars no-useless-assignment no-var prefer-const use-isnan valid-typeof`;
const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

const each = (names, value) => Object.fromEntries(names.split(/\s+/).map((name) => [name, value]));

export default [
  {
    files: ["tasks/report/assets/*.js"],
    languageOptions: { sourceType: "module", globals: each(GLOBALS, "readonly") },
    rules: {
      ...each(RULES, "error"),
      "no-shadow": ["error", { allow: ["_"] }],
      "no-restricted-properties": ["error", ...MARKUP.map((property) => ({ property, message: "Names stay text." }))],
    },
  },
];
