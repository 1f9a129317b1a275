"""The `[opcua]` table."""

import ipaddress
from typing import Annotated, Literal, Self

from pydantic import Field, SecretStr, StringConstraints, field_validator, model_validator

from meltgate.api import Section
from meltgate.system.passwords import HASH

_Host = Annotated[str, StringConstraints(min_length=1, max_length=253)]


class UserSettings(Section):
    password_hash: SecretStr
    """What `meltgate hash-password` prints."""
    role: Literal["reader", "operator"] = "reader"
    """Only an `operator` may acknowledge alarms."""

    @field_validator("password_hash")
    @classmethod
    def _is_a_hash(cls, given: SecretStr) -> SecretStr:
        if not HASH.fullmatch(given.get_secret_value()):
            raise ValueError("this is not a hash: paste what `meltgate hash-password` prints")
        return given


class OpcUaSettings(Section):
    host: _Host = "127.0.0.1"
    """The address to listen on; `0.0.0.0` is every one. Off loopback, clients must encrypt."""
    port: int = Field(4840, ge=1, le=65535)
    """The TCP port."""
    names: tuple[_Host, ...] = ()
    """Other host names and addresses by which clients reach the gateway, for its certificate."""
    allow_unencrypted: bool | None = None
    """`true` lets anyone read with no certificate, as old PLCs need. Unset: only on loopback."""
    require_login: bool = False
    """Every client must give a user's name and password, besides a trusted certificate."""
    users: dict[str, UserSettings] = Field(default_factory=dict)
    """A table for each user, who may log in from any trusted client."""
    max_sessions: int = Field(100, ge=1, le=400)
    """Clients at one time."""
    max_monitored_items: int = Field(50_000, ge=1)
    """Subscribed tags, summed over all clients."""
    session_timeout_s: float = Field(60, ge=1, le=3600)
    """A client that is silent for this long is disconnected. It may ask for less."""

    @field_validator("host", "names")
    @classmethod
    def _is_a_host(cls, given: str | tuple[str, ...]) -> str | tuple[str, ...]:
        for name in [given] if isinstance(given, str) else given:
            if not _address(name) and not (name.isascii() and set(name).isdisjoint(":/@[] ")):
                raise ValueError("give a bare host name in ASCII, or an IP address")
        return given

    @model_validator(mode="after")
    def _login_is_possible(self) -> Self:
        if self.require_login and not self.users:
            raise ValueError("require_login would shut everyone out: add [opcua.users.NAME]")
        if self.require_login and self.allow_unencrypted:
            raise ValueError("unencrypted clients cannot log in: drop allow_unencrypted")
        return self

    @property
    def url(self) -> str:
        return f"opc.tcp://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"

    @property
    def on_loopback(self) -> bool:
        address = _address(self.host)
        return address.is_loopback if address else self.host == "localhost"

    @property
    def takes_unencrypted(self) -> bool:
        if self.allow_unencrypted is None:
            return self.on_loopback and not self.require_login
        return self.allow_unencrypted

    @property
    def certified_names(self) -> tuple[str, ...]:
        """What clients will look for in the gateway's certificate."""
        address = _address(self.host)
        return self.names if address and address.is_unspecified else (self.host, *self.names)


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
