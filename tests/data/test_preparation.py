import json

import pytest

from pnw_hpc.data import Preparation
from pnw_hpc.errors import InputError

SOUND = Preparation((2,), (0.1, -1e300), (0.3, 5.0), {-1: "肺炎", 7: "7"}, ("mass",))


def test_json_loses_nothing():
    assert Preparation.from_json(json.loads(json.dumps(SOUND.as_json()))) == SOUND


@pytest.mark.parametrize(
    "change",
    [
        *({key: value} for key in SOUND.as_json() for value in (None, 3, "ab", [None], {"a": 1})),
        {"shape": []},
        {"shape": [3]},
        {"shape": [2, 2]},
        {"shape": [0], "low": [], "high": []},
        {"shape": [10**5, 10**5], "low": [], "high": []},
        {"low": [0.4, 0]},
        {"low": [0]},
        {"low": [float("nan"), 0]},
        {"high": [1, 10**400]},
        {"label_names": {"9" * 30: "a"}},
    ],
)
def test_damage_is_refused(change):
    with pytest.raises(InputError, match="damaged"):
        Preparation.from_json(SOUND.as_json() | change)
