"""The base of every section of a preset."""

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic_core import PydanticCustomError


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: object) -> object:
        if isinstance(given, dict) and (unknown := [key for key in given if key not in cls.model_fields]):
            context = {"key": unknown[0], "valid": ", ".join(cls.model_fields)}
            raise PydanticCustomError("unknown_key", "there is no such setting; choose from {valid}", context)
        return given
