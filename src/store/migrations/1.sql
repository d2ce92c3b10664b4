-- Only BIGINT and TEXT, so that one text serves SQLite and PostgreSQL. Times are epoch milliseconds.

CREATE TABLE approvals (
    number BIGINT PRIMARY KEY,
    status TEXT NOT NULL,
    wake_at BIGINT,
    expires_at BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    severity BIGINT NOT NULL,
    code TEXT NOT NULL,
    token TEXT NOT NULL,
    tool TEXT NOT NULL,
    template TEXT,
    trace_id TEXT,
    session_id TEXT,
    tenant_id TEXT,
    agent_id TEXT,
    delegate TEXT,
    repeat_key TEXT,
    join_key TEXT,
    allowance_key TEXT,
    allows_until BIGINT,
    call_id TEXT,
    state TEXT NOT NULL,
    request TEXT NOT NULL
);
-- Each index is partial on its first column, even one that is never null. Otherwise PostgreSQL, planning while the
-- table is small, may look for a later column by reading the whole index, and keep that plan as the table grows.
-- SQLite also takes the columns in marked comments, and so tests a filter's other labels without reading the row.
-- In PostgreSQL, long labels would not fit into one entry.
CREATE INDEX approvals_by_status ON approvals (status, number /*+, tenant_id, agent_id, tool, template +*/)
    WHERE status IS NOT NULL;
CREATE INDEX approvals_by_tool ON approvals (tool, number /*+, tenant_id, agent_id, template +*/)
    WHERE tool IS NOT NULL;
CREATE INDEX approvals_by_template ON approvals (template, number /*+, tenant_id, agent_id, tool +*/)
    WHERE template IS NOT NULL;
CREATE INDEX approvals_by_trace ON approvals (trace_id, number) WHERE trace_id IS NOT NULL;
CREATE INDEX approvals_by_session ON approvals (session_id, number) WHERE session_id IS NOT NULL;
CREATE INDEX approvals_by_tenant ON approvals (tenant_id, number /*+, agent_id, tool, template +*/)
    WHERE tenant_id IS NOT NULL;
CREATE INDEX approvals_by_agent ON approvals (agent_id, number /*+, tenant_id, tool, template +*/)
    WHERE agent_id IS NOT NULL;
CREATE INDEX approvals_by_delegate ON approvals (delegate, number) WHERE delegate IS NOT NULL;
CREATE UNIQUE INDEX approvals_by_repeat_key ON approvals (repeat_key) WHERE repeat_key IS NOT NULL;
CREATE INDEX approvals_by_join_key ON approvals (join_key, number) WHERE join_key IS NOT NULL;
CREATE INDEX approvals_by_call ON approvals (call_id) WHERE call_id IS NOT NULL;
CREATE INDEX approvals_allowing ON approvals (allows_until) WHERE allows_until IS NOT NULL;
CREATE INDEX approvals_waking ON approvals (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX approvals_open_by_token ON approvals (token, number) WHERE token IS NOT NULL AND wake_at IS NOT NULL;
CREATE INDEX approvals_holding_a_code ON approvals (code) WHERE expires_at - created_at > 86400000;

CREATE TABLE audit (
    seq BIGINT PRIMARY KEY,
    at BIGINT NOT NULL,
    approval BIGINT,
    event TEXT NOT NULL,
    seal TEXT,
    hash TEXT NOT NULL
);
CREATE INDEX audit_by_approval ON audit (approval, seq) WHERE approval IS NOT NULL;

-- Counts of closed requests, by the local day on which they were made. They can be rebuilt from the audit log.
CREATE TABLE tallies (
    day TEXT NOT NULL,
    tool TEXT NOT NULL,
    template TEXT NOT NULL,
    counts TEXT NOT NULL,
    PRIMARY KEY (day, tool, template)
);

-- The outbox. A row has work while the version shown is behind the version wanted.
CREATE TABLE deliveries (
    id BIGINT PRIMARY KEY,
    approval BIGINT,
    channel TEXT NOT NULL,
    chat TEXT NOT NULL,
    thread BIGINT,
    kind TEXT NOT NULL,
    audience TEXT NOT NULL,
    content TEXT NOT NULL,
    nonce TEXT NOT NULL,
    code TEXT,
    token TEXT,
    queue TEXT NOT NULL,
    urgency BIGINT NOT NULL,
    state TEXT NOT NULL,
    wanted BIGINT NOT NULL,
    shown BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    attempts BIGINT NOT NULL,
    error TEXT,
    bot TEXT,
    message_id BIGINT,
    parts_sent BIGINT NOT NULL,
    payload TEXT NOT NULL,
    sent_at BIGINT,
    closed_at BIGINT NOT NULL
);
CREATE INDEX deliveries_by_approval ON deliveries (approval, id) WHERE approval IS NOT NULL;
CREATE INDEX deliveries_with_work ON deliveries (channel, chat, queue, urgency, id) WHERE shown < wanted;
CREATE INDEX deliveries_failed ON deliveries (id) WHERE state = 'failed';
CREATE INDEX cards_by_message ON deliveries (bot, chat, message_id) WHERE message_id IS NOT NULL;
CREATE INDEX cards_by_closing ON deliveries (channel, chat, closed_at) WHERE kind = 'card';
CREATE INDEX cards_open ON deliveries (channel) WHERE kind = 'card' AND closed_at = 9223372036854775807;

CREATE TABLE bots (
    bot TEXT PRIMARY KEY,
    channel TEXT NOT NULL,
    position TEXT NOT NULL,
    polled_at BIGINT NOT NULL,
    read_until BIGINT NOT NULL,
    gap_at BIGINT NOT NULL
);

CREATE TABLE seen_updates (
    bot TEXT NOT NULL,
    key TEXT NOT NULL,
    at BIGINT NOT NULL,
    PRIMARY KEY (bot, key)
);
CREATE INDEX seen_updates_by_age ON seen_updates (at);

CREATE TABLE channel_health (
    channel TEXT PRIMARY KEY,
    error TEXT,
    since BIGINT NOT NULL,
    checked_at BIGINT NOT NULL
);

-- Sessions of the inbox, one-time links and widget tokens, each by the hash of its secret.
CREATE TABLE passes (
    hash TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    holder TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX passes_by_expiry ON passes (expires_at);
