import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import Daemon, Relay

# Before any framework is imported: nothing here may reach a real host.
os.environ.update(
    OPENAI_AGENTS_DISABLE_TRACING="1",
    LANGSMITH_TRACING="false",
    LANGSMITH_TRACING_V2="false",
    LANGCHAIN_TRACING_V2="false",
    OTEL_SDK_DISABLED="true",
)


@pytest.fixture
def daemon(tmp_path, monkeypatch):
    daemon = Daemon(tmp_path)
    monkeypatch.setenv("SIGNOFF_URL", daemon.url)
    monkeypatch.setenv("SIGNOFF_TOKEN", "agent-secret")
    yield daemon
    daemon.close()


@pytest.fixture
def relay(daemon, monkeypatch):
    with Relay(daemon) as relay:
        monkeypatch.setenv("SIGNOFF_URL", relay.url)
        yield relay
        relay.shutdown()


@pytest.fixture
def start(daemon):
    """Runs a call in another thread and gives its future."""
    with ThreadPoolExecutor(8) as threads:
        yield threads.submit
        # A failed test must not leave a thread waiting.
        for request in daemon.requests("pending") if daemon.running else []:
            daemon.cancel(request)
