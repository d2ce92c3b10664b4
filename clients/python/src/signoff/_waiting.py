"""The calls that this process is waiting for, and how they are stopped from outside their own thread."""

import atexit
import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from ._errors import SignoffError
from ._main_thread import STOPPING, has_ended, interruption_from_now
from ._protocol import Request
from ._transport import Transport

# Shorter than the time between two presses of Ctrl-C.
_LOOK_EVERY_SECS = 0.05

_waiting: dict[Request, Transport] = {}
_watching = threading.Lock()


@contextmanager
def waiting_for(request: Request, transport: Transport) -> Iterator[None]:
    _waiting[request] = transport
    try:
        if threading.current_thread() is not threading.main_thread():
            request.interruption = interruption_from_now()
            if not has_ended() and _watching.acquire(blocking=False):
                _start_watching()
        yield
    finally:
        _waiting.pop(request, None)


def stop_all() -> None:
    requests = _waiting.copy()
    # All are marked first: a marked call never runs, even if the daemon cannot be told.
    for request in requests:
        request.stopped = STOPPING
    _withdraw(requests)


def _withdraw(stopped: Iterable[Request]) -> None:
    with suppress(SignoffError):
        for request in stopped:
            # One that has left may have passed its last check before it was marked.
            if transport := _waiting.get(request):
                transport.run(request.withdraw(STOPPING))


def _start_watching() -> None:
    try:
        threading.Thread(target=_watch, name="signoff", daemon=True).start()
    except RuntimeError:
        _watching.release()
        raise


def _watch() -> None:
    """Closing a request also wakes the thread that waits for it."""
    while True:
        try:
            time.sleep(_LOOK_EVERY_SECS)
            _withdraw([request for request in _waiting.copy() if not request.stopped and request.must_stop()])
        finally:
            _watching.release()
        # Looks after letting go, so that a call that comes just now has this watcher or starts its own.
        if not (_waiting and _watching.acquire(blocking=False)):
            return


def _forget_parent() -> None:
    global _watching
    _waiting.clear()
    _watching = threading.Lock()


# Daemon threads end with the interpreter, with no chance to clean up.
atexit.register(stop_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
