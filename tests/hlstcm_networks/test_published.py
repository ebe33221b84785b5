from statistics import mean

import pytest

from features.datasets import cad, ut, volleyball
from hlstcm.models.hlstcm.recipes import PAPER_ROWS
from hlstcm.models.published import HLSTCM_PUBLISHED as PUBLISHED


@pytest.mark.parametrize("key", PUBLISHED)
def test_each_table_has_every_row_and_its_averages_add_up(key):
    assert list(PUBLISHED[key]) == list(PAPER_ROWS)
    for row in PUBLISHED[key].values():
        *classes, average = row.values()
        assert mean(classes) == pytest.approx(average, abs=0.1)


def test_classes_are_spelt_as_the_readers_spell_them():
    spelt = {("ut", "set1"): ut.CLASSES, ("cad", None): cad.CLASSES, ("volleyball", None): volleyball.ACTIVITIES}
    for key, classes in spelt.items():
        assert set(PUBLISHED[key]["hlstcm"]) == {*classes, "average"}
