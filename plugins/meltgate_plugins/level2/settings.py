"""The `[sources.level2]` table."""

import ipaddress
import re
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, SecretStr, ValidationError, field_validator, model_validator

from meltgate.api import Section, SettingsPath
from meltgate.shaping import Address, Tag
from meltgate_plugins.level2 import node_ids

_ADDRESS = r"([\w.-]+|\[.+\])(:[1-9]\d*)?"


class Connection(Section):
    model_config = ConfigDict(hide_input_in_errors=True)

    url: str
    """The server, as `opc.tcp://host:port/path`."""
    security: Literal["encrypted", "none"] | None = None
    """The default is `encrypted` (SignAndEncrypt), except on loopback with no certificate set."""
    server_certificate: SettingsPath | None = None
    """A DER or PEM file: the server's certificate, or its authority's. Others are refused."""
    user: str | None = None
    """The user to log in as. The default is anonymous."""
    password: SecretStr | None = None
    """The user's password. Under systemd, prefer `password_credential`."""
    password_credential: str | None = Field(None, pattern=r"^\w[\w.-]*$")
    """The name of the systemd credential that holds the password."""
    timeout_s: float = Field(3.0, ge=0.5, le=600)
    """The link counts as lost when the server has said nothing for this long."""

    @field_validator("url")
    @classmethod
    def _plain_url(cls, url: str) -> str:
        if "@" in url:
            raise ValueError("give the user and password as settings, not in the url")
        parts = urlsplit(url)
        if parts.scheme != "opc.tcp" or not re.fullmatch(_ADDRESS, parts.netloc):
            raise ValueError("write the url like opc.tcp://host:4840")
        return url if parts.port else parts._replace(netloc=f"{parts.netloc}:4840").geturl()

    @model_validator(mode="after")
    def _safe(self) -> Self:
        passwords = (self.password is not None) + (self.password_credential is not None)
        if passwords != (self.user is not None):
            raise ValueError("give user with either password or password_credential")
        if self.encrypted and self.server_certificate is None:
            raise ValueError(
                "set server_certificate, which `meltgate browse URL --save-certificate FILE` "
                'fetches, or allow an unencrypted link with security = "none"'
            )
        if not self.encrypted and self.server_certificate is not None:
            raise ValueError('security = "none" cannot check server_certificate: remove one')
        if not self.encrypted and self.user is not None and not self._on_loopback:
            raise ValueError("a password is only sent encrypted: set server_certificate")
        return self

    @property
    def encrypted(self) -> bool:
        if self.security is not None:
            return self.security == "encrypted"
        return self.server_certificate is not None or not self._on_loopback

    @property
    def _on_loopback(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"


class Level2Settings(Connection):
    standby_url: str | None = None
    """A second server with the same tags, used when the one in use fails."""
    standby_certificate: SettingsPath | None = None
    """The standby's certificate. The default is `server_certificate`."""
    heartbeat: Address | None = None
    """A counter that the PLC keeps changing. Without one, values are Uncertain in a quiet shop."""
    heartbeat_s: float = Field(3.0, ge=0.5, le=600)
    """The PLC counts as stopped when its heartbeat has not changed for this long."""
    interval_s: float = Field(0.1, ge=0.005, le=10)
    """How often the server is asked to sample the tags and send their changes. It may be slower."""
    settle_s: float = Field(0.5, ge=0, le=60)
    """How much later than an event's trigger the PLC may write the event's other tags."""
    tags: dict[str, dict[str, Tag]] = Field(min_length=1)
    """Each station's tags, by signal."""

    @field_validator("heartbeat", "tags")
    @classmethod
    def _node_ids(cls, given: Any) -> Any:
        tags = (
            (tag for each in given.values() for tag in each.values()) if type(given) is dict else ()
        )
        for address in (given, *(address for tag in tags for address in tag.addresses())):
            if isinstance(address, Address):
                node_ids.parse(address.node)
        return given

    @model_validator(mode="after")
    def _safe_standby(self) -> Self:
        if self.standby_certificate and not self.standby_url:
            raise ValueError("standby_certificate is only for a standby_url")
        try:
            self.servers()
        except ValidationError as error:
            fault = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise ValueError(f"for standby_url, {fault}") from None
        return self

    def servers(self) -> list[Connection]:
        if self.standby_url is None:
            return [self]
        shared = {key: getattr(self, key) for key in Connection.model_fields}
        certificate = self.standby_certificate or self.server_certificate
        own = {"url": self.standby_url, "server_certificate": certificate}
        return [self, Connection.model_validate(shared | own)]
