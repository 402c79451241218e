"""`python -m tests.benchmarks.service [receive] [list] [leak]`: figures for the service, without image analysis."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from dicom_node.service import operations
from storage.tables import State, StudyRow
from tests.support.network import HOST, answers, free_port, series, wait_for
from tests.support.service import Deployment

IMAGES, ROUNDS = 600, 3


def _storescu(folder, port, called, server):
    """Wall-clock seconds, and the server's CPU seconds."""
    os.sync()
    process = psutil.Process(server.pid)
    cpu, start = sum(process.cpu_times()[:2]), time.monotonic()
    command = ["/usr/bin/storescu", "-aet", "PACS", "-aec", called, "--max-send-pdu", "131072", "+sd", HOST, str(port)]
    subprocess.run([*command, folder], env=os.environ | {"TCP_NODELAY": "1"}, check=True)
    return time.monotonic() - start, sum(process.cpu_times()[:2]) - cpu


def receive(site):
    """Uncompressed 512 x 512 images from DCMTK's storescu, to the node and to Orthanc in turn."""
    site.configure(node={"quiet_seconds": 3600})
    port, images, settings = free_port(), site.folder / "images", site.folder / "orthanc.json"
    store = str(site.folder / "orthanc")
    settings.write_text(
        json.dumps({"DicomPort": port, "HttpServerEnabled": False, "StorageDirectory": store, "IndexDirectory": store})
    )
    images.mkdir()
    node = site.serve()
    environment = os.environ | {"TCP_NODELAY": "1"}
    with subprocess.Popen(["/usr/sbin/Orthanc", settings], env=environment, stderr=subprocess.DEVNULL) as orthanc:
        try:
            wait_for(lambda: answers(port, called="ORTHANC") and "is ready" in site.log)
            for _ in range(ROUNDS):
                for number, image in enumerate(series(IMAGES, Rows=512, Columns=512, PixelData=os.urandom(2**19))):
                    image.save_as(images / f"{number}.dcm", enforce_file_format=True)
                for name, to, server in (("LIVER_AI", site.port, node), ("ORTHANC", port, orthanc)):
                    seconds, cpu = _storescu(images, to, name, server)
                    print(f"{name:9} {IMAGES / seconds:4.0f} images/s, {1000 * cpu / IMAGES:.1f} ms of CPU an image")
        finally:
            orthanc.kill()


def list_(site):
    """The query behind `studies list`, on an index of 100,000 studies."""
    rows = [{"uid": f"1.{n}", "accession": f"A{n}", "state": State.DELIVERED} for n in range(100_000)]
    with site.index.write() as session:
        session.execute(StudyRow.__table__.insert(), rows)
    for words in ("", "A777"):
        times = []
        for _ in range(9):
            start = time.perf_counter()
            operations.list_studies(site.index, words)
            times.append(time.perf_counter() - start)
        print(f"list_studies({words!r}): {1000 * statistics.median(times):.1f} ms")


def leak(site):
    """The node's own process over 300 small studies."""
    site.pacs.start()
    node = psutil.Process(site.serve().pid)
    for done in range(50, 301, 50):
        batch = [series(PatientID=f"P{done}-{number}") for number in range(50)]
        for study in batch:
            site.send(study)
        for study in batch:
            site.reaches(study, State.DELIVERED, 600)
        megabytes = node.memory_info().rss / 2**20
        print(f"after {done} studies: {megabytes:.1f} MB, {node.num_fds()} descriptors, {node.num_threads()} threads")


if __name__ == "__main__":
    benchmarks = {"receive": receive, "list": list_, "leak": leak}
    for name in sys.argv[1:] or benchmarks:
        with tempfile.TemporaryDirectory() as folder, Deployment(Path(folder)) as site:
            benchmarks[name](site)
