"""Writes a simulated study as a scanner would: one series of single-frame images for each volume."""

from datetime import datetime
from pathlib import Path

import numpy as np
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, MRImageStorage, generate_uid
from pydicom.valuerep import DSfloat

from inference.domain.study import Acquisition, Modality, Study, Volume
from inference.training.prepared import PHANTOM_MANUFACTURER

CT_INTERCEPT_HU = -1024


def write_study(study: Study, folder: Path, **attributes: object) -> list[Path]:
    """Returns the files in the order of the volumes. `attributes`, by DICOM keyword, are set in every image."""
    paths = []
    for volume in study.volumes:
        series = folder / f"series-{volume.acquisition.series_number:02d}"
        series.mkdir(parents=True, exist_ok=True)
        image = _study_header(study)
        _add_series(image, volume)
        (_add_ct if volume.modality is Modality.CT else _add_mr)(image, volume)
        for keyword, value in attributes.items():
            setattr(image, keyword, value)
        for index in range(volume.grid.shape[0]):
            _set_slice(image, volume, index)
            paths.append(series / f"{index + 1:04d}.dcm")
            image.save_as(paths[-1], enforce_file_format=True)
    return paths


def _study_header(study: Study) -> Dataset:
    image = Dataset()
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    image.SpecificCharacterSet = "ISO_IR 192"
    image.PatientName = "Phantom^Simulated"
    image.PatientID = study.patient.id
    image.PatientBirthDate = ""
    image.PatientSex = study.patient.sex
    if study.patient.age_years is not None:
        image.PatientAge = f"{int(study.patient.age_years):03d}Y"
    image.StudyInstanceUID = study.instance_uid
    image.StudyDate, image.StudyTime = _date_and_time(min(_time(volume.acquisition) for volume in study.volumes))
    image.StudyDescription = study.description
    image.StudyID = "1"
    image.AccessionNumber = f"SIM{study.instance_uid[5:13]}"
    image.ReferringPhysicianName = ""
    image.Manufacturer = PHANTOM_MANUFACTURER
    image.ManufacturerModelName = "Phantom scanner"
    return image


def _add_series(image: Dataset, volume: Volume) -> None:
    facts, grid = volume.acquisition, volume.grid
    image.Modality = volume.modality.value
    image.SeriesInstanceUID = facts.series_instance_uid
    image.SeriesNumber = image.AcquisitionNumber = facts.series_number
    image.SeriesDescription = facts.series_description
    image.ProtocolName = facts.protocol_name
    image.BodyPartExamined = facts.body_part
    image.ImageType = list(facts.image_type)
    image.SeriesDate, image.SeriesTime = image.ContentDate, image.ContentTime = _date_and_time(_time(facts))
    image.AcquisitionDate, image.AcquisitionTime = _date_and_time(_time(facts))
    if facts.injection_time:
        image.ContrastBolusAgent = facts.contrast_agent
        _, image.ContrastBolusStartTime = _date_and_time(facts.injection_time)
    image.PatientPosition = "HFS"
    image.FrameOfReferenceUID = facts.frame_of_reference_uid
    image.PositionReferenceIndicator = ""
    image.ImageOrientationPatient = _decimals(*grid.axes[2], *grid.axes[1])
    image.SliceThickness, *spacing_mm = _decimals(*grid.spacing_mm)
    image.PixelSpacing = spacing_mm


def _add_ct(image: Dataset, volume: Volume) -> None:
    image.SOPClassUID = CTImageStorage
    image.KVP = 120
    image.ConvolutionKernel = volume.acquisition.kernel
    image.RescaleIntercept, image.RescaleSlope, image.RescaleType = CT_INTERCEPT_HU, 1, "HU"
    image.WindowCenter, image.WindowWidth = 60, 360


def _add_mr(image: Dataset, volume: Volume) -> None:
    facts = volume.acquisition
    image.SOPClassUID = MRImageStorage
    image.ScanningSequence = list(facts.scanning_sequence)
    image.SequenceVariant = "SP" if "GR" in facts.scanning_sequence else "SK"
    image.ScanOptions = list(facts.scan_options)
    image.MRAcquisitionType = "3D" if facts.is_3d else "2D"
    image.RepetitionTime, image.EchoTime, image.FlipAngle = facts.repetition_ms, facts.echo_ms, facts.flip_degrees
    image.EchoTrainLength = None
    image.MagneticFieldStrength = facts.field_tesla
    if facts.b_value is not None:
        image.DiffusionBValue = facts.b_value
    image.WindowWidth = int(np.percentile(volume.pixels[:, ::4, ::4], 99.5)) + 1
    image.WindowCenter = image.WindowWidth // 2


def _set_slice(image: Dataset, volume: Volume, index: int) -> None:
    stored = volume.pixels[index] - (CT_INTERCEPT_HU if volume.modality is Modality.CT else 0)
    image.set_pixel_data(stored.astype(np.uint16), "MONOCHROME2", 16, generate_instance_uid=False)
    image.SOPInstanceUID = generate_uid(entropy_srcs=[image.SeriesInstanceUID, str(index)])
    image.InstanceNumber = index + 1
    image.ImagePositionPatient = _decimals(*volume.grid.point((index, 0, 0)))


def _time(acquisition: Acquisition) -> datetime:
    if acquisition.time is None:
        raise ValueError(f"Series {acquisition.series_number} has no acquisition time.")
    return acquisition.time


def _date_and_time(moment: datetime) -> tuple[str, str]:
    return f"{moment:%Y%m%d}", f"{moment:%H%M%S.%f}"


def _decimals(*values: float) -> list[DSfloat]:
    return [DSfloat(value, auto_format=True) for value in values]
