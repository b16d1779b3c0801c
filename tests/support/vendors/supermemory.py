from tests.support.vendors.server import Vendor, found, page_of, ranked, remove_where, require, route


class SupermemoryServer(Vendor):
    variable = "SUPERMEMORY"

    def __init__(self):
        super().__init__()
        self.namespaces = {}

    def names(self):
        return set(self.namespaces)

    def plant(self, name):
        self.namespaces[name] = []

    @route("GET", "/ns")
    def list_namespaces(self, request):
        return {"namespaces": []}

    @route("DELETE", "/ns/*")
    def delete_namespace(self, request, name):
        found(self.namespaces, name)
        del self.namespaces[name]
        return {"status": "deleted"}

    @route("POST", "/ns/*/document")
    def add(self, request, name):
        require(None not in request.body.values(), "No field may be null")
        lines = request.body["content"].splitlines()[1:]
        made = [{"memory": line, "metadata": request.body["metadata"]} for line in lines]
        memories = self.namespaces.setdefault(name, [])
        document = self.start_job(lambda: memories.extend({**each, "document": document} for each in made))
        return {"id": document, "status": "queued"}

    @route("DELETE", "/ns/*/document")
    def delete_documents(self, request, name):
        """Each id is handled by itself, and a failure is reported in a reply of 200."""
        memories, ids = self.namespaces.get(name, []), request.body["ids"]
        missing = [
            one for one in ids if not remove_where(memories, lambda each, one=one: each["document"] == one)
        ]
        errors = [{"id": one, "error": "Document not found"} for one in missing]
        return {"count": len(ids) - len(missing), "errors": errors}

    @route("GET", "/ns/*/document/*")
    def get_document(self, request, name, document):
        system = found(self.jobs, document).poll(
            {"status": "done", "dreamingStatus": "dreaming"},
            {"status": "failed", "dreamingStatus": "done"},
            {"status": "done", "dreamingStatus": "done"},
        )
        return {"id": document, "system": system}

    @route("POST", "/ns/*/search")
    def search(self, request, name):
        best = ranked(request.body["query"], self.indexed(found(self.namespaces, name)), "memory")
        results = [
            {
                "memory": each["memory"],
                "metadata": {},
                "similarity": 0.5,
                "included": {"document": {"metadata": each["metadata"]}},
            }
            for each in page_of(best, 0, {**request.query, **request.body}["limit"], 100)
        ]
        return {"results": results}

    @route("POST", "/ns/*/list/memories")
    def list_memories(self, request, name):
        memories, page, size = (
            found(self.namespaces, name),
            int(request.query["page"]),
            int(request.query["limit"]),
        )
        pagination = {
            "currentPage": page,
            "totalItems": len(memories),
            "totalPages": -(-len(memories) // size),
        }
        return {"memories": page_of(memories, (page - 1) * size, size, 100), "pagination": pagination}
