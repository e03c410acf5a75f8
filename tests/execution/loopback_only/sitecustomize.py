"""Dask finds its own address by aiming a UDP socket at a public one. No process of a test may do that."""

import os
import socket
import sys


def _refuse_probes(event, arguments):
    if event == "socket.connect" and arguments[0].family != socket.AF_UNIX:
        sock, (host, *_) = arguments
        if sock.type == socket.SOCK_DGRAM and host != "127.0.0.1":
            raise RuntimeError(f"a test looked for a route to {host}")


sys.addaudithook(_refuse_probes)

if os.environ.get("PRETEND_GPU"):
    from condabuild_tools.solving import virtual_packages

    virtual_packages.has_gpu = lambda: True
