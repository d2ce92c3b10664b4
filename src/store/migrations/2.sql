-- A label's index also tells each request's status and its latest event. A filter on either then passes over the
-- requests that do not match without reading their rows or their events.

DROP INDEX approvals_by_status;
DROP INDEX approvals_by_tool;
DROP INDEX approvals_by_template;
DROP INDEX approvals_by_tenant;
DROP INDEX approvals_by_agent;

-- No event of the request is later than this. Working it out for older rows would write the whole table again.
ALTER TABLE approvals ADD COLUMN latest_seq BIGINT NOT NULL DEFAULT 9223372036854775807;

CREATE INDEX approvals_by_status ON approvals (status, number /*+, latest_seq, tenant_id, agent_id, tool, template +*/)
    WHERE status IS NOT NULL;
CREATE INDEX approvals_by_tool ON approvals (tool, number /*+, latest_seq, status, tenant_id, agent_id, template +*/)
    WHERE tool IS NOT NULL;
CREATE INDEX approvals_by_template ON approvals (template, number /*+, latest_seq, status, tenant_id, agent_id, tool +*/)
    WHERE template IS NOT NULL;
CREATE INDEX approvals_by_tenant ON approvals (tenant_id, number /*+, latest_seq, status, agent_id, tool, template +*/)
    WHERE tenant_id IS NOT NULL;
CREATE INDEX approvals_by_agent ON approvals (agent_id, number /*+, latest_seq, status, tenant_id, tool, template +*/)
    WHERE agent_id IS NOT NULL;
