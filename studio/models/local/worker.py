"""The child process that runs one embedded model: llama.cpp's server, on loopback and behind a key."""

import json
import os
import threading
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from studio.errors import describe
from studio.models.local.files import CONVERTED
from studio.system.subprocess_rpc import RpcMessage, attach_to_parent


def main() -> None:
    inbox: SimpleQueue[RpcMessage] = SimpleQueue()
    send = attach_to_parent(inbox.put)
    settings = inbox.get()
    try:
        path = Path(settings["path"])
        server = _serve(
            _converted(path, send) if path.is_dir() else path, settings["key"], settings["context"]
        )
        send(_description(server.listening_address, settings["key"]))
    except Exception as error:
        send({"failure": describe(error)})
    else:
        threading.Event().wait()


def _converted(folder: Path, send: Callable[[RpcMessage], None]) -> Path:
    from filelock import FileLock

    from studio.models.local.convert import convert

    target = folder / CONVERTED
    with FileLock(folder / ".lock"):
        if not target.exists():
            convert(
                folder,
                target,
                lambda done, total: send({"activity": "converting to GGUF", "done": done, "total": total}),
            )
            (folder / "model.safetensors").unlink()
    send({})
    return target


def _serve(path: Path, key: str, context: int) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.n_ctx, params.n_parallel = context, 1
    params.cache_ram_mib = 512  # Keeps the prompts of recent steps, which are the slow part on a CPU.
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _threads()
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [key]
    params.ui = params.endpoint_slots = False
    params.offline = True
    params.enable_reasoning = 0  # On a CPU a small model's thinking costs more time and tokens than it gains.
    params.default_template_kwargs = {"enable_thinking": "false"}
    return xllamacpp.Server(params)


def _threads() -> int:
    """One core is left for the screen. Beyond eight, memory is the limit and not the cores."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores - 1, max(4, cores // 2), 8))


def _description(address: str, key: str) -> RpcMessage:
    props = ask_server(f"{address}/props", key)
    return {
        "address": address,
        "parameters": ask_server(f"{address}/v1/models", key)["data"][0]["meta"]["n_params"],
        "context": props["default_generation_settings"]["n_ctx"],
        "calls_tools": props["chat_template_caps"]["supports_tools"],
    }


def ask_server(url: str, key: str, body: object = None) -> Any:
    """The JSON answer of a llama.cpp server, reached without any proxy."""
    data = None if body is None else json.dumps(body).encode()
    request = Request(url, data, {"Authorization": f"Bearer {key}", "Content-Type": "application/json"})
    with build_opener(ProxyHandler({})).open(request, timeout=60) as response:
        return json.load(response)
