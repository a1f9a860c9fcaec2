"""Seals a backup under a passphrase, opens one, and restores it."""

import gzip
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from hashlib import sha256

import pyrage
from pydantic import ValidationError

from slipway.clock import system_clock
from slipway.errors import SlipwayError
from slipway.models.base import Json
from slipway.models.stored import Unreadable
from slipway.services.scope import Scope
from slipway.store import migrations
from slipway.store.backup import Backup, Record, Secret, Whole
from slipway.store.state import State
from slipway.store.table import MOST_WRITES, Delete, Key, Put, encode

SHORTEST_PASSPHRASE = 12
# It is there while a restore is under way, so that the same one can be run again.
_UNFINISHED = Key("control-plane", "restoring")
_EMBEDDED_TOKEN = "slipway/embedded/token-id"
# These are worked out again, so nothing is lost with them.
_DERIVED = ("prices", "price-refresh", "fleet", "fleet-share")
# Under DynamoDB's 4 MB for a transaction.
_BYTES_AT_ONCE = 3_000_000


def sealed(backup: Backup, passphrase: str) -> bytes:
    if len(passphrase) < SHORTEST_PASSPHRASE:
        raise SlipwayError("invalid", f"The passphrase must have {SHORTEST_PASSPHRASE} characters or more.")
    return bytes(pyrage.passphrase.encrypt(gzip.compress(backup.model_dump_json().encode()), passphrase))


def opened(content: bytes, passphrase: str) -> Backup:
    """age authenticates every byte, and the end."""
    try:
        backup = Backup.model_validate_json(gzip.decompress(pyrage.passphrase.decrypt(content, passphrase)))
        newest = max((record.data.get("format", 1) for record in backup.records), default=1)
        for record in backup.records:
            encode(record.data)
    except (pyrage.DecryptError, OSError, EOFError, zlib.error):
        message = "The backup cannot be opened: the passphrase is wrong, or the file is cut short or altered."
        raise SlipwayError("invalid", message, "Nothing was changed.") from None
    except (ValidationError, ValueError):
        message = "This is no backup that this release of Slipway can read."
        raise SlipwayError("invalid", message, "Nothing was changed.") from None
    if newest > migrations.FORMAT:
        raise SlipwayError("invalid", "A newer Slipway wrote this backup.", "Upgrade, and restore it then.")
    return backup


def _refuse(collisions: list[str]) -> None:
    message = f"The backup would overwrite {', '.join(collisions)}."
    raise SlipwayError("conflict", message, "Nothing was changed.")


def restore(backup: Backup, target: Whole, ask: Callable[[list[str]], None] = _refuse) -> None:
    """What the target has besides, such as its own tokens, stays. `ask` raises unless the rest may go."""
    table, mark = (
        target.table,
        {"format": 1, "value": {"of": sha256(backup.model_dump_json().encode()).hexdigest()}},
    )
    begun = table.get(_UNFINISHED)
    if not (begun and begun.data == mark) and (names := _clusters(target)):
        message = f"This control plane already has clusters: {', '.join(names[:10])}."
        raise SlipwayError("conflict", message, "Restore into one that has none. Nothing was changed.")
    records = [_in_doubt(record) for record in backup.records if record.key != _UNFINISHED]
    if collisions := sorted(_collisions(records, backup.secrets, target)):
        ask(collisions)
    table.write(Put(_UNFINISHED, mark))
    for secret in backup.secrets:
        target.vault.put(secret.name, secret.value)
        if secret.staged:
            target.vault.stage(secret.name, secret.staged)
    # The lists from which work is started go last, so that nothing acts on half a cluster.
    last = ("cluster", "live-cluster", "active-job", "open-rollout", "outbox", "delivery")
    records.sort(key=lambda record: last.index(record.partition) if record.partition in last else -1)
    for batch in _batches(records):
        table.write(*batch)
    table.write(Delete(_UNFINISHED))


def _in_doubt(record: Record) -> Record:
    """What the sweep would act on by itself may have changed since the backup."""
    value, changes = record.data.get("value", {}), dict[str, object]()
    if record.partition == "space" and value.get("expiresAt"):
        changes["expiresAt"] = None
    if record.partition == "cluster" and (ttls := _in_its_files(value, "ttl")):
        changes |= {"heldTtls": ttls, "warnedOf": None, "warnedAt": None}
    if record.partition == "cluster" and _has_edges(value):
        changes["powerUnsure"] = True
    if record.partition == "rollout" and value.get("status") == "running":
        changes["status"] = "paused"
    return record.model_copy(update={"data": record.data | {"value": value | changes}}) if changes else record


def _in_its_files(cluster: Json, key: str) -> list[object]:
    return [found for file in ("spec", "wanted") if (found := (cluster.get(file) or {}).get(key))]


def _has_edges(cluster: Json) -> bool:
    return bool(_in_its_files(cluster, "sleep") or cluster.get("awakeUntil"))


def _collisions(records: list[Record], secrets: list[Secret], target: Whole) -> Iterator[str]:
    theirs = {r.key: r.data for r in target.records() if r.partition.split("#")[0] not in _DERIVED}
    for record in records:
        if theirs.get(record.key, record.data) != record.data:
            yield f"the record {record.partition}/{record.sort}"
    for secret in secrets:
        if target.vault.get(secret.name) not in (None, secret.value):
            yield f"the secret {secret.name}"


def since_then(backup: Backup) -> Iterator[str]:
    """What a restore cannot know to be still true."""
    values: dict[str, dict[str, Json]] = defaultdict(dict)
    for record in backup.records:
        values[record.partition][record.sort] = record.data.get("value", {})
    live = {name: it for name, it in values["cluster"].items() if name in values["live-cluster"]}
    if names := ", ".join(name for name, it in live.items() if _in_its_files(it, "ttl")):
        yield f"The ttl of each of these does nothing until `slipway apply` of its file confirms it: {names}."
    if names := ", ".join(name for name, it in live.items() if _has_edges(it)):
        yield f"These sleep or wake at their first edge as the backup says, whatever they show now: {names}."
    if live:
        yield "Each cluster shows as awake or asleep as it was then. `slipway wake` or `sleep` mends that."
    if names := ", ".join(
        str(it.get("name")) for it in values["rollout"].values() if it.get("status") == "running"
    ):
        yield f"These rollouts are paused until `slipway rollout resume`: {names}."
    granted = (name for name, it in live.items() if values["access"].get(it.get("id", ""), {}).get("items"))
    if names := ", ".join(granted):
        yield f"Grants that were revoked since are back. See `slipway access list --space NAME` for: {names}."
    if names := ", ".join(sorted({str(token.get("subject")) for token in values["token"].values()})):
        yield f"API tokens that were revoked since work again. See `slipway tokens list` for: {names}."


def caveats(backup: Backup, *, deployed: bool | None = None) -> Iterator[str]:
    """What will not work as it did. `deployed` says where it is going, if that is known."""
    for token in (secret.value for secret in backup.secrets if deployed and secret.name == _EMBEDDED_TOKEN):
        yield f"The embedded control plane's admin token works here. `slipway tokens revoke {token}` ends it."
    accounts = {r.sort: r.data.get("value", {}) for r in backup.records if r.partition == "account"}
    if simulated := [name for name, account in accounts.items() if account.get("simulated")]:
        yield f"No sandbox or simulated cluster moves. The sandbox's accounts are: {', '.join(simulated)}."
    for name, account in accounts.items():
        if name not in simulated:
            yield from _of_an_account(name, account, deployed)
    for record in backup.records:
        value = record.data.get("value", {})
        if record.partition.split("#")[0] == "job" and value.get("status") in ("queued", "running"):
            name = value.get("name")
            yield f"The job of {name} was under way, and cannot move. See `slipway status {name}`."


def _of_an_account(name: str, value: Json, deployed: bool | None) -> Iterator[str]:
    if value.get("signsInWith") == "local" or value.get("profile"):
        yield f"The account {name} signs in with one machine's own credentials, which do not move."
    elif value.get("externalId"):
        can = (
            "cannot be used by the embedded control plane" if deployed is False else "trusts one AWS account"
        )
        yield f"The account {name} {can}. Where it is restored, see `slipway accounts check {name}`."


def _clusters(target: Whole) -> list[str]:
    """A record that cannot be read counts."""
    state, names = State(target.table, target.vault, system_clock), []
    for name in state.clusters.names():
        with suppress(Unreadable):
            if not Scope(state).holder(name):
                continue
        names.append(name)
    return names


def _batches(records: list[Record]) -> Iterator[list[Put]]:
    batch: list[Put] = []
    size = 0
    for record in records:
        if len(batch) == MOST_WRITES or size > _BYTES_AT_ONCE:
            yield batch
            batch, size = [], 0
        batch.append(Put(record.key, record.data))
        size += len(encode(record.data))
    if batch:
        yield batch
