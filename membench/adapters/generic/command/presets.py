"""Ready-made adapters for command-line memory tools, which need no config file."""

import json
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from membench.adapters.generic.command.adapter import Tool
from membench.adapters.generic.command.config import CommandConfig
from membench.adapters.generic.mapping.config import Results
from membench.adapters.protocol import AdapterInfo
from membench.adapters.support.chunking import dated_text
from membench.errors import CallFailed
from membench.records import Hit, Query, Session

_BINARY_HELP = {"binary": "The program's name on PATH, or its path."}
_LWC_MOST_HITS = 1_000
_LWC_CONSENT = "--acknowledge-sensitive-source"  # Its refusal names this flag.


class Lwc(Tool):
    name = "lwc"
    info: ClassVar[AdapterInfo] = AdapterInfo(
        "LLM Wiki CLI",
        "A command-line wiki for agents (JanYork/llm-wiki-cli): passage search, with its graph off.",
        option_help=_BINARY_HELP,
        local_options=("binary",),
    )

    def __init__(self, binary: str = "lwc") -> None:
        passages = ["--type", "source", "--granularity", "passage"]
        config = CommandConfig(
            name="lwc",
            env={"LWC_PROJECT_ROOT": "{folder}"},
            version=[binary, "--version"],
            # A graph engine from the user's global config would go on working after each command.
            setup=[[binary, "init"], [binary, "config", "set", "--graph", "disabled"]],
            add=[binary, "source", "add-manifest", "{file}"],
            search=[binary, "search", *passages, "--limit", "{k}", "--", "{query}"],
            results=Results(list="results", text="snippet"),
        )
        super().__init__(config, Path.cwd())
        self.traits = replace(self.traits, unmetered=False)  # These commands call no model.

    def search(self, query: Query) -> list[Hit]:
        if query.k > _LWC_MOST_HITS:
            self._context.warn(f"lwc returns at most {_LWC_MOST_HITS} hits, fewer than k.")
        return super().search(replace(query, k=min(query.k, _LWC_MOST_HITS)))

    def _add(self, sessions: list[Session]) -> None:
        """Add each session as one source, all in one call, which lwc stores whole or not at all."""
        if not sessions:
            return
        sources = [
            {
                "path": str(self._write(f"{session['turns'][0]['id']}.md", _paragraphs(session))),
                "title": session["id"],
            }
            for session in sessions
        ]
        manifest = str(self._write("manifest.json", json.dumps({"sources": sources})))
        try:
            self._run("add", self._config.add, file=manifest)
        except CallFailed as error:
            if _LWC_CONSENT not in str(error):
                raise
            if not self._context.acknowledged:
                raise CallFailed(
                    "lwc refused this case, because its text looks as if it holds a credential. "
                    "If it is safe to store, run again with --acknowledge and this case's id."
                ) from error
            self._run("add", [*self._config.add, _LWC_CONSENT], file=manifest)
            self._context.warn("lwc stored sensitive-looking text in a case that the user acknowledged.")


class StatefulMemory(Tool):
    name = "statefulmemory"
    info: ClassVar[AdapterInfo] = AdapterInfo(
        "statefulmemory",
        "A command-line memory for agents (sanudatta11/statefulmemory). Untested against the real one.",
        option_help=_BINARY_HELP,
        local_options=("binary",),
    )

    def __init__(self, binary: str = "statefulmemory") -> None:
        tool = [binary, "--output=json"]
        config = CommandConfig(
            name="statefulmemory",
            env={
                "STATEFULMEMORY_DATA_DIR": "{folder}",
                "STATEFULMEMORY_PROJECT": "membench",
                "STATEFULMEMORY_UPDATE_ENABLED": "false",
                # Its conflict judge would spend through the user's agent CLI, unmetered.
                "STATEFULMEMORY_CONFLICT_ENABLED": "false",
            },
            version=[binary, "--version"],
            setup=[[*tool, "session", "start", "{namespace}"]],
            # Like titles supersede each other, so the title is the turn's id.
            add=[*tool, "obs", "save", "--type=note", "--title={id}", "--session={namespace}", "--content=-"],
            search=[*tool, "obs", "search", "--limit={k}", "--", "{query}"],
            close=[*tool, "daemon", "stop"],
            results=Results(list="observations", text="content", id="title"),
        )
        super().__init__(config, Path.cwd())

    def _add(self, sessions: list[Session]) -> None:
        super()._add(sessions)
        self._context.warn(
            "statefulmemory embeds in the background, so early searches may lack some vectors."
        )


def _paragraphs(session: Session) -> str:
    """Write each turn as one Markdown paragraph, since lwc makes a passage of each."""
    return "".join(" ".join(dated_text(session, turn).split()) + "\n\n" for turn in session["turns"])
