#!/bin/sh
# Ten requests, of which five ask for a dark theme. Run it in a copy of this folder.
set -eu
git init -q
mendloop ingest requests.jsonl
mendloop resume
