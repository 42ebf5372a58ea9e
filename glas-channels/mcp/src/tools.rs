//! The three tools. Each passes its request on to the [`Harness`], which decides.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use glas_core::actor::Caller;
use glas_core::harness::Harness;
use glas_core::jsonrpc::{INVALID_PARAMS, RpcError};
use glas_core::proposal::Proposal;
use glas_core::{Code, Error, Result, text};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::quota::Quota;
use crate::reader::InvocationReader;
use crate::record::InvocationStatus;

const LIST: &str = "list_actions";
const PROPOSE: &str = "propose_action";
const GET: &str = "get_invocation";

/// Below the minute after which many clients give up.
const MAX_WAIT_SECONDS: u64 = 50;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {
    /// The harness profile. Leave it out if you were given only one.
    profile: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Propose {
    /// The name of a listed action.
    tool: String,
    /// Arguments that fit that action's `parameters`.
    #[serde(default)]
    arguments: Map<String, Value>,
    /// Why, in one sentence of at most 500 bytes, for the person who is asked.
    reason: Option<String>,
    /// From an earlier record, to work on the files as that call left them.
    session_id: Option<String>,
    /// The harness profile. Leave it out if you were given only one.
    profile: Option<String>,
    /// The repo's absolute path. Leave it out if you were given only one.
    repo: Option<PathBuf>,
    /// Any text. The same proposal under the same key gives the first record again, and runs nothing.
    idempotency_key: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Get {
    /// From the proposal's record.
    invocation_id: String,
    /// How long to wait for it to end; 0 by default.
    #[schemars(range(max = MAX_WAIT_SECONDS))]
    wait_seconds: Option<u64>,
}

pub(crate) fn definitions() -> Value {
    json!([
        {
            "name": LIST,
            "title": "List actions",
            "description": "List the actions that can be proposed under a profile, each with the schema of its arguments. Policy still decides every call.",
            "inputSchema": schema::<List>(),
            "annotations": { "readOnlyHint": true, "openWorldHint": false },
        },
        {
            "name": PROPOSE,
            "title": "Propose an action",
            "description": "Propose one call, and get its record. A read that policy allows runs at once. A change or a command needs an undo path, and waits for a person (status `waiting_approval`). Anything else is refused.",
            "inputSchema": schema::<Propose>(),
        },
        {
            "name": GET,
            "title": "Get an invocation's record",
            "description": "Get the record of one of your proposals: its status, decision, approval, result and changed files. It can wait for the proposal to end.",
            "inputSchema": schema::<Get>(),
            "annotations": { "destructiveHint": false, "idempotentHint": true },
        },
    ])
}

fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::default().with(|settings| settings.meta_schema = None);
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    // Some clients and providers take neither a list of types nor a format that they do not know.
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for property in properties.into_iter().flatten().filter_map(|(_, value)| value.as_object_mut())
    {
        property.remove("format");
        if let Some(kind) = property.get("type").and_then(|kinds| kinds.get(0)).cloned() {
            property.insert("type".into(), kind);
        }
    }
    schema.to_value()
}

/// The tools, for one caller.
#[derive(Clone)]
pub(crate) struct Tools {
    pub(crate) harness: Arc<dyn Harness>,
    pub(crate) caller: Caller,
    pub(crate) quota: Arc<Quota>,
}

impl Tools {
    pub(crate) async fn call(&self, name: &str, arguments: Value) -> Result<Value, RpcError> {
        let outcome = match name {
            LIST => self.list(arguments).await.map(|list| (list, false)),
            PROPOSE => self.propose(arguments).await,
            GET => self.get(arguments).await.map(|record| (record, false)),
            _ => {
                let why = format!("there is no such tool; there are {LIST}, {PROPOSE} and {GET}");
                return Err(RpcError::new(INVALID_PARAMS, why));
            }
        };
        let (content, is_error) = outcome.unwrap_or_else(|error| (json!({ "error": error }), true));
        Ok(json!({
            "content": [{ "type": "text", "text": content.to_string() }],
            "structuredContent": content,
            "isError": is_error,
        }))
    }

    async fn list(&self, arguments: Value) -> Result<Value> {
        let List { profile } = read(arguments)?;
        let profile = self.profile(profile).await?;
        let actions = self.harness.tools(&self.caller, &profile).await?;
        let repo_roots = self.caller.limits.as_ref().map(|limits| &limits.repo_roots);
        Ok(json!({ "profile": profile, "repo_roots": repo_roots, "actions": actions }))
    }

    /// The record, and whether the call failed or was turned down.
    async fn propose(&self, arguments: Value) -> Result<(Value, bool)> {
        let Propose { tool, arguments, reason, session_id, mut profile, mut repo, idempotency_key } =
            read(arguments)?;
        if session_id.is_none() {
            (profile, repo) = (Some(self.profile(profile).await?), self.repo(repo)?);
        }
        let proposal = Proposal {
            harness_profile_ref: profile,
            repo,
            session_id,
            tool,
            arguments: arguments.into(),
            reason,
            idempotency_key,
        };
        // A client that hangs up must not leave a run half admitted.
        let Self { harness, caller, quota } = self.clone();
        let admitted = tokio::spawn(async move { quota.admit(&*harness, &caller, proposal).await });
        let id =
            admitted.await.map_err(|_| Error::new(Code::INTERNAL, "admission failed"))??.run_id;
        let timeout = Duration::from_secs(MAX_WAIT_SECONDS);
        let record =
            self.reader().wait(&id, timeout, |status| status != InvocationStatus::Running).await?;
        let is_error = !(record.status == InvocationStatus::Succeeded || is_open(record.status));
        Ok((serde_json::to_value(record)?, is_error))
    }

    async fn get(&self, arguments: Value) -> Result<Value> {
        let Get { invocation_id, wait_seconds } = read(arguments)?;
        let timeout = Duration::from_secs(wait_seconds.unwrap_or(0).min(MAX_WAIT_SECONDS));
        let record = self.reader().wait(&invocation_id, timeout, |status| !is_open(status)).await?;
        Ok(serde_json::to_value(record)?)
    }

    fn reader(&self) -> InvocationReader<'_> {
        InvocationReader { harness: &*self.harness, caller: &self.caller }
    }

    async fn profile(&self, named: Option<String>) -> Result<String> {
        match (named, self.caller.limits.as_ref().map(|limits| limits.profiles.as_slice())) {
            (Some(named), _) => Ok(named),
            (None, Some([only])) => Ok(only.clone()),
            (None, _) => {
                let profiles = self.harness.profiles(&self.caller).await?;
                let known: Vec<_> = profiles.into_iter().map(|profile| profile.reference).collect();
                Err(Error::new(Code::BAD_REQUEST, "no `profile` is named, and there is no default")
                    .hint(format!("name one of: {}", known.join(", "))))
            }
        }
    }

    fn repo(&self, named: Option<PathBuf>) -> Result<Option<PathBuf>> {
        match (named, self.caller.limits.as_ref().map(|limits| limits.repo_roots.as_slice())) {
            (Some(named), _) => Ok(Some(named)),
            (None, None | Some([])) => Ok(None),
            (None, Some([only])) => Ok(Some(only.clone())),
            (None, Some(roots)) => {
                let roots: Vec<_> = roots.iter().map(|root| root.to_string_lossy()).collect();
                Err(Error::new(Code::BAD_REQUEST, "no `repo` is named, and there is no default")
                    .hint(format!("name a folder in or below one of: {}", roots.join(", "))))
            }
        }
    }
}

fn is_open(status: InvocationStatus) -> bool {
    matches!(status, InvocationStatus::Running | InvocationStatus::WaitingApproval)
}

fn read<T: DeserializeOwned>(arguments: Value) -> Result<T> {
    serde_path_to_error::deserialize(arguments).map_err(|error| {
        let cause = text::preview(&error.to_string(), 500);
        Error::new(Code::BAD_REQUEST, format!("the arguments are not valid: {cause}"))
            .hint("follow the tool's input schema; an action's own arguments go inside `arguments`")
    })
}
