"""A simulated agent that mostly answers a topic well once its settings turn that topic on."""

import random
import tomllib


def run(request):
    harness = request["harness"]
    case = request["case"]
    settings = tomllib.loads(harness["files"]["settings.toml"])
    if settings["malformed"]:
        return {"output": "", "score": 7}
    if settings["noisy"]:
        chance = random.Random(f"{harness['digest']} {case['id']} {request['trial']}")
    else:
        chance = random.Random(case["id"])
    if settings["noisy"] and chance.random() < 0.02:
        raise ValueError("the reply could not be parsed")
    topic = case["input"]["topic"]
    solved = chance.random() < (0.98 if settings[topic] else 0.05)
    return {"output": "solved" if solved else "unsolved", "cost_usd": 0.001, "trace": [{"topic": topic}]}
