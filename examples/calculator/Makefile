MENDLOOP ?= mendloop

.PHONY: check setup loop reset

# What every change must pass.
check:
	python3 -m unittest

# Opens one issue for each task. It is safe to repeat.
setup:
	$(MENDLOOP) ingest tasks.jsonl
	$(MENDLOOP) next --until issue

# Takes the next issue that has no pull request, and opens one.
loop:
	$(MENDLOOP) next

# Lists what mendloop has opened here, and asks before it closes and deletes that.
reset:
	$(MENDLOOP) reset
