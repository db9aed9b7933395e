// CommonJS, so that NODE_PATH finds the packages of .ci/package.json wherever they were installed.
const { configs } = require("@eslint/js");

const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc"];

module.exports = [
  configs.recommended,
  {
    rules: {
      // tsc knows the globals.
      "no-undef": "off",
      "no-restricted-properties": [
        "error",
        ...MARKUP.map((property) => ({ property, message: "Text stays text." })),
      ],
      "no-eval": "error",
      "no-new-func": "error",
      "no-var": "error",
      "prefer-const": "error",
      eqeqeq: "error",
      "max-lines-per-function": ["error", 60],
    },
  },
];
