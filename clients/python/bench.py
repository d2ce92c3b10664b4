"""Prints `<name>\\t<median ms>` for an ungated and for a whole approved call through `@gated`.

Needs SIGNOFF_URL, SIGNOFF_TOKEN and SIGNOFF_OPERATOR_TOKEN, and a daemon that gates `refund` but not `lookup`.
The package must be installed. An approved call covers the request, the vote, the claim and the result.
An argument sets the number of rounds.
"""

import logging
import os
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import httpx

import signoff

Lines = list[dict[str, object]]

LINES: Lines = [{"sku": f"A-{n:06}", "name": f"Чайник, модель {n}", "price": n % 900 + 0.9} for n in range(13_000)]
PAYLOADS = {"small": (LINES[:1], 200), "1mib": (LINES, 20)}
WARM_UP = 1


@signoff.gated
def lookup(order: int, lines: Lines) -> None:
    pass


@signoff.gated(timeout_secs=30)
def refund(order: int, lines: Lines) -> None:
    pass


class Operator(logging.Handler):
    """Approves from another thread as soon as the client logs that it waits, so that no polling is timed."""

    def __init__(self) -> None:
        super().__init__()
        headers = {"Authorization": f"Bearer {os.environ['SIGNOFF_OPERATOR_TOKEN']}"}
        self._http = httpx.Client(base_url=os.environ["SIGNOFF_URL"], headers=headers, trust_env=False)
        self._thread = ThreadPoolExecutor(1)
        self.votes: list[Future[int]] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno > logging.INFO:
            sys.exit(record.getMessage())
        self.votes.append(self._thread.submit(self._approve, record.__dict__["request_id"]))

    def _approve(self, request_id: str) -> int:
        return self._http.post(f"/v1/approvals/{request_id}", json={"approved": True}).status_code


def median_ms(call: Callable[[int, Lines], None], lines: Lines, rounds: int) -> float:
    seconds = []
    for order in range(WARM_UP + rounds):
        start = time.perf_counter()
        call(order, lines)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[WARM_UP:]) * 1000


def main() -> None:
    operator, log = Operator(), logging.getLogger("signoff")
    log.addHandler(operator)
    log.setLevel(logging.INFO)
    for kind, call in {"ungated": lookup, "approved": refund}.items():
        for size, (lines, usual_rounds) in PAYLOADS.items():
            rounds = int(sys.argv[1]) if sys.argv[1:] else usual_rounds
            operator.votes.clear()
            median = median_ms(call, lines, rounds)
            if [vote.result() for vote in operator.votes] != [200] * (WARM_UP + rounds) * (call is refund):
                sys.exit("the daemon must ask an operator about `refund`, and nobody about `lookup`")
            print(f"python_{kind}_{size}\t{median:.3f}", flush=True)


if __name__ == "__main__":
    main()
