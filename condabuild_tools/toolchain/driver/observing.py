"""Tells the `recipes` process what a meta.yaml reads while it is rendered, however it names it."""

import contextlib
import datetime
import functools
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any

import jinja2
from conda_build import jinja_context

from .link import Link
from .replacing import Function, replace

#: What lies between a caller and `os.environ[name]`.
_LOOKUPS = {"get", "getenv", "__contains__", "expandvars", "repl"}
_CLOCKS = {"now", "utcnow", "today", "time", "time_ns", "strftime", "localtime", "gmtime", "ctime", "asctime"}
#: Functions of `os` that look at a file and raise no audit event.
_LOOKS = ("stat", "lstat", "access", "readlink")
_GIT_OVER_NETWORK = {"ls-remote", "fetch", "clone", "pull"}
_OURS = (sys.prefix, str(Path(__file__).parent), "<frozen")
_NO_INPUTS = (*_OURS, "/proc/", "/sys/", "/dev/")


class Observer:
    def __init__(self, link: Link, folder: str) -> None:
        self._folder = folder
        self._tell = functools.cache(link.call)
        self._is_in_setup_py = False
        self._has_audit_hook = False

    def start(self) -> None:
        self._observe_variables()

        @replace(jinja_context, "_find_file", "file_name")
        def find_file(original: Function, name: str, *arguments: Any) -> Any:
            if Path(name).is_absolute():
                self._note_file(name)
            return original(name, *arguments)

        @replace(jinja2.Environment, "getattr", "self obj attribute")
        @replace(jinja2.Environment, "getitem", "self obj argument")
        def look_into(original: Function, environment: Any, holder: object, name: object) -> Any:
            if holder is time or holder is datetime:
                self._note_unrepeatable("reads the clock")
            elif isinstance(name, str) and name.startswith("__"):
                self._note_unrepeatable("reaches into Python")
            return original(environment, holder, name)

        @replace(jinja_context, "load_setup_py_data", "m setup_file")
        def load_setup_py(original: Function, *arguments: Any, **keywords: Any) -> Any:
            with self._observing_python():
                return original(*arguments, **keywords)

    def _observe_variables(self) -> None:
        """The task starts with few variables. One that the recipe looks up is fetched for it."""
        tell = self._tell

        def fetch(name: object) -> str | None:
            value: str | None = tell("reads_variable", variable=str(name))
            if value is not None:
                os.environ[str(name)] = value
            return value

        class Environ(dict[str, str]):
            def get(self, name: str, default: Any = None) -> Any:
                return self[name] if name in self else default  # noqa: SIM401

            def __getitem__(self, name: str) -> str:
                self.__contains__(name)
                return super().__getitem__(name)

            def __contains__(self, name: Any) -> bool:
                if (value := fetch(name)) is not None:
                    self.setdefault(name, value)
                return super().__contains__(name)

        @replace(jinja_context, "context_processor", "initial_metadata")
        def make_context(original: Function, *arguments: Any, **keywords: Any) -> Any:
            context = original(*arguments, **keywords)
            return context | {"environ": Environ(context["environ"])}

        @replace(type(os.environ), "__getitem__", "self key")
        def look_up(original: Function, environ: object, name: object) -> Any:
            caller = sys._getframe(2)
            while caller.f_code.co_name in _LOOKUPS and caller.f_back:
                caller = caller.f_back
            if _is_recipes(caller) or caller.f_globals.get("__package__") == "jinja2":
                fetch(name)
            return original(environ, name)

    @contextlib.contextmanager
    def _observing_python(self) -> Iterator[None]:
        """Watch a setup.py. These hooks would slow all other rendering down."""
        if not self._has_audit_hook:
            self._has_audit_hook = True
            sys.addaudithook(self._audit)

        def look(plain: Function, path: Any, *arguments: Any, **options: Any) -> Any:
            self._audit("open", (path,))
            return plain(path, *arguments, **options)

        originals = {name: getattr(os, name) for name in _LOOKS}
        vars(os).update({name: functools.partial(look, plain) for name, plain in originals.items()})
        self._is_in_setup_py = True
        sys.setprofile(self._profile)
        try:
            yield
        finally:
            sys.setprofile(None)
            vars(os).update(originals)
            self._is_in_setup_py = False

    def _profile(self, frame: FrameType, event: str, function: Any) -> None:
        if event == "c_call" and function.__name__ in _CLOCKS and _is_recipes(frame):
            self._note_unrepeatable("reads the clock")

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        watched = ("open", "os.listdir", "os.scandir", "subprocess.Popen", "os.system", "socket.connect")
        if not (self._is_in_setup_py and event in watched and _is_called_by_recipe()):
            return
        subject = arguments[0]
        if event == "open":
            if not isinstance(subject, int):
                self._note_file(subject)
        elif event in ("os.listdir", "os.scandir"):
            if not isinstance(subject, int) and self._outside(subject or "."):
                self._note_unrepeatable("lists a folder outside its source")
        elif not (event == "subprocess.Popen" and self._asks_git_about_source(*arguments[:3])):
            self._note_unrepeatable("runs a program or uses the network")

    def _asks_git_about_source(self, program: Any, arguments: Any, cwd: Any) -> bool:
        """What git says of a source is part of that source's hash."""
        if Path(os.fsdecode(program)).stem != "git":
            return False
        words = [os.fsdecode(word).rpartition("=")[2] for word in arguments[1:]]
        places = (Path(os.fsdecode(cwd or "."), word) for word in (".", *words))
        return _GIT_OVER_NETWORK.isdisjoint(words) and not any(map(self._outside, places))

    def _outside(self, path: Any) -> str | None:
        place = os.path.abspath(os.fsdecode(path))  # noqa: PTH100
        return None if place.startswith((self._folder, *_NO_INPUTS)) else place

    def _note_file(self, path: Any) -> None:
        if place := self._outside(path):
            self._tell("reads_file", path=place)

    def _note_unrepeatable(self, reason: str) -> None:
        self._tell("is_unrepeatable", reason=reason)


def _is_recipes(frame: FrameType) -> bool:
    """Whether it runs a template, a selector or the source's Python code."""
    return not frame.f_code.co_filename.startswith(_OURS)


def _is_called_by_recipe() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame and not frame.f_globals.get("__name__", "").startswith("conda_build"):
        if _is_recipes(frame):
            return True
        frame = frame.f_back
    return False
