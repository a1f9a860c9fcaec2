from unittest.mock import patch

import pytest

from slipway.errors import NotFound, SlipwayError
from slipway.jobs.ending import end_run
from slipway.models.notification import event_name
from slipway.models.policy import Policy
from slipway.models.space import Severance
from slipway.models.team import Team
from slipway.planning.plan import Planner
from slipway.services import teams
from slipway.services.rollouts.conductor import conduct
from slipway.services.rollouts.requests import Rollouts
from slipway.upkeep.retention import tidy
from slipway.upkeep.sweep import sweep
from slipway_embedded import simulated
from tests.rollouts.helpers import OLD, UPGRADE, Driven, called, checks, jobs_by_rollouts, make, planned
from tests.support.crashes import Calls
from tests.support.rig import in_ci_only_on

CONTROLLER = {"zInfraVersion": "v0.8.0"}
campaign = pytest.mark.campaign


def fail(rig, name):
    job = rig.jobs.latest(name)
    end_run(rig.state, job.id, job.run, SlipwayError("quota", "No room."))


def severed(rig):
    return Severance(cause="key-lost", detail="The key is wrong.", since=rig.clock())


def heard(rig):
    return [name for name in map(event_name, rig.news) if name.startswith("rollout")]


def window_in(rig, hours):
    opens = rig.clock().hour + hours
    return {"window": f"Daily {opens % 24:02}:00-{(opens + 10) % 24:02}:00", "nodeImages": "manual"}


@in_ci_only_on("gcp")
def test_a_version_is_rolled_out_and_the_old_file_is_told_by_which_rollout(rig):
    make(rig, "demo")
    rollout = Driven(rig)
    assert (rollout.finish().status, heard(rig)) == ("succeeded", ["rollout.running", "rollout.succeeded"])
    job = rig.jobs.latest("demo")
    assert (job.requested_by, job.changes) == ("ann", ["kubernetesVersion: 1.35 to 1.36"])
    assert (rig.state.spaces.get("demo").kubernetes_version, rig.look_again(job)) == ("1.36", {})
    with pytest.raises(SlipwayError, match=r"the rollout next moved demo from 1\.35 to 1\.36"):
        rig.apply(**OLD)
    assert Planner(rig.runtime).plan(rig.spec(**UPGRADE)).changes == []

    rig.started.clear()
    sweep(rig.runtime)
    assert called(rig, "conductor") == []
    for days, kept in ((89, 1), (2, 0)):
        rig.clock.advance(days * 86400)
        tidy(rig.runtime)
        rows = rig.database.run("SELECT * FROM items")
        assert [row[0] for row in rows if "rollout" in row[0]] == ["rollout"] * kept


@campaign
def test_a_failure_stops_it_while_running_members_finish_and_resume_tries_only_that_one_again(rig):
    make(rig, *"abc")
    rollout = Driven(rig, {"maxParallel": 2})
    assert rollout.sweep() == {"a": "running", "b": "running", "c": "turn"}
    fail(rig, "a")
    assert rollout.work() == {"a": "failed", "b": "succeeded", "c": "pending"}
    assert (rollout.now.status, rollout.now.error) == ("failed", "a failed: No room.")
    rollout.ask.skip(rollout.id, "c")
    assert rollout.sweep()["a"] == "failed"
    rollout.ask.resume(rollout.id)
    assert (rollout.finish().status, jobs_by_rollouts(rig)) == ("succeeded", {"a": 2, "b": 1})


def test_a_soak_counts_only_the_time_in_which_the_wave_before_was_seen_healthy(rig):
    make(rig, "a", **UPGRADE)
    make(rig, "b")
    rollout = Driven(rig, {"clusters": ["a"]}, {"soak": "30m", "approval": True})

    def waits():
        rollout.sweep()
        return rollout.now.wave.waiting.detail

    assert "not known" in waits()
    checks(rig, "a", 4)
    assert "yet to be healthy" in waits()
    rig.clock.advance(86400)
    assert "not known" in waits()
    checks(rig, "a", 9, power="asleep")
    assert "asleep" in waits()
    checks(rig, "a", 3, power="awake")
    assert "yet to be healthy" in waits()

    # Between two sweeps, so that only the space remembers it.
    checks(rig, "a", severed=severed(rig))
    checks(rig, "a", 9, severed=None)
    assert (rollout.sweep(), rollout.now.status) == ({"a": "unhealthy", "b": "pending"}, "failed")
    rollout.ask.resume(rollout.id)
    assert "yet to be healthy" in waits()
    checks(rig, "a", 6)
    assert (waits(), waits(), heard(rig).count("rollout.waiting")) == (*["It needs approval."] * 2, 1)
    with pytest.raises(SlipwayError, match="Wave 1 is not the one"):
        rollout.ask.approve(rollout.id, 1)
    assert rollout.ask.approve(rollout.id, 2).wave.waiting is None
    assert rollout.sweep()["b"] == "running"

    (pool,) = rig.state.spaces.get("a").pools
    checks(rig, "a", pools=[pool.model_copy(update={"nodes": 0})])
    assert (rollout.sweep()["b"], "a is unhealthy: The pool" in rollout.now.error) == ("running", True)


@campaign
@pytest.mark.campaign
def test_an_empty_waves_short_soak_does_not_stand_for_the_next_and_an_ailing_member_waits(rig):
    make(rig, "a", **UPGRADE)
    make(rig, "b")
    rollout = Driven(rig, {"clusters": ["a"]}, {"tags": {"env": "none"}, "soak": "5m"}, {"soak": "1h"})
    rollout.sweep()
    checks(rig, "a", 4)
    assert (rollout.sweep()["b"], rollout.now.waves[2].waiting.reason) == ("pending", "soak")

    (pool,) = rig.state.spaces.get("b").pools
    checks(rig, "b", pools=[pool.model_copy(update={"nodes": 0})])
    checks(rig, "a", 13)
    assert (rollout.sweep()["b"], rollout.now.members[1].status) == ("unhealthy", "pending")
    checks(rig, "b", pools=[pool])
    assert rollout.sweep()["b"] == "running"


def test_a_member_says_why_it_waits_and_keeps_what_a_colleague_applied_meanwhile(rig):
    make(rig, "demo")
    rollout, theirs = Driven(rig), {"tags": {"by": "bo"}, "maintenance": window_in(rig, 3)}
    colleague = rig.jobs.apply(rig.spec(**OLD, **theirs))
    assert rollout.sweep() == {"demo": "busy"}
    rig.drive(colleague)
    assert rollout.sweep() == {"demo": "window"}
    rig.clock.advance((rollout["demo"].waiting.until - rig.clock()).total_seconds())
    checks(rig, ["demo"], power="asleep")
    assert rollout.sweep() == {"demo": "asleep"}
    checks(rig, ["demo"], power="awake")
    rig.state.accounts.update("sandbox-gcp", lambda account: setattr(account, "max_jobs", 1))
    other = rig.jobs.create(rig.spec(name="other"))
    assert rollout.sweep() == {"demo": "busy"}
    rig.drive(rig.jobs.cancel(other.id))
    rollout.ask.pause(rollout.id)
    conduct(rig.runtime, rollout.id)
    assert rollout.states() == {"demo": "pending"}
    rollout.ask.resume(rollout.id)
    assert rollout.sweep() == {"demo": "running"}
    assert rig.state.clusters.get("demo").wanted == rig.spec(**UPGRADE, **theirs)
    rollout.ask.cancel(rollout.id)
    assert (rollout.work(), rollout.now.status) == ({"demo": "succeeded"}, "cancelled")
    assert list(rig.state.rollouts.open.names()) == []


@campaign
def test_two_rollouts_upgrade_a_cluster_once(rig):
    make(rig, "demo")
    first = Driven(rig)
    assert "next also has 1" in planned(rig, name="twin").warnings[0]
    with pytest.raises(SlipwayError, match="has not ended"):
        Driven(rig)
    second = Driven(rig, name="twin")
    first.finish()
    second.finish()
    assert sorted([first["demo"].status, second["demo"].status]) == ["current", "succeeded"]
    assert jobs_by_rollouts(rig) == {"demo": 1}


@campaign
def test_a_teams_rollout_leaves_alone_what_has_been_moved_or_made_again(rig):
    for name in ("shop", "search"):
        teams.create(rig.state, Team(name=name, accounts=["sandbox-gcp"]))
    make(rig, "moved", "reused", team="shop")
    with pytest.raises(SlipwayError, match="no space named moved"):
        planned(rig, {"clusters": ["moved"]}, team="search")
    rollout = Driven(rig, {}, {"soak": "5m"}, team="shop")
    with pytest.raises(NotFound):
        Rollouts(rig.runtime, "ann", "search").cancel(rollout.id)
    rig.jobs.apply(rig.spec(name="moved", team="search", **OLD))
    rig.tear_down(rig.jobs.latest("reused"))
    rig.jobs.create(rig.spec(name="reused", team="shop", **OLD))
    rig.drive(rig.jobs.latest("reused"))
    assert (rollout.sweep(), jobs_by_rollouts(rig)) == ({"moved": "skipped", "reused": "skipped"}, {})
    assert rollout["moved"].detail == rollout["reused"].detail
    assert "left to soak" in rollout.now.wave.waiting.detail


@campaign
def test_a_policy_blocks_the_plan_and_one_that_comes_later_stops_the_rollout(rig):
    make(rig, "demo")
    rollout = Driven(rig)
    teams.set_policy(rig.state, None, Policy(required_tags=["owner"]))
    assert (rollout.sweep(), "requiredTags" in rollout.now.error) == ({"demo": "failed"}, True)
    with pytest.raises(SlipwayError, match="The plan has errors for demo"):
        Driven(rig, name="again")


@pytest.mark.parametrize(
    ("old", "new", "target"),
    [
        pytest.param({"zInfraVersion": "v0.7.7"}, CONTROLLER, CONTROLLER, marks=campaign),
        (
            {"components": {"cert-manager": {}}},
            {"components": {"cert-manager": {"version": "v1.30.0"}}},
            {"components": {"cert-manager": "v1.30.0", "keda": "9.0.0"}},
        ),
    ],
)
def test_a_stale_file_cannot_silently_undo_a_version(rig, old, new, target):
    make(rig, "demo", **old)
    assert Driven(rig, target=target).finish().status == "succeeded"
    assert "the rollout next moved" in Planner(rig.runtime).plan(rig.spec(**OLD, **old)).errors[0].message
    with pytest.raises(SlipwayError, match="the rollout next moved"):
        rig.apply(prune=True, **OLD, **old)
    assert Planner(rig.runtime).plan(rig.spec(**OLD, **new)).changes == []


@campaign
def test_a_rollout_can_go_back_but_never_undoes_a_colleagues_newer_version(rig):
    def at(version):
        return {"components": {"cert-manager": {"version": version}}}

    make(rig, "demo", **at("v1.22.0"))
    back = Driven(rig, target={"components": {"cert-manager": "v1.21.5"}}).finish()
    assert (back.status, back.members[0].status) == ("succeeded", "succeeded")
    rollout = Driven(rig, target={"components": {"cert-manager": "v1.23.0"}})
    assert rig.apply(**OLD, **at("v1.24.0")).error is None
    assert (rollout.sweep(), "already v1.24.0" in rollout["demo"].detail) == ({"demo": "skipped"}, True)


@campaign
def test_the_old_file_can_take_back_a_move_that_stopped_half_way(rig):
    make(rig, "demo", zInfraVersion="v0.7.7")
    Driven(rig, target=CONTROLLER).sweep()
    rig.drive(rig.jobs.latest("demo"), until=lambda job: job.has_changed_things)
    fail(rig, "demo")
    assert rig.apply(zInfraVersion="v0.7.7", **OLD).status == "succeeded"


@campaign
@in_ci_only_on()
def test_images_are_renewed_and_a_pool_that_misses_the_window_waits_for_the_next(rig):
    make(rig, "demo", maintenance=window_in(rig, 0), **UPGRADE)
    old = rig.profile.node_images(rig)
    rig.clock.advance(86_400)
    rig.profile.publish_image(rig)
    rollout = Driven(rig, target={"nodeImages": "latest"})
    assert rollout.sweep() == {"demo": "running"}
    rig.clock.advance(11 * 3600)
    job = rig.jobs.latest("demo")
    rig.state.jobs.update(job.id, lambda job: setattr(job, "run_started_at", rig.clock()))
    assert (rollout.work(), rig.profile.node_images(rig)) == ({"demo": "window"}, old)
    rig.clock.advance(13 * 3600)
    assert (rollout.finish().status, rig.profile.node_images(rig) & old) == ("succeeded", set())


@campaign
@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_crash_at_each_write_upgrades_nobody_twice(rig, moment):
    make(rig, *"abc")
    rollout, seen = Driven(rig, {"clusters": ["a", "b"], "maxParallel": 2}, {}), []

    def dies(call, when):
        """Once at each write, which is told from its like by how far the rollout has got."""
        place = (call, rollout.states())
        if new := when == moment and place not in seen:
            seen.append(place)
        return new

    while rollout.now.status == "running":
        with Calls(rig, dies, writes=True) as calls:
            calls.insisting(lambda: conduct(rig.runtime, rollout.id))
        assert len(rig.state.jobs.active()) <= 2
        for job in rig.state.jobs.active():
            rig.drive(rig.jobs.resume(job.id))
    assert (rollout.now.status, jobs_by_rollouts(rig)) == ("succeeded", dict.fromkeys("abc", 1))
    assert len(seen) > 5


@campaign
@pytest.mark.parametrize("rival", ["a twin", "a pause", "a colleague"])
def test_whoever_writes_just_before_a_members_job_wins(rig, rival):
    make(rig, *"ab")
    rollout, write = Driven(rig), rig.state.table.write
    rivals = {
        "a twin": lambda: conduct(rig.runtime, rollout.id),
        "a pause": lambda: rollout.ask.pause(rollout.id),
        "a colleague": lambda: rig.jobs.repair("a"),
    }

    def overtaken(*writes):
        if any(each.key.partition == "cluster" for each in writes) and rival in rivals:
            rivals.pop(rival)()
        return write(*writes)

    with patch.object(rig.state.table, "write", overtaken):
        rollout.sweep()
    assert jobs_by_rollouts(rig) == {"a twin": {"a": 1}, "a pause": {}, "a colleague": {"b": 1}}[rival]


@in_ci_only_on("gcp")
def test_a_discarded_sandbox_takes_its_rollouts_and_frees_their_names(rig):
    make(rig, "demo")
    rollout = Driven(rig, {"approval": True})
    job = rig.jobs.latest("demo")
    rig.state.jobs.update(job.id, lambda job: setattr(job, "simulated", False))
    simulated.forget(rig.state)
    assert rollout.now.status == "running"

    rig.state.jobs.update(job.id, lambda job: setattr(job, "simulated", True))
    simulated.forget(rig.state)
    assert (list(rig.state.rollouts.names()), list(rig.state.rollouts.open.names())) == ([], [])
