//! A checkout in which a user and an agent take turns, each by a shell script.

use std::collections::VecDeque;
use std::process::Command;
use std::sync::{Arc, Mutex};

use glas_testkit::ScriptedModel;

use super::*;

/// An agent's script prints this last, so a script that broke off fails its test.
const FINISHED: &str = "[script finished]";
const CONTENTS: &str = "find . -path ./.git -prune -o -type f -exec cksum {} + | sort -k3";
const MODES: &str = r"find . -path ./.git -prune -o -printf '%p %m %l\n' | sort";

/// Its commands are lines of words, and start in `cwd/`, outside the checkout.
pub(super) struct Project {
    pub world: World,
    /// The options of a `bwrap` in which the binary is to start.
    pub namespace: Vec<String>,
    replies: Arc<Mutex<VecDeque<Reply>>>,
}

impl Project {
    /// The usual repo, after the user has run `set_up` in it.
    #[track_caller]
    pub(super) fn new(set_up: &str) -> Self {
        let replies = Arc::new(Mutex::new(VecDeque::new()));
        let queue = replies.clone();
        let next = move || queue.lock().unwrap().pop_front();
        let model = ScriptedModel::answering(move |_| next().unwrap_or(Reply::text("Done.")));
        let project = Self { world: World::with_model(model), namespace: Vec::new(), replies };
        project.sh(set_up);
        project
    }

    /// Runs a script in the checkout, and returns what it prints.
    #[track_caller]
    pub(super) fn sh(&self, script: &str) -> String {
        let mut shell = self.world.program("sh");
        shell.args(["-ec", script]).current_dir(self.world.path("repo"));
        self.world.finish(&mut shell).ok().stdout.trim_end().to_owned()
    }

    pub(super) fn command(&self, line: &str) -> Command {
        let mut command = self.world.command(&[]);
        if !self.namespace.is_empty() {
            command = self.world.program("bwrap");
            command.args(["--dev-bind", "/", "/", "--die-with-parent"]).args(&self.namespace);
            command.arg(glas_testbed::binary());
        }
        command.args(line.split_whitespace());
        command
    }

    pub(super) fn glas(&self, line: &str) -> Ran {
        self.glas_in("cwd", line)
    }

    pub(super) fn glas_in(&self, folder: &str, line: &str) -> Ran {
        self.world.finish(self.command(line).current_dir(self.world.path(folder)))
    }

    /// What a command that must succeed prints with `--json`.
    #[track_caller]
    pub(super) fn json(&self, line: &str) -> Value {
        self.glas(&format!("{line} --json")).ok().json()
    }

    /// Runs a command that must fail and leave the checkout as it is.
    #[track_caller]
    pub(super) fn refused(&self, line: &str) -> Ran {
        let before = self.state();
        let ran = self.glas(line).exits(1);
        assert_eq!(self.state(), before, "{ran}");
        ran
    }

    /// Sets the model's next replies. After them it ends the run.
    pub(super) fn plan(&self, replies: impl IntoIterator<Item = Reply>) -> &Self {
        self.replies.lock().unwrap().extend(replies);
        self
    }

    /// The agent runs `script` in a new session on the checkout.
    #[track_caller]
    pub(super) fn start(&self, script: &str) -> Ran {
        self.start_with("--repo ../repo", script)
    }

    #[track_caller]
    pub(super) fn start_with(&self, flags: &str, script: &str) -> Ran {
        self.run(&format!("-p {PROFILE} {flags}"), script)
    }

    /// The agent runs `script` in the newest run's session.
    #[track_caller]
    pub(super) fn go_on(&self, script: &str) -> Ran {
        self.go_on_with("", script)
    }

    #[track_caller]
    pub(super) fn go_on_with(&self, flags: &str, script: &str) -> Ran {
        self.run(&format!("--session {} {flags}", self.newest("session_id")), script)
    }

    /// A run that must complete, whose last call is `script`, which must succeed.
    #[track_caller]
    pub(super) fn run(&self, flags: &str, script: &str) -> Ran {
        let ran = self.attempt(flags, script).ok();
        assert_has(&self.last_result(), FINISHED);
        ran
    }

    pub(super) fn attempt(&self, flags: &str, script: &str) -> Ran {
        self.plan([Reply::shell(format!("set -e\n{script}\necho '{FINISHED}'"))]);
        self.glas(&format!("run Work {flags}"))
    }

    /// A chat that reads `lines`.
    pub(super) fn chat(&self, flags: &str, lines: &str) -> Ran {
        self.world.write("typed", lines);
        let typed = std::fs::File::open(self.world.path("typed")).unwrap();
        self.world.finish(self.command(&format!("chat {flags}")).stdin(typed))
    }

    /// What the agent's newest script printed.
    pub(super) fn seen(&self) -> String {
        self.last_result().split(FINISHED).next().unwrap().trim_end().to_owned()
    }

    /// All that the agent has been told in the user's name.
    pub(super) fn told(&self) -> String {
        self.world.model.requests().pop().unwrap().user_messages().concat()
    }

    /// A text field of the newest run's evidence.
    pub(super) fn newest(&self, field: &str) -> String {
        self.json("show last")[field].as_str().unwrap().to_owned()
    }

    /// The checkout's files, with their modes, and its refs.
    pub(super) fn state(&self) -> String {
        self.sh(&format!("{CONTENTS}; {MODES}; git for-each-ref"))
    }

    /// Reviews and then applies. It asserts that the review changed nothing, that both list the
    /// same files, and that the checkout ends as `git apply` of the review would leave it.
    #[track_caller]
    pub(super) fn apply(&self, options: &str) -> Value {
        let before = self.state();
        let review = self.json(&format!("diff last {options}"));
        self.world.write("patch", self.glas(&format!("diff last {options}")).ok().stdout);
        assert_eq!(self.state(), before);
        let expected = self.sh(&format!(
            "rm -rf ../twin; cp -a . ../twin; cd ../twin; rm -rf .git
            test ! -s ../patch || git apply ../patch; {CONTENTS}"
        ));
        let applied = self.json(&format!("apply last {options}"));
        assert_eq!(applied["files"], review["files"]);
        assert_eq!(self.sh(CONTENTS), expected);
        applied
    }

    /// Reviews and then makes the branch `work`. It asserts that both list just what the branch
    /// changes since it left HEAD, and that the checkout's files stay as they are.
    #[track_caller]
    pub(super) fn branch(&self, options: &str) -> Value {
        let before = self.sh(CONTENTS);
        let review = self.json(&format!("diff last --branch work {options}"));
        let made = self.json(&format!("apply last --branch work {options}"));
        assert_eq!((&review["kind"], &review["files"]), (&json!("branch"), &made["files"]));
        assert_eq!(made["commit"], self.sh("git rev-parse work"));
        let changed = self.sh("git diff --no-renames --name-only HEAD...work");
        assert_eq!(paths(&made).join("\n"), changed);
        assert_eq!(self.sh(CONTENTS), before);
        made
    }

    fn last_result(&self) -> String {
        self.world.model.requests().pop().unwrap().tool_results().pop().unwrap()
    }
}
