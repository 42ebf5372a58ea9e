//! A user's home and checkout, and an agent that runs the project's tests there.
//!
//! Every project computes an answer by doubling 21, which is written in one source
//! file. Its test fails with the words `answer was N` unless it gets 42.

use std::collections::BTreeSet;
use std::io::{BufRead as _, BufReader};
use std::process::{Command, Stdio};

use glas_testbed::{PROFILE, World, binary, installed};
use glas_testkit::{Reply, ScriptedModel};
use serde_json::json;

/// It has a name because a loopback address would go past the sandbox's proxy, unrecorded.
pub(crate) const REGISTRY: &str = "http://registry.test:8080";

const SERVE_REGISTRY: &str = r#"
    python3 -m http.server 8080 --bind 127.0.0.1 --directory "$SERVED" >/dev/null 2>&1 &
    until (: </dev/tcp/127.0.0.1/8080) 2>/dev/null; do kill -0 $!; sleep 0.05; done
"#;

pub(crate) struct Project {
    world: World,
    /// What the user's shell runs when it starts.
    profile: String,
}

impl Project {
    pub(crate) fn new() -> Self {
        let world = World::new([]);
        world.set("profiles", "sandbox.profile", "profile.agent-dev-local");
        world.set("profiles", "sandbox.home", "kept");
        world.set("profiles", "tool_profile", "tools.agent-dev@1.0.0");
        world.set("profiles", "limits.timeout_seconds", 600);
        world.git(&["rm", "--quiet", "src/main.py"]);
        world.write("hosts", "127.0.0.1 localhost registry.test\n");
        // Java takes the home folder from here, and not from the environment.
        let (user, group) = (rustix::process::getuid(), rustix::process::getgid());
        let (user, group, home) = (user.as_raw(), group.as_raw(), world.arg("home"));
        world.write("passwd", format!("user:x:{user}:{group}::{home}:/bin/bash\n"));
        for folder in ["home/.local/bin", "registry"] {
            fs_err::create_dir_all(world.path(folder)).unwrap();
        }
        Self { world, profile: "export LANG=C.UTF-8 PATH=~/.local/bin:$PATH\n".into() }
    }

    /// Writes a file of the checkout, or of the home if `path` starts with `~/`.
    pub(crate) fn file(&mut self, path: &str, content: &str) -> &mut Self {
        let place = path.strip_prefix("~/").map_or(("repo", path), |rest| ("home", rest));
        self.world
            .write(&format!("{}/{}", place.0, place.1), content.replace("$REGISTRY", REGISTRY));
        self
    }

    /// Adds a line to the user's shell profile, under which Glas is started too.
    pub(crate) fn profile(&mut self, line: &str) -> &mut Self {
        self.profile.extend([line, "\n"]);
        self
    }

    /// Puts a bubblewrap without overlays first on the `PATH`.
    pub(crate) fn old_bubblewrap(&mut self) -> &mut Self {
        self.profile(&format!("PATH={}:$PATH", tool("old-bubblewrap/usr/bin")));
        let version = self.as_user("bwrap --version");
        assert!(version.contains(" 0.8.") || version.contains(" 0.9."), "{version}");
        self
    }

    /// Runs the user's `script` while the folder `$SERVED` is served at `$REGISTRY`.
    pub(crate) fn install(&mut self, script: &str) -> &mut Self {
        self.as_user(&format!("{SERVE_REGISTRY}{script}"));
        self
    }

    /// Checks that `command` prints `passed` in the checkout and then in the sandbox, and fails
    /// there after an edit of `source`. Returns what it printed in the sandbox, before and after.
    pub(crate) fn passes(&mut self, command: &str, passed: &str, source: &str) -> [String; 2] {
        self.as_user("git add --all; git commit --quiet --allow-empty --message 'Add the project'");
        // The first run may fetch what it needs. The second shows that nothing else is needed.
        self.install(&format!(r#"{command}; find "$SERVED" -mindepth 1 -delete"#));
        let outside = self.as_user(command);
        assert!(outside.contains(passed), "no {passed:?} in the checkout:\n{outside}");
        assert_eq!(self.world.git(&["status", "--porcelain"]), "");

        let before = self.files();
        let edit = format!("sed -i s/21/200/ {source}");
        // With a person at hand the sandbox has a network, and without one the tools are set offline.
        let [first] = self.as_agent("wait", [command]);
        let [_, second] = self.as_agent("deny", [&edit, command]);
        let failed = |output: &str| output.lines().last().unwrap().starts_with("[Failed: ");
        assert!(!failed(&first) && first.contains(passed), "`{command}` did not pass:\n{first}");
        assert!(failed(&second) && second.contains("answer was 400"), "after the edit:\n{second}");
        let after = self.files();
        let changed: Vec<_> = before.symmetric_difference(&after).take(20).collect();
        assert!(changed.is_empty(), "the user's files changed: {changed:#?}");
        [first, second]
    }

    /// Runs `script` in the checkout and returns what it prints. It reaches no network, writes
    /// only to this world, and leaves no daemon behind.
    fn as_user(&self, script: &str) -> String {
        let [root, hosts, passwd] = ["", "hosts", "passwd"].map(|path| self.world.arg(path));
        let mut bwrap = self.world.program("bwrap");
        bwrap.args(["--die-with-parent", "--unshare-net", "--unshare-pid", "--ro-bind", "/", "/"]);
        bwrap.args(["--dev", "/dev", "--proc", "/proc", "--bind", "/tmp", "/tmp"]);
        bwrap.args(["--bind", &root, &root]);
        bwrap.args(["--ro-bind", &hosts, "/etc/hosts", "--ro-bind", &passwd, "/etc/passwd"]);
        bwrap.env("REGISTRY", REGISTRY).env("SERVED", self.world.path("registry"));
        let script = format!("exec 2>&1\n{}set -e\n{script}", self.profile);
        output(bwrap.args(["bash", "-c", &script]).current_dir(self.world.path("repo")))
    }

    /// The output of each command, in a new session that asks nothing and connects nowhere.
    fn as_agent<const N: usize>(&self, approvals: &str, commands: [&str; N]) -> [String; N] {
        let call =
            |line| Reply::call("run_terminal_cmd", json!({ "command": line, "timeout": 600 }));
        let model =
            ScriptedModel::start(commands.map(call).into_iter().chain([Reply::text("Done.")]));
        self.world.set("routes", "base_url", model.base_url());
        let mut shell = self.world.program("bash");
        shell.args(["-c", &format!("{}exec \"$0\" \"$@\"", self.profile), binary()]);
        shell.args(["run", "-p", PROFILE, "--repo", ".", "--json", "--approvals", approvals]);
        shell.arg("Run the tests").current_dir(self.world.path("repo"));
        let mut run = shell.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut progress = String::new();
        for line in BufReader::new(run.stderr.take().unwrap()).lines() {
            progress.extend([&line.unwrap(), "\n"]);
            if progress.contains("Waiting for one of these") {
                run.kill().unwrap();
                break;
            }
        }
        let ended = run.wait_with_output().unwrap();
        assert!(ended.status.success(), "{progress}");
        let evidence: serde_json::Value = serde_json::from_slice(&ended.stdout).unwrap();
        let results = model.requests().last().unwrap().tool_results();
        for record in self.world.journal(evidence["run_id"].as_str().unwrap()) {
            let is_quiet = !["network.", "approval."].iter().any(|no| record.kind.starts_with(no));
            assert!(is_quiet, "{}: {:?}\n{}", record.kind, record.body, results.join("\n"));
        }
        results.try_into().unwrap()
    }

    /// The kind, mode, target and content of everything in the home and the checkout.
    fn files(&self) -> BTreeSet<String> {
        let list = "cd ..; find home repo -printf '%p %M %l\\n'
            find home repo -type f -exec sha1sum {} +";
        self.as_user(list).lines().map(str::to_owned).collect()
    }
}

impl Drop for Project {
    /// Go's module cache is read-only, so an ordinary user could not remove it.
    fn drop(&mut self) {
        let _ = Command::new("chmod").args(["-R", "u+w"]).arg(self.world.path("")).status();
    }
}

/// A path in the tools folder, quoted for a shell.
pub(crate) fn tool(path: &str) -> String {
    format!("'{}'", installed(path).display())
}

/// A build can take longer on a loaded machine than [`World::finish`] waits.
fn output(command: &mut Command) -> String {
    let ended = command.output().unwrap();
    let [stdout, stderr] = [&ended.stdout, &ended.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(ended.status.success(), "{command:?}\n{stdout}{stderr}");
    stdout.into_owned()
}
