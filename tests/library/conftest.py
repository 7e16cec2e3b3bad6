from contextlib import ExitStack

import pytest

import palmid


@pytest.fixture
def opened(database_url):
    """Opens the test's database once more, with the given settings."""
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(palmid.open(database_url, **{"train": False} | settings))


@pytest.fixture(params=["open", "connect"])
def reach(request, opened, start):
    """Makes a gallery with the given settings, one way and then the other."""
    with ExitStack() as stack:

        def connected(**settings):
            site = start(**settings)
            return stack.enter_context(palmid.connect(site.url, site.key, trust_env=False))

        yield opened if request.param == "open" else connected


@pytest.fixture
def gallery(reach):
    return reach()
