contract_version: "1.0"
id: glas.offline
version: 1.0.0
description: The native agent, with a small model on this machine and no key.
enabled: true
readiness: { state: unverified, reason: Not yet proved with this model. }
rein: { id: rein-openweights, requires: [shell_execution, file_editing], enforcement: mediated }
model: { provider: llama.cpp, route: route.llama-server, class: open-weight, id: qwen3.5-4b, context_window: 32768 }
sandbox: { profile: profile.agent-dev-local, mode: all, scope: session, workspace_access: rw, home: kept }
tool_profile: tools.agent-dev@1.0.0
memory: { store: fs, scope: actor }
# Nothing is billed by the token, so there is no spending to cap.
limits: { max_tokens: 200000000, max_turns: 1000, timeout_seconds: 14400 }
credential_routes: []
