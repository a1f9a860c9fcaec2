"""Lives that between them use every function and every route, in an account that is connected by role."""

import json
import re
from contextlib import contextmanager
from unittest.mock import patch

import pyrage

from slipway.clouds.aws.secrets import EXPORT_TAG
from slipway.clouds.aws.site import OWNER_TAG, RESOURCE_TAG, tag_list
from slipway.models.job import Step
from slipway.store.jobs import LiveCluster
from slipway.upkeep import retention
from slipway_functions.api import openapi
from slipway_functions.api.app import app
from slipway_sandbox.placeholders import placeholders
from tests.catalog.helpers import example
from tests.iam.questions import PROVISIONER
from tests.support.clouds import aws
from tests.support.issuers import GITHUB, REPOSITORY_ID, LocalIssuer
from tests.support.lives import FIRST, SECOND
from tests.support.rig import at
from tests.support.workloads import deploy_workloads

ROUTES = [
    (method.upper(), path) for path, methods in openapi.document(app)["paths"].items() for method in methods
]
FILE = {"name": "demo", "account": "customer", "region": aws.REGION}
SPACE = "/spaces/demo"
_BACKUP = {
    "summary": "Copies volumes to a bucket",
    "namespace": "backup",
    "serviceAccount": "backup",
    "permissions": [{"Action": ["s3:PutObject"], "Resource": "arn:aws:s3:::backups/*"}],
}


def connect(stack):
    """Returns what `slipway accounts policy` prints."""
    details = stack.rig.sandbox.details
    where = {"endpointUrl": details.url, "chartMirror": details.chart_repository}
    stack.api("POST", "/cloud-accounts", {"name": "customer", "roleArn": PROVISIONER} | where)
    published = stack.api("GET", "/cloud-accounts/customer/policy")
    stack.rig.client("iam").create_role(
        RoleName="Provisioner", AssumeRolePolicyDocument=json.dumps(published["trust"])
    )
    stack.rig.clock.advance(60)
    assert stack.api("POST", "/cloud-accounts/customer/check")["ok"]
    return published


def _ends(stack, status, method, path, body=None, **options):
    stack.api(method, path, body, **options)
    job = stack.settle()
    assert (job.status, job.error) == (status, None), job.error
    return job


def _answered(stack, path, body=None):
    accepted = stack.api("POST", path, body)
    stack.settle()
    return stack.api("GET", f"{path}/{accepted['id']}")["result"]


def with_kubernetes(stack):
    first = FILE | FIRST | {"controller": {"identity": "static"}, "breakGlass": [PROVISIONER]}
    stack.api("POST", "/provisioning-jobs/plan", first)
    stack.api("POST", "/provisioning-jobs/estimate", first)
    job = _ends(stack, "succeeded", "POST", "/provisioning-jobs", first, headers={"Idempotency-Key": "once"})
    _people_and_keys(stack)
    second = first | SECOND | {"breakGlass": []}
    stack.api("POST", "/provisioning-jobs/plan", second)
    assert _answered(stack, "/plans", second)["exists"]
    _ends(stack, "succeeded", "PUT", f"{SPACE}?prune=true", second)
    _components(stack)
    _ends(stack, "succeeded", "POST", f"{SPACE}/repair")
    _read_everything(stack, job)
    _a_recovery(stack)
    _a_boundary_and_a_scheduled_patch(stack, second)
    _a_night(stack)
    deploy_workloads(stack.rig.kubectl)
    _ends(stack, "succeeded", "POST", f"{SPACE}/sleep")
    _ends(stack, "deleted", "DELETE", f"/provisioning-jobs/{job.id}")
    assert stack.rig.census() == {"AWS::IAM::Role": 1}
    _registration(stack)


def _a_boundary_and_a_scheduled_patch(stack, file):
    rig, now = stack.rig, stack.rig.clock()
    stack.api("PATCH", "/cloud-accounts/customer", {"permissionsBoundary": aws.boundary_policy(rig)})
    window = f"Daily {now:%H}:00-{(now.hour + 6) % 24:02}:00"
    _ends(stack, "succeeded", "PUT", SPACE, file | {"maintenance": {"window": window}})
    aws.publish_image(rig)
    rig.clock.advance(3700)
    stack.invoke("health", {})
    job = stack.settle()
    assert (job.operation, job.status) == ("patch", "succeeded"), job.error


def _a_night(stack):
    _ends(stack, "succeeded", "POST", f"{SPACE}/wake?for=30m")
    stack.rig.clock.advance(1900)
    stack.invoke("health", {})
    job = stack.settle()
    assert (job.operation, job.status) == ("sleep", "succeeded"), job.error
    stack.api("DELETE", f"{SPACE}/access/bob")
    _ends(stack, "succeeded", "POST", f"{SPACE}/wake")


def _people_and_keys(stack):
    for subject in ("bob", "eve"):
        stack.api("POST", f"{SPACE}/access", {"subject": subject, "role": "view"})
    stack.settle()
    assert _answered(stack, f"{SPACE}/who")
    stack.api("POST", f"{SPACE}/tokens")
    stack.api("POST", "/sessions")
    stack.api("DELETE", "/sessions/current")
    stack.api("DELETE", f"{SPACE}/access/bob")
    stack.api("DELETE", "/access/eve")
    for path in ("check", "drift", "rotate?revoke=true"):
        stack.api("POST", f"{SPACE}/{path}")
        stack.settle()
    asked = stack.api("GET", SPACE)["rotation"]
    assert asked["status"] == "succeeded", asked
    # As if it had been a while, so that the caretaker starts the next.
    stack.state.spaces.update("demo", lambda space: setattr(space.rotation, "status", "failed"))
    stack.invoke("health", {})
    stack.settle()
    assert stack.api("GET", SPACE)["rotation"]["status"] == "succeeded"


def _components(stack):
    stack.api("PUT", "/catalog/backup", _BACKUP)
    _ends(stack, "succeeded", "PUT", f"{SPACE}/components/backup", {})
    stack.api("PUT", "/catalog/backup", _BACKUP | {"version": "2.0.0"})
    _ends(stack, "succeeded", "POST", f"{SPACE}/components/backup/upgrade")
    _ends(stack, "succeeded", "DELETE", f"{SPACE}/components/backup")
    stack.api("DELETE", "/catalog/backup")


def _a_recovery(stack):
    stack.api("POST", f"{SPACE}/access", {"subject": "bob", "role": "view"})
    stack.settle()
    stack.api("POST", f"{SPACE}/check")
    stack.settle()
    stack.state.clusters.delete("demo")
    for path, query in (("orphans", ""), ("recoveries", "&cluster=demo")):
        asked = stack.api("POST", f"/cloud-accounts/customer/{path}?region={aws.REGION}{query}")
        stack.settle()
        answer = f"/cloud-accounts/customer/{path}/{asked['id']}"
        assert stack.api("GET", answer)["result"]
    _ends(stack, "succeeded", "POST", f"{answer}/job?confirm=demo&accept=true")


def _read_everything(stack, job):
    for path in (path for method, path in ROUTES if method == "GET"):
        name = "customer" if path.startswith("/cloud-accounts") else "demo"
        filled = re.sub(r"\{\w+\}", name, path.replace("{job_id}", job.id))
        stack.api("GET", f"{filled}?region={aws.REGION}", succeeds=False)


def _registration(stack):
    stack.api("POST", "/spaces", {"name": "outside", "kubernetesVersion": "1.35", "uid": "0"})
    job = stack.settle(until=lambda job: stack.state.errands.get(job.cluster_id))
    (errand,) = stack.api("GET", "/spaces/outside/errands")["items"]
    stack.api(
        "POST", "/spaces/outside/errands", {"handle": errand["handle"], "succeeded": False, "log": "no"}
    )
    assert stack.drive(job.id).status == "failed"
    _ends(stack, "succeeded", "POST", "/spaces/outside/release?force=true")


def without_kubernetes(stack):
    """With the cloud's real delays, and with what Kubernetes would have left for the sweep."""
    _administration(stack)
    _sign_on(stack)
    with _in_a_team_that_is_notified(stack):
        _interrupted_and_swept(stack)
    _in_production(stack)
    _by_events_in_an_existing_network(stack)
    _in_a_queue(stack)
    _a_season_later(stack)


def _administration(stack):
    key = {
        "accessKeyId": stack.rig.aws.keys.access_key_id,
        "secretAccessKey": stack.rig.aws.keys.secret_access_key,
    }
    keyed = {"name": "keyed", "accessKey": key, "endpointUrl": stack.rig.sandbox.details.url}
    # An add that was interrupted has left its secret.
    stack.state.vault.put("slipway/accounts/keyed", "{}")
    stack.api("POST", "/cloud-accounts", keyed)
    assert stack.api("POST", "/cloud-accounts/keyed/check")["ok"]
    assert _answered(stack, "/cloud-accounts/keyed/checks")["ok"]
    stack.api("PATCH", "/cloud-accounts/keyed", {"accessKey": key, "maxJobs": 2})
    stack.api("DELETE", "/cloud-accounts/keyed")
    stack.api("DELETE", f"/tokens/{stack.api('POST', '/tokens', {'subject': 'bob', 'role': 'viewer'})['id']}")
    code = stack.api("POST", "/sign-in-codes")["code"]
    stack.api("POST", "/console/sign-in", headers={"X-Sign-In-Code": code})
    stack.state.vault.put("slipway/prices/gcp-api-key", stack.rig.aws.keys.access_key_id)
    stack.api("POST", "/prices/refresh")
    stack.settle()

    file = example("prod", account="customer")
    for name in ("github-app", "ghcr"):
        stack.rig.client("secretsmanager", file["region"]).create_secret(
            Name=name, SecretString=placeholders()[name], Tags=tag_list({EXPORT_TAG: "true"})
        )
    stack.api("POST", "/gitops/export", file)
    recipient = pyrage.x25519.Identity.generate().to_public()
    assert stack.api("POST", f"/gitops/sealed-export?recipient={recipient}", file)["sealed"]


def _sign_on(stack):
    with LocalIssuer() as issuer:
        pins = {"platform": "github", "issuer": issuer.url, "audience": "https://slipway.test"}
        rule = {"claims": {"groups": "shop"}, "role": "viewer"}
        client = {"issuer": issuer.url, "clientId": "slipway", "clientSecret": "s", "url": pins["audience"]}
        # A deployed control plane calls no issuer on loopback.
        with patch("slipway.services.signon.issuers.Issuer._allowed", lambda _, url: url):
            stack.api(
                "POST", "/trusts", pins | {"name": "ci", "repositoryId": REPOSITORY_ID, "role": "viewer"}
            )
            minted = stack.api(
                "POST", "/tokens/exchange", {"idToken": issuer.sign(GITHUB | {"aud": pins["audience"]})}
            )
            stack.api("PUT", "/sso", client | {"rules": [rule]})
        stack.api("POST", "/sso/logout", headers={"Authorization": f"Bearer {minted['token']}"})
    stack.api("DELETE", "/sso/people/nobody", succeeds=False)
    stack.api("DELETE", "/sso")
    stack.api("DELETE", "/trusts/ci")


@contextmanager
def _in_a_team_that_is_notified(stack):
    stack.api("POST", "/teams", {"name": "shop"})
    stack.api("PUT", "/teams/shop", {"accounts": ["customer"]})
    stack.api("PUT", "/policy?team=shop", {"maxTtl": "2d"})
    for name in ("ops", "spare"):
        stack.api("POST", "/notifications", {"name": name, "url": "https://hooks.test/x", "team": "shop"})
    stack.api("DELETE", "/notifications/spare")
    with patch("slipway.webhooks.calls.post") as post:
        stack.api("POST", "/notifications/ops/test")
        yield
    assert post.call_count > 5
    stack.api("DELETE", "/policy?team=shop")
    stack.api("DELETE", "/teams/shop")


def _interrupted_and_swept(stack):
    rig, file = stack.rig, FILE | FIRST | {"ttl": "2d", "team": "shop"}
    stack.api("POST", "/provisioning-jobs", file)
    job = stack.settle(until=at(Step.CREATE_IAM))
    path = f"/provisioning-jobs/{job.id}"
    stack.invoke("recordFailure", {"jobId": job.id, "run": job.run, "error": {"Error": "States.Timeout"}})
    stack.api("POST", f"{path}/retry")
    stack.abandon()
    assert stack.invoke("health", {})["settled"] == [job.id]
    stack.api("POST", f"{path}/retry")
    stack.api("POST", f"{path}/cancel")
    assert stack.settle().status == "cancelled"
    _ends(stack, "succeeded", "POST", f"{path}/retry")
    _ends(stack, "succeeded", "PUT", SPACE, file | {"publicEndpoint": {"allowedCidrs": ["203.0.113.0/24"]}})
    pools = [{"name": "general", "max": 9, "labels": {"tier": "web"}}, {"name": "batch"}]
    _ends(stack, "succeeded", "PUT", SPACE, file | {"nodePools": pools})
    _a_rollout(stack)
    _ends(
        stack, "succeeded", "PUT", SPACE, file | {"nodePools": pools, "kubernetesVersion": "1.36", "tags": {}}
    )

    _leave_things_behind(rig, job)
    for _ in ("the warning", "the teardown"):
        rig.clock.advance(2 * 86400)
        stack.invoke("health", {})
        ended = stack.settle()
    others = {"AWS::IAM::Role": 1, "AWS::IAM::InstanceProfile": 1}
    assert (ended.status, ended.error, rig.census()) == ("deleted", None, others)


def _a_rollout(stack):
    file = {
        "name": "next",
        "target": {"kubernetesVersion": "1.36"},
        "waves": [{"approval": True}, {"soak": "1d"}],
    }
    plan = stack.api("POST", "/rollouts/plans", file)
    stack.settle()
    path = f"/rollouts/{stack.api('POST', '/rollouts', {'planId': plan['id'], 'allowUnknown': True})['id']}"
    for verb in ("pause", "approve", "resume"):
        stack.api("POST", f"{path}/{verb}")
    assert stack.settle().status == "succeeded"
    stack.invoke("health", {})
    stack.settle()
    stack.api("POST", f"{path}/members/demo/skip")
    assert stack.api("POST", f"{path}/cancel")["status"] == "cancelled"


def _in_production(stack):
    rig = stack.rig
    rig.aws.iam.demanded_boundary = boundary = aws.boundary_policy(rig)
    stack.api("PATCH", "/cloud-accounts/customer", {"permissionsBoundary": boundary})
    file = FILE | aws.production_keys(rig) | {"controller": {"allowedCidrs": ["127.0.0.1/32"]}}
    job = _ends(stack, "succeeded", "POST", "/provisioning-jobs", file | {"encryption": None})
    # A key whose policy leaves out the nodes has its grants looked at.
    stack.api(
        "POST", "/provisioning-jobs/plan", file | {"encryption": {"key": aws.owners_key(rig, [PROVISIONER])}}
    )
    _ends(stack, "succeeded", "PUT", SPACE, file)
    aws.publish_image(rig)
    _ends(stack, "succeeded", "POST", f"{SPACE}/patch")
    fewer = {
        "deletionProtection": False,
        "privateEndpoint": None,
        "controller": {"allowedCidrs": ["127.0.0.0/24"]},
        "network": file["network"] | {"nat": "single"},
    }
    _ends(stack, "succeeded", "PUT", SPACE, file | fewer)
    _ends(stack, "deleted", "DELETE", f"/provisioning-jobs/{job.id}?confirm=demo")


def _leave_things_behind(rig, job):
    aws.provision_node(rig)
    aws.leave_balancer_rules(rig)
    network, owned = aws.eks(rig).network, {"kubernetes.io/cluster/demo": "owned"}
    group = rig.aws.ec2.make_group(aws.REGION, network["vpcId"], "k8s-elb", owned)
    placing = {"Subnets": network["subnetIds"], "SecurityGroups": [group], "Tags": tag_list(owned)}
    listener = {"Protocol": "TCP", "LoadBalancerPort": 80, "InstancePort": 80}
    rig.client("elb").create_load_balancer(LoadBalancerName="a", Listeners=[listener], **placing)
    rig.client("elbv2").create_load_balancer(Name="b", **placing)
    rig.client("elbv2").create_target_group(
        Name="b", Protocol="TCP", Port=1, VpcId=network["vpcId"], Tags=tag_list(owned)
    )
    (pool, *_) = aws.eks(rig).node_groups.values()
    profile = {"InstanceProfileName": "eks-left-by-a-failed-pool"}
    rig.client("iam").create_instance_profile(**profile)
    rig.client("iam").add_role_to_instance_profile(RoleName=pool["nodeRole"].split("/")[-1], **profile)
    tags = tag_list({OWNER_TAG: job.cluster_id, RESOURCE_TAG: "a node's disk"})
    rig.client("ec2").create_volume(
        AvailabilityZone="us-east-1a", Size=20, TagSpecifications=[{"ResourceType": "volume", "Tags": tags}]
    )


def _by_events_in_an_existing_network(stack):
    def send(kind, detail):
        now = stack.rig.clock().isoformat()
        stack.invoke("events", {"id": f"{kind} {now}", "detail-type": kind, "time": now, "detail": detail})
        return stack.settle()

    assert send("Cluster Requested", {}) is None
    key = stack.rig.client("kms").create_key()["KeyMetadata"]["Arn"]
    stack.rig.client("ec2").modify_ebs_default_kms_key_id(KmsKeyId=key)
    assert (
        send("Cluster Requested", FILE | {"network": aws.existing_network(stack.rig)}).status == "succeeded"
    )
    assert send("Teardown Requested", {"name": "demo"}).status == "deleted"


def _in_a_queue(stack):
    """Each job fails validation, and so makes room for the next."""
    stack.api("PATCH", "/cloud-accounts/customer", {"maxJobs": 1})
    jobs = []
    for name in "abcd":
        stack.rig.clock.advance(1)
        file = FILE | {"name": name, "kubernetesVersion": "1.20"}
        jobs.append(stack.api("POST", "/provisioning-jobs", file, headers={"Idempotency-Key": name}))
    assert stack.api("POST", f"/provisioning-jobs/{jobs[3]['id']}/cancel")["status"] == "cancelled"
    stack.api("PATCH", "/cloud-accounts/customer", {"maxJobs": 1})
    stack.invoke("recordFailure", {"jobId": jobs[0]["id"], "run": 1, "error": {"Error": "States.Timeout"}})
    stack.invoke("health", {})
    stack.settle()
    assert [stack.state.jobs.get(job["id"]).status for job in jobs] == ["failed"] * 3 + ["cancelled"]


def _a_season_later(stack):
    stack.state.jobs.live.put("gone", LiveCluster())
    stack.rig.clock.advance(91 * 86400)
    with patch.object(retention, "PAGE", 5):
        stack.invoke("retention", {})
        stack.settle()
    left = [stack.state.jobs, stack.state.clusters, stack.state.jobs.live]
    assert [list(records.names()) for records in left] == [[], [], []]
