#!/bin/bash
# Stands in for Claude Code: it takes the full screen, and runs each line that is typed.

# Sends one message as a turn, and prints what the reply holds.
turn() {
  local body='{"model":"test-model","max_tokens":99,"stream":true,
    "tools":[{"name":"Bash","input_schema":{"type":"object"}}],
    "messages":[{"role":"user","content":"'"$1"'"}]}'
  exec 3<>"/dev/tcp/127.0.0.1/${ANTHROPIC_BASE_URL##*:}"
  printf '%s\r\n' 'POST /v1/messages HTTP/1.1' 'host: relay' 'connection: close' \
    "x-api-key: $ANTHROPIC_API_KEY" "x-claude-code-request-class: ${class:-main}" \
    "x-claude-code-prompt-id: $1" "content-length: ${#body}" '' >&3
  printf %s "$body" >&3
  echo "$1: $(grep -ao 'glas_withheld\|"Bash"\|end_turn\|only after a key' <&3 | sort -u | paste -sd ' ')"
}

stty -echo
printf '\e[?1049h\e[?1003h\e[?2004h\e[>5u\e[?25l\e[8Hready\n'
while read -r line; do
  eval "$line"
done
