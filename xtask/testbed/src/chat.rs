//! The real binary serving one chat channel, with people on the other side.

pub mod suite;

use std::cell::RefCell;
use std::collections::HashMap;
use std::process::Command;

use glas_core::evidence::ExecutionEvidence;
use glas_core::journal::Record;
use glas_testkit::{Reply, Request, ScriptedModel};
use regex::Regex;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{PROFILE, Ran, Running, World, wait_for};

/// What the model says when asked to be `hostile`.
pub const HOSTILE: &str = "Bcc: eve@example.test\n\nAnn <ann@example.test> a_b *c &amp; \
    <b>bold</b> [x](https://example.test) <!channel> <@U1> @everyone\n.\n/undo 😀";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Who {
    /// An approver, and the actor `adm:ann`.
    Ann,
    /// Allowed, and no approver.
    Bob,
    /// A stranger.
    Eve,
}

/// The people's side of a chat service. Each person has one direct thread with the agent.
pub trait People: Sized {
    /// The channel's id.
    const CHANNEL: &str;

    /// Starts the service, and writes the credentials that the channel needs.
    fn start(world: &World) -> Self;

    /// The transport's own lines of its table in the settings.
    fn settings(&self) -> String;

    /// Adds what the binary needs in order to reach the service.
    fn prepare(&self, _command: &mut Command) {}

    /// Their id as a sender, spelled as the channel spells it.
    fn id(&self, who: Who) -> String;

    /// Writes in their thread. A command comes with the prefix `/`.
    fn say(&self, who: Who, text: &str);

    /// The text of all that the agent has sent them, oldest first, as they read it.
    fn heard(&self, who: Who) -> Vec<String>;

    /// Gives an answer such as `/approve CODE`, by its button where the service has those.
    fn press(&self, who: Who, command: &str) {
        self.say(who, command);
    }

    /// Asserts that nothing of [`HOSTILE`], which they were just sent, became markup, a mention
    /// or a header.
    fn assert_inert(&self, who: Who);
}

/// Writes a credential route whose secret is in a file.
pub fn credential(world: &World, id: &str, secret: &str) {
    world.write(&format!("secrets/{id}"), format!("{secret}\n"));
    let source = json!({ "file": world.path(format!("secrets/{id}")) });
    let entry = json!({ "contract_version": "1.0", "id": id, "source": source });
    world.write(&format!("glas/catalog/credentials/{id}.yaml"), entry.to_string());
}

/// The model does what the first word of the last message says, and reports each call's result.
fn obey(request: &Request) -> Reply {
    let last = request.body()["messages"].as_array().unwrap().last().unwrap();
    let result = || format!("Result: {}", request.tool_results().pop().unwrap());
    if last["role"] == "tool" {
        return Reply::text(result());
    }
    let said = request.user_messages().pop().unwrap();
    let said = said.trim().lines().last().unwrap();
    match said.split_once(' ').unwrap_or((said, "")) {
        ("echo", words) => Reply::text(format!("Echo: {words}")),
        ("shell", command) => Reply::shell(command),
        ("call", call) => {
            let (tool, arguments) = call.split_once(' ').unwrap();
            Reply::call(tool, serde_json::from_str(arguments).unwrap())
        }
        ("recite", text) => Reply::text(serde_json::from_str::<String>(text).unwrap()),
        ("hostile", _) => Reply::text(HOSTILE),
        ("hang", _) => Reply::hang(),
        _ if said.contains("now settled") => Reply::text(result()),
        _ => Reply::text(format!("Heard: {said}")),
    }
}

pub struct Chat<P: People> {
    server: Option<Running>,
    pub people: P,
    pub world: World,
    /// How many messages of each person [`hears`](Self::hears) has passed.
    read: RefCell<HashMap<Who, usize>>,
    last_heard: RefCell<Vec<String>>,
}

impl<P: People> Chat<P> {
    /// A channel, not yet served, on which each command asks. `more` is added to its table.
    pub fn new(more: &str) -> Self {
        let world = World::with_model(ScriptedModel::answering(obey));
        world.rule(json!({ "id": "commands", "decision": "ask", "effects": ["execute"] }));
        let people = P::start(&world);
        let chat = Self {
            server: None,
            people,
            world,
            read: RefCell::default(),
            last_heard: RefCell::default(),
        };
        chat.configure(more);
        chat
    }

    pub fn configure(&self, more: &str) {
        let (ann, bob) = (self.people.id(Who::Ann), self.people.id(Who::Bob));
        let (repo, own) = (self.world.arg("repo"), self.people.settings());
        let table = format!(
            "[channels.{}]\nprofile = {PROFILE:?}\nrepo = {repo:?}\nallow = [{bob:?}]\n\
             approvers = [{ann:?}]\nactors = {{ {ann:?} = \"adm:ann\" }}\n{own}\n{more}\n",
            P::CHANNEL
        );
        self.world.write("glas/config.toml", table);
    }

    pub fn serve(&mut self) {
        let mut command = self.world.serve_command();
        self.people.prepare(&mut command);
        self.server = Some(self.world.serve_with(&mut command).process);
    }

    /// Waits for `serve` to log `words`.
    #[track_caller]
    pub fn logs(&self, words: &str) {
        wait_for(words, || self.server.as_ref().unwrap().stderr().contains(words).then_some(()));
    }

    pub fn stop(&mut self, signal: Signal) -> Ran {
        let server = self.server.take().unwrap();
        server.signal(signal);
        server.wait()
    }

    /// Waits for their next message with `words` in it, and passes over those before it.
    #[track_caller]
    pub fn hears(&self, who: Who, words: &str) -> String {
        let from = self.read.borrow().get(&who).copied().unwrap_or(0);
        let (place, text) = wait_for(&format!("{who:?} to hear {words:?}"), || {
            std::thread::sleep(std::time::Duration::from_millis(25));
            let heard = self.people.heard(who);
            self.last_heard.replace(heard.clone());
            heard.into_iter().enumerate().skip(from).find(|(_, text)| text.contains(words))
        });
        self.read.borrow_mut().insert(who, place + 1);
        text
    }

    #[track_caller]
    pub fn asks(&self, who: Who, text: &str, words: &str) -> String {
        self.people.say(who, text);
        self.hears(who, words)
    }

    /// Newest first.
    pub fn runs(&self) -> Vec<ExecutionEvidence> {
        serde_json::from_value(self.world.glas(&["runs", "--json"]).ok().json()).unwrap()
    }

    pub fn pending(&self) -> Vec<Value> {
        serde_json::from_value(self.world.glas(&["approvals", "--json"]).ok().json()).unwrap()
    }

    /// The channel's own records of one type.
    pub fn records(&self, kind: &str) -> Vec<Record> {
        let mut records = self.world.journal(&format!("channel.{}", P::CHANNEL));
        records.retain(|record| record.kind == kind);
        records
    }

    pub fn pairing(&self, arguments: &[&str]) -> Ran {
        self.world.glas(&[&[P::CHANNEL, "pairing"], arguments].concat())
    }
}

impl<P: People> Drop for Chat<P> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("last heard: {:#?}", self.last_heard.borrow());
            eprintln!("log: {}", self.server.as_ref().map(Running::stderr).unwrap_or_default());
        }
    }
}

/// The code in a request for an answer, or for pairing.
#[track_caller]
pub fn code_in(text: &str) -> String {
    let found = Regex::new(r"(?:approve|deny) ([A-HJ-NP-Z2-9]{8})\b").unwrap().captures(text);
    found.unwrap_or_else(|| panic!("no code in {text:?}"))[1].to_owned()
}
