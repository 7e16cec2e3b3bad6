import asyncio
import gc
import threading
import weakref
from contextlib import closing, suppress

from palmid.api.pools import Pool
from tests.replicas import eventually


def test_lone_requests_keep_to_one_thread_and_a_crowd_to_the_workers_share():
    together = threading.Barrier(3)

    def meet():
        together.wait(60)
        return threading.get_ident()

    async def threads(pool):
        crowd = await asyncio.gather(*(pool.run(meet) for _ in range(9)))
        return set(crowd), {await pool.run(threading.get_ident) for _ in range(5)}

    with closing(Pool("test", threads=8, waiting=1, workers=4)) as pool:
        crowd, lone = asyncio.run(threads(pool))
    assert (len(crowd), len(lone)) == (3, 1)


def test_a_refused_image_is_freed_without_waiting_for_the_collector():
    images = weakref.WeakSet()

    def refuse():
        images.add(image := threading.Event())
        raise ValueError(id(image))

    async def send(pool):
        with suppress(ValueError):
            await pool.run(refuse)

    gc.disable()
    try:
        with closing(Pool("test", threads=1, waiting=0, workers=1)) as pool:
            asyncio.run(send(pool))
            eventually(lambda: not images, 20)
    finally:
        gc.enable()
