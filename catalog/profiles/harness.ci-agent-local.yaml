contract_version: "1.0"
id: harness.ci-agent-local
version: 1.0.0
description: Unattended coding in a local sandbox, with tighter limits.
enabled: true
readiness: { state: unverified, reason: Not yet run against OpenRouter. }
rein: { id: rein-openweights, requires: [shell_execution, file_editing], enforcement: mediated }
model: { provider: openrouter, route: route.openrouter, class: open-weight, id: qwen/qwen3-coder }
sandbox: { profile: profile.agent-dev-local, mode: all, scope: session, workspace_access: rw, home: kept }
tool_profile: tools.agent-dev@1.0.0
limits: { max_tokens: 4000000, max_turns: 100, timeout_seconds: 1800 }
credential_routes: [credential.openrouter]
