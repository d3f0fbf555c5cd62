import sys

from agents import Agent, Runner, function_tool, set_tracing_disabled


@function_tool
def weather(city: str) -> str:
    """The weather in a city."""
    return f"Sun over {city}."


set_tracing_disabled(True)
print(Runner.run_sync(Agent(name="forecaster", model="gpt-4o", tools=[weather]), sys.argv[1]).final_output)
