"""In a process of its own, since one with threads must not fork."""

import json
import subprocess
import sys

import pytest

THREE_WORKERS = """
import json, multiprocessing, os
from palmid import sharing

lock, places, marks = sharing.Lock(), sharing.Places(4), sharing.Shared(["from before the fork"])
taken, number, fail = [], [0], sharing.Shared([])
done, asked = multiprocessing.Barrier(3), multiprocessing.Event()

def report():
    if fail.read() and number[0] == 2:
        raise ValueError("in worker 2")
    return {"worker": number[0], "places": sum(taken), "locked": locked, "marks": len(marks.read())}

def work(worker):
    global locked
    number[0], locked = worker, lock.acquire(timeout=0)
    taken.extend(places.take() for _ in range(3))
    for index in range(300):  # To many times the memory that it began with.
        with marks as all_marks:
            all_marks.append(f"{worker} {index:100}")
    done.wait()
    if worker:
        asked.wait()

everywhere = sharing.Everywhere(report)
others = sharing.fork(3, work)
work(0)
print(json.dumps(everywhere()))
with fail as failing:
    failing.append(True)
try:
    everywhere()
except ValueError as error:
    print(json.dumps(str(error)))
asked.set()
for other in others:
    other.join()
print(json.dumps(everywhere()))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has workers")
def test_workers_share_values_places_and_locks_and_answer_each_other():
    output = subprocess.check_output([sys.executable, "-c", THREE_WORKERS], text=True, timeout=120)
    reports, error, after_their_end = map(json.loads, output.splitlines())
    assert [(report["worker"], report["marks"]) for report in reports] == [(0, 901), (1, 901), (2, 901)]
    assert sum(report["places"] for report in reports) == 4
    assert sum(report["locked"] for report in reports) == 1
    assert error == "in worker 2"
    assert after_their_end == reports[:1]
