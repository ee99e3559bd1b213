"""Which hosts are this machine, by their spelling alone: no name is looked up."""

from ipaddress import ip_address


def is_loopback(host: str, *, or_unspecified: bool = False) -> bool:
    """A listener's own setting may be unspecified, as `0.0.0.0` is, and that also leads here."""
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or (or_unspecified and address.is_unspecified)
