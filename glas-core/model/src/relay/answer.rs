//! Answering one request, from the agent to the provider, past the governor and back.

use std::pin::pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use glas_core::model::{StopReason, TokenUsage};
use glas_core::{Code, Error, Result};
use hyper::HeaderMap;
use hyper::header::ACCEPT;
use hyper::http::request::Parts;
use reqwest::Response;
use serde_json::Value;
use url::Url;

use super::calls::PendingCall;
use super::exchange::{Answered, Exchange};
use super::reply::ReplySender;
use super::request::AgentRequest;
use super::responder::{EVENTS, JSON, Responder};
use super::{Fault, RelayContext, Turn};
use crate::failure::{ModelFailure, Retry};
use crate::wire::{Decoder, ErrorResponse, Operation, ReplyJson, TokenCounting, raw_json};

const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(3);

/// The headers of a provider's error that go back to the agent.
const ERROR_HEADERS: &[&str] = &[
    "content-type",
    "request-id",
    "retry-after",
    "retry-after-ms",
    "x-request-id",
    "x-should-retry",
];

impl RelayContext<'_> {
    /// Answers a request. An error comes from the governor, and ends the run.
    pub async fn answer(&self, exchange: Exchange) -> Result<Answered> {
        let Exchange { head, body, operation, mut responder, stops_at_hang_up, permit: _permit } =
            exchange;
        let request =
            match AgentRequest::parse(head.uri.path(), &body, &self.endpoint, self.governor) {
                Ok(request) => request,
                Err(error) => {
                    self.governor.refused(error.cause())?;
                    responder.error(&error);
                    return Ok(Answered::ForNow);
                }
            };
        match operation {
            Operation::Reply => self.take_turn(&head, &request, responder, stops_at_hang_up).await,
            Operation::CountTokens(counting) => {
                self.count_tokens(counting, &head, &request, responder).await;
                Ok(Answered::ForNow)
            }
        }
    }

    /// Takes a turn from the budget, asks the provider, and gives the agent the reply or the error.
    async fn take_turn(
        &self,
        head: &Parts,
        request: &AgentRequest<'_>,
        mut responder: Responder,
        stops_at_hang_up: bool,
    ) -> Result<Answered> {
        let (format, streamed) = (self.endpoint.format(), request.is_streamed());
        let marks = self.governor.subagent_headers();
        let name = marks.first().filter(|_| marks.iter().all(|it| head.headers.contains_key(*it)));
        let subagent = name.and_then(|name| head.headers.get(*name)?.to_str().ok());
        let incoming = request.incoming(subagent);
        self.governor.report(request.awaited_results(), incoming.offers_tools).await?;
        // The turn may have to wait for others. Nobody should pay for one that the agent gave up on.
        let turn = tokio::select! {
            biased;
            () = responder.hang_up() => return Ok(Answered::Abandoned),
            turn = self.governor.begin(incoming) => turn?,
        };
        let url = format.reply_url(self.transport.base_url(), &self.endpoint.model, streamed);
        let hang_up = responder.hang_up();
        let mut stop = pin!(async move {
            if stops_at_hang_up { hang_up.await } else { std::future::pending().await }
        });
        let forwarded = self.forward(url, head, request, Some(turn.allowance()));
        let Some(forwarded) = unless(&mut stop, forwarded).await else {
            return Ok(Answered::Abandoned);
        };
        match forwarded {
            Ok(response) if response.status().is_success() => {
                let writer = format.reply_writer(request.has_hosted_tools());
                let sender = ReplySender::new(writer, streamed, responder);
                return self.relay_reply(response, turn, Mutex::new(sender), stop).await;
            }
            Ok(mut response) => {
                let status = response.status().as_u16();
                let body = self.transport.short_body(&mut response).await;
                let wait = glas_http::requested_wait(response.headers());
                let error = ModelFailure::from_status(status, &body, wait).error;
                turn.fail(self.transport.publishable(error), Fault::Status(status), None)?;
                self.relay_error(&response, &body, responder);
            }
            Err(failure) => responder.error(&self.fail_turn(turn, &failure, None)?),
        }
        Ok(Answered::ForNow)
    }

    /// Counting costs nothing, so it takes no turn.
    async fn count_tokens(
        &self,
        counting: TokenCounting,
        head: &Parts,
        request: &AgentRequest<'_>,
        mut responder: Responder,
    ) {
        let url = (counting.url)(self.transport.base_url(), &self.endpoint.model);
        let mut response = match self.forward(url, head, request, None).await {
            Ok(response) => response,
            Err(failure) => return responder.error(&self.error_response(&failure)),
        };
        let body = self.transport.short_body(&mut response).await;
        if !response.status().is_success() {
            return self.relay_error(&response, &body, responder);
        }
        if let Some(count) = serde_json::from_slice(&body).ok().as_ref().and_then(counting.answer) {
            responder.whole(response.status().as_u16(), HeaderMap::new(), count.to_string());
        } else {
            let failure =
                ModelFailure::misbehaved("the answer is not a count of tokens", Retry::Never);
            responder.error(&self.error_response(&failure));
        }
    }

    async fn forward(
        &self,
        url: Url,
        head: &Parts,
        request: &AgentRequest<'_>,
        allowance: Option<u64>,
    ) -> Result<Response, ModelFailure> {
        let mut headers =
            self.endpoint.format().forwarded_headers(&head.headers, self.endpoint.subscription);
        headers.insert(ACCEPT, if request.is_streamed() { EVENTS } else { JSON });
        let body = request.rewrite(allowance);
        self.transport.forward(url, head.uri.query(), headers, body.into()).await
    }

    /// Passes the reply's text and reasoning on as they arrive. Its calls are held back until the
    /// reply is complete and the governor has decided each, and are then sent last.
    async fn relay_reply(
        &self,
        response: Response,
        turn: Box<dyn Turn + '_>,
        sender: Mutex<ReplySender>,
        mut stop: impl Future<Output = ()> + Unpin,
    ) -> Result<Answered> {
        let format = self.endpoint.format();
        let (reply, usage) = {
            let on_text = |text: &str| turn.text(text);
            let on_json = |json: ReplyJson<'_>| lock(&sender).take(json);
            let mut decoder = Decoder::relayed(format, &on_text, &on_json);
            // The agent gets nothing while the model writes a long call, and might time out.
            let read = self.transport.read(response, &mut decoder);
            let read = with_keep_alive(read, || lock(&sender).keep_stream_alive());
            let read = unless(&mut stop, read).await;
            let reply = read.map(|read| read.and_then(|()| decoder.finish()));
            turn.billed(decoder.billing());
            (reply, decoder.usage())
        };
        let reply = match reply {
            Some(Ok(reply)) => reply,
            Some(Err(failure)) => {
                let error = self.fail_turn(turn, &failure, usage)?;
                lock(&sender).fail(&error);
                return Ok(Answered::ForNow);
            }
            None => {
                turn.abandon(usage);
                return Ok(Answered::Abandoned);
            }
        };
        let (pending, reason) = (PendingCall::all_in(format, &reply.message), reply.stop);
        let originals = pending.iter().map(|call| call.original(format)).collect();
        let decided = with_keep_alive(turn.decide(reply, originals), || lock(&sender).keep_alive());
        let Some(releases) = unless(&mut stop, decided).await.transpose()? else {
            return Ok(Answered::Abandoned);
        };
        if releases.len() != pending.len() {
            return Err(Error::new(
                Code::INTERNAL,
                "the gateway did not decide each call of a reply",
            ));
        }
        let calls =
            pending.into_iter().zip(&releases).map(|(call, release)| call.release(format, release));
        let remarks = releases.iter().filter_map(|release| release.remark.as_deref());
        lock(&sender).finish(&remarks.collect::<Vec<_>>(), calls.collect(), reason);
        // An agent may ask for the rest of a reply that was cut.
        let is_final = releases.is_empty() && reason != StopReason::Length;
        Ok(if is_final { Answered::Finally } else { Answered::ForNow })
    }

    /// Gives the agent the provider's own error response, with secrets masked.
    fn relay_error(&self, response: &Response, body: &[u8], mut responder: Responder) {
        let body = String::from_utf8_lossy(body);
        let body = match serde_json::from_str::<serde::de::IgnoredAny>(&body) {
            Ok(_) => raw_json::mask_strings(&body, |text| self.mask(text).into()).into_owned(),
            Err(_) => self.mask(&body),
        };
        let headers =
            response.headers().iter().filter(|(name, _)| ERROR_HEADERS.contains(&name.as_str()));
        let headers = headers.map(|(name, value)| (name.clone(), value.clone())).collect();
        responder.whole(response.status().as_u16(), headers, body);
    }

    /// Ends a turn that has no reply, and gives what to tell the agent.
    fn fail_turn(
        &self,
        turn: Box<dyn Turn + '_>,
        failure: &ModelFailure,
        usage: Option<TokenUsage>,
    ) -> Result<ErrorResponse> {
        let fault =
            failure.reported.as_ref().map_or(Fault::Broken, |reported| Fault::Status(reported.0));
        turn.fail(self.transport.publishable(failure.error.clone()), fault, usage)?;
        Ok(self.error_response(failure))
    }

    fn error_response(&self, failure: &ModelFailure) -> ErrorResponse {
        let cause = self.mask(&self.transport.publishable(failure.error.clone()).message);
        let Some((status, reported)) = failure.reported.as_deref() else {
            return ErrorResponse::new(502, cause);
        };
        let fields = ["type", "code", "message"].into_iter().filter_map(|name| {
            let text = reported.get(name).and_then(Value::as_str)?;
            Some((name.to_owned(), self.mask(text).into()))
        });
        ErrorResponse::new(*status, cause).with_provider_fields(fields.collect())
    }

    fn mask(&self, text: &str) -> String {
        self.transport.mask(&self.governor.mask(text))
    }
}

/// What `work` gives, unless `stop` comes first.
async fn unless<T>(stop: impl Future<Output = ()>, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        done = work => Some(done),
        () = stop => None,
    }
}

/// Awaits `work`, and calls `keep_alive` at intervals meanwhile.
async fn with_keep_alive<T>(work: impl Future<Output = T>, keep_alive: impl Fn()) -> T {
    let mut work = pin!(work);
    loop {
        match tokio::time::timeout(KEEP_ALIVE_INTERVAL, &mut work).await {
            Ok(outcome) => return outcome,
            Err(_) => keep_alive(),
        }
    }
}

fn lock(sender: &Mutex<ReplySender>) -> MutexGuard<'_, ReplySender> {
    sender.lock().unwrap_or_else(PoisonError::into_inner)
}
