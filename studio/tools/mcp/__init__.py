"""Tools from MCP servers, over stdio and streamable HTTP. The SDK is imported when a server first starts."""
