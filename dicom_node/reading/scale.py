"""What stored values mean: Hounsfield units on CT, and on MR a signal that is 0 in air."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dicom_node.reading.decoding import stored_values
from dicom_node.reading.images import SourceImage
from inference.domain.study import Modality, UnreadablePixelsError

AIR = {Modality.CT: -1024, Modality.MR: 0}
INT16 = np.iinfo(np.int16)


@dataclass(frozen=True)
class Scale:
    """The linear map from one image's stored values to its real ones."""

    slope: float
    intercept: float

    def apply(self, stored: np.ndarray, image: SourceImage) -> np.ndarray:
        """The real values, with padding as air: int16 where that is exact, and float32 otherwise."""
        values = stored.astype(np.float32)
        values *= self.slope
        values += self.intercept
        if not np.isfinite(values).all():
            raise UnreadablePixelsError(f"{image.name} has a rescale that gives no finite values.")
        if image.modality is Modality.CT:
            np.maximum(values, AIR[Modality.CT], out=values)  # scanners pad the corners with values far below air
        padding = _padding(stored, image)
        if padding is not None and (values[padding] != AIR[image.modality]).any():
            values[_at_the_border(padding)] = AIR[image.modality]
        whole = self.slope.is_integer() and self.intercept.is_integer() and stored.dtype.kind in "iu"
        return values.astype(np.int16) if whole and INT16.min <= values.min() <= values.max() <= INT16.max else values


def scales_of(images: Sequence[SourceImage]) -> dict[SourceImage, Scale]:
    """The scale of each image of a stack. Whether the result is plausible on CT is checked when it is measured."""
    slopes = _completed([image.attributes.number("RescaleSlope") or None for image in images], 1.0, images)
    intercepts = _completed([image.attributes.number("RescaleIntercept") for image in images], 0.0, images)
    scales = dict(zip(images, map(Scale, slopes, intercepts), strict=True))
    middle = images[len(images) // 2]
    if middle.attributes.text("PhotometricInterpretation") == "MONOCHROME1":
        scales = _with_dark_air(scales, middle)
    if all(image.philips_scale_slope for image in images):
        # Philips stretches each series over the stored range. Its rescale is for display, and does not undo that.
        for image, scale in scales.items():
            divisor = abs(scale.slope) * (image.philips_scale_slope or 1.0)
            scales[image] = Scale(scale.slope / divisor, scale.intercept / divisor)
    return scales


def _completed(stated: list[float | None], default: float, images: Sequence[SourceImage]) -> list[float]:
    """An image whose value is missing or unreadable takes the one on which all the others agree."""
    known = {value for value in stated if value is not None}
    if len(known) > 1 and None in stated:
        name = images[stated.index(None)].name
        raise UnreadablePixelsError(f"{name} has no readable rescale, and those of the other images differ.")
    return [min(known, default=default) if value is None else value for value in stated]


def _with_dark_air(scales: dict[SourceImage, Scale], sample: SourceImage) -> dict[SourceImage, Scale]:
    """MONOCHROME1 may only ask for a white background, or come with inverted values. The air tells which."""
    (stored,) = stored_values([sample])
    padding = _padding(stored, sample)
    shown = np.ones(stored.shape, bool) if padding is None else ~_at_the_border(padding)
    around = np.pad(shown, 1)
    rim = shown & ~(around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:])
    values = stored * scales[sample].slope
    if not rim.any() or np.median(values[rim]) <= values[shown].mean():
        return scales
    if sample.modality is Modality.MR:
        return {image: _inverted(replace(s, intercept=0.0), int(stored[shown].max())) for image, s in scales.items()}
    top = -1 if stored.dtype.kind == "i" else 2 ** _bits(sample) - 1
    return {image: _inverted(scale, top) for image, scale in scales.items()}


def _inverted(scale: Scale, top: int) -> Scale:
    return Scale(-scale.slope, scale.intercept + top * scale.slope)


def _padding(stored: np.ndarray, image: SourceImage) -> np.ndarray | None:
    """The pixels with Pixel Padding Value, or in its range. None if the header states none."""
    limits = [image.attributes.integer(keyword) for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    if limits[0] is None or stored.dtype.kind == "f":
        return None
    # Writers confuse the signed and the unsigned form, and the decoder drops the bits above Bits Stored.
    span = 2 ** _bits(image)
    lowest = -span // 2 if stored.dtype.kind == "i" else 0
    ends = [(limit - lowest) % span + lowest for limit in limits if limit is not None]
    return np.asarray((stored >= min(ends)) & (stored <= max(ends)))


def _at_the_border(padding: np.ndarray) -> np.ndarray:
    """Tissue may happen to have the padding's value, but only padding reaches in from the image's edge."""
    from scipy import ndimage  # slow to load, and reading headers does without it

    parts, _ = ndimage.label(np.pad(padding, 1, constant_values=True))
    return np.asarray(parts[1:-1, 1:-1] == parts[0, 0])


def _bits(image: SourceImage) -> int:
    return image.attributes.integer("BitsStored") or 16
