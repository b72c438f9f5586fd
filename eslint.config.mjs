// Lints the scripts of the report and of the review page.

const GLOBALS = `addEventListener atob Blob confirm DecompressionStream document fetch getComputedStyle history
  innerHeight IntersectionObserver location matchMedia Option Plotly ResizeObserver Response setTimeout URL
  URLSearchParams window`;
const RULES = `array-callback-return eqeqeq no-cond-assign no-const-assign no-constant-binary-expression
  no-constant-condition no-dupe-else-if no-dupe-keys no-empty no-eval no-implied-eval no-import-assign
  no-loss-of-precision no-self-assign no-self-compare no-shadow no-undef no-unreachable no-unsafe-negation
  no-unsafe-optional-chaining no-useless-assignment no-var prefer-const use-isnan valid-typeof`;
const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

const each = (names, value) => Object.fromEntries(names.split(/\s+/).map((name) => [name, value]));

export default [
  {
    files: ["tasks/**/*.js"],
    languageOptions: { sourceType: "module", globals: each(GLOBALS, "readonly") },
    rules: {
      ...each(RULES, "error"),
      "no-unused-vars": ["error", { ignoreRestSiblings: true }],
      "no-shadow": ["error", { allow: ["_"] }],
      "no-restricted-properties": [
        "error",
        ...MARKUP.map((property) => ({ property, message: "Names stay text." })),
      ],
    },
  },
];
