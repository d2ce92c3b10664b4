//! Puts other programs behind the gate: MCP servers, coding agents and commands.
