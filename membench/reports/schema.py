"""Prints the scorecard's JSON Schema: python -m membench.reports.schema > docs/scorecard.schema.json"""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from membench.reports.model import FORMAT, Scorecard

# The models default these, but format 1 promises them.
_ALSO_REQUIRED = {
    "System": ("options", "sdk_version", "role", "answers_itself", "counts", "metrics", "categories"),
    "Figures": ("counts", "metrics"),
    "Counts": ("selected", "correct", "wrong", "error", "unjudged", "pending", "retrieval_scored"),
}


class _WithoutFieldTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    schema = Scorecard.model_json_schema(schema_generator=_WithoutFieldTitles)
    for name, fields in _ALSO_REQUIRED.items():
        schema["$defs"][name].setdefault("required", []).extend(fields)
    head = {"$schema": GenerateJsonSchema.schema_dialect, "title": f"membench scorecard, format {FORMAT}"}
    return head | {name: part for name, part in schema.items() if name not in head}


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
