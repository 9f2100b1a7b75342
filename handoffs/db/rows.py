"""Model instances to and from plain rows, without the cost of the ORM."""

from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS
from django.db.models import Model
from django.db.models.base import ModelState

M = TypeVar("M", bound=Model)


@cache
def attnames(model: type[Model]) -> tuple[str, ...]:
    return tuple(field.attname for field in model._meta.concrete_fields)


def column(model: type[Model], attname: str) -> str:
    """Any other name is that of a joined or computed column, and stays as it is."""
    return next((f.column for f in model._meta.concrete_fields if f.attname == attname), attname)


def columns(model: type[Model], alias: str, names: Sequence[str] = ()) -> str:
    return ", ".join(f'{alias}."{column(model, name)}"' for name in names or attnames(model))


def build(model: type[M], values: Sequence[Any], names: Sequence[str] = ()) -> M:
    """An instance from the columns that `columns` listed. The other fields are deferred."""
    row = model.__new__(model)
    row.__dict__.update(zip(names or attnames(model), values, strict=False))
    row._state = state = ModelState()
    state.adding, state.db = False, DEFAULT_DB_ALIAS
    return row


def new(model: type[M], /, **values: Any) -> M:
    """An instance to give to a `Batch`, without the cost of its constructor."""
    constants, factories = _defaults(model)
    row = model.__new__(model)
    row.__dict__ = {**constants, **{name: make() for name, make in factories}, **values}
    if len(row.__dict__) != len(constants):
        raise TypeError(f"{model.__name__} has no column {values.keys() - constants.keys()}")
    row._state = ModelState()
    return row


@cache
def _defaults(model: type[Model]) -> tuple[dict[str, Any], list[tuple[str, Any]]]:
    fields = model._meta.concrete_fields
    made = [(f.attname, f.default) for f in fields if f.has_default() and callable(f.default)]
    return {field.attname: field.get_default() for field in fields}, made
