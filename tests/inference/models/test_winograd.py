import pytest
import torch

from inference.models import winograd


@pytest.mark.parametrize("values_at_once", [1, 2000, 2**22])
@pytest.mark.parametrize("slices", [1, 2, 5, 6, 7, 12, 13, 40])
@pytest.mark.parametrize("layout", [torch.channels_last_3d, torch.contiguous_format])
def test_it_gives_what_the_plain_convolution_does(slices, values_at_once, layout, monkeypatch):
    monkeypatch.setattr(winograd, "VALUES_AT_ONCE", values_at_once)
    torch.manual_seed(slices)
    plain, maps = torch.nn.Conv3d(4, 4, 3, padding=1), torch.randn(2, 4, slices, 5, 7).contiguous(memory_format=layout)
    with torch.inference_mode():
        expected = plain(maps)
        assert torch.allclose(winograd.WinogradInPlace(plain)(maps), expected, atol=1e-4)


def test_another_kernel_is_left_as_it_is():
    flat = torch.nn.Conv3d(4, 4, (1, 3, 3), padding=(0, 1, 1))
    assert winograd.in_place_if_cubic(flat) is flat
