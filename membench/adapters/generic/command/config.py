"""The TOML file that describes a command-line memory tool. Each step is a list of arguments."""

import re
from typing import ClassVar, Self

from pydantic import Field, model_validator

from membench.adapters.generic.mapping.config import Arguments, Config
from membench.adapters.generic.mapping.placeholders import require_known
from membench.errors import InputError

FREE_TEXT = ("text", "query", "messages", "word", "memory_id")


class CommandConfig(Config[Arguments]):
    in_add: ClassVar[tuple[str, ...]] = (*Config.in_add, "file")

    name: str = Field("command", min_length=1)
    env: dict[str, str] = Field(default_factory=dict)
    version: Arguments | None = None

    @model_validator(mode="after")
    def _check_programs(self) -> Self:
        require_known("env", list(self.env.values()), self.always_known)
        require_known("version", self.version, ("config_dir",))
        for step, arguments in self.steps():
            require_known(f"the program of {step}", arguments[0], ("config_dir",))
            for template in arguments:
                if re.match(rf"[-@]+\{{({'|'.join(FREE_TEXT)})\}}", template):
                    raise InputError(f"{template} in {step} would let the data choose a flag or a file.")
        return self
