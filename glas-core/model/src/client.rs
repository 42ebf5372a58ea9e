//! One model turn: build the request, stream the reply, retry what is worth retrying.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use glas_core::model::{ModelReply, ModelRequest, TokenUsage};
use glas_core::{Code, Result};

use crate::failure::{ModelFailure, Retry};
use crate::transport::ModelTransport;
use crate::wire::{Decoder, Encoder, RequestOptions};
use crate::{Billing, ModelEndpoint, llm_connect, retry};

const DEFAULT_RETRIES: u32 = 4;

/// What happens while a reply is on its way.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// More of the reply's text. After `Retrying` it starts again.
    Text(&'a str),
    /// Attempt number `attempt`, from 1, failed; the next starts after `wait`.
    Retrying { attempt: u32, wait: Duration, cause: &'a str },
    /// What the provider said of this attempt's price. It comes before its reply, or before `Wasted`.
    Billed(Billing),
    /// What the provider counted for an attempt that was then thrown away.
    Wasted(TokenUsage),
}

/// A client for one endpoint, which keeps its connection between turns.
pub struct ModelClient {
    endpoint: ModelEndpoint,
    transport: ModelTransport,
    /// See [`RequestOptions::fallback`].
    fallback: AtomicBool,
    encoder: Mutex<Encoder>,
}

impl ModelClient {
    /// Checks the endpoint without connecting to it.
    pub fn new(endpoint: ModelEndpoint) -> Result<Self> {
        let transport = ModelTransport::new(&endpoint)?;
        Ok(Self { endpoint, transport, fallback: false.into(), encoder: Mutex::default() })
    }

    /// One whole reply. Before each attempt, `output_allowance` says what the budget has left, which
    /// lowers the request's output cap, or fails. Dropping the future abandons the request.
    pub async fn complete<F: Future<Output = Result<u64>>>(
        &self,
        request: ModelRequest<'_>,
        output_allowance: impl Fn() -> F,
        progress: &(dyn Fn(Progress<'_>) + Send + Sync),
    ) -> Result<ModelReply> {
        let format = self.endpoint.format();
        let mut attempt = 1;
        loop {
            let options = RequestOptions {
                model: &self.endpoint.model,
                output_cap: self.endpoint.output_cap(output_allowance().await?),
                temperature: self.endpoint.temperature,
                fallback: self.fallback.load(Relaxed),
            };
            let body = if self.endpoint.text_only {
                llm_connect::encode(request, options)?
            } else {
                let mut encoder = self.encoder.lock().unwrap_or_else(PoisonError::into_inner);
                encoder.encode(format, request, options)?
            };
            let failure = match self.attempt(body.into(), progress).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            let rejected = failure.error.code == Code::MODEL_REJECTED;
            if rejected && !options.fallback && format.needs_fallback(&failure.error.message) {
                self.fallback.store(true, Relaxed);
                continue;
            }
            let error = self.transport.publishable(failure.error);
            let wait = retry::wait(attempt, self.retries(failure.retry), failure.retry, &error)?;
            progress(Progress::Retrying { attempt, wait, cause: &error.message });
            tokio::time::sleep(wait).await;
            attempt += 1;
        }
    }

    async fn attempt(
        &self,
        body: Bytes,
        progress: &(dyn Fn(Progress<'_>) + Send + Sync),
    ) -> Result<ModelReply, ModelFailure> {
        let response = self.transport.post(body).await?;
        if self.endpoint.text_only {
            let reply = llm_connect::decode(&self.transport.whole_body(response).await?)?;
            progress(Progress::Text(&reply.message.text));
            return Ok(reply);
        }
        let on_text = |text: &str| progress(Progress::Text(text));
        let mut decoder = Decoder::new(self.endpoint.format(), &on_text);
        let reply =
            self.transport.read(response, &mut decoder).await.and_then(|()| decoder.finish());
        progress(Progress::Billed(decoder.billing()));
        if let (Err(_), Some(usage)) = (&reply, decoder.usage()) {
            progress(Progress::Wasted(usage));
        }
        reply
    }

    /// How often to retry. A server that has never answered gets one retry at most, since it is more
    /// likely to be off or misnamed than briefly away.
    fn retries(&self, retry: Retry) -> u32 {
        let allowed = self.endpoint.max_retries.unwrap_or(DEFAULT_RETRIES);
        match retry {
            Retry::Never => 0,
            Retry::Unreachable if !self.transport.has_answered() => allowed.min(1),
            Retry::Stalled => allowed.min(1),
            Retry::Unreachable | Retry::Soon | Retry::After(_) => allowed,
        }
    }
}
