import sys

from openai import OpenAI

messages = [{"role": "user", "content": sys.argv[1]}]
for chunk in OpenAI().chat.completions.create(model="gpt-4o", messages=messages, stream=True):
    print(chunk.choices[0].delta.content or "", end="")
