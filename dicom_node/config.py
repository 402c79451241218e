"""The configuration file: its schema, how it is read, and how a running node follows changes to it."""

import difflib
import logging
import os
import re
import threading
import tomllib
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args, get_origin
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    IPvAnyNetwork,
    SecretStr,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import ErrorDetails

from dicom_node.analysis.job import Analysis
from dicom_node.facts.kinds import TESTS
from dicom_node.results.kinds import USUAL_KINDS, ResultKind

log = logging.getLogger(__name__)

SHORTEST_PASSWORD = 12


class ConfigError(Exception):
    """The configuration cannot be used. The text names the file, the key and the fix."""


def _ae_title(title: str) -> str:
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", title):
        raise ValueError("an AE title has 1 to 16 ASCII characters and no backslash")
    return title


def _host(host: str) -> str:
    if not re.fullmatch(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[0-9a-fA-F.]*(:[0-9a-fA-F.]*){2,7}", host):
        raise ValueError('give an IP address or a host name alone, such as "10.0.0.5"; the port has its own key')
    return host


def _url(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", url) or urlsplit(url).port == 0:
        raise ValueError('write it like "https://pacs.example/dicom-web"; user, password and token have their own keys')
    return url


def _token(token: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]+", token.get_secret_value()):
        raise ValueError("a token has ASCII characters and no spaces")
    return token


def _test(name: str) -> str:
    if name not in TESTS:
        raise ValueError(f"there is no such test; choose from {', '.join(TESTS)}")
    return name


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return info.context["folder"] / path.expanduser() if info.context else path


def _existing(path: Path) -> Path:
    if not path.exists():
        raise ValueError(f"{path} does not exist")
    return path


def _postgresql(url: SecretStr) -> SecretStr:
    if not re.match(r"postgres(ql)?(\+psycopg)?://", url.get_secret_value()):
        raise ValueError('write "postgresql://user:password@host/database", or leave the key out for SQLite')
    return url


def _password(secret: SecretStr) -> SecretStr:
    if len(secret.get_secret_value()) < SHORTEST_PASSWORD:
        raise ValueError(f"a password has at least {SHORTEST_PASSWORD} characters")
    return secret


def _no_truth_value(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("give a number")
    return value


_Number = BeforeValidator(_no_truth_value)
_Lower = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
_Upper = BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value)
AETitle = Annotated[str, AfterValidator(_ae_title)]
Host = Annotated[str, AfterValidator(_host)]
Port = Annotated[int, _Number, Field(ge=1, le=65535)]
Count = Annotated[int, _Number, Field(ge=1)]
Span = Annotated[float, _Number, Field(ge=0, le=100_000)]
LocalPath = Annotated[Path, AfterValidator(_beside_the_file)]
ExistingPath = Annotated[LocalPath, AfterValidator(_existing)]
Password = Annotated[SecretStr, AfterValidator(_password)]
Test = Annotated[str, _Lower, AfterValidator(_test)]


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
    database_url: Annotated[SecretStr, AfterValidator(_postgresql)] | None = None
    models_dir: LocalPath | None = None
    phase_rules: ExistingPath | None = None


class Peer(_Table):
    """A `[peers.NAME]` table: a system that may send studies or facts, or that the node may call."""

    ae_title: AETitle | None = None
    host: Host
    port: Port | None = None
    also_from: tuple[IPvAnyNetwork, ...] = ()
    results: tuple[Annotated[ResultKind, _Lower], ...] = USUAL_KINDS
    tls: bool = False

    priors: bool = False
    retrieve: Annotated[Literal["move", "get"], _Lower] = "move"
    rejection_notes: bool = False
    commitment: bool = False
    corrections: bool = False

    url: Annotated[str, AfterValidator(_url)] | None = None
    user: str | None = None
    password: SecretStr | None = None
    token: Annotated[SecretStr, AfterValidator(_token)] | None = None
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
    modalities: tuple[Annotated[Literal["CT", "MR"], _Upper], ...] = ("CT", "MR")
    description_contains: tuple[str, ...] = ()
    max_age_days: Span | None = None
    analyses: tuple[Annotated[Analysis, _Lower], ...] = tuple(Analysis)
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
    secret: Annotated[Password, AfterValidator(_token)]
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
                raise ValueError(f"readers: no user is named {name!r}; {_hint(name, self.users)}")
        return self


class Dicomweb(WebServer):
    """The `[dicomweb]` table: where the node accepts STOW."""

    port: Port = 8081


class Hl7(_Table):
    """The `[hl7]` table: where the node accepts HL7 messages, and the laboratory's own codes and units."""

    port: Port = 2575
    tls: bool = False
    codes: dict[Test, tuple[str, ...]] = {}
    units: dict[Test, dict[str, Annotated[float, _Number, Field(gt=0, allow_inf_nan=False)]]] = {}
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
                        raise ValueError(f"routes.{name}.{key}: no peer is named {peer!r}; {_hint(peer, self.peers)}")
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


def load_config(path: Path) -> Config:
    """Reads and validates the file, or raises `ConfigError`."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise ConfigError(f"{path} does not exist; `liver-node init` writes one") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}") from None
    return parse_config(text, path)


def parse_config(text: str, path: Path) -> Config:
    """The settings that `text` would give if it were saved at `path`."""
    try:
        tables = _with_environment(tomllib.loads(text))
        if not tables:  # as an editor leaves it for a moment; a running node would lose its peers
            raise ConfigError("it holds no settings; `liver-node init` writes a file to start from")
        return Config.model_validate(tables, context={"folder": path.absolute().parent})
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}") from None
    except ValidationError as error:
        raise ConfigError("\n".join(f"{path}: {_explain(problem)}" for problem in error.errors())) from None
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


def _with_environment(value: Any, keys: tuple[str, ...] = ()) -> Any:
    def variable(match: re.Match[str]) -> str:
        if not os.environ.get(match[1]):
            raise ConfigError(f"{'.'.join(keys)}: set the environment variable {match[1]}")
        return os.environ[match[1]]

    if isinstance(value, dict):
        return {key: _with_environment(item, (*keys, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_environment(item, keys) for item in value]
    return re.sub(r"\$\{(\w+)\}", variable, value) if isinstance(value, str) else value


def _explain(problem: ErrorDetails) -> str:
    """Never quotes the value, which may be a secret."""
    keys = [part for part in problem["loc"] if isinstance(part, str) and part != "[key]"]
    match problem["type"]:
        case "extra_forbidden":
            message = f"unknown key; {_hint(keys[-1], _table_at(keys[:-1]).model_fields)}"
        case "missing":
            message = "missing; add this key"
        case "tuple_type":
            message = 'give a list in square brackets, such as ["a", "b"]'
        case "model_type" | "dict_type":
            message = f"should be a table, headed [{'.'.join(keys)}{'.NAME' * (problem['type'] == 'dict_type')}]"
        case _:
            message = problem["msg"].removeprefix("Value error, ")
    return f"{'.'.join(keys)}: {message}" if keys else message


def _table_at(keys: list[str]) -> type[BaseModel]:
    table: type[BaseModel] = Config
    names = iter(keys)
    for key in names:
        annotation = table.model_fields[key].annotation
        table = next(t for t in (*get_args(annotation), annotation) if isinstance(t, type) and issubclass(t, BaseModel))
        if get_origin(annotation) is dict:
            next(names, None)  # the name of a peer or a route
    return table


def _hint(word: str, known: dict[str, Any]) -> str:
    if close := difflib.get_close_matches(word.lower(), known, n=1):
        return f"did you mean {close[0]}?"
    return f"choose from {', '.join(known)}" if known else "none is listed"


class LiveConfig:
    """The file's latest valid settings. Those that sockets and the index were opened with wait for a restart."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.problem: str | None = None
        """Why the file as it stands is not, or not wholly, in force."""
        self._lock = threading.Lock()
        self._stamp = self._file_stamp()
        self._config = load_config(path)

    def current(self) -> Config:
        """The settings in force, read again if the file has changed."""
        with self._lock:
            if (stamp := self._file_stamp()) != self._stamp:
                self._stamp = stamp
                self._reload()
            return self._config

    def _file_stamp(self) -> tuple[int, ...]:
        try:
            status = self.path.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_ctime_ns, status.st_size

    def _reload(self) -> None:
        try:
            new = load_config(self.path)
        except ConfigError as error:
            self.problem = str(error)
            log.error("The old settings stay in force. %s", error)
            return
        old, wanted = _fixed_at_start(self._config), _fixed_at_start(new)
        kept = {key: getattr(self._config.node, key) for key in _FIXED_NODE_KEYS}
        self._config = new.model_copy(update={"node": new.node.model_copy(update=kept)})
        changed = [key for key in old if old[key] != wanted[key]]
        self.problem = f"A restart is needed for {', '.join(changed)}" if changed else None
        log.log(logging.WARNING if changed else logging.INFO, "Settings reloaded. %s", self.problem or "")


_FIXED_NODE_KEYS = ("host", "port", "data_dir", "database_url")


def _fixed_at_start(config: Config) -> dict[str, object]:
    return {f"node.{key}": getattr(config.node, key) for key in _FIXED_NODE_KEYS} | {
        "tls.port": config.tls and config.tls.port,
        "hl7.port": config.hl7 and config.hl7.port,
        "[dicomweb]": config.dicomweb,
        "[console]": config.console and config.console.model_dump(exclude={"users", "readers", "proxy"}),
    }
