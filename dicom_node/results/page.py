"""The report as one HTML page that needs no other file.

It is made from the stored text report and key images, so it shows exactly what the PACS was sent.
"""

import base64
from collections.abc import Iterable
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import pydicom
from jinja2 import Environment, PackageLoader
from PIL import Image
from pydicom.dataset import Dataset
from pydicom.uid import BasicTextSRStorage, SecondaryCaptureImageStorage


@dataclass(frozen=True)
class Paragraph:
    concept: str
    lines: list[str]
    picture: str | None


def key_image_png(path: Path) -> bytes:
    image = pydicom.dcmread(path)
    png = BytesIO()
    Image.frombytes("RGB", (image.Columns, image.Rows), image.PixelData).save(png, "PNG", compress_level=3)
    return png.getvalue()


def write_page(files: Iterable[Path], page: Path) -> None:
    page.write_text(render_page(files), encoding="utf-8")


def render_page(files: Iterable[Path]) -> str:
    """`files` are the objects of one analysis, in any order."""
    headers = {path: pydicom.dcmread(path, stop_before_pixels=True) for path in files}
    reports = [header for header in headers.values() if header.SOPClassUID == BasicTextSRStorage]
    if len(reports) != 1:
        raise ValueError(f"A page is made from one text report, and there are {len(reports)}.")
    pictures = {
        header.ImageComments: base64.b64encode(key_image_png(path)).decode()
        for path, header in headers.items()
        if header.SOPClassUID == SecondaryCaptureImageStorage
    }
    sections = {
        _concept(section): [_paragraph(item, pictures) for item in section.ContentSequence]
        for section in reports[0].ContentSequence
        if section.ValueType == "CONTAINER"
    }
    template = Environment(loader=PackageLoader(__package__, "."), autoescape=True).get_template("page.html")
    return template.render(report=reports[0], sections=sections, pictures=pictures)


def _concept(item: Dataset) -> str:
    return str(item.ConceptNameCodeSequence[0].CodeMeaning)


def _paragraph(item: Dataset, pictures: dict[str, str]) -> Paragraph:
    """A lesion's paragraph begins with the caption of its key image."""
    caption = item.TextValue.partition(":")[0] if _concept(item) == "Observation" else None
    return Paragraph(_concept(item), item.TextValue.splitlines(), pictures.get(caption or ""))
