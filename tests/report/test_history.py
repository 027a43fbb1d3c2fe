import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pnw_hpc.report.charts import Axis
from pnw_hpc.report.history import read_history
from pnw_hpc.report.progress import error_chart
from pnw_hpc.report.timeline import timeline
from tests.report.made import report

EVENTS = [
    [1, "trial", "0/0-0-0", 0, 10, 0, False, [["sgd", 1, 5000]]],
    [1, "networks", "0/0-0-0", 10, 15, 0, False, [["sgd", 0, 99], ["sgd", 0.8, 9], ["tunneling", 1, 0]]],
    [0, "checks", "0/0-0", 15, 16, 0, False, [["vote", 1, 9]]],
    [0, "repair", "0/0-0-0", 16, 20, 0, False, [["sgd", 0, 9], ["tunneling", 1, 0]]],
]
DAMAGED = [b"[[0, ", b"\xff\x00", b"{}x", b"7", b"[[1]]", b'[{"a": 1}]', b"[" * 100_000, b'[[0,"a","b",0,NaN,0,0,[]]]']


@pytest.fixture(scope="module")
def history_of(tmp_path_factory):
    path = tmp_path_factory.mktemp("history") / "history.jsonl"

    def read(*calls):
        path.write_text("".join(json.dumps(events) + "\n" for events in calls))
        return read_history(path)

    return read


def test_errors_are_drawn_where_they_fell(history_of):
    chart = error_chart(history_of(EVENTS).calls[0])  # 10 s across, and 9 errors half way up to 99
    assert chart.lines == {
        "sgd": "M0 0 400 500h0",
        "tunneling": "M400 500 500 1000h0",
        "repair": "M600 500 1000 1000h0",
    }
    assert chart.checks == "M600 500h0"
    assert (chart.across[0], chart.across[-1], chart.up[0]) == ((0, "10 s"), (100, "20 s"), (100, "0"))


def test_jobs_are_drawn_on_their_ranks(history_of):
    chart = timeline(history_of(EVENTS).calls[0])  # 25 columns a second
    paths = {stage.name: stage.path for stage in chart.stages}
    assert paths == {"trial": "M0 1h249", "networks": "M250 1h124", "checks": "M375 0h24", "repair": "M400 0h99"}
    assert (chart.ranks, chart.busy) == (2, 0.5)


def test_of_many_calls_the_first_the_longest_and_the_last_are_shown(history_of):
    history = history_of(EVENTS[:1], [], EVENTS[:1], EVENTS, EVENTS[:2], EVENTS[:1])
    assert [call.number for call in history.shown()] == [1, 4, 6]


def test_a_damaged_or_missing_history_is_named(runs, tmp_path):
    run = shutil.copytree(runs("rows"), tmp_path / "run")
    (run / "pnw-history.jsonl").write_bytes(b"\n".join([*DAMAGED, json.dumps(EVENTS).encode()]))
    text = report(run).text
    assert f"{len(DAMAGED)} damaged lines" in text
    assert "2 ranks did 4 jobs" in text
    (run / "pnw-history.jsonl").unlink()
    assert "history is missing" in report(run).text


@given(
    st.integers(0, 3), st.integers(0, 7), st.none() | st.floats() | st.integers() | st.text() | st.lists(st.integers())
)
def test_any_odd_field_is_drawn_or_counted_as_damage(history_of, row, column, value):
    events = [list(each) for each in EVENTS]
    events[row][column] = value
    history = history_of(events)
    assert len(history.calls) + history.damaged == 1
    for call in history.calls:
        assert sum(stage.jobs for stage in timeline(call).stages) == 4
        assert error_chart(call).lines


@given(st.floats(0, 1e6), st.floats(0.01, 1e6))
def test_time_ticks_are_few_distinct_and_on_the_axis(start, span):
    ticks = Axis(start, start + span).time_ticks()
    assert 1 <= len({tick.text for tick in ticks}) == len(ticks) <= 6
    assert all(0 <= tick.percent <= 100 for tick in ticks)


def test_a_real_run_leaves_a_history_that_can_be_drawn(runs):
    history = read_history(runs("taught") / "pnw-history.jsonl")
    assert (len(history.calls), history.damaged) == (2, 0)
    chart = error_chart(history.calls[0])
    assert chart.lines.keys() >= {"sgd", "repair"}
    assert chart.checks
    assert chart.networks == 8
