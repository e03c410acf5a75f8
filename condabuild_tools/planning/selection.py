"""What the user asked for."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from condabuild_tools.core import platforms
from condabuild_tools.core.errors import InputError, place, suggest
from condabuild_tools.core.job import BuildFlags, Relabel, SourceChoice
from condabuild_tools.planning.feedstock import platform_of
from condabuild_tools.workspace.recipes import Recipe
from condabuild_tools.workspace.variants import Variant
from condabuild_tools.workspace.workspace import Workspace


@dataclass(frozen=True)
class Selection:
    #: Names or paths; none means all that are not marked `explicit`.
    recipes: tuple[str, ...] = ()
    #: Globs; none means the default variants.
    variants: tuple[str, ...] = ()
    pythons: tuple[str, ...] = ()
    platforms: tuple[str, ...] = ()
    #: The platforms of the workers that will build; none means this machine.
    machines: tuple[str, ...] = ()
    #: By variant and subdir, where the platform that builds is already decided, as in CI.
    build_platforms: Mapping[tuple[str, str], str] = field(default_factory=dict)
    #: Pass over a variant's platforms that need a machine of another system.
    only_buildable: bool = False
    changed_since: str | None = None
    release: str | None = None
    #: Take even the workspace's own packages from the source channels.
    no_deps: bool = False
    #: conda_build_config.yaml files that win over the variant.
    variant_files: tuple[Path, ...] = ()
    #: Those that lose to a recipe's own.
    exclusive_files: tuple[Path, ...] = ()
    #: From the command line. They win over all others.
    pins: Mapping[str, list[str]] = field(default_factory=dict)
    #: Its append and clobber files apply to the named recipes, and the rest to all.
    flags: BuildFlags = field(default_factory=BuildFlags)
    #: Images in the place of the variant's. An empty name stands for the machine itself.
    container: str | None = None
    test_container: str | None = None
    #: --source and --ref, by recipe name.
    sources: Mapping[str, tuple[SourceChoice, ...]] = field(default_factory=dict)
    #: A version or build number applies to the named recipes; a nightly date to what they need as well.
    relabel: Relabel = field(default_factory=Relabel)
    #: The versions of each package that a nightly must stay above. With None, no version is raised.
    published: Mapping[str, Collection[str]] | None = None
    #: For a nightly or a release, in which even an optional variant's wrong recipe only fails its job.
    is_for_a_set: bool = False

    @property
    def given_keys(self) -> list[str]:
        """The pins that the command line sets."""
        return [*self.pins, *(["python"] if self.pythons else [])]

    def narrowed_to(self, variant: str, subdir: str) -> "Selection":
        """Keep only the machine that will build this variant for this subdir, if that is decided."""
        decided = self.build_platforms.get((variant, subdir))
        return replace(self, machines=(decided,)) if decided else self

    def chosen_recipes(self, workspace: Workspace) -> list[Recipe]:
        if not self.recipes:
            return [recipe for recipe in workspace.recipes.values() if not recipe.scope.explicit]
        chosen: dict[str, Recipe] = {}
        for recipe in map(workspace.recipe, self.recipes):
            other = chosen.setdefault(recipe.name, recipe)
            if other == recipe and recipe.has_another_name:
                # A folder is meant to take the place of the workspace's recipe of its name. A file is not.
                other = workspace.recipes.get(recipe.name, other)
            if other != recipe:
                message = f"has the same name, `{recipe.name}`, as {place(other.file)}"
                raise InputError(
                    message, file=recipe.file, hint="Name each under `recipes:` in channels.yaml."
                )
        return list(chosen.values())

    def chosen_variants(self, workspace: Workspace) -> list[Variant]:
        """A retired variant has to be named exactly."""
        variants = workspace.variants
        if not variants:
            hint = "Add one, such as variants/cpu.yaml; it may be empty."
            raise InputError("the workspace has no variants", file=workspace.root / "variants", hint=hint)
        active = [variant for variant in variants.values() if not variant.own.retired]
        if not self.variants:
            return [variant for variant in active if variant.own.default] or active
        chosen: dict[str, Variant] = {}
        for pattern in self.variants:
            matched = [variants[pattern]] if pattern in variants else []
            matched = matched or [variant for variant in active if fnmatchcase(variant.name, pattern)]
            if not matched:
                raise InputError(f"no variant matches `{pattern}`", hint=suggest(pattern, variants))
            chosen |= {variant.name: variant for variant in matched}
        return list(chosen.values())

    def check_builds_here(
        self, subdir: str, variants: Iterable[Variant], *, choices: Iterable[Variant], hint: str
    ) -> None:
        """Raises InputError if one of `variants` needs a machine of another system for `subdir`."""
        here = platforms.native()
        refused = [
            each.name for each in variants if each.supports(subdir) and not self.can_build(each, subdir)
        ]
        if not refused:
            return
        able = [each.name for each in choices if each.supports(subdir) and self.can_build(each, subdir)]
        if able:
            hint += f" To cross-compile, choose --variant {' or '.join(able)}."
        elif platforms.system_of(here) == "linux":
            hint += " A variant whose compilers run on Linux can set `cross_compile: true`."
        raise InputError(f"{subdir} cannot be built on {here} under {', '.join(refused)}", hint=hint)

    def can_build(self, variant: Variant, subdir: str) -> bool:
        return bool(self.machines) or variant.build_platform(subdir) == platforms.native()

    def chosen_platforms(self) -> list[str]:
        for subdir in self.platforms:
            if subdir not in platforms.KNOWN:
                raise InputError(f"`{subdir}` is not a platform", hint=suggest(subdir, platforms.KNOWN))
        chosen = self.platforms or filter(None, map(platform_of, self.variant_files))
        return list(dict.fromkeys(chosen)) or [platforms.native()]
