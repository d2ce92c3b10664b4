"""Stop a function or an agent's tool until the right people approve it.

A client of the signoff daemon, which holds every rule. The adapters are in `signoff.langchain`,
`signoff.openai_agents` and `signoff.pydantic_ai`.
"""

from ._client import Client, Gate, ask, ask_async, gate
from ._decorator import gated
from ._errors import BadArguments, NotApproved, Refused, SignoffError, Unavailable
from ._fields import Fields, scope
from ._protocol import Answer, Question
from ._signals import cancel_on_signals

__all__ = [
    "Answer",
    "BadArguments",
    "Client",
    "Fields",
    "Gate",
    "NotApproved",
    "Question",
    "Refused",
    "SignoffError",
    "Unavailable",
    "ask",
    "ask_async",
    "cancel_on_signals",
    "gate",
    "gated",
    "scope",
]
