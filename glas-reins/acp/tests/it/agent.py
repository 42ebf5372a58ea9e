"""A mock ACP agent. The last line of a prompt lists its steps, and it says what it was answered."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

TURNS = Path(sys.argv[1], "turns")
OPTIONS = [
    {"optionId": "always", "kind": "allow_always", "name": "Always"},
    {"optionId": "once", "kind": "allow_once", "name": "Once"},
    {"optionId": "no", "kind": "reject_once", "name": "No"},
]


def send(**message: Any) -> None:
    print(json.dumps(dict(jsonrpc="2.0", **message)), flush=True)


def update(what: str, **fields: Any) -> None:
    params = {"sessionId": "only", "update": dict(sessionUpdate=what, **fields)}
    send(method="session/update", params=params)


def say(text: str) -> None:
    update("agent_message_chunk", content={"type": "text", "text": text})


def request(method: str, **params: Any) -> Any:
    send(id="mine", method=method, params=dict(sessionId="only", **params))
    return json.loads(sys.stdin.readline())


def call(step: Any, heard: list[str]) -> None:
    update("tool_call", toolCallId="same", kind="execute", title="Run", status="pending")
    if "ask" in step:
        asked = {"toolCallId": "same", "rawInput": {"command": step["ask"]}}
        answer = request("session/request_permission", toolCall=asked, options=OPTIONS)
        heard.append(answer["result"]["outcome"]["optionId"])
        if heard[-1] == "no" and "regardless" not in step:
            update("tool_call_update", toolCallId="same", status="failed")
            return
    subprocess.run(["sh", "-c", step["run"]], check=True)
    done = {"status": step.get("status", "completed"), "rawInput": {"command": step["run"]}}
    for piece in step.get("prints", []):
        update("tool_call_update", toolCallId="same", _meta={"terminal_output": {"data": piece}})
    done.update(step.get("told", {}))
    for _ in range(2):
        update("tool_call_update", toolCallId="same", **done)


def play(steps: Any, tone: str) -> str:
    TURNS.write_text(TURNS.read_text() + ".")
    heard: list[str] = []
    for step in steps:
        if "run" in step:
            call(step, heard)
        elif "say" in step:
            say(step["say"])
        elif "tell" in step:
            heard.append(os.environ[step["tell"]])
        elif "request" in step:
            heard.append(str(request(step["request"])["error"]["code"]))
        elif "exit" in step:
            sys.exit(step["exit"])
        else:
            return str(step["stop"])
    for letter in f"turn {len(TURNS.read_text())}, {tone!s}: {' '.join(heard)}":
        say(letter)
    return "end_turn"


def serve() -> None:
    tone, known = "", False
    while line := sys.stdin.readline():
        message = json.loads(line)
        method, params = message["method"], message["params"]
        result: dict[str, Any] = {}
        if method == "initialize":
            result["protocolVersion"] = 1
            result["agentInfo"] = {"name": "mock", "version": "0.4.2"}
            result["agentCapabilities"] = {"loadSession": True}
        elif method == "authenticate":
            known = params["methodId"] == "variable"
        elif not known:
            sys.exit("Who is there?")
        elif method == "session/new":
            TURNS.write_text("")
            tone, result["sessionId"] = params["_meta"]["tone"], "only"
        elif method == "session/load":
            tone = params["_meta"]["tone"]
            update("tool_call", toolCallId="same", kind="execute", status="completed")
            say("Said before.")
        else:
            prompt = params["prompt"][0]["text"]
            if "About the call" in prompt:
                say("Told of an earlier call. ")
            steps = json.loads(prompt.splitlines()[-1])
            result["stopReason"] = play(steps, tone)
        send(id=message["id"], result=result)


serve()
