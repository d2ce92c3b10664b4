import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Collection, Coroutine, Generator, Mapping
from contextlib import AbstractContextManager, ExitStack
from typing import Any, TypeVar, Unpack, cast, overload

from ._client import Client, Gate
from ._fields import Fields

F = TypeVar("F", bound=Callable[..., Any])
Show = Mapping[str, Callable[[Any], object]]


@overload
def gated(function: F, /) -> F: ...
@overload
def gated(
    tool: str | None = None,
    /,
    *,
    omit: Collection[str] = (),
    show: Show | None = None,
    client: Client | None = None,
    **fields: Unpack[Fields],
) -> Callable[[F], F]: ...
def gated(
    target: Callable[..., Any] | str | None = None,
    /,
    *,
    omit: Collection[str] = (),
    show: Show | None = None,
    client: Client | None = None,
    **fields: Unpack[Fields],
) -> Any:
    """Runs the function only when the daemon allows the call; otherwise the call raises a `SignoffError`.

    The tool is the function's name, unless one is given. The approver sees every argument, defaults included,
    except a leading `self` or `cls` and those in `omit`. `show` maps a parameter, `self` too, to a function that
    gives what to show for it. A generator asks when it is first advanced.
    """

    def decorate(function: F) -> F:
        tool = target if isinstance(target, str) else getattr(function, "__name__", None)
        if not tool or not callable(function) or isinstance(function, (type, staticmethod)):
            raise TypeError("@gated takes a function: put it right above `def`, below any other decorator")
        arguments = _Arguments(function, omit, show or {})

        def gate(*args: Any, **kwargs: Any) -> Gate:
            return Gate(client or Client(), tool, arguments.of(args, kwargs), fields)

        return cast(F, functools.wraps(function)(_wrap(function, gate)))

    return decorate if target is None or isinstance(target, str) else decorate(target)


class _Arguments:
    """What the approver sees of a call."""

    def __init__(self, function: Callable[..., Any], omit: Collection[str], show: Show):
        self._signature = inspect.signature(function)
        names = list(self._signature.parameters)
        omitted = {omit} if isinstance(omit, str) else set(omit)
        if unknown := (omitted | show.keys()) - set(names):
            raise TypeError(f"`omit` or `show` names {min(unknown)!r}, which is not a parameter")
        self._omitted = omitted | ({"self", "cls"}.intersection(names[:1]) - show.keys())
        self._show = show
        kinds = {parameter.kind: name for name, parameter in self._signature.parameters.items()}
        self._keywords = kinds.get(inspect.Parameter.VAR_KEYWORD, "")

    def of(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[[], object]:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return lambda: self._details(bound.arguments)

    def _details(self, arguments: Mapping[str, Any]) -> dict[str, object]:
        details = {
            name: self._show[name](value) if name in self._show else value
            for name, value in arguments.items()
            if name not in self._omitted
        }
        # `**kwargs` go to the top, where a policy looks for them, unless one would hide another argument.
        keywords = details.get(self._keywords)
        if isinstance(keywords, dict) and details.keys().isdisjoint(keywords):
            del details[self._keywords]
            details.update(keywords)
        return details


def _wrap(function: Callable[..., Any], gate: Callable[..., Gate]) -> Callable[..., Any]:
    """A function of the same kind, since frameworks look at the kind to decide how to call it."""

    def plain(*args: Any, **kwargs: Any) -> Any:
        with ExitStack() as stack:
            stack.enter_context(gate(*args, **kwargs))
            result = function(*args, **kwargs)
            # Another decorator can hide an `async def`, whose work is then still to come.
            return _awaited_within(stack.pop_all(), result) if inspect.iscoroutine(result) else result

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        async with gate(*args, **kwargs):
            return await function(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with gate(*args, **kwargs):
            return (yield from function(*args, **kwargs))

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        async with gate(*args, **kwargs):
            # `yield from`, which async generators lack.
            inner = function(*args, **kwargs)
            step = inner.asend(None)
            while True:
                try:
                    item = await step
                except StopAsyncIteration:
                    return
                try:
                    step = inner.asend((yield item))
                except GeneratorExit:
                    await inner.aclose()
                    raise
                except BaseException as thrown:
                    step = inner.athrow(thrown)

    if inspect.isasyncgenfunction(function):
        return async_generator
    if inspect.isgeneratorfunction(function):
        return generator
    return coroutine if inspect.iscoroutinefunction(function) else plain


async def _awaited_within(entered: AbstractContextManager[object], work: Coroutine[Any, Any, Any]) -> Any:
    with entered:
        return await work
