"""Repositories for tests, and git's own HTTP server in front of them on loopback."""

import base64
import contextlib
import http.server
import json
import os
import subprocess
import threading
from pathlib import Path
from urllib.parse import urlsplit

_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_AUTHOR_NAME": "test",
    "GIT_AUTHOR_EMAIL": "test@example.invalid",
    "GIT_COMMITTER_NAME": "test",
    "GIT_COMMITTER_EMAIL": "test@example.invalid",
}


def git(folder, *words, env=None):
    command = ["git", "-c", "protocol.file.allow=always", *map(str, words)]
    variables = {**os.environ, **_ENVIRONMENT, **(env or {})}
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


class Repository:
    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True, exist_ok=True)
        self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *words, **options):
        return git(self.path, *words, **options)

    def commit(self, files=(), *, tag=None):
        """Write `files`, by name, and commit everything. Returns the commit."""
        for name, text in dict(files).items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
        self.git("add", "--all", "--force")
        self.git("commit", "--quiet", "--allow-empty", f"--message={tag or 'A change'}")
        if tag:
            self.git("tag", "--annotate", f"--message={tag}", tag)
        return self.git("rev-parse", "HEAD")

    def add_submodule(self, path, commit, url=None):
        """Without `url`, .gitmodules lists it already."""
        (self.path / path).mkdir(parents=True, exist_ok=True)
        self.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
        for key, value in {"path": path, "url": url}.items() if url else ():
            self.git("config", "--file", ".gitmodules", f"submodule.{path}.{key}", value)


class GitServer(http.server.ThreadingHTTPServer):
    """Serves the repositories under `root`. With `plain`, as files, as any web server would."""

    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root = root
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.credentials = None
        self.is_down = False
        self.plain = False

    def repository(self, name):
        return Repository(self.root / name)

    def in_place_of(self, *hosts):
        """Variables that make git look for https://HOST/NAME here, as HOST/NAME."""
        variables = {"GIT_CONFIG_COUNT": str(len(hosts))}
        for number, host in enumerate(hosts):
            variables[f"GIT_CONFIG_KEY_{number}"] = f"url.{self.url}/{host}/.insteadOf"
            variables[f"GIT_CONFIG_VALUE_{number}"] = f"https://{host}/"
        # So that a URL which escapes the redirection fails here, and goes nowhere.
        return {**variables, "GIT_ALLOW_PROTOCOL": "http:file"}


@contextlib.contextmanager
def serving_git(root):
    root.mkdir(parents=True, exist_ok=True)
    with GitServer(root) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server, address = self.server, urlsplit(self.path)
        server.requests.append(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        expected = server.credentials and "Basic " + base64.b64encode(server.credentials.encode()).decode()
        if server.is_down:
            self._answer(410)
        elif expected and self.headers.get("Authorization") != expected:
            self._answer(401, {"WWW-Authenticate": "Basic"})
        elif address.path.endswith("/info/lfs/objects/batch"):
            self._lfs_batch(address.path.partition("/info/lfs/")[0], json.loads(body))
        elif server.plain or "/lfs/objects/" in address.path:
            file = Path(f"{server.root}{address.path}")
            self._answer(200, {}, file.read_bytes()) if file.is_file() else self._answer(404)
        else:
            self._backend(address, body)

    do_POST = do_GET

    def _backend(self, address, body):
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "PATH_INFO": address.path,
            "QUERY_STRING": address.query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        printed = subprocess.run(
            ["git", "http-backend"], env=variables, input=body, capture_output=True
        ).stdout
        head, _, content = printed.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self._answer(int(headers.pop("Status", "200").split()[0]), headers, content)

    def _lfs_batch(self, repository, request):
        """A stand-in for a forge's LFS service, which git itself does not have."""
        for each in request["objects"]:
            oid = each["oid"]
            href = f"{self.server.url}{repository}/.git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}"
            each["actions"] = {"download": {"href": href}}
        content = json.dumps({"objects": request["objects"]}).encode()
        self._answer(200, {"Content-Type": "application/vnd.git-lfs+json"}, content)

    def _answer(self, status, headers=(), content=b""):
        self.send_response(status)
        for name, value in {**dict(headers), "Content-Length": len(content)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
