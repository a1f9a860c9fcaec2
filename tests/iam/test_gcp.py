"""Every call to Google of whole lives, against what the roles that we publish really hold."""

import json
import re
from contextlib import suppress
from functools import cache

import pytest

from slipway.clouds.gcp import onboarding, shared_vpc, sweep
from slipway.clouds.gcp.function import way_in
from slipway.services.accounts import Accounts
from slipway_sandbox.gcp.iam import OWNER
from slipway_sandbox.gcp.service import PROJECT, Refusal
from tests.clouds.gcp.helpers import EXISTING, customers_network, leave_load_balancers
from tests.support import google_discovery
from tests.support.clouds.gcp import REGION, gke, production_keys, publish_image
from tests.support.lives import FIRST, SECOND
from tests.support.recovery import orphans
from tests.support.rig import Rig, eventually

pytestmark = pytest.mark.iam

# The data set gives these no permission. The first is from GKE's guide, and anyone may make the second.
UNMAPPED = {
    "container.projects.locations.getServerConfig": ["container.clusters.list"],
    "cloudresourcemanager.projects.testIamPermissions": [],
    # These are from each service's reference. Anyone may read a predefined role, or have a condition checked.
    "compute.projects.getXpnHost": ["compute.projects.get"],
    "iam.roles.get": [],
    "iam.iamPolicies.lintPolicy": [],
}
# Audit logs and refusals use this name, and no role holds it, not even the owner's.
ONLY_A_NAME = "cloudfunctions.functions.generateUploadUrl"
# What a method checks on the other resources that its body names, from each service's guide.
ACT_AS, JOIN = "iam.serviceAccounts.actAs", "compute.networks.updatePolicy"
IMPLIED = {
    "container.projects.locations.clusters.create": ACT_AS,
    "container.projects.locations.clusters.nodePools.create": ACT_AS,
    "cloudfunctions.projects.locations.functions.create": ACT_AS,
    "cloudfunctions.projects.locations.functions.patch": ACT_AS,
    "compute.subnetworks.insert": JOIN,
    "compute.routers.insert": JOIN,
    "compute.firewalls.insert": JOIN,
    "compute.firewalls.update": JOIN,
}
KINDS = {
    "jobs": "jobs",
    "pods": "pods",
    "serviceaccounts": "serviceAccounts",
    "clusterrolebindings": "clusterRoleBindings",
}


class Google:
    def __init__(self, folder):
        self._folder = folder
        self._apis = json.loads((folder / "map.json").read_text())["api"]
        self.role = cache(self._role)

    def _role(self, name):
        return set(json.loads((self._folder / f"{name}.json").read_text())["includedPermissions"])

    def permissions(self, method):
        # Logging has each method for any kind of parent too, and the data set knows the project's.
        method = re.sub(
            r"^logging\.(billingAccounts\.|folders\.)?(?=locations|sinks)", "logging.projects.", method
        )
        mapped = self._apis[method.split(".")[0]]["methods"].get(method, {}).get("permissions")
        names = UNMAPPED[method] if method in UNMAPPED or not mapped else [each["name"] for each in mapped]
        return {*names, *filter(None, [IMPLIED.get(method)])} - {ONLY_A_NAME}

    def lacking(self, needed, roles):
        return sorted(set(needed).difference(*map(self.role, roles)))


@pytest.fixture(scope="module")
def google(iam_dataset):
    return Google(iam_dataset / "gcp")


class Recording:
    def __init__(self, rig):
        self.methods, self.in_kubernetes, self.bound = [], set(), set()
        self.published = Accounts(rig.runtime).open("sandbox-gcp").policy().permissions
        rig.cloud.checker, rig.world.wire = self._check, self._wire

    def needed(self, google):
        return self.in_kubernetes.union(*map(google.permissions, self.methods))

    def _check(self, verb, address, query, body):
        if not address.startswith("openidconnect."):
            self.methods.append(google_discovery._method(verb, address)[1]["id"])
        for binding in body.get("policy", {}).get("bindings", []):
            self.bound |= {(binding["role"], member) for member in binding["members"]}
        return google_discovery.check(verb, address, query, body)

    def _wire(self, call, answer):
        if call.service == "kube":
            self.in_kubernetes |= _in_kubernetes(call.operation, call.arguments.partition("?")[0])
        return answer()


def _in_kubernetes(verb, path):
    """GKE asks IAM about each call to a cluster. An apply may create or update."""
    kind, name, part = re.search(rf"/({'|'.join(KINDS)})(/[^/]+)?(/log)?$", path).groups()
    read = "getLogs" if part else "get" if name else "list"
    verbs = {"GET": [read], "PATCH": ["create", "update"], "DELETE": ["delete"]}[verb]
    binding = ["container.clusterRoles.bind"] if (kind, verb) == ("clusterrolebindings", "PATCH") else []
    return {"container.clusters.connect", *binding, *(f"container.{KINDS[kind]}.{each}" for each in verbs)}


def live(rig, **keys):
    recording, account = Recording(rig), Accounts(rig.runtime).open("sandbox-gcp")
    assert account.check(None).ok and account.regions()
    account.networks(REGION)
    assert rig.create(**FIRST | keys).error is None
    assert orphans(rig).unread == []
    if keys.get("controller"):
        assert rig.rotate().status == "succeeded"
    if keys.get("runner"):
        assert way_in(account.google, rig.state.clusters.get("demo"))
    assert [rig.drive(rig.jobs.set_power("demo", power)).error for power in ("asleep", "awake")] == [None] * 2
    pools = [{"name": "general", "max": 9, "labels": {"tier": "web"}}, {"name": "batch"}]
    assert rig.apply(**FIRST | keys | {"nodePools": pools}).error is None
    for router in [] if "network" in keys else rig.cloud.compute.all("routers"):
        router["nats"] = router["nats"] if rig.tools else []
    if rig.tools:
        eventually(
            lambda: all(each["status"]["disruptionsAllowed"] for each in rig.get("pdb", "-A")["items"])
        )
    job = rig.apply(**SECOND | keys, prune=True)
    assert job.error is None
    leave_load_balancers(rig, gke(rig), "b")
    assert rig.tear_down(job).error is None
    return recording


def live_in_production(rig):
    recording, keys = Recording(rig), production_keys(rig) | {"deletionProtection": False}
    rig.cloud.iam.custom_roles.add(role := f"projects/{PROJECT}/roles/shop")
    keys["identities"].append(
        {"namespace": "shop", "serviceAccount": "jobs", "permissions": [{"role": role}]}
    )
    job = rig.create(**keys, controller={"allowedCidrs": ["127.0.0.1/32"]})
    rig.cloud.secrets.versions["a"] = [b"text"]
    assert (job.error, rig.blueprint(job).target.cloud.read_secret("a")) == (None, ("text", "1"))
    publish_image(rig)
    assert rig.drive(rig.jobs.patch("demo")).error is None
    next(iter(rig.cloud.logs.sinks.values()))["disabled"] = True
    keys["network"]["flowLogs"] = False
    job = rig.apply(**keys | {"logs": {"retentionDays": 30}, "maintenance": {"nodeImages": "manual"}})
    assert (job.error, rig.tear_down(job).error) == (None, None)
    return recording


@pytest.fixture(scope="module")
def lives(tmp_path_factory, tools, google):
    """For each part of the published permissions, a life that needs it."""

    def rig(tools=None):
        return Rig(tmp_path_factory.mktemp("rig"), tools, cloud="gcp")

    found = {}
    with rig() as plain:
        found["a new network"] = live(plain, breakGlass=["ana@example.com"]), []
    with rig() as existing:
        customers_network(existing)
        found["an existing network"] = live(existing, network=EXISTING), []
    with rig() as function:
        found["the function runner"] = (
            live(function, runner="function"),
            ["forFunctionRunner", "forFunctionBuckets"],
        )
    with rig(tools) as static:
        found["static keys"] = live(static, controller={"identity": "static"}), ["forStaticIdentity"]
    with rig() as production:
        parts = ["forLogRetention", "forEncryptionKey", "forCustomRoles", "forSealing"]
        found["the production keys"] = live_in_production(production), parts
    return found


def roles_for(recording, parts):
    given_to_itself = [role for role, member in recording.bound if OWNER in member and role != "roles/owner"]
    extra = [role for part in (*parts, "forRecordCopies") for role in recording.published[part]["roles"]]
    return [*recording.published["roles"], *extra, *given_to_itself]


def test_the_published_roles_hold_what_every_recorded_call_needs(lives, google):
    for name, (recording, part) in lives.items():
        print(name, len(recording.methods), "calls of", len(set(recording.methods)), "methods")
        assert (name, google.lacking(recording.needed(google), roles_for(recording, part))) == (name, [])
    # The runner's own calls do not depend on the identity, and only that life has a Kubernetes.
    static, _ = lives["static keys"]
    assert "container.pods.getLogs" in static.in_kubernetes
    assert google.lacking(static.in_kubernetes, onboarding.ROLES) == []


def test_the_published_roles_can_list_and_delete_all_that_a_sweep_may_meet(google):
    assert google.lacking(_sweeping(google), onboarding.ROLES) == []


def _sweeping(google):
    needed = set()
    for kind in (*sweep._SCOPED, *sweep._GLOBAL, "disks"):
        calls = [("DELETE", f"{scope}/{kind}/a") for scope in ("global", "regions/a", "zones/a")]
        for verb, path in (*calls, ("GET", f"aggregated/{kind}")):
            # Not every kind exists in every scope.
            with suppress(Refusal):
                address = f"compute.googleapis.com/compute/v1/projects/a/{path}"
                needed |= google.permissions(google_discovery._method(verb, address)[1]["id"])
    assert len(needed) > 25
    return needed


def test_a_call_is_denied_when_a_role_is_taken_away(lives, google):
    missed = set()
    for recording, part in lives.values():
        roles, needed = roles_for(recording, part), recording.needed(google) | _sweeping(google)
        assert google.lacking(needed, roles) == []
        missed |= {role for role in roles if google.lacking(needed, set(roles) - {role})}
    published = {role for recording, part in lives.values() for role in roles_for(recording, part)}
    # The functions' admin holds the same rights today, and Google changes what its roles hold.
    # Security Reviewer reads custom roles too, and only a cluster with a key asks for that.
    # The secrets' admin reads them too, but only the copies, and conditions are not judged here.
    assert published - missed <= {
        "roles/run.admin",
        "roles/iam.roleViewer",
        "roles/secretmanager.secretAccessor",
    }


def test_each_role_holds_the_permissions_by_which_the_plan_knows_it(google):
    optional = onboarding.STATIC_KEY_ROLES | onboarding.FUNCTION_ROLES | onboarding.LOG_ROLES
    for role, signs in [*(onboarding.ROLES | optional).items(), *onboarding.FIREWALL_ROLES.items()]:
        assert (role, google.lacking(signs, [role])) == (role, [])


def test_the_permission_that_is_passed_over_is_in_no_role(google):
    assert google.lacking([ONLY_A_NAME], ["roles/owner", "roles/cloudfunctions.admin"]) == [ONLY_A_NAME]


def test_each_role_that_slipway_gives_out_exists(lives, google):
    given = {role for recording, _ in lives.values() for role, _ in recording.bound} - {"roles/owner"}
    assert "roles/container.defaultNodeServiceAccount" in given
    assert all(google.role(role) for role in given if role.startswith("roles/"))


def test_the_role_for_a_host_project_reads_all_that_slipway_does_there(google):
    lists = [f"compute.{kind}.list" for kind in ("networks", "subnetworks", "routers", "routes", "firewalls")]
    assert google.lacking(lists, [shared_vpc.READER]) == []
