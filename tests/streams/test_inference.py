import pytest
import torch

from features.errors import DeviceError
from features.inference import forward


def fitting(most, sizes):
    def network(batch):
        sizes.append(len(batch))
        if len(batch) > most:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return [2 * item for item in batch]

    return network


def test_a_batch_that_does_not_fit_goes_through_in_smaller_ones():
    sizes = []
    assert forward(fitting(3, sizes), list(range(11))) == list(range(0, 22, 2))
    assert sizes[0] == 11 and max(sizes[1:]) < 11


def test_a_device_on_which_nothing_fits_is_not_a_clips_fault():
    with pytest.raises(DeviceError, match="out of memory"):
        forward(fitting(0, []), [1, 2, 3])
