from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from hlstcm.models.hlstcm.description import Describer, geometry, jittered
from hlstcm.models.hlstcm.recipes import Hierarchy
from hlstcm.models.hlstcm.settings import Description
from hlstcm.recipe import Shape
from tests.hlstcm_networks.builders import WIDTHS, random_batch

SHAPE = Shape(3, 2, widths=WIDTHS)


def test_geometry_of_one_person_walking_up_to_another():
    standing, walking = [[0, 0, 40, 100]] * 2, [[200, 0, 240, 100], [90, 0, 150, 100]]
    boxes = torch.tensor([standing, walking]).float().transpose(0, 1)[None]
    centres = (boxes[..., :2] + boxes[..., 2:]) / 2
    towards, flipped = centres.flip(2) - centres, torch.tensor([False, True]).view(1, 1, 2, 1)
    # The gap, the place along the track, the size, its change, and whether there is a partner.
    expected = [[2, 0, -0.5, 0, 0.4, 1, -0.1, 0, 1], [1, 0, 0.5, 0, 0.6, 1, 0.1, 0, 1]]
    assert_close(geometry(boxes, towards, flipped)[0, :, 1], torch.tensor(expected))
    assert_close(
        geometry(boxes[:, :, :1], towards[:, :, :1] * torch.nan, None)[0, 0, 0],
        torch.tensor([0, 0, 0, 0, 0.4, 1, 0, 0, 0]),
    )


def test_centred_appearance_ignores_the_backbones_scale_and_what_never_changes():
    describer, batch = Describer(Description(centre_appearance=True), SHAPE), random_batch()
    appearance = batch.streams["appearance"]
    assert_close(describer(replace(batch, streams={"appearance": 30 * appearance})), describer(batch))
    still = appearance[:, 1:2] + 0 * appearance
    assert describer(replace(batch, streams={"appearance": still})).abs().max() < 1e-12


def test_jitter_moves_a_track_a_little_and_alike_at_every_step():
    torch.manual_seed(0)
    motion = torch.zeros(20, 3, 2, 4, 12, 12)
    motion[..., 1, 5, 6] = 1
    moved = jittered(motion.flatten(3), 0.06).view_as(motion)
    assert_close(moved[:, 0], moved[:, 2])
    assert not torch.allclose(moved[:, :, 0], moved[:, :, 1])
    assert_close(moved[..., 1, 4:7, 5:8].sum(), moved.sum())
    assert_close(moved.sum(), motion.sum(), rtol=0.1, atol=0)


@pytest.mark.parametrize(("streams", "hidden"), [(("appearance", "motion"), 0.75), (("appearance",), 0)])
def test_appearance_is_hidden_only_where_motion_remains(streams, hidden):
    describer = Describer(Description(streams, appearance_dropout=0.75), SHAPE)
    appearance = describer(random_batch(clips=200))[..., : WIDTHS["appearance"]]
    assert (~appearance.flatten(1).any(1)).float().mean() == pytest.approx(hidden, abs=0.1)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (Description, "streams", ()),
        (Description, "streams", ("pose",)),
        (Description, "appearance_dropout", 1.0),
        (Description, "width", 0),
        (Hierarchy, "group_cells", 0),
        (Hierarchy, "residual", True),
    ],
)
def test_a_bad_setting_is_named(kind, name, value):
    with pytest.raises(ValueError, match=name):
        kind(**{name: value})
