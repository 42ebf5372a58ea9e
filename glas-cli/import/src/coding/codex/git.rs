//! Codex's sandbox keeps `.git` read-only, so a change there needs an approval or an allow rule.

use glas_core::plan::Decision;
use serde_json::json;

use crate::coding::permissions::{Permissions, argument};

const WRITES: &str = "add am bisect checkout checkout-index cherry-pick commit fetch filter-branch \
    gc init maintenance merge mv pack-refs prune pull read-tree rebase repack replace reset restore \
    revert rm sparse-checkout stash switch update-index update-ref";
/// The writing forms of subcommands that also list.
const WRITING_FORMS: [&str; 8] = [
    "git branch {[a-zA-Z0-9],-[cCdDfmMu],--copy,--delete,--move,--set,--unset}*",
    "git tag {[a-zA-Z0-9],-d,--delete}*",
    "git config [a-zA-Z]* ?*",
    "git config --{add,edit,remove,rename,replace,unset}*",
    "git remote {add,prune,remove,rename,rm,set-,update}*",
    "git worktree {add,lock,move,prune,remove,repair,unlock} *",
    "git submodule {add,deinit,init,sync,update} *",
    "git notes {add,append,copy,edit,merge,prune,remove} *",
];
/// These may refresh the index, which changes nothing in it that counts.
const READS: &str = "status diff";
/// Arguments in which the shell runs and redirects nothing.
const ARGUMENTS: &str = r#"( ([^;&|<>$`(){}'"\\\n]|'[^']*'|"[^"$`\\]*")*)?"#;

/// Those that ask before they run.
pub(super) fn writing_commands() -> impl Iterator<Item = String> {
    let whole = WRITES.split_whitespace().map(|subcommand| format!("git {subcommand} *"));
    whole.chain(WRITING_FORMS.map(String::from))
}

/// Asks about any other change in `.git`, whatever made it.
///
/// A line is exempt if it has only git commands that have asked, that only read or that are `allowed`.
pub(super) fn guard_folder(allowed: &[String], origin: &str, permissions: &mut Permissions) {
    let is_plain = |prefix: &&str| {
        prefix.split(' ').next() == Some("git")
            && prefix.chars().all(|c| c.is_ascii_alphanumeric() || " -".contains(c))
    };
    let known: Vec<_> = WRITES.split_whitespace().chain(READS.split(' ')).collect();
    let mut starts = vec![format!("git ({})", known.join("|"))];
    let own = allowed.iter().filter_map(|glob| glob.strip_suffix(" *")).filter(is_plain);
    starts.extend(own.map(String::from));
    let line = format!("^(({}){ARGUMENTS}((&&|;) *|$))+$", starts.join("|"));
    let exempt = argument("command", &json!({ "pattern": line, "not": { "pattern": "--ou" } }));
    let matchers =
        json!({ "effects": ["write"], "paths": [".git/**"], "arguments": { "not": exempt } });
    permissions.add(Decision::Ask, matchers, origin);
    permissions.guards_git = true;
}
