"""Writes the files beside it by running the released code, which is the only code that this script works with.

    git worktree add /tmp/release 1c9987e
    PYTHONPATH=/tmp/release python tests/released/1c9987e/write.py /tmp/scratch

sites.tar.xz holds a site on SQLite and one on PostgreSQL, whose databases are the two dumps. Each has its config.toml,
data and models, and in shown.json what the release's `studies show` printed.

Run the script only to add to what is stored. When a test fails on these files, mend the product, since sites hold
such data. Models that are already in the scratch folder are not trained again.
"""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import threading
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from datetime import datetime
from lzma import FILTER_LZMA2, LZMAFile
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
import tomlkit
import torch
from inference.fibrosis.model import StagingModel
from inference.study import Modality
from inference.training.segmentation.patches import cut

from dicom_node.config import load_config
from dicom_node.demo.series import write_study
from dicom_node.service.operations import list_studies, open_index
from inference.lesions.classifiers.ct.classifier import CtClassifier
from inference.lesions.classifiers.ct.crops import Crops
from inference.lesions.classifiers.mr.classifier import MrClassifier
from inference.models.bundle import load_bundle
from inference.models.library import Library
from inference.training.segmentation.recipes import RECIPES
from inference.training.segmentation.trainer import Patch
from inference.training.simulation.kinds import Kind, draw_design
from inference.training.simulation.phantom.build import COARSE_MM, phantom_body
from inference.training.simulation.protocols import THREE_PHASE
from inference.training.simulation.study import simulate
from inference.training.simulation.tissues import draw_exam
from tests.support import gadoxetate, network
from tests.support.commands import run, run_json
from tests.support.postgresql import postgresql
from tests.support.service import kill

HERE = Path(__file__).resolve().parent
PATIENT = {"PatientName": "Müller^Phantom", "PatientID": "PHANTOM", "IssuerOfPatientID": "CLINIC"}
DATES = {
    "DELIVERED": datetime(2024, 3, 14, 10),
    "UNDELIVERED": datetime(2024, 9, 12, 10),
    "INTERRUPTED": datetime(2025, 3, 14, 10),
}
GREY_STEP_HU = 12
# The index names each worker by its host, which would otherwise be that of whoever runs this.
NODE = "import socket; socket.gethostname = lambda: 'node'; from dicom_node.cli import main; main()"
TINY = {
    "ct-lesion-type": "--epochs 10 --batch 8 --width 2 --pixels 32",
    "mr-lesion-type": "--trees 10 --features 8",
    "lirads-features": "--epochs 1 --batch 8 --width 2 --voxels 16",
}


def phantom(day):
    """The same pixels on every day, and without noise, so that the archive stays small."""
    rng = np.random.default_rng(2)
    designs = [draw_design(rng, Kind.HCC_WITH_CAPSULE, 40, conspicuity=1.0)]
    exam, body = draw_exam(Modality.CT, rng), phantom_body(rng, COARSE_MM)
    return simulate(body, exam, THREE_PHASE, designs, rng, noise_sd=0, injection=day)


def with_fewer_greys(image):
    """It then packs smaller."""
    image.PixelData = ((image.pixel_array + GREY_STEP_HU // 2) // GREY_STEP_HU * GREY_STEP_HU).tobytes()
    return image


def plain_patch(scans, shape, inputs, rng):
    scan = scans[rng.integers(len(scans))]
    points = scan.lesion_points if rng.random() < 0.5 else scan.points[1]
    image, labels = cut(
        scan, rng.choice(points) + rng.normal(0, 20, 3) / scan.spacing_mm, shape, inputs.spacing_mm, rng
    )
    return Patch(inputs.scale(image)[None], labels, [0, 1, 2])


def train_detector(cohort, out):
    """The release's network with fewer filters. It learns this one phantom by heart."""
    made, rows = phantom(DATES["DELIVERED"]), ["case,patient,split,simulated,image,mask"]
    cohort.mkdir(parents=True)
    labels = made.anatomy.liver.astype(np.uint8) + (made.anatomy.lesions > 0)
    sitk.WriteImage(made.anatomy.grid.image(labels), cohort / "mask.nii")
    for number, volume in enumerate(made.study.volumes[1:]):
        sitk.WriteImage(volume.grid.image(volume.pixels), cohort / f"{number}.nii")
        rows.append(f"{number},phantom,train,yes,{number}.nii,mask.nii")
    (cohort / "cohort.csv").write_text("\n".join(rows))
    small = {"filters": (8, 8, 16, 16), "patch": (24, 64, 64), "settling_patch": (24, 96, 96), "learning_rate": 0.02}
    RECIPES["ct-lesions"] = replace(RECIPES["ct-lesions"], sample=plain_patch, **small)
    run("train", "ct-lesions", cohort / "cohort.csv", "--out", out, "--steps", 500, "--source", "The phantom")


def train_classifier(cohort, out):
    run("example-cohort", out.name, cohort, "--patients", 7)
    run("train", out.name, cohort / "cohort.csv", "--out", out, *TINY[out.name].split())
    if out.name == "mr-lesion-type":
        run("evaluate", out.name, cohort / "cohort.csv", "--model", out, "--report", cohort / "report.html")


def train_fibrosis(cohort, out):
    cohort.mkdir(parents=True)
    manifest = gadoxetate.write_cohort(cohort, [0, 4] * 7, [])
    header, *rows = manifest.read_text().splitlines()
    manifest.write_text("\n".join([f"{header},simulated", *(f"{row},yes" for row in rows)]))
    run("train", "fibrosis", manifest, "--out", out, "--scale", "metavir", "--population", "simulated livers")


def train_models(scratch):
    trainers = {"ct-lesions": train_detector, "fibrosis": train_fibrosis} | dict.fromkeys(TINY, train_classifier)
    for name, train in trainers.items():
        if not (scratch / "models" / name).exists():
            shutil.rmtree(scratch / "cohorts" / name, ignore_errors=True)
            train(scratch / "cohorts" / name, scratch / "models" / name)
    return scratch / "models"


@torch.no_grad()
def model_answers(models):
    """What the release's classifiers answer to made-up inputs, with those inputs that no formula gives."""
    library, rng = Library(models), np.random.default_rng(0)
    trees = MrClassifier.load(library.require("mr-lesion-type"))
    spread = np.linalg.pinv(trees.familiarity.whitening)
    rows = trees.familiarity.centre + rng.normal(0, 0.3, (8, len(spread))) @ spread
    lesions = [dict(zip(trees.forest.features.tolist(), row.tolist(), strict=True)) for row in rows]
    probabilities, distances = trees.predict(lesions)
    staging = StagingModel.load(library.require("fibrosis"))
    liver = {name: low + 0.45 * (high - low) for name, (low, high) in staging.ranges.limits.items()}
    networks = load_bundle(library.require("lirads-features"))[0]
    cubes = torch.arange(4.0 * 16**3).sin().view(1, 4, 16, 16, 16)
    crops = Crops(torch.arange(20.0 * 32**2).div(500).sin().view(4, 5, 32, 32), torch.ones(4, dtype=torch.bool))
    ct_probabilities, ct_distances = CtClassifier.load(library.require("ct-lesion-type")).predict([crops])
    return {
        "ct-lesion-type": {"probabilities": ct_probabilities.tolist(), "distances": ct_distances.tolist()},
        "mr-lesion-type": {
            "lesions": lesions,
            "probabilities": probabilities.tolist(),
            "distances": distances.tolist(),
        },
        "fibrosis": {"liver": liver, "scores": {key.name: value for key, value in staging.scores(liver).items()}},
        "lirads-features": {name: networks[name](cubes).item() for name in ("aphe", "washout", "capsule")},
    }


def configure(config, ports, database_url):
    run("init", "--port", ports["node"], "--console-port", ports["console"], config=config)
    settings = tomlkit.parse(config.read_text())
    settings["node"].update(models_dir="models", quiet_seconds=3, incomplete_wait_minutes=0)
    if database_url:
        os.environ["LIVER_NODE_DATABASE_URL"] = database_url
        settings["node"]["database_url"] = "${LIVER_NODE_DATABASE_URL}"
    settings["retention"]["days"] = 36500  # so that the day on which a test runs purges nothing
    config.write_text(tomlkit.dumps(settings))
    run("peers", "add", "pacs", "--ae-title", "PACS", "--host", network.HOST, "--port", ports["pacs"], config=config)
    run("users", "set", "reader", typed="the password of a phantom\n", config=config)
    facts = "--issuer CLINIC --cirrhosis yes --hepatitis-b no --ast 80 --alt 64 --platelets 100 --lab-date 2024-03-01"
    run("facts", "set", "PHANTOM", *facts.split(), config=config)


@contextmanager
def node_until_killed(config, port):
    process = subprocess.Popen([sys.executable, "-P", "-c", NODE, "serve", "--config", config], start_new_session=True)
    try:
        network.wait_for(lambda: network.answers(port), 300)
        yield
    finally:
        kill(process)


def run_site(folder, studies, database_url):
    """The node dies while the PACS keeps it waiting on the second study, and while it analyses the third."""
    config, pacs = folder / "config.toml", network.Pacs().start()
    ports = {"node": network.free_port(), "console": network.free_port(), "pacs": pacs.port}
    configure(config, ports, database_url)
    waiting, killed = threading.Event(), threading.Event()

    def hang(event):
        waiting.set()
        killed.wait()
        return 0xA700

    def send(accession, state):
        assert {response.Status for response in network.send(ports["node"], studies[accession])} == {0}
        with closing(open_index(load_config(config))) as index:  # the command would fill the audit trail
            network.wait_for(lambda: list_studies(index, accession)[0].state == state, 600)

    with node_until_killed(config, ports["node"]):
        send("DELIVERED", "delivered")
        pacs.answer = hang
        send("UNDELIVERED", "delivering")
        assert waiting.wait(60)
        send("INTERRUPTED", "analysing")
    killed.set()
    pacs.stop()
    return run_json("studies", "show", "PHANTOM", config=config)


def dump(folder, database_url):
    if database_url:
        command = ["pg_dump", "--inserts", "--no-owner", "--no-privileges", database_url]
        # Without comments and psql's own commands, any client can run it.
        text = re.sub(r"(?m)^(--|\\).*\n", "", subprocess.check_output(command, encoding="utf-8"))
        return re.sub(r"\n{2,}", "\n", text).lstrip()
    with closing(sqlite3.connect(folder / "data/index.sqlite")) as database:
        text = "\n".join(database.iterdump()) + "\n"
    for file in folder.glob("data/index.sqlite*"):
        file.unlink()
    return text


def without_owner(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def main(scratch):
    models, site = train_models(scratch), scratch / "site"
    shutil.rmtree(site, ignore_errors=True)
    studies = {}
    for accession, day in DATES.items():
        files = write_study(phantom(day).study, scratch / accession, AccessionNumber=accession, **PATIENT)
        studies[accession] = [with_fewer_greys(pydicom.dcmread(file)) for file in files]
    for name, server in (("sqlite", nullcontext()), ("postgresql", postgresql(sys.exit))):
        shutil.copytree(models, site / name / "models")
        with server as database_url:
            shown = run_site(site / name, studies, database_url)
            (HERE / f"{name}.sql").write_text(dump(site / name, database_url), encoding="utf-8")
        (site / name / "shown.json").write_text(json.dumps(shown).replace(f"{site / name}/", ""))
    (site / "answers.json").write_text(json.dumps(model_answers(models)))
    for file in (*site.rglob("*"), *HERE.glob("*.sql")):
        assert file.is_dir() or bytes(scratch) not in file.read_bytes(), f"{file} names a path of this machine"
    # The dictionary spans the archive, so what the studies and the two sites share is stored once.
    filters = [{"id": FILTER_LZMA2, "preset": 6, "dict_size": 2**26}]
    with LZMAFile(HERE / "sites.tar.xz", "w", filters=filters) as file, tarfile.open(None, "w", file) as archive:
        for path in site.iterdir():
            archive.add(path, path.name, filter=without_owner)


if __name__ == "__main__":
    os.environ["LOGNAME"] = "administrator"  # whom the audit trail names
    main(Path(sys.argv[1]).resolve())
