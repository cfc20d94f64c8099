"""The rules for how long an exchange may wait, with simulated time."""

import itertools
from contextlib import contextmanager

import pytest

from stackbuild.net.pace import Pacer, Stalled
from stackbuild.progress import Cancellation, Cancelled, Progress, Tasks


class Labels(Progress):
    def __init__(self):
        self.labels = []

    @contextmanager
    def task(self, label, total=None):
        self.labels.append(label)
        yield lambda amount: None


@pytest.fixture
def pacer(monkeypatch):
    monkeypatch.setattr(Cancellation, "sleep", lambda self, seconds: None)
    return Pacer(Cancellation())


def seconds_until_stalled(pace, rate, burst=0):
    """Simulate an hour at `rate` bytes a second, in which each attempt starts with `burst`."""
    pace.moved(burst)
    for second in range(1, 3600):
        try:
            pace.waited(1)
            pace.moved(rate)
            if pace.wants_new_connection:
                pace.before_retry(0)
                pace.moved(burst)
        except Stalled:
            return second
    return None


@pytest.mark.parametrize(("rate", "burst"), [*itertools.product((0, 1, 100), (0, 1 << 20))])
def test_a_stall_or_a_trickle_ends_within_two_minutes_with_its_retries(pacer, rate, burst):
    with pacer.watch("a") as pace:
        assert seconds_until_stalled(pace, rate, burst) == 110


@pytest.mark.parametrize("rate", [1 << 10, 20 << 10])
def test_a_slow_link_goes_on(pacer, rate):
    with pacer.watch("a") as pace:
        assert seconds_until_stalled(pace, rate) is None


def test_a_long_transfer_survives_many_dead_connections(pacer):
    with pacer.watch("a") as pace:
        for _ in range(5):
            pace.waited(30)
            assert pace.wants_new_connection
            pace.before_retry(1)
            assert seconds_until_stalled(pace, 20 << 10) is None


def test_a_server_with_work_to_do_keeps_its_connection_for_longer(pacer):
    with pacer.watch("a") as pace:
        pace.allow(600)
        pace.waited(500)
        assert not pace.wants_new_connection
        assert seconds_until_stalled(pace, 0) == 210


def test_a_pause_that_the_server_asks_for_is_no_stall(pacer):
    with pacer.watch("a") as pace:
        pace.pause(300)
        assert seconds_until_stalled(pace, 0) == 110


def test_nothing_else_waits_long_for_a_server_that_has_stalled(pacer):
    with pacer.watch("a") as first, pacer.watch("a") as second, pacer.watch("b") as other:
        seconds_until_stalled(first, 0)
        assert (seconds_until_stalled(second, 0), seconds_until_stalled(other, 0)) == (6, 110)
    with pytest.raises(Stalled), pacer.watch("a"):
        pass


def test_a_wait_is_shown_unless_a_task_is_running():
    progress, cancellation = Labels(), Cancellation()
    tasks = Tasks(progress, cancellation)
    with Pacer(cancellation, tasks).watch("a") as pace:
        pace.waited(1)
        with tasks.task("download"):
            pace.waited(10)
        assert progress.labels == ["download"]
        pace.waited(1)
        pace.waited(1)
        assert progress.labels == ["download", "wait for a"]
        cancellation.cancel()
        with pytest.raises(Cancelled):
            pace.waited(1)
