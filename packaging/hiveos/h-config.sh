#!/usr/bin/env bash
# Sourced by HiveOS at each start. Turns the flight sheet into a file for h-run.sh: the password
# on the first line, and then an argument on each.

(
  # The flight sheet's words are split, but are not patterns.
  set -f
  umask 077
  # shellcheck disable=SC2086
  {
    printf '%s\n' "${CUSTOM_PASS:-x}" --user "$CUSTOM_TEMPLATE"
    [[ -z $CUSTOM_ALGO ]] || printf '%s\n' --algo "$CUSTOM_ALGO"
    printf -- '--url\n%s\n' $CUSTOM_URL
    [[ -z $CUSTOM_USER_CONFIG ]] || printf '%s\n' $CUSTOM_USER_CONFIG
  } >"$CUSTOM_CONFIG_FILENAME"
)
