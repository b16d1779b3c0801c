import re
from datetime import UTC, datetime

from tests.support.vendors.server import Vendor, found, new_id, page_of, ranked, remove_where, require, route


class HindsightServer(Vendor):
    variable, prefix = "HINDSIGHT", "/v1/default/banks"

    def __init__(self):
        super().__init__()
        self.banks, self.consolidations, self.chunks = {}, {}, {}
        self.consolidation_fails, self.most_source_facts = False, 10**6
        self.extraction_errors = self.unconsolidated = 0  # Failures within operations that complete.

    def names(self):
        return set(self.banks)

    def plant(self, name):
        self.banks[name] = []

    @route("GET", "")
    def list_banks(self, request):
        return {"banks": [], "total": 0, "limit": 1, "offset": 0}

    @route("PUT", "/*")
    def create_bank(self, request, bank):
        self.banks.setdefault(bank, [])
        disposition = {"skepticism": 3, "literalism": 3, "empathy": 3}
        return {"bank_id": bank, "name": bank, "mission": "", "disposition": disposition}

    @route("DELETE", "/*")
    def delete_bank(self, request, bank):
        found(self.banks, bank)
        del self.banks[bank]
        return {"success": True}

    @route("DELETE", "/*/documents/*")
    def delete_document(self, request, bank, document):
        count = remove_where(found(self.banks, bank), lambda each: each["document_id"] == document)
        require(count, "Document not found", 404)
        return {"success": True, "message": "Deleted", "document_id": document, "memory_units_deleted": count}

    @route("POST", "/*/memories")
    def retain(self, request, bank):
        items, operation, memories = (
            request.body["items"],
            request.body["operation_id"],
            found(self.banks, bank),
        )
        require(len({item["document_id"] for item in items}) == len(items), "Repeated document_id")
        made = []
        for item in items:
            date = item.get("timestamp") or datetime.now(UTC).isoformat()
            shared = {"metadata": item["metadata"], "mentioned_at": None if date == "unset" else date}
            shared["document_id"] = item["document_id"]
            chunk = shared["chunk_id"] = new_id()
            self.chunks[chunk] = {"id": chunk, "text": item["content"], "chunk_index": 0}
            made += [{"id": new_id(), "text": line, **shared} for line in item["content"].splitlines()]

        def consolidate():
            self.consolidations.setdefault(bank, []).append(self.start_job(lambda: memories.extend(made)))

        if operation not in self.jobs:
            self.jobs[operation] = self.jobs[self.start_job(consolidate)]
        return {
            "success": True,
            "bank_id": bank,
            "items_count": len(items),
            "async": True,
            "operation_id": operation,
        }

    @route("GET", "/*/operations/*")
    def get_operation(self, request, bank, operation):
        return {
            "operation_id": operation,
            "status": found(self.jobs, operation).poll("pending", "failed", "completed"),
            "result_metadata": {"extraction_errors_count": self.extraction_errors},
        }

    @route("GET", "/*/stats")
    def get_stats(self, request, bank):
        totals = ("total_nodes", "total_links", "total_documents", "pending_operations", "failed_operations")
        tables = ("nodes_by_fact_type", "links_by_link_type", "links_by_fact_type", "links_breakdown")
        failed = self.unconsolidated if request.query.get("refresh") == "true" else 0  # Or from its cache.
        unused = dict.fromkeys(totals, 0) | {name: {} for name in tables}
        return {"bank_id": bank, "failed_consolidation": failed, **unused}

    @route("GET", "/*/operations")
    def list_operations(self, request, bank):
        ending = "failed" if self.consolidation_fails else "completed"
        statuses = [
            self.jobs[job].poll("pending", "failed", ending) for job in self.consolidations.get(bank, [])
        ]
        common = {
            "id": "1",
            "task_type": "consolidation",
            "items_count": 1,
            "created_at": "",
            "error_message": None,
        }
        operations = [
            {**common, "status": status} for status in statuses if status == request.query["status"]
        ]
        return {
            "bank_id": bank,
            "total": len(operations),
            "limit": 1,
            "offset": 0,
            "operations": operations[:1],
        }

    @route("POST", "/*/memories/recall")
    def recall(self, request, bank):
        """Every other result is an observation, which has a source fact in place of metadata."""
        require(re.search(r"\w", request.body["query"]), "The query has no word character", 422)
        best = ranked(request.body["query"], self.indexed(found(self.banks, bank)), "text")[
            : request.body["max_tokens"] // 50
        ]
        results = [
            {**fact, "metadata": None, "source_fact_ids": [fact["id"]]} if rank % 2 else fact
            for rank, fact in enumerate(best)
        ]
        reply, include = {"results": results}, request.body.get("include") or {}
        if (wanted := include.get("source_facts")) is not None:
            tokens = wanted.get("max_tokens", 4096)
            kept = best[: min(self.most_source_facts, len(best) if tokens == -1 else tokens // 50)]
            reply["source_facts"] = {fact["id"]: fact for fact in kept}
            reply["source_facts_truncated"] = len(kept) < len(best)
        if include.get("chunks") is not None:
            reply["chunks"] = {fact["chunk_id"]: self.chunks[fact["chunk_id"]] for fact in best}
        return reply

    @route("GET", "/*/memories/list")
    def list_memories(self, request, bank):
        memories, offset, limit = (
            found(self.banks, bank),
            int(request.query["offset"]),
            int(request.query["limit"]),
        )
        return {
            "items": page_of(memories, offset, limit, 100),
            "total": len(memories),
            "limit": limit,
            "offset": offset,
        }
