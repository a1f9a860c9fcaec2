"""Rollouts in Chromium."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from slipway.models.rollout import Edit, Member, Rollout, Wait, Wave
from slipway.models.rollout_file import Goal, read_rollout_file
from slipway.models.team import Team
from slipway.services import teams
from slipway.services.rollouts.conductor import conduct
from tests.console.helpers import MARKUP
from tests.console.test_teams import forgive
from tests.rollouts.helpers import make
from tests.support.rig import Rig, eventually

pytestmark = pytest.mark.campaign


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path, cloud="gcp") as rig:
        yield rig


def stored(rig, name, team=None):
    def member(name, status="pending", reason=None, **more):
        waiting = reason and Wait(reason=reason, detail="It is so.", until=rig.clock() + timedelta(hours=5))
        return Member(name=name, cluster_id=name, cloud="gcp", status=status, waiting=waiting, **more)

    done = {"edits": [Edit(key="kubernetesVersion", before="1.35", after="1.36")], "edited": True}
    first = [member("dev", "succeeded", job_id="j", **done), member("lab", "skipped", detail=MARKUP)]
    second = [member("a", "running", job_id="k"), member("b", reason="window"), member("c", reason="asleep")]
    rollout = Rollout(
        id=f"id-{name}",
        name=name,
        team=team,
        target=Goal(kubernetes_version="1.36"),
        requested_by=MARKUP,
        created_at=rig.clock(),
        waves=[
            Wave(max_parallel=5, members=first, started_at=rig.clock(), ended_at=rig.clock()),
            Wave(max_parallel=2, members=second, soak="2d", started_at=rig.clock()),
            Wave(max_parallel=1, members=[member("x" * 40)], approval=True),
        ],
    )
    rig.state.rollouts.replace(rollout.id, None, rollout)


def test_one_is_planned_started_approved_and_finished(site, person, look):
    rig, page = site.rig, person.page
    make(rig, "dev", tags={"ring": "one"})
    make(rig, "shop")
    person.sign_in(site.url, site.token("operator"), "/rollouts").press("New rollout", "link")
    person.type("Name", "next")
    person.type("Version", "1.36")
    person.type("Tags", "ring")
    person.press("Plan")
    person.sees("“ring” has no “=”")
    person.type("Tags", "ring=one")
    person.press("Add wave")
    person.reach(page.get_by_role("switch").nth(1))
    page.keyboard.press("Space")
    # The draft is saved at the next drawing, which a reload at once can beat.
    eventually(lambda: '"approval":true' in page.evaluate("sessionStorage['slipway.draft.rollout']"))
    page.reload()
    person.type("Soak", "1m")
    person.press("Plan")
    person.sees("not between 5m and 30d")
    look("rollout-form")
    person.type("Soak", "")
    person.press("Plan")
    person.sees("Not everything could be checked for 2 clusters")
    expect(page.get_by_role("table", name="Wave 2")).to_contain_text("shop")
    look("rollout-plan")
    with page.expect_download() as download:
        person.press("Download rollout file")
    assert read_rollout_file(download.value.path().read_bytes()).waves[0].tags == {"ring": "one"}
    person.press("Start rollout")
    expect(person.scope.get_by_role("button", name="Start")).to_be_disabled()
    person.press("Start without every check", "switch")
    person.press("Start")
    expect(page.locator("h1")).to_have_text("next")
    (rollout,) = rig.state.rollouts.all()

    def work():
        conduct(rig.runtime, rollout.id)
        for job in rig.state.jobs.active():
            rig.drive(job)
        conduct(rig.runtime, rollout.id)

    work()
    person.sees("Waits for approval")
    look("rollout-approval")
    person.press("Approve wave 2")
    person.press("Approve")
    person.sees("approved by ann")
    work()
    expect(page.locator(".title")).to_contain_text("Succeeded")
    expect(page.get_by_role("table", name="Edits")).to_contain_text('shopkubernetesVersion: "1.36"')
    expect(page.locator("main button")).to_have_count(0)
    forgive(person, 422)


def test_one_is_paused_resumed_and_cancelled_and_its_text_stays_text(site, person, look):
    rollouts = site.rig.state.rollouts
    stored(site.rig, "next")
    page = person.sign_in(site.url, site.token("operator"), "/rollouts").page
    look("rollouts")
    person.press("next", "link")
    person.sees("Waits for its window. It is so. Not before")
    person.sees(MARKUP)
    assert page.locator("main img, main b").count() == 0
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    look("rollout")
    person.press("Skip b")
    person.press("Skip")
    person.sees("ann skipped it")
    person.press("Pause")
    person.sees("It is paused")
    rollouts.update("id-next", lambda each: vars(each).update(status="failed", error="c has failed."))
    expect(page.get_by_role("alert")).to_contain_text("c has failed.")
    person.press("Resume")
    expect(page.locator(".title")).to_contain_text("Running")
    person.press("Cancel")
    person.press("Cancel rollout")
    person.sees("It is cancelled")
    assert rollouts.get("id-next").status == "cancelled"


def test_teams_see_their_own_and_viewers_only_look(site, person):
    rig, page = site.rig, person.page
    teams.create(rig.state, Team(name="payments", accounts=["sandbox-gcp"]))
    stored(rig, "all")
    stored(rig, "ours", "payments")
    person.sign_in(site.url, site.token("viewer"), "/rollouts")
    expect(page.locator("tbody a")).to_have_text(["ours", "all"])
    person.select("Team", "payments")
    expect(page.locator("tbody a")).to_have_text(["ours"])
    person.press("ours", "link")
    person.sees("Wave 3")
    expect(page.locator("main button")).to_have_count(0)
    person.sign_out()
    person.sign_in(site.url, site.token("operator", team="payments"), "/rollouts")
    expect(page.locator("tbody a")).to_have_text(["ours"])
    person.visit("/rollouts/id-all")
    expect(page.get_by_role("alert")).to_contain_text("no rollout")
    forgive(person, 404)
