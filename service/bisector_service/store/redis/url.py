"""Redis URLs. They hold passwords, so no message repeats any part of one."""

import ssl
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from bisector_service.errors import InvalidArgument

_FORMS = (
    "redis://[USER:PASSWORD@]HOST[:PORT][/DB], redis+sentinel://HOST[:PORT],.../SERVICE[/DB] or "
    "redis+cluster://HOST[:PORT],..., with rediss for TLS and special characters percent-encoded"
)
_TLS_OPTIONS = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_SENTINEL_OPTIONS = ("sentinel_username", "sentinel_password")


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        """An address as Redis writes it: `HOST:PORT`, with no brackets round an IPv6 host."""
        host, _, port = text.rpartition(":")
        return cls(host, int(port))


@dataclass(frozen=True)
class RedisUrl:
    # "", "sentinel" or "cluster".
    topology: str
    addresses: list[Address]
    service: str
    tls: bool
    # Arguments for redis-py's connections.
    server_options: dict[str, Any] = field(repr=False)
    sentinel_options: dict[str, Any] = field(repr=False)


def parse_url(url: str) -> RedisUrl:
    try:
        return _parse(url.strip())
    except ValueError:
        raise _invalid(f"must have the form {_FORMS}") from None


def _parse(url: str) -> RedisUrl:
    scheme, _, rest = url.partition("://")
    scheme, _, topology = scheme.lower().partition("+")
    rest, _, query = rest.partition("?")
    location, *path = rest.rstrip("/").split("/")
    credentials, _, hosts = location.rpartition("@")
    service = unquote(path.pop(0)) if topology == "sentinel" and path else ""
    addresses = [_address(host, 26379 if service else 6379) for host in hosts.split(",")]
    (db,) = map(int, path or ["0"])
    shaped = {"": len(addresses) == 1, "sentinel": bool(service), "cluster": db == 0}
    if scheme not in ("redis", "rediss") or not shaped.get(topology):
        raise ValueError

    options = dict(parse_qsl(query.replace("+", "%2B"), strict_parsing=bool(query)))
    allowed = (_TLS_OPTIONS if scheme == "rediss" else ()) + (_SENTINEL_OPTIONS if service else ())
    if not options.keys() <= set(allowed):
        raise _invalid(
            f"has an unknown option; rediss takes {', '.join(_TLS_OPTIONS)}; Sentinel, {', '.join(_SENTINEL_OPTIONS)}"
        )
    tls = {name: options[name] for name in _TLS_OPTIONS if name in options}
    _check_tls_files(tls)
    username, _, password = map(unquote, credentials.partition(":"))
    return RedisUrl(
        topology,
        addresses,
        service,
        scheme == "rediss",
        {"username": username or None, "password": password or None, "db": db, **tls},
        {"username": options.get("sentinel_username"), "password": options.get("sentinel_password"), **tls},
    )


def _address(text: str, default_port: int) -> Address:
    parts = urlsplit(f"//{text}")
    if not parts.hostname or parts.netloc != text:
        raise ValueError
    return Address(parts.hostname.encode("idna").decode(), parts.port or default_port)


def _check_tls_files(files: dict[str, str]) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if "ssl_ca_certs" in files:
            context.load_verify_locations(files["ssl_ca_certs"])
        if files.keys() - {"ssl_ca_certs"}:
            context.load_cert_chain(files.get("ssl_certfile", ""), files.get("ssl_keyfile"), password="")
    except OSError as error:
        raise _invalid(f"names a certificate or key that can't be loaded: {error.strerror}") from None


def _invalid(cause: str) -> InvalidArgument:
    return InvalidArgument("BAD_REDIS_URL", f"the Redis URL {cause}")
