"""Connects the sandbox's accounts, and forgets simulated clusters once their sandbox has gone."""

from contextlib import suppress

from slipway.engine.inventory import Inventory
from slipway.errors import SlipwayError
from slipway.models.account import Account, NewAccount
from slipway.models.base import Json
from slipway.platform.management.credentials import Credentials
from slipway.pricing.feeds.base import Endpoints
from slipway.providers.registry import PROVIDERS
from slipway.services.prices import SimulatedSource, set_simulated_source
from slipway.store.audit import FormerCluster
from slipway.store.state import State
from slipway_sandbox.details import SandboxDetails


def connect(state: State, sandbox: SandboxDetails) -> None:
    accounts = [_account(name, request, sandbox) for name, request in sandbox.accounts.items()]
    # Each sandbox has keys of its own, so one that is still stored means that this is the same sandbox.
    if not any(state.vault.get(account.secret_name) == secret for account, secret in accounts):
        forget(state)
    for account, secret in accounts:
        with suppress(SlipwayError):
            known = state.accounts.get(account.name) or account
            account.max_jobs, account.permissions_boundary = known.max_jobs, known.permissions_boundary
        state.accounts.put(account.name, account)
        state.vault.put(account.secret_name, secret)
    addresses = {cloud: f"{sandbox.url}/_prices/{cloud}" for cloud in PROVIDERS}
    endpoints = Endpoints.model_validate(addresses | {"aws": sandbox.url})
    source = SimulatedSource(endpoints=endpoints, secret_name=accounts[0][0].secret_name)
    set_simulated_source(state, source)


def _account(name: str, request: Json, sandbox: SandboxDetails) -> tuple[Account, str]:
    wanted = NewAccount.model_validate(request | {"name": name, "chartMirror": sandbox.chart_repository})
    settings = wanted.model_dump(by_alias=False, exclude={"access_key", "secret"})
    return Account(**settings, simulated=True), str(wanted.stored_secret())


def forget(state: State) -> None:
    jobs = [job for job in state.jobs.readable([]) if job.simulated]
    _forget_rollouts(state, {job.cluster_id for job in jobs})
    for run in [run for run in state.jobs.runs.readable([]) if run.simulated]:
        state.jobs.runs.delete(run.run_id or run.id)
    for job in jobs:
        Inventory(state.table, job.cluster_id).clear()
        Credentials(state.vault, job.name, job.cluster_id).delete()
        state.access.delete(job.cluster_id)
        holder = state.clusters.get(job.name)
        if holder and holder.job_id == job.id:
            state.spaces.fleet.leave_out(job.name)
            state.former_clusters.put(job.name, FormerCluster())
        by_name = (state.clusters, state.spaces, state.spaces.ailing, state.jobs.live, state.jobs.unfinished)
        named = [records.deleting(job.name) for records in by_name]
        state.jobs.delete(job.id, *(named if holder and holder.job_id == job.id else []))


def _forget_rollouts(state: State, gone: set[str]) -> None:
    """One that also has a real member stays."""
    for rollout in list(state.rollouts.readable([])):
        if rollout.members and all(member.cluster_id in gone for member in rollout.members):
            state.rollouts.erase(rollout)
