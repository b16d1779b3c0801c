"""Writes the same conversations in each log format."""

import csv
import json
import zipfile
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from membench.drafting.logs import open_logs


class Chat(NamedTuple):
    person: str
    thread: str
    start: datetime
    texts: list[str]  # The user's and the assistant's in turn.

    def messages(self, count=None):
        return [
            {"role": ("user", "assistant")[at % 2], "content": t} for at, t in enumerate(self.texts[:count])
        ]

    def at(self, position):
        return self.start + timedelta(milliseconds=200 * position)

    def calls(self):
        """Each model call's id, time, messages and reply."""
        for at in range(1, len(self.texts), 2):
            asked = [{"role": "system", "content": "Be brief."}, *self.messages(at)]
            yield f"{self.thread}-{at}", self.at(at), asked, {"role": "assistant", "content": self.texts[at]}


def on(day):
    return datetime(2024, 3, 1, 9, tzinfo=UTC) + timedelta(days=day)


CHATS = [
    Chat("u1", "t1", on(0), ["My café seats 24.", "Noted.", "yes", "Done.", "yes", "Done.", "Bye", "Bye!"]),
    Chat("u2", "t2", on(1), ["I keep bees.", "How many hives?", "Three", "Good."]),
    Chat("u1", "t3", on(2), ["We open at 8,\nmost days.", "Early."]),
]


def read(path, *args, **options):
    """Each person's sessions as lists of texts, and the summary."""
    with open_logs(path, *args, **options) as logs:
        texts = {c.id: [[t["text"] for t in s["turns"]] for s in c.sessions] for c in logs.people()}
        return texts, logs.summary


def write(path, records):
    """A JSON list, JSON Lines or CSV, by the name's ending."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            rows = [
                {k: json.dumps(v) if isinstance(v, list | dict) else v for k, v in r.items()} for r in records
            ]
            table = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
            table.writeheader()
            table.writerows(rows)
        elif path.suffix == ".jsonl":
            file.writelines(json.dumps(record) + "\n" for record in records)
        else:
            file.write("[")
            file.writelines("," * bool(at) + json.dumps(record) for at, record in enumerate(records))
            file.write("]")
    return path


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, str | bytes) else json.dumps(content))
    return path


def chatgpt_node(parent, role, parts, kind="text", **fields):
    message = {
        "author": {"role": role},
        "content": {"content_type": kind, "parts": parts},
        "recipient": "all",
    }
    return {
        "parent": parent,
        "message": message | {"status": "finished_successfully", "metadata": {}} | fields,
    }


def chatgpt(chats):
    for chat in chats:
        nodes = {"n-1": {"parent": None, "message": None}}
        for at, message in enumerate(chat.messages()):
            time = chat.at(at).timestamp()
            nodes[f"n{at}"] = chatgpt_node(
                f"n{at - 1}", message["role"], [message["content"]], create_time=time
            )
        last = list(nodes)[-1]
        yield {
            "id": chat.thread,
            "create_time": chat.start.timestamp(),
            "mapping": nodes,
            "current_node": last,
        }


def claude(chats):
    for chat in chats:
        messages = [
            {
                "uuid": f"m{at}",
                "parent_message_uuid": f"m{at - 1}",
                "sender": ("human", "assistant")[at % 2],
                "created_at": chat.at(at).isoformat(),
                "text": f"Thinking it over. {text}",
                "content": [
                    {"type": "thinking", "thinking": "Thinking it over."},
                    {"type": "text", "text": text},
                ],
            }
            for at, text in enumerate(chat.texts)
        ]
        head = {"uuid": chat.thread, "created_at": chat.start.isoformat(), "account": {"uuid": chat.person}}
        yield head | {"chat_messages": messages}


def message_lists(chats):
    for chat in chats:
        head = {"user_id": chat.person, "thread_id": chat.thread, "created_at": chat.start.isoformat()}
        yield head | {"messages": chat.messages()}


def request_log(chats):
    for chat in chats:
        for name, time, asked, reply in chat.calls():
            response = {"created": time.timestamp(), "choices": [{"message": reply}]}
            yield {"id": name, "request": {"user": chat.person, "messages": asked}, "response": response}


def sharegpt(chats):
    for chat in chats:
        turns = [{"from": ("human", "gpt")[at % 2], "value": text} for at, text in enumerate(chat.texts)]
        yield {
            "id": chat.thread,
            "user_id": chat.person,
            "date": chat.start.isoformat(),
            "conversations": turns,
        }


def langfuse(chats):
    for chat in chats:
        for name, time, asked, reply in chat.calls():
            head = {
                "id": name,
                "timestamp": time.isoformat(),
                "userId": chat.person,
                "sessionId": chat.thread,
            }
            yield head | {"input": json.dumps({"messages": asked}), "output": reply["content"]}


def langfuse_observations(chats):
    for chat in chats:
        for name, time, asked, reply in chat.calls():
            when = f"{time:%Y-%m-%d %H:%M:%S.%f}"
            yield {"id": name, "timestamp": when, "user_id": chat.person, "session_id": chat.thread}
            head = {"id": f"o{name}", "trace_id": name, "type": "GENERATION", "start_time": when}
            yield head | {"input": json.dumps(asked), "output": json.dumps(reply)}


def _serialised(message):
    name = {"system": "SystemMessage", "user": "HumanMessage", "assistant": "AIMessage"}[message["role"]]
    return {
        "lc": 1,
        "id": ["langchain", "schema", "messages", name],
        "kwargs": {"content": message["content"]},
    }


def langsmith(chats):
    for chat in chats:
        for name, time, asked, reply in chat.calls():
            yield {
                "id": name,
                "run_type": "llm",
                "session_id": "the-project",
                "start_time": time.isoformat(),
                "extra": {"metadata": {"user_id": chat.person, "thread_id": chat.thread}},
                "inputs": {"messages": [list(map(_serialised, asked))]},
                "outputs": {"generations": [[{"text": reply["content"], "message": _serialised(reply)}]]},
            }


def _span(name, time, attributes):
    pairs = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
    nanoseconds = str(round(time.timestamp() * 1000) * 10**6)
    return {
        "traceId": name,
        "spanId": f"{name}-{len(pairs)}",
        "startTimeUnixNano": nanoseconds,
        "attributes": pairs,
    }


def _with_parts(messages):
    return json.dumps(
        [{"role": m["role"], "parts": [{"type": "text", "content": m["content"]}]} for m in messages]
    )


def otlp(chats):
    for chat in chats:
        for name, time, asked, reply in chat.calls():
            call = {
                "gen_ai.input.messages": _with_parts(asked),
                "gen_ai.output.messages": _with_parts([reply]),
            }
            spans = [
                _span(name, time, call | {"gen_ai.conversation.id": chat.thread}),
                _span(name, time, {"user.id": chat.person}),
            ]
            yield {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def numbered_spans(chats):
    for chat in chats:
        for name, time, asked, reply in chat.calls():
            attributes = {f"gen_ai.prompt.{at}.{k}": v for at, m in enumerate(asked) for k, v in m.items()}
            attributes |= {f"gen_ai.completion.0.{k}": v for k, v in reply.items()} | {
                "app.user_id": chat.person
            }
            context = {"trace_id": name, "span_id": name}
            yield {"context": context, "start_time": time.isoformat(), "attributes": attributes}


def table(chats):
    for chat in chats:
        for at, text in enumerate(chat.texts):
            head = {"Customer ID": "" if at % 2 else chat.person, "Ticket ID": chat.thread}
            yield head | {
                "Sent at": chat.at(at).isoformat(),
                "Sender": ("Customer", "Agent")[at % 2],
                "Body": text,
            }


def pairs(chats):
    for chat in chats:
        for _, time, asked, reply in chat.calls():
            head = {"user_id": chat.person, "timestamp": time.isoformat()}
            yield head | {"prompt": asked[-1]["content"], "response": reply["content"]}
