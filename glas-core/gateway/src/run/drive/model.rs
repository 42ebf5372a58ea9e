//! The model as a rein asks it, in neutral messages.

use std::sync::{Arc, Mutex, OnceLock};

use glas_core::Result;
use glas_core::model::{ModelReply, ModelRequest};
use glas_enforce::RequestSize;
use glas_journal::lock;
use glas_model::{ModelClient, ModelEndpoint, Progress};

use super::meter::{Meter, MeteredTurn, estimate_tokens};
use crate::run::scope::RunScope;

pub(super) struct Model {
    meter: Meter,
    endpoint: ModelEndpoint,
    /// The rein of an outside agent never needs it.
    client: OnceLock<Result<ModelClient>>,
    /// The last request's messages and input tokens. One with more messages costs at least as much.
    last_request: Mutex<(usize, u64)>,
}

impl Model {
    pub(super) fn new(
        scope: &Arc<RunScope>,
        endpoint: ModelEndpoint,
        context_window: Option<u64>,
    ) -> Self {
        Self {
            meter: Meter::new(scope, context_window),
            endpoint,
            client: OnceLock::new(),
            last_request: Mutex::default(),
        }
    }

    pub(super) fn endpoint(&self) -> &ModelEndpoint {
        &self.endpoint
    }

    /// Takes a turn for an outside agent's request of `bytes`, which may set a `cap` on its reply.
    pub(super) async fn begin_relayed(
        &self,
        bytes: usize,
        cap: Option<u64>,
        speaks: bool,
    ) -> Result<MeteredTurn<'_>> {
        let most = self.endpoint.max_output_tokens.unwrap_or(u64::MAX);
        let output_cap = cap.map(|cap| cap.min(most)).or(self.endpoint.output_cap(u64::MAX));
        let size =
            RequestSize { least_input: 0, expected_input: estimate_tokens(bytes), output_cap };
        self.meter.begin(size, speaks).await
    }

    /// `shown` is whether the reply is the agent's own word, and not a side request's.
    pub(super) async fn complete(
        &self,
        request: ModelRequest<'_>,
        shown: bool,
    ) -> Result<ModelReply> {
        let client = self.client.get_or_init(|| ModelClient::new(self.endpoint.clone()));
        let client = client.as_ref().map_err(Clone::clone)?;
        let bytes =
            || Ok(serde_json::to_vec(&(request.system, request.messages, request.tools))?.len());
        // A conversation that has only grown is measured by what was added, so that late turns cost no more.
        let (sent, input) = *lock(&self.last_request);
        let added =
            request.messages.get(sent..).filter(|added| shown && input > 0 && !added.is_empty());
        let (least_input, unknown_bytes) = match added {
            Some(added) => (input, serde_json::to_vec(added)?.len()),
            None => (0, bytes()?),
        };
        let size = RequestSize {
            least_input,
            expected_input: least_input + estimate_tokens(unknown_bytes),
            output_cap: self.endpoint.output_cap(u64::MAX),
        };
        let turn = self.meter.begin(size, shown).await?;
        let report = |progress: Progress<'_>| match progress {
            Progress::Text(more) => turn.text(more),
            Progress::Retrying { wait, cause, .. } => {
                turn.failed(cause, &format!("trying again in {:.1} s", wait.as_secs_f64()));
            }
            Progress::Billed(billing) => turn.billed(billing),
            Progress::Wasted(usage) => turn.wasted(usage),
        };
        let mut reply = client.complete(request, || turn.reserve_attempt(), &report).await?;
        let usage = turn.replied(&mut reply, bytes)?;
        // A request aside is a compaction, after which nothing is known of the next one.
        *lock(&self.last_request) = (request.messages.len(), if shown { usage.input } else { 0 });
        Ok(reply)
    }
}
