"""The `[sources.level2]` table."""

import ipaddress
import re
import struct
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from asyncua import ua
from pydantic import AfterValidator, ConfigDict, Field, SecretStr, field_validator, model_validator

from meltgate.api import Kind, Phase, Section, SettingsPath

_ADDRESS = r"([\w.-]+|\[.+\])(:[1-9]\d*)?"


def _node_id(text: str) -> str:
    try:
        ua.NodeId.from_string(text).to_binary()
    except (ua.UaError, struct.error):
        raise ValueError(
            f"{text!r} is no NodeId: write it like nsu=urn:plant;s=LF1.Energy or ns=3;i=1001"
        ) from None
    return text


Node = Annotated[str, AfterValidator(_node_id)]


class Tag(Section):
    """Where a signal comes from. A NodeId alone stands for `{ node = "…" }`."""

    node: Node
    """The tag's NodeId. Prefer `nsu=` to `ns=`, because namespace indexes can shift."""
    kind: Kind | None = None
    """`level`, `total`, `counter` or `event`. The default is the signal's documented kind."""
    scale: float = 1.0
    """The signal is the tag's value × `scale` + `offset`."""
    offset: float = 0.0
    """Added after scaling: -273.15 turns kelvins into °C."""
    phases: dict[str, Phase] = Field(default_factory=dict)
    """For `phase`: what each of the plant's state codes or words means."""
    counts: Literal["changes", "writes"] = "changes"
    """For an event with no `trigger`: `writes` also counts an equal value with a new timestamp.
    Choose it only if the server stamps the tag when it is written, and at no other time."""
    trigger: Node | None = None
    """For an event: a sequence number that changes, or a bit that rises, with each new one."""
    heat: Node | None = None
    """For an event: the tag that names its heat, as for a lab result. Empty means the present."""
    sampled: Node | None = None
    """For an event with `heat`: the DateTime tag that says when the sample was taken."""
    blank: tuple[float, ...] | None = None
    """For an event: raw values that mean "none". The default is `[0]` for probes, else `[]`."""

    @model_validator(mode="before")
    @classmethod
    def _from_node_alone(cls, given: Any) -> Any:
        return {"node": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.scale == 0:
            raise ValueError("scale must not be 0")
        if self.sampled and not self.heat:
            raise ValueError("sampled needs heat: a late result must name its heat")
        return self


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
    heartbeat: Node | None = None
    """A tag that the PLC keeps changing. Without one, a stopped PLC looks like a quiet shop."""
    heartbeat_s: float = Field(3.0, ge=0.5, le=600)
    """The PLC counts as stopped when its heartbeat has not changed for this long."""
    interval_s: float = Field(0.1, ge=0.005, le=10)
    """How often the server is asked to sample the tags and send their changes."""
    settle_s: float = Field(0.5, ge=0, le=60)
    """How long an event waits for the rest of its tags, unless they are stamped as new."""
    tags: dict[str, dict[str, Tag]] = Field(min_length=1)
    """Each station's tags, by signal."""
