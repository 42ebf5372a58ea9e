contract_version: "1.0"
id: harness.safety-operator
version: 1.0.0
description: Reads are automatic. A mutation needs a stored approval and an undo path.
enabled: true
readiness: { state: unverified, reason: Not yet run against OpenRouter. }
rein: { id: rein-openweights, requires: [shell_execution, file_editing, multi_turn], enforcement: mediated }
model: { provider: openrouter, route: route.openrouter, class: open-weight, id: qwen/qwen3-coder }
sandbox: { profile: profile.agent-dev-local, mode: all, scope: session, workspace_access: rw, home: kept }
tool_profile: tools.safety-operator@1.0.0
instructions: [instructions.safety-operator@1.0.0]
limits: { max_tokens: 2000000, max_turns: 100, timeout_seconds: 14400 }
credential_routes: [credential.openrouter]
