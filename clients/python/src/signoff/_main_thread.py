"""Tells a worker thread that the program was interrupted, which Python tells only to the main thread."""

import sys
import threading
from collections.abc import Callable

STOPPING = "the program is stopping"
_ENDED = "the program's main thread has ended; it must join a thread that asks for approval"


def interruption_from_now() -> Callable[[], str | None]:
    """A function that says why a worker thread's call must not go on, or None."""
    earlier = _last_uncaught()

    def interruption() -> str | None:
        # An interactive prompt keeps its last uncaught exception, so only a new one counts.
        uncaught = _last_uncaught()
        if _is_stop(_being_handled()) or (uncaught is not earlier and _is_stop(uncaught)):
            return STOPPING
        # A program that catches Ctrl-C and returns looks like one that never had it.
        return _ENDED if has_ended() else None

    return interruption


def has_ended() -> bool:
    """`is_alive` will not do: it stays true while the interpreter waits for a thread pool."""
    return getattr(threading, "_SHUTTING_DOWN", False)


def _being_handled() -> object:
    """The exception of the `except`, `finally` or `__exit__` that the main thread is in."""
    handled: object = sys._current_exceptions().get(threading.main_thread().ident or 0)
    # Python 3.11 gives it as `sys.exc_info` does.
    return handled[1] if isinstance(handled, tuple) else handled


def _last_uncaught() -> object:
    return getattr(sys, "last_value", None)


def _is_stop(error: object) -> bool:
    """Also where the clean-up has raised another exception, or a task group has wrapped it."""
    errors, seen = [error], set()
    while errors:
        if isinstance(error := errors.pop(), (KeyboardInterrupt, SystemExit)):
            return True
        if isinstance(error, BaseException) and id(error) not in seen:
            seen.add(id(error))
            errors += [error.__context__, *(error.exceptions if isinstance(error, BaseExceptionGroup) else ())]
    return False
