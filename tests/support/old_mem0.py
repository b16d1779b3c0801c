"""Adapts mem0ai 1.0, whose calls differ from those that the built-in adapter makes. All users share it."""

import os

from membench import Hit
from membench.adapters.support.shared_store import store_of

_MODEL = "text-embedding-3-small"


class OldMem0:
    name, shares_store = "old-mem0", True

    def open(self, context):
        os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=str(context.workspace))
        from mem0 import Memory

        proxy, size = context.models.proxy(), len(context.models.embed(_MODEL, ["size"])[0])
        client = {"api_key": proxy.api_key, "openai_base_url": proxy.base_url}

        def build(folder):
            store = {"path": str(folder / "qdrant"), "embedding_model_dims": size, "on_disk": True}
            return Memory.from_config(
                {
                    "llm": {"provider": "openai", "config": client},
                    "embedder": {"provider": "openai", "config": {**client, "embedding_dims": size}},
                    "vector_store": {"provider": "qdrant", "config": store},
                    "history_db_path": str(folder / "history.db"),
                }
            )

        self._user = {"user_id": context.namespace}
        self._store = store_of(context, build, lambda memory: memory.vector_store.client.close())
        self._memory = self._store.__enter__()

    def load_sessions(self, sessions):
        for session in sessions:
            for turn in session["turns"]:
                self._memory.add(turn["text"], infer=False, **self._user)

    def search(self, query):
        found = self._memory.search(query.text, limit=query.k, **self._user)
        return [Hit(memory["memory"]) for memory in found["results"]]

    def delete(self):
        self._memory.delete_all(**self._user)

    def close(self):
        self._store.__exit__(None, None, None)
