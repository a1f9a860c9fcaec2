"""Whatever keeps a Kustomization from becoming ready. The real kustomize judges what builds."""

import subprocess

import pytest

from slipway.gitops.check import check_tree, patches
from tests.support.fluxtrees import (
    external_secret,
    flux,
    found,
    kustomization,
    obj,
    patch,
    release,
    secret,
    write,
)

ENTRY = {"clusters/prod/apps.yaml": flux("apps", "apps")}
TOP = "apps/kustomization.yaml"


def settings(name="a", **metadata):
    return obj("v1", "ConfigMap", name, metadata, data={"key": "value"})


def operation(verb, path):
    return patch([{"op": verb, "path": path, "value": "x"}], kind="ConfigMap")


FILES = {
    "apps/a.yaml": settings(),
    "apps/twin.yaml": settings(),
    "apps/elsewhere.yaml": settings(namespace="other"),
    "apps/values.yaml": {"replicas": 2},
    "apps/nameless.yaml": {"apiVersion": "v1", "kind": "ConfigMap"},
    "apps/bare/b.yaml": settings("b"),
    "apps/base/kustomization.yaml": kustomization("b.yaml"),
    "apps/base/b.yaml": settings("b"),
    "apps/renamed/kustomization.yaml": kustomization("../base", namePrefix="x-"),
    "apps/part/kustomization.yaml": {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component"}
    | {"commonAnnotations": {"a": "b"}},
}


@pytest.mark.parametrize(
    ("top", "rule"),
    [
        (kustomization("a.yaml", "elsewhere.yaml", "base", "renamed", components=["part"]), None),
        (kustomization("a.yaml", "twin.yaml"), "duplicate-object"),
        (kustomization("a.yaml", "a.yaml"), "duplicate-object"),
        (kustomization("values.yaml"), "unbuildable"),
        (kustomization("nameless.yaml"), "unbuildable"),
        (kustomization("bare"), "unbuildable"),
        (kustomization("part"), "unbuildable"),
        (kustomization("a.yaml", components=["base"]), "unbuildable"),
        (kustomization("a.yaml", patch=[]), "unbuildable"),
        (kustomization("a.yaml", patches=[patch(settings("absent"))]), "unbuildable"),
        (kustomization("a.yaml", patches=[patch(settings(), name="absent")]), None),
        (kustomization("renamed", patches=[patch(settings("b"))]), None),
        (kustomization("a.yaml", patches=[operation("add", "/data/new")]), None),
        (kustomization("a.yaml", patches=[operation("add", "/spec/new")]), "unbuildable"),
        (kustomization("a.yaml", patches=[operation("remove", "/data/absent")]), "unbuildable"),
        (kustomization("a.yaml", patches=[operation("replace", "/data/absent")]), None),
    ],
)
def test_a_build_fails_just_where_kustomizes_does(tmp_path, tools, top, rule):
    errors = {
        name for name, severity, _ in found(tmp_path, ENTRY | FILES | {TOP: top}) if severity == "error"
    }
    built = subprocess.run(
        [tools / "kubectl", "kustomize", tmp_path / "apps"], capture_output=True, text=True
    )
    assert (errors, built.returncode != 0) == ({rule} - {None}, bool(rule)), built.stderr


@pytest.mark.parametrize(
    ("ignoring", "top", "errors"),
    [
        (False, kustomization("a.yaml"), ["missing-path"]),
        (True, kustomization("a.yaml"), []),
        (True, kustomization("a.yaml", "reader.yaml"), []),
        (True, kustomization("a.yaml", "twin.yaml"), ["duplicate-object"]),
        (True, kustomization("a.yaml", components=["gone"]), ["missing-path"]),
    ],
)
def test_flux_forgives_only_its_own_missing_components(tmp_path, ignoring, top, errors):
    entry = flux("apps", "apps", components=["part", "absent"], ignoreMissingComponents=ignoring)
    reader = {"apps/reader.yaml": external_secret("in-the-absent-component")}
    findings = found(tmp_path, FILES | reader | {"clusters/prod/apps.yaml": entry, TOP: top})
    assert {name for name, severity, _ in findings if severity == "error"} == set(errors)


def source(name, **metadata):
    return obj("source.toolkit.fluxcd.io/v1", "HelmRepository", name, metadata)


def chart(name="web", version="1.0.0", **spec):
    from_ours = {"chart": name, "version": version, "sourceRef": {"kind": "HelmRepository", "name": "ours"}}
    return [source("ours"), release(name) | {"spec": {"chart": {"spec": from_ours}, **spec}}]


def store(version):
    return obj(f"external-secrets.io/{version}", "ClusterSecretStore", "vault")


@pytest.mark.parametrize(
    ("planted", "expected", "words"),
    [
        (chart(), None, ""),
        ([settings(), settings()], ("duplicate-object", "error"), "ConfigMap a twice"),
        (flux("one", "apps/new.yaml"), ("unbuildable", "error"), "spec.path must be a folder"),
        (settings(namespace=None), ("missing-namespace", "error"), "sets no targetNamespace"),
        (obj("v1", "Namespace", "a", {"namespace": None}), None, ""),
        (chart(dependsOn=[{"name": "db"}]), ("missing-dependency", "error"), "waits for HelmRelease db"),
        (chart(dependsOn=[{"name": "db"}], suspend=True), None, ""),
        (chart(dependsOn=[{"name": "web"}]), ("dependency-cycle", "error"), "waits for itself"),
        (
            [source("ours", namespace="b"), chart()[1]],
            ("missing-source", "warning"),
            "in namespace flux-system",
        ),
        (
            [*chart("external-secrets", "0.13.0"), store("v1beta1")],
            ("retired-api-version", "warning"),
            "which the pinned external-secrets 0.13 still serves",
        ),
        (
            [*chart("external-secrets", ">=0.13.0"), store("v1beta1")],
            ("retired-api-version", "error"),
            "Use v1",
        ),
        (
            [*chart("external-secrets", "0.17.x"), store("v1beta1")],
            ("retired-api-version", "error"),
            "Use v1",
        ),
        ([*chart("external-secrets", "0.13.0"), store("v1")], ("unserved-api-version", "error"), "needs"),
        (
            secret(data={"SIDECAR_IMAGE": "YWJj", "AZURE_TENANT_ID": "YWJj", "USE_IDENTITY": "dHJ1ZQ=="}),
            None,
            "",
        ),
    ],
)
def test_what_flux_would_wait_for_or_refuse(tmp_path, planted, expected, words):
    findings = check_tree(write(tmp_path, ENTRY | {"apps/new.yaml": planted}))
    assert [(each.rule, each.severity) for each in findings] == [expected] * bool(expected)
    assert all(words in each.message for each in findings)


def test_what_another_repository_may_bring_is_not_missed(tmp_path):
    top = kustomization("https://example.com/base", "a.yaml", patches=[patch(settings("theirs"))])
    assert found(tmp_path, ENTRY | {TOP: top, "apps/a.yaml": chart(dependsOn=[{"name": "db"}])}) == []


def test_a_patch_looks_only_at_the_object_that_it_names(tmp_path, monkeypatch):
    looks, named = [], patches._is_named_by
    monkeypatch.setattr(patches, "_is_named_by", lambda *pair: looks.append(1) or named(*pair))
    objects = [settings(f"n{number}") for number in range(200)]
    top = kustomization("all.yaml", patches=list(map(patch, objects)))
    assert found(tmp_path, ENTRY | {TOP: top, "apps/all.yaml": objects}) == []
    assert 200 <= len(looks) <= 400
