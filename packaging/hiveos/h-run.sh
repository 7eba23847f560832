#!/usr/bin/env bash
set -euo pipefail
cd "$(dirname "$0")"
# shellcheck source=/dev/null
source h-manifest.conf

mapfile -t lines <"$CUSTOM_CONFIG_FILENAME"
mkdir -p "$(dirname "$CUSTOM_LOG_BASENAME")"
# In a variable, so that the password is not in the list of processes.
VEINHOP_PASSWORD=${lines[0]} exec ./veinhop --no-tui --http "$STATUS_PORT" --log-file "$CUSTOM_LOG_BASENAME.log" "${lines[@]:1}"
