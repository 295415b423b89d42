"""How long work reports on itself. The command line overrides the hooks to draw them."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class Progress:
    """Records seconds by stage and notices, and logs the notices."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self.notices: list[str] = []

    @contextmanager
    def stage(self, name: str, steps: int | None = None) -> Iterator[None]:
        self.on_start(name, steps)
        started = time.perf_counter()
        yield
        elapsed = time.perf_counter() - started
        self.seconds[name] = self.seconds.get(name, 0.0) + elapsed
        self.on_finish(name, elapsed)

    def track[Item](self, name: str, items: Iterable[Item], steps: int) -> Iterator[Item]:
        """Iterate as one stage, with a step for each item."""
        with self.stage(name, steps):
            for item in items:
                yield item
                self.on_step()

    def notice(self, message: str) -> None:
        if message not in self.notices:
            self.notices.append(message)
            self.on_notice(message)

    def no_effect(self, option: str, cause: str) -> None:
        """For an option that was given, and harms nothing by doing nothing."""
        self.notice(f"{option} has no effect: {cause}.")

    def on_start(self, name: str, steps: int | None) -> None:
        """A stage begins; `steps` is None where their number is unknown."""

    def on_step(self) -> None:
        """The current stage has advanced by one."""

    def on_finish(self, name: str, seconds: float) -> None:
        """The current stage is complete."""

    def on_notice(self, message: str) -> None:
        logging.getLogger("jbss_cli").warning(message)
