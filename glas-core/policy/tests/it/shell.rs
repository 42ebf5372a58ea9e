//! What a shell line is planned into.

use glas_core::plan::Part;
use glas_policy::plan_shell;

/// `?` is an unknown word, and `!` an unclear part.
fn show(part: &Part) -> String {
    match (&part.unclear, &part.command) {
        (Some(_), _) => "!".into(),
        (_, Some(words)) => {
            words.iter().map(|w| w.as_deref().unwrap_or("?")).collect::<Vec<_>>().join(" ")
        }
        _ => format!("{}:{}", part.effect, part.path.as_ref().or(part.host.as_ref()).unwrap()),
    }
}

#[track_caller]
fn check(lines: &[(&str, &str)]) {
    let wrong: Vec<_> = lines
        .iter()
        .map(|(line, expected)| {
            (line, expected, plan_shell(line).iter().map(show).collect::<Vec<_>>().join("; "))
        })
        .filter(|(_, expected, planned)| planned != *expected)
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn everyday_lines_are_clear() {
    check(&[
        ("# nothing", ":"),
        ("cat > a.rs <<'EOF'\n$(x) `y`\nEOF\nls", "cat; write:a.rs; ls"),
        ("cat <<A >a; cat <<-B >b\n$(x)\nA\n\tb\n\tB", "cat; x; write:a; cat; write:b"),
        ("git commit -m \"$(cat <<'EOF'\nIt's (done)\nEOF\n)\"", "cat; git commit -m ?"),
        ("git commit -m \"$(cat <<'EOF'\nDone\nEOF)\" && ls", "cat; git commit -m ?; ls"),
        ("cd x && cargo test 2>&1 | tail -n 5", "cd x; cargo test; tail -n 5"),
        ("for f in *.rs; do wc -l \"$f\"; done > n", "wc -l ?; write:n"),
        ("[ -f x ] && [[ $a =~ ^(b|c)$ ]]", "[ -f x ]; [[ ? =~ ^ ( b | c ) $ ]]"),
        ("export A=b; FOO=1 make &>/dev/null", "export A=b; make"),
        ("export PATH=$HOME/bin:$PATH", "export ?; PATH="),
        ("while IFS= read -r l; do echo ${l%.*}; done < <(ls)", "read -r l; echo ?; ls"),
        ("case $1 in a|b) x;; *) y;; esac; a=(1 $(z))", "x; y; z"),
        (
            "set -euo pipefail; command -v x; git show HEAD@{1}",
            "set -euo pipefail; command -v x; git show HEAD@{1}",
        ),
        ("for ((i=0; i<3; i++)); do echo $((i*(2+1))); done", "echo ?"),
        (". .venv/bin/activate; bash run.sh", ". .venv/bin/activate; bash run.sh"),
        ("gi\\\nt $'pu\\x73h' \\\n  a", "git push a"),
    ]);
}

#[test]
fn redirections_follow_the_folder() {
    check(&[
        ("cd a && x > f", "cd a; x; write:a/f"),
        ("cd a; x > f", "cd a; x; write:f; write:a/f"),
        ("cd a || x > f", "cd a; x; write:f"),
        ("cd a || exit 1; x <> f", "cd a; exit 1; x; read:a/f; write:a/f"),
        ("(cd a); cd b | x; x > f", "cd a; cd b; x; x; write:f"),
        ("cd a/.. && x > f", "cd a/..; x; write:f; write:a/../f"),
        ("cd $X && x > f 2> /tmp/g", "cd ?; x; !; write:/tmp/g"),
        ("x > ~/a > \"$HOME/b\" > '~'/c", "x; write:~/a; write:~/b; write:./~/c"),
        ("x > /dev/tcp/example.com/80 2>&- >/dev/fd/3", "x; network:example.com:80"),
    ]);
}

#[test]
fn wrappers_are_looked_through() {
    check(&[
        ("timeout -k 1 5 nice -n3 x", "timeout -k 1 5 nice -n3 x; nice -n3 x; x"),
        ("env -C a sh -c 'x > f'", "env -C a sh -c x > f; sh -c x > f; x; write:f; write:a/f"),
        ("env -S 'A=b x y'", "env -S A=b x y; env A=b x y; x y"),
        ("xargs -n1 rm", "xargs -n1 rm; rm ?"),
        ("find . -exec x {} +", "find . -exec x {} +; x ?"),
        ("bash <<'E'\nx\nE", "bash; x"),
        ("trap 'x' EXIT; f() { eval y; }", "trap x EXIT; x; eval y; y"),
    ]);
}

#[test]
fn what_cannot_be_told_is_unclear() {
    let long = [
        "$(".repeat(100_000),
        "${a:-".repeat(100_000),
        "f() ".repeat(100_000),
        "a=(".repeat(100_000),
        "eval ".repeat(100_000),
        "env ".repeat(100_000),
        "a;".repeat(100_000),
        format!("cd {}; {}", "d".repeat(4000), "a=1;".repeat(10_000)),
        "a".repeat(2 << 20),
    ];
    let lines = [
        "x | sh",
        "sh -c \"$X\"",
        "source <(x)",
        "x | bash /dev/stdin",
        "{a,b}",
        "/bin/r?",
        "x > $F",
        "alias a=b",
        "hash -p a b",
        "env --odd x",
        "xargs sh -c",
        "xargs env",
        "if x",
        "a\0b",
        "CDPATH=a; cd b && x > f",
        "HOME=.; x > ~/f",
        "f() { x > g; }; cd a; f",
        "while x; do y > f; cd a; done",
        "printf -v 'a[$(x)]' b",
        "export $X",
        "a[ # ]=1; x",
    ];
    for line in lines.into_iter().chain(long.iter().map(String::as_str)) {
        let unclear = plan_shell(line).iter().any(|part| part.unclear.is_some());
        assert!(unclear, "{}", glas_core::text::head(line, 60));
    }
}
