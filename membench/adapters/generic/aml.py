"""The Agent Memory Leaderboard's Add/Search contract, for both the client and the server."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

KEY_VARIABLE = "AML_MEMORY_API_KEY"
URL_VARIABLE = "AML_MEMORY_BASE_URL"  # The one server to which the `http` adapter sends that key.
_LAST_MS = 253_402_214_400_000  # The end of the year 9999.
_FIRST_MS = -62_135_510_400_000

Text = Annotated[str, Field(pattern=r"\S")]
Id = Annotated[str, Field(pattern=r"\S", max_length=1000)]


class Message(BaseModel):
    role: Id
    content: Text
    timestamp: Annotated[int, Field(ge=_FIRST_MS, le=_LAST_MS)] | None = None  # Epoch milliseconds.


class AddRequest(BaseModel):
    request_id: Id
    user_id: Id
    session_id: Id
    messages: list[Message] = Field(min_length=1, fail_fast=True)  # An error for each would fill the memory.


class SearchRequest(BaseModel):
    query: Text
    user_id: Id
    top_k: int = Field(ge=1, le=10**9, strict=True)
    # A multiple-choice question's options, which search ignores.
    options: Annotated[list[str], Field(fail_fast=True)] | None = None


class Found(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str | None = None
    content: str
    score: float | None = None
    created_at: str | None = None


class SearchReply(BaseModel):
    data: list[Found]
