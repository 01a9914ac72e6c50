"""Who may do what. The page and the upload route both ask here."""

import hmac
import ipaddress
import os
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit


def is_loopback(host: str | None) -> bool:
    """An address that is not set means every address."""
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
        if self.token is None:
            return (
                "this registry is open to the network and has no token, so it takes no writes; "
                "start it with BENCHSUITE_TOKEN set"
                if self.is_public
                else None
            )
        given = (presented or "").strip().encode(errors="replace")
        if hmac.compare_digest(given, self.token.encode(errors="replace")):
            return None
        return "the token is wrong" if presented else "this registry needs its token"

    def origin_denied(self, headers: Mapping[str, str]) -> str | None:
        """Refuses a page from another origin, and one whose name was pointed at loopback."""
        host, origin = headers.get("host", ""), headers.get("origin")
        name = _host_name(host)
        if is_loopback(self.address) and not (is_loopback(name) or name in self.proxy_hosts):
            return "this registry answers only to localhost; see BENCHSUITE_PROXY_HOSTS"
        if origin is not None:
            authority = origin.partition("://")[2].lower()
            if authority != host.lower() and authority not in self.proxy_hosts:
                return "a page from another origin may not use this registry"
        return None
