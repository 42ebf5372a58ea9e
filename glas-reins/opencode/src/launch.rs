//! Starting OpenCode in the sandbox, each time with settings of its own.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use glas_core::rein::ReinContext;
use glas_core::workspace::Command;
use glas_core::{Error, Result, text};
use glas_workspace::agent::{self, JsonLines, failure};
use serde_json::json;
use tokio::io::AsyncReadExt;

use crate::NAME;
use crate::install::Install;
use crate::settings::{self, AgentSettings, GUARD, PACKAGE_LOCK};

/// How long OpenCode may take to become ready for a prompt.
pub(crate) const START_WAIT: Duration = Duration::from_mins(3);

/// Fills the folder `$1`, with the plugin `$2`, the lock file `$3` and the instructions on its input.
const PREPARE: &str = r#"set -e
rm -rf "$1"
mkdir -p "$1/opencode/node_modules" "$1/opencode/plugin"
cd "$1"
echo '{}' >models.json
cd opencode
echo '[]' >images.json
printf %s "$2" >plugin/guard.js
printf %s "$3" >package-lock.json
cat >AGENTS.md
chmod a-w AGENTS.md"#;
const WRITE_IMAGES: &str = r#"cat >"$1/opencode/images.json""#;

pub(crate) struct Launcher {
    pub context: Arc<dyn ReinContext>,
    install: Install,
    instructions: String,
}

impl Launcher {
    pub(crate) async fn new(context: Arc<dyn ReinContext>, install: Install) -> Result<Self> {
        install.tell_what_is_missing(&*context);
        let instructions = agent::instructions(&*context);
        let launcher = Self { context, install, instructions };
        if launcher.install.opencode.package_version().is_none() {
            launcher.ask_version().await?;
        }
        Ok(launcher)
    }

    /// `opencode` with these arguments. Each process that runs at the same time needs its own `role`.
    pub(crate) async fn command(&self, role: &str, arguments: &[&str]) -> Result<Command> {
        let folder = self.context.outside()?.state_folder().join(role);
        self.prepare(&folder).await?;
        let settings = AgentSettings::new(&*self.context, &self.install, &folder)?;
        let mut env = settings.environment();
        env.push(("OPENCODE_CONFIG_CONTENT".into(), settings::to_text(&settings.config(false))));
        Ok(Command { env, ..self.install.command(arguments) })
    }

    pub(crate) async fn start(&self, command: Command) -> Result<JsonLines> {
        JsonLines::start(&**self.context.workspace(), NAME, command).await
    }

    async fn prepare(&self, folder: &Path) -> Result<()> {
        let folder = folder.to_string_lossy();
        let prepare = ["sh", "-c", PREPARE, "sh", &folder, GUARD, PACKAGE_LOCK];
        self.write(Command::new(prepare), &self.instructions).await?;
        let images = &self.context.task().images;
        if images.is_empty() {
            return Ok(());
        }
        let write_images = Command::new(["sh", "-c", WRITE_IMAGES, "sh", &folder]);
        self.write(write_images, &json!(images).to_string()).await
    }

    async fn write(&self, command: Command, input: &str) -> Result<()> {
        let workspace = &**self.context.workspace();
        let mut shell = JsonLines::start(workspace, "Writing OpenCode's settings", command).await?;
        shell.write(input.as_bytes()).await?;
        match shell.finish().await? {
            Some(exit) if exit.success() => Ok(()),
            _ => Err(shell.ended_early().await),
        }
    }

    /// The vendor's installer leaves no manifest with the version. A program that cannot answer
    /// fails at its real start, with a better message.
    async fn ask_version(&self) -> Result<()> {
        let argv = self.install.opencode.argv().into_iter().chain(["--version".to_owned()]);
        let Ok(process) = self.context.workspace().spawn(Command::new(argv)).await else {
            return Ok(());
        };
        let (mut output, mut answer) = (process.stdout.take(256), String::new());
        let _ = tokio::time::timeout(START_WAIT, output.read_to_string(&mut answer)).await;
        if answer.starts_with(|first: char| first.is_ascii_digit()) {
            self.context.outside()?.report_version(&text::preview(answer.trim(), 64))?;
        }
        Ok(())
    }
}

/// Waits until the plugin says that it is in place, which no prompt may precede. `false` when
/// OpenCode ended first.
pub(crate) async fn guarded(agent: &mut JsonLines) -> Result<bool> {
    let announced = async {
        while let Some(event) = agent.next().await? {
            if event.get("type").is_some_and(|kind| kind == "glas.guarded") {
                return Ok(true);
            }
        }
        Ok(false)
    };
    tokio::time::timeout(START_WAIT, announced).await.map_err(|_| not_ready())?
}

pub(crate) fn not_ready() -> Error {
    failure(NAME, format_args!("was not ready after {} seconds", START_WAIT.as_secs()))
        .hint("check that its version is the one in docs/reins/opencode.md")
}
