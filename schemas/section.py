"""The base of every part of a job file."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from headframe.schemas.errors import SettingError, suggest


class Section(BaseModel):
    """Immutable settings. A field's docstring is its description in the trigger form."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False, defer_build=True
    )

    @classmethod
    def refuse_unknown_keys(cls, given: dict[Any, Any]) -> None:
        for key in given:
            if key not in cls.model_fields:
                raise SettingError(f"unknown key {key!r}. {suggest(str(key), cls.model_fields)}")

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            cls.refuse_unknown_keys(given)
        return given
