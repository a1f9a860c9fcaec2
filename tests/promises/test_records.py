"""What a release stored is still read whole, served, and taken for the same resources."""

import json
import socket
from email.message import Message
from types import SimpleNamespace

import pytest

from slipway.engine.inventory import Inventory
from slipway.platform.management.cloud_key import _opened
from slipway.platform.management.credentials import Credentials
from slipway.pricing.cache import PriceCache
from slipway.runtime import Runtime
from slipway.services.catalog import Catalog
from slipway.services.idempotency import Request as Answers
from slipway.services.prices import Refreshes, _sources
from slipway.store.signin import SignInCodes
from slipway.store.sqlite import Database, SqliteTable, SqliteVault
from slipway.store.state import State
from slipway.store.table import Key, Put
from slipway.store.tokens import NewToken
from slipway_embedded import gateway
from slipway_functions import runtime as functions
from slipway_sandbox.web import Request
from tests.promises.records import THROWAWAY, declarations
from tests.promises.test_interface import RELEASES
from tests.support.rig import FakeClock, StartedRuns

# For each kind of partition, today's reader of it. `rest` is what follows the kind in the partition's name.
READERS = {
    "access": lambda state: state.access,
    "account": lambda state: state.accounts,
    "active-job": lambda state: state.jobs._active,
    "audit": lambda state, name: state.trail(name)._chunks,
    "audit-streams": lambda state, cluster: state.trail("any").streams(cluster),
    "catalog": lambda state: Catalog(state)._own,
    "cluster": lambda state: state.clusters,
    "errand": lambda state: state.errands,
    "events": lambda state, job: state.jobs._events(job),
    "fleet": lambda state: state.spaces.fleet._sums,
    "fleet-share": lambda state: state.spaces.fleet._shares,
    "inventory": lambda state, cluster: Inventory(state.table, cluster)._records,
    "job": lambda state, shard=None: state.jobs,
    "lease": lambda state, shard=None: state.leases._records if shard else state.leases._undivided,
    "outbox": lambda state: state.outbox._records,
    "price-refresh": lambda state: Refreshes(Runtime(state, None, ""))._records,
    "price-source": _sources,
    "request": lambda state: Answers(state.table, None, None)._records,
    "sign-in": lambda state: SignInCodes(state.table, state.clock)._records,
    "simulated-prices": lambda state, cloud, region=None: prices(
        PriceCache(state.table, simulated=True), cloud, region
    ),
    "space": lambda state: state.spaces,
    "token": lambda state: state.tokens._records,
    "visits": lambda state, subject: state.access.visits(subject),
}


def prices(cache, cloud, region):
    return cache._sheets(cloud, region) if region else cache._regions(cloud)


def identities(lines):
    """A phase's or a check's name is a caption. Any other is how the resource is found."""
    rows = (line.split("\t") for line in lines)
    return {(*row[:3], "" if row[2] in ("teardown phase", "check") else row[3]) for row in rows}


def lost(then, now, path=""):
    """The places where `now` lacks or has changed what `then` holds. It may hold more."""
    if isinstance(then, dict) and isinstance(now, dict):
        gone = [f"{path}.{key}" for key in then.keys() - now.keys()]
        return gone + [
            at for key in then.keys() & now.keys() for at in lost(then[key], now[key], f"{path}.{key}")
        ]
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return [at for index, item in enumerate(then) for at in lost(item, now[index], f"{path}[{index}]")]
    return [] if then == now else [path]


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path, monkeypatch):
    """Today's state over a release's records. Their clouds are long gone, and nothing may call one."""
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("It called out."))
    database = Database(tmp_path / "state.sqlite")
    state = State(SqliteTable(database), SqliteVault(database), FakeClock())
    items = [json.loads(line) for line in (request.param / "records.jsonl").read_text().splitlines()]
    state.table.write(*(Put(Key(partition, key), data) for partition, key, data in items))
    vault = json.loads((request.param / "vault.json").read_text())
    for name, value in vault.items():
        state.vault.put(name, value)

    def stored(partition):
        return {key: data["value"] for at, key, data in items if at == partition}

    runtime = Runtime(state, StartedRuns(), "helm")
    return SimpleNamespace(
        folder=request.param, state=state, runtime=runtime, items=items, vault=vault, stored=stored
    )


@pytest.fixture
def get(release):
    headers = Message()
    headers["Authorization"] = (
        f"Bearer {release.state.tokens.mint(NewToken(subject='ann', role='admin')).token}"
    )

    def get(path):
        status, _, body = gateway.respond(Request("GET", path, headers, b""))
        assert status == 200, (path, body)
        return json.loads(body)

    functions.install(release.runtime)
    yield get
    functions.install(None)


def test_every_record_opens_and_is_written_back_with_nothing_lost(release):
    assert {partition.split("#")[0] for partition, _, _ in release.items} == READERS.keys()
    missing = []
    for partition, key, data in release.items:
        kind, *rest = partition.split("#")
        records = READERS[kind](release.state, *rest)
        written = records.putting(key, records.get(key))
        assert written.key == (partition, key)
        missing += lost(data["value"], written.data["value"], f"{partition}/{key}")
    assert missing == []


def test_today_declares_every_resource_under_the_same_key_type_and_name(release):
    then = (release.folder / "declared.tsv").read_text().splitlines()
    assert {line.split("\t")[0] for line in then} == release.stored("cluster").keys()
    assert sorted(identities(then) - identities(declarations(release.runtime))) == []


def test_the_api_serves_them(release, get):
    for name, space in release.stored("space").items():
        assert lost(space, get(f"/spaces/{name}")) == []
        assert get(f"/spaces/{name}/file")["name"] == name
    for name, job in release.stored("job").items():
        assert lost(job, get(f"/provisioning-jobs/{name}")) == []
        events = [*release.stored(f"events#{name}").values()]
        assert lost(events, get(f"/provisioning-jobs/{name}/events")["items"]) == []
        get(f"/provisioning-jobs/{name}/resources")
    for path, partition, field in [
        ("/cloud-accounts", "account", "name"),
        ("/tokens", "token", "id"),
        ("/catalog", "catalog", "name"),
    ]:
        assert release.stored(partition).keys() <= {item[field] for item in get(f"{path}?limit=100")["items"]}
    assert [grant["subject"] for grant in get("/spaces/gke/access")["items"]] == ["ann@example.com"]
    trail = [record["id"] for chunk in release.stored("audit#gke").values() for record in chunk["records"]]
    assert set(trail) <= {record["id"] for record in get("/spaces/gke/audit?limit=100")["items"]}
    assert lost([*release.stored("errand").values()], get("/spaces/outside/errands")["items"]) == []
    assert lost(release.stored("price-refresh")["latest"], get("/prices/refresh")) == []
    assert get("/fleet")["total"]["spaces"] == len(release.stored("space"))


def test_every_secret_is_found_under_its_name_and_in_its_format(release):
    state, found = release.state, {"slipway/embedded/token-id"}
    for cluster in state.clusters.all():
        keys = Credentials(state.vault, cluster.name, cluster.id)
        assert (keys.api_key(), len(keys.signer().id)) == (THROWAWAY, 64)
        found |= {keys.api_key_name, keys.signing_key_name}
        if cloud_key := _opened(state.vault.get(keys.cloud_key_name)):
            assert set(cloud_key.files.values()) == {THROWAWAY}
            found.add(keys.cloud_key_name)
    assert found | {account.secret_name for account in state.accounts.all()} == release.vault.keys()


def test_what_counts_as_lost():
    then = {"a": [{"b": 1}], "c": None, "d": [1]}
    assert lost(then, then | {"a": [{"b": 1, "new": 2}], "e": 3}) == []
    assert sorted(lost(then, {"a": [{"b": 2}], "d": []})) == [".a[0].b", ".c", ".d"]
