"""Which platform builds a noarch package, where a recipe differs between systems."""


def test_a_noarch_job_does_not_depend_on_the_order_of_the_platforms(pit):
    pit.recipe("gui", "build: {noarch: generic}\nrequirements:\n  run:\n    - __osx  # [osx]\n")
    both = ["--platform=osx-arm64", "--platform=osx-64"]
    assert list(pit.plan(*both).jobs) == list(pit.plan(*reversed(both)).jobs) == ["gui/cpu/noarch/osx-64"]


def test_a_recipe_that_is_noarch_on_one_system_only_keeps_that_job(pit):
    pit.recipe("mixed", "build:\n  noarch: generic  # [win]\n")
    jobs = pit.plan("--platform=win-64", "--platform=osx-64").jobs
    assert set(jobs) == {"mixed/cpu/noarch", "mixed/cpu/osx-64"}


def test_a_pin_that_makes_a_recipe_noarch_gives_a_job_for_each_system(pit):
    run = "requirements:\n  run:\n    - __win  # [win]\n    - __unix  # [unix]\n"
    pit.recipe("both", f"build:\n  noarch: generic  # [kind == 'pure']\n{run}")
    pit.write("recipes/both/conda_build_config.yaml", "kind: [pure, compiled]\n")
    assert len(pit.plan("--platform=linux-64", "--platform=win-64").jobs) == 4


def test_a_noarch_recipe_need_not_render_on_a_platform_that_nobody_chose(pit):
    pit.recipe(
        "mac", "build:\n  noarch: generic  # [osx]\nrequirements:\n  run:\n    - zlib  # [win and kind]\n"
    )
    assert list(pit.plan("--platform=osx-arm64").jobs) == ["mac/cpu/noarch"]


def test_a_noarch_job_that_this_machines_platform_skips_is_kept(pit):
    build = "  noarch: generic\n  string: {{ kind }}_0\n  skip: true  # [kind == 'extra' and not win]\n"
    pit.recipe("data", f"build:\n{build}")
    pit.write("recipes/data/conda_build_config.yaml", "kind: [plain, more, extra]\n")
    assert "data/cpu/noarch/kind=extra/win-64" in pit.plan("--platform=win-64").jobs


def test_a_lock_serves_its_platforms_in_any_order(small):
    small.recipe("meta", "build:\n  noarch: generic\n  string: {{ gpu }}_0\nrequirements:\n  build: [liba]\n")
    small.write("recipes/meta/conda_build_config.yaml", "gpu:\n  - cpu\n  - cuda  # [linux]\n")
    small.recipe("mixed", "build:\n  noarch: generic  # [kind == 'pure']\n")
    small.write("recipes/mixed/conda_build_config.yaml", "kind: [pure, compiled]\n")
    both = ["--platform=linux-64", "--platform=osx-arm64"]
    locked = small.run("lock", "--json", *both).jobs
    assert list(small.plan("--locked", "--solve", *reversed(both)).jobs) == list(locked)


def test_a_noarch_output_for_one_system_is_planned_there(pit):
    outputs = "outputs:\n  - {package: {name: a}, build: {noarch: generic}}\n"
    pit.recipe_yaml("extra", outputs + "  - {package: {name: b}, build: {noarch: generic, skip: not win}}\n")
    jobs = pit.plan("--platform=linux-64", "--platform=win-64").jobs
    assert [each["name"] for each in jobs["extra/cpu/noarch/win-64"]["outputs"]] == ["a", "b"]


def test_a_platform_with_fewer_noarch_packages_takes_this_machines_jobs(pit):
    outputs = "outputs:\n  - {package: {name: a}, build: {noarch: generic}}\n"
    pit.recipe_yaml("fewer", outputs + "  - {package: {name: b}, build: {noarch: generic, skip: win}}\n")
    pit.recipe("meta", "build:\n  noarch: generic\n  string: {{ gpu }}_0\n")
    pit.write("recipes/meta/conda_build_config.yaml", "gpu:\n  - cpu\n  - cuda  # [linux]\n")
    pit.run("lock")
    jobs = pit.plan("--platform=win-64", "--locked", "--solve").jobs
    assert set(jobs) == {"fewer/cpu/noarch", "meta/cpu/noarch/gpu=cpu"}


def test_only_the_package_that_a_system_adds_gets_its_job(pit):
    run = "requirements:\n  run:\n    - __cuda  # [impl == 'cuda']\n"
    pit.recipe("more", f"build:\n  noarch: generic\n  string: {{{{ impl }}}}_0\n{run}")
    values = "impl:\n  - cpu\n  - cuda  # [linux]\n  - directml  # [win]\n"
    pit.write("recipes/more/conda_build_config.yaml", values)
    assert set(pit.plan("--platform=win-64").jobs) == {
        "more/cpu/noarch/impl=cpu",
        "more/cpu/noarch/impl=directml/win-64",
    }


def test_a_build_string_for_each_system_gives_a_package_for_each(pit):
    pit.recipe("blas", "build:\n  noarch: generic\n  string: {{ impl }}_0\n")
    pit.write("recipes/blas/conda_build_config.yaml", "impl:\n  - openblas  # [linux]\n  - mkl  # [win]\n")
    jobs = pit.plan("--platform=linux-64", "--platform=win-64").jobs
    assert {name: job["pins"]["impl"] for name, job in jobs.items()} == {
        "blas/cpu/noarch": "openblas",
        "blas/cpu/noarch/win-64": "mkl",
    }


def test_a_compiler_for_each_system_gives_one_package(pit):
    pit.recipe("data", "build:\n  noarch: generic\nrequirements:\n  build:\n    - {{ compiler('c') }}\n")
    pit.write("variants/cpu.yaml", "description: the usual compilers")
    assert list(pit.plan("--platform=linux-64", "--platform=win-64").jobs) == ["data/cpu/noarch"]


def test_a_compiler_for_each_system_gives_one_package_for_each_value_of_an_axis(pit):
    needs = "requirements:\n  build:\n    - {{ compiler('c') }}\n  host: [zlib]\n"
    pit.recipe("data", f"build:\n  noarch: generic\n{needs}")
    pit.write("recipes/data/conda_build_config.yaml", "zlib:\n  - '1.2'\n  - '1.3'  # [linux]\n")
    pit.write("variants/cpu.yaml", "description: the usual compilers")
    assert list(pit.plan("--platform=win-64").jobs) == ["data/cpu/noarch/zlib=1.2"]


def test_no_noarch_output_is_lost_to_a_platform_with_fewer(pit):
    outputs = "outputs:\n  - {package: {name: a}, build: {noarch: generic, skip: linux}}\n"
    pit.recipe_yaml("gui", outputs + "  - {package: {name: b}, build: {noarch: generic, skip: not win}}\n")
    jobs = pit.plan("--platform=osx-arm64", "--platform=win-64").jobs
    assert [each["name"] for each in jobs["gui/cpu/noarch"]["outputs"]] == ["a", "b"]


def test_a_hash_on_one_system_only_gives_one_package(pit):
    pit.recipe(
        "pure", "build:\n  noarch: python\nrequirements:\n  host:\n    - python\n    - zlib  # [unix]\n"
    )
    pit.write("recipes/pure/conda_build_config.yaml", "zlib: ['1.3']\n")
    assert list(pit.plan("--platform=linux-64", "--platform=win-64").jobs) == ["pure/cpu/noarch"]


def test_noarch_jobs_that_differ_only_through_a_sibling_are_all_kept(pit):
    pit.recipe_yaml(
        "pin",
        """\
outputs:
  - {package: {name: a}, build: {noarch: generic}, requirements: {host: [zlib]}}
  - package: {name: b}
    build: {noarch: generic}
    requirements: {host: [xz], run: ["${{ pin_subpackage('a', exact=True) }}"]}
""",
    )
    pit.write("recipes/pin/variants.yaml", "zlib: ['1.2', '1.3']\nxz: ['5.2', '5.4']\n")
    assert len(pit.plan().jobs) == 4
    assert set(pit.plan("--platform=win-64").jobs) == set(pit.plan().jobs)


def test_a_value_that_one_system_adds_to_an_outputs_pin_is_kept(pit):
    needs = "    requirements:\n      host: [zlib]\n      run:\n        - zlib {{ zlib }}\n"
    pit.recipe("axis", f"outputs:\n  - name: part\n    build: {{noarch: generic}}\n{needs}")
    pit.write(
        "recipes/axis/conda_build_config.yaml", "zlib:\n  - '1.2'\n  - '1.3'  # [win]\n  - '1.4'  # [linux]\n"
    )
    jobs = pit.plan("--platform=linux-64", "--platform=win-64").jobs
    assert len(jobs["axis/cpu/noarch/win-64"]["outputs"]) == 2


def test_ci_files_of_one_name_on_two_platforms_give_one_job(pit):
    build = "build:\n  noarch: generic\n  string: py{{ python | replace('.', '') }}_0\n"
    needs = "requirements:\n  build:\n    - {{ compiler('c') }}\n  run:\n    - python {{ python }}\n"
    pit.write("recipes/fed/recipe/meta.yaml", f"package: {{name: fed, version: '1'}}\n{build}{needs}")
    pit.write("variants/cpu.yaml", "ci_support: true\n")
    for platform, compiler in (("linux_64", "gcc"), ("osx_arm64", "clang")):
        for python in ("3.11", "3.12"):
            pins = f"python: ['{python}']\nc_compiler: [{compiler}]\n"
            pit.write(f"recipes/fed/.ci_support/{platform}_python{python}.yaml", pins)
    jobs = pit.plan("--platform=linux-64", "--platform=osx-arm64").jobs
    assert list(jobs) == ["fed/cpu/noarch", "fed/cpu/noarch/linux_64_python3.12"]
