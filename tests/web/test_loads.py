import numpy as np
import pytest

from pnw_hpc.errors import InputError
from pnw_hpc.web.architecture import EXPAT, Architecture
from pnw_hpc.web.loads import plan_loads


def test_every_image_has_one_home_group_and_loads_are_balanced():
    labels = np.random.default_rng(0).choice(8, 5000, p=np.arange(1, 9) / 36)
    architecture = Architecture(2, 3, 6)
    loads = plan_loads(architecture, np.arange(5000), labels, 8, seed=0)
    homes = {group: load[architecture.label_set(group.klass, 8).holds(labels[load])] for group, load in loads.items()}
    assert (np.sort(np.concatenate(list(homes.values()))) == np.arange(5000)).all()
    for klass in range(2):
        mixes = np.array(
            [np.bincount(labels[load], minlength=8) for group, load in loads.items() if group.klass == klass]
        )
        assert np.ptp(mixes, axis=0).max() <= 1
        assert mixes.min() > 0  # expats of every other label too


def test_eleven_labels_divide_as_in_the_paper():
    first, second = (Architecture(2, 4, 4).label_set(klass, 11) for klass in range(2))
    assert (first.outputs, second.outputs) == (6, 7)
    assert second.labels(second.targets(np.arange(11))).tolist() == [EXPAT] * 5 + [5, 6, 7, 8, 9, 10]


@pytest.mark.parametrize("text", ["", "2-3", "0-1-1", "a-b-c", "1-1-1-1", "-1-2-3", "1000-1000-1000"])
def test_a_bad_architecture_is_refused(text):
    with pytest.raises(InputError, match=r"C.G.F"):
        Architecture.parse(text)
