#!/bin/sh
# uv takes the copied pyproject.toml for a changed one, and would ask the index for the build backend
# before it installs the project again. Doing that from the cache first leaves nothing to ask.
real=/etc/glas/wrapped/uv
case "$1 $* " in
    *" --no-sync "* | *" --no-project "* | *" --isolated "* | *" --script "*) ;;
    "run "* | "sync "*)
        if [ -z "${UV_NO_SYNC-}" ]; then
            "$real" sync --offline --frozen --inexact --no-default-groups >/dev/null 2>&1
        fi
        ;;
esac
exec "$real" "$@"
