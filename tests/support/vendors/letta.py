from datetime import UTC, datetime

from tests.support.vendors.server import Vendor, found, new_id, ranked, remove_where, require, route


class LettaServer(Vendor):
    variable = "LETTA"

    def __init__(self):
        super().__init__()
        self.agents, self.archives, self.prompts = {}, {}, []
        self.models = ["letta/letta-free", "openai-proxy/gpt-4o-mini"]
        self.stop_reason = "end_turn"

    def names(self):
        return {each["name"] for each in (*self.agents.values(), *self.archives.values())}

    def plant(self, name):
        self.agents["agent-other"] = {"id": "agent-other", "name": name}
        self.archives["archive-other"] = {"id": "archive-other", "name": name}

    def passages(self, agent):
        return self.archives.get(found(self.agents, agent).get("archive"), {}).get("passages", [])

    @route("GET", "/v1/models/")
    def list_models(self, request):
        return [{"handle": handle} for handle in self.models]

    @route("GET", "/v1/models/embedding")
    def list_embeddings(self, request):
        return [{"handle": "openai/text-embedding-3-small"}]

    @route("POST", "/v1/(agent|archive)s/")
    def create(self, request, kind):
        require(kind == "archive" or request.body["model"] in self.models, "No such handle", 404)
        made = {**request.body, "id": f"{kind}-{new_id()}", "passages": [], "buffer": []}
        getattr(self, f"{kind}s")[made["id"]] = made
        return {"id": made["id"], "name": made["name"]}

    @route("GET", "/v1/(agents|archives)/")
    def list_named(self, request, table):
        name = request.query.get("name", "")  # A loose match, which the adapter must not trust.
        return [
            {"id": key, "name": each["name"]}
            for key, each in getattr(self, table).items()
            if name in each["name"]
        ]

    @route("DELETE", "/v1/(agents|archives)/*")
    def delete(self, request, table, key):
        found(getattr(self, table), key)
        del getattr(self, table)[key]
        return {}

    @route("PATCH", "/v1/agents/*/archives/attach/*")
    def attach(self, request, agent, archive):
        found(self.agents, agent)["archive"] = found(self.archives, archive)["id"]
        return {}

    @route("POST", "/v1/archives/*/passages/batch")
    def add_passages(self, request, archive):
        made = []
        for passage in request.body["passages"]:
            require(0 < len(passage["text"].encode()) / 1.5 <= 8192, "A passage holds 8,192 tokens")
            created_at = passage["created_at"] or datetime.now(UTC).isoformat()
            made.append({**passage, "id": f"passage-{new_id()}", "created_at": created_at})
        found(self.archives, archive)["passages"] += made
        return made

    @route("DELETE", "/v1/archives/*/passages/*")
    def delete_passage(self, request, archive, passage):
        passages = found(self.archives, archive)["passages"]
        require(remove_where(passages, lambda each: each["id"] == passage), "No such passage", 404)
        return {}

    @route("POST", "/v1/passages/search")
    def search_archive(self, request):
        best = ranked(
            request.body["query"], found(self.archives, request.body["archive_id"])["passages"], "text"
        )
        return [{"passage": each, "score": 0.0} for each in best[: request.body["limit"]]]

    @route("GET", "/v1/agents/*/archival-memory")
    def list_passages(self, request, agent):
        passages = self.passages(agent)
        start = [None, *(each["id"] for each in passages)].index(request.query.get("after"))
        return passages[start : start + int(request.query["limit"])]

    @route("GET", "/v1/agents/*/archival-memory/search")
    def search(self, request, agent):
        best = ranked(request.query["query"], self.indexed(self.passages(agent)), "text")[
            : int(request.query.get("top_k", 5))
        ]
        results = [{**each, "content": each["text"], "timestamp": each["created_at"]} for each in best]
        return {"count": len(results), "results": results}

    @route("PATCH", "/v1/agents/*/reset-messages")
    def reset(self, request, agent):
        found(self.agents, agent)["buffer"].clear()
        return {"id": agent}

    @route("POST", "/v1/agents/*/messages")
    def answer(self, request, agent):
        state = found(self.agents, agent)
        state["buffer"].append(request.body["input"])
        self.prompts.append("\n".join(state["buffer"]))
        if state.get("message_buffer_autoclear") and self.stop_reason == "end_turn":
            state["buffer"].clear()
        best = ranked(request.body["input"], self.passages(agent), "text")[:1]
        said = "".join(f"{each['created_at']} {each['text']}" for each in best) or "I do not know."
        return {
            "messages": [
                {"message_type": "assistant_message", "content": "Let me look."},
                {"message_type": "tool_return_message", "tool_return": "results"},
                {"message_type": "assistant_message", "content": said},
            ],
            "stop_reason": {"stop_reason": self.stop_reason},
            "usage": {},
        }
