//! The two ways to reach sand-boxer.

use std::time::Duration;

use glas_core::text::tail;
use glas_core::{Code, Error, ExposeSecret as _, Result, SecretString};
use glas_http::root_cause;
use glas_workspace::HostProgram;
use reqwest::StatusCode;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use url::Url;

use crate::interface::{ServiceCall, complaint, program_needs};
use crate::{QUOTED_BYTES, quoted, unavailable};

/// Room for a list of many thousands.
const MAX_ANSWER_BYTES: usize = 32 << 20;

#[derive(Clone)]
pub(crate) enum ApiTransport {
    Http(Url),
    Program(Vec<String>),
}

impl ApiTransport {
    /// sand-boxer's answer. A refused login has the code [`Code::FORBIDDEN`].
    pub(crate) async fn call(
        &self,
        operation: ServiceCall<'_>,
        token: Option<&SecretString>,
        timeout: Duration,
    ) -> Result<String> {
        let answer = match self {
            Self::Http(base) => {
                tokio::time::timeout(timeout, send(base, operation, token)).await.ok().transpose()
            }
            Self::Program(command) => run(command, operation, timeout).await,
        };
        answer?.ok_or_else(|| {
            unavailable(format!("sand-boxer did not answer within {} s", timeout.as_secs()))
                .hint("see to the service; if it is only slow to create, raise `ready_seconds`")
        })
    }
}

async fn send(
    base: &Url,
    operation: ServiceCall<'_>,
    token: Option<&SecretString>,
) -> Result<String> {
    let unreachable = |error| {
        unavailable(format!("cannot reach sand-boxer at {base}: {}", root_cause(error)))
            .hint("start it, or correct `url` in the sandbox profile")
    };
    let (method, path, body) = operation.request();
    let url = format!("{}/{path}", base.as_str().trim_end_matches('/'));
    let mut request =
        glas_http::client(base)?.request(method.clone(), url).header(ACCEPT, "application/json");
    if let Some(body) = body {
        request = request.header(CONTENT_TYPE, "application/json").body(body.to_string());
    }
    if let Some(token) = token {
        request = request.bearer_auth(token.expose_secret());
    }
    let mut response = request.send().await.map_err(unreachable)?;
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > MAX_ANSWER_BYTES {
            return Err(too_long());
        }
    }
    let mut answer = String::from_utf8_lossy(&bytes).into_owned();
    if let Some(token) = token {
        answer = answer.replace(token.expose_secret(), "[credential]");
    }
    let status = response.status();
    if status.is_success() {
        return Ok(answer);
    }
    let cause =
        format!("sand-boxer answered {method} /{path} with {status}: {}", complaint(&answer));
    Err(match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Error::new(Code::FORBIDDEN, cause)
            .hint("set `credential` in the sandbox profile to one that it accepts"),
        _ => unavailable(cause).hint("check `url` and `profile`, and sand-boxer's log"),
    })
}

/// `None` if the time ran out.
async fn run(
    command: &[String],
    operation: ServiceCall<'_>,
    timeout: Duration,
) -> Result<Option<String>> {
    let env = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(name, _)| program_needs(name));
    let arguments = operation.arguments();
    let called = [command, arguments.get(..1).unwrap_or_default()].concat().join(" ");
    let program = HostProgram {
        argv: [command, &arguments].concat(),
        env: env.collect(),
        cwd: "/".into(),
        input: Vec::new(),
        timeout,
        output_limit: MAX_ANSWER_BYTES,
    };
    let ran = program.run().await.map_err(|error| {
        error.recode(Code::SANDBOX_UNAVAILABLE).hint(
            "install sand-boxer and put `sandboxer` on PATH, or use a sandbox profile with its `url`",
        )
    })?;
    match ran.exit {
        None => Ok(None),
        Some(exit) if !exit.success() => {
            let said = if ran.stderr.trim().is_empty() { &ran.stdout } else { &ran.stderr };
            let said = quoted(tail(said.trim(), QUOTED_BYTES));
            Err(unavailable(format!("`{called}` failed ({exit}): {said}"))
                .hint("try it by hand; it may need SANDBOXER_HOST"))
        }
        Some(_) if ran.cut => Err(too_long()),
        Some(_) => Ok(Some(ran.stdout)),
    }
}

fn too_long() -> Error {
    unavailable(format!("sand-boxer's answer is over {} MiB", MAX_ANSWER_BYTES >> 20))
}
