const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  { ignores: ["emitted/", "types/"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node }, rules: { curly: "error", eqeqeq: "error", "prefer-const": "error" } },
];
