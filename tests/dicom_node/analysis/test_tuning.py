import gc

import pytest

from dicom_node.analysis.tuning import without_garbage_collection


def test_garbage_is_collected_again_after_the_outermost_pause_even_if_that_fails():
    @without_garbage_collection()
    def analysis():
        with without_garbage_collection():
            pass
        raise ValueError(f"collecting: {gc.isenabled()}")

    with pytest.raises(ValueError, match="collecting: False"):
        analysis()
    assert gc.isenabled()
