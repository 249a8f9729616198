"""The providers' wire formats, for the scripted model: how each asks for an answer, and how it replies."""

import json
from dataclasses import dataclass, field


@dataclass
class Message:
    """A reply in no format yet. `finish` is in OpenAI's words, and `usage` is (uncached input, output)."""

    text: str | None = None
    calls: list = field(default_factory=list)
    thinking: str = ""
    finish: str | None = None
    usage: tuple | None = None
    cache: tuple = (0, 0)
    """Input tokens read from the cache, and written to it."""


@dataclass
class Schema:
    schema: dict
    strict: bool


def obeying(sent, value):
    """What is left of `value` when a model keeps to the schema: no key that the schema forbids."""

    def fit(schema, value):
        if "$ref" in schema:
            return fit(sent.schema["$defs"][schema["$ref"].rpartition("/")[2]], value)
        if value is None or "anyOf" in schema:
            options = [x for x in schema.get("anyOf", []) if x.get("type") != "null"]
            return fit(options[0], value) if value is not None and len(options) == 1 else value
        if isinstance(value, list):
            return [fit(schema.get("items", {}), item) for item in value]
        if not isinstance(value, dict):
            return value
        known, others = schema.get("properties", {}), schema.get("additionalProperties", True)
        if others is False or sent.strict:
            return {key: fit(known[key], item) for key, item in value.items() if key in known}
        others = {} if others is True else others
        return {key: fit(known.get(key, others), item) for key, item in value.items()}

    return fit(sent.schema, value)


class ChatCompletions:
    def tools(self, body):
        functions = [tool["function"] for tool in body.get("tools", [])]
        return {x["name"]: Schema(x["parameters"], bool(x.get("strict"))) for x in functions}

    def output_schema(self, body):
        sent = body.get("response_format", {}).get("json_schema")
        return sent and Schema(sent["schema"], bool(sent.get("strict")))

    def forces_tool(self, body):
        return body.get("tool_choice", "auto") != "auto"

    def cap(self, body):
        return body.get("max_completion_tokens") or body["max_tokens"]

    def results(self, body):
        return [x["content"] for x in body["messages"] if x["role"] == "tool"]

    def reply(self, body, message):
        said = {"role": "assistant", "content": message.text}
        if message.thinking:
            said["reasoning"] = message.thinking
        if message.calls:
            said["tool_calls"] = [
                {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
                for id, name, arguments in message.calls
            ]
        finish = message.finish or ("tool_calls" if message.calls else "stop")
        reply = {"id": "1", "object": "chat.completion", "created": 1, "model": body["model"]}
        reply["choices"] = [{"index": 0, "message": said, "finish_reason": finish}]
        if message.usage:
            sent, received = message.usage[0] + sum(message.cache), message.usage[1]
            reply["usage"] = {
                "prompt_tokens": sent,
                "completion_tokens": received,
                "total_tokens": sent + received,
                "prompt_tokens_details": {"cached_tokens": message.cache[0]},
            }
        return reply


class Responses(ChatCompletions):
    def tools(self, body):
        # Here a tool is strict unless it says otherwise.
        return {
            x["name"]: Schema(x["parameters"], x.get("strict") is not False) for x in body.get("tools", [])
        }

    def output_schema(self, body):
        sent = body.get("text", {}).get("format", {})
        return Schema(sent["schema"], bool(sent.get("strict"))) if "schema" in sent else None

    def cap(self, body):
        return body["max_output_tokens"]

    def results(self, body):
        return [x["output"] for x in body["input"] if x.get("type") == "function_call_output"]

    def reply(self, body, message):
        output = [{"type": "reasoning", "id": "rs_1", "summary": []}] if message.thinking else []
        if message.text:
            content = [{"type": "output_text", "text": message.text, "annotations": []}]
            output.append({"type": "message", "id": "msg_1", "role": "assistant", "content": content})
        for id, name, arguments in message.calls:
            output.append(
                {"type": "function_call", "id": id, "call_id": id, "name": name, "arguments": arguments}
            )
        reply = {"id": "r1", "object": "response", "created_at": 1, "model": body["model"], "output": output}
        reply["status"] = "incomplete" if message.finish else "completed"
        if message.finish:
            reply["incomplete_details"] = {"reason": message.finish.replace("length", "max_output_tokens")}
        sent, received = message.usage[0] + sum(message.cache), message.usage[1]
        reply["usage"] = {"input_tokens": sent, "output_tokens": received, "total_tokens": sent + received}
        reply["usage"]["input_tokens_details"] = {"cached_tokens": message.cache[0]}
        return reply


class Messages:
    def tools(self, body):
        return {x["name"]: Schema(x["input_schema"], bool(x.get("strict"))) for x in body.get("tools", [])}

    def output_schema(self, body):
        sent = body.get("output_config", {}).get("format")
        return sent and Schema(sent["schema"], strict=True)

    def forces_tool(self, body):
        return body.get("tool_choice", {}).get("type") in ("any", "tool")

    def cap(self, body):
        return body["max_tokens"]

    def results(self, body):
        blocks = [x for message in body["messages"] for x in message["content"] if "tool_use_id" in x]
        return [x if isinstance(x := block["content"], str) else x[0]["text"] for block in blocks]

    def reply(self, body, message):
        content = [{"type": "thinking", "thinking": "", "signature": "c2ln"}] if message.thinking else []
        if message.text:
            content.append({"type": "text", "text": message.text})
        for id, name, arguments in message.calls:
            content.append({"type": "tool_use", "id": id, "name": name, "input": json.loads(arguments)})
        usual = "tool_use" if message.calls else "end_turn"
        names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": {"length": "max_tokens", "content_filter": "refusal"}.get(message.finish, usual),
            "usage": dict(zip(names, (*message.usage, *message.cache), strict=True)),
        }


class Converse:
    def tools(self, body):
        specs = [x["toolSpec"] for x in body.get("toolConfig", {}).get("tools", []) if "toolSpec" in x]
        return {x["name"]: Schema(x["inputSchema"]["json"], bool(x.get("strict"))) for x in specs}

    def output_schema(self, body):
        sent = body.get("outputConfig", {}).get("textFormat")
        return sent and Schema(json.loads(sent["structure"]["jsonSchema"]["schema"]), strict=True)

    def forces_tool(self, body):
        return "auto" not in body.get("toolConfig", {}).get("toolChoice", {"auto": {}})

    def cap(self, body):
        return body["inferenceConfig"]["maxTokens"]

    def reply(self, body, message):
        thought = {"reasoningContent": {"reasoningText": {"text": message.thinking, "signature": "c2ln"}}}
        content = [thought] if message.thinking else []
        if message.text:
            content.append({"text": message.text})
        for id, name, arguments in message.calls:
            content.append({"toolUse": {"toolUseId": id, "name": name, "input": json.loads(arguments)}})
        usual = "tool_use" if message.calls else "end_turn"
        names = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")
        usage = dict(zip(names, (*message.usage, *message.cache), strict=True))
        return {
            "output": {"message": {"role": "assistant", "content": content}},
            "stopReason": {"length": "max_tokens", "content_filter": "content_filtered"}.get(
                message.finish, usual
            ),
            "usage": usage | {"totalTokens": sum(usage.values())},
            "metrics": {"latencyMs": 1},
        }


_FORMATS = {
    "completions": ChatCompletions(),
    "responses": Responses(),
    "messages": Messages(),
    "converse": Converse(),
}


def format_of(path):
    return _FORMATS[path.partition("?")[0].rpartition("/")[2]]
