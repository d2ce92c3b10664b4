//! The MCP proxy, the hooks and `run`.
