import pytest
import torch

from inference.models import in_place as convolutions


@pytest.mark.parametrize("layout", [torch.channels_last_3d, torch.contiguous_format])
@pytest.mark.parametrize(("depth", "values_at_once"), [(3, 1), (3, 2000), (3, 2**22), (1, 2**22), (5, 2**22)])
def test_it_gives_what_the_plain_convolution_does(depth, values_at_once, layout, monkeypatch):
    monkeypatch.setattr(convolutions, "VALUES_AT_ONCE", values_at_once)
    torch.manual_seed(0)
    plain = torch.nn.Conv3d(4, 4, (depth, 3, 3), padding="same")
    quick = convolutions.in_place(plain)
    assert (quick is plain) == (depth == 5)
    for slices in (1, 2, 5, 6, 7, 12, 13, 40):
        maps = torch.randn(2, 4, slices, 5, 7).contiguous(memory_format=layout)
        with torch.inference_mode():
            expected = plain(maps)
            assert torch.allclose(quick(maps), expected, atol=1e-4)
