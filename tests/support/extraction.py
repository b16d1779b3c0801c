"""Scripted replies for systems that extract memories. They copy sentences; they are not a model."""

import json
import re

from tests.support.model_server import Call, plausible_reply


def extracting_reply(call):
    """Answers the systems that extract, and otherwise reads and judges."""
    if (answer := _hindsight(call)) is not None:
        return json.dumps(answer)
    if call.body.get("tools"):
        return _reme(call)
    if schema := call.body.get("response_format", {}).get("json_schema"):
        if schema["name"] in ("KnowledgeGraph", "SummarizedContent"):
            return json.dumps(_cognee(schema["name"], _text(call.body["messages"][-1])))
        return json.dumps(_graphiti(schema["name"], call.prompt))
    if "\n## New Messages\n" in call.prompt:
        lines = re.findall(r"^(?:user|assistant): (.*)$", mem0_section(call, "New Messages"), re.MULTILINE)
        return json.dumps({"memory": [{"id": str(at), "text": line} for at, line in enumerate(lines)]})
    if "\nKnown facts:\n" in call.prompt:
        return json.dumps([{"message": n, "fact": line} for n, line in numbered(call, "Messages").items()])
    return plausible_reply(call)


def mem0_section(call, title):
    return call.body["messages"][-1]["content"].rpartition(f"## {title}\n")[2].partition("\n\n#")[0].strip()


def numbered(call, heading):
    """The numbered lines under a heading of the hybrid's extraction prompt."""
    block = call.prompt.partition(f"\n{heading}")[2].partition("\n\n")[0]
    return {int(number): line for number, line in re.findall(r"^(\d+)\. (.*)$", block, re.MULTILINE)}


def _graphiti(schema, prompt):
    """Each message becomes an edge from its speaker to its longest word."""
    shown = re.findall(r"<CURRENT.MESSAGE>\s*(.*?)\s*</CURRENT.MESSAGE>", prompt, re.DOTALL)
    said = re.findall(r"^([^:\n]+): (.*\w.*)$", shown[-1] if shown else "", re.MULTILINE)
    triples = [(who, max(re.findall(r"\w+", text), key=len), f"{who}: {text[:300]}") for who, text in said]
    if schema == "ExtractedEntities":
        names = dict.fromkeys(name for who, topic, _ in triples for name in (who, topic))
        return {"extracted_entities": [{"name": name, "entity_type_id": 0} for name in names]}
    if schema == "ExtractedEdges":
        time = re.search(r"<REFERENCE_TIME>\s*(\S+ \S+|\S+)", prompt)[1].strip()
        edge = {"relation_type": "MENTIONS", "valid_at": time}
        return {
            "edges": [
                {**edge, "source_entity_name": who, "target_entity_name": topic, "fact": fact}
                for who, topic, fact in triples
            ]
        }
    return {"entity_resolutions": [], "duplicate_facts": [], "contradicted_facts": [], "summaries": []}


def _cognee(schema, text):
    """Each line becomes an edge from its speaker to its longest word, and the summary is the text."""
    if schema == "SummarizedContent":
        return {"summary": text, "description": ""}
    said = re.findall(r"^(?:\[.*?\] )?([^:\n]+): (.*\w.*)$", text, re.MULTILINE)
    triples = [(who, max(re.findall(r"\w+", line), key=len), f"{who}: {line[:300]}") for who, line in said]
    names = dict.fromkeys(name for who, topic, _ in triples for name in (who, topic))
    return {
        "nodes": [{"id": name, "name": name, "type": "Thing", "description": name} for name in names],
        "edges": [
            {"source_node_id": who, "target_node_id": to, "relationship_name": "names", "description": fact}
            for who, to, fact in triples
        ],
    }


def _hindsight(call):
    """Each line becomes a fact, and each fact an observation. None if the call is not Hindsight's."""
    asked = _text(call.body["messages"][-1])
    if "Extract facts from the following chunk." in asked:
        lines = asked.partition("\nContent:\n")[2].splitlines()
        unknown = dict.fromkeys(("when", "where", "who", "why"), "N/A")
        return {"facts": [{"what": line, "fact_type": "world", **unknown} for line in lines if line.strip()]}
    if facts := re.findall(r"^\s*\[(F\d+)\] (.*?)(?: \(mentioned_at=.*\))?$", asked, re.MULTILINE):
        new = {"about": "the speaker", "kind": "lasting", "existing": [], "adds": "yes", "same_as_fact": None}
        return {"facts": [{"fact_id": name, "new": [text], **new} for name, text in facts], "deletes": []}
    return None


def _reme(call):
    """Writes a session's first message as its note, and a night's first note as a digest."""
    tools = {tool["function"]["name"] for tool in call.body["tools"]}
    acted = call.body["messages"][-1]["role"] == "tool"
    prompt = "\n".join(map(_text, call.body["messages"]))
    notes = re.findall(r"daily/\d{4}-\d\d-\d\d/note-[\w-]+\.md", prompt)
    if "daily_write" in tools and not acted:
        session, day = (
            re.search(rf"^{key}: (.*)$", prompt, re.MULTILINE)[1] for key in ("Session ID", "Today")
        )
        who, text = re.search(r"^\[(.*) @ .*\]\n(.*)", prompt, re.MULTILINE).groups()
        note = {"name": f"note-{session}", "description": "A note.", "content": f"Note: {who} said {text}"}
        return _tool_call("daily_write", **note, session_id=session, date=day)
    if tools == {"read"}:
        unit = {"name": "digest", "bucket": "wiki", "summary": "A digest.", "paths": notes[:1]}
        return json.dumps({"units": [unit] if notes else []})
    if "node_search" in tools:
        path = f"digest/wiki/{notes[0].rpartition('/')[2]}"
        if acted:
            return json.dumps({"action": "CREATE", "target_path": path})
        return _tool_call(
            "write", path=path, name="digest", description="A digest.", content=f"Digest of [[{notes[0]}]]"
        )
    return "Done."


def thorough_reply(call):
    """Like `extracting_reply`, but it takes the look-ups and the tagging that ReMe's prompts require."""
    tools = {tool["function"]["name"] for tool in call.body.get("tools", [])}
    messages = call.body["messages"]
    steps = sum(bool(message.get("tool_calls")) for message in messages)
    if "list_tags" in tools and steps < 2:
        path = re.search(r"^Target path: (.*)$", "\n".join(map(_text, messages)), re.MULTILINE)[1]
        tags = {"metadata": {"memory_tags": ["speaker"]}} if steps else {}
        return _tool_call("frontmatter_update" if steps else "read", path=path, **tags)
    if "node_search" in tools and steps < 2:
        if not steps:
            return _tool_call("node_search", query="digest")
        asked = [message for message in messages if message["role"] in ("system", "user")]
        return _reme(Call(call.path, call.body | {"messages": asked}))
    return extracting_reply(call)


def _text(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def _tool_call(tool, /, **arguments):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return {"content": None, "tool_calls": [{"id": tool, "type": "function", "function": function}]}
