"""The client as MCP tools, for agents that cannot import it."""

from typing import Annotated, Any, Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from terret import Client
from terret.client import Choice, Context
from terret.errors import TerretError

User = Annotated[str, Field(description="The id of the user being served.")]
Task = Annotated[str, Field(description='The kind of work, such as "status report".')]
FIELDS = (
    "By type. message: text, role (user, agent or tool). edit: before, after. "
    "choice: options, chosen (an index). "
    "suggestion: suggested, sent. answer: question (its id), chosen. rating, outcome: score (0 to 1). "
    "skill: domain, skill, reward (0 to 1), wanted, receipt. Any may add task, task_id and setting."
)


def build(client: Client, only_user: str | None) -> MCPServer[None]:
    """The MCP server. With `only_user`, no model can be talked into reading or changing another's data."""
    server: MCPServer[None] = MCPServer(
        "terret",
        instructions="Call get_context before a task. Pass on the user's reactions verbatim.",
        log_level="WARNING",
    )

    def user_to_serve(user: str | None) -> str:
        user = only_user or user
        if not user:
            raise ToolError("Say which user this is for.")
        return user

    @server.tool()
    def get_context(
        task: Task, user: User | None = None, setting: str | None = None, task_id: str | None = None
    ) -> Context:
        """How this user wants this kind of task done, and at most one question to ask them."""
        return client.context(user_to_serve(user), task, setting=setting, task_id=task_id)

    @server.tool()
    def choose_skill(query: str, user: User | None = None, domain: str | None = None) -> Choice | None:
        """The skill that this user names in their request, or else their habit. Null if none fits."""
        return client.choose(user_to_serve(user), query, domain)

    @server.tool()
    def send_feedback(
        type: Literal["message", "edit", "choice", "suggestion", "answer", "rating", "outcome", "skill"],
        data: Annotated[dict[str, Any], Field(description=FIELDS)],
        user: User | None = None,
    ) -> str:
        """Report how the user reacted, so that their preferences can be learned."""
        try:
            client.send(type, user_to_serve(user), data)
        except TerretError as error:
            raise ToolError(str(error)) from None
        return "Taken." if client.flush(2) else "Queued until the service can be reached."

    return server
