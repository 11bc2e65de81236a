#!/bin/sh
# A history in which a weekly report is made by hand. Run it in a copy of this folder.
set -eu
git init -q
mendloop run repeated-work --input history=history.txt --input name=weekly-report
