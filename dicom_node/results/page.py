"""The stored text report and key images, read back, so that a page or a terminal shows just what the PACS was sent."""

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

_templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
_templates.filters["base64"] = lambda data: base64.b64encode(data).decode()


@dataclass(frozen=True)
class Paragraph:
    """One text item of the report."""

    concept: str
    lines: list[str]


@dataclass(frozen=True)
class Page:
    """The text report by section, with the key images."""

    header: Dataset
    sections: dict[str, list[Paragraph]]
    pictures: dict[str, bytes]
    """The key images as PNG, by caption: "Summary", "Lesion 1" and so on."""

    def text(self, heading: str) -> str:
        return "\n\n".join("\n".join(paragraph.lines) for paragraph in self.sections[heading])

    def html(self) -> str:
        """One page that needs no other file."""
        template = _templates.get_template("page.html")
        return template.render(report=self.header, sections=self.sections, pictures=self.pictures)


def read_page(files: Iterable[Path]) -> Page:
    """`files` are the objects of one analysis, in any order."""
    headers = {path: pydicom.dcmread(path, stop_before_pixels=True) for path in files}
    reports = [header for header in headers.values() if header.SOPClassUID == BasicTextSRStorage]
    if len(reports) != 1:
        raise ValueError(f"A page is made from one text report, and there are {len(reports)}.")
    sections = {
        _concept(section): [Paragraph(_concept(item), item.TextValue.splitlines()) for item in section.ContentSequence]
        for section in reports[0].ContentSequence
        if section.ValueType == "CONTAINER"
    }
    pictures = {
        header.ImageComments: key_image_png(path)
        for path, header in headers.items()
        if header.SOPClassUID == SecondaryCaptureImageStorage
    }
    return Page(reports[0], sections, pictures)


def key_image_png(path: Path) -> bytes:
    """A stored key image as PNG."""
    image = pydicom.dcmread(path)
    png = BytesIO()
    Image.frombytes("RGB", (image.Columns, image.Rows), image.PixelData).save(png, "PNG", compress_level=3)
    return png.getvalue()


def _concept(item: Dataset) -> str:
    return str(item.ConceptNameCodeSequence[0].CodeMeaning)
