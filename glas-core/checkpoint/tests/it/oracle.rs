//! Random checkouts and random commands, with real git in a plain copy as the oracle.

use std::collections::BTreeSet;

use fastrand::Rng;
use glas_checkpoint::ScanMode;
use glas_core::Code;
use glas_core::review::ApplyOptions;

use crate::{Fixture, SNAPSHOT, on_branch, shell, unapply};

const SEEDS: u64 = 24;
/// With fixed names and dates, the same commands make the same commits everywhere.
const SAME: &str = "export GIT_AUTHOR_NAME=u GIT_COMMITTER_NAME=u EMAIL=u@example.com GIT_EDITOR=true HOME=/nonexistent
    export GIT_AUTHOR_EMAIL=u@example.com GIT_COMMITTER_EMAIL=u@example.com
    export GIT_AUTHOR_DATE=2020-01-01T00:00Z GIT_COMMITTER_DATE=2020-01-01T00:00Z";

/// Each is committed, and any of them may be.
const HISTORIES: [&str; 4] = [
    "git-crypt init; echo 'db.secret filter=git-crypt' >>.gitattributes; echo PLAIN-TEXT >db.secret",
    "git lfs install --local; git lfs track '*.bin'; echo PLAIN-TEXT-LFS >model.bin",
    "echo '*.txt text eol=crlf' >>.gitattributes; printf 'one\\r\\ntwo\\r\\n' >dos.txt",
    "mkdir -p out; echo tracked >out/tracked; git add -f out; ln -s a link; echo run >run; chmod +x run",
];

const PENDING: [&str; 9] = [
    "echo MINE-unstaged >>long",
    "sed -i '1s/.*/MINE-staged/' long; git add long",
    "echo MINE-untracked >notes",
    "echo MINE-new >added; git add added",
    "echo MINE-ignored >.env",
    "rm d/b",
    "git update-index --skip-worktree conf; echo MINE-hidden >conf",
    "echo MINE-stashed >a; git stash -q -- a",
    "chmod 600 a",
];

const COMMANDS: [&str; 24] = [
    "sed -i \"${N}s/.*/agent-$N/\" long",
    "echo agent-$N >>a",
    "echo agent-$N >new-$N",
    "mkdir -p e/f; echo agent-$N >e/f/g",
    "rm -rf d; echo agent-$N >d",
    "git mv a moved-$N",
    "mv run d/run",
    "chmod +x long",
    "ln -sfn long link",
    "mkdir -p out; echo agent-$N >out/built-$N",
    "mkdir -p out; echo agent-$N >out/forced; git add -f out/forced",
    "echo 'new-*' >>.gitignore",
    "sed -i /out/d .gitignore",
    "test -e db.secret && echo PLAIN-TEXT-$N >db.secret",
    "test -e model.bin && echo PLAIN-TEXT-LFS-$N >model.bin",
    "test -e dos.txt && printf \"$N\\r\\n\" >>dos.txt",
    "find . -name .git -prune -o -type f -exec touch {} +",
    "git add -A; git commit -qm $N",
    "git commit -qam $N",
    "echo agent-$N >own; git add own; git commit -qm $N own",
    "git stash -q; echo agent-$N >between; git stash pop -q",
    "git checkout -q -- .",
    "git reset -q --hard",
    "git checkout -qb side-$N",
];

/// Each file's path with its kind and checksum, but for what `left` covers.
fn contents(fixture: &Fixture, folder: &str, left: &[&str]) -> BTreeSet<String> {
    let list = "find . -name .git -prune -o -type l -printf '%P link %l\\n' -o -type f -printf '%P ' \\( -perm -100 -printf 'x ' -o -true \\) -exec sh -c 'cksum <\"$0\"' {} \\;";
    let is_left = |line: &&str| {
        left.iter().any(|path| {
            line.strip_prefix(path).is_some_and(|rest| path.ends_with('/') || rest.starts_with(' '))
        })
    };
    shell(&fixture.path(folder), list)
        .lines()
        .filter(|line| !is_left(line))
        .map(str::to_owned)
        .collect()
}

fn some<'a>(rng: &mut Rng, scripts: &[&'a str]) -> Vec<&'a str> {
    scripts.iter().copied().filter(|_| rng.u8(..5) < 2).collect()
}

#[test]
fn apply_branch_and_undo_agree_with_real_git() {
    let (mut branches, mut refusals) = (0, 0);
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let history = [vec!["seq 60 >long; echo setting >conf"], some(&mut rng, &HISTORIES)]
            .concat()
            .join("\n");
        let pending = some(&mut rng, &PENDING).join("\n");
        let fixture = Fixture::repo(&format!(
            "{SAME}\n{history}\ngit add -A; git commit -qm second\n{pending}"
        ));
        fixture.user("cp -a . ../oracle; cd ../oracle; rm -f .env; git stash clear");
        let mut files = fixture.start();
        assert_eq!(
            fixture.agent("git status"),
            shell(&fixture.path("oracle"), "git status"),
            "seed {seed}"
        );
        let mut story = format!("seed {seed}:\n{history}\n{pending}\n--");
        for number in 10..rng.u8(14..20) {
            let command = COMMANDS[rng.usize(..COMMANDS.len())];
            story.extend(["\n", command]);
            for folder in ["oracle", "session/files"] {
                shell(
                    &fixture.path(folder),
                    &format!("{SAME}; N={number}; ({command}) >/dev/null 2>&1 || true"),
                );
            }
            files.checkpoint(ScanMode::Incremental).unwrap();
        }
        let at = files.latest();
        let before = fixture.user(&format!("git status --porcelain; {SNAPSHOT}"));

        match files.branch(at, &on_branch("work"), "rest") {
            Ok(branch) => {
                let listed: BTreeSet<_> = branch
                    .remarks
                    .commits
                    .iter()
                    .flat_map(|it| &it.files)
                    .map(|it| &*it.path)
                    .collect();
                let held =
                    fixture.user("git fsck; git log --no-renames --format= --name-only main..work");
                assert_eq!(
                    held.lines().filter(|line| !line.is_empty()).collect::<BTreeSet<_>>(),
                    listed,
                    "{story}"
                );
                let objects =
                    "git rev-list --objects --no-object-names main..work | git cat-file --batch";
                let leaks =
                    fixture.user(&format!("{objects} | grep -a 'MINE\\|PLAIN-TEXT' || true"));
                assert_eq!(leaks, "", "{story}");
                branches += 1;
            }
            Err(error) => {
                assert_eq!(error.code, Code::CONFLICT, "{story}\n{error}");
                refusals += 1;
            }
        }

        let review = fixture.review(&ApplyOptions::default());
        let plan = files.plan_apply(at, &ApplyOptions::default()).unwrap();
        assert_eq!(
            plan.files().iter().map(glas_checkpoint::Change::label).collect::<Vec<_>>(),
            review.files,
            "{story}"
        );
        files.transfer(plan).unwrap();
        let left: Vec<_> =
            review.remarks.left_behind.iter().map(|it| &*it.path).chain([".env"]).collect();
        assert_eq!(
            contents(&fixture, "src", &left),
            contents(&fixture, "oracle", &left),
            "{story}"
        );
        if !review.files.is_empty() {
            unapply(&mut files, at).unwrap();
        }
        assert_eq!(fixture.user(&format!("git status --porcelain; {SNAPSHOT}")), before, "{story}");
    }
    assert!(branches > SEEDS / 3 && refusals > 0, "{branches} branches, {refusals} refusals");
}
