import sys

from langchain_openai import ChatOpenAI
from langgraph.prebuilt import create_react_agent


def weather(city: str) -> str:
    """The weather in a city."""
    return f"Sun over {city}."


graph = create_react_agent(ChatOpenAI(model="gpt-4o"), [weather])
print(graph.invoke({"messages": [("user", sys.argv[1])]})["messages"][-1].text)
