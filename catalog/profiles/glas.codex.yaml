contract_version: "1.0"
id: glas.codex
version: 1.0.0
description: Codex, with an OpenAI API key.
enabled: true
readiness: { state: unverified, reason: Not yet run against OpenAI. }
rein: { id: rein-codex, requires: [shell_execution, file_editing], enforcement: gated }
model:
  provider: openai
  route: route.openai
  class: frontier
  id: gpt-5.5
  context_window: 272000
  vision: true
  prices:
    input: 5
    output: 30
    cache_read: 0.5
    long_prompt: { above_tokens: 272000, input: 10, output: 45, cache_read: 1 }
    source: "LiteLLM 1.115.1, gpt-5.5"
    as_of: "2026-12-25"
sandbox: { profile: profile.agent-dev-local, mode: all, scope: session, workspace_access: rw, home: kept }
tool_profile: tools.agent-dev@1.0.0
# Cached input counts as tokens too, so that limit lies beyond what the money buys.
limits: { max_cost_usd: 20, max_tokens: 200000000, max_turns: 2000, timeout_seconds: 14400 }
credential_routes: [credential.openai]
