"""What becomes of the flags that people bring from conda-build and rattler-build."""

import re
from pathlib import Path

import click

#: Other spellings of our own flags.
SAME_AS = {
    "--variant-config-files": "-m",
    "--variant-config": "-m",
    "--exclusive-config-files": "-e",
    "--exclusive-config-file": "-e",
    "--output-dir": "--output-folder",
    "--target-platform": "--platform",
    "--host-platform": "--platform",
    "--build-num": "--build-number",
    "--debug": "--verbose",
}
#: Their value is a recipe, which needs no flag here.
BEFORE_A_RECIPE = ("--recipe", "-r")
SKIPS_NOTHING = "--skip-existing names no target to look in, so only the jobs in the cache are skipped."


def _each(*rows: tuple[str, str]) -> dict[str, str]:
    return {flag: text for flags, text in rows for flag in flags.split()}


#: They ask for what is so anyway. The command goes on without them.
ALREADY_SO = _each(
    ("--no-anaconda-upload", "nothing is uploaded without --publish"),
    ("--no-force-upload", "a published file is never replaced"),
    ("--no-build-id", "each job always has the same folder"),
    ("--keep-going -k --continue-on-failure", "a failure blocks only the jobs that need its packages"),
    ("--quiet -q", "logs are shown only with -v"),
    ("--suppress-variables", "secrets are masked in every log"),
    ("--verify --no-verify", "conda-verify is not run, and every package is audited"),
    ("--long-test-prefix", "tests have a long prefix"),
    ("--no-error-overdepending", "an unused requirement is only a warning"),
)
#: They have no meaning here. The command stops, and says what to do.
INSTEAD = _each(
    ("--perl", "Write `--variant perl=VERSION`."),
    ("--R", "Write `--variant r_base=VERSION`."),
    ("--lua", "Write `--variant lua=VERSION`."),
    ("--check", "Run `recipes lint`."),
    ("--render-only --with-solve", "Run `recipes render`, or `recipes plan --solve`."),
    ("--no-source -n", "A source is fetched only if the recipe reads it."),
    ("--source -s", "Run `recipes fetch --to DIR`."),
    ("--test -t", "Run `recipes test FILE` to test a package, or give --no-test to build without tests."),
    ("--extra-deps", "Add them under `test: requires:` in a file for --append-file."),
    ("--bootstrap", "Put the requirements in a file for --append-file."),
    ("--recipe-dir", "Name the recipes, as in `recipes build DIR/*/`."),
    ("--up-to", "Name that recipe: those that it needs are built first."),
    ("--use-local", "Give `-c local`, or name both recipes in one command."),
    ("--exclude-newer", "Give `--as-of DATE`."),
    ("--experimental", "Set `experimental: true` under `extra: recipes:` in the recipe."),
    ("--stats-file --log-style", "Give --json, which has each job's time and result."),
    ("--markdown-summary", "Run `recipes check --summary FILE`."),
    ("--strict-verify --error-prefix-in-binary", "List the rules under `audit: fail_on:` in the variant."),
    ("--merge-build-host", "Set `merge_build_host: true` under `build:` in the recipe."),
    ("--no-include-recipe", "Set `include_recipe: false` under `build:` in a meta.yaml."),
    ("--old-build-string --build-string-prefix", "Set `string` under `build:` in the recipe."),
    ("--ignore-recipe-variants", "Pins from -m and --variants win over the recipe's."),
    ("--build-platform --noarch-build-platform", "The machine decides it: give --platform for the target."),
    (
        "--croot --cache-dir --build-id-pat",
        "Set RECIPES_CACHE_DIR, or give --output-folder.",
    ),
    (
        "--build-only -b --post --test-run-post -p --dirty --keep-old-work --keep-build --no-remove-work-dir",
        "Run `recipes shell RECIPE` to work in a job's folder. A failure keeps it.",
    ),
    (
        "--token --user --label --password --repository --sign --sign-with --identity",
        "Describe a target in channels.yaml, and give `--publish TARGET`.",
    ),
    (
        (
            "--config-file --channel-priority --allow-insecure-host --repodata-fn --use-channeldata "
            "--repodata-use-zst --no-repodata-use-zst --repodata-use-shards --no-repodata-use-shards"
        ),
        "Give -c, or list the sources in channels.yaml. They have strict priority.",
    ),
    (
        (
            "--allow-network --allow-read --allow-read-execute --allow-read-write "
            "--overwrite-default-sandbox-config"
        ),
        "The sandbox has no exceptions: build a recipe that you trust without --sandbox.",
    ),
    ("--env-isolation --no-activate", "Name the variables that scripts need in the recipe."),
    ("--compression-threads", "Set CPU_COUNT, which the scripts get too."),
    ("--io-concurrency-limit", "Give -j, which limits the jobs that run at once."),
    (
        "--prefix-length --prefix-length-fallback --no-prefix-length-fallback --no-long-test-prefix",
        "Leave it out: every prefix has the engine's usual length.",
    ),
    ("--no-copy-test-source-files", "Leave it out: tests run from the package alone."),
    ("--no-locking --no-lock", "Leave it out: each job has a folder of its own."),
    ("--allow-absolute-license-paths", "Copy the licence beside the recipe, or into $SRC_DIR in its script."),
    ("--allow-symlinks-on-windows", "Leave it out: a package for Windows may hold no link."),
    ("--color --color-build-log --wrap-log-lines", "Leave it out: colours are used only on a terminal."),
    ("-V", "Run `recipes --version`, or `recipes toolchain` for the engines."),
)


class JobsCommand(click.Command):
    """A command that, if it chooses jobs, understands the engines' flags as well as its own."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not any(each.name == "variant_files" for each in self.params):
            return super().parse_args(ctx, args)
        args = _without_bare_skip(args)
        try:
            return super().parse_args(ctx, _with_a_flag_for_each_pair(args))
        except click.NoSuchOption as error:
            flag = error.option_name
            at = next((n for n, word in enumerate(args) if word.partition("=")[0] == flag), None)
            words = None if at is None else self._in_place_of(args[at])
            if at is not None and words is not None:
                return self.parse_args(ctx, [*args[:at], *words, *args[at + 1 :]])
            if flag in INSTEAD:
                raise click.ClickException(f"{flag} has no meaning here. {INSTEAD[flag]}") from None
            raise

    def _in_place_of(self, word: str) -> list[str] | None:
        flag, *value = word.split("=", 1)
        if any(SAME_AS.get(flag) in each.opts for each in self.params):
            return [SAME_AS[flag], *value]
        if flag in BEFORE_A_RECIPE:
            return value
        if flag in ALREADY_SO:
            click.echo(f"{flag} is not needed: {ALREADY_SO[flag]}.", err=True)
            return []
        return None


def _without_bare_skip(words: list[str]) -> list[str]:
    """conda-build's --skip-existing takes no value."""
    if "--skip-existing" not in words:
        return words
    from condabuild_tools.workspace.recipes import Recipe

    at = words.index("--skip-existing")
    following = words[at + 1 : at + 2]
    if following and not following[0].startswith("-") and not Recipe.at(Path(following[0])):
        return words
    click.echo(SKIPS_NOTHING, err=True)
    return [*words[:at], *words[at + 1 :]]


def _with_a_flag_for_each_pair(words: list[str]) -> list[str]:
    """conda-build takes `--extra-meta a=1 b=2`."""
    spread: list[str] = []
    for word in words:
        if spread[-2:-1] == ["--extra-meta"] and re.match(r"\w[\w.-]*=", word):
            spread.append("--extra-meta")
        spread.append(word)
    return spread
