contract_version: "1.0"
id: harness.agent-dev-opencode-tui
version: 1.0.0
description: Coding by OpenCode in a terminal that a person can attach to, in a local sandbox.
enabled: true
readiness: { state: unverified, reason: Not yet run against OpenRouter. }
rein: { id: rein-opencode-tui, requires: [shell_execution, file_editing], enforcement: gated }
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
limits: { max_tokens: 10000000, max_turns: 300, timeout_seconds: 3600 }
credential_routes: [credential.openrouter]
