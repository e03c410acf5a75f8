#!/usr/bin/env bash
set -euo pipefail
cp -RP build/libtorch/. "$PREFIX"
