"""Items and users, and changes to them."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool

from transrec.core.attributes import MAX_ATTRIBUTES, Attributes, AttributeValue, CheckedValue, Name
from transrec.core.errors import InvalidInput
from transrec.core.ids import Id


class Change(BaseModel):
    model_config = ConfigDict(extra="forbid")

    attributes: Annotated[dict[Name, CheckedValue | None], Field(max_length=MAX_ATTRIBUTES)] = Field(
        {}, description="Text, numbers, booleans or lists of text. Null removes an attribute."
    )

    def applied_to(self, attributes: Attributes) -> dict[str, AttributeValue]:
        changed = {name: value for name, value in {**attributes, **self.attributes}.items() if value is not None}
        if len(changed) > MAX_ATTRIBUTES:
            raise InvalidInput(f"attributes: there may be at most {MAX_ATTRIBUTES}. Remove some by sending null.")
        return changed


class ItemFields(Change):
    hidden: StrictBool | None = Field(None, description="A hidden item is in no list. Left out, it stays as it is.")


class UserFields(Change):
    hidden: Literal[False] | None = Field(None, description="Only items can be hidden.")


class ItemChange(ItemFields):
    item_id: Id


class UserChange(UserFields):
    user_id: Id


class Item(BaseModel):
    item_id: str
    attributes: dict[str, AttributeValue]
    hidden: bool
    retired: bool = Field(description="Missing from the last file that was imported with --sync.")


class User(BaseModel):
    user_id: str = Field(description="The account's id, where the one asked for was merged into it.")
    attributes: dict[str, AttributeValue]
    merged_ids: list[str]


class Changed(BaseModel):
    added: int = 0
    updated: int = 0
    unchanged: int = 0
