"""A build through a real sshd on 127.0.0.1."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.channels.loopback import free_port
from tests.execution.farm import LOOPBACK_ONLY
from tests.support.programs import conda_forge_prefix, program
from tests.support.waiting import wait_for
from tests.support.workspaces import private_cache

pytestmark = pytest.mark.slow

# What a host needs to reach the same channels as this machine.
_INHERITED = ("PROXY", "SSL_CERT", "CA_BUNDLE", "CONDA_CHANNEL_ALIAS")


@pytest.fixture
def sshd(tmp_path):
    """Yields the port, and a home folder whose .ssh/config logs in there."""
    prefix, port, ssh = conda_forge_prefix("openssh"), free_port(), tmp_path / "home" / ".ssh"
    ssh.mkdir(parents=True)
    (tmp_path / "host-tmp").mkdir()
    for name in ("host_key", "user_key"):
        subprocess.run(
            [prefix / "bin/ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", ssh / name], check=True
        )
    (ssh / "known_hosts").write_text(f"[127.0.0.1]:{port} {(ssh / 'host_key.pub').read_text()}")
    (ssh / "config").write_text(
        f"Host builder\n HostName 127.0.0.1\n Port {port}\n User builder\n IdentityFile {ssh}/user_key\n"
    )
    variables = {
        name: value for name, value in os.environ.items() if any(w in name.upper() for w in _INHERITED)
    }
    variables |= {**LOOPBACK_ONLY, "TMPDIR": tmp_path / "host-tmp"}
    variables["RECIPES_CACHE_DIR"] = private_cache(tmp_path / "host-cache")
    settings = f"""
        ListenAddress 127.0.0.1:{port}
        HostKey {ssh}/host_key
        AuthorizedKeysFile {ssh}/user_key.pub
        PasswordAuthentication no
        KbdInteractiveAuthentication no
        StrictModes no
        PidFile none
        SetEnv {" ".join(f'"{name}={value}"' for name, value in variables.items())}
    """
    (tmp_path / "sshd_config").write_text(settings)
    log = tmp_path / "sshd.log"
    # Under an account of its own, so that it needs neither root nor the accounts that root's sshd wants.
    (tmp_path / "passwd").write_text(f"builder:x:1234:1234::{ssh.parent}:/bin/sh\n")
    account = [
        "--unshare-user",
        "--uid",
        "1234",
        "--gid",
        "1234",
        "--ro-bind",
        tmp_path / "passwd",
        "/etc/passwd",
    ]
    bwrap = [program("bwrap", "bubblewrap"), "--die-with-parent", "--dev-bind", "/", "/", *account]
    server = subprocess.Popen([*bwrap, _sshd_in(prefix), "-D", "-E", log, "-f", tmp_path / "sshd_config"])
    try:
        wait_for(lambda: server.poll() is not None or _listens(port))
        assert server.poll() is None, log.read_text()
        yield port, ssh.parent
    finally:
        server.kill()
        server.wait()


def _sshd_in(prefix):
    return next(path for path in (prefix / "sbin/sshd", prefix / "bin/sshd") if path.exists())


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def dask_processes(host_folder):
    found = psutil.process_iter(["cmdline"])
    return [each for each in found if str(host_folder) in " ".join(each.info["cmdline"] or ())]


def test_a_build_runs_on_hosts_named_by_ssh(pit, sshd, tmp_path):
    port, home = sshd
    pit.env = {**LOOPBACK_ONLY, "HOME": str(home), "RECIPES_BUILD_CACHE": str(tmp_path / "shared")}
    pit.env["SSH_AUTH_SOCK"] = ""
    for name in ("first", "second"):
        pit.recipe(
            name, f"build:\n  script: echo {name} > $PREFIX/{name}\ntest:\n  commands: [cat $PREFIX/{name}]\n"
        )

    outcome = pit.build("--executor", f"ssh://builder{sys.executable},builder:{port}{sys.executable}")
    assert set(outcome.statuses.values()) == {"built"}
    assert {job["worker"] for job in outcome.json["jobs"]} == {"builder", "builder-2"}
    assert all(Path(path).is_file() for path in outcome.packages)
    assert len(list((tmp_path / "host-cache").glob("builds/*/linux-64/*.conda"))) == 2
    wait_for(lambda: not dask_processes(tmp_path / "host-tmp"), seconds=30)
    assert not list((tmp_path / "host-tmp").glob("*.pem"))

    missing = pit.build("--executor", "ssh://builder/no/such/python", status=1)
    assert "/no/such/python on builder cannot run `recipes`" in missing.err
    (home / ".ssh/known_hosts").write_text("")
    unknown = pit.build("--executor", f"ssh://builder{sys.executable}", status=1)
    assert "cannot log in to builder: Host key is not trusted" in unknown.err
