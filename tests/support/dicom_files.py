"""Builds small DICOM series with any layout."""

import copy

import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.valuerep import DSfloat

from dicom_node.reading.studies import read_studies

AXIAL = (1, 0, 0, 0, 1, 0)
STUDY_UID = "1.2.3.4"


def decimals(values):
    return [DSfloat(round(float(value), 6), auto_format=True) for value in values]


def marked(count, value=0, shape=(4, 6)):
    """Slices whose first pixel is `value`, so that a test can tell whose they are."""
    return np.full((count, *shape), value, np.int16) + np.arange(np.prod(shape), dtype=np.int16).reshape(shape)


def series(pixels, positions, modality="CT", orientation=AXIAL, spacing_mm=(1, 1), first_number=1, **attributes):
    """One instance for each slice. A position is a point, or a height."""
    shared = {
        "SOPClassUID": uid.CTImageStorage if modality == "CT" else uid.MRImageStorage,
        "Modality": modality,
        "PatientID": "P1",
        "StudyInstanceUID": STUDY_UID,
        "SeriesInstanceUID": uid.generate_uid(),
        "SeriesNumber": 2,
        "StudyDate": "20240301",
        "StudyTime": "120000",
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
        "ImageOrientationPatient": decimals(orientation),
        "PixelSpacing": decimals(spacing_mm),
    }
    instances = []
    for number, (plane, position) in enumerate(zip(pixels, positions, strict=True), start=first_number):
        instance = Dataset()
        instance.file_meta = FileMetaDataset()
        instance.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        instance.update(shared | {"InstanceNumber": number} | attributes)
        instance.ImagePositionPatient = decimals(position if np.ndim(position) else (0, 0, position))
        instance.set_pixel_data(np.ascontiguousarray(plane), "MONOCHROME2", 16)
        instances.append(instance)
    return instances


def enhanced(instances, macros):
    """One multi-frame instance. `macros` names each functional group and the frames' attributes that it takes."""
    whole = copy.deepcopy(instances[0])
    whole.SOPClassUID = uid.EnhancedCTImageStorage if whole.Modality == "CT" else uid.EnhancedMRImageStorage
    macros = {
        "PlanePositionSequence": ["ImagePositionPatient"],
        "PlaneOrientationSequence": ["ImageOrientationPatient"],
        "PixelMeasuresSequence": ["PixelSpacing"],
    } | macros
    whole.PerFrameFunctionalGroupsSequence = [
        item(**{name: [item(**{k: instance[k].value for k in keywords})] for name, keywords in macros.items()})
        for instance in instances
    ]
    for keywords in macros.values():
        for keyword in keywords:
            del whole[keyword]
    whole.set_pixel_data(np.stack([instance.pixel_array for instance in instances]), "MONOCHROME2", 16)
    return whole


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def save(instances, folder):
    """In no useful order, and without extensions."""
    folder.mkdir(parents=True, exist_ok=True)
    first = len(list(folder.iterdir()))
    paths = [folder / f"IM{first + number}" for number in np.random.default_rng(0).permutation(len(instances))]
    for instance, path in zip(instances, paths, strict=True):
        instance.save_as(path, enforce_file_format=True)
    return sorted(paths)


def read_back(instances, folder):
    (source,) = read_studies(save(instances, folder))
    return source
