"""Finding the operator's handlers. This is the only place where workspace code is loaded."""

import importlib
import sys
import threading
import traceback
from operator import attrgetter
from types import ModuleType

from studio.errors import ToolError, describe
from studio.library.folder import HANDLERS
from studio.library.library import Library
from studio.system.daemon_threads import in_daemon_thread
from studio.text import unknown
from studio.tools.python.functions import FunctionTool
from studio.tools.python.handler_loop import HandlerLoop

_KEPT_VERSIONS = 4


class HandlerLoader:
    """Keeps tools.py loaded, and so its state, until it changes."""

    def __init__(self) -> None:
        self._modules: dict[str, ModuleType] = {}
        self._functions: dict[tuple[str, str], FunctionTool] = {}
        self._handler_loop = HandlerLoop()
        self._locks: dict[str, threading.Lock] = {}
        """One for each version, so that one that hangs as it loads does not hold up the next."""

    async def find(self, library: Library, handler: str) -> FunctionTool:
        key = (_version(library), handler)
        if key not in self._functions:
            function = await in_daemon_thread(lambda: self._load(library, handler))
            self._functions[key] = function
        return self._functions[key]

    def _load(self, library: Library, handler: str) -> FunctionTool:
        module_name, _, name = handler.partition(":")
        module = self._workspace_module(library) if module_name == "tools" else _import(module_name)
        try:
            return FunctionTool(attrgetter(name)(module), self._handler_loop)
        except (AttributeError, TypeError):
            functions = [key for key, value in vars(module).items() if callable(value)]
            raise ToolError(unknown("function", name, functions, f"define it in {module_name}")) from None

    def _workspace_module(self, library: Library) -> ModuleType:
        if (source := library.parsed_files.get(HANDLERS)) is None:
            raise ToolError(f"{HANDLERS} does not exist; create it, or name another module")
        with self._locks.setdefault(version := _version(library), threading.Lock()):
            if (module := self._modules.get(version)) is None:
                module = self._modules[version] = _execute(source.text, str(library.folder / "tools.py"))
        for old in list(self._modules)[:-_KEPT_VERSIONS]:
            self._forget(old)
        return module

    def _forget(self, version: str) -> None:
        if module := self._modules.pop(version, None):
            sys.modules.pop(module.__name__, None)
        self._locks.pop(version, None)
        self._functions = {
            key: function for key, function in list(self._functions.items()) if key[0] != version
        }


def _version(library: Library) -> str:
    """Code that finds files from `__file__` must be loaded again for each release, to read that release's."""
    text = source.text if (source := library.parsed_files.get(HANDLERS)) else ""
    return f"{library.folder}\n{text}" if "__file__" in text else text


def _import(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except Exception as error:
        raise ToolError(f"cannot import {name}: {describe(error)}") from error


def _execute(text: str, filename: str) -> ModuleType:
    module = ModuleType("studio_tools")
    module.__name__, module.__file__ = f"studio_tools_{id(module):x}", filename
    sys.modules[module.__name__] = module  # dataclasses and pydantic look a class's module up by name.
    try:
        exec(compile(text, filename, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[module.__name__]
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == filename
        ]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        raise ToolError(f"{HANDLERS}:{line}: {describe(error)}") from error
    return module
