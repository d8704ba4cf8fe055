"""The arguments that a tool takes, as far as the files tell without running code or reaching a server."""

from studio.errors import InputError
from studio.library.contents import Contents
from studio.library.json_data.fields import Schema
from studio.library.tool_table import Tool


def argument_schema(library: Contents, name: str) -> Schema | None:
    """From `parameters`, the handler's signature or the API's file. None if only running it would tell."""
    tool = library.config.tools.get(name, Tool())
    if tool.parameters is not None:
        return tool.parameters
    if tool.handler:
        module_name, _, function = tool.handler.partition(":")
        module = library.code.get(module_name)
        names = module.arguments_of(function) if module else None
        return None if names is None else {"properties": {argument: {} for argument in names}}
    api = library.config.api_of(name)
    if api is None:
        return None
    try:
        return library.operation(api, name).schema
    except InputError:
        return None
