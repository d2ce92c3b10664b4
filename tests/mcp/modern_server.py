"""A server of the modern era. Its `write_file` appends, so that a second run would show."""

from pathlib import Path

from mcp.server.mcpserver import MCPServer

server = MCPServer("files", log_level="WARNING")


@server.tool()
def write_file(path: str, content: str) -> str:
    with Path(path).open("a") as file:
        file.write(content)
    return "written"


@server.tool()
def read_text_file(path: str) -> str:
    return Path(path).read_text()


if __name__ == "__main__":
    server.run()
