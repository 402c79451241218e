import numpy as np
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate, generate_frames

from dicom_node.reading.studies import read_studies
from inference.domain.study import UnreadablePixelsError
from tests.support.dicom_files import marked, read_back, save, series

NOISE = np.random.default_rng(0).integers(-1000, 1000, (3, 32, 48)).astype(np.int16)
COMPRESSED = [uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless]


def encoded(pixels, syntax):
    instances = series(pixels, range(len(pixels)))
    for instance in instances:
        if syntax.is_compressed:
            instance.compress(syntax)
        else:
            instance.file_meta.TransferSyntaxUID = syntax
    return instances


def pixels_of(instances, folder):
    (volume,) = read_back(instances, folder).study.volumes
    return volume.pixels


@pytest.mark.parametrize("syntax", [*COMPRESSED, uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian])
def test_every_syntax_gives_the_same_signed_pixels(syntax, tmp_path):
    assert np.array_equal(pixels_of(encoded(NOISE, syntax), tmp_path), NOISE)


@pytest.mark.parametrize("syntax", COMPRESSED)
def test_signed_pixels_of_twelve_bits(syntax, tmp_path):
    instances = series(NOISE, range(3))
    for instance in instances:
        instance.BitsStored, instance.HighBit = 12, 11
        instance.compress(syntax)
    assert np.array_equal(pixels_of(instances, tmp_path), NOISE)


@pytest.mark.parametrize(
    ("slopes", "dtype"), [((1, 1, 2), np.int16), ((1, 0.5, 1), np.float32), ((1, 1, 900), np.float32)]
)
def test_each_slice_has_its_own_rescale_and_whole_values_stay_small(slopes, dtype, tmp_path):
    instances = series(marked(3, 101), range(3), RescaleIntercept=-1024)
    for instance, slope in zip(instances, slopes, strict=True):
        instance.RescaleSlope = slope
    pixels = pixels_of(instances, tmp_path)
    assert (pixels.dtype, pixels[:, 0, 0].tolist()) == (dtype, [101 * slope - 1024 for slope in slopes])


def test_padding_reads_as_air(tmp_path):
    stored = marked(2)
    stored[:, 0, 0] = -3024
    assert pixels_of(series(stored, range(2)), tmp_path).min() == -1024


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("syntax", COMPRESSED)
def test_a_corrupt_slice_is_named(syntax, tmp_path):
    instances = encoded(NOISE, syntax)
    instances[1].PixelData = encapsulate([next(generate_frames(instances[1].PixelData))[:300]])
    with pytest.raises(UnreadablePixelsError, match="Image 2 of series 2 cannot be decoded"):
        pixels_of(instances, tmp_path)


@pytest.mark.parametrize("syntax", COMPRESSED[:2])
@pytest.mark.parametrize(("rows", "columns"), [(16, 16), (48, 32), (64, 64)])
def test_a_stream_of_another_size_than_its_header_is_refused(syntax, rows, columns, tmp_path):
    instances = encoded(NOISE, syntax)
    for instance in instances:
        instance.Rows, instance.Columns = rows, columns
    with pytest.raises(UnreadablePixelsError):
        pixels_of(instances, tmp_path)


@pytest.mark.parametrize("blank", [np.s_[:], np.s_[1]])
def test_a_constant_image_is_an_error(blank, tmp_path):
    pixels = NOISE.copy()
    pixels[blank] = 0
    with pytest.raises(UnreadablePixelsError, match="blank"):
        pixels_of(encoded(pixels, uid.JPEGLSLossless), tmp_path)


def test_pixels_are_read_only_when_used(tmp_path):
    paths = save(series(NOISE, range(3)), tmp_path)
    (source,) = read_studies(paths)
    assert all("PixelData" not in header for header in source.headers.values())
    paths[0].unlink()
    with pytest.raises(UnreadablePixelsError):
        _ = source.study.volumes[0].pixels


@pytest.mark.parametrize("orientation", [(1, 0, 0, 0, 1, 0), (0, -1, 0, 1, 0, 0)])
def test_one_slice_is_decoded_alone_and_lies_as_in_the_volume(orientation, tmp_path):
    instances = series(NOISE, (2, 0, 1), ImageOrientationPatient=list(orientation), RescaleIntercept=7)
    (volume,) = read_back(instances, tmp_path).study.volumes
    alone = [volume.slice_at(index) for index in range(3)]
    assert not volume.is_decoded
    assert np.array_equal(alone, volume.pixels)
