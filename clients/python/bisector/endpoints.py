"""Where the service is, and how to reach it safely."""

import ipaddress
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import grpc

from bisector.errors import invalid

DEFAULT_PORT = 50051
DEFAULT_ADDRESS = f"127.0.0.1:{DEFAULT_PORT}"

FilePath = str | os.PathLike[str]

_CHANNEL_OPTIONS: tuple[tuple[str, int | str], ...] = (
    ("grpc.lb_policy_name", "round_robin"),
    # Twice the service's limit on a request: a reply may carry the items sent, and more.
    ("grpc.max_receive_message_length", 128 << 20),
    # gRPC's defaults would leave a restarted or new replica unused for up to two minutes.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1_000),
    ("grpc.dns_min_time_between_resolutions_ms", 1_000),
    ("grpc.use_local_subchannel_pool", 1),
    # A replica that vanishes in the middle of a call is noticed long before the deadline.
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
)


# These forms of address are gRPC's own, and go to it as they are.
_GRPC_SCHEMES = ("dns://", "ipv4:", "ipv6:", "unix:")


@dataclass(frozen=True)
class Endpoint:
    """A gRPC target, and whether calls to it surely stay on this machine."""

    target: str
    loopback: bool

    @classmethod
    def parse(cls, address: str) -> "Endpoint":
        address = address.strip().removeprefix("dns:///")
        scheme, _, rest = address.partition(":")
        if not _is_grpc_target(address):
            host, port = _host_and_port(address)
            return cls(f"dns:///[{host}]:{port}" if ":" in host else f"dns:///{host}:{port}", is_loopback(host))
        if scheme in ("ipv4", "ipv6"):
            return cls(address, all(is_loopback(_host_and_port(one)[0]) for one in rest.split(",")))
        return cls(address, scheme == "unix")

    def __str__(self) -> str:
        return self.target.removeprefix("dns:///")

    def channel_options(self, server_name: str | None) -> list[tuple[str, int | str]]:
        options = list(_CHANNEL_OPTIONS)
        if self.loopback:
            # An `https_proxy` in the environment must not take a call, and its token, off this machine.
            options.append(("grpc.enable_http_proxy", 0))
        if server_name:
            options.append(("grpc.ssl_target_name_override", server_name))
        return options


def parse_endpoints(address: str | Sequence[str]) -> list[Endpoint]:
    addresses = address
    if isinstance(address, str):
        addresses = [address] if _is_grpc_target(address) else address.split(",")
    elif not isinstance(address, Iterable):
        raise invalid("address", f"expected HOST:PORT or a list of them, got {address!r}")
    if not addresses:
        raise invalid("address", "expected at least one address")
    return [Endpoint.parse(one) for one in addresses]


def tls_credentials(
    ca_file: FilePath | None, cert_file: FilePath | None, key_file: FilePath | None
) -> grpc.ChannelCredentials:
    if (cert_file is None) != (key_file is None):
        raise invalid("cert_file", "a client certificate needs both cert_file and key_file")
    return grpc.ssl_channel_credentials(
        _pem("ca_file", ca_file), _pem("key_file", key_file), _pem("cert_file", cert_file)
    )


def token_metadata(token: str | None, exposed_to: Sequence[Endpoint]) -> tuple[tuple[str, str], ...]:
    """The headers of every call. `exposed_to` holds the endpoints to which they would travel unencrypted."""
    if token is None:
        return ()
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise invalid("token", "expected one line of printable ASCII")
    for endpoint in exposed_to:
        if not endpoint.loopback:
            raise invalid(
                "token",
                f"it would travel unencrypted to {endpoint}; use TLS, or allow a cleartext token on a trusted network",
            )
    return (("authorization", f"Bearer {token}"),)


def _is_grpc_target(address: str) -> bool:
    # A host may be called "unix".
    return address.startswith(_GRPC_SCHEMES) and not address.partition(":")[2].isdigit()


def _host_and_port(address: str) -> tuple[str, int]:
    with suppress(ValueError):
        parts = urlsplit("//" + address)
        if parts.hostname and not (parts.path or parts.query or parts.fragment or "@" in parts.netloc):
            return parts.hostname, DEFAULT_PORT if parts.port is None else parts.port
    # The address is not repeated, since a mistaken URL may hold a password.
    raise invalid("address", f"expected HOST:PORT without a scheme or path, such as {DEFAULT_ADDRESS}")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _pem(field: str, path: FilePath | None) -> bytes | None:
    if path is None:
        return None
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        # The path is not repeated, since it may be a key passed by mistake in place of its file.
        raise invalid(field, f"cannot read the file: {error.strerror}") from None
    if b"-----BEGIN " not in content:
        raise invalid(field, f"{path} is not a PEM file")
    return content
