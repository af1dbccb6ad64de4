"""The fixture. pytest finds this module through the package's entry point."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack

import pytest

from .gateway import Gateway, Serve, serve
from .policy import Policy, StrPath


@pytest.fixture
def countersign() -> Iterator[Serve]:
    """Starts a gateway for a scenario, and stops it when the test ends."""
    with ExitStack() as gateways:

        def start(scenario: StrPath, *, policies: Iterable[Policy] | None = None) -> Gateway:
            return gateways.enter_context(serve(scenario, policies=policies))

        yield start
