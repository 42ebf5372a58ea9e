contract_version: "1.0"
id: tools.agent-dev
version: 1.0.0
description: Coding work goes through unasked, a change to CI configuration asks, and nothing is pushed.
# Without `enter_plan_mode`: a run with nobody to accept its plan could never leave that mode.
tools: [
  read_file, write_file, search_replace, grep, list_dir, run_terminal_cmd,
  start_command, command_output, stop_command,
  todo_write, update_goal, ask_user_question, exit_plan_mode, task,
  memory_search, memory_get, memory_put, memory_delete, skill,
]
default: ask
# Any script may run, so a program or file that is named by a variable may too.
unclear: effects
require_undo: true
rules:
  - { id: work, decision: allow, effects: [read, write, execute, session] }
  - id: ci-files
    decision: ask
    effects: [write]
    # Anchored: a glob that starts with `**/` makes every checkpoint walk ignored folders.
    paths:
      - .github/workflows/**
      - .github/actions/**
      - .gitlab-ci.yml
      - .circleci/**
      - .buildkite/**
      - .forgejo/workflows/**
      - .gitea/workflows/**
      - azure-pipelines.yml
      - Jenkinsfile
    reason: CI configuration runs outside the sandbox, with the project's secrets.
  - id: no-push
    decision: deny
    commands: ["git push *"]
    reason: A person publishes.
