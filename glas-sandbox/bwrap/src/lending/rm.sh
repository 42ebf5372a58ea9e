#!/bin/sh
# A lent folder is a mount point, which can be emptied and not removed. That must not stop
# `rm -rf node_modules && npm install` halfway.
PATH=/usr/bin:/bin
case "${1-}" in
    -*i*) exec rm "$@" ;;
    -*[rRf]*) ;;
    *) exec rm "$@" ;;
esac
{ errors=$(LC_ALL=C rm "$@" 2>&1 >&3); status=$?; } 3>&1
[ -n "$errors" ] || exit "$status"
printf '%s\n' "$errors" | grep -v ': Device or resource busy$' >&2 && exit "$status"
exit 0
