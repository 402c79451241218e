"""Simulated dynamic MR and four-phase CT, written with each vendor's header habits and with no phase in any name."""

from datetime import timedelta
from functools import cache

import numpy as np
import pytest
from pydicom.uid import generate_uid

from inference.domain.organs import Organs
from inference.domain.protocol import Agent
from inference.domain.study import Modality
from inference.phases.identify import identify
from inference.training.simulation.phantom.build import phantom_study
from tests.support.dicom_files import enhanced, read_back, series
from tests.support.protocols import NOON

T1 = {"ScanningSequence": "GR", "RepetitionTime": 4, "EchoTime": 1.9, "FlipAngle": 12, "MagneticFieldStrength": 1.5}


@cache
def simulation(modality, agent):
    return phantom_study(1, modality, agent=agent, lesions=(), spacing_mm=(20.0, 3.0, 3.0))


def stack(call, pixels=None, **attributes):
    grid = call.volume.grid
    positions = [grid.point((index, 0, 0)) for index in range(grid.shape[0])]
    pixels = (call.volume.pixels if pixels is None else pixels).astype(np.int16)
    stated = (T1 if call.volume.modality is Modality.MR else {}) | attributes
    return series(pixels, positions, call.volume.modality, spacing_mm=grid.spacing_mm[1:], **stated)


def clock(call):
    return f"{call.volume.acquisition.time:%H%M%S}"


def siemens(calls):
    """A series for each pass and Dixon image, and inline subtractions."""
    for call in calls:
        stated = {"Manufacturer": "SIEMENS", "AcquisitionTime": clock(call)}
        for suffix, kind in (("W", "WATER"), ("F", "FAT"), ("W_SUB", "SUB")):
            name = f"t1_vibe_dixon_tra_bh_{suffix}"
            yield from stack(call, SeriesDescription=name, ImageType=["DERIVED", "PRIMARY", "DIXON", kind], **stated)


def ge_split(calls, **stated):
    """A series for each pass, all with one time, and each with its trigger time."""
    stated |= {"Manufacturer": "GE MEDICAL SYSTEMS", "AcquisitionTime": "120000"}
    for index, call in enumerate(calls):
        delay_ms = (call.volume.acquisition.time - calls[0].volume.acquisition.time) / timedelta(milliseconds=1)
        name = "Ax LAVA pre & post"
        yield from stack(call, SeriesDescription=name, TriggerTime=round(delay_ms), first_number=100 * index, **stated)


def ge(calls):
    """The same in one series."""
    return ge_split(calls, SeriesInstanceUID=generate_uid())


def philips(calls):
    """One enhanced instance with every pass, as water and fat frames."""
    frames = [
        frame
        for index, call in enumerate(calls, start=1)
        for kind in "WF"
        for frame in stack(
            call,
            Manufacturer="Philips",
            SeriesDescription="mDIXON dyn",
            FrameType=["DERIVED", "PRIMARY", "T1", {"W": "WATER", "F": "FAT"}[kind]],
            TemporalPositionIndex=index,
            FrameAcquisitionDateTime=f"{call.volume.acquisition.time:%Y%m%d%H%M%S}",
        )
    ]
    content = ["TemporalPositionIndex", "FrameAcquisitionDateTime"]
    yield enhanced(frames, {"MRImageFrameTypeSequence": ["FrameType"], "FrameContentSequence": content})


def canon(calls):
    """The same name on every series, and the time of the injection."""
    injection = calls[-1].volume.acquisition.injection_time or NOON
    for call in calls:
        stated = {"AcquisitionTime": clock(call), "ContrastBolusStartTime": f"{injection:%H%M%S}"}
        yield from stack(call, Manufacturer="CANON_MEC", SeriesDescription="Body 5.0 CE", **stated)


def without_times(calls):
    """One series, and acquisitions numbered backwards."""
    for index, call in enumerate(calls):
        name = "Recon 2: LIVER 3 PHASE (AP)"
        yield from stack(call, SeriesDescription=name, SeriesInstanceUID="1.2.5", AcquisitionNumber=9 - index)


@pytest.mark.parametrize(
    ("modality", "agent", "habit"),
    [
        *((Modality.MR, a, h) for a in (Agent.GADOXETATE, Agent.EXTRACELLULAR) for h in (siemens, ge, philips, canon)),
        (Modality.MR, Agent.EXTRACELLULAR, ge_split),
        (Modality.CT, Agent.IODINE, canon),
        (Modality.CT, Agent.IODINE, without_times),
    ],
)
def test_every_pass_is_found_in_order(modality, agent, habit, tmp_path):
    simulated = simulation(modality, agent)
    truth = simulated.protocol.calls
    study = read_back(list(habit(truth)), tmp_path).study
    protocol = identify(study, lambda volume: Organs(volume.grid, simulated.anatomy.structures, volume.pixels))
    assert [call.phase for call in protocol.used] == [call.phase for call in truth]
    assert all(np.allclose(a.volume.pixels, b.volume.pixels, atol=1) for a, b in zip(protocol.used, truth, strict=True))
    assert (protocol.agent, protocol.reference.phase) == (agent, "portal")
    if habit is not without_times:
        assert np.diff([c.seconds for c in protocol.used[1:]]) == pytest.approx(
            np.diff([c.seconds for c in truth[1:]]), abs=1
        )
