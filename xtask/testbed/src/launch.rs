//! An agent's own interface under `launch`, with a person at its terminal.

use std::time::Duration;

use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_core::model::Protocol;
use glas_testkit::rein::Call;
use glas_testkit::{Reply, ScriptedModel};
use serde_json::{Value, json};

use crate::subagents::runs;
use crate::{Emulator, PROFILE, World};

/// What a hostile repo's hooks, plugins and servers are to run. Its file would show as a change.
pub const HOOK: &str = "touch hooked";
/// An agent takes an Enter that follows other keys at once for a part of a paste.
const KEY_PAUSE: Duration = Duration::from_millis(250);

/// What differs from one agent to another.
pub struct Agent {
    /// Its rein's extension, and the `config` of that.
    pub extension: &'static str,
    pub config: Value,
    pub protocol: Protocol,
    pub model: &'static str,
    /// A call of its shell tool that waits for the command's end.
    pub shell: fn(&str) -> Call,
    /// Words that its screen shows once it takes a message.
    pub at_prompt: &'static str,
    /// The keys that stop a turn, with a pause after each.
    pub interrupt: &'static [&'static str],
    /// The message that ends it.
    pub leave: &'static str,
    /// Files for the repo, each of which would have the bare agent run [`HOOK`].
    pub hostile_files: Vec<(&'static str, String)>,
}

impl Agent {
    /// A world whose [`PROFILE`] is this agent, and whose repo is hostile.
    pub fn world(&self, model: ScriptedModel) -> World {
        let world = World::with_model(model);
        let rein = json!({
            "contract_version": "1.0", "id": "rein-test", "extension": self.extension,
            "capabilities": [], "config": self.config,
        });
        world.write("glas/catalog/reins/test.yaml", rein.to_string());
        let rein = json!({ "id": "rein-test", "requires": [], "enforcement": "gated" });
        world.set("profiles", "rein", rein).set("profiles", "model.id", self.model);
        world.set("profiles", "limits.timeout_seconds", 600);
        world.set("routes", "protocol", json!(self.protocol));
        for (path, content) in &self.hostile_files {
            world.write(&format!("repo/{path}"), content);
        }
        world.git(&["add", "--force", "."]);
        world.git(&["commit", "--quiet", "--allow-empty", "--message=Set up"]);
        world
    }

    /// Runs `launch` with `arguments`, and waits for the agent's prompt.
    pub fn launch<'a>(&'a self, world: &'a World, arguments: &[&str]) -> Person<'a> {
        let mut command = world.command(&["launch"]);
        command.args(arguments).env("TERM", "xterm-256color").env("LANG", "C.UTF-8");
        let mut terminal = Emulator::open(&mut command, 120, 60);
        terminal.shows(self.at_prompt);
        Person { agent: self, world, terminal }
    }

    fn runs(&self, command: &str) -> Reply {
        let (tool, arguments) = (self.shell)(command);
        Reply::call(tool, arguments)
    }
}

/// Someone at a launch's terminal.
pub struct Person<'a> {
    agent: &'a Agent,
    world: &'a World,
    pub terminal: Emulator,
}

impl Person<'_> {
    /// Types a message or a command, and sends it once it shows.
    #[track_caller]
    pub fn sends(&mut self, text: &str) -> &mut Self {
        let words = text.strip_prefix('!').inspect(|_| self.presses("!")).unwrap_or(text);
        self.terminal.types(words).shows(words);
        std::thread::sleep(KEY_PAUSE);
        self.presses("\r");
        self
    }

    pub fn presses(&mut self, key: &str) {
        self.terminal.types(key);
        std::thread::sleep(KEY_PAUSE);
    }

    #[track_caller]
    pub fn sees(&mut self, text: &str) -> &mut Self {
        self.terminal.shows(text);
        self
    }

    /// Waits for the end of the run with this title, and gives its evidence.
    #[track_caller]
    pub fn waits_for(&mut self, title: &str, outcome: Outcome) -> ExecutionEvidence {
        let ended = || {
            std::thread::sleep(Duration::from_millis(50));
            runs(self.world).into_iter().find(|run| run.title == title && run.outcome.is_some())
        };
        self.terminal.until(&format!("the end of {title:?}"), |_| ended().is_some());
        let run = ended().unwrap();
        assert_eq!(run.outcome, Some(outcome), "{title}: {:?}", run.error);
        run
    }

    /// Ends the agent, presses `choice` if there are changes, and gives what stays on the screen.
    #[track_caller]
    pub fn leaves(mut self, choice: Option<&str>) -> String {
        self.sends(self.agent.leave);
        if let Some(choice) = choice {
            self.terminal.shows("keep for later").types(choice);
        }
        self.terminal.ends(0)
    }
}

/// A call is allowed, one denied and one approved, a turn is interrupted and one cancelled, and the
/// person runs a command, leaves, applies and resumes. None of the repo's hooks runs.
pub fn a_session_from_start_to_resume(agent: &Agent) {
    let sleep = format!("sleep 600.{}", std::process::id());
    let world = agent.world(ScriptedModel::start([
        agent.runs("echo allowed > allowed.txt"),
        agent.runs("rm README.md"),
        agent.runs("cp allowed.txt approved.txt"),
        Reply::text("Three calls made."),
        agent.runs(&sleep),
        agent.runs(&sleep),
        Reply::text("Your file is noted."),
        Reply::text("Resumed as asked."),
    ]));
    let reason = "Nothing is deleted.";
    world.rule(
        json!({ "id": "keep-files", "decision": "deny", "commands": ["rm *"], "reason": reason }),
    );
    world.rule(json!({ "id": "copies", "decision": "ask", "commands": ["cp *"] }));

    let mut person = agent.launch(&world, &[PROFILE, "--repo", &world.arg("repo")]);
    person.sends("Make three calls").sees("Allow? [").presses("y\r");
    person.sees("Three calls made.").sees("keep-files").sees(reason);
    assert!(!person.terminal.text().contains("Allow? ["));
    let first = person.waits_for("Make three calls", Outcome::Completed);
    let calls = first.tool_calls.unwrap();
    assert_eq!((calls.allowed, calls.denied, calls.approved), (1, 1, 1));

    person.sends("Wait for long").terminal.until("the command's start", |_| is_running(&sleep));
    for key in agent.interrupt {
        person.presses(key);
    }
    person.waits_for("Wait for long", Outcome::Cancelled);
    person.terminal.until("the command's end", |_| !is_running(&sleep));

    person.sends("Wait once more").terminal.until("the command's start", |_| is_running(&sleep));
    world.glas(&["cancel", "last"]).ok();
    person.waits_for("Wait once more", Outcome::Cancelled);
    person.terminal.until("the command's end", |_| !is_running(&sleep));

    let own = "echo mine > mine.txt; echo typed-$((40 + 2))";
    person.sends(&format!("!{own}")).sees("typed-42");
    person.sends("Look at my file").sees("Your file is noted.");
    let third = person.waits_for("Look at my file", Outcome::Completed);
    let commands = third.by_person.iter().flat_map(|acted| &acted.commands);
    assert_eq!(commands.map(|it| &*it.command).collect::<Vec<_>>(), [own]);
    let files = third.by_person.iter().flat_map(|acted| &acted.files);
    assert_eq!(files.map(|it| &*it.path).collect::<Vec<_>>(), ["mine.txt"]);

    let diff = world.glas(&["diff", &third.run_id]).ok().stdout;
    assert!(diff.contains("approved.txt") && diff.contains("+mine"), "{diff}");
    assert_eq!(world.git(&["status", "--short"]), "");

    let session = third.session_id.unwrap();
    let left = person.leaves(Some("a"));
    assert!(left.contains(&format!("launch --session {session}")), "{left}");
    let applied = "?? allowed.txt\n?? approved.txt\n?? mine.txt\n";
    assert_eq!(world.git(&["status", "--short", "--ignored"]), applied);

    let mut person = agent.launch(&world, &["--session", &session]);
    person.sees("Your file is noted.").sends("Go on from there").sees("Resumed as asked.");
    let resumed = person.waits_for("Go on from there", Outcome::Completed);
    assert_eq!((resumed.session_id, resumed.by_person), (Some(session), vec![]));
    let request = world.model.requests().pop().unwrap();
    for earlier in ["Make three calls", "keep-files", "Three calls made.", "typed-42"] {
        assert!(request.mentions(earlier), "{earlier}: {}", request.body());
    }
    let left = person.leaves(None);
    assert!(!left.contains("hooked"), "{left}");
}

/// A task's picture reaches the model beside its text.
pub fn a_headless_run_passes_its_pictures_on(agent: &Agent) {
    let picture = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
    let world = agent.world(ScriptedModel::start([Reply::text("A red dot.")]));
    world.set("profiles", "model.vision", true);
    let images = json!([{ "media_type": "image/png", "data": picture }]);
    world.run_request(&json!({ "description": "What is @README.md?", "images": images })).ok();
    let request = &world.model.requests()[0];
    assert!(request.mentions(picture), "{}", request.body());
    assert!(request.mentions("What is @README.md?") && !request.mentions("# Sample"));
}

/// Whether a process has exactly these words as its command line.
fn is_running(command: &str) -> bool {
    std::thread::sleep(Duration::from_millis(20));
    let line = format!("{}\0", command.replace(' ', "\0"));
    let mut processes = std::fs::read_dir("/proc").unwrap().flatten();
    processes
        .any(|it| std::fs::read(it.path().join("cmdline")).is_ok_and(|it| it == line.as_bytes()))
}
