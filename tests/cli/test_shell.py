"""`vgsafe env`, the help, the man page and bash completion."""

import re
import shlex

import harness
import pytest

from cli.support import AWKWARD, VGSAFE, job, moved_install, refusal, vgsafe

PATH_VARIABLE = "OMPI_MCA_mca_base_component_path"
PLUGINS = harness.PREFIX / "lib/vgsafe/openmpi"
UNSET = dict.fromkeys([PATH_VARIABLE, "PMIX_MCA_mca_base_component_path", "MANPATH", "PKG_CONFIG_PATH", "CMAKE_PREFIX_PATH"])
COMPLETION = harness.PREFIX / "share/bash-completion/completions/vgsafe"


def after_env(command=VGSAFE, times=1, **variables):
    setup = f'eval "$({shlex.quote(str(command))} env)"; ' * times
    listing = harness.run(["sh", "-c", setup + "env -0"], env=UNSET | {"PATH": "/usr/bin:/bin"} | variables)
    return dict(item.split("=", 1) for item in listing.stdout.split("\0") if item)


def test_env_keeps_the_defaults_selects_nothing_and_can_be_repeated():
    once = after_env()
    assert once[PATH_VARIABLE] == f"{PLUGINS}:SYSTEM_DEFAULT:USER_DEFAULT"
    assert once["PATH"] == f"{harness.PREFIX}/bin:/usr/bin:/bin"
    assert once["MANPATH"] == f"{harness.PREFIX}/share/man:"
    assert once["PKG_CONFIG_PATH"] == f"{harness.PREFIX}/lib/pkgconfig"
    assert once["CMAKE_PREFIX_PATH"] == str(harness.PREFIX)
    assert "OMPI_MCA_memory" not in once
    assert after_env(times=3) == once


def test_env_keeps_the_users_folders_from_the_environment_or_the_parameter_file(tmp_path):
    assert after_env(**{PATH_VARIABLE: AWKWARD})[PATH_VARIABLE] == f"{PLUGINS}:{AWKWARD}"
    (tmp_path / ".openmpi").mkdir()
    (tmp_path / ".openmpi/mca-params.conf").write_text(
        "mca_base_component_path = /mine:SYSTEM_DEFAULT\r\n# mca_base_component_path = /old\n"
    )
    assert after_env(HOME=tmp_path)[PATH_VARIABLE] == f"{PLUGINS}:/mine:SYSTEM_DEFAULT"


def test_an_install_that_was_moved_to_an_awkward_folder_works(tmp_path):
    command = moved_install(tmp_path / AWKWARD)
    assert after_env(command)["CMAKE_PREFIX_PATH"] == str(tmp_path / AWKWARD)
    result = vgsafe("run", "-n", 1, "--tool", "none", *harness.STATS, job(), command=command,
                    env=UNSET, cwd=tmp_path)
    assert set(harness.stats(result.stderr)) == {0}


def test_a_missing_plugin_folder_is_left_out_since_open_mpi_would_stop_there(tmp_path):
    command = moved_install(tmp_path / "prefix")
    (tmp_path / "prefix/lib/vgsafe/openmpi").rename(tmp_path / "gone")
    assert PATH_VARIABLE not in after_env(command)


def test_the_overview_the_version_and_wrong_commands():
    assert all(f"\n  {name} " in vgsafe("--help").stdout for name in "run exec report doctor env".split())
    assert re.fullmatch(r"vgsafe [\d.]+, for Open MPI \S+\n", vgsafe("--version").stdout)
    assert "no command 'runn'" in refusal("runn")
    assert "--help" in refusal()


def complete(*words):
    script = (
        f'. {COMPLETION}; COMP_WORDS=(vgsafe "$@"); COMP_CWORD=$#; _vgsafe; echo "${{COMPREPLY[@]}}"'
    )
    return harness.run(["bash", "-c", script, "bash", *words]).stdout.split()


@pytest.mark.parametrize("command", ["run", "exec", "report"])
def test_every_option_is_in_the_man_page_the_docs_and_the_completion(command):
    options = set(re.findall(r"^  (?:-\w \[ )?(--\w+)", vgsafe(command, "--help").stdout, re.M))
    page = harness.run(["man", "--warnings", "-l", harness.PREFIX / "share/man/man1/vgsafe.1"])
    docs = (harness.SOURCE / "docs/command.md").read_text()
    assert page.stderr == "" and len(options) > 5
    assert [option for option in options if option not in page.stdout or option not in docs] == []
    assert set(complete(command, "--")) - {"--mca"} == options


def test_completion_knows_commands_and_tools_and_leaves_the_program_alone():
    assert complete("r") == ["run", "report"]
    assert complete("run", "-n", "2", "--tool", "m") == ["memcheck", "massif"]
    assert complete("run", "--tool", "=", "d") == ["drd", "dhat"]
    assert complete("run", "--mca", "btl", "self", "--tool", "=", "drd", "--hea") == ["--heap"]
    assert complete("run", "./app", "--") == []
