//! Unclear parts, where the tool profile has them judged by their effects and where it does not.

use glas_policy::{Policy, ToolProfile};
use serde_json::{Value, json};

use crate::{all_get, compile};

/// Lines as coding agents write them, each with a part that cannot be told.
const UNCLEAR: &[&str] = &[
    r#"out=$(mktemp); ls > "$out""#,
    r#"for f in *.csv; do sort "$f" > "$f.sorted"; done"#,
    "PY=python3; $PY -V",
    r#"cd "$(git rev-parse --show-toplevel)" && ls > f"#,
    "cd \"$dir\" && cat > a.py <<'EOF'\nprint('git push')\nEOF",
    "cat > \"$tmp/a.json\" <<EOF\n{\"a\": \"$b\"}\nEOF",
    r#"while IFS= read -r line; do echo "$line"; done < "$list""#,
    "for d in a b; do cd $d; make > log 2>&1; cd ..; done",
    r#"make 2>&1 | tee "$log" > "${log%.txt}.copy""#,
    "find $dir -name '*.rs' -exec grep -l push {} +",
    "find $dirs -type f | wc -l",
    r"find . -name '*.md' -exec sh -c 'wc -l {}' \;",
    r#"git ls-files | xargs -I{} sh -c 'head -1 "{}"'"#,
    "git ls-files | xargs -i git log -1 {}",
    r#"bash -c "cd $dir && git status""#,
    r#"timeout 60 bash "$script""#,
    "bash <<EOF\ncd $dir\ngit stash push\nEOF",
    r#"source "$VENV/bin/activate" && pytest -k push"#,
    r#""$VENV/bin/python" -m pytest tests/test_push.py"#,
    "~/.cargo/bin/cargo test push",
    r#"eval "$(pyenv init -)""#,
    "export $(grep -v '^#' .env | xargs)",
    "cat setup.sh | bash",
    "${CC:-cc} -o a a.c && $(pwd)/a",
    r#"cmd=(cargo test --lib); "${cmd[@]}""#,
    r#"G=git; $G -C "$dir" status; $G add $files; $G stash push"#,
    r#""$GIT" commit -m "Say how to git push""#,
    r#"run() { echo "+ $*"; "$@"; }; run git status"#,
    r#"exec 3> "$log"; echo a >&$fd"#,
    "HOME=$(mktemp -d); echo a > ~/.gitconfig",
    "compgen -c | head",
    "PS4='+ $LINENO ' bash -x a.sh",
];

fn coding(fields: &Value) -> Policy {
    let mut profile = json!({ "default": "ask", "unclear": "effects", "rules": [
        { "id": "work", "decision": "allow", "effects": ["read", "write", "execute"] },
        { "id": "ci", "decision": "ask", "effects": ["write"], "paths": [".github/**"] },
        { "id": "push", "decision": "deny", "commands": ["git push *"] },
        { "id": "wipe", "decision": "ask", "commands": ["rm -rf *", "shred *"] },
    ]});
    profile.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    compile(&profile).unwrap()
}

#[test]
fn ordinary_lines_pass_only_where_the_profile_says_so() {
    all_get(&coding(&json!({})), "allow work", UNCLEAR);
    all_get(&coding(&json!({ "unclear": "default" })), "ask default", UNCLEAR);
    let clear = [
        "git add $files && git commit -m \"$(cat <<'EOF'\nDon't git push (yet)\n\n`a` $b\nEOF\n)\"",
        "python3 - <<'EOF'\nimport os\nprint(f'{os.sep!r}')\nEOF",
        "git diff --name-only -z | xargs -0 -n1 -P4 wc -l",
        "find . -name '*.pyc' -not -path './.git/*' -exec rm {} +",
        r#"if [[ -n "${CI:-}" && $(uname) == Linux ]]; then echo "${#a[@]} ${b//x/y}"; fi"#,
        r#"for i in $(seq 3); do curl -s "localhost:$((8000 + i))" && break || sleep 1; done"#,
        "declare -A seen=([a]=1); seen[$k]=2; n=$(< count); ((n++)) || true",
        r#"while IFS= read -r -d '' f; do echo "${f##*/}"; done < <(find . -print0)"#,
        r#"diff <(sort a) <(sort b) | awk -F'\t' '{print $1}' | sed -E 's/^(.*)$/"\1"/'"#,
        r#"tmp=$(mktemp -d); trap 'rm -r "$tmp"' EXIT; (npm start &> log &) ; wait $!"#,
    ];
    all_get(&coding(&json!({ "unclear": "default" })), "allow work", &clear);
}

#[test]
fn what_could_fit_a_rule_or_cannot_be_read_gets_the_default() {
    let lines = [
        "$G push",
        "G=git; $G push",
        "$(which git) -C . push origin",
        r#""$G" -C "$dir" push"#,
        "$SUDO git push",
        "$SUDO /usr/bin/git --no-pager push",
        "~/bin/git push",
        r#""$bin/shred" a"#,
        "$RM -rf a",
        "G=git; S=push; $G $S",
        r#"run="git push"; $run"#,
        r#"run=(git push); "${run[@]}""#,
        r#"run="git push"; eval "$run""#,
        r#"export run="ls; git push"; bash -c "$run""#,
        r#"for run in ls "git push"; do $run; done"#,
        "$SHELL -c 'cd a && git push'",
        r#"bash -c "$G push""#,
        "echo 'git push' | sh",
        "cat <<'EOF' | bash\nls\ngit push\nEOF",
        "echo git push | source /dev/stdin",
        "env --odd git push",
        "find . $action git push ';'",
        "xargs -i git push",
        "alias up='git push'",
        "echo 'a",
        "if true; then ls",
        r#"bash -c "echo $x '""#,
        "coproc ls",
        "a[ # ]=1; git push",
        "ls >&'$(git push)'",
        ">&'$unknown'\nls",
        "ls\0",
        "ls > /dev/tcp/$host/80",
        &"ls;".repeat(5000),
        &"eval ".repeat(100),
    ];
    all_get(&coding(&json!({})), "ask default", &lines);
    all_get(&coding(&json!({ "default": "deny" })), "deny default", &lines);
}

#[test]
fn what_is_written_out_beside_it_is_judged_as_ever() {
    let pushes = [
        r#"cd "$dir" && git push > log"#,
        r#"bash -c "cd $dir && git push""#,
        r#"eval "git push $remote""#,
        "ls | xargs -I{} sh -c 'git -C {} push'",
    ];
    all_get(&coding(&json!({})), "deny push", &pushes);
    all_get(&coding(&json!({})), "ask ci", &["$PY gen.py > .github/a"]);
}

#[test]
fn only_a_rule_on_effects_decides_an_unclear_part() {
    let listed = coding(&json!({ "default": "deny", "rules": [
        { "id": "commands", "decision": "allow", "commands": ["*"] },
        { "id": "paths", "decision": "allow", "paths": ["**"] },
    ]}));
    all_get(&listed, "deny default", &["$PY -V", "ls > $out", "cat < $in"]);
    let asking = coding(&json!({ "default": "deny", "rules": [
        { "id": "work", "decision": "allow", "effects": ["execute", "write"] },
        { "id": "writes", "decision": "ask", "effects": ["write"] },
    ]}));
    all_get(&asking, "ask writes", &["ls > $out"]);
    all_get(&asking, "deny default", &["cat < $in"]);
}

#[test]
fn a_profile_without_the_setting_is_stored_without_it() {
    let written = json!({
        "contract_version": "1.0", "id": "tools.test", "version": "1.0.0", "tools": [],
        "default": "deny", "require_undo": true, "rules": [], "allow_yes": true,
        "approval_timeout_seconds": 1,
    });
    assert_eq!(json!(serde_json::from_value::<ToolProfile>(written.clone()).unwrap()), written);
}

#[test]
fn an_unknown_subcommand_that_the_line_spells_out_gets_the_default() {
    let spelled = [
        "X=push; git $X r",
        "for c in status push; do git $c r; done",
        "git $(echo push) r",
        r#"X=push; git -C "$d" "$X""#,
        "git ${X:-push}",
        "echo push | xargs git",
        "F=-rf; rm $F a",
    ];
    let others = [
        "git add $files",
        "files=push; git add $files",
        r#"d=push; git -C "$d" status"#,
        "X=status; git $X",
        "X=push; git stash $X",
        "git $X test_push.py",
    ];
    for unclear in ["effects", "default"] {
        all_get(&coding(&json!({ "unclear": unclear })), "ask default", &spelled);
        all_get(&coding(&json!({ "unclear": unclear })), "allow work", &others);
    }
}
