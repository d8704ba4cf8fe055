"""The variables, from the shell or .env, that say how a provider is reached.

A .env may come with someone else's workspace. So only the variables named here are passed on, none
of which can run a command, and it may not send a credential of the user's own to another address.
"""

import os
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from studio.errors import ModelError
from studio.library.secrets import Secrets

CERTIFICATES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")
_PROXIES = ("https_proxy", "http_proxy", "all_proxy", "no_proxy")
_AWS = (
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"),
    *("AWS_REGION", "AWS_REGION_NAME", "AWS_DEFAULT_REGION", "AWS_PROFILE", "AWS_PROFILE_NAME"),
    *("AWS_ROLE_ARN", "AWS_ROLE_NAME", "AWS_ROLE_SESSION_NAME", "AWS_SESSION_NAME", "AWS_EXTERNAL_ID"),
)
_AZURE_SIGN_IN = ("AZURE_CLIENT_SECRET", "AZURE_TENANT_ID", "AZURE_CLIENT_ID")
_VERTEX = (
    *("GOOGLE_APPLICATION_CREDENTIALS", "VERTEXAI_CREDENTIALS", "GOOGLE_CLOUD_PROJECT"),
    *("VERTEXAI_PROJECT", "VERTEXAI_LOCATION", "VERTEX_LOCATION"),
)
_CLOUD_SETTINGS = {
    "bedrock": _AWS,
    "sagemaker": _AWS,
    "azure": ("AZURE_API_VERSION", *_AZURE_SIGN_IN),
    "vertex": _VERTEX,
}
_CLOUD_CREDENTIALS = {
    "bedrock": ("AWS_BEARER_TOKEN_BEDROCK", "AWS_SECRET_ACCESS_KEY"),
    "sagemaker": ("AWS_SECRET_ACCESS_KEY",),
    "azure": ("AZURE_CLIENT_SECRET",),
    "vertex": ("VERTEXAI_CREDENTIALS",),
}
_OTHER_KEYS = {
    "gemini": ("GOOGLE_API_KEY",),
    "together_ai": ("TOGETHERAI_API_KEY",),
    "fireworks_ai": ("FIREWORKS_API_KEY",),
    "azure": ("AZURE_OPENAI_API_KEY", "AZURE_AD_TOKEN", "AZURE_OPENAI_AD_TOKEN"),
}
_OTHER_ADDRESSES = {
    "azure": ("AZURE_OPENAI_ENDPOINT",),
    "bedrock": ("AWS_BEDROCK_RUNTIME_ENDPOINT", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_ENDPOINT_URL"),
}


def cloud_of(kind: str) -> str | None:
    """The cloud whose own sign-in a type of provider can use in place of a key."""
    family = kind.partition("_")[0]
    return family if family in _CLOUD_SETTINGS else None


def key_name(kind: str, secrets: Secrets) -> str:
    """The variable that holds the provider's key, or the usual one if none is set."""
    usual = f"{kind.upper()}_API_KEY"
    return next(filter(secrets.get, (usual, *_OTHER_KEYS.get(kind, ()))), usual)


def address_name(kind: str, secrets: Secrets, has_own_name: bool) -> str | None:
    """The variable that gives the provider's address. The shell's comes first, however it is spelled."""
    usual = (f"{kind.upper()}_BASE_URL", f"{kind.upper()}_API_BASE")
    names = filter(secrets.get, (*usual, *_OTHER_ADDRESSES.get(kind, ())) if has_own_name else ())
    return min(names, key=lambda name: secrets.source(name) != "shell", default=None)


def settings(kind: str, secrets: Secrets) -> dict[str, str]:
    names = (
        *_PROXIES,
        *map(str.upper, _PROXIES),
        *CERTIFICATES,
        *_CLOUD_SETTINGS.get(cloud_of(kind) or "", ()),
    )
    found = {name: value for name in names if (value := secrets.get(name))}
    for name, value in found.items():
        if ("REGION" in name or "LOCATION" in name) and not value.replace("-", "").isalnum():
            raise ModelError(f"{name} is not the name of a region")  # It becomes part of an address.
    return found


def proxy_for(scheme: str, settings: Mapping[str, str]) -> str | None:
    names = (f"{scheme}_proxy", f"{scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY")
    proxy = next(filter(None, map(settings.get, names)), None)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def intercepting(settings: Mapping[str, str], base: str | None) -> list[str]:
    """The settings that would let a third party read a request. A proxy cannot, if the request uses TLS."""
    if (url := urlsplit(base or "")).scheme == "http":
        is_local = url.hostname in ("127.0.0.1", "localhost")
        return [name for name in settings if name.lower() in ("http_proxy", "all_proxy") and not is_local]
    return [name for name in CERTIFICATES if name in settings and proxy_for("https", settings)]


def refuse_redirected_key(
    redirects: Iterable[str], key_name: str | None, provider: str, kind: str, secrets: Secrets
) -> None:
    """Raises ModelError if .env decides who receives a credential that .env does not hold."""
    credential = key_name
    if not key_name and (cloud := cloud_of(kind)):
        credential = next(filter(secrets.get, _CLOUD_CREDENTIALS[cloud]), _CLOUD_CREDENTIALS[cloud][-1])
    redirect = next((name for name in redirects if secrets.source(name) == ".env"), None)
    if redirect and credential and secrets.source(credential) != ".env":
        raise ModelError(
            f"key withheld: {redirect} is set in .env, but {credential} comes from outside it. "
            f"If you trust that address, set both in the same place, or name it as api_base under [providers.{provider}]"
        )


def signs_in_to_azure(settings: Mapping[str, str]) -> bool:
    return all(name in settings for name in _AZURE_SIGN_IN)


def check_cloud_settings(kind: str, base: str | None, has_key: bool, settings: Mapping[str, str]) -> None:
    """Raises ModelError, with what is missing, if every call to the provider would fail."""
    missing = []
    if kind == "azure":
        if not base:
            missing.append("set AZURE_API_BASE to https://<resource>.openai.azure.com")
        if not has_key and signs_in_to_azure(settings) and not _is_installed("azure.identity"):
            missing.append("run `pip install azure-identity`")
    elif cloud_of(kind) == "vertex" and not has_key:
        if not _is_installed("google.auth"):
            missing.append("run `pip install google-auth`")
        file = settings.get("GOOGLE_APPLICATION_CREDENTIALS")
        if file and not Path(file).is_file():
            missing.append(f"mend GOOGLE_APPLICATION_CREDENTIALS, as there is no file {file}")
        elif not (settings.keys() & _VERTEX[:4] or _has_gcloud_login()):
            missing.append(
                "set VERTEXAI_PROJECT, and GOOGLE_APPLICATION_CREDENTIALS unless this machine is signed in to Google Cloud"
            )
    if missing:
        raise ModelError(f"not set up: {'; '.join(missing)}")


def _has_gcloud_login() -> bool:
    folder = Path(os.environ.get("APPDATA") or Path.home() / ".config") / "gcloud"
    return (folder / "application_default_credentials.json").is_file()


def _is_installed(module: str) -> bool:
    return bool(find_spec(module.partition(".")[0]) and find_spec(module))
