# The functions of the control shell, which makes and removes a sandbox. It runs nothing that an agent chose.
# $root is where sandboxes are made, $id names this one, and $tag is its tag.
#
# Every process of a sandbox carries a tag: a number in the limit on resident memory, which Linux
# does not enforce, every child inherits, and neither setsid nor a cleared environment sheds.
# Programs carry $tag, the shell for files $tag + 1, and this shell $tag + 2.

# Tags this shell, and prints what the machine lacks.
inspect() {
    export LC_ALL=C
    for program in awk cat chmod find git grep head mkdir mv rm sed sleep tar tr xargs "$@"; do
        command -v "$program" >/dev/null || { echo "\`$program\`"; return; }
    done
    ulimit -m $((tag + 2)) && grep -q " $(((tag + 2) * 1024)) " /proc/$$/limits ||
        echo "Linux's /proc, with no limit on resident memory"
    find / -maxdepth 0 -printf '' || echo 'GNU find'
    sed -z '' </dev/null || echo 'GNU sed'
    tar --hard-dereference --version >/dev/null || echo 'GNU tar'
}

# Makes the root. Prints its real path, then the variables that choose the shell and a toolchain.
survey() {
    mkdir -p "$1" && cd -P "$1" && printf '%s\0' "$PWD" "PATH=$PATH" "USER=$USER" || return
    ! bash=$(command -v bash) || printf '%s\0' "SHELL=$bash"
    for entry in CARGO_HOME=.cargo GOMODCACHE=go/pkg/mod NVM_DIR=.nvm PYENV_ROOT=.pyenv \
        RUSTUP_HOME=.rustup MISE_DATA_DIR=.local/share/mise ASDF_DATA_DIR=.asdf; do
        eval "folder=\${${entry%=*}:-\$HOME/${entry#*=}}"
        [ ! -d "$folder" ] || printf '%s\0' "${entry%=*}=$folder"
    done
    cd /
}

# From now on the sandbox is removed when the connection ends, and after $1 to twice $1 seconds
# without a `beat`.
guard() {
    trap abandon EXIT
    trap exit HUP INT PIPE TERM
    (
        trap 'heard=yes' USR1
        while heard= && sleep "$1"; do [ "$heard" ] || abandon; done
    ) >/dev/null 2>&1 &
    watch=$!
    mkdir -m 700 "$root/$id"
}

beat() { kill -s USR1 "$watch"; }

abandon() {
    trap '' HUP INT PIPE TERM
    finish >/dev/null 2>&1
    kill -s KILL -- -$$ "$watch" $$
}

# Makes a run's folder, under the name $1 unless another sandbox has that, and prints the name.
# $2 is the script that keeps a login shell's PATH.
make_run_folder() {
    name=$1
    mkdir -m 700 "$root/$name" 2>/dev/null || { name=$id-work && mkdir -m 700 "$root/$name"; } &&
        mkdir "$root/$name/owner-$id" "$root/$name/files" "$root/$name/state" "$root/$name/host" \
            "$root/$name/clock" "$root/$name/tmp" "$root/$name/shared-tmp" &&
        printf %s "$2" >"$root/$name/login-path.sh" && mkdir -p "$root/$id/home" && printf %s "$name"
}

# Ends the run's processes and removes its folder, the sign of its owner last.
vacate() {
    sweep "$tag" $((tag + 1))
    swept=$?
    for sign in "$root"/*/"owner-$id"; do
        [ ! -d "$sign" ] || { remove "${sign%/*}"/[!o]* && remove "${sign%/*}"; } || return
    done
    return $swept
}

finish() { vacate && remove "$root/$id"; }

remove() {
    rm -rf "$@" 2>/dev/null || { chmod -R u+rwx "$@" 2>/dev/null; rm -rf "$@"; }
}

# Kills every process with one of these tags, and waits until they are gone.
sweep() {
    tags=$(($1 * 1024))\|$((${2:-$1} * 1024))
    round=0
    while :; do
        alive=
        for limits in $(grep -lsE "^Max resident set +[0-9]+ +($tags) " /proc/[0-9]*/limits); do
            process=${limits%/limits}
            state=
            read -r state <"$process/stat"
            case ${state##*) } in [XZ]*) ;; *) alive=${process#/proc/} ;; esac
            kill -s KILL "${process#/proc/}"
        done 2>/dev/null
        [ "$alive" ] || return 0
        round=$((round + 1))
        [ $round -lt 200 ] || { echo "process $alive does not end" >&2; return 1; }
        [ $round -lt 3 ] || sleep 0.05
    done
}
