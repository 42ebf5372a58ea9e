# Stands in for a filter of the checkout, whose program and keys are not in the sandbox.
# It knows both forms of each file that was copied, and passes any other content through.
# Usage: sh glas-filter clean|smudge DRIVER
set -eu
known=$(head -n 1 "$(git rev-parse --git-path objects/info/alternates)")/info/filtered
input=$(mktemp)
trap 'rm -f "$input"' EXIT
cat >"$input"
if [ "$1" = clean ]; then
    working=$(sha256sum <"$input")
    if pair=$(grep -s -m 1 "^$2 ${working%% *} " "$known/table"); then
        git cat-file blob "${pair##* }"
        exit
    fi
else
    stored=$(git hash-object --no-filters --stdin <"$input")
    if pair=$(grep -s -m 1 "^$2 .* $stored\$" "$known/table"); then
        working=${pair#* }
        cat "$known/${working%% *}"
        exit
    fi
fi
cat "$input"
