contract_version: "1.0"
id: credential.claude-subscription
source: { env: CLAUDE_CODE_OAUTH_TOKEN }
subscription: anthropic
hint: "run `claude setup-token`, and `export CLAUDE_CODE_OAUTH_TOKEN=…` with what it prints"
