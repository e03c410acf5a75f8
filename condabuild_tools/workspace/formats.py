"""The `format` key that versions every YAML file of ours."""

from pydantic import Field, model_validator

from condabuild_tools.workspace.yaml_file import Strict

FORMAT = 1


class Versioned(Strict):
    format: int = Field(default=FORMAT, ge=1, description="The version of this file format")

    @model_validator(mode="before")
    @classmethod
    def _refuse_newer_formats(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        stated = str(data.get("format", FORMAT))
        if stated.isdecimal() and int(stated) > FORMAT:
            raise ValueError(f"format {stated} needs a newer `recipes` (this one reads {FORMAT}): upgrade it")
        # A key with nothing after it, often because its entries are commented out, is simply not set.
        return {key: value for key, value in data.items() if value is not None or key not in cls.model_fields}
