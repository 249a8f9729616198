"""A scripted model's whole reply as the server-sent events of its format."""

import json

_PIECE_CHARACTERS = 5


def events_of(path, reply):
    return list(_BY_PATH[path.partition("?")[0].rpartition("/")[2]](reply))


def encoded(event):
    if isinstance(event, bytes):
        return event
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def _pieces(text):
    return [text[start : start + _PIECE_CHARACTERS] for start in range(0, len(text or ""), _PIECE_CHARACTERS)]


def _chat_completions(reply):
    head = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": reply["model"]}
    [choice] = reply["choices"]

    def chunk(delta, finish=None):
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    yield chunk({"role": "assistant"})
    for field in ("reasoning", "content"):
        yield from (chunk({field: x}) for x in _pieces(choice["message"].get(field)))
    for index, call in enumerate(choice["message"].get("tool_calls", [])):
        yield chunk(
            {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        )
        for piece in _pieces(call["function"]["arguments"]):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk({}, choice["finish_reason"])
    if "usage" in reply:
        yield head | {"choices": [], "usage": reply["usage"]}
    yield b"data: [DONE]\n\n"


def _responses(reply):
    yield {
        "type": "response.created",
        "response": reply | {"status": "in_progress", "output": [], "usage": None},
    }
    for index, item in enumerate(reply["output"]):
        place = {"output_index": index, "item_id": item["id"], "content_index": 0}
        empty = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"], {})
        yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
        for content in item.get("content", []):
            yield from (
                {"type": "response.output_text.delta", "delta": x} | place for x in _pieces(content["text"])
            )
        for piece in _pieces(item.get("arguments")):
            yield {"type": "response.function_call_arguments.delta", "delta": piece} | place
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{reply['status']}", "response": reply}


def _messages(reply):
    start = reply | {"content": [], "stop_reason": None, "usage": reply["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": start}
    for index, block in enumerate(reply["content"]):
        empty, deltas = {}, []
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": x} for x in _pieces(block["text"])]
        elif block["type"] == "tool_use":
            pieces = _pieces(json.dumps(block["input"]))
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": x} for x in pieces]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": x} for x in deltas)
        yield {"type": "content_block_stop", "index": index}
    usage = {"output_tokens": reply["usage"]["output_tokens"]}
    yield {"type": "message_delta", "delta": {"stop_reason": reply["stop_reason"]}, "usage": usage}
    yield {"type": "message_stop"}


_BY_PATH = {"completions": _chat_completions, "responses": _responses, "messages": _messages}
