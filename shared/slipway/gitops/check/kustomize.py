"""Builds a folder as Flux's kustomize does, as far as the rules need, and notes what it touched."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

from slipway.gitops.check import patches
from slipway.gitops.check.documents import Broken, parse
from slipway.gitops.check.findings import Finding, error_if
from slipway.gitops.check.generators import generate
from slipway.gitops.check.manifest import Manifest
from slipway.gitops.check.tree import Tree, parent
from slipway.gitops.check.values import Mapping, items, mapping, text, texts

MAX_NESTING = 64
MAX_BUILDS = 20_000
_REMOTE = re.compile(r"://|^git@|^git::|^[\w-]+(\.[\w-]+)*\.(com|org|io|dev|net)[/:]|\?ref=")
_KEYS = frozenset(
    """apiversion kind metadata openapi nameprefix namesuffix namespace commonlabels labels commonannotations
    patchesstrategicmerge patchesjson6902 patches images imagetags replacements replicas vars sortoptions
    resources components crds bases configmapgenerator secretgenerator helmglobals helmcharts
    helmchartinflationgenerator generatoroptions configurations generators transformers validators
    buildmetadata""".split()  # noqa: SIM905
)


@dataclass
class Builder:
    tree: Tree
    files: set[str] = field(default_factory=set)
    folders: set[str] = field(default_factory=set)
    findings: list[Finding] = field(default_factory=list)
    # False once something is applied that cannot be read here, such as another repository.
    complete: bool = True
    # False while a source is laid out differently from the tree, so that a path may only seem missing.
    paths_are_exact: bool = True
    _open: list[str] = field(default_factory=list)
    _builds: int = 0
    # As `complete`, for the one Flux Kustomization that is being built.
    _whole: bool = True

    def begin(self) -> None:
        self._whole = True

    def build(self, folder: str, given: list[Manifest] | None = None) -> list[Manifest]:
        """`given` is what a component is applied to."""
        manifests, path = given or [], self.tree.kustomization(folder)
        self._builds += 1
        if folder in self._open:
            self._give_up("reference-cycle", path or folder, "It includes itself.", certain=True)
        elif len(self._open) >= MAX_NESTING or self._builds > MAX_BUILDS:
            message = f"Not followed: over {MAX_NESTING} levels or {MAX_BUILDS:,} builds in one cluster."
            self._give_up("not-read", path or folder, message)
        else:
            self.folders.add(folder)
            self._open.append(folder)
            manifests = self._kustomize(folder, path, manifests) if path else manifests + self._scan(folder)
            self._open.pop()
        return manifests

    def transform(self, manifests: list[Manifest], folder: str, path: str, spec: Mapping) -> list[Manifest]:
        """The steps that a kustomization file and a Flux Kustomization share, in kustomize's order."""
        for reference in texts(spec, "components"):
            if found := self._find(folder, path, reference):
                self._require_kind("Component", found, path, reference)
                manifests = self.build(found, manifests)
        entries = items(spec, "patchesStrategicMerge") + items(spec, "patches")
        manifests = _relabelled(self._patch(manifests, folder, path, entries), spec)
        return self._patch(manifests, folder, path, items(spec, "patchesJson6902"))

    def refuse(self, rule: str, path: str, message: str, *, certain: bool = True) -> None:
        """Flux applies nothing of a Kustomization that does not build."""
        self.findings.append(Finding(rule, error_if(certain and self.paths_are_exact), path, message))

    def missing(self, path: str, reference: str, *, certain: bool = True) -> None:
        certain = certain and self.paths_are_exact and not self.tree.is_file(".gitmodules")
        self._give_up("missing-path", path, f"It names {reference}, which is not in the tree.", certain)

    def components_here(self, folder: str, spec: Mapping) -> list[str]:
        """One that is missing leaves a gap, since a variable, `include` or a submodule may supply it."""
        found = {each: self.tree.resolve(folder, each) for each in texts(spec, "components")}
        here = [each for each, path in found.items() if not path or self.tree.is_folder(path)]
        if len(here) < len(found):
            self._note_a_gap()
        return here

    def _scan(self, folder: str) -> list[Manifest]:
        """Without a kustomization file, Flux takes every manifest below the folder."""
        folders, files = self.tree.listing(folder)
        found = [manifest for path in files for manifest in self._resources(path)]
        return self._each_once(
            found + [manifest for below in folders for manifest in self.build(below)], folder
        )

    def _kustomize(self, folder: str, path: str, manifests: list[Manifest]) -> list[Manifest]:
        spec = mapping(next(iter(self._documents(path)), None))
        manifests = list(manifests)
        if spec.get("helmCharts") or spec.get("generators"):
            self._note_a_gap()
        for key in sorted(key for key in spec if key.lower() not in _KEYS):
            self.refuse("unbuildable", path, f"kustomize does not know its key {key[:60]}.")
        for reference in texts(spec, "resources") + texts(spec, "bases"):
            if (found := self._find(folder, path, reference)) and self.tree.is_folder(found):
                self._require_kind("Kustomization", found, path, reference)
                manifests += self.build(found)
            elif found:
                manifests += self._resources(found)
        manifests = generate(self._each_once(manifests, path), path, spec, partial(self._text, folder, path))
        manifests = self.transform(manifests, folder, path, spec)
        return self._unevaluated(manifests, folder, path, spec)

    def _require_kind(self, wanted: str, folder: str, path: str, reference: str) -> None:
        if not (file := self.tree.kustomization(folder)):
            message = f"It names {reference}, which has no kustomization file."
            self.refuse("unbuildable", path, message, certain=not self.tree.is_file(".gitmodules"))
        for document in self.tree.file(file).documents[:1] if file else ():
            if (kind := text(document, "kind") or "Kustomization") != wanted:
                self.refuse(
                    "unbuildable", path, f"It names {reference} as a {wanted}, and that is a {kind[:60]}."
                )

    def _each_once(self, manifests: list[Manifest], built_by: str) -> list[Manifest]:
        first: dict[tuple[str, ...], Manifest] = {}
        for each in manifests:
            key = (each.api_version, each.kind, each.namespace or "default", each.name)
            if key in first and each.name and each.exact and first[key].exact and each.line:
                twin = first[key]
                where = (
                    f"{twin.path} is included twice"
                    if twin.written is each.written
                    else f"it is in {twin.path} and in {each.path}"
                )
                self.refuse("duplicate-object", built_by, f"It builds {each} twice: {where}.")
            first.setdefault(key, each)
        return list({(m.path, m.line, m.kind, m.name, m.namespace): m for m in manifests}.values())

    def _unevaluated(
        self, manifests: list[Manifest], folder: str, path: str, spec: Mapping
    ) -> list[Manifest]:
        """Replacements and plugins are not run. Their files count as reached, and their targets as unsure."""
        targets: list[Mapping] = [{}] if spec.get("transformers") or spec.get("vars") else []
        for key in ("transformers", "generators", "configurations", "crds"):
            for reference in texts(spec, key):
                if "\n" not in reference and (found := self._find(folder, path, reference)):
                    self.build(found) if self.tree.is_folder(found) else self._documents(found)
        for entry in items(spec, "replacements"):
            for document in self._loaded(folder, path, text(entry, "path")) or [entry]:
                for replacement in items(document) or [document]:
                    targets += [mapping(target, "select") for target in items(replacement, "targets")]
        return [
            replace(m, exact=False) if any(patches.selects(target, m) for target in targets) else m
            for m in manifests
        ]

    def _patch(self, manifests: list[Manifest], folder: str, path: str, entries: list[Any]) -> list[Manifest]:
        if not entries:
            return manifests
        patched, all_exact = patches.Patched(manifests), all(each.exact for each in manifests)
        for given in entries:
            entry = {"patch" if "\n" in given else "path": given} if isinstance(given, str) else given
            for document in self._patches_in(entry, folder, path):
                refusal = patched.apply(document, mapping(entry, "target"))
                # What could not be read may be just what the patch is for.
                if refusal and all_exact and self._whole:
                    self.refuse("unbuildable", path, f"A patch in it {refusal}.")
        return patched.manifests

    def _patches_in(self, entry: Any, folder: str, path: str) -> list[Any]:
        try:
            return inline_documents(text(entry, "patch")) or self._loaded(folder, path, text(entry, "path"))
        except Broken as problem:
            self._give_up("invalid-yaml", path, f"A patch in it is not valid YAML: its {problem}.", True)
            return []

    def _find(self, folder: str, path: str, reference: str) -> str | None:
        found = self.tree.resolve(folder, reference)
        if found and (self.tree.is_file(found) or self.tree.is_folder(found)):
            return found
        if _REMOTE.search(reference):
            self._note_a_gap()
        elif found:
            self.missing(path, reference)
        else:
            self._give_up("not-read", path, f"It names {reference}, which is outside the checked folder.")
        return None

    def _find_file(self, folder: str, path: str, reference: str) -> str | None:
        found = reference and self._find(folder, path, reference)
        return found if found and self.tree.is_file(found) else None

    def _loaded(self, folder: str, path: str, reference: str) -> list[Any]:
        return self._documents(found) if (found := self._find_file(folder, path, reference)) else []

    def _text(self, folder: str, path: str, reference: str) -> str:
        if not (found := self._find_file(folder, path, reference)):
            return ""
        # What a generator reads may be anything, so only its folder counts as reached.
        self.folders.add(parent(found))
        try:
            return self.tree.read(found).decode("utf-8-sig", "replace")
        except Broken as problem:
            self._give_up("not-read", found, f"Not read: {problem}.")
            return ""

    def _documents(self, path: str) -> list[Any]:
        self.files.add(path)
        if self.tree.file(path).problem:
            self._note_a_gap()
        return self.tree.file(path).documents

    def _resources(self, path: str) -> list[Manifest]:
        # A file that is encrypted whole is an object once Flux has decrypted it.
        documents = [each for each in self._documents(path) if each and not mapping(each, "sops")]
        if not all(map(_is_an_object, documents)) and not self.tree.has_ignore_files:
            self.refuse("unbuildable", path, "It is applied, but holds a document without a kind or a name.")
        return self.tree.file(path).manifests

    def _note_a_gap(self) -> None:
        self.complete = self._whole = False

    def _give_up(self, rule: str, path: str, message: str, certain: bool = False) -> None:
        self._note_a_gap()
        self.findings.append(Finding(rule, error_if(certain), path, message))


@lru_cache(maxsize=1024)
def inline_documents(source: str) -> list[Any]:
    return [document for _, document in parse(source)]


def _is_an_object(document: Any) -> bool:
    kind = text(document, "kind")
    return bool(kind and (text(document, "metadata", "name") or kind.endswith("List")))


def _relabelled(manifests: list[Manifest], spec: Mapping) -> list[Manifest]:
    labels = mapping(spec, "commonLabels")
    for entry in items(spec, "labels"):
        labels = labels | mapping(entry, "pairs")

    def changes(manifest: Manifest) -> Iterator[tuple[str, Any]]:
        if namespace := text(spec, "namespace") or text(spec, "targetNamespace"):
            yield "namespace", namespace
        if spec.get("namePrefix") or spec.get("nameSuffix"):
            yield "name", text(spec, "namePrefix") + manifest.name + text(spec, "nameSuffix")
        for key, added in (("labels", labels), ("annotations", mapping(spec, "commonAnnotations"))):
            if added:
                yield key, mapping(manifest.body, "metadata", key) | added

    return [m.with_metadata(**fields) if (fields := dict(changes(m))) else m for m in manifests]
