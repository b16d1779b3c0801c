import re
from datetime import datetime

from tests.support.vendors.server import Vendor, found, new_id, page_of, ranked, remove_where, require, route


class ZepServer(Vendor):
    variable, scheme, prefix = "ZEP", "Api-Key", "/api/v4"

    def __init__(self):
        super().__init__()
        self.users, self.threads, self.batches, self.replies = {}, {}, {}, {}
        self.has_batch_api, self.failure = True, "failed"
        self.most_ranked = 10**6  # Zep does not say how large the set that a search ranks is.

    def names(self):
        drafts = [batch for batch in self.batches.values() if batch["status"] == "draft"]
        return {user["user_id"] for user in self.users.values()} | {
            each["metadata"]["membench"] for each in drafts
        }

    def plant(self, name):
        self.users["other"] = {"uuid": "other", "user_id": name, "edges": []}
        self.batches["other"] = {"uuid": "other", "status": "draft", "metadata": {"membench": name}}

    def _dispatch(self, request):
        key = request.headers["Idempotency-Key"] or new_id()
        if key not in self.replies:
            self.replies[key] = super()._dispatch(request)
        return self.replies[key]

    def edge(self, thread, message):
        require(
            len(message["content"].strip()) > 0 and len(message["content"]) <= 4096, "1 to 4,096 characters"
        )
        require(message["role"] in ("user", "assistant"), "Invalid role")
        date = message.get("reference_time")
        require(not date or datetime.fromisoformat(date).tzinfo, "reference_time must be RFC 3339")
        return {
            "user_uuid": found(self.threads, thread),
            "source_node_name": message["name"],
            "fact": f"{message['name']}: {message['content']}",
            "valid_at": date,
            "episode_uuids": [new_id()],
        }

    def batch_edge(self, item):
        if item["type"] == "thread_message":
            return self.edge(item["thread_uuid"], item)
        require(item["data_type"] == "message" and len(item["data"]) <= 10_000, "Invalid episode")
        name, role, content = re.fullmatch(r"(.*?) \((\w+)\): (.*)", item["data"], re.DOTALL).groups()
        owner = self.threads[item["graph_uuid"]] = item["graph_uuid"].removeprefix("graph-")
        found(self.users, owner)
        return self.edge(item["graph_uuid"], {**item, "name": name, "role": role, "content": content})

    def extract(self, edges):
        return self.start_job(lambda: [self.users[edge["user_uuid"]]["edges"].append(edge) for edge in edges])

    def edges(self, graph):
        return found(self.users, graph.removeprefix("graph-"))["edges"]

    def nodes(self, graph):
        names = dict.fromkeys(edge["source_node_name"] for edge in self.edges(graph))
        return [
            {"name": name, "summary": "A speaker.", "episode_uuids": [], "episode_uuids_truncated": False}
            for name in names
        ]

    def page(self, request, items, most=100):
        start, size = int(request.query.get("cursor", 0)), int(request.query.get("page_size", 50))
        more = {"next_cursor": str(start + size)} if start + size < len(items) else {}
        return {"items": page_of(items, start, size, most), **more}

    @route("GET", "/project")
    def get_project(self, request):
        return {"name": "project"}

    @route("POST", "/users")
    def create_user(self, request):
        require(all(user["user_id"] != request.body["user_id"] for user in self.users.values()), "Taken", 409)
        uuid = new_id()
        self.users[uuid] = {**request.body, "uuid": uuid, "graph_uuid": f"graph-{uuid}", "edges": []}
        return self.users[uuid]

    @route("POST", "/users/lookup")
    def look_up(self, request):
        users = {user["user_id"]: user for user in self.users.values() if "standalone" not in user}
        return found(users, request.body["user_id"])

    @route("DELETE", "/users/*")
    def delete_user(self, request, uuid):
        found(self.users, uuid)
        return {"task": {"uuid": self.start_job(lambda: self.users.pop(uuid, None))}}

    @route("POST", "/graphs")
    def create_graph(self, request):
        """Kept among the users, as one that only the graph routes can reach."""
        uuid = new_id()
        self.users[uuid] = {"uuid": uuid, "user_id": request.body["name"], "edges": [], "standalone": True}
        return {"uuid": f"graph-{uuid}", "name": request.body["name"]}

    @route("POST", "/graphs/list")
    def list_graphs(self, request):
        similar = [each for each in self.users.values() if request.body["search"] in each["user_id"]]
        return self.page(
            request, [{"uuid": f"graph-{each['uuid']}", "name": each["user_id"]} for each in similar]
        )

    @route("DELETE", "/graphs/*")
    def delete_graph(self, request, graph):
        uuid = found(self.users, graph.removeprefix("graph-"))["uuid"]
        return {"task": {"uuid": self.start_job(lambda: self.users.pop(uuid, None))}}

    @route("DELETE", "/graphs/*/episodes/*")
    def delete_episode(self, request, graph, episode):
        edges = self.edges(graph)
        task = self.start_job(lambda: remove_where(edges, lambda edge: edge["episode_uuids"] == [episode]))
        return {"task": {"uuid": task}}

    @route("POST", "/threads")
    def create_thread(self, request):
        uuid = new_id()
        self.threads[uuid] = found(self.users, request.body["user_uuid"])["uuid"]
        return {"uuid": uuid}

    @route("POST", "/threads/*/messages")
    def add_messages(self, request, thread):
        require(len(request.body["messages"]) <= 30, "At most 30 messages")
        edges = [self.edge(thread, message) for message in request.body["messages"]]
        return {
            "messages": [{"uuid": edge["episode_uuids"][0]} for edge in edges],
            "task": {"uuid": self.extract(edges)},
        }

    @route("GET", "/tasks/*")
    def get_task(self, request, uuid):
        return {"status": found(self.jobs, uuid).poll("processing", self.failure, "succeeded")}

    @route("GET", "/batches")
    def list_batches(self, request):
        require(self.has_batch_api, "No Batch API", 404)
        status = request.query.get("status")
        return self.page(
            request, [each for each in self.batches.values() if status in (None, each["status"])]
        )

    @route("POST", "/batches")
    def create_batch(self, request):
        uuid = new_id()
        self.batches[uuid] = {**request.body, "uuid": uuid, "status": "draft", "edges": []}
        return {"uuid": uuid}

    @route("POST", "/batches/*/items")
    def add_items(self, request, uuid):
        require(len(request.body["items"]) <= 350, "At most 350 items")
        edges = [self.batch_edge(item) for item in request.body["items"]]
        found(self.batches, uuid)["edges"] += edges
        return {"items": [{"episode_uuid": edge["episode_uuids"][0]} for edge in edges]}

    @route("POST", "/batches/*/process")
    def process(self, request, uuid):
        batch = found(self.batches, uuid)
        batch.update(status="queued", size=len(batch["edges"]), job=self.extract(batch.pop("edges")))
        return {"task": {"uuid": batch["job"]}}

    @route("GET", "/batches/*/items")
    def list_items(self, request, uuid):
        items = [{"status": "succeeded"}] * found(self.batches, uuid)["size"]
        if self.jobs_fail:
            items[-1] = {"status": "failed", "error": {"message": "Blocked by the content policy"}}
        return self.page(request, items)

    @route("GET", "/batches/*")
    def get_batch(self, request, uuid):
        return self.get_task(request, found(self.batches, uuid)["job"])

    @route("DELETE", "/batches/*")
    def delete_batch(self, request, uuid):
        found(self.batches, uuid)
        del self.batches[uuid]
        return {}

    @route("POST", "/graphs/*/search/(edges|nodes)")
    def search(self, request, graph, kind):
        require(len(request.body["query"]) <= 400, "A query holds 400 characters")
        items, field = (
            (self.indexed(self.edges(graph)), "fact") if kind == "edges" else (self.nodes(graph), "name")
        )
        return self.page(request, ranked(request.body["query"], items, field)[: self.most_ranked], most=50)

    @route("POST", "/graphs/*/context")
    def get_context(self, request, graph):
        edges = ranked(request.body["query"], self.edges(graph), "fact")
        results = {
            "edges": [{**edge, "selection_rank": 2 * rank + 1} for rank, edge in enumerate(edges)],
            "nodes": [
                {**node, "selection_rank": 2 * rank + 2} for rank, node in enumerate(self.nodes(graph))
            ],
        }
        return {"context": "", "results": results if request.body.get("include_results") else None}

    @route("POST", "/graphs/*/edges/list")
    def list_edges(self, request, graph):
        return self.page(request, self.edges(graph))
