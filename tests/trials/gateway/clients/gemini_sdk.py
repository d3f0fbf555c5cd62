import sys

from google import genai


def weather(city: str) -> str:
    """The weather in a city."""
    return f"Sun over {city}."


client = genai.Client()
chat = client.chats.create(model="gemini-2.5-flash", config={"tools": [weather]})
for chunk in chat.send_message_stream(sys.argv[1]):
    print(chunk.text or "", end="")
