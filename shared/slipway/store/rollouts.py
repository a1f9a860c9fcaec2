"""Rollouts. Each is one record, so a member's job and the note of it are written together or not at all."""

from slipway.models.base import Document
from slipway.models.rollout import Rollout, rollout_announcements
from slipway.store.outbox import Outbox
from slipway.store.records import Records, Stored
from slipway.store.table import Table, Write
from slipway.store.teams import FLEET, Mention, TeamRecords


class OpenRollout(Document):
    id: str
    # Whether a sweep has anything to do for it.
    moves: bool


class RolloutRecords(Records[Rollout]):
    def __init__(self, table: Table, outbox: Outbox) -> None:
        super().__init__(table, "rollout", Rollout)
        self._outbox = outbox
        # By team and name, which it holds until it has ended and so have its jobs.
        self.open = Records(table, "open-rollout", OpenRollout)

    def replace(self, name: str, before: Stored[Rollout] | None, value: Rollout, *alongside: Write) -> None:
        news = list(rollout_announcements(before.value if before else None, value))
        held = [write for item in news for write in self._outbox.holding(item)]
        indexes = self._indexes(before.value if before else None, value)
        super().replace(name, before, value, *indexes, *held, *alongside)
        for item in news:
            self._outbox.try_to_send(item)

    def erase(self, rollout: Rollout) -> None:
        held = [self.open.deleting(_key(rollout))] if _entry(rollout) else []
        owned = TeamRecords(self._table).forgetting(rollout.team, "rollouts", rollout.id)
        self.delete(rollout.id, *held, *owned)

    def _indexes(self, before: Rollout | None, rollout: Rollout) -> list[Write]:
        key, entry = _key(rollout), _entry(rollout)
        if before and _entry(before) == entry:
            return []
        if not entry:
            return [self.open.deleting(key)]
        if before or not rollout.team:
            return [self.open.putting(key, entry, None if before else "")]
        owned = TeamRecords(self._table).index(rollout.team, "rollouts")
        return [self.open.putting(key, entry, ""), owned.putting(rollout.id, Mention())]


def _key(rollout: Rollout) -> str:
    return f"{rollout.team or FLEET}/{rollout.name}"


def _entry(rollout: Rollout) -> OpenRollout | None:
    return OpenRollout(id=rollout.id, moves=rollout.moves) if rollout.moves or not rollout.ended_at else None
