"""What people ask of rollouts: start, pause, resume, approve, skip and cancel."""

from collections.abc import Callable, Iterator

from slipway.errors import NotFound, SlipwayError
from slipway.jobs.drafts import new_id
from slipway.jobs.queue import wake_rollout
from slipway.models.rollout import LONGEST_DETAIL, Edit, Member, PlannedMember, Rollout, RolloutPlan, Wave
from slipway.platform.teardown.cleanup import some
from slipway.runtime import Runtime
from slipway.services.rollouts.plans import RolloutPlans
from slipway.services.scope import Scope
from slipway.store.table import MAX_ITEM_BYTES, ConditionFailed

# The most that a member's job, times and reason add to the record.
_GROWTH = LONGEST_DETAIL + 120


class Rollouts:
    def __init__(self, runtime: Runtime, asker: str, team: str | None = None) -> None:
        self._runtime, self._state, self._asker = runtime, runtime.state, asker
        self._scope = Scope(runtime.state, team)

    def get(self, rollout_id: str) -> Rollout:
        return self._scope.rollout(rollout_id)

    def start(self, plan_id: str, *, allow_unknown: bool = False) -> Rollout:
        plan, now = (
            RolloutPlans(self._runtime, self._scope.team).get(self._asker, plan_id),
            self._state.clock(),
        )
        _require_sound(plan, allow_unknown=allow_unknown)
        rollout = Rollout(
            id=new_id(now),
            name=plan.file.name,
            team=self._scope.team,
            target=plan.file.target,
            requested_by=self._asker,
            created_at=now,
            waves=list(_waves(plan)),
        )
        _require_room(rollout)
        try:
            self._state.rollouts.replace(rollout.id, None, rollout)
        except ConditionFailed:
            message = f"A rollout named {rollout.name} has not ended."
            raise SlipwayError(
                "conflict", message, "Resume or cancel that, or choose another name."
            ) from None
        wake_rollout(self._runtime, rollout.id)
        return rollout

    def pause(self, rollout_id: str) -> Rollout:
        def pause(rollout: Rollout) -> None:
            if rollout.status == "failed":
                raise SlipwayError("conflict", f"The rollout {rollout.name} has failed, and starts nothing.")
            rollout.status = "paused"

        return self._change(rollout_id, pause)

    def resume(self, rollout_id: str) -> Rollout:
        """Those that failed are tried again, and those that were unhealthy begin their soak again."""

        def resume(rollout: Rollout) -> None:
            rollout.status, rollout.error = "running", None
            for member in rollout.members:
                if member.status == "failed":
                    member.become("pending")
                elif member.status == "unhealthy":
                    member.become("succeeded" if member.job_id else "current")
                    member.watched_since, member.soaked = None, False

        return self._change(rollout_id, resume)

    def approve(self, rollout_id: str, number: int | None = None) -> Rollout:
        """Only the wave that is next, so that an approval given twice does not open the one after."""

        def approve(rollout: Rollout) -> None:
            wave = rollout.wave
            waits = wave and wave.waiting and wave.waiting.reason == "approval"
            asks = wave and (wave.approval or wave.approved_by or waits)
            is_next = number is None or any(n == number and w is wave for n, w in enumerate(rollout.waves, 1))
            if not (wave and asks and is_next) or wave.started_at:
                which = f"Wave {number} is not the one that" if number else f"No wave of {rollout.name}"
                hint = "A wave can be approved once the one before it has finished."
                raise SlipwayError("conflict", f"{which} waits for approval.", hint)
            wave.approved_by = wave.approved_by or self._asker
            if waits:
                wave.waiting = None

        return self._change(rollout_id, approve)

    def skip(self, rollout_id: str, name: str) -> Rollout:
        def skip(rollout: Rollout) -> None:
            if not (member := next((each for each in rollout.members if each.name == name), None)):
                raise NotFound(f"The rollout {rollout.name} has no member named {name}.")
            if member.status == "running":
                hint = f"Wait for it, or stop it with `slipway cancel {name}`."
                raise SlipwayError("conflict", f"The job of {name} is under way.", hint)
            member.become("skipped", f"{self._asker} skipped it.")

        return self._change(rollout_id, skip)

    def cancel(self, rollout_id: str) -> Rollout:
        def cancel(rollout: Rollout) -> None:
            rollout.status, rollout.ended_at = "cancelled", self._state.clock()

        return self._change(rollout_id, cancel)

    def _change(self, rollout_id: str, change: Callable[[Rollout], None]) -> Rollout:
        def unless_ended(rollout: Rollout) -> None:
            if rollout.ended_at:
                raise SlipwayError(
                    "conflict", f"The rollout {rollout.name} has ended: it is {rollout.status}."
                )
            change(rollout)
            if rollout.status != "running":
                rollout.stop_waiting()

        found = self.get(rollout_id)
        changed = self._state.rollouts.update(rollout_id, unless_ended) or found
        if changed.moves:
            wake_rollout(self._runtime, rollout_id)
        return changed


def _require_sound(plan: RolloutPlan, *, allow_unknown: bool) -> None:
    if plan.status != "done":
        raise SlipwayError("conflict", "The plan is still being worked out.")
    if blocked := [member.name for member in plan.members if member.verdict == "blocked"]:
        hint = "Mend that, or name them under `exclude`."
        raise SlipwayError("conflict", f"The plan has errors for {some(blocked)}.", hint)
    doubtful = [member.name for member in plan.members if member.verdict in ("unknown", "unchecked")]
    if doubtful and not allow_unknown:
        hint = "Plan again, or add --allow-unknown (allowUnknown)."
        raise SlipwayError("conflict", f"Not everything could be checked for {some(doubtful)}.", hint)


def _require_room(rollout: Rollout) -> None:
    edits = [Edit(key=key, before=after, after=after) for key, after in rollout.target.versions.items()]
    members = (member.model_copy(update={"edits": member.edits or edits}) for member in rollout.members)
    sizes = [len(member.model_dump_json()) + _GROWTH for member in members]
    if sum(sizes) > MAX_ITEM_BYTES - 15_000:
        message = (
            f"With these names and edits a rollout holds {(MAX_ITEM_BYTES - 15_000) // max(sizes)} clusters."
        )
        raise SlipwayError("invalid", message, "Divide them among several rollouts.")


def _waves(plan: RolloutPlan) -> Iterator[Wave]:
    for number, rule in enumerate(plan.file.waves, 1):
        members = [_member(each) for each in plan.members if each.wave == number]
        yield Wave(max_parallel=rule.max_parallel, soak=rule.soak, approval=rule.approval, members=members)


def _member(planned: PlannedMember) -> Member:
    member = Member(
        name=planned.name, cluster_id=planned.cluster_id, cloud=planned.cloud, edits=planned.edits
    )
    if planned.verdict == "skipped":
        member.become("skipped", planned.warnings[0])
    return member
