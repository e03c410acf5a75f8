"""Which jobs the changes since a git revision affect."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.job import Job
from condabuild_tools.core.recipe_source import text_of
from condabuild_tools.planning.collapsing import pins_in_scripts
from condabuild_tools.planning.feedstock import feedstock_files
from condabuild_tools.planning.global_pinning import config_files
from condabuild_tools.toolchain.environments import WORKSPACE_LOCKS
from condabuild_tools.workspace import history, yaml_file
from condabuild_tools.workspace.recipes import Recipe
from condabuild_tools.workspace.variants import Resolved, Variant, load_variants
from condabuild_tools.workspace.workspace import CHANNELS_FILE, Workspace


class Changes:
    """Between where the branch left `revision` and the working tree, untracked files included."""

    def __init__(self, workspace: Workspace, revision: str) -> None:
        self._workspace = workspace
        self._base = history.merge_base(workspace.root, revision)
        paths = history.changed_files(self._base, history.top_folder(workspace.root))
        # A link that changed counts both where it lies and where it leads.
        self.files = {*paths, *(path.resolve() for path in paths)}
        self._old_variants = self._variants_at_base()
        self._sources_changed = self._changed(workspace.root / CHANNELS_FILE) and self._sources_differ()

    def touch_recipe(self, recipe: Recipe) -> bool:
        return any(map(self._changed, (recipe.folder, *feedstock_files(recipe))))

    def touch_variant(self, variant: Variant) -> bool:
        return not self.files.isdisjoint(file.resolve() for file in variant.files)

    def affect(self, job: Job) -> bool:
        workspace, folder = self._workspace, job.recipe_file.parent
        files = ((folder / name).resolve() for name in job.files)
        own_lock = workspace.lock_file(job.id)
        locks = [own_lock] if own_lock.exists() else map(workspace.lock_file, (job.id, *job.former_ids))
        places = [
            folder,
            *feedstock_files(Recipe(job.recipe, job.recipe_file)),
            *config_files(workspace.variants[job.variant], workspace),
            workspace.root / WORKSPACE_LOCKS,
            *locks,
            *workspace.committed_locks(job),
            *(f for f in files if not f.is_relative_to(folder)),
        ]
        local = (Path(text_of(source, key)) for source in job.sources for key in ("path", "git_url", "git"))
        places += [path for path in local if path.is_absolute()]
        if workspace.releases.of(job.recipe):
            places.append(workspace.releases.path)
        return self._sources_changed or any(map(self._changed, places)) or self._variant_affects(job)

    def _variant_affects(self, job: Job) -> bool:
        variant, old = self._workspace.variants[job.variant], self._old_variants.get(job.variant)
        if not self.touch_variant(variant):
            return False
        if old is None or not old.supports(job.subdir) or job.skip:
            return True
        bases = ("conda_forge_pinning", "config_files", "ci_support")
        if any(old.inherited(key) != variant.inherited(key) for key in bases):
            return True
        used = {*job.pins, *pins_in_scripts(job), *(key for output in job.outputs for key in output.pins)}
        used |= {each.name.replace("-", "_") for each in job.constraints if each.from_pin}
        # The job no longer shows whether it used a pin that is gone.
        used |= old.on(job.subdir).pins.keys() - variant.on(job.subdir).pins.keys()

        def relevant(settings: Resolved) -> object:
            pins = {key: values for key, values in settings.pins.items() if key in used}
            zipped = [group for group in settings.zip_keys if used.intersection(group)]
            bare = replace(settings, pins=pins, pin_origins={}, zip_keys=zipped, constraints=())
            return bare, sorted(each.spec for each in settings.constraints)

        return relevant(old.on(job.subdir)) != relevant(variant.on(job.subdir))

    def _changed(self, place: Path) -> bool:
        real = place.resolve()
        # Git names a submodule as a whole, whatever changed in it.
        return any(file.is_relative_to(real) for file in self.files) or any(
            folder in self.files and (folder / ".git").exists() for folder in real.parents
        )

    def _variants_at_base(self) -> dict[str, Variant]:
        variants = self._workspace.root / "variants"
        if not self._changed(variants):
            return {}
        with tempfile.TemporaryDirectory() as folder:
            for file in history.files_at(self._base, variants):
                text = history.text_at(self._base, file) or ""
                Path(folder, file.name).write_bytes(os.fsencode(text))
            try:
                return load_variants(Path(folder))
            except InputError:
                return {}

    def _sources_differ(self) -> bool:
        file = self._workspace.root / CHANNELS_FILE
        try:
            old = yaml_file.parse(history.text_at(self._base, file) or "", file)
        except RecipesError:
            return True
        return bool((old.data or {}).get("sources") != (yaml_file.load(file).data or {}).get("sources"))
