"""`python -m tests.benchmarks.service [receive] [list] [facts] [backlog] [leak] [real]`: figures for the service."""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from datetime import timedelta
from functools import partial
from pathlib import Path

import psutil
from pydicom import dcmread
from pydicom.uid import generate_uid
from sqlalchemy import select

from dicom_node.demo.series import write_study
from dicom_node.service import days, operations
from inference.training.simulation.phantom.build import COARSE_MM, phantom_study
from storage.folding import folded
from storage.search import StudyFilter
from storage.studies import IN_PROGRESS
from storage.tables import AuditRow, State, StepRow, StudyRow, now
from tests.support.network import HOST, answers, free_port, series, wait_for
from tests.support.postgresql import postgresql
from tests.support.service import Deployment

IMAGES, ROUNDS = 600, 3
REAL_STUDIES = int(os.environ.get("REAL_STUDIES", 10))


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
    """The queries behind the lists and the front page, on an index of 100,000 studies and 500,000 audit entries."""
    rows = []
    for n in range(100_000):
        names = {"patient_name": f"Müller{n % 7919}^Anna", "patient_id": f"P{n // 3:08}", "accession": f"A{n:09}"}
        at = now() - timedelta(minutes=10 * (100_000 - n))
        rows.append(names | {"search_text": folded(*names.values()), "uid": f"1.2.826.0.1.{n:050}"})
        rows[-1] |= {"state": State.DELIVERED, "first_received_at": at, "study_date": at.date()}
    trail = [
        {"at": row["first_received_at"], "actor": "node", "action": action, "study_id": n, "detail": ""}
        | {"accession": row["accession"]}
        for n, row in enumerate(rows, 1)
        for action in ("sent", "delivered", "saw", "listed", "purged")
    ]
    with site.index.write() as session:
        session.execute(StudyRow.__table__.insert(), rows)
        session.execute(AuditRow.__table__.insert(), trail)
    browse = partial(operations.browse, site.index, limit=50, actor="benchmark", whole_first=True)
    for name, query in {
        "the newest": partial(browse, StudyFilter()),
        "a whole accession": partial(browse, StudyFilter("A000000777")),
        "part of a name": partial(browse, StudyFilter(contains="muller777 ann")),
        "a part that none has": partial(browse, StudyFilter(contains="nobody")),
        "the oldest day": partial(browse, StudyFilter(last_day=rows[0]["study_date"])),
        "14 days' counts": partial(days.last_days, site.index, 14),
        "the trail of an accession": partial(operations.audit_trail, site.index, accession="a000000777"),
        "the trail of an action": partial(operations.audit_trail, site.index, action="sent"),
    }.items():
        seconds = timeit.repeat(query, timer=time.process_time, number=1, repeat=5)
        print(f"{name}: {1000 * statistics.median(seconds):.0f} ms of CPU")


def facts(site):
    """`facts import` of 100,000 patients with four facts each, while images are being received."""
    site.configure(node={"quiet_seconds": 3600})
    site.serve("listen")
    rows = (f"P{n * 7919 % 10**6},yes,{10 + n % 80},{10 + n % 70},{80 + n % 300},2024-03-01" for n in range(100_000))
    (table := site.folder / "facts.csv").write_text("\n".join(["patient_id,cirrhosis,ast,alt,platelets,date", *rows]))
    command = [Path(sys.executable).with_name("liver-node"), "facts", "import", table, "--config", site.path]
    start, waits = time.monotonic(), []
    with subprocess.Popen(command) as importer:
        while importer.poll() is None:
            waits.append(timeit.timeit(lambda: site.send(series(1)), number=1))
            time.sleep(1)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"{time.monotonic() - start:.0f} s, {used.ru_utime + used.ru_stime:.0f} s of CPU, {used.ru_maxrss // 1024} MB"
    )
    print(f"A C-STORE meanwhile: median {statistics.median(waits):.2f} s, longest {max(waits):.2f} s")


def backlog(site):
    """Two workers on PostgreSQL find 100 small studies waiting. The analysis is the quick one, which takes no time."""
    (folder := site.folder / "cluster").mkdir()
    with postgresql(sys.exit) as url, Deployment(folder, node={"database_url": url}) as cluster:
        cluster.pacs.start()
        cluster.serve("listen")
        cluster.send([image for number in range(100) for image in series(PatientID=f"P{number}")])
        for _ in range(2):
            cluster.start("work")
        wait_for(lambda: cluster.log.count("delivered 4 of 4") == 100, 600)
        with cluster.index.read() as session:
            begun, ended = (
                sorted(session.scalars(select(StepRow.at).where(StepRow.name == name)))
                for name in ("analysing", "delivered")
            )
        for name, at in {"last analysis": begun[-1], "first delivery": ended[0], "last delivery": ended[-1]}.items():
            print(f"{name}: {(at - begun[0]).total_seconds():.1f} s after the first analysis began")


def leak(site):
    """The node's own process over 300 small studies, with the quick analysis."""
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


def real(site):
    """The shipped models on simulated CTs: C-ECHO, association included, during analyses, and the child's memory."""
    site.configure(node={"quiet_seconds": 3})
    site.pacs.start()
    node = psutil.Process(site.serve(real=True).pid)
    phantom, echoes = phantom_study(spacing_mm=COARSE_MM).study, []
    for done in range(1, REAL_STUDIES + 1):
        study = [dcmread(path) for path in write_study(phantom, site.folder / str(done))]
        identity = {"StudyInstanceUID": generate_uid(), "PatientID": f"P{done}"}
        for image in study:
            image.update(identity)
        site.send(study)
        while (state := site.summary(study).state) in IN_PROGRESS:
            start = time.monotonic()
            if state is State.ANALYSING and answers(site.port):
                echoes.append(1000 * (time.monotonic() - start))
            time.sleep(0.5)
        site.reaches(study, State.DELIVERED)
        child_mb = max(child.memory_info().rss for child in node.children()) / 2**20
        print(f"after {done} studies: node {node.memory_info().rss / 2**20:.0f} MB, analysis {child_mb:.0f} MB")
    print(f"C-ECHO during analysis: median {statistics.median(echoes):.0f} ms, longest {max(echoes):.0f} ms")


if __name__ == "__main__":
    benchmarks = {"receive": receive, "list": list_, "facts": facts, "backlog": backlog, "leak": leak, "real": real}
    for name in sys.argv[1:] or benchmarks:
        with tempfile.TemporaryDirectory() as folder, Deployment(Path(folder)) as site:
            benchmarks[name](site)
