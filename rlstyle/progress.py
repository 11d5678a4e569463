"""Progress, from wherever the work runs to the user's standard error."""

import sys
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from tqdm import tqdm

SECONDS_BETWEEN_EVENTS = 0.5
SECONDS_BETWEEN_LOG_LINES = 30


@dataclass(frozen=True)
class Event:
    """A step of the bar named `text`, or a message if there is no total."""

    text: str
    done: int = 0
    total: int | None = None


class Display:
    def __init__(self) -> None:
        self.bars: dict[str, tqdm] = {}

    def __call__(self, event: Event) -> None:
        if event.total is None:
            tqdm.write(event.text, file=sys.stderr)
            return
        if event.text not in self.bars:
            interval = 0 if sys.stderr.isatty() else SECONDS_BETWEEN_LOG_LINES
            self.bars[event.text] = tqdm(desc=event.text, initial=event.done, total=event.total, mininterval=interval)
        self.bars[event.text].update(event.done - self.bars[event.text].n)
        if event.done == event.total:
            self.bars.pop(event.text).close()


_sink: Callable[[Event], object] = Display()


def redirect(sink: Callable[[Event], object]) -> None:
    global _sink
    _sink = sink


def emit(event: Event) -> None:
    _sink(event)


def say(message: str) -> None:
    emit(Event(message))


def track[T](items: Collection[T], title: str, done: int = 0) -> Iterator[T]:
    """Yield `items` under a progress bar that starts at `done`."""
    total, reported = done + len(items), -SECONDS_BETWEEN_EVENTS
    for count, item in enumerate(items, done):
        if time.monotonic() - reported >= SECONDS_BETWEEN_EVENTS:
            emit(Event(title, count, total))
            reported = time.monotonic()
        yield item
    emit(Event(title, total, total))
