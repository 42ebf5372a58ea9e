contract_version: "1.0"
id: harness.agent-dev-local
version: 1.0.0
description: Coding by Claude Code, in a local sandbox.
enabled: true
readiness: { state: unverified, reason: Not yet run against Anthropic. }
rein: { id: rein-aharness, requires: [shell_execution, file_editing], enforcement: gated }
model: { provider: anthropic, route: route.anthropic, class: frontier, id: claude-sonnet-4-6 }
sandbox: { profile: profile.agent-dev-local, mode: all, scope: session, workspace_access: rw, home: kept }
tool_profile: tools.agent-dev@1.0.0
limits: { max_tokens: 10000000, max_turns: 300, timeout_seconds: 3600 }
credential_routes: [credential.anthropic]
