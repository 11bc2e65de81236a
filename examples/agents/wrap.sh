#!/bin/sh
# Makes an agent of any program that reads a prompt on stdin and prints its reply:
#
#   [agent]
#   kind = "command"
#   command = ["sh", "wrap.sh", "PROGRAM", "ITS", "ARGUMENTS"]
set -eu

# With no schema there is nothing to add: the program edits, or answers in words.
[ -n "${MENDLOOP_SCHEMA-}" ] || exec "$@"

{
  cat
  printf '\n\nEnd with one JSON object, in a code fence, that fits this schema:\n'
  cat "$MENDLOOP_SCHEMA"
} | "$@" > "$MENDLOOP_RESULT"
