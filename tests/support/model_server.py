"""The scripted provider, with replies of a fixed size, so that tests can state what they cost.

with ModelServer("hello", Say({"passed": True}), Fail(429), Say("so the", finish="length")) as server:
    Chat("openai:gpt-4o-mini", server.url)
"""

from tests.support.provider import Fail, Provider, Say

__all__ = ["Fail", "ModelServer", "Say"]


class ModelServer(Provider):
    usual_tokens = (1_000, 100)
