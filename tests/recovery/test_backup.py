"""From the embedded control plane's file into DynamoDB and Secrets Manager, and back."""

import json
from unittest.mock import patch

import pytest

from slipway.errors import SlipwayError
from slipway.services import backups
from slipway.store.backup import Record, WholeAws, WholeSqlite, take
from slipway.store.sqlite import Database
from slipway.store.table import Key, Put
from slipway_cli.stack.target import STACK
from slipway_sandbox.aws import motolink
from tests.support.rig import Rig
from tests.support.served import run  # noqa: F401

PASSPHRASE = "correct horse battery"


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("home"), cloud="gcp") as rig:
        job = rig.create()
        rig.jobs.create(rig.spec(name="begun"))
        rig.state.vault.stage(rig.credentials(job).api_key_name, "the next key")
        rig.state.table.write(Put(Key("of-a-later-feature", "é"), {"format": 1, "value": {}}))
        yield rig


def contents(whole):
    taken = take(whole, "2026-01-01T00:00:00Z")
    return {r.key: r.data for r in taken.records}, {s.name: (s.value, s.staged) for s in taken.secrets}


def deployed():
    motolink.MotoLink()
    dynamodb = motolink._client("dynamodb", "us-east-1")
    dynamodb.create_table(
        TableName=STACK,
        BillingMode="PAY_PER_REQUEST",
        AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in ("pk", "sk")],
        KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}],
    )
    return WholeAws(dynamodb, STACK, motolink._client("secretsmanager", "us-east-1"))


def test_every_record_and_secret_moves_even_if_the_first_try_dies(rig):
    source, target = WholeSqlite(rig.database), deployed()
    backup, write = take(source, rig.clock()), target.table.write

    def dying_at_the_end(*writes):
        write(*writes)
        if any(each.key.partition == "cluster" for each in writes):
            raise OSError

    with patch.object(target.table, "write", dying_at_the_end), pytest.raises(OSError):
        backups.restore(backup, target)
    backups.restore(backup, target)
    records, secrets = contents(target)
    assert (records, secrets) == contents(source)
    assert len(records) == len(rig.database.run("SELECT 1 FROM items"))
    assert "the next key" in [staged for _, staged in secrets.values()]
    with pytest.raises(SlipwayError, match="already has clusters: begun, demo"):
        backups.restore(backup, target)


@pytest.mark.campaign
def test_the_commands(rig, run, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("SLIPWAY_HOME", str(rig.folder))
    (tmp_path / "word").write_text(f"\ufeff{PASSPHRASE}\r\n")
    (tmp_path / "wrong").write_text(PASSPHRASE[::-1])
    assert "--passphrase-file" in run("backup", "b.age", expect=2).err
    caveats = json.loads(run("backup", "b.age", "--passphrase-file=word", "-o", "json").out)["caveats"]
    assert any("job of begun was under way" in each for each in caveats)
    (of_the_sandbox,) = [each for each in caveats if "sandbox" in each]
    assert "sandbox-gcp" in of_the_sandbox
    content = (tmp_path / "b.age").read_bytes()
    assert (content[:18], (tmp_path / "b.age").stat().st_mode & 0o777) == (b"age-encryption.org", 0o600)

    monkeypatch.setenv("SLIPWAY_HOME", str(home := tmp_path / "new"))
    (tmp_path / "short.age").write_bytes(content[:-1])
    (tmp_path / "altered.age").write_bytes(content[:500] + bytes([content[500] ^ 1]) + content[501:])
    for file, word in (("short.age", "word"), ("altered.age", "word"), ("b.age", "wrong"), ("word", "word")):
        assert "Nothing was changed" in run("restore", file, "--passphrase-file", word, expect=2).err
    assert not home.exists()
    run("restore", "b.age", "--passphrase-file=word")
    assert contents(WholeSqlite(Database(home / "state.sqlite"))) == contents(WholeSqlite(rig.database))

    monkeypatch.setenv("SLIPWAY_HOME", str(used := tmp_path / "used"))
    used.mkdir()
    vault, name = (
        WholeSqlite(Database(used / "state.sqlite")).vault,
        min(contents(WholeSqlite(rig.database))[1]),
    )
    vault.put(name, "its own")
    said = run("restore", "b.age", "--passphrase-file=word", expect=2).err
    assert (name in said, "its own" in said, "--yes" in said, vault.get(name)) == (
        True,
        False,
        True,
        "its own",
    )
    assert "awake or asleep" in run("restore", "b.age", "--passphrase-file=word", "--yes").out
    assert vault.get(name) != "its own"

    target, clients = (
        deployed(),
        {n: motolink._client(n, "us-east-1") for n in ("dynamodb", "secretsmanager")},
    )
    monkeypatch.setattr("slipway.boto.client", lambda service, *_, **__: clients[service])
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "operator")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "operator")
    run("restore", "b.age", "--passphrase-file=word", "--region=us-east-1")
    assert contents(target) == contents(WholeSqlite(rig.database))


def test_a_rollout_comes_back_paused_and_only_after_its_clusters(rig, tmp_path):
    backup, target = take(WholeSqlite(rig.database), rig.clock()), WholeSqlite(Database(tmp_path / "new"))
    data = {"format": 1, "value": {"name": "up", "status": "running"}}
    backup.records[:0] = [Record(partition=each, sort="1", data=data) for each in ("open-rollout", "rollout")]
    with patch.object(target.table, "write", wraps=target.table.write) as write:
        backups.restore(backup, target)
    order = [each.key.partition for call in write.call_args_list for each in call.args]
    assert order.index("open-rollout") > order.index("cluster")
    assert target.table.get(Key("rollout", "1")).data["value"]["status"] == "paused"
    assert "These rollouts are paused until `slipway rollout resume`: up." in backups.since_then(backup)
