"""Items and users."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Body, Depends, Request
from pydantic import BaseModel, ConfigDict, Field

from transrec.api.access import Role
from transrec.api.dependencies import StoreDep
from transrec.api.routing import Router
from transrec.core.catalogue import Changed, Item, ItemChange, ItemFields, User, UserChange, UserFields
from transrec.core.events import MAX_BATCH
from transrec.core.ids import Id
from transrec.store.items import Items

items = Router(Role.ADMIN, tags=["Items"])
users = Router(Role.ADMIN, tags=["Users"])


async def _changing_items(request: Request, store: StoreDep) -> AsyncIterator[Items]:
    yield store.items
    request.app.state.recommender.notice_change()


ChangingItems = Annotated[Items, Depends(_changing_items, scope="function")]
ItemChanges = Annotated[list[ItemChange], Body(max_length=MAX_BATCH)]
UserChanges = Annotated[list[UserChange], Body(max_length=MAX_BATCH)]


class Merge(BaseModel):
    model_config = ConfigDict(extra="forbid")

    visitor: Id = Field(alias="from")


class Merged(BaseModel):
    moved: int = Field(description="The events that the account gained.")


@items.get("/items/{item_id}")
def get_item(item_id: Id, store: StoreDep) -> Item:
    """An item of the catalogue, or one that an event has named."""
    return store.items.get(item_id)


@items.put("/items/{item_id}")
def put_item(item_id: Id, fields: ItemFields, catalogue: ChangingItems) -> Item:
    """Add an item, or replace its attributes. A retired or deleted item comes back."""
    catalogue.put([ItemChange(item_id=item_id, **dict(fields))])
    return catalogue.get(item_id)


@items.patch("/items/{item_id}")
def patch_item(item_id: Id, fields: ItemFields, catalogue: ChangingItems) -> Item:
    """Change some of an item's attributes, or hide it."""
    catalogue.patch([ItemChange(item_id=item_id, **dict(fields))])
    return catalogue.get(item_id)


@items.delete("/items/{item_id}", status_code=204)
def delete_item(item_id: Id, catalogue: ChangingItems) -> None:
    """Take an item out of every list and drop its attributes. Its events stay, and new ones do not bring it back."""
    catalogue.delete(item_id)


@items.post("/items")
def put_items(changes: ItemChanges, catalogue: ChangingItems) -> Changed:
    """As PUT, for up to 10,000 items, all or nothing."""
    return catalogue.put(changes)


@items.patch("/items")
def patch_items(changes: ItemChanges, catalogue: ChangingItems) -> Changed:
    """As PATCH, for up to 10,000 items, all or nothing."""
    return catalogue.patch(changes)


@users.get("/users/{user_id}")
def get_user(user_id: Id, store: StoreDep) -> User:
    """A user's attributes, and the ids that were merged into theirs."""
    return store.users.get(user_id)


@users.put("/users/{user_id}")
def put_user(user_id: Id, fields: UserFields, store: StoreDep) -> User:
    """Add a user, or replace their attributes."""
    store.users.put([UserChange(user_id=user_id, **dict(fields))])
    return store.users.get(user_id)


@users.patch("/users/{user_id}")
def patch_user(user_id: Id, fields: UserFields, store: StoreDep) -> User:
    """Change some of a user's attributes."""
    store.users.patch([UserChange(user_id=user_id, **dict(fields))])
    return store.users.get(user_id)


@users.delete("/users/{user_id}", status_code=204)
def erase_user(user_id: Id, store: StoreDep) -> None:
    """Erase a user with their merged ids, events and recorded lists. Importing an old file does not bring them back."""
    store.users.erase(user_id)


@users.post("/users/{user_id}/merge")
def merge_user(user_id: Id, merge: Merge, store: StoreDep) -> Merged:
    """Join a visitor's history to this account. From then on, the visitor's id stands for the account."""
    return Merged(moved=store.users.merge(user_id, merge.visitor))


@users.post("/users")
def put_users(changes: UserChanges, store: StoreDep) -> Changed:
    """As PUT, for up to 10,000 users, all or nothing."""
    return store.users.put(changes)


@users.patch("/users")
def patch_users(changes: UserChanges, store: StoreDep) -> Changed:
    """As PATCH, for up to 10,000 users, all or nothing."""
    return store.users.patch(changes)
