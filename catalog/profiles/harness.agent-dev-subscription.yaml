contract_version: "1.0"
id: harness.agent-dev-subscription
version: 1.0.0
description: Coding by Claude Code on a Claude subscription, whose terms apply, in a local sandbox.
enabled: true
readiness: { state: unverified, reason: Not yet run against a subscription. }
rein: { id: rein-aharness, requires: [shell_execution, file_editing], enforcement: gated }
# It has no prices, since a subscription is not billed by the token.
model: { provider: anthropic, route: route.claude-subscription, class: frontier, id: claude-sonnet-4-6, context_window: 200000 }
sandbox: { profile: profile.agent-dev-local, mode: all, scope: session, workspace_access: rw, home: kept }
tool_profile: tools.agent-dev@1.0.0
limits: { max_tokens: 10000000, max_turns: 300, timeout_seconds: 3600 }
credential_routes: [credential.claude-subscription]
