from statistics import mean

import pytest

from features.datasets import cad, ut, volleyball
from hlstcm.models.hlstcm.published import PUBLISHED
from hlstcm.models.hlstcm.recipes import PAPER_ROWS


@pytest.mark.parametrize("key", PUBLISHED)
def test_each_table_has_every_row_and_its_averages_add_up(key):
    assert list(PUBLISHED[key]) == list(PAPER_ROWS)
    for row in PUBLISHED[key].values():
        *classes, average = row.values()
        assert mean(classes) == pytest.approx(average, abs=0.1)


@pytest.mark.parametrize(
    ("key", "reader"), [(("ut", "set1"), ut), (("cad", None), cad), (("volleyball", None), volleyball)]
)
def test_classes_are_spelt_as_the_readers_spell_them(key, reader):
    assert set(PUBLISHED[key]["hlstcm"]) == {*reader.CLASSES, "average"}
