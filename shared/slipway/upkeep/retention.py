"""The daily pass over the table. It goes a page to an invocation, and no record that fails stops it."""

import heapq
import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import takewhile

from slipway.engine.inventory import Inventory
from slipway.jobs.drafts import id_prefix
from slipway.models.base import Document
from slipway.models.job import Job
from slipway.runtime import Runtime
from slipway.services.idempotency import answered_requests
from slipway.services.inquiries import KEPT_FOR as PLANS_KEPT_FOR
from slipway.services.inquiries import Inquiries
from slipway.services.rollouts.plans import RolloutPlans
from slipway.store.audit import CONTROL_PLANE, FormerCluster, own_trail
from slipway.store.records import Records
from slipway.store.table import Check, ConditionFailed
from slipway.upkeep import live_clusters

KEPT_FOR = timedelta(days=90)
PAGE = 1000
# After this an invocation hands on, which leaves its last record time to end inside the function.
_PAGE_TIME = timedelta(seconds=200)
_log = logging.getLogger(__name__)

# The names after a given one, and what to do with each. True from that means "come back to this one".
Stage = tuple[Callable[..., Iterator[str]], Callable[[str], bool | None]]


class Place(Document):
    """How far a pass has got."""

    began: datetime
    stage: int = 0
    after: str | None = None
    faultless: bool = True


def tidy(runtime: Runtime, place: Place | None = None) -> None:
    """Raises the first error once the rest is done or handed on, so that the function's alarm sounds."""
    clock, errors = runtime.state.clock, list[Exception]()
    place, ends = place or Place(began=clock()), clock() + _PAGE_TIME
    for done, work in enumerate(_work(runtime, place, errors), 1):
        work()
        if done == PAGE or clock() > ends:
            runtime.workflows.invoke("retention", {"place": place.to_json()})
            break
    if errors:
        raise errors[0]


def _work(runtime: Runtime, place: Place, errors: list[Exception]) -> Iterator[Callable[[], None]]:
    def attempt(act: Callable[[str], bool | None], name: str) -> None:
        try:
            if act(name):
                return
        except Exception as error:
            _log.exception("Could not tidy %s", name)
            errors.append(error)
            place.faultless = False
        place.after = name

    for names, act in _Pass(runtime, place).stages()[place.stage :]:
        for name in names(after=place.after):
            while place.after != name:
                yield partial(attempt, act, name)
        place.stage, place.after = place.stage + 1, None


class _Pass:
    def __init__(self, runtime: Runtime, place: Place) -> None:
        self._runtime = runtime
        self._state = runtime.state
        self._place = place
        self._cutoff = place.began - KEPT_FOR
        self._requests = answered_requests(self._state.table)

    def stages(self) -> list[Stage]:
        """A cluster goes before its jobs, and a key before its job, so that nothing points at nothing."""
        state, inquiries = self._state, Inquiries(self._runtime)
        plans, expired = RolloutPlans(self._runtime), self._place.began - PLANS_KEPT_FOR
        stages: list[Stage] = [
            (state.clusters.names, partial(live_clusters.add_if_live, state)),
            (partial(_only, "live-cluster"), self._vouch),
            (state.jobs.live.names, partial(live_clusters.drop_if_gone, state)),
            (inquiries.expired, inquiries.erase),
            (state.clusters.names, self._erase_cluster),
            (self._requests.names, self._erase_key),
            (partial(self._old, state.jobs), self._erase_job),
            (partial(self._old, state.jobs.runs), self._erase_run),
            (partial(_older, state.rollouts.names, self._cutoff), self._erase_rollout),
            (partial(_older, plans.asked.names, expired), plans.asked.delete),
            (partial(_older, plans.checked.names, expired), plans.checked.delete),
        ]
        if days := self._runtime.audit_days:
            stages.append((self._trails, partial(self._trim, self._place.began - timedelta(days=days))))
        return stages

    def _vouch(self, _: str) -> None:
        if self._place.faultless:
            live_clusters.vouch(self._state, self._place.began)

    def _erase_cluster(self, name: str) -> None:
        state = self._state
        if not ((cluster := state.clusters.read(name)) and (job := state.jobs.read(cluster.value.job_id))):
            return
        if job.value.holds_its_name or not self._ended_long_ago(job.value):
            return
        state.former_clusters.put(name, FormerCluster())
        # Somebody may be using the name again, or retrying a create that never got past validation.
        with suppress(ConditionFailed):
            unchanged = Check(state.jobs.key(job.value.id), job.revision)
            mention = state.teams.forgetting(cluster.value.spec.team, "clusters", name)
            state.table.write(state.clusters.deleting(name, cluster.revision), unchanged, *mention)

    def _erase_key(self, name: str) -> None:
        if answered := self._requests.get(name):
            job = self._state.jobs.get(answered.job_id)
            if not job or self._is_spent(job):
                self._requests.delete(name)

    def _old(self, records: Records[Job], after: str | None) -> Iterator[str]:
        return _older(records.names, self._cutoff, after)

    def _erase_run(self, run_id: str) -> None:
        """It goes with its job."""
        if (run := self._state.jobs.runs.get(run_id)) and not self._state.jobs.get(run.id):
            self._state.jobs.runs.delete(run_id, *self._state.teams.forgetting(run.team, "runs", run_id))

    def _erase_rollout(self, name: str) -> None:
        rollout = self._state.rollouts.get(name)
        if rollout and rollout.ended_at and rollout.ended_at < self._cutoff and not rollout.moves:
            self._state.rollouts.erase(rollout)

    def _erase_job(self, job_id: str) -> None:
        if (job := self._state.jobs.get(job_id)) and self._is_spent(job):
            if not job.holds_its_name:
                # A create that failed validation has had no teardown to clear what it noted.
                Inventory(self._state.table, job.cluster_id).clear()
            self._state.jobs.delete(job_id, *self._state.teams.forgetting(job.team, "jobs", job_id))

    def _is_spent(self, job: Job) -> bool:
        if not self._ended_long_ago(job):
            return False
        cluster = self._state.clusters.get(job.name)
        # Programs keep the id that the create gave them, and tear the cluster down by it.
        return not (cluster and cluster.id == job.cluster_id and (cluster.job_id == job.id or job.is_first))

    def _ended_long_ago(self, job: Job) -> bool:
        return not job.active and job.ended_at is not None and job.ended_at < self._cutoff

    def _trails(self, after: str | None) -> Iterator[str]:
        kinds = (self._state.clusters, self._state.former_clusters)
        teams = (trail for trail in map(own_trail, self._state.teams.names()) if trail > (after or ""))
        return heapq.merge(_only(CONTROL_PLANE, after), teams, *(kind.names(after=after) for kind in kinds))

    def _trim(self, before: datetime, name: str) -> bool:
        return self._state.trail(name).trim(before)


def _older(names: Callable[..., Iterator[str]], than: datetime, after: str | None) -> Iterator[str]:
    return takewhile(lambda name: name < id_prefix(than), names(after=after))


def _only(name: str, after: str | None) -> Iterator[str]:
    return iter([name] if after is None or name > after else [])
