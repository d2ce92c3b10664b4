import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType

from ._errors import SignoffError
from ._protocol import Request
from ._transport import Transport

waiting: dict[Request, Transport] = {}


@contextmanager
def cancel_on_signals() -> Iterator[None]:
    """Inside it, SIGINT and SIGTERM first cancel every request that this process waits for, in any thread.

    Python interrupts only the main thread, and by default SIGTERM interrupts nothing. The earlier handler runs
    afterwards; where there was none, `SystemExit` is raised. Use it in the main thread.
    """

    def stop(number: int, frame: FrameType | None) -> None:
        _cancel_waiting()
        handler = earlier[signal.Signals(number)]
        if not callable(handler):
            raise SystemExit(128 + number)
        handler(number, frame)

    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    earlier = {number: handler for number, handler in handlers.items() if handler not in (signal.SIG_IGN, None)}
    for number in earlier:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _cancel_waiting() -> None:
    requests = waiting.copy()
    # All are marked first: a marked call never runs, even if the daemon cannot be told.
    for request in requests:
        request.stopped = True
    with suppress(SignoffError):
        for request, transport in requests.items():
            if request.id is not None:
                transport.run(request.cancel())
