"""Health and Prometheus endpoints. They need no login, so they hold counts and peers' names, and nothing else."""

from collections.abc import Iterator
from dataclasses import dataclass

from fastapi import APIRouter
from fastapi.responses import JSONResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily
from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from dicom_node.console.access import NodeContext, TheNode
from dicom_node.service import health, operations
from dicom_node.service.operations import NodeOverview
from storage.tables import AnalysisRow

router = APIRouter(include_in_schema=False)


@router.get("/health")
def answer_health(node: TheNode) -> Response:
    """Answers 200, or 503 with the problems."""
    try:
        found = problems(node, operations.overview(node.index, node.live.current()))
    except (SQLAlchemyError, OSError):
        found = ["The database or the data folder cannot be used."]
    return JSONResponse({"status": "failing" if found else "ok", "problems": found}, 503 if found else 200)


@router.get("/metrics")
def metrics(node: TheNode) -> Response:
    """The gauges, in Prometheus' text format."""
    return Response(generate_latest(_Gauges(node)), media_type=CONTENT_TYPE_LATEST)


def problems(node: NodeContext, overview: NodeOverview) -> list[str]:
    """The faults that stop studies from being received, analysed or delivered."""
    config, found = node.live.current(), []
    if not overview.workers:
        found.append("No worker is running, so studies are received but not analysed.")
    if overview.free_disk_mb <= config.limits.free_disk_mb:
        found.append("The disk is nearly full, so images are refused.")
    elif fault := _reception_fault(node):
        found.append(f"{fault}, so images are refused.")
    return found + [stall.text for stall in health.stalls(node.index, config)]


def _reception_fault(node: NodeContext) -> str | None:
    try:
        node.index.files.try_writing()
        health.try_receiving(node.index)
    except OSError as error:
        return f"The data folder cannot be written to ({error.strerror})"
    except SQLAlchemyError:
        return "The index cannot be written to"
    return "The index or the data folder fails" if node.reception.is_behind else None


@dataclass(frozen=True)
class _Gauges:
    """Read from the index at each scrape, so they cover every process of a cluster and survive a restart."""

    node: NodeContext

    def collect(self) -> Iterator[GaugeMetricFamily]:
        config = self.node.live.current()
        overview = operations.overview(self.node.index, config)
        pending = dict.fromkeys(config.peers, 0) | overview.pending_deliveries
        yield _by("studies", "Studies in each state.", "state", overview.studies)
        yield _by("pending_deliveries", "Result objects that a peer has yet to acknowledge.", "peer", pending)
        yield _one("workers", "Workers that are running.", overview.workers)
        yield _one("free_disk_bytes", "Free space in the data folder.", round(overview.free_disk_mb * 2**20))
        yield _one("config_in_force", "0 if the file is faulty or needs a restart.", self.node.live.problem is None)
        with self.node.index.read() as session:
            last = session.scalar(select(AnalysisRow).order_by(AnalysisRow.id.desc()).limit(1))
        if last:
            yield _one("last_analysis_timestamp_seconds", "When the latest analysis ended.", last.at.timestamp())
            yield _one("last_analysis_duration_seconds", "How long the latest analysis took.", last.seconds)


def _one(name: str, meaning: str, value: float) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"liver_node_{name}", meaning, value=float(value))


def _by(name: str, meaning: str, label: str, values: dict) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"liver_node_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([str(key)], value)
    return family
