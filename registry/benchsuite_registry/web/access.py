"""Access rules, shared by the pages and the upload route."""

import hmac
import ipaddress
import os
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit


def is_loopback(host: str | None) -> bool:
    """An unset address is not loopback: the server then listens on every address."""
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _host_name(authority: str) -> str | None:
    try:
        return urlsplit(f"//{authority}").hostname
    except ValueError:
        return None


@dataclass(frozen=True)
class Access:
    address: str | None
    token: str | None = None
    sql_enabled: bool = False
    # The names under which a reverse proxy serves a registry that listens on loopback.
    proxy_hosts: tuple[str, ...] = ()

    @classmethod
    def of(cls, address: str | None) -> "Access":
        return cls(
            address,
            os.environ.get("BENCHSUITE_TOKEN", "").strip() or None,
            os.environ.get("BENCHSUITE_ALLOW_SQL", "").lower() in ("1", "true", "yes"),
            tuple(os.environ.get("BENCHSUITE_PROXY_HOSTS", "").lower().replace(",", " ").split()),
        )

    @property
    def is_public(self) -> bool:
        return not is_loopback(self.address) or bool(self.proxy_hosts)

    @property
    def allows_sql(self) -> bool:
        return self.sql_enabled or not self.is_public

    def write_denied(self, presented: str | None) -> str | None:
        """The reason, or None if the write is allowed."""
        if self.token is None and self.is_public:
            return "this public registry has no token; start it with BENCHSUITE_TOKEN to write"
        if self.token is None:
            return None
        given = (presented or "").strip().encode(errors="replace")
        if hmac.compare_digest(given, self.token.encode(errors="replace")):
            return None
        return "the token is wrong" if presented else "this registry needs its token"

    def origin_denied(self, headers: Mapping[str, str]) -> str | None:
        """The reason to reject a cross-origin or DNS-rebinding request, or None."""
        host, origin = headers.get("host", ""), headers.get("origin")
        name = _host_name(host)
        if is_loopback(self.address) and not (is_loopback(name) or name in self.proxy_hosts):
            return (
                "this registry accepts only localhost as its host name; see BENCHSUITE_PROXY_HOSTS"
            )
        if origin is not None:
            authority = origin.partition("://")[2].lower()
            if authority != host.lower() and authority not in self.proxy_hosts:
                return "a page from another origin may not use this registry"
        return None
