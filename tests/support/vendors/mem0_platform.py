from tests.support.vendors.server import Vendor, found, new_id, page_of, ranked, remove_where, require, route


class Mem0Server(Vendor):
    variable, scheme = "MEM0", "Token"

    def __init__(self):
        super().__init__()
        self.users = {}

    def names(self):
        return set(self.users)

    def plant(self, name):
        self.users[name] = [{"memory": "Somebody else's."}]

    def memories(self, request):
        require("user_id" not in request.body, "user_id belongs in filters")
        return self.users.get(request.body["filters"]["user_id"], [])

    def unhidden(self, request, memories):
        return [each for each in memories if request.body.get("include_merged") or not each.get("merged")]

    @route("GET", "/v1/ping/")
    def ping(self, request):
        return {"org_id": "org", "project_id": "project", "user_email": "user@example.com"}

    @route("POST", "/v3/memories/add/")
    def add(self, request):
        body = request.body
        require(body.get("user_id"), "An entity id is required")
        require(all(message["role"] in ("user", "assistant") for message in body["messages"]), "Invalid role")
        require(isinstance(body.get("timestamp", 0), int), "timestamp is in epoch seconds")
        made = [
            {"id": new_id(), "memory": message["content"], "metadata": body["metadata"]}
            for message in body["messages"]
        ]
        self.users.setdefault(body["user_id"], [])
        event = self.start_job(lambda: self.users.setdefault(body["user_id"], []).extend(made))
        return {"event_id": event, "status": "PENDING"}

    @route("GET", "/v1/event/*/")
    def get_event(self, request, event):
        return {"status": found(self.jobs, event).poll("RUNNING", "FAILED", "SUCCEEDED")}

    @route("POST", "/v3/memories/search/")
    def search(self, request):
        """Without `replaced_by`, which Mem0 documents only for listings."""
        held = self.unhidden(request, self.indexed(self.memories(request)))
        best = [{**each, "replaced_by": None} for each in ranked(request.body["query"], held, "memory")]
        return {"results": page_of(best, 0, request.body.get("top_k", 10), 1000)}

    @route("POST", "/v3/memories/")
    def list_memories(self, request):
        memories, page, size = (
            self.unhidden(request, self.memories(request)),
            int(request.query["page"]),
            int(request.query["page_size"]),
        )
        more = page * size < len(memories)
        return {
            "next": f"?page={page + 1}" if more else None,
            "results": page_of(memories, (page - 1) * size, size, 100),
        }

    @route("DELETE", "/v1/memories/*/")
    def delete_memory(self, request, memory):
        removed = sum(
            remove_where(held, lambda each: each.get("id") == memory) for held in self.users.values()
        )
        require(removed, "Memory not found", 404)
        return {"message": "Memory deleted successfully!"}

    @route("DELETE", "/v1/memories/")
    def delete_memories(self, request):
        def clear():
            for name, memories in self.users.items():
                if request.query.get("user_id") in (None, name):  # Unfiltered, it takes everybody's.
                    memories.clear()

        return {"message": "Delete in progress", "event_id": self.start_job(clear)}

    @route("DELETE", "/v2/entities/user/*/")
    def delete_user(self, request, name):
        found(self.users, name)
        return {"event_id": self.start_job(lambda: self.users.pop(name, None))}
