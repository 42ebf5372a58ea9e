//! A launch whose agent is a shell: a test types the requests that a real one would send.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use glas_cli::Cli;
use glas_core::actor::Caller;
use glas_core::approval::{Approval, ApprovalMode};
use glas_core::channel::COMMAND_LINE;
use glas_core::event::{Event, Events};
use glas_core::evidence::{Enforcement, ExecutionEvidence};
use glas_core::harness::Harness;
use glas_core::journal::PersonCommand;
use glas_core::launch::{
    AgentTerminal, Interface, InterfaceOptions, Launch, LaunchEvent, LaunchOptions, ModelCall,
    RequestRole, TurnEnd, TypedTurn,
};
use glas_core::outside::MappedCall;
use glas_core::registry::{Extension, NoConfig};
use glas_core::rein::{Installation, Rein, ReinContext, ReinTraits};
use glas_core::request::ExecutionRequest;
use glas_core::series::SeriesOptions;
use glas_core::tool::ToolCall;
use glas_core::workspace::{Command, TerminalSize};
use glas_core::{Result, async_trait};
use glas_testbed::{PROFILE, SECRET, World};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};

const END: &str = "<end>";
const SHELL: &str = r#"stty -echo
ask() { $start curl -sS -H "authorization: Bearer $KEY" -H "x-turn: $1" -H "x-typed: $3" -d "$2" "$URL/v1/chat/completions"; }
while echo '<end>' && read -r line; do eval "$line"; done"#;

struct ShellRein;
struct ShellInterface(Command);

#[async_trait]
impl Rein for ShellRein {
    fn describe(&self) -> ReinTraits {
        ReinTraits::new(Enforcement::Gated, []).with_interface()
    }

    async fn check(&self) -> Result<Installation> {
        Ok(Installation::default())
    }

    async fn run(&self, _: Arc<dyn ReinContext>) -> Result<String> {
        panic!("it is only launched")
    }

    async fn interface(
        &self,
        context: Arc<dyn ReinContext>,
        options: InterfaceOptions,
    ) -> Result<Arc<dyn Interface>> {
        let (relay, settings) = (context.outside()?.relay()?, options.settings_folder.join("own"));
        std::fs::write(&settings, "fixed")?;
        let env = [
            ("KEY", &*relay.key),
            ("URL", &relay.origin),
            ("SETTINGS", settings.to_str().unwrap()),
        ];
        let env = env.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        Ok(Arc::new(ShellInterface(Command { env, ..Command::new(["sh", "-c", SHELL]) })))
    }

    fn map_call(&self, call: &ToolCall, _: &Path) -> Option<MappedCall> {
        Some(MappedCall::shell(call.arguments["command"].as_str()?, None))
    }
}

#[async_trait]
impl Interface for ShellInterface {
    fn name(&self) -> &'static str {
        "Shell"
    }

    fn command(&self) -> Command {
        self.0.clone()
    }

    fn interrupt_keys(&self) -> &'static [&'static str] {
        &[]
    }

    fn read_request(&self, request: &ModelCall<'_>) -> RequestRole {
        let id = request.header("x-turn").unwrap().to_owned();
        let typed = request
            .header("x-typed")
            .map(|line| PersonCommand { command: line.into(), exit_status: None });
        match id.as_str() {
            "title" => RequestRole::Unwanted,
            "compact" => RequestRole::Side("Compact".into()),
            _ => RequestRole::Main(TypedTurn {
                prompt: format!("Turn {id}"),
                id,
                commands: typed.into_iter().collect(),
                conversation: None,
            }),
        }
    }

    async fn follow(&self, _: Arc<dyn ReinContext>, _: &RequestRole) -> Result<TurnEnd> {
        std::future::pending().await
    }
}

pub(super) struct Launched {
    pub(super) harness: Arc<dyn Harness>,
    pub(super) launch: Launch,
    pub(super) opening: ExecutionEvidence,
    terminal: AgentTerminal,
}

pub(super) fn user() -> Caller {
    Caller::operator("adm:user".parse().unwrap(), COMMAND_LINE)
}

pub(super) async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_mins(1), work).await.unwrap()
}

impl Launched {
    pub(super) async fn start(world: &World) -> Self {
        world.write("key", SECRET);
        world.set("credentials", "source", json!({ "file": world.arg("key") }));
        let rein = json!({
            "contract_version": "1.0", "id": "rein-shell", "extension": "shell",
            "capabilities": [],
        });
        world.write("glas/catalog/reins/test.yaml", rein.to_string());
        world.set("profiles", "rein.id", "rein-shell").set("profiles", "rein.enforcement", "gated");
        let rein = Extension::rein("shell", "A shell", |_: NoConfig| Ok(ShellRein));
        let cli = Cli::new().home(world.path("glas")).extension(rein.tools(&["run_terminal_cmd"]));
        let harness = cli.open().await.unwrap().harness();
        let (mut series, mut terminal) = (SeriesOptions::default(), LaunchOptions::default());
        series.keeps_background = true;
        terminal.size = TerminalSize { rows: 24, columns: 80 };
        let request = ExecutionRequest {
            harness_profile_ref: Some(PROFILE.into()),
            repo: Some(world.path("repo")),
            ..ExecutionRequest::default()
        };
        let series = harness.series(&user(), series).await.unwrap();
        let launch = series.launch(&user(), request, ApprovalMode::Wait.into(), terminal).await;
        let mut launch = launch.unwrap();
        let opening = finished(next_run(&mut launch).await).await;
        assert_eq!(opening.error, None);
        let Some(LaunchEvent::Opened(terminal)) = in_time(launch.events.recv()).await else {
            panic!("the agent did not open");
        };
        let mut launched = Self { harness, launch, opening, terminal };
        launched.output().await;
        launched
    }

    pub(super) async fn send(&mut self, line: &str) {
        self.terminal.input.write_all(format!("{line}\n").as_bytes()).await.unwrap();
    }

    /// What the line that was sent has printed.
    pub(super) async fn output(&mut self) -> String {
        let mut output = Vec::new();
        while !output.ends_with(END.as_bytes()) {
            output.push(in_time(self.terminal.output.read_u8()).await.unwrap());
        }
        String::from_utf8(output).unwrap().replace(END, "").trim().to_owned()
    }

    pub(super) async fn shell(&mut self, line: &str) -> String {
        self.send(line).await;
        self.output().await
    }

    /// Has the person send a turn's first request, and gives its run's events.
    pub(super) async fn begin(&mut self, line: &str) -> Events {
        self.launch.control.allow_turn();
        self.send(line).await;
        next_run(&mut self.launch).await
    }

    /// A turn of one request.
    pub(super) async fn turn(&mut self, line: &str) -> ExecutionEvidence {
        let evidence = finished(self.begin(line).await).await;
        self.output().await;
        evidence
    }

    /// Ends the agent, and gives the runs and the notices that follow.
    pub(super) async fn exit(&mut self) -> (Vec<ExecutionEvidence>, Vec<String>) {
        self.send("exit").await;
        let (mut runs, mut notices) = (Vec::new(), Vec::new());
        loop {
            match in_time(self.launch.events.recv()).await.unwrap() {
                LaunchEvent::Run(run) => runs.push(finished(run.started.events).await),
                LaunchEvent::Notice(notice) => notices.push(notice),
                LaunchEvent::Ended(ended) => return ended.map(|()| (runs, notices)).unwrap(),
                _ => {}
            }
        }
    }
}

/// The line that sends `messages` as a request of `turn`.
pub(super) fn ask(turn: &str, messages: &Value) -> String {
    let tools = json!([{ "type": "function", "function": { "name": "run_terminal_cmd" } }]);
    format!("ask {turn} '{}'", json!({ "messages": messages, "tools": tools }))
}

pub(super) fn said(texts: &[&str]) -> Value {
    texts.iter().map(|text| json!({ "role": "user", "content": text })).collect()
}

async fn next_run(launch: &mut Launch) -> Events {
    match in_time(launch.events.recv()).await.unwrap() {
        LaunchEvent::Run(run) => run.started.events,
        LaunchEvent::Ended(ended) => panic!("the launch has ended: {ended:?}"),
        _ => panic!("no run has begun"),
    }
}

pub(super) async fn finished(mut events: Events) -> ExecutionEvidence {
    loop {
        if let Event::Finished(evidence) = in_time(events.recv()).await.unwrap() {
            return *evidence;
        }
    }
}

pub(super) async fn asked(events: &mut Events) -> Approval {
    loop {
        if let Event::ApprovalRequested(approval) = in_time(events.recv()).await.unwrap() {
            return *approval;
        }
    }
}
