import itertools
import threading

import pytest

from features.errors import InputError
from features.video.ahead import run_ahead


@pytest.mark.parametrize("threads", [1, 3, 9])
def test_each_job_keeps_its_order_and_a_bad_one_stops_no_other(threads):
    failure = InputError("bad clip")

    def produce(job):
        yield from range(job)
        if job == 2:
            raise failure

    results = list(run_ahead(produce, 5, threads, depth=2))
    for job in range(5):
        assert [item for owner, item in results if owner == job] == [*range(job), failure if job == 2 else None]


def test_a_bug_is_raised_and_not_blamed_on_the_clip():
    with pytest.raises(ZeroDivisionError):
        list(run_ahead(lambda job: [1 / job], 1, 1, depth=1))


def test_threads_stay_within_their_depth_and_end_with_the_caller():
    made, before = [], set(threading.enumerate())

    def endless(job):
        for item in itertools.count():
            made.append(item)
            yield item

    items = run_ahead(endless, 2, threads=2, depth=4)
    list(itertools.islice(items, 50))
    items.close()
    assert len(made) <= 50 + 4 + 2
    assert set(threading.enumerate()) <= before
