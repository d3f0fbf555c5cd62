from importlib.resources import files

import yaml
from pydantic_ai import Agent

PROMPT = yaml.safe_load(files("helpdesk").joinpath("prompts/triage.yaml").read_text())
agent = Agent(PROMPT["model"], instructions=PROMPT["instructions"])


async def triage(ticket: str) -> str:
    result = await agent.run(ticket)
    return result.output.strip().lower()
