#!/bin/sh
case ${1:-} in
  list) echo "no accounts yet" ;;
  reset-password) echo "a link was sent to ${2:?}" ;;
  *) echo "unknown command: ${1:-}" >&2; exit 1 ;;
esac
