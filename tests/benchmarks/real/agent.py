"""The agent that every optimiser improves: one call to a chat model. It is copied into Terret's project."""

import json
import os
from urllib.request import Request, urlopen

SETTINGS = {"temperature": 0.7, "max_tokens": 10}


def chat(url, messages, **settings):
    body = json.dumps({"model": "local", "messages": messages, **settings}).encode()
    request = Request(f"{url}/chat/completions", body, {"Content-Type": "application/json"})
    with urlopen(request, timeout=900) as response:
        return json.load(response)["choices"][0]["message"]["content"].strip()


def answer(url, prompt, examples, text):
    messages = [{"role": "system", "content": prompt}]
    for example in examples:
        messages.append({"role": "user", "content": example["input"]})
        messages.append({"role": "assistant", "content": example["output"]})
    return chat(url, [*messages, {"role": "user", "content": text}], **SETTINGS)


def run(request):
    files = request["harness"]["files"]
    examples = json.loads(files["examples.json"])
    return {"output": answer(os.environ["MODEL_URL"], files["prompt.md"], examples, request["case"]["input"])}
