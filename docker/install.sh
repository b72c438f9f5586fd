#!/bin/sh
# Installs the locked package into a new environment. Usage, from the checkout: docker/install.sh PREFIX [EXTRA...]
set -eu
prefix="$1"
shift
extras=""
for extra in "$@"; do extras="$extras --extra=$extra"; done
# shellcheck disable=SC2086 # one word for each extra
UV_PROJECT_ENVIRONMENT="$prefix" ./uvw sync --locked --no-dev --no-editable --reinstall-package filament-tracer $extras
"$prefix/bin/filament-tracer" --version
