"""A scripted model on loopback. It speaks OpenAI Chat and Responses, and Anthropic Messages.

    from tests.support.llm_server import Reply, call, llm_server  # noqa: F401 (a fixture)

    def test_agent(llm_server):
        llm_server.script(call("get_weather", city="Oslo"), "It rains.")
        ...  # Point the SDK at llm_server.openai_url or llm_server.anthropic_url.
        assert "get_weather" in llm_server.requests[0].tool_names

An item of a script is a text, a `call`, a list of calls made together, a `Reply`, or a function
from the `Request` to one of those. A request that the script has no item for gets HTTP 400.

So does one that the real provider would refuse (see `provider_rules`). It takes no item, and goes
to `refused` in place of `requests`.
"""

import contextlib
import itertools
import json
import threading
from collections import deque
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import provider_rules


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict | str
    """A text is sent as it is, so that it can be broken JSON."""
    namespace: str | None = None
    """For Responses. By default, the one that OpenAI would give the tool in that request."""

    @property
    def json(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


def call(name, /, **arguments):
    """A tool call. In Responses, the name `tool_search` makes a client-side `tool_search_call`."""
    return Call(name, arguments)


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple = ()
    input_tokens: int = 10
    output_tokens: int = 5
    status: int = 200
    """Any other status makes an error whose message is `text`."""
    delay: float = 0.0
    body: dict | None = None
    """Sent in place of a well-formed answer."""


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    """With names in lower case."""
    body: dict
    earlier: tuple = ()
    """The items behind a `previous_response_id` or a `conversation`."""

    @property
    def api(self):
        return self.path.rpartition("/")[2]

    @property
    def messages(self):
        return self.body.get("messages", self.body.get("input"))

    @property
    def tools(self):
        return self.body.get("tools") or []

    @property
    def tool_names(self):
        """A built-in tool that has no name is listed by its type."""
        return [tool.get("function", tool).get("name") or tool["type"] for tool in self.tools]

    @property
    def loaded_names(self):
        """Declared and not deferred. A namespace is listed by its members."""
        return provider_rules.loaded_names(self)

    @property
    def callable_names(self):
        """What the model can see: `loaded_names`, then what the history loaded or added."""
        return provider_rules.callable_names(self)


class LLMServer:
    def __init__(self):
        self.requests = []
        self.refused = []
        """The message of each refusal, which a framework's retry could otherwise hide."""
        self.default = None
        """The item that answers once the script has run out."""
        self._script = deque()
        self._held = {}
        self._ids = itertools.count(1)
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.model = self
        self.anthropic_url = f"http://127.0.0.1:{self._http.server_port}"
        self.openai_url = f"{self.anthropic_url}/v1"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._http.shutdown()
        self._http.server_close()

    def script(self, *items):
        """Answer the next requests with these, in order."""
        self._script.extend(items)

    def reset(self):
        self.requests.clear()
        self.refused.clear()
        self._held.clear()
        self._script.clear()
        self.default = None

    def admit(self, request):
        """The request with the history that it continues. Raises a `Refusal`."""
        if key := request.body.get("previous_response_id") or _conversation(request):
            request = replace(request, earlier=self._held.get(key, (provider_rules.UNSEEN,)))
        try:
            provider_rules.check(request)
        except provider_rules.Refusal as refusal:
            self.refused.append(str(refusal))
            raise
        return request

    def hold(self, request, response):
        """Keep a response for the requests that continue it."""
        items = (*provider_rules.history(request), *response["output"])
        self._held[response["id"]] = items
        if conversation := _conversation(request):
            self._held[conversation] = items

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            item = self._script.popleft() if self._script else self.default
            number = next(self._ids)
        reply = _as_reply(item(request) if callable(item) else item)
        self._closed.wait(reply.delay)
        return reply, number


@pytest.fixture
def llm_server():
    with LLMServer() as server:
        yield server


def _conversation(request):
    conversation = request.body.get("conversation")
    return conversation["id"] if isinstance(conversation, dict) else conversation


def _as_reply(item):
    if item is None:
        return Reply("the script has run out", status=400)
    if isinstance(item, str):
        return Reply(item)
    if isinstance(item, Reply):
        return item
    return Reply(calls=(item,) if isinstance(item, Call) else tuple(item))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        headers = {name.lower(): value for name, value in self.headers.items()}
        model, request = self.server.model, Request(path, headers, body)
        if request.api not in _DIALECTS:
            return self._send_error(404, f"no such path: {path}")
        try:
            request = model.admit(request)
        except provider_rules.Refusal as refusal:
            return self._send(400, "application/json", json.dumps(refusal.body(request.api)))
        reply, number = model.answer(request)
        if reply.status != 200:
            return self._send_error(reply.status, reply.text or "scripted error")
        whole, events = _DIALECTS[request.api]
        answer = whole(reply, number, request) if reply.body is None else reply.body
        if request.api == "responses" and reply.body is None:
            model.hold(request, answer)
        if not body.get("stream"):
            return self._send(200, "application/json", json.dumps(answer))
        return self._send(200, "text/event-stream", "".join(map(_event, events(answer))))

    def _send_error(self, status, message):
        error = {"type": "error", "error": {"type": "api_error", "message": message}}
        self._send(status, "application/json", json.dumps(error))

    def _send(self, status, content_type, text):
        with contextlib.suppress(ConnectionError):  # A client that timed out has gone.
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _event(data):
    if isinstance(data, str):
        return f"data: {data}\n\n"
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"


def _halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def _chat(reply, number, request):
    message = {"role": "assistant", "content": reply.text or (None if reply.calls else "")}
    if signature := provider_rules.signature(request, number):
        detail = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
        detail |= {"text": provider_rules.THOUGHT, "signature": signature}
        message |= {"reasoning": provider_rules.THOUGHT, "reasoning_details": [detail]}
    for at, made in enumerate(reply.calls):
        function = {"name": made.name, "arguments": made.json}
        entry = {"id": f"call_{number}_{at}", "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(entry)
    reason = "tool_calls" if reply.calls else "stop"
    return {
        "id": f"chatcmpl-{number}",
        "object": "chat.completion",
        "created": 1,
        "model": request.body.get("model"),
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {
            "prompt_tokens": reply.input_tokens,
            "completion_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
        },
    }


def _chat_events(answer):
    [choice] = answer["choices"]
    deltas = [{"role": "assistant"}]
    if "reasoning_details" in choice["message"]:
        deltas.append({key: choice["message"][key] for key in ("reasoning", "reasoning_details")})
    deltas += [{"content": half} for half in _halves(choice["message"]["content"] or "")]
    for index, made in enumerate(choice["message"].get("tool_calls", ())):
        opening = made | {"index": index, "function": made["function"] | {"arguments": ""}}
        deltas.append({"tool_calls": [opening]})
        for half in _halves(made["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": half}}]})
    chunk = answer | {"object": "chat.completion.chunk", "usage": None}
    for delta in deltas:
        yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    last = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
    yield chunk | {"choices": [last], "usage": answer["usage"]}
    yield "[DONE]"


def _response(reply, number, request):
    output, history = [], provider_rules.history(request)
    if reply.text or not reply.calls:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        output.append(
            {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": [part]}
        )
    for at, made in enumerate(reply.calls):
        item = {"type": "function_call", "name": made.name, "arguments": made.json}
        space = made.namespace or provider_rules.namespace_of(made.name, request.tools, history)
        if space:
            item["namespace"] = space
        if made.name == "tool_search":
            item = {"type": "tool_search_call", "execution": "client", "arguments": made.arguments}
        output.append(item | {"id": f"fc_{number}_{at}", "call_id": f"call_{number}_{at}"})
    return {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 1,
        "status": "completed",
        "model": request.body.get("model"),
        "output": [item | {"status": "completed"} for item in output],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": reply.input_tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": reply.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": reply.input_tokens + reply.output_tokens,
        },
    }


def _response_events(answer):
    events = [("created", {"response": answer | {"status": "in_progress", "output": []}})]
    for index, item in enumerate(answer["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        empty = {"message": {"content": []}, "function_call": {"arguments": ""}}
        opening = item | empty.get(item["type"], {}) | {"status": "in_progress"}
        events.append(("output_item.added", {"output_index": index, "item": opening}))
        if item["type"] == "function_call":
            for half in _halves(item["arguments"]):
                events.append(("function_call_arguments.delta", place | {"delta": half}))
            done = {"name": item["name"], "arguments": item["arguments"]}
            events.append(("function_call_arguments.done", place | done))
        for part in item.get("content", ()):
            place = place | {"content_index": 0, "logprobs": []}
            events.append(("content_part.added", place | {"part": part | {"text": ""}}))
            events += [("output_text.delta", place | {"delta": h}) for h in _halves(part["text"])]
            events.append(("output_text.done", place | {"text": part["text"]}))
            events.append(("content_part.done", place | {"part": part}))
        events.append(("output_item.done", {"output_index": index, "item": item}))
    events.append(("completed", {"response": answer}))
    for number, (name, data) in enumerate(events):
        yield {"type": f"response.{name}", "sequence_number": number} | data


def _message(reply, number, request):
    content = [{"type": "text", "text": reply.text}] if reply.text else []
    content += [
        {"type": "tool_use", "id": f"toolu_{number}_{at}", "name": c.name, "input": c.arguments}
        for at, c in enumerate(reply.calls)
    ]
    if signature := provider_rules.signature(request, number):
        thinking = {"type": "thinking", "thinking": provider_rules.THOUGHT, "signature": signature}
        content.insert(0, thinking)
    dropped = provider_rules.input_transformations(request)
    return {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": request.body.get("model"),
        "content": content,
        "stop_reason": "tool_use" if reply.calls else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens},
    } | ({} if dropped is None else {"input_transformations": dropped})


def _message_events(answer):
    yield {"type": "message_start", "message": answer | {"content": [], "stop_reason": None}}
    for index, block in enumerate(answer["content"]):
        if block["type"] == "text":
            opening, kind, field, whole = {"text": ""}, "text_delta", "text", block["text"]
        elif block["type"] == "thinking":
            opening, kind, field = {"thinking": "", "signature": ""}, "thinking_delta", "thinking"
            whole = block["thinking"]
        else:
            opening, kind, field = {"input": {}}, "input_json_delta", "partial_json"
            whole = json.dumps(block["input"])
        yield {"type": "content_block_start", "index": index, "content_block": block | opening}
        for half in _halves(whole):
            delta = {"type": kind, field: half}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        if "signature" in block:
            delta = {"type": "signature_delta", "signature": block["signature"]}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": answer["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": answer["usage"]}
    yield {"type": "message_stop"}


_DIALECTS = {
    "completions": (_chat, _chat_events),
    "responses": (_response, _response_events),
    "messages": (_message, _message_events),
}
