//! Deny and ask rules see past a program's options, and allow rules do not.

use glas_policy::Policy;
use serde_json::json;

use crate::{all_get, compile};

fn restricting(decision: &str) -> Policy {
    let commands = [
        "git push *",
        "git reset --hard *",
        "{npm,pnpm,cargo} publish *",
        "kubectl delete *",
        "docker compose down *",
        "gh pr merge *",
        "rm -rf *",
        "twine *",
        "python3",
        "python3 deploy.py *",
        "ship it",
    ];
    compile(&json!({ "rules": [
        { "id": "work", "decision": "allow", "effects": ["execute", "write"] },
        { "id": "named", "decision": decision, "commands": commands },
    ]}))
    .unwrap()
}

#[test]
fn options_hide_no_command() {
    let lines = [
        "git -C . push",
        "git -c a=b --no-pager push origin main",
        "git --git-dir=.git --work-tree . push",
        "git -C \"$dir\" push",
        "git --git-dir=\"$dir\" push",
        "git $flags push",
        "git -C push push",
        "git --new-option value push",
        "git -C . reset -q --hard",
        "/usr/bin/git -C . push",
        "/usr/lib/git-core/git-push origin",
        "env A=b timeout 5 git -C . push",
        "find . -name .git -exec git --git-dir {} push ';'",
        "bash -c 'git -C . push'",
        "git -c alias.x=push x",
        "git -c Alias.X='-p push' -C . x origin",
        "git -c alias.a=b -c alias.b=push a",
        "git -c alias.x='!cd .. && git' x push",
        "git submodule --quiet foreach --recursive git push",
        "npm --prefix x publish",
        "npm --force true publish",
        "pnpm -r --filter web publish",
        "cargo +nightly publish",
        "cargo +nightly -Zunstable-options -q publish",
        "rustup run nightly cargo publish",
        "kubectl -n p delete pod a",
        "kubectl -np delete pod a",
        "docker --context x compose -f a.yml --dry-run down",
        "gh pr -R a/b merge 1",
        "rm -v -rf a",
        "uv run --with twine twine upload",
        "python3.13 -u -m twine upload",
        "flock -n lock npx -y npm -s publish",
        "git submodule foreach --recursive 'git push origin main'",
        "git submodule foreach 'git status && git push || true'",
        "git submodule foreach sh -c 'git push'",
        "watch 'git push'",
        "watch -n 5 'git -C .' push",
        "flock l -c 'git push'",
        "flock l -c \"watch 'git push'\"",
        "npx -c 'git push'",
        "npm exec --call='git push'",
        "uv run env A=b git push",
        "python3 -u deploy.py",
        "ship -a -b value --c=d -- it",
    ];
    all_get(&restricting("deny"), "deny named", &lines);
    all_get(&restricting("ask"), "ask named", &lines);
}

#[test]
fn ordinary_work_is_not_taken_for_them() {
    let lines = [
        "git commit -m push",
        "git commit -m 'git push'",
        "git stash push",
        "git --no-pager stash push",
        "git -C . stash push -m a",
        "git log --grep push",
        "git -C push status",
        "git -c push log",
        "git --help push",
        "git help push",
        "git pushd",
        "git add $files push",
        "git -c alias.x=push status",
        "git -c alias.x=push -c alias.x=log x",
        "git -c alias.x=x x",
        "git -C . reset --soft HEAD~",
        "echo git -C . push",
        "npm run publish",
        "npm --silent run publish",
        "npm --prefix publish test",
        "cargo +nightly -q test publish",
        "kubectl -n delete get pods",
        "docker compose logs down",
        "uv run --with twine pytest",
        "uv run pytest twine",
        "watch 'git stash push'",
        "flock l -c 'echo git push'",
        "flock l git commit -m 'a; git push'",
        "npx echo 'git push'",
        "python3 -V",
        "python3 -m pytest deploy.py",
        "ship --mode=fast check it",
    ];
    all_get(&restricting("deny"), "allow work", &lines);
}

#[test]
fn an_allow_rule_matches_only_what_is_written() {
    let rule = json!({ "id": "r", "decision": "allow", "commands": ["git status *", "uv run *"] });
    let policy = compile(&json!({ "rules": [rule] })).unwrap();
    all_get(&policy, "allow r", &["git status -s", "uv run pytest"]);
    let others =
        ["git -c core.fsmonitor=x status", "git-status", "npx git status", "git $X status"];
    all_get(&policy, "deny default", &others);
}

#[test]
fn a_command_with_very_many_readings_is_decided() {
    let line = format!("uv run {}true", "-a git -a uv -a run ".repeat(2000));
    all_get(&restricting("deny"), "allow work", &[&line]);
}
