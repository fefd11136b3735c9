#!/bin/sh
# Stands in for peers/worker.py. Its torch gives a version, one peer, an empty answer and the release.
# Its numpy ends at once.
case ${2:-} in
'') echo '{"bag": ["torch"], "gather_nd": ["numpy"]}' ;;
torch)
    printf '%s\n' '"0.0"' '["wrong"]' '{"tensors": [], "seconds": 0}' null
    exec cat >/dev/null
    ;;
esac
