"""Values that several owners may ask for, such as a job that several runs need."""

from collections.abc import Iterator, Mapping
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Shared(Generic[Value]):
    """Values by key, each of which stays for as long as some owner has it."""

    def __init__(self) -> None:
        self._by_key: dict[str, dict[str, Value]] = {}  # By key, then owner.
        self._keys_of: dict[str, list[str]] = {}  # By owner.
        self._changed: dict[str, None] = {}

    def __len__(self) -> int:
        return len(self._by_key)

    def __contains__(self, key: str) -> bool:
        return key in self._by_key

    def set(self, owner: str, values: Mapping[str, Value]) -> None:
        """Make these all that the owner has."""
        for key in self._keys_of.pop(owner, ()):
            self._changed[key] = None
            del self._by_key[key][owner]
            if not self._by_key[key]:
                del self._by_key[key]
        for key, value in values.items():
            self._changed[key] = None
            self._by_key.setdefault(key, {})[owner] = value
        if values:
            self._keys_of[owner] = list(values)

    def owners(self, key: str) -> Mapping[str, Value]:
        """Each owner's value under a key."""
        return self._by_key.get(key, {})

    def first(self, key: str) -> Value | None:
        """The value of the key's first owner by name, so that it does not depend on which of them came first."""
        owners = self.owners(key)
        return owners[min(owners)] if owners else None

    def take_changed(self) -> Iterator[str]:
        """The keys that an owner has set or given up since the last call."""
        changed, self._changed = self._changed, {}
        return iter(changed)

    def take_changes(self) -> tuple[list[Value], list[str]]:
        """Of the changed keys: the first value of each that some owner still has, and the others."""
        values, removed = [], []
        for key in self.take_changed():
            owners = self.owners(key)
            if owners:
                values.append(owners[min(owners)])
            else:
                removed.append(key)
        return values, removed
