"""The tables and keys of the configuration file."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    IPvAnyNetwork,
    SecretStr,
    model_validator,
)

from dicom_node.analysis.job import Analysis
from dicom_node.config.values import (
    AETitle,
    Count,
    DatabaseUrl,
    ExistingPath,
    Host,
    LocalPath,
    Lower,
    Number,
    Password,
    Port,
    ProxySecret,
    Span,
    Test,
    Token,
    Upper,
    Url,
    hint,
)
from dicom_node.results.kinds import USUAL_KINDS, ResultKind


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True, validate_default=True)


class Node(_Table):
    """The `[node]` table: the node's own address, its folders and its timers."""

    ae_title: AETitle = "LIVER_AI"
    host: Host = "127.0.0.1"
    port: Port = 11112
    data_dir: LocalPath = Path("data")
    quiet_seconds: Annotated[Span, Field(gt=0)] = 30
    incomplete_wait_minutes: Span = 40
    database_url: DatabaseUrl | None = None
    models_dir: LocalPath | None = None
    phase_rules: ExistingPath | None = None
    peers_file: LocalPath | None = None
    """Holds further peers and routes and nothing else, so that the node may write it and not this file."""


class Peer(_Table):
    """A `[peers.NAME]` table: a system that may send studies or facts, or that the node may call."""

    ae_title: AETitle | None = None
    host: Host
    port: Port | None = None
    also_from: tuple[IPvAnyNetwork, ...] = ()
    results: tuple[Annotated[ResultKind, Lower], ...] = USUAL_KINDS
    tls: bool = False

    priors: bool = False
    retrieve: Annotated[Literal["move", "get"], Lower] = "move"
    rejection_notes: bool = False
    commitment: bool = False
    corrections: bool = False

    url: Url | None = None
    user: str | None = None
    password: SecretStr | None = None
    token: Token | None = None
    trusted: ExistingPath | None = None
    stow_secret: Password | None = None

    sends_hl7: bool = False
    issuers: dict[str, str] = {}
    """The Issuer of Patient ID in the images, for each assigning authority in its messages."""
    hl7_port: Port | None = None
    hl7_application: str | None = None
    hl7_facility: str | None = None

    @property
    def is_archive(self) -> bool:
        """Whether the node can call it by DIMSE or DICOMweb."""
        return bool(self.port or self.url)

    @property
    def is_destination(self) -> bool:
        return self.is_archive or bool(self.hl7_port)

    @property
    def sends_studies(self) -> bool:
        return bool(self.ae_title or self.stow_secret)

    @property
    def address(self) -> str:
        """Where the node calls it, or else where it calls from."""
        port = self.port or self.hl7_port
        return self.url or (f"{self.host}:{port}" if port else self.host)

    def takes(self, kind: str) -> bool:
        """Whether it gets results of this kind. A reporting system gets the impression of the text report."""
        return kind in self.results and (kind == ResultKind.TEXT or not self.hl7_port)

    @model_validator(mode="before")
    @classmethod
    def _host_of_the_url(cls, keys: Any) -> Any:
        if isinstance(keys, dict) and isinstance(keys.get("url"), str):
            return {"host": urlsplit(keys["url"].strip()).hostname or "localhost"} | keys
        return keys

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        faults = {
            "give only one of port, url and hl7_port; list the system under a second name for another": (
                sum(map(bool, (self.port, self.url, self.hl7_port))) > 1
            ),
            "priors and rejection_notes need a port or a url": (
                (self.priors or self.rejection_notes) and not self.is_archive
            ),
            "commitment needs a DICOM port": self.commitment and not self.port,
            "user, password, token and trusted need a url": (
                (self.user or self.password or self.token or self.trusted) and not self.url
            ),
            "give user and password together, or a token alone": (
                bool(self.user) != bool(self.password) or (self.token and self.user)
            ),
            "with tls, the url must begin with https": self.tls and self.url and self.url.startswith("http:"),
        }
        for fault, is_present in faults.items():
            if is_present:
                raise ValueError(fault)
        return self


class Route(_Table):
    """A `[routes.NAME]` table: which studies it takes, how they are analysed and who gets the results."""

    called_ae_title: AETitle | None = None
    """None is the node's own."""
    senders: tuple[str, ...] | None = None
    modalities: tuple[Annotated[Literal["CT", "MR"], Upper], ...] = ("CT", "MR")
    description_contains: tuple[str, ...] = ()
    max_age_days: Span | None = None
    analyses: tuple[Annotated[Analysis, Lower], ...] = tuple(Analysis)
    destinations: tuple[str, ...] | None = None
    """None is back to the sender, and to every reporting system."""
    hcc_risk: bool = False

    def admits(self, sender: str) -> bool:
        return self.senders is None or sender in self.senders


class Tls(_Table):
    """The `[tls]` table: the certificates for DICOM TLS."""

    certificate: ExistingPath
    key: ExistingPath
    key_password: SecretStr | None = None
    trusted: ExistingPath
    port: Port = 2762


class Limits(_Table):
    """The `[limits]` table: the bounds past which an association, an instance or an analysis is stopped."""

    associations: Count = 32
    idle_seconds: Count = 60
    instance_mb: Count = 2048
    instance_voxels: Count = 1_000_000_000
    study_instances: Count = 20_000
    free_disk_mb: Count = 1024
    analysis_seconds: Count = 900
    analysis_memory_mb: Count = 8192
    priors_seconds: Count = 300
    prior_studies: Count = 3
    worker_silence_seconds: Annotated[Count, Field(ge=3)] = 30


class Retention(_Table):
    """The `[retention]` table: how long patient data stay."""

    days: Span = 7
    history_days: Annotated[Span, Field(gt=0)] | None = None
    """How long names, IDs and records for priors stay. None is for ever, so that an upgrade deletes nothing."""
    reviewed_cases: bool = False
    """Whether a reviewed study's volumes and labels stay, for training, until the study is deleted."""


class WebServer(_Table):
    """The address and the certificate of an HTTP server."""

    host: Host = "127.0.0.1"
    port: Port
    certificate: ExistingPath | None = None
    key: ExistingPath | None = None

    @model_validator(mode="after")
    def _certificate_has_a_key(self) -> Self:
        if bool(self.certificate) != bool(self.key):
            raise ValueError("for HTTPS, give both certificate and key")
        return self


class Role(StrEnum):
    """What a user of the console may do. A reader sees studies and enters facts, and nothing administrative."""

    ADMINISTRATOR = "administrator"
    READER = "reader"


class Proxy(_Table):
    """The `[console.proxy]` table: a proxy that signs users on, and what each of them may do."""

    addresses: Annotated[tuple[IPvAnyNetwork, ...], Field(min_length=1)]
    secret: ProxySecret
    """An address alone is no proof: every program on the proxy's machine has it."""
    user_header: Annotated[str, Field(pattern=r"^[A-Za-z0-9-]+$")] = "X-Forwarded-User"
    administrators: tuple[str, ...] = ()
    readers: tuple[str, ...] = ()

    def role(self, user: str) -> Role | None:
        """None for a user who is not listed. Among the readers, "*" stands for everyone."""
        if user in self.administrators:
            return Role.ADMINISTRATOR
        return Role.READER if {user, "*"} & set(self.readers) else None


class Console(WebServer):
    """The `[console]` table: the address and users of the web pages."""

    port: Port = 8080
    users: dict[str, Password] = {}
    """For each name a hash from `liver-node users set`, or the password itself, from the environment."""
    readers: tuple[str, ...] = ()
    """The other users are administrators."""
    proxy: Proxy | None = None

    def role(self, user: str) -> Role | None:
        """The role of a user with a password."""
        if user not in self.users:
            return None
        return Role.READER if user in self.readers else Role.ADMINISTRATOR

    @model_validator(mode="after")
    def _readers_are_users(self) -> Self:
        for name in self.readers:  # a mistyped name would leave that user an administrator
            if name not in self.users:
                raise ValueError(f"readers: no user is named {name!r}; {hint(name, self.users)}")
        return self


class Dicomweb(WebServer):
    """The `[dicomweb]` table: where the node accepts STOW."""

    port: Port = 8081


class Hl7(_Table):
    """The `[hl7]` table: where the node accepts HL7 messages, and the laboratory's own codes and units."""

    port: Port = 2575
    tls: bool = False
    codes: dict[Test, tuple[str, ...]] = {}
    units: dict[Test, dict[str, Annotated[float, Number, Field(gt=0, allow_inf_nan=False)]]] = {}
    """For each test, what to multiply a value in each unit by."""


class Config(_Table):
    """The whole configuration. docs/configuration.md describes every key."""

    node: Node = Field(default={})  # type: ignore[assignment]  # validated, so data_dir starts at the file
    peers: dict[str, Peer] = {}
    routes: dict[str, Route] = {}
    tls: Tls | None = None
    limits: Limits = Limits()
    retention: Retention = Retention()
    console: Console | None = None
    dicomweb: Dicomweb | None = None
    hl7: Hl7 | None = None

    def reaches(self, peer: str) -> bool:
        """Whether this peer is listed, with somewhere to send to."""
        return peer in self.peers and self.peers[peer].is_destination

    @property
    def archives(self) -> list[str]:
        """The names of the peers that studies are fetched from."""
        return [name for name, peer in self.peers.items() if peer.priors]

    def called_title(self, route: Route) -> str:
        return route.called_ae_title or self.node.ae_title

    @property
    def called_titles(self) -> set[str]:
        """Every AE title that the node answers to."""
        return {self.node.ae_title, *map(self.called_title, self.routes.values())}

    @model_validator(mode="after")
    def _routes_name_peers(self) -> Self:
        for name, route in self.routes.items():
            for key, peers in (("senders", route.senders), ("destinations", route.destinations)):
                for peer in peers or ():
                    if peer not in self.peers:
                        raise ValueError(f"routes.{name}.{key}: no peer is named {peer!r}; {hint(peer, self.peers)}")
            for peer in route.destinations or ():
                if not self.reaches(peer):
                    raise ValueError(f"routes.{name}.destinations: results cannot reach {peer}; set peers.{peer}.port")
        return self

    @model_validator(mode="after")
    def _peers_are_usable(self) -> Self:
        for name, peer in self.peers.items():
            if peer.tls and self.tls is None:
                raise ValueError(f"peers.{name}.tls: add a [tls] table with certificate, key and trusted")
            if peer.ae_title is None and (peer.port or not (peer.is_destination or peer.stow_secret or peer.sends_hl7)):
                raise ValueError(f"peers.{name}.ae_title: missing; add this key")
            if peer.stow_secret and self.dicomweb is None:
                raise ValueError(f"peers.{name}.stow_secret: add a [dicomweb] table, which says where the node listens")
            if peer.sends_hl7 and self.hl7 is None:
                raise ValueError(f"peers.{name}.sends_hl7: add an [hl7] table, which says where the node listens")
            if peer.sends_hl7 and peer.tls and self.hl7 and not self.hl7.tls:
                raise ValueError(f"peers.{name}.tls: its HL7 messages would come without TLS; set hl7.tls")
            if peer.stow_secret and peer.tls and self.dicomweb and not self.dicomweb.certificate:
                raise ValueError(
                    f"peers.{name}.tls: its STOW requests would come without TLS; set dicomweb.certificate"
                )
            routed = any(route.admits(name) and route.destinations is not None for route in self.routes.values())
            if peer.sends_studies and not (peer.is_archive or routed or peer.corrections):
                raise ValueError(
                    f"peers.{name}: results have nowhere to go; give it a port, or add a route with destinations"
                )
        if self.hl7 and self.hl7.tls and self.tls is None:
            raise ValueError("hl7.tls: add a [tls] table with certificate, key and trusted")
        if self.tls and self.tls.port == self.node.port:
            raise ValueError("tls.port: choose another port than node.port")
        return self
