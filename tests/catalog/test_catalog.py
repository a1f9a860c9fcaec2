import json
import re

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from slipway.catalog.entries import CLOUDS, load_catalog
from slipway.catalog.objects import file_variables
from slipway.catalog.render import merged, render
from slipway.catalog.secrets import secrets_of, stores_of
from slipway.catalog.selection import select_components
from slipway.errors import SlipwayError
from slipway.models.cluster import CONTROLLER_RELEASES
from slipway.models.images import qualified
from slipway.platform.components.secrets import lacking
from slipway.platform.target import CONTROLLER_PORT
from slipway_controller import VERSION
from slipway_controller.gate import RENEW_SECONDS
from slipway_embedded.tools import PACKAGES
from tests.catalog.helpers import GITOPS, check_custom_resources, example, real_schemas
from tests.support.cli import ROOT
from tests.support.rig import spec

LATE = {
    "cluster": {"id": "1", "kubernetesVersion": "1.36"},
    "controller": {"port": CONTROLLER_PORT},
    "identity": {"serviceAccount": "pods", "annotations": {"a": "b"}, "labels": {"c": "d"}},
    "cloud": {"tags": {"a": "b"}}
    | dict.fromkeys(["vpcId", "publicSubnets", "balancerGroup", "balancerCidr"], "x")
    | dict.fromkeys(["projectId", "tenantId", "subscriptionId", "compartmentId"], "x"),
}
STORES = {
    "aws": example("staging")["components"]["external-secrets"],
    "gcp": {"stores": {"team": {"secretPrefixes": ["team-"], "namespaces": ["team"]}}},
    "azure": {"stores": {"azure-key-vault": {"vault": "acme", "resourceGroup": "shared"}}},
    "oci": {
        "stores": {
            "oci-vault": {"vault": "ocid1.vault.oc1.iad.abc"},
            "team": {"vault": "ocid1.vault.oc1.iad.def", "secretPrefixes": ["team-"]},
        }
    },
    "registered": {"defaultStore": "vault"},
}
# Maps whose keys are the user's to choose, though the chart's defaults fill some in.
OPEN_MAPS = ("ports", "extraArgs", "service.spec", "resources")


def everything(cloud, **keys):
    components = {name: {} for name, entry in load_catalog().items() if cloud in entry.offered}
    components["external-secrets"] = STORES[cloud]
    components |= {"external-dns": {"resourceGroup": "dns"}} if cloud == "azure" else {}
    components["cert-manager"] = {"email": "ops@example.com", "zones": ["example.com"]}
    components |= example("staging")["components"] if cloud == "aws" else {}
    file = spec(components=components, **keys)
    return file, select_components(file, cloud)


def filled(data, file, component):
    return render(data, merged(file_variables(file, component), LATE))


def component(name, cloud="aws", **keys):
    file = spec(**keys)
    return file, next(each for each in select_components(file, cloud) if each.name == name)


@pytest.mark.parametrize(
    ("version", "settings", "tag", "notes"),
    [("1.36", {}, "v1.36.0", 0), ("1.38", {}, "v1.37.0", 1), ("1.38", {"imageTag": "v1.38.1"}, "v1.38.1", 0)],
)
def test_the_autoscalers_tag_is_one_that_has_been_published(version, settings, tag, notes):
    file, autoscaler = component("cluster-autoscaler", components={"cluster-autoscaler": settings})
    variables = merged(file_variables(file, autoscaler), {"cluster": {"kubernetesVersion": version}})
    assert render(autoscaler.values, variables)["image"]["tag"] == tag
    assert len(render(autoscaler.notes, variables)) == notes
    known = render(autoscaler.values, file_variables(file, autoscaler), partial=True)
    assert known.get("image", {}).get("tag") == settings.get("imageTag")


@pytest.mark.parametrize("cloud", CLOUDS)
def test_traefik_serves_on_until_its_load_balancer_and_its_clients_have_left(cloud):
    file, traefik = component("traefik", cloud)
    pods = filled(traefik.values, file, traefik)["deployment"]
    pause = pods["lifecycle"]["preStop"]["sleep"]["seconds"]
    assert 30 + RENEW_SECONDS <= pause <= pods.get("terminationGracePeriodSeconds", 60) - 15
    assert bool(traefik.namespace_labels) == (cloud == "aws")


@pytest.mark.parametrize(
    ("keys", "given", "image"),
    [
        ({}, {}, "docker.io/cloudflare/cloudflared:2026.1.1"),
        ({}, {"image": "tunnel:1"}, "docker.io/library/tunnel:1"),
        ({}, {"image": "registry:5000/tunnel"}, "registry:5000/tunnel"),
        ({"imageMirror": "m.example.com/all"}, {}, "m.example.com/all/cloudflare/cloudflared:2026.1.1"),
    ],
)
def test_an_image_always_names_its_registry(keys, given, image):
    file, tunnel = component("cloudflared", components={"cloudflared": given}, **keys)
    (daemons,) = filled(tunnel.manifests, file, tunnel)
    assert daemons["spec"]["template"]["spec"]["containers"][0]["image"] == image


def images_in(values):
    for key, value in values.items():
        if key == "image" and value and isinstance(value, str):
            yield value
        elif key == "image" and isinstance(value, dict) and value.get("repository"):
            yield "/".join(filter(None, [value.get("registry"), value["repository"]]))
        # Traefik's images for the clouds' marketplaces are off.
        elif isinstance(value, dict) and key != "images":
            yield from images_in(value)


def test_the_real_charts_name_their_registries(reference_data):
    files = reference_data.glob("charts/*/values.json")
    images = {image for file in files for image in images_in(json.loads(file.read_text()))}
    assert (len(images) > 10, {image for image in images if qualified(image) != image}) == (True, set())


def test_the_management_path_installs_in_order():
    path = [component.name for component in select_components(spec(), "aws") if component.management_path]
    assert path == ["aws-load-balancer-controller", "traefik", "zop-system"]


def test_a_component_brings_what_it_needs_and_gitops_brings_flux():
    def added(**keys):
        usual = {c.name for c in select_components(spec(), "aws")}
        return [c.name for c in select_components(spec(**keys), "aws") if c.name not in usual]

    assert added(components={"cloudflared": {}}) == ["external-secrets", "cloudflared"]
    assert set(added(gitops=GITOPS)) == {"external-secrets", "flux", "github-app"}
    assert "github-app" not in added(gitops=GITOPS, components={"github-app": False})


@pytest.mark.parametrize(
    ("cloud", "settings", "provider", "arguments"),
    [
        ("gcp", {}, "google", {"google-project": "x"}),
        ("azure", {"resourceGroup": "dns"}, "azure", None),
        ("azure", {"resourceGroup": "dns", "zoneType": "private"}, "azure-private-dns", None),
        ("oci", {}, "oci", {"oci-zone-scope": ""}),
        ("oci", {"zoneType": "public"}, "oci", {"oci-zone-scope": "GLOBAL"}),
    ],
)
def test_external_dns_writes_to_each_clouds_own_dns(cloud, settings, provider, arguments):
    file, dns = component("external-dns", cloud, components={"external-dns": settings})
    values = filled(dns.values, file, dns)
    assert (values["provider"], values.get("extraArgs")) == ({"name": provider}, arguments)
    for text in values.get("secretConfiguration", {}).get("data", {}).values():
        assert "useWorkloadIdentity" in str(json.loads(text))
    assert filled(dns.permissions, file, dns)


def store(**settings):
    return {"cloudflared": {}, "external-secrets": {"stores": {"aws-secrets-manager": settings}}}


@pytest.mark.parametrize(
    ("components", "words"),
    [
        ({"traefik": False}, "cannot manage the cluster without it"),
        ({"metric-server": False}, "Did you mean metrics-server?"),
        ({"metrics-server": {"replica": 2}}, "replica: unknown setting; the nearest valid one is replicas"),
        ({"minio-operator": {"replicas": "two"}}, "replicas: must be a whole number"),
        ({"minio-operator": {"replicas": 0}}, "must be at least 1"),
        ({"minio-operator": {"resources": {"requests": {"memory": "1Gi"}}}}, "above its limit, 256Mi"),
        ({"external-dns": {"domains": ["a.com", "b com"]}}, "domains[1]: must look like prod.example.com"),
        ({"external-dns": {"zoneType": "both"}}, "must be one of public, private"),
        ({"external-dns": {"roleName": "a", "existingRoleArn": "b"}}, "not both"),
        ({"external-dns": {"roleName": "a"}, "external-secrets": {"roleName": "A"}}, "has that name too"),
        ({"cloudflared": {}, "external-secrets": False}, "because cloudflared needs it"),
        ({"cloudflared": {"token": {"secretRef": {"key": "slipway/accounts/x"}}}}, "Slipway's own secrets"),
        ({"cloudflared": {"token": {"secretRef": {"key": "a", "store": "b"}}}}, "reads from b, which is not"),
        (store(namespaces=["shop"]), "leave out core"),
        (store(secretPrefixes=["shop/"]), "leave out cloudflare"),
        (store(secretPrefixes=[]), "an empty list would mean no limit"),
        (store(namespaces=[]), "an empty list would mean no limit"),
        (store(secretPrefixes=["*"]), "must look like routers/"),
    ],
)
def test_refusals(components, words):
    with pytest.raises(SlipwayError) as refusal:
        select_components(spec(components=components), "aws")
    assert words in refusal.value.message + refusal.value.hint


def test_refusals_that_depend_on_the_rest_of_the_file():
    with pytest.raises(SlipwayError, match="no effect without it"):
        select_components(spec(components={"cluster-autoscaler": False}, spot=True), "aws")
    with pytest.raises(SlipwayError, match="not offered on azure, only on aws"):
        select_components(spec(components={"cluster-autoscaler": {}}), "azure")


def test_a_secret_given_as_a_value_is_refused_and_not_repeated():
    components = {"cloudflared": {"token": "hunter2", "image": "hunter2 x"}}
    with pytest.raises(SlipwayError) as refusal:
        select_components(spec(components=components), "aws")
    assert "never a value" in refusal.value.message and "image: must" in refusal.value.message
    assert "hunter2" not in refusal.value.message


def test_one_figure_is_overridden_and_the_others_stay():
    file = spec(components={"minio-operator": {"replicas": "3", "resources": {"limits": {"memory": "1Gi"}}}})
    minio = next(c for c in select_components(file, "aws") if c.name == "minio-operator")
    resources = {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "1Gi"}}
    assert filled(minio.values, file, minio) == {"operator": {"replicaCount": 3, "resources": resources}}


anything = st.recursive(
    st.none() | st.text(max_size=8) | st.sampled_from(["1", "true", "100m", "a.com"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["secretRef", "key", "limits", "cpu", "region", "x"]), inner, max_size=2
        )
    ),
    max_leaves=5,
)
PLACES = [(e.name, name) for e in load_catalog().values() for name in e.on("aws").all_settings.properties]


@given(st.sampled_from(PLACES), anything)
def test_any_setting_is_refused_clearly_or_renders(place, value):
    file = spec(components={place[0]: {place[1]: value}})
    try:
        components = select_components(file, "aws")
    except SlipwayError as error:
        assert error.message.startswith(f"components.{place[0]}")
        return
    component = next(c for c in components if c.name == place[0])
    assert all(m["metadata"]["name"] for m in filled(component.manifests, file, component))
    assert all(secret.external_secret()["spec"]["data"] for secret in secrets_of(component, components))


def test_what_is_filled_in_keeps_its_type_and_is_not_read_again():
    variables = {"a": {"text": "${a.number}", "number": 7, "map": {"$if": False}}}
    data = {"k-${a.number}": ["${a.number}", "<${a.text}>", "$${a.text}", "${HOME}", "${a.map}"]}
    assert render(data, variables) == {"k-7": [7, "<${a.number}>", "${a.text}", "${HOME}", {"$if": False}]}


def test_what_is_unset_is_left_out_and_what_is_misspelt_is_named():
    variables = {"a": {"unset": None, "list": [1, 2]}}
    each = {"$each": {"n": "${a.list}"}, "$value": "${n.value}"}
    data = {"gone": {"x": "-${a.unset}"}, "list": [each, {"$if": "${a.unset}", "y": 1}], "empty": {}}
    assert render(data, variables) == {"list": [1, 2], "empty": {}}
    with pytest.raises(SlipwayError, match=r"a\.lisp"):
        render("${a.lisp}", variables)
    assert render({"list": [1, "${b.late}"], "x": 1}, variables, partial=True) == {"x": 1}


def unknown_keys(values, defaults, path=""):
    if not (isinstance(values, dict) and isinstance(defaults, dict) and defaults) or path.endswith(OPEN_MAPS):
        return []
    missing = [f"{path}.{key}" for key in values if key not in defaults]
    return missing + [
        found for key in values for found in unknown_keys(values[key], defaults.get(key), f"{path}.{key}")
    ]


@pytest.mark.parametrize("cloud", CLOUDS)
def test_values_and_objects_fit_the_real_charts(cloud, reference_data):
    file, components = everything(cloud, imageMirror="mirror.example.com/all")
    charted = [c for c in components if c.chart and c.chart.repository]
    # MinIO's licence keeps its chart out of the reference data.
    for component in (c for c in charted if c.name != "minio-operator"):
        folder, values = (
            reference_data / "charts" / component.chart.name,
            filled(component.values, file, component),
        )
        defaults = json.loads((folder / "values.json").read_text())
        assert unknown_keys(values, defaults) == [], component.name
        if (schema := folder / "values.schema.json").exists():
            schema = json.loads(schema.read_text())
            jsonschema.validators.validator_for(schema)(schema).validate(merged(defaults, values))
    objects = [each for c in components for each in filled(c.manifests, file, c)]
    objects += [secret.external_secret() for c in components for secret in secrets_of(c, components)]
    # Cilium comes with AKS, so no chart has its schemas.
    objects = [each for each in objects if not each["apiVersion"].startswith("cilium.io/")]
    stores = set() if cloud == "registered" else {"ClusterSecretStore"}
    checked = check_custom_resources(objects, real_schemas(reference_data))
    assert checked == {"ExternalSecret", "ClusterIssuer"} | stores


@pytest.mark.parametrize(
    ("cloud", "command"),
    [
        ("aws", "create-secret --region us-east-1 --name cloudflare"),
        ("gcp", "gcloud secrets create cloudflare --project p"),
        ("azure", "--vault-name acme --name cloudflare"),
        ("oci", "--compartment-id c --vault-id ocid1.vault.oc1.iad.abc"),
    ],
)
def test_each_cloud_has_a_command_for_a_missing_secret(cloud, command):
    _, components = everything(cloud)
    [wanted] = secrets_of(next(c for c in components if c.name == "cloudflared"), components)
    places = {"projectId": "p", "compartmentId": "c"} | stores_of(components)[wanted.store]
    assert command in lacking(cloud, places, wanted, "cloudflare", exists=False).hint
    assert (
        "lacks a property (cloudflared-token)"
        in lacking(cloud, places, wanted, "cloudflare", exists=True).message
    )


def test_the_image_mirror_reaches_every_upstream_image():
    file, components = everything("aws", imageMirror="mirror.example.com/all")
    running = [c for c in components if c.name == "cloudflared" or (c.chart and c.chart.repository)]
    texts = {c.name: json.dumps(filled([c.values, *c.manifests], file, c)) for c in running}
    assert [name for name, text in texts.items() if "mirror.example.com/all" not in text] == []


def test_the_settings_schema_takes_the_examples_and_refuses_a_misspelling():
    for name, settings in example("staging")["components"].items():
        schema = load_catalog()[name].on("aws").all_settings.json_schema()
        validator = jsonschema.Draft202012Validator(schema)
        validator.check_schema(schema)
        assert validator.is_valid(settings) and not validator.is_valid(settings | {"nope": 1})


def test_versions_that_stand_in_two_places_agree():
    chart_folder = ROOT / "infra/slipway_controller/chart"
    chart = yaml.safe_load((chart_folder / "Chart.yaml").read_text())
    assert (
        chart["appVersion"]
        == f"v{load_catalog()['zop-system'].chart.version}"
        == VERSION
        == next(iter(CONTROLLER_RELEASES))
    )
    wheels = {line.split()[0] for line in (chart_folder / "requirements.txt").read_text().splitlines()}
    in_azure = (ROOT / "shared/slipway/clouds/azure/function/requirements.txt").read_text().split()
    assert {*wheels, *in_azure} <= set((ROOT / "constraints.txt").read_text().split())
    image = yaml.safe_load((chart_folder / "values.yaml").read_text())["pythonImage"]
    assert f"FROM {image}\n" in (chart_folder.parent / "Dockerfile").read_text()
    runner_pins = set(
        re.findall(r"v(\d+\.\d+\.\d+)", (ROOT / "shared/slipway/clouds/common/tools.sh").read_text())
    )
    assert runner_pins == {
        package.split("=")[1] for package in PACKAGES if "helm" in package or "client" in package
    }
