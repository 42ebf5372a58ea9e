contract_version: "1.0"
id: harness.agent-dev-ollama
version: 1.0.0
description: Coding by a model that Ollama serves on this machine, in a local sandbox. It needs no key.
enabled: true
readiness: { state: unverified, reason: Not yet run against Ollama. }
rein: { id: rein-openweights, requires: [shell_execution, file_editing], enforcement: mediated }
model: { provider: ollama, route: route.ollama, class: open-weight, id: "qwen3.5:4b", context_window: 64000 }
sandbox: { profile: profile.agent-dev-local, mode: all, scope: session, workspace_access: rw, home: kept }
tool_profile: tools.agent-dev@1.0.0
memory: { store: fs, scope: actor }
limits: { max_tokens: 2000000, max_turns: 100, timeout_seconds: 7200 }
credential_routes: []
