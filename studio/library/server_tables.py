"""The tables of studio.toml that say where tools are served: [mcp.NAME], [openapi.NAME] and [nostr]."""

import re
from collections.abc import Callable
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from studio.library.schema import VARIABLE_PATTERN, Names, Table, under_skills

_WEB_ADDRESS = re.compile(r"https?://(\[[\w:.]+\]|[\w.-]+)(:\d{1,5})?([/?][^\s#]*)?")


class ToolServer(Table):
    """What [mcp.NAME] and [openapi.NAME] have in common."""

    tools: Names = Field((), description="Its tools or operations that this workspace may use.")
    token_env: str | None = Field(
        None, pattern=VARIABLE_PATTERN, description="The variable that holds the url's bearer token."
    )
    headers_env: dict[str, str] = Field({}, description="For each HTTP header, the variable that holds it.")

    @field_validator("env", "headers_env", mode="wrap", check_fields=False)
    @classmethod
    def _names_only(cls, given: Any, read: Callable[[Any], Any], info: ValidationInfo) -> Any:
        is_env = info.field_name == "env"
        value = None if is_env and isinstance(given, dict) else read(given)
        if value is None or not all(
            re.match(VARIABLE_PATTERN, name) for name in (value if is_env else value.values())
        ):
            example = '["GITHUB_TOKEN"]' if is_env else '{ X-API-Key = "SEARCH_KEY" }'
            raise ValueError(f"should name variables, such as {example}; put their values in .env")
        return value

    @property
    def variables(self) -> list[str]:
        """The names of all the variables that it is given."""
        return list(filter(None, [self.token_env, *self.headers_env.values()]))


class OAuth(Table):
    """An [mcp.NAME.oauth] table, for a server that needs more than `studio login` finds out for itself."""

    issuer: str | None = Field(None, description="The authorization server that issued client_id.")
    client_id: str | None = Field(None, min_length=1, description="A client that you have registered there.")
    client_secret_env: str | None = Field(
        None, pattern=VARIABLE_PATTERN, description="The variable that holds the client's secret."
    )
    grant: Literal["authorization_code", "client_credentials"] = Field(
        "authorization_code", description="client_credentials needs no person, and no `studio login`."
    )
    scopes: Names | None = Field(None, description="The scopes to ask for. Default: the server's choice.")
    redirect_uri: str | None = Field(
        None, description='The one that the client is registered with: "http://127.0.0.1:8765/callback".'
    )

    @model_validator(mode="after")
    def _whole_client(self) -> Self:
        if self.grant == "client_credentials" and not self.client_secret_env:
            raise ValueError("needs issuer, client_id and client_secret_env for client_credentials")
        if (self.client_id or self.client_secret_env) and not (self.client_id and self.issuer):
            raise ValueError("needs both client_id and issuer, so that no other server is given the client")
        if self.redirect_uri and not self.issuer:
            raise ValueError("needs issuer beside redirect_uri")
        return self


class McpServer(ToolServer):
    """An [mcp.NAME] table: a server and the tools to use from it."""

    command: Names = Field((), description="The program and arguments of a stdio server.")
    url: str | None = Field(None, description="The address of a streamable HTTP server.")
    approval: Literal["auto", "ask"] = Field("ask", description="ask (default) or auto.")
    env: Names = Field((), description="The names of variables to pass to the program. It gets no other key.")
    oauth: OAuth | None = Field(None, description="A registered client, scopes, or client credentials.")

    @property
    def variables(self) -> list[str]:
        secret = self.oauth.client_secret_env if self.oauth else None
        return list(filter(None, [*self.env, *super().variables, secret]))

    @property
    def can_sign_in(self) -> bool:
        """Whether OAuth may set its Authorization header, which it may not if the operator does."""
        has_header = "authorization" in map(str.lower, self.headers_env)
        return bool(self.url) and not (self.token_env or has_header)


class OpenApi(ToolServer):
    """An [openapi.NAME] table: an HTTP API and the operations to use from it."""

    spec: str = Field(description="Its OpenAPI 3.0 or 3.1 file, in JSON or YAML, under skills/.")
    url: str = Field("", description="Where it is served. The file's own servers are never used.")

    @field_validator("url")
    @classmethod
    def _web_address(cls, url: str) -> str:
        if url and not _WEB_ADDRESS.fullmatch(url):
            raise ValueError('should be an address such as "https://api.example.com/v1", with no password')
        return url

    @property
    def spec_path(self) -> str:
        return under_skills(self.spec)


class Nostr(Table):
    """The [nostr] table: relays and identity."""

    relays: Names = Field((), description="The ws:// or wss:// addresses to read from and send to.")
    key_env: str = Field(
        "NOSTR_NSEC", pattern=VARIABLE_PATTERN, description="The variable that holds the agent's secret key."
    )
    contacts: dict[str, str] = Field({}, description="Public keys by name. If set, messages go only to them.")

    @field_validator("relays")
    @classmethod
    def _sockets(cls, relays: tuple[str, ...]) -> tuple[str, ...]:
        if not all(relay.startswith(("ws://", "wss://")) for relay in relays):
            raise ValueError("should each start with wss:// or ws://")
        return relays
