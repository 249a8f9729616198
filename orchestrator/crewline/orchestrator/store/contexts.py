"""The text of every version of a session's context, stored at the cost of what changed.

The current version is stored whole, so reading it takes one row. Each earlier one is a delta against
its base: a version that comes later in the history. A delta holds nothing but its own version's text, so deleting
a version leaves none of it in the others.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from crewline.orchestrator.store import deltas
from crewline.orchestrator.store.tables import context_deltas, contexts, replicas
from crewline.orchestrator.store.upserts import put

# A version's base is the next one, but every 16th version's is 16 later, and so on. Reading any version then
# takes a few dozen deltas, however long the history is.
_STRIDES = (1, 16, 256, 4096)
_PACKED_AT_ONCE = 4
_FIRST_FORMAT_WITH_DELTAS = 3

_OLDER_REPLICA = sa.select(sa.exists().where(replicas.c.format < _FIRST_FORMAT_WITH_DELTAS))


class _Statements:
    """Those for one of the two tables. They are built once, since that costs more than executing them."""

    def __init__(self, table: sa.Table) -> None:
        of_session = table.c.session_id == sa.bindparam("session_id")
        of_version = table.c.version == sa.bindparam("version")
        self.get = sa.select(table).where(of_session, of_version)
        self.versions = sa.select(table.c.version).where(of_session)
        self.delete = sa.delete(table).where(of_session, of_version)


_WHOLE, _DELTAS = _Statements(contexts), _Statements(context_deltas)


class Contexts:
    """One session's contexts, within one transaction. To write, that transaction must have locked the session."""

    def __init__(self, connection: sa.Connection, session_id: str) -> None:
        self._connection = connection
        self._session = {"session_id": session_id}
        self._whole_texts: dict[str, bytes] = {}

    def read(self, version: str) -> bytes:
        chain = []
        while version not in self._whole_texts:
            if whole := self._connection.execute(_WHOLE.get, self._key(version)).first():
                self._whole_texts[version] = whole.body.encode()
            else:
                delta = self._connection.execute(_DELTAS.get, self._key(version)).one()
                chain.append(delta.data)
                version = delta.base
        text = self._whole_texts[version]
        for data in reversed(chain):
            text = deltas.apply(data, text)
        return text

    def add(self, version: str, text: str) -> None:
        """Store the version that is about to become current."""
        if self._connection.execute(_DELTAS.get, self._key(version)).first():
            # The stored text stays even if its keys are in another order, because deltas refer to its bytes.
            self._unpack(version)
        else:
            put(self._connection, contexts, [self._key(version) | {"body": text}])

    def pack(self, history: Sequence[str]) -> bool:
        """Turn a few of the earlier versions that are still whole into deltas, and say whether more remain."""
        if self._connection.scalar(_OLDER_REPLICA):
            return False
        count = len(history)
        # A version that was current more than once counts at its last position, so bases cannot form a loop.
        positions = {version: position for position, version in enumerate(history, 1)}
        whole = sorted(
            {positions[x] for x in self._connection.scalars(_WHOLE.versions, self._session)} - {count}
        )
        with_new_base = {count - stride for stride in _STRIDES[1:] if count % stride == 0 and count > stride}
        for position in sorted({*whole[-_PACKED_AT_ONCE:], *with_new_base}):
            version = history[position - 1]
            if positions[version] == position:
                stride = max(x for x in _STRIDES if position % x == 0 and position + x <= count)
                self._store_delta(version, base=history[position + stride - 1])
        return len(whole) > _PACKED_AT_ONCE

    def keep_only(self, kept: Collection[str]) -> None:
        """Delete the other versions. Those that lose their base are whole until they are packed again."""
        bases = sa.select(context_deltas.c.version, context_deltas.c.base).filter_by(**self._session)
        for version, base in self._connection.execute(bases).all():
            if version in kept and base not in kept:
                self._unpack(version)
        for statements in (_DELTAS, _WHOLE):
            stored = self._connection.scalars(statements.versions, self._session)
            if others := [self._key(version) for version in stored if version not in kept]:
                self._connection.execute(statements.delete, others)

    def _store_delta(self, version: str, base: str) -> None:
        row = {**self._key(version), "base": base, "data": deltas.make(self.read(version), self.read(base))}
        put(self._connection, context_deltas, [row], update=("base", "data"))
        self._connection.execute(_WHOLE.delete, self._key(version))

    def _unpack(self, version: str) -> None:
        put(self._connection, contexts, [self._key(version) | {"body": self.read(version).decode()}])
        self._connection.execute(_DELTAS.delete, self._key(version))

    def _key(self, version: str) -> dict[str, str]:
        return self._session | {"version": version}
