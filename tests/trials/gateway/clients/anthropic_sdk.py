import sys

from anthropic import Anthropic

client = Anthropic()
messages = [{"role": "user", "content": sys.argv[1]}]
with client.messages.stream(model="claude-haiku-4-5", max_tokens=200, messages=messages) as stream:
    print(stream.get_final_text())
