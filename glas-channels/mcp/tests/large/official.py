"""The official Python client, driven by lines of JSON-RPC on stdin.

Usage: official.py MODE URL, with the token in TOKEN; or official.py MODE PROGRAM ARGUMENT...
"""

import asyncio
import json
import os
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


def transport(target, arguments):
    if not target.startswith("http://"):
        return StdioServerParameters(command=target, args=arguments, env=dict(os.environ))
    headers = {"Authorization": f"Bearer {os.environ['TOKEN']}"}
    http = httpx2.AsyncClient(headers=headers, timeout=120)
    return streamable_http_client(target, http_client=http)


async def main(mode, target, *arguments):
    async with Client(transport(target, list(arguments)), mode=mode) as client:
        while line := await asyncio.to_thread(sys.stdin.readline):
            request = json.loads(line)
            if request["method"] == "tools/call":
                result = await client.call_tool(**request["params"])
            else:
                result = await client.list_tools()
            fields = result.model_dump(mode="json", by_alias=True)
            reply = {"result": fields, "revision": client.protocol_version}
            print(json.dumps(reply), flush=True)


asyncio.run(main(*sys.argv[1:]))
