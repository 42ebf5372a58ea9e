//! The yeses to unlisted hosts that hold for one run. They are the store's live approvals, so one
//! that is taken back in any process is gone at the next look.

use std::sync::Arc;

use glas_core::Result;
use glas_core::approval::{Approval, GrantScope, HostGrant};
use glas_core::common::one_line;
use glas_core::digest::Digest;
use glas_core::sandbox::Endpoint;
use glas_core::session::Session;
use glas_core::text::path_label;
use glas_core::tool::ToolCall;
use glas_journal::Recorder;
use serde_json::{Value, json};

use crate::storage::Storage;

/// What stands for the tool in a question about a host.
const TOOL: &str = "connect";
const CALLS_SHOWN: usize = 3;

pub(crate) struct Grants {
    storage: Arc<Storage>,
    recorder: Arc<Recorder>,
    repo: Option<String>,
    /// The commands that earlier runs have left running.
    background: Vec<String>,
}

impl Grants {
    pub(crate) fn new(storage: &Arc<Storage>, recorder: &Arc<Recorder>, session: &Session) -> Self {
        let url = session.remote.as_ref().map(|remote| remote.url.clone());
        let repo = session.repo.as_deref().map(path_label).or(url);
        Self {
            storage: Arc::clone(storage),
            recorder: Arc::clone(recorder),
            repo,
            background: Vec::new(),
        }
    }

    /// Has each question name these background commands.
    pub(crate) fn beside(self, background: Vec<String>) -> Self {
        Self { background, ..self }
    }

    /// Every host that is granted now.
    pub(crate) async fn hosts(&self) -> Result<Vec<Endpoint>> {
        let mut hosts = Vec::new();
        for (approval, grant) in self.of_actor().await? {
            if let Some(host) = Endpoint::parse(&grant.host)
                && self.digest(&host)? == approval.arguments_digest
                && !hosts.contains(&host)
            {
                hosts.push(host);
            }
        }
        Ok(hosts)
    }

    pub(super) async fn find(&self, target: &Endpoint) -> Result<Option<HostGrant>> {
        let (digest, held) = (self.digest(target)?, self.of_actor().await?);
        let found = held.into_iter().find(|(approval, _)| approval.arguments_digest == digest);
        Ok(found.map(|(_, grant)| grant))
    }

    /// The ids of the approvals that still hold.
    pub(super) async fn ids(&self) -> Result<Vec<String>> {
        Ok(self.of_actor().await?.into_iter().map(|(approval, _)| approval.id).collect())
    }

    /// The question about `target` in the form of a call, and the reason to give with it.
    pub(super) async fn question(&self, target: &Endpoint) -> Result<(ToolCall, String)> {
        let id = self.recorder.masker().text(&format!("net:{target}")).into_owned();
        let call = ToolCall { id, name: TOOL.to_owned(), arguments: self.arguments(target) };
        // A connection cannot be traced to a call, but whoever answers needs a hint of its purpose.
        let ledger = self.storage.ledger(self.recorder.run_id()).await?;
        let running = ledger.open_calls().iter().filter(|open| open.permitted).take(CALLS_SHOWN);
        let running: Vec<_> =
            running.map(|open| one_line(&open.decided.tool, &open.decided.arguments)).collect();
        let running = if running.is_empty() { "no call".to_owned() } else { running.join("; ") };
        let background: Vec<_> = self.background.iter().map(|it| format!("`{it}`")).collect();
        let running = if background.is_empty() {
            running
        } else {
            format!("{running}. Left running in the background: {}", background.join(", "))
        };
        let reason = format!(
            "A yes lets the sandbox send this host whatever it can read. Running now: {running}"
        );
        Ok((call, reason))
    }

    pub(super) fn recorder(&self) -> &Arc<Recorder> {
        &self.recorder
    }

    /// A session has one run tree at a time, so a yes for a run that is still live is this tree's.
    async fn of_actor(&self) -> Result<Vec<(Approval, HostGrant)>> {
        let live = self.storage.store().read(|store| store.live_approvals(None)).await?;
        let holds = |grant: &HostGrant| {
            grant.actor == *self.recorder.actor()
                && (grant.scope == GrantScope::Repo
                    || grant.session_id == self.recorder.session_id())
        };
        let mut held = Vec::new();
        for stored in live {
            if let Some(grant) = stored.approval.host_grant().filter(holds) {
                held.push((stored.approval, grant));
            }
        }
        Ok(held)
    }

    /// It binds an approval to the host, the port and the repo, also where a secret is masked in them.
    fn digest(&self, target: &Endpoint) -> Result<Digest> {
        Digest::of_json(&self.arguments(target))
    }

    fn arguments(&self, target: &Endpoint) -> Value {
        #[derive(serde::Serialize)]
        struct Arguments<'a> {
            host: String,
            #[serde(skip_serializing_if = "Option::is_none")]
            repo: Option<&'a str>,
        }
        json!(Arguments { host: target.to_string(), repo: self.repo.as_deref() })
    }
}
