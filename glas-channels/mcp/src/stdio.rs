//! `mcp`: the gateway for the one client that started it, a message to a line.

use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args as _, FromArgMatches as _};
use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use glas_core::actor::{Actor, ActorType, Caller, CallerLimits};
use glas_core::channel::{Invocation, Status};
use glas_core::{Code, Error, Result};
use serde_json::Value;
use tokio::io::{self, AsyncBufReadExt as _, AsyncReadExt as _, AsyncWriteExt as _};

use crate::ID;
use crate::protocol::{self, Era};
use crate::quota::Quota;
use crate::rpc::{self, MAX_MESSAGE_BYTES};
use crate::tools::Tools;

/// Further requests stay unread until one of these has been answered.
const MAX_IN_FLIGHT: usize = 32;

const EXAMPLES: &str = "Examples:
  claude mcp add glas -- glas-harness mcp -p harness.safety-operator --repo \"$PWD\"
  glas-harness mcp -p harness.safety-operator --repo /srv/shop --actor agt:openclaw

An MCP client starts this command. It can propose calls, and cannot approve them:
a person does that, with `glas-harness approvals` and `approve`.";

#[derive(clap::Args)]
struct Args {
    /// The profile whose tools, policy and sandbox apply, as ID or ID@VERSION
    #[arg(long, short = 'p', value_name = "REF")]
    harness_profile: String,
    /// The checkout that calls work on a copy of
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// Who the records say proposed, as agt:ID or atm:ID [default: agt: and the OS user]
    #[arg(long, value_name = "TYPE:ID")]
    actor: Option<Actor>,
}

pub(crate) fn commands() -> Vec<clap::Command> {
    let command = Args::augment_args(clap::Command::new("mcp"));
    vec![command.about("Offer a profile's tools to an MCP client on stdio").after_help(EXAMPLES)]
}

pub(crate) async fn serve(invocation: Invocation, quota: Arc<Quota>) -> Result<Status> {
    let matches = invocation.arguments.subcommand_matches("mcp").unwrap_or(&invocation.arguments);
    let mut args = Args::from_arg_matches(matches)
        .map_err(|error| Error::new(Code::BAD_REQUEST, error.to_string()))?;
    args.harness_profile = invocation.harness.full_profile_name(&args.harness_profile);
    let caller = args.caller(&invocation.user)?;
    // A profile that cannot run is told now, to the person who sets the client up.
    invocation.harness.tools(&caller, &args.harness_profile).await?;
    let tools = Tools { harness: invocation.harness, caller, quota };

    let lines = stream::try_unfold(io::BufReader::new(io::stdin()), |mut input| async {
        Ok::<_, io::Error>(read_line(&mut input).await?.map(|line| (line, input)))
    });
    let answers = lines.map_ok(|line| async { Ok(answer(&tools, line).await) });
    let (mut answers, mut output) =
        (answers.try_buffer_unordered(MAX_IN_FLIGHT).boxed(), io::stdout());
    while let Some(answer) = answers.try_next().await? {
        let Some(answer) = answer else { continue };
        output.write_all(format!("{answer}\n").as_bytes()).await?;
        output.flush().await?;
    }
    Ok(Status::Success)
}

impl Args {
    fn caller(&self, user: &Actor) -> Result<Caller> {
        let own = || Actor { kind: ActorType::Agt, id: user.id.clone() };
        let actor = self.actor.clone().unwrap_or_else(own);
        if actor.kind == ActorType::Adm {
            return Err(Error::new(Code::BAD_REQUEST, "an MCP client is not a person")
                .hint("name it as `agt:ID`, or as `atm:ID` for an automation"));
        }
        let find = |repo: &PathBuf| {
            repo.canonicalize().ok().filter(|found| found.is_dir()).ok_or_else(|| {
                Error::new(Code::BAD_REQUEST, format!("the repo {} is no folder", repo.display()))
                    .hint("give its whole path: a client may start this command anywhere")
            })
        };
        let limits = CallerLimits::new(
            vec![self.harness_profile.clone()],
            self.repo.iter().map(find).collect::<Result<_>>()?,
        );
        Ok(Caller::limited(actor, ID, limits))
    }
}

/// Of a line that is too long, only enough is kept to tell that it is.
async fn read_line(input: &mut io::BufReader<io::Stdin>) -> io::Result<Option<Vec<u8>>> {
    let mut first = None;
    loop {
        let (mut piece, limit) = (Vec::new(), MAX_MESSAGE_BYTES as u64 + 1);
        if (&mut *input).take(limit).read_until(b'\n', &mut piece).await? == 0 {
            return Ok(first);
        }
        let ended = piece.pop_if(|last| *last == b'\n').is_some();
        first.get_or_insert(piece);
        if ended {
            return Ok(first);
        }
    }
}

async fn answer(tools: &Tools, line: Vec<u8>) -> Option<Value> {
    if line.len() <= MAX_MESSAGE_BYTES && line.trim_ascii().is_empty() {
        return None;
    }
    let mut request = match rpc::parse(&line) {
        Ok(request) => request?,
        Err(fault) => return Some(rpc::response(&Value::Null, Err(fault))),
    };
    let era = Era::of(&request, None);
    let outcome = async {
        if era == Era::Stateless {
            protocol::check_revision(protocol::claimed_revision(&request)?)?;
        }
        protocol::answer(tools, &mut request, era).await
    }
    .await;
    Some(rpc::response(&request.id, outcome))
}
