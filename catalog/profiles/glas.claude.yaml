contract_version: "1.0"
id: glas.claude
version: 1.0.0
description: Claude Code, with an Anthropic API key.
enabled: true
readiness: { state: unverified, reason: Not yet run against Anthropic. }
rein: { id: rein-aharness, requires: [shell_execution, file_editing], enforcement: gated }
model:
  provider: anthropic
  route: route.anthropic
  class: frontier
  id: claude-sonnet-4-6
  context_window: 200000
  vision: true
  prices:
    input: 3
    output: 15
    cache_read: 0.3
    cache_write: 3.75
    cache_write_1h: 6
    source: "LiteLLM 1.115.1, claude-sonnet-4-6"
    as_of: "2026-12-25"
sandbox: { profile: profile.agent-dev-local, mode: all, scope: session, workspace_access: rw, home: kept }
tool_profile: tools.agent-dev@1.0.0
# Cached input counts as tokens too, so that limit lies beyond what the money buys.
limits: { max_cost_usd: 20, max_tokens: 200000000, max_turns: 2000, timeout_seconds: 14400 }
credential_routes: [credential.anthropic]
