"""Tests whether a node with this configuration can do its work, and says how to mend what fails."""

import errno
import logging
import os
import stat
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from filelock import Timeout
from sqlalchemy.exc import SQLAlchemyError

from dicom_node.admin.peer_checks import check_peers
from dicom_node.admin.verdicts import Check, CheckStatus, is_loopback
from dicom_node.analysis.job import Job
from dicom_node.config import Config, ConfigError, load_config
from dicom_node.network import tls
from dicom_node.network.web import bind, check_certificate
from dicom_node.results.kinds import Status
from dicom_node.service import health, operations
from dicom_node.service.analysis_process import AnalysisError, AnalysisProcess
from inference.models.card import ModelError
from inference.models.library import Library
from inference.phases.rules import RulesError, load_rules
from storage.files import FileStore
from storage.index import StorageError
from storage.tables import State

_ROOM_FOR_A_FEW_STUDIES_MB = 4096


def check(path: Path) -> Iterator[Check]:
    """Runs every check on the configuration file at `path`."""
    try:
        config = load_config(path)
        load_rules(config.node.phase_rules)
    except (ConfigError, RulesError) as error:
        yield Check("configuration", CheckStatus.FAILED, str(error), "Correct that; the other checks depend on it.")
        return
    yield Check("configuration", CheckStatus.OK, str(path))
    yield (models := _models(config))
    if models.verdict is not CheckStatus.FAILED:
        yield from _outside_models(config)
    yield _disk(config)
    index_checks, workers = _database(config)
    yield from index_checks
    yield from _ports(config, workers)
    yield from _tls(config)
    yield from _console(config)
    yield from _dicomweb(config)
    yield from check_peers(config)


def _models(config: Config) -> Check:
    from dicom_node.analysis import runner

    try:
        library = Library(config.node.models_dir)
        models = library.installed()
        for model in models:
            model.verify()
        _load_fibrosis_model(library)
        runner.warm_up(config.node.models_dir)
    except ModelError as error:
        remedy = "Copy a site's model again or correct node.models_dir. For a shipped one, install liver-node again."
        return Check("models", CheckStatus.FAILED, str(error), remedy)
    detail, folder = f"{len(models)} match their cards, and the networks load", config.node.models_dir
    if folder and folder.resolve().is_relative_to(config.node.data_dir.resolve()):
        remedy = "A model can name code to run. Move node.models_dir to a folder that the node cannot write to."
        return Check("models", CheckStatus.WARNING, f"{detail}, but {folder} lies in the data folder", remedy)
    return Check("models", CheckStatus.OK, detail)


def _outside_models(config: Config) -> Iterator[Check]:
    """Each runs on the phantom as it would on a study: in a process of its own, within the limits."""
    models = [model for model in Library(config.node.models_dir).installed() if model.card.runs]
    if not models:
        return
    # Without a handler, Python would print the node's own stack among the lines, which already give the cause.
    logging.getLogger(AnalysisProcess.__module__).addHandler(logging.NullHandler())
    with closing(AnalysisProcess("dicom_node.admin.phantom_run", None)) as process:
        for model in models:
            try:
                outcome = process.run(Job((model.folder,), Path()), config.limits)
            except AnalysisError as error:
                remedy = f"Mend the model or its card, raise the limit that is named, or move {model.folder} away."
                yield Check(model.card.name, CheckStatus.FAILED, error.detail, remedy)
                continue
            if outcome.status is Status.ANALYSED:
                yield Check(model.card.name, CheckStatus.OK, outcome.reason)
            else:
                remedy = "The phantom is a drawing, which a sound model may not recognise. Evaluate it on patients."
                yield Check(model.card.name, CheckStatus.WARNING, outcome.reason, remedy)


def _load_fibrosis_model(library: Library) -> None:
    """An analysis carries on without a faulty fibrosis model, so only this check shows the fault."""
    from inference.liver.fibrosis import radiomics, staging

    if model := library.find(staging.MODEL_NAME):
        from inference.liver.fibrosis.model import StagingModel

        radiomics.require_radiomics()
        StagingModel.load(model)


def _disk(config: Config) -> Check:
    folder, least_mb = config.node.data_dir, config.limits.free_disk_mb
    try:
        store = FileStore(folder)
        store.try_writing()
    except OSError as error:
        remedy = "Give the folder to the user that the node runs as, or change node.data_dir."
        return Check("disk", CheckStatus.FAILED, f"{folder} cannot be written to: {error.strerror}", remedy)
    free_mb, status = store.free_mb(), folder.stat()
    detail = f"{free_mb / 1024:.1f} GB free in {folder}"
    make_room = "Free some space, or lower retention.days."
    if free_mb <= least_mb:
        return Check("disk", CheckStatus.FAILED, f"{detail}: images are refused (limits.free_disk_mb)", make_room)
    if free_mb < least_mb + _ROOM_FOR_A_FEW_STUDIES_MB:
        return Check("disk", CheckStatus.WARNING, f"{detail}: images will soon be refused", make_room)
    if status.st_uid != os.getuid():
        return Check("disk", CheckStatus.WARNING, f"{detail}, which is another user's", "Run this as the node's user.")
    if status.st_mode & stat.S_IRWXO:
        return Check("disk", CheckStatus.WARNING, f"{detail}, which every user may enter", "Give it the mode 700.")
    return Check("disk", CheckStatus.OK, detail)


def _database(config: Config) -> tuple[list[Check], int]:
    """The checks of the index and of the work that it lists, and the number of workers that are running."""
    try:
        with closing(operations.open_index(config)) as index:
            index.verify()
            health.try_receiving(index)
            overview, stalls = operations.overview(index, config), health.stalls(index, config)
    except (StorageError, SQLAlchemyError) as error:
        remedy = (
            "Start the server, create the database, or correct node.database_url."
            if config.node.database_url
            else "The node's user must be able to write index.sqlite. Restore a damaged one from the backup."
        )
        return [Check("database", CheckStatus.FAILED, str(error), remedy)], 0
    kind = "SQLite" if index.is_sqlite else "PostgreSQL"
    detail = f"{kind}; studies: {sum(overview.studies.values())}; workers running: {overview.workers}"
    database = Check("database", CheckStatus.OK, detail)
    for state in (State.HELD, State.REFUSED, State.FAILED):
        if count := overview.studies[state]:
            remedy = f"`liver-node studies list --state {state}` says why."
            database = Check("database", CheckStatus.WARNING, f"{detail}; {state}: {count}", remedy)
    # Work is bound to lie while the node is stopped, as for an upgrade.
    verdict = CheckStatus.FAILED if overview.workers or _listener_runs(config) else CheckStatus.WARNING
    return [database, *(Check("progress", verdict, stall.text, stall.remedy) for stall in stalls)], overview.workers


def _ports(config: Config, workers: int) -> Iterator[Check]:
    places = {"node": (config.node.host, config.node.port)}
    if config.tls:
        places["tls"] = config.node.host, config.tls.port
    if config.console:
        places["console"] = config.console.host, config.console.port
    if config.dicomweb:
        places["dicomweb"] = config.dicomweb.host, config.dicomweb.port
    if config.hl7:
        places["hl7"] = config.node.host, config.hl7.port
    for table, (host, port) in places.items():
        subject, place = f"{table}.port", f"{host}:{port}"
        if (first := next(name for name in places if places[name][1] == port)) != table:
            yield Check(subject, CheckStatus.FAILED, f"{port} is {first}.port too", "Give each a port of its own.")
            continue
        try:
            bind(host, port).close()
        except OSError as error:
            if error.errno == errno.EADDRINUSE and (workers or _listener_runs(config)):
                yield Check(subject, CheckStatus.OK, f"{place} is in use, and the node is running")
            else:
                remedy = "Use an address of this machine, and a port above 1023 that no other program has."
                yield Check(subject, CheckStatus.FAILED, f"{place} cannot be opened: {error.strerror}", remedy)
        else:
            yield Check(subject, CheckStatus.OK, f"{place} is free")


def _listener_runs(config: Config) -> bool:
    try:
        with FileStore(config.node.data_dir).lock("listener"):
            return False
    except OSError as error:
        return isinstance(error, Timeout)


def _tls(config: Config) -> Iterator[Check]:
    if config.tls:
        try:
            tls.server_context(config.tls)
        except ConfigError as error:
            yield Check("tls", CheckStatus.FAILED, str(error), "Correct the [tls] table, or replace those files.")
        else:
            yield Check("tls", CheckStatus.OK, "the certificate, its key and the trusted authorities load")


def _console(config: Config) -> Iterator[Check]:
    if (console := config.console) is None:
        return
    try:
        check_certificate(console, "console")
    except ConfigError as error:
        yield Check("console", CheckStatus.FAILED, str(error), "Correct the [console] table, or replace those files.")
        return
    if not console.users:
        yield Check("console", CheckStatus.WARNING, "nobody can log in", "Run `liver-node users set NAME`.")
    elif not console.certificate and not is_loopback(console.host):
        remedy = 'Set console.certificate and console.key, or console.host = "127.0.0.1".'
        yield Check("console", CheckStatus.WARNING, "passwords and patient data cross the network unencrypted", remedy)
    else:
        yield Check("console", CheckStatus.OK, f"users: {', '.join(console.users)}")


def _dicomweb(config: Config) -> Iterator[Check]:
    try:
        if config.dicomweb:
            check_certificate(config.dicomweb, "dicomweb")
    except ConfigError as error:
        yield Check("dicomweb", CheckStatus.FAILED, str(error), "Correct the [dicomweb] table, or replace those files.")
