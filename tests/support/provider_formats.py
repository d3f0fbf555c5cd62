"""How the scripted provider reads a request and writes a reply, in each protocol."""

import json
import re


def _text(content):
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content or ())


def _role(name):
    return {"developer": "system", "model": "assistant"}.get(name, name)


class Format:
    def __init__(self, say, asked, number):
        self.say = say
        self.asked = asked
        self.number = number
        self.words = re.findall(r"\s*\S+\s*|\s+", say.text)
        self.tools = {f"call_{number}_{index}": tool for index, tool in enumerate(say.tools)}

    def usage(self, name, counts):
        return {} if self.say.usage is None else {name: counts | self.say.usage}


class ChatCompletions(Format):
    paths = ("/chat/completions",)

    @staticmethod
    def turns(body):
        return [(_role(message["role"]), _text(message.get("content"))) for message in body["messages"]]

    def reply(self):
        message = {"role": "assistant", "content": None, self._text_field: self.say.text or None}
        if self.tools:
            message["tool_calls"] = self._tool_calls()
        choice = {"index": 0, "message": message, "finish_reason": self._finish}
        return self._envelope("chat.completion", [choice]) | self._usage()

    def events(self):
        deltas = [{"role": "assistant"}] + [{self._text_field: word} for word in self.words]
        deltas += [{"tool_calls": [call | {"index": index}]} for index, call in enumerate(self._tool_calls())]
        choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
        choices.append({"index": 0, "delta": {}, "finish_reason": self._finish})
        events = [self._envelope("chat.completion.chunk", [choice]) for choice in choices]
        if self.asked.body.get("stream_options", {}).get("include_usage") and self._usage():
            events.append(self._envelope("chat.completion.chunk", []) | self._usage())
        return [*events, "[DONE]"]

    @property
    def _text_field(self):
        return "refusal" if self.say.finish == "refusal" else "content"

    @property
    def _finish(self):
        usual = "tool_calls" if self.tools else "stop"
        return usual if self.say.finish in ("stop", "refusal") else self.say.finish

    def _tool_calls(self):
        functions = {
            id: {"name": tool.name, "arguments": json.dumps(tool.arguments)}
            for id, tool in self.tools.items()
        }
        return [{"id": id, "type": "function", "function": function} for id, function in functions.items()]

    def _envelope(self, kind, choices):
        id = f"chatcmpl-{self.number}"
        return {
            "id": id,
            "object": kind,
            "created": 1_750_000_000,
            "model": self.say.model,
            "choices": choices,
        }

    def _usage(self):
        counts = {
            "prompt_tokens": self.say.input_tokens,
            "completion_tokens": self.say.output_tokens,
            "total_tokens": self.say.input_tokens + self.say.output_tokens,
            "prompt_tokens_details": {"cached_tokens": self.say.cached_tokens},
        }
        return self.usage("usage", counts)


class Responses(Format):
    paths = ("/responses",)

    @staticmethod
    def turns(body):
        turns = [("system", body["instructions"])] if body.get("instructions") else []
        items = (
            [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
        )
        for item in items:
            if item.get("type") == "function_call_output":
                turns.append(("tool", _text(item["output"])))
            else:
                turns.append((_role(item.get("role", "assistant")), _text(item.get("content"))))
        return turns

    def reply(self):
        counts = {
            "input_tokens": self.say.input_tokens,
            "input_tokens_details": {"cached_tokens": self.say.cached_tokens},
            "output_tokens": self.say.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": self.say.input_tokens + self.say.output_tokens,
        }
        reason = {"length": "max_output_tokens", "refusal": "content_filter"}.get(self.say.finish)
        status = "incomplete" if reason else {"stop": "completed"}.get(self.say.finish, self.say.finish)
        ending = {"incomplete_details": reason and {"reason": reason}}
        return self._envelope(status, self._items()) | ending | self.usage("usage", counts)

    def events(self):
        events = [{"type": "response.created", "response": self._envelope("in_progress", [])}]
        for index, item in enumerate(self._items()):
            place = {"output_index": index, "item_id": item["id"]}
            empty = item | ({"content": []} if item["type"] == "message" else {"arguments": ""})
            events.append({"type": "response.output_item.added", "output_index": index, "item": empty})
            if item["type"] == "message":
                place |= {"content_index": 0, "logprobs": []}
                part = item["content"][0] | {"text": ""}
                events.append({"type": "response.content_part.added", "part": part} | place)
                events += [
                    {"type": "response.output_text.delta", "delta": word} | place for word in self.words
                ]
            else:
                delta = {"type": "response.function_call_arguments.delta", "delta": item["arguments"]}
                events.append(delta | place)
            events.append({"type": "response.output_item.done", "output_index": index, "item": item})
        reply = self.reply()
        events.append({"type": f"response.{reply['status']}", "response": reply})
        return [event | {"sequence_number": number} for number, event in enumerate(events)]

    def _items(self):
        part = {"type": "output_text", "text": self.say.text, "annotations": []}
        message = {"type": "message", "id": f"msg_{self.number}", "role": "assistant", "content": [part]}
        items = [message] if self.say.text else []
        for id, tool in self.tools.items():
            call = {"name": tool.name, "arguments": json.dumps(tool.arguments)}
            items.append({"type": "function_call", "id": f"fc_{id}", "call_id": id} | call)
        return [item | {"status": "completed"} for item in items]

    def _envelope(self, status, output):
        return {
            "id": f"resp_{self.number}",
            "object": "response",
            "created_at": 1_750_000_000,
            "model": self.say.model,
            "status": status,
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
        }


class Messages(Format):
    paths = ("/messages",)

    @staticmethod
    def turns(body):
        turns = [("system", _text(body["system"]))] if body.get("system") else []
        for message in body["messages"]:
            blocks = message["content"] if isinstance(message["content"], list) else []
            results = [block for block in blocks if block["type"] == "tool_result"]
            turns += [("tool", _text(block.get("content"))) for block in results]
            if not results:
                turns.append((message["role"], _text(message["content"])))
        return turns

    def reply(self):
        blocks = [{"type": "text", "text": self.say.text}] if self.say.text else []
        for id, tool in self.tools.items():
            blocks.append({"type": "tool_use", "id": id, "name": tool.name, "input": tool.arguments})
        reasons = {"stop": "tool_use" if self.tools else "end_turn", "length": "max_tokens"}
        counts = {
            "input_tokens": self.say.input_tokens - self.say.cached_tokens,
            "cache_read_input_tokens": self.say.cached_tokens,
            "output_tokens": self.say.output_tokens,
        }
        return {
            "id": f"msg_{self.number}",
            "type": "message",
            "role": "assistant",
            "model": self.say.model,
            "content": blocks,
            "stop_reason": reasons.get(self.say.finish, self.say.finish),
        } | self.usage("usage", counts)

    def events(self):
        reply = self.reply()
        usage = reply.get("usage", {}) | {"output_tokens": 1}
        opening = reply | {"content": [], "stop_reason": None, "usage": usage}
        events = [{"type": "message_start", "message": opening}]
        for index, block in enumerate(reply["content"]):
            if block["type"] == "text":
                empty = block | {"text": ""}
                deltas = [{"type": "text_delta", "text": word} for word in self.words]
            else:
                empty = block | {"input": {}}
                deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
            events.append({"type": "content_block_start", "index": index, "content_block": empty})
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            events.append({"type": "content_block_stop", "index": index})
        ending = {"type": "message_delta", "delta": {"stop_reason": reply["stop_reason"]}}
        events.append(ending | self.usage("usage", {"output_tokens": self.say.output_tokens}))
        return [*events, {"type": "message_stop"}]


class Gemini(Format):
    paths = (":generateContent", ":streamGenerateContent")

    @staticmethod
    def turns(body):
        turns = (
            [("system", _text(body["systemInstruction"]["parts"]))] if body.get("systemInstruction") else []
        )
        for content in body["contents"]:
            results = [part["functionResponse"] for part in content["parts"] if "functionResponse" in part]
            turns += [("tool", json.dumps(result["response"])) for result in results]
            if not results:
                turns.append((_role(content.get("role", "user")), _text(content["parts"])))
        return turns

    def reply(self):
        return self._ending([{"text": self.say.text}] if self.say.text else [])

    def events(self):
        return [self._envelope([{"text": word}], {}) for word in self.words] + [self._ending([])]

    def _ending(self, parts):
        calls = [{"functionCall": {"name": tool.name, "args": tool.arguments}} for tool in self.say.tools]
        reasons = {"stop": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}
        finish = {"finishReason": reasons.get(self.say.finish, self.say.finish)}
        counts = {
            "promptTokenCount": self.say.input_tokens,
            "cachedContentTokenCount": self.say.cached_tokens,
            "candidatesTokenCount": self.say.output_tokens,
            "totalTokenCount": self.say.input_tokens + self.say.output_tokens,
        }
        return self._envelope(parts + calls or [{"text": ""}], finish) | self.usage("usageMetadata", counts)

    def _envelope(self, parts, finish):
        candidate = {"index": 0, "content": {"role": "model", "parts": parts}} | finish
        return {"candidates": [candidate], "modelVersion": self.say.model, "responseId": str(self.number)}


FORMATS = {"chat": ChatCompletions, "responses": Responses, "messages": Messages, "gemini": Gemini}
