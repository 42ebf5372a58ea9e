contract_version: "1.0"
id: glas.opencode
version: 1.0.0
description: OpenCode, with an open-weight model on OpenRouter.
enabled: true
readiness: { state: unverified, reason: Not yet run against OpenRouter. }
rein: { id: rein-opencode, requires: [shell_execution, file_editing], enforcement: gated }
model:
  provider: openrouter
  route: route.openrouter
  class: open-weight
  id: qwen/qwen3-coder
  context_window: 262144
  # OpenRouter tells each reply's cost. LiteLLM has no price for this model there, so these are
  # its prices at another gateway, and count only where a reply has no figure.
  prices:
    input: 0.4
    output: 1.6
    source: "LiteLLM 1.115.1, vercel_ai_gateway/alibaba/qwen3-coder"
    as_of: "2026-12-25"
sandbox: { profile: profile.agent-dev-local, mode: all, scope: session, workspace_access: rw, home: kept }
tool_profile: tools.agent-dev@1.0.0
# Cached input counts as tokens too, so that limit lies beyond what the money buys.
limits: { max_cost_usd: 5, max_tokens: 200000000, max_turns: 2000, timeout_seconds: 14400 }
credential_routes: [credential.openrouter]
