import ctypes
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType

from ._waiting import stop_all

# Unlike `signal.getsignal`, it also sees a handler that native code has set. None is the default action.
_native_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
_main_thread_calls = 0


@contextmanager
def cancel_on_signals() -> Iterator[None]:
    """Inside it, SIGINT and SIGTERM first cancel every request that this process waits for, in any thread.

    The earlier handler runs afterwards; where there was none, `SystemExit` is raised. Use it in the main thread.
    """

    def stop(number: int, frame: FrameType | None) -> None:
        stop_all()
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


@contextmanager
def cancel_on_unhandled_sigterm() -> Iterator[None]:
    """A SIGTERM that would end the process cancels its requests first. Only the main thread can arrange that."""
    global _main_thread_calls
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    _main_thread_calls += 1
    try:
        # A subinterpreter's main thread may set no handler.
        with suppress(ValueError):
            if _native_handler(signal.SIGTERM) is None:
                signal.signal(signal.SIGTERM, _cancel_and_end)
        yield
    finally:
        _main_thread_calls -= 1
        if not _main_thread_calls and signal.getsignal(signal.SIGTERM) is _cancel_and_end:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _cancel_and_end(number: int, frame: FrameType | None) -> None:
    signal.signal(number, signal.SIG_DFL)
    try:
        stop_all()
    finally:
        signal.raise_signal(number)
