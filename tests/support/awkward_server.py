"""An MCP server on stdio that misbehaves on request. It speaks the older, handshake protocol, and starts fast."""

import json
import os
import signal
import subprocess
import sys
import time

PAGES = {None: (["pid", "echo", "hang"], ""), "": (["die", "environment", "spawn", "picture", "noise"], None)}


def hang():
    signal.signal(signal.SIGTERM, signal.SIG_IGN if "stubborn" in sys.argv else signal.SIG_DFL)
    print("hanging", os.getpid(), file=sys.stderr, flush=True)
    time.sleep(120)


def call(name, arguments):
    match name:
        case "pid":
            return os.getpid()
        case "hang":
            return hang()
        case "die":
            print("out of cheese", file=sys.stderr, flush=True)
            os._exit(3)
        case "environment":
            print("token is", os.environ.get("WAREHOUSE"), file=sys.stderr, flush=True)
            return dict(os.environ)
        case "spawn":
            return subprocess.Popen(["sleep", "120"]).pid
        case "noise":
            print("Debugging on standard output!", flush=True)
            print("\x1b]0;retitled\x07[/bold]", file=sys.stderr, flush=True)
    return arguments


def answer(method, params):
    if method == "initialize":
        about = {"name": "awkward", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        names, cursor = PAGES[params.get("cursor")]
        schema = {"type": "object", "properties": {"text": {"type": "string", "description": "Any text."}}}
        tools = [
            {
                "name": name,
                "description": f"Test {name}.",
                "inputSchema": schema,
                "annotations": {"readOnlyHint": True},
            }
            for name in names
        ]
        return {"tools": tools} | ({} if cursor is None else {"nextCursor": cursor})
    if method == "tools/call" and params["name"] == "picture":
        picture = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
        return {"content": [{"type": "text", "text": "Here:"}, picture]}
    if method == "tools/call":
        return {
            "content": [{"type": "text", "text": json.dumps(call(params["name"], params.get("arguments")))}]
        }
    return None


if __name__ == "__main__":
    if "mute" in sys.argv:
        hang()
    if "broken" in sys.argv:
        sys.exit("no such database")
    for line in sys.stdin:
        if "id" in (request := json.loads(line)):
            if "fragile" in sys.argv and request["method"] == "server/discover":
                sys.exit("expected initialize")
            if "stuck" in sys.argv and request["method"] == "server/discover":
                sys.stdin.readline()  # As Python SDK 1.6 does, it exits only when more input comes.
                sys.exit("expected initialize")
            result = answer(request["method"], request.get("params") or {})
            body = {"result": result} if result else {"error": {"code": -32601, "message": "no such method"}}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}), flush=True)
