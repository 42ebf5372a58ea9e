contract_version: "1.0"
id: harness.channel-bot
version: 1.0.0
description: An assistant for chat channels, in a local sandbox. Every mutation asks.
enabled: true
readiness: { state: unverified, reason: Not yet run against OpenRouter. }
rein: { id: rein-openweights, requires: [shell_execution, file_editing, multi_turn], enforcement: mediated }
model: { provider: openrouter, route: route.openrouter, class: open-weight, id: qwen/qwen3-coder }
sandbox: { profile: profile.agent-dev-local, mode: all, scope: session, workspace_access: rw, home: kept }
tool_profile: tools.channel-bot@1.0.0
memory: { store: fs, scope: actor }
limits: { max_tokens: 2000000, max_turns: 50, timeout_seconds: 3600 }
credential_routes: [credential.openrouter]
