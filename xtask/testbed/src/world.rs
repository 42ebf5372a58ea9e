//! A scratch machine for the real binary: its folders, a repo, a catalog and a scripted model.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use glas_core::evidence::ExecutionEvidence;
use glas_core::journal::Record;
use glas_testkit::{Reply, ScriptedModel};
use serde_json::Value;
use tempfile::TempDir;

use crate::{PROFILE, Ran, Running, binary};

/// The secret of `credential.test`, which the test route sends.
pub const SECRET: &str = "sk-test-0123456789abcdef";

/// Below one temporary root: `glas/` (`GLAS_HOME`), `home/` (`HOME`), `cwd/` (where commands
/// start) and `repo/`, a git repo with `README.md` and `src/main.py` in one commit.
pub struct World {
    pub model: ScriptedModel,
    root: TempDir,
}

impl World {
    /// A world whose model plays `replies`.
    pub fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        Self::with_model(ScriptedModel::start(replies))
    }

    pub fn with_model(model: ScriptedModel) -> Self {
        let world = Self { model, root: tempfile::tempdir().unwrap() };
        std::fs::create_dir(world.path("cwd")).unwrap();
        world.write("home/.gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n");
        world.write("repo/README.md", "# Sample\n");
        world.write("repo/src/main.py", "print('hello')\n");
        world.git(&["init", "--quiet", "--initial-branch=main"]);
        world.git(&["add", "."]);
        world.git(&["commit", "--quiet", "--message=Start"]);
        world.write_catalog();
        world
    }

    /// Runs the binary to its end.
    pub fn glas(&self, arguments: &[&str]) -> Ran {
        self.finish(&mut self.command(arguments))
    }

    /// Runs a task on [`PROFILE`] and the repo to its end, with further `flags`.
    pub fn run(&self, flags: &[&str]) -> Ran {
        self.finish(self.run_command().args(flags))
    }

    /// Runs a request for [`PROFILE`] and the repo, with `fields` in place of its own.
    pub fn run_request(&self, fields: &Value) -> Ran {
        let mut request = self.request();
        request.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.write("request.json", request.to_string());
        self.glas(&["run", "--request", &self.arg("request.json"), "--json"])
    }

    /// The binary with `arguments`, to adjust and give to [`finish`](Self::finish) or
    /// [`spawn`](Self::spawn).
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(binary());
        command.args(arguments);
        command
    }

    /// The command behind [`run`](Self::run).
    pub fn run_command(&self) -> Command {
        self.command(&["run", "-p", PROFILE, "--repo", &self.arg("repo"), "Do the task"])
    }

    /// Any program, in this world's environment, which keeps only `PATH` of the real one.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.path("cwd"))
            .stdin(std::process::Stdio::null())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.path("home"))
            .env("GLAS_HOME", self.path("glas"))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("TEST_MODEL_KEY", SECRET);
        command
    }

    pub fn finish(&self, command: &mut Command) -> Ran {
        self.spawn(command).wait()
    }

    /// Starts `command` in the background. It is killed when the result is dropped.
    pub fn spawn(&self, command: &mut Command) -> Running {
        Running::start(command, &self.path(""))
    }

    /// Runs git in the repo, and returns what it prints.
    pub fn git(&self, arguments: &[&str]) -> String {
        self.finish(self.program("git").args(arguments).current_dir(self.path("repo"))).ok().stdout
    }

    pub fn evidence(&self, run: &str) -> ExecutionEvidence {
        self.glas(&["show", run, "--json"]).ok().evidence()
    }

    pub fn journal(&self, run: &str) -> Vec<Record> {
        let audit = self.glas(&["audit", run, "--json"]).ok();
        audit.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// A path below the root, such as `repo/README.md`.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.path().canonicalize().unwrap().join(path).components().collect()
    }

    /// As [`path`](Self::path), for a command line.
    pub fn arg(&self, path: &str) -> String {
        self.path(path).to_str().unwrap().to_owned()
    }

    /// Writes a file below the root, and the folders that it needs.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs_err::read_to_string(self.path(path)).unwrap()
    }
}

/// Polls until `look` finds something. The deadline is for a loaded machine.
#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_mins(2);
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(3));
    }
}
