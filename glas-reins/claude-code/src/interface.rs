//! Claude Code's own terminal interface.

mod plans;
mod request;
mod settings;
mod transcript;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use glas_core::id::new_id;
use glas_core::launch::{Interface, InterfaceOptions, ModelCall, RequestRole, TurnEnd};
use glas_core::rein::ReinContext;
use glas_core::workspace::{Command, Exit};
use glas_core::{Code, Error, Result, async_trait};
use glas_workspace::agent::{self, Program};
use glas_workspace::capture;
use tokio::sync::mpsc;

pub(crate) use self::plans::PlanFolders;
use self::request::Requests;
use self::transcript::Transcript;
use crate::command::{CLEAN_STATE, Start};
use crate::long_output::LongOutputs;
use crate::{NAME, mapping, turn};

/// An older one may not know the settings that keep a repo's text from running.
const OLDEST_VERSION: [u32; 3] = [2, 1, 358];
const PREPARE_TIMEOUT: Duration = Duration::from_mins(1);

/// Makes the folders that Claude Code writes, with `$0` for its long outputs. It prints the folder
/// for plans, and then `found` if the conversation `$2` can be resumed.
const PREPARE: &str = r#"plans=${TMPDIR:-/tmp}/claude-plans resume=$2 && cd "$state" &&
mkdir -p "${TMPDIR:-/tmp}/$0" "$plans" && shift 2 && mkdir -p "$@" && echo "$plans" &&
if grep -qs '"type":"user"' projects/*/"$resume".jsonl; then echo found; fi"#;

const VARIABLES: [(&str, &str); 15] = [
    // Each request then tells its turn, and what it is for.
    ("CLAUDE_CODE_GATEWAY_HINT_HEADERS", "1"),
    // Glas loads the instructions, under the read rules.
    ("CLAUDE_CODE_DISABLE_CLAUDE_MDS", "1"),
    // `/rewind` would restore files from copies that any command can write. Glas has its own undo.
    ("CLAUDE_CODE_DISABLE_FILE_CHECKPOINTING", "1"),
    // Only the person starts a turn: no timer, and no message to its socket.
    ("CLAUDE_CODE_DISABLE_CRON", "1"),
    ("CLAUDE_CODE_HARBOR_KITE", "0"),
    // These need tools, hosts or a model that the agent does not have here.
    ("CLAUDE_CODE_DISABLE_BUNDLED_SKILLS", "1"),
    ("CLAUDE_CODE_DISABLE_FAST_MODE", "1"),
    ("CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL", "1"),
    ("CLAUDE_CODE_DISABLE_WORKFLOWS", "1"),
    // Each of these would be a request that nobody asked for.
    ("CLAUDE_CODE_DISABLE_TERMINAL_TITLE", "1"),
    ("CLAUDE_CODE_ENABLE_AWAY_SUMMARY", "0"),
    ("CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION", "0"),
    // It asks about these commands although its permissions are bypassed.
    ("CLAUDE_CODE_DISABLE_EXPORTED_VARIABLE_PROMPT", "1"),
    ("CLAUDE_CODE_DISABLE_INLINE_SHELL_RM_PROMPT", "1"),
    ("CLAUDE_CODE_DISABLE_SUBSTITUTION_RM_PROMPT", "1"),
];

/// The relay pins the model, so every family that `/model` knows stands for that one.
const MODEL_FAMILIES: [&str; 4] = ["FABLE", "HAIKU", "OPUS", "SONNET"];

pub(crate) fn check_version(version: Option<&str>) -> Result<()> {
    let Some(version) = version else { return Ok(()) };
    let numbers: Vec<u32> = version.split(['.', '-']).map_while(|it| it.parse().ok()).collect();
    if numbers.is_empty() || numbers.as_slice() >= OLDEST_VERSION.as_slice() {
        return Ok(());
    }
    let oldest = OLDEST_VERSION.map(|number| number.to_string()).join(".");
    let cause = format!("{NAME} is version {version}, and its interface needs {oldest} or later");
    Err(Error::new(Code::PROFILE_INCOMPATIBLE, cause)
        .hint("update it with `claude update`, or use `glas-harness chat`"))
}

pub(crate) struct ClaudeInterface {
    command: Command,
    state_folder: PathBuf,
    outputs_folder: String,
    requests: Mutex<Requests>,
    followed: Mutex<Option<FollowedTurn>>,
}

/// The turn that is under way, which learns from its requests what to look for in the transcript.
struct FollowedTurn {
    context: Weak<dyn ReinContext>,
    /// Takes the id of each subagent that sends a request. It closes when nothing is followed.
    subagents: mpsc::UnboundedSender<String>,
}

impl ClaudeInterface {
    pub(crate) async fn prepare(
        context: &dyn ReinContext,
        program: &Program,
        options: InterfaceOptions,
        plan_folders: &PlanFolders,
    ) -> Result<Self> {
        let outside = context.outside()?;
        let (config_folder, state_folder) = (&*options.settings_folder, outside.state_folder());
        let outputs_folder = new_id("outputs")?;
        let conversation = turn::last_conversation(context).await?;
        let (plans, is_found) =
            make_folders(context, &outputs_folder, conversation.as_deref()).await?;
        if conversation.is_some() && !is_found {
            context.notice(turn::CONVERSATION_LOST);
        }
        settings::write(config_folder, context, &agent::instructions(context))?;
        plan_folders.link(config_folder, &plans)?;

        let tools =
            [mapping::own_tools(context.tools()), mapping::interface_tools(context.tools())];
        let start = Start {
            program,
            config_folder,
            outputs_folder: &outputs_folder,
            resume: conversation.as_deref().filter(|_| is_found),
            tools: tools.concat(),
        };
        let mut command = start.command(context)?;
        let instructions_file = config_folder.join(settings::INSTRUCTIONS);
        command.argv.extend([
            // The user's settings are those in the config folder, and the repo's are not read.
            "--setting-sources=user".into(),
            format!("--append-system-prompt-file={}", instructions_file.display()),
        ]);
        // The space keeps a word such as `update` from being taken for a subcommand.
        command.argv.extend(options.prompt.iter().flat_map(|it| ["--".into(), format!("{it} ")]));
        let model = &outside.relay()?.model;
        let pinned = |family| (format!("ANTHROPIC_DEFAULT_{family}_MODEL"), model.clone());
        command.env.extend(VARIABLES.map(|(name, value)| (name.into(), value.into())));
        command.env.extend(MODEL_FAMILIES.map(pinned));
        Ok(Self {
            command,
            state_folder: state_folder.to_owned(),
            outputs_folder,
            requests: Mutex::default(),
            followed: Mutex::default(),
        })
    }

    /// The transcript is written a little after the request that brings a command's result.
    fn tell_followed_turn(&self, request: &ModelCall<'_>) {
        let followed = lock(&self.followed);
        let Some(turn) = followed.as_ref().filter(|turn| !turn.subagents.is_closed()) else {
            return;
        };
        if let Some(id) = request::subagent(request) {
            let _ = turn.subagents.send(id.to_owned());
        }
        if let Some(context) = turn.context.upgrade()
            && let Ok(outside) = context.outside()
        {
            request::answered_commands(request.body).for_each(|id| outside.expect_ending(id));
        }
    }
}

/// Gives the folder for plans, and whether `conversation` is still there.
async fn make_folders(
    context: &dyn ReinContext,
    outputs_folder: &str,
    conversation: Option<&str>,
) -> Result<(PathBuf, bool)> {
    let script = format!("state=$1 && {CLEAN_STATE} && {PREPARE}");
    let state = context.outside()?.state_folder().to_string_lossy();
    let argv = ["/bin/sh", "-c", &script, outputs_folder, &state, conversation.unwrap_or_default()];
    let command = Command::new(argv.into_iter().chain(settings::STATE_FOLDERS));
    let process = context.workspace().spawn(command).await?;
    let captured = capture(process, &[], PREPARE_TIMEOUT, 4096).await?;
    let mut lines = captured.stdout.lines();
    match lines.next().map(Path::new) {
        Some(plans) if captured.exit.is_some_and(Exit::success) => {
            Ok((plans.to_owned(), lines.next() == Some("found")))
        }
        _ => {
            let why = glas_core::text::visible(captured.stdout.trim());
            Err(agent::failure(NAME, format_args!("could not be given its folders: {why}")))
        }
    }
}

#[async_trait]
impl Interface for ClaudeInterface {
    fn name(&self) -> &str {
        NAME
    }

    fn command(&self) -> Command {
        self.command.clone()
    }

    fn read_request(&self, request: &ModelCall<'_>) -> RequestRole {
        self.tell_followed_turn(request);
        lock(&self.requests).read(request)
    }

    async fn follow(&self, context: Arc<dyn ReinContext>, first: &RequestRole) -> Result<TurnEnd> {
        let RequestRole::Main(typed) = first else { return std::future::pending().await };
        let Some(conversation) = &typed.conversation else { return std::future::pending().await };
        let (sender, subagents) = mpsc::unbounded_channel();
        *lock(&self.followed) =
            Some(FollowedTurn { context: Arc::downgrade(&context), subagents: sender });
        let (workspace, folder) = (Arc::clone(context.workspace()), self.outputs_folder.clone());
        context.outside()?.take_outputs_from(Arc::new(LongOutputs { workspace, folder }));
        turn::keep_conversation(context.as_ref(), conversation).await?;

        let transcript = Transcript {
            context: context.as_ref(),
            state_folder: &self.state_folder,
            conversation,
        };
        if let Some(end) = transcript.follow(&typed.id, subagents).await? {
            return Ok(end);
        }
        context.notice(
            "Claude Code's transcript cannot be followed, so this turn lacks some exit statuses",
        );
        std::future::pending().await
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests;
