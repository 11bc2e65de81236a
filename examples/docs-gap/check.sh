#!/bin/sh
# The docs check: every command in the manual must work.
sed -n 's/^    //p' manual.md | sh -e
