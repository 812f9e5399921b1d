# For https://pre-commit.com. Both hooks run the permcheck that is on the PATH.
- id: permcheck-lint
  name: permcheck lint
  description: Lints each changed OpenCode config and agent file by itself.
  entry: permcheck lint
  language: system
  require_serial: true
  files: (^|/)(opencode\.jsonc?|\.?opencode/(agents?|modes?)/.+\.md)$

- id: permcheck-lint-project
  name: permcheck lint, all layers
  description: Lints the project's config with its agents, once any of them changes.
  entry: permcheck lint
  language: system
  pass_filenames: false
  files: ^(opencode\.jsonc?|\.opencode/(opencode\.jsonc?|(agents?|modes?)/.+\.md)|agents?/.+\.md)$
