import pytest

from pnw_hpc.data.names import number_names


@pytest.mark.parametrize(
    ("known", "expected"),
    [
        ({}, {"dog": 1, "cat": 0}),
        ({}, {"grade 10": 1, "grade 9": 0}),
        ({}, {"10": 10, "-1": -1, "2.0": 2, "unsure": 11}),
        ({}, {"01": 0, "a": 2, "A": 1}),
        ({}, {"b\u00e9nin": 0, "be\u0301nin": 0}),
        ({3: "dog", 8: "cat"}, {"cat": 8, "ant": 9, "bee": 10}),
        ({0: "cat", 1: "dog"}, {"1": 1, "5": 5, "ant": 6}),
        ({1: "1", 2: "unsure"}, {"1": 1, "2": 3, "0": 0}),
        ({1: "1", 2: "unsure", 3: "2"}, {"2": 3, "3": 4}),
    ],
)
def test_values_of_names(known, expected):
    assert number_names(expected, known) == expected
