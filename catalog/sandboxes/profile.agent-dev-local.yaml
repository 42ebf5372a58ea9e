contract_version: "1.0"
id: profile.agent-dev-local
provider: bwrap
config:
  toolchains: [rust, node, python, go, java, c]
  unlisted_hosts: ask
