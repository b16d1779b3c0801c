"""A scripted OpenAI-compatible server on loopback. It stands in for a model; it is not one."""

import json
import re
import sys
import threading
import time
import zlib
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_WORD = re.compile(r"\w+")


@dataclass
class Raw:
    """A reply sent as it is, for faults."""

    status: int = 200
    body: object = field(default_factory=dict)
    headers: dict = field(default_factory=dict)


@dataclass
class Call:
    path: str
    body: dict

    @property
    def model(self):
        return self.body.get("model")

    @property
    def prompt(self):
        return "\n".join(str(message.get("content")) for message in self.body.get("messages", []))


def words(text):
    return set(_WORD.findall(text.lower()))


def is_judging(call):
    return re.search(r"^Prediction:", call.prompt, re.MULTILINE) is not None


def _field(prompt, label):
    found = re.findall(rf"^{label}:[ \n]?(.*)$", prompt, re.MULTILINE)
    return found[-1] if found else ""


def plausible_reply(call):
    """Judges by word overlap, and reads by quoting the context line nearest to the question."""
    prompt = call.prompt
    if is_judging(call):
        gold = words(_field(prompt, "Gold answer") or _field(prompt, "Rubric item"))
        right = 2 * len(gold & words(_field(prompt, "Prediction"))) > len(gold)
        return str(int(right)) if "Rubric item:" in prompt else "YES" if right else "NO"
    question = words(_field(prompt, "Question"))
    memories = re.findall(r"^\[\d+\] (.*)$", prompt, re.MULTILINE)
    return max(memories, key=lambda line: len(question & words(line)), default="Not mentioned.")[:400]


def embedding(text, size):
    vector = [0.0] * size
    for word in words(str(text)):
        vector[zlib.crc32(word.encode()) % size] += 1.0
    norm = sum(value * value for value in vector) ** 0.5
    return [value / norm for value in vector] if norm else [1.0, *vector[1:]]


def _billed(text, *tools):
    """Providers bill tool definitions and calls too, but not the JSON punctuation around them."""
    around_tools = sum(len(_WORD.findall(json.dumps(each))) for each in tools if each)
    return len(re.findall(r"\w+|[^\w\s]", text)) + around_tools


def completion(call, message, finish_reason="stop"):
    """A chat completion whose usage is counted by words and marks, unlike the product's estimate."""
    message = {"content": message} if isinstance(message, str) else message
    earlier_calls = [each.get("tool_calls") for each in call.body.get("messages", [])]
    sent = _billed(call.prompt, call.body.get("tools"), *earlier_calls)
    made = _billed(message.get("content") or "", message.get("tool_calls"))
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": call.model,
        "choices": [
            {"index": 0, "finish_reason": finish_reason, "message": {"role": "assistant", **message}}
        ],
        "usage": {"prompt_tokens": sent, "completion_tokens": made, "total_tokens": sent + made},
    }


class ModelServer(ThreadingHTTPServer):
    """Set `reply` to a function of a `Call` that returns text, a message dict or a `Raw`.

    `fault` is asked first, about every call, and returns a `Raw` or None.
    """

    daemon_threads = True
    request_queue_size = 256
    key = "sk-test-0123456789abcdef"

    def __init__(self, reply=plausible_reply, latency_s=0.0, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.reply, self.latency_s, self.fault = reply, latency_s, lambda call: None
        self.models = ["gpt-4o-mini", "gpt-4o", "gpt-4.1-mini", "text-embedding-3-small"]
        self.listing = None  # A `Raw` to send instead of the list of models.
        self.calls = []
        self.headers = []  # Of every request, by lower-case name.
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # Tests kill clients on purpose.
            super().handle_error(request, client_address)

    @property
    def chats(self):
        return [call for call in self.calls if call.path.endswith("/chat/completions")]

    def respond(self, call):
        self.calls.append(call)
        time.sleep(self.latency_s)
        if fault := self.fault(call):
            return fault
        if call.path.endswith("/embeddings"):
            texts = call.body["input"] if isinstance(call.body["input"], list) else [call.body["input"]]
            size = call.body.get("dimensions") or 1536
            data = [
                {"object": "embedding", "index": i, "embedding": embedding(t, size)}
                for i, t in enumerate(texts)
            ]
            tokens = sum(len(str(text).split()) for text in texts)
            usage = {"prompt_tokens": tokens, "total_tokens": tokens}
            return Raw(body={"object": "list", "model": call.model, "data": data, "usage": usage})
        reply = self.reply(call)
        if isinstance(reply, Raw):
            return reply
        body = completion(
            call, reply, "tool_calls" if isinstance(reply, dict) and reply.get("tool_calls") else "stop"
        )
        return _as_stream(body) if call.body.get("stream") else Raw(body=body)


def _as_stream(body):
    choice = body["choices"][0]
    delta = dict(choice["message"])
    if delta.get("tool_calls"):
        delta["tool_calls"] = [{"index": i, **tool} for i, tool in enumerate(delta["tool_calls"])]
    head = {**body, "object": "chat.completion.chunk", "usage": None}
    chunks = [
        {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
        {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]},
        {**head, "choices": [], "usage": body["usage"]},
    ]
    events = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
    return Raw(body=events.encode(), headers={"Content-Type": "text/event-stream"})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_GET(self):
        models = [
            {"id": name, "object": "model", "created": 0, "owned_by": "test"} for name in self.server.models
        ]
        self._send(self._refusal() or self.server.listing or Raw(body={"object": "list", "data": models}))

    def do_POST(self):
        payload = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if payload:
            self._send(self._refusal() or self.server.respond(Call(self.path, json.loads(payload))))

    def _refusal(self):
        self.server.headers.append({name.lower(): value for name, value in self.headers.items()})
        given = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.server.key and given != self.server.key:
            return Raw(401, {"error": {"message": f"Incorrect API key: {given}", "code": "invalid_api_key"}})
        return None

    def _send(self, reply):
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/json", **reply.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass
