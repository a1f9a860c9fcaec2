"""Follows Flux Kustomizations from a cluster's own folder to everything that the cluster gets."""

import re
from collections import defaultdict
from dataclasses import dataclass

from slipway.gitops.check.kustomize import Builder
from slipway.gitops.check.manifest import Manifest
from slipway.gitops.check.sources import Sources, is_generated
from slipway.gitops.check.substitution import config_maps_needed, substitute
from slipway.gitops.check.values import has_placeholder, items, leaves, text

MAX_KUSTOMIZATIONS = 10_000


@dataclass
class Applied:
    # None at a cluster's own folder, when what applies that folder is not in the tree.
    by: Manifest | None
    manifests: list[Manifest]


class Cluster:
    def __init__(self, name: str, entries: list[str], sources: Sources) -> None:
        self.name = name
        self.entries = entries
        self.builder = Builder(sources.tree)
        self.applied: list[Applied] = []
        self.by_kind: dict[str, list[Manifest]] = defaultdict(list)
        self.config_maps: dict[str, Manifest] = {}
        # Folders under which a templated path may lead anywhere.
        self.maybe_reached: set[str] = set()
        self._sources = sources
        self._pending: list[Manifest] = []
        self._seen: set[tuple[str, str, str]] = set()
        for entry in entries:
            self._enter(entry)
        while self._pending and len(self.applied) < MAX_KUSTOMIZATIONS:
            self._follow(self._take())
        self.builder.complete &= not self._pending
        self.manifests = [manifest for applied in self.applied for manifest in applied.manifests]

    def _enter(self, folder: str) -> None:
        self.builder.begin()
        manifests = self.builder.build(folder)
        # The built copy comes first, since the folder may patch the Kustomization that applies it.
        candidates = [m for m in manifests if m.is_flux_kustomization] + self._sources.kustomizations
        if root := next((each for each in candidates if self._sources.folder(each) == folder), None):
            self.builder.files.add(root.path)
            self.config_maps |= {m.name: m for m in manifests if m.kind == "ConfigMap"}
            self._queue(root)
        else:
            self._record(None, manifests)

    def _take(self) -> Manifest:
        """Those that wait for variables or an artifact go last, since another may bring them."""

        def is_ready(each: Manifest) -> bool:
            return config_maps_needed(each) <= self.config_maps.keys() and not is_generated(each)

        return self._pending.pop(next((n for n, each in enumerate(self._pending) if is_ready(each)), 0))

    def _queue(self, kustomization: Manifest) -> None:
        key = (kustomization.namespace, kustomization.name, text(kustomization.spec, "path"))
        if key not in self._seen:
            self._seen.add(key)
            self._pending.append(kustomization)

    def _follow(self, kustomization: Manifest) -> None:
        self.builder.paths_are_exact = not is_generated(kustomization)
        for folder in self._folders(kustomization):
            spec = kustomization.spec
            self.builder.begin()
            if text(spec, "ignoreMissingComponents") == "true":
                spec = spec | {"components": self.builder.components_here(folder, spec)}
            manifests = self.builder.transform(self.builder.build(folder), folder, kustomization.path, spec)
            self._record(kustomization, substitute(manifests, kustomization, self.config_maps))

    def _folders(self, kustomization: Manifest) -> list[str]:
        path = text(kustomization.spec, "path")
        if has_placeholder(path):
            self._may_reach(path, kustomization)
        elif is_generated(kustomization):
            if found := list(
                self._sources.generated_folders(kustomization, self.by_kind["ArtifactGenerator"])
            ):
                return found
        elif folder := self._sources.folder(kustomization):
            return [folder]
        elif self._sources.names_a_file(kustomization):
            message = f"{kustomization} names the file {path}, and spec.path must be a folder."
            self.builder.refuse("unbuildable", kustomization.path, message, certain=kustomization.exact)
        elif self._sources.is_own(kustomization) and path.strip("./"):
            certain = kustomization.exact and self._sources.is_surely_missing(kustomization)
            self.builder.missing(kustomization.path, path, certain=certain)
        self.builder.complete = False
        return []

    def _may_reach(self, path: str, named_by: Manifest) -> None:
        fixed = re.split(r"[$<{]", path)[0].rpartition("/")[0]
        if folder := self._sources.locate(fixed, named_by.path):
            self.maybe_reached.add(folder)

    def _record(self, by: Manifest | None, manifests: list[Manifest]) -> None:
        self.applied.append(Applied(by, manifests))
        for manifest in manifests:
            self.by_kind[manifest.kind].append(manifest)
            if manifest.is_flux_kustomization:
                self._queue(manifest)
            elif manifest.kind == "ConfigMap":
                self.config_maps[manifest.name] = manifest
            elif manifest.kind == "ResourceSet":
                self._note_templates(manifest)

    def _note_templates(self, resource_set: Manifest) -> None:
        """The Flux Operator renders these from inputs that may come from anywhere."""
        self.builder.complete = False
        paths = [value for key, value in leaves(items(resource_set.spec, "resources")) if key == "path"]
        paths += re.findall(r"\bpath: *[\"']?([^\s\"']+)", text(resource_set.spec, "resourcesTemplate"))
        for path in paths:
            if path.strip("./") and not path.startswith("/"):
                self._may_reach(path + "/", resource_set)
