# The functions of the shell that works on files. Statuses from 10 up are those of `files.rs`.

# Enters the folder $2, then each further name, following no link. With $1 `make`, makes them.
descend() {
    make=$1
    cd -P "$2" || return
    shift 2
    for name; do
        [ ! -L "./$name" ] || return 11
        if [ ! -e "./$name" ]; then
            [ "$make" = make ] || return 10
            mkdir "./$name" || return
        fi
        [ -d "./$name" ] || return 11
        cd "./$name" 2>/dev/null || return 12
    done
}

is_file() {
    [ ! -L "./$1" ] || return 13
    [ -e "./$1" ] || return 10
    [ ! -d "./$1" ] || return 14
    [ -f "./$1" ] || return 15
}

# Replaces the file $1 by way of the draft $2 with what printf makes of $3.
put() {
    is_file "$1"
    found=$?
    [ $found = 0 ] || [ $found = 10 ] || return $found
    printf %b "$3" | cat >"./$2" && { [ $found = 10 ] || chmod --reference="./$1" "./$2"; } &&
        mv -fT "./$2" "./$1" || { rm -f "./$2"; return 1; }
}

# Lists $1 itself, or what `find` finds in it with the further arguments.
show() {
    name=./$1
    shift
    [ -L "$name" ] || [ -e "$name" ] || return 10
    [ ! -L "$name" ] && [ -d "$name" ] || set -- -maxdepth 0
    find "$name" -ignore_readdir_race "$@" -printf '%y %s %P\0' || true
}

# Prints each argument's target if it is a link, and a NUL.
links() {
    for name; do
        case $name in /*) ;; *) name=./$name ;; esac
        [ ! -L "$name" ] || find "$name" -maxdepth 0 -printf %l
        printf '\0'
    done
}

# Prints the time by the file system's clock, then how the folder $2 differs from the listing $old:
# a line with `-` for each entry that has gone, and one with `+` for each that has come. The listing
# is then $new. The further arguments say which folders are not entered. A line holds the change
# time, which no program can set. What we may not read is made readable, or it could hide a change.
scan() {
    # `find` fails in a folder that it could not return to.
    cd / && true >"$1" && find "$1" -printf '%C@\n' || return
    cd -P "$2" 2>/dev/null || { chmod u+rx "$2" && cd -P "$2"; } || return
    shift 2
    new=$({
        find . -ignore_readdir_race -mindepth 1 -maxdepth 129 \
            -type d -printf 'd 0 0 0 0.0 %P\0' \
            \( \( "$@" \) -prune -o -perm -500 -o -exec chmod u+rx {} \; -o -true \) -o \
            \( ! -type f -o -perm -400 -o -exec chmod u+r {} \; -o -true \) \
            -printf '%y %m %s %i %C@ %P\0' && printf 'end\0'
    } | sed -z 's/\\/\\\\/g; s/\n/\\n/g' | tr '\0' '\n')
    case $new in end | *'
end') ;; *) return 1 ;; esac
    [ "$old" = "$new" ] || printf '%s\n%s\n' "${old:-end}" "$new" | awk '
        $0 == "end" { is_new = 1; next }
        !is_new { gone[$0] = 1; next }
        $0 in gone { gone[$0] = 0; next }
        { print "+" $0 }
        END { for (line in gone) if (gone[line]) print "-" line }'
}

# Prints an archive of these paths. A file that changes meanwhile is found by the next scan.
pack() {
    printf './%s\0' "$@" |
        tar -cf - --format=gnu --hard-dereference --ignore-failed-read --no-recursion --null -T -
    [ $? -le 1 ]
}

unlock() { printf './%s\0' "$@" | xargs -0 chmod u+rwx 2>/dev/null || true; }

remove() {
    printf './%s\0' "$@" | xargs -0 rm -rf 2>/dev/null && return
    for name; do [ -L "./$name" ] || chmod -R u+rwx "./$name" 2>/dev/null; done
    printf './%s\0' "$@" | xargs -0 rm -rf
}
