contract_version: "1.0"
id: harness.channel-bot
version: 1.0.0
description: An assistant for chat channels, in a local sandbox. Every mutation asks.
enabled: true
readiness: { state: unverified, reason: Not yet run against OpenRouter. }
rein: { id: rein-openweights, requires: [shell_execution, file_editing, multi_turn], enforcement: mediated }
model:
  provider: openrouter
  route: route.openrouter
  class: open-weight
  id: qwen/qwen3-coder
  # OpenRouter tells each reply's cost. LiteLLM has no price for this model there, so these are
  # its prices at another gateway, and count only where a reply has no figure.
  prices:
    input: 0.4
    output: 1.6
    source: "LiteLLM 1.115.1, vercel_ai_gateway/alibaba/qwen3-coder"
    as_of: "2026-12-25"
sandbox: { profile: profile.agent-dev-local, mode: all, scope: session, workspace_access: rw, home: kept }
tool_profile: tools.channel-bot@1.0.0
memory: { store: fs, scope: actor }
limits: { max_tokens: 2000000, max_turns: 50, timeout_seconds: 3600 }
credential_routes: [credential.openrouter]
