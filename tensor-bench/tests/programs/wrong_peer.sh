#!/bin/sh
# Stands in for peers/worker.py. Its replies: a version, one peer, an empty answer, and the release.
printf '%s\n' '"0.0"' '["wrong"]' '{"tensors": []}' null
exec cat >/dev/null
