"""The stored text report and key images, read back, so that a page or a terminal shows just what the PACS was sent."""

import base64
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from io import BytesIO
from pathlib import Path

import pydicom
from jinja2 import Environment, PackageLoader
from PIL import Image
from pydicom.dataset import Dataset
from pydicom.uid import BasicTextSRStorage, SecondaryCaptureImageStorage

from dicom_node.results.picture_area import picture_area
from inference.imaging.cores import THREADS

IMPRESSION = "Impressions"

_templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
_templates.filters["base64"] = lambda data: base64.b64encode(data).decode()


@dataclass(frozen=True)
class Paragraph:
    """One text item of the report."""

    concept: str
    lines: list[str]

    @property
    def lesion(self) -> str | None:
        """The name of the lesion that it describes, which is also the caption of that lesion's key image."""
        named = re.match(r"Lesion \d+", self.lines[0]) if self.concept == "Observation" else None
        return named[0] if named else None


@dataclass(frozen=True)
class Page:
    """The text report by section, with the key images."""

    header: Dataset
    sections: dict[str, list[Paragraph]]
    key_images: dict[str, Path]
    """By caption, in their order: "Summary", "Lesion 1" and so on."""

    @cached_property
    def pictures(self) -> dict[str, bytes]:
        """The whole key images as PNG, by caption."""
        return {caption: key_image_png(path) for caption, path in self.key_images.items()}

    def text(self, heading: str) -> str:
        return "\n\n".join("\n".join(paragraph.lines) for paragraph in self.sections[heading])

    def html(self) -> str:
        """One page that needs no other file, and says each thing once. So it leaves out the key images' text."""
        paths = self.key_images if "Findings" in self.sections else {}
        with ThreadPoolExecutor(THREADS) as pool:
            pictures = dict(
                zip(paths, pool.map(partial(key_image_png, pictures_only=True), paths.values()), strict=True)
            )
        template = _templates.get_template("page.html")
        return template.render(report=self.header, sections=_without_repeats(self.sections), pictures=pictures)


def _without_repeats(sections: dict[str, list[Paragraph]]) -> dict[str, list[Paragraph]]:
    """Without the lines that the impression has said. A lesion's paragraph keeps its name as its first line."""
    said = {line for paragraph in sections.get(IMPRESSION, []) for line in paragraph.lines}

    def shortened(paragraph: Paragraph) -> Paragraph:
        lines = [line for line in paragraph.lines if line not in said]
        if paragraph.lesion and paragraph.lines[0] in said:
            lines.insert(0, paragraph.lesion)
        return replace(paragraph, lines=lines)

    return {
        heading: paragraphs if heading == IMPRESSION else [each for each in map(shortened, paragraphs) if each.lines]
        for heading, paragraphs in sections.items()
    }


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
    captures = [path for path, header in headers.items() if header.SOPClassUID == SecondaryCaptureImageStorage]
    captures.sort(key=lambda path: int(headers[path].InstanceNumber))
    return Page(reports[0], sections, {headers[path].ImageComments: path for path in captures})


def key_image_png(path: Path, *, pictures_only: bool = False) -> bytes:
    """A stored key image as PNG."""
    stored = pydicom.dcmread(path)
    image = Image.frombytes("RGB", (stored.Columns, stored.Rows), stored.PixelData)
    png = BytesIO()
    image.crop(picture_area(stored) if pictures_only else None).save(png, "PNG", compress_level=3)
    return png.getvalue()


def _concept(item: Dataset) -> str:
    return str(item.ConceptNameCodeSequence[0].CodeMeaning)
