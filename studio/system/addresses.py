"""Network addresses."""

from ipaddress import ip_address


def is_loopback(host: str, *, as_target: bool = False) -> bool:
    """Whether a host is this machine. As the target of a connection, 0.0.0.0 and *.localhost are too."""
    try:
        address = ip_address(host.removeprefix("::ffff:"))
    except ValueError:
        name = host.lower().removesuffix(".")
        return name == "localhost" or (as_target and name.endswith(".localhost"))
    return address.is_loopback or (as_target and address.is_unspecified)
