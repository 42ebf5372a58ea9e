contract_version: "1.0"
id: glas.claude-subscription
version: 1.0.0
description: Claude Code, on a Claude subscription, whose terms apply.
enabled: true
readiness: { state: unverified, reason: Not yet run against a subscription. }
rein: { id: rein-aharness, requires: [shell_execution, file_editing], enforcement: gated }
model: { provider: anthropic, route: route.claude-subscription, class: frontier, id: claude-sonnet-4-6, context_window: 200000, vision: true }
sandbox: { profile: profile.agent-dev-local, mode: all, scope: session, workspace_access: rw, home: kept }
tool_profile: tools.agent-dev@1.0.0
# Nothing is billed by the token, so there is no spending to cap.
limits: { max_tokens: 200000000, max_turns: 1000, timeout_seconds: 14400 }
credential_routes: [credential.claude-subscription]
