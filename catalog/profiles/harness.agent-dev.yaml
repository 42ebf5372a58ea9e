contract_version: "1.0"
id: harness.agent-dev
version: 1.0.0
description: Coding by Claude Code, in a remote sandbox from sand-boxer.
enabled: true
readiness: { state: unverified, reason: Not yet run against Anthropic or a real sand-boxer. }
rein: { id: rein-aharness, requires: [shell_execution, file_editing], enforcement: gated }
model:
  provider: anthropic
  route: route.anthropic
  class: frontier
  id: claude-sonnet-4-6
  context_window: 200000
  prices:
    input: 3
    output: 15
    cache_read: 0.3
    cache_write: 3.75
    cache_write_1h: 6
    source: "LiteLLM 1.115.1, claude-sonnet-4-6"
    as_of: "2026-12-25"
sandbox: { profile: profile.agent-dev, mode: all, scope: session, workspace_access: rw }
tool_profile: tools.agent-dev@1.0.0
limits: { max_tokens: 10000000, max_turns: 300, timeout_seconds: 3600 }
credential_routes: [credential.anthropic]
