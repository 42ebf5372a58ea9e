//! What `doctor` can learn without sending a message or taking an event.

use std::io::ErrorKind;

use glas_conversation::Transport as _;
use glas_core::check::{Finding, Health};
use glas_core::{Code, Error};
use serde_json::json;
use tokio::net::TcpListener;

use crate::api::{SlackApi, string};
use crate::app::App;
use crate::{listener, socket};

/// Each scope, and what fails without it.
const SCOPES: [(&str, Health, &str); 5] = [
    ("chat:write", Health::Failed, "reply"),
    ("im:history", Health::Warning, "read direct messages"),
    ("app_mentions:read", Health::Warning, "see a mention"),
    ("channels:history", Health::Warning, "read a message in a channel that does not mention it"),
    ("files:read", Health::Warning, "read pictures"),
];

pub(crate) async fn bot(api: &SlackApi) -> Vec<Finding> {
    let answer = match api.call("auth.test", &json!({})).await {
        Ok(answer) => answer,
        Err(failure) => return vec![Finding::problem(App::ID, Health::Failed, failure.error)],
    };
    let [user, team] = ["/user", "/team"].map(|name| string(&answer.body, name).unwrap_or("?"));
    let mut findings = vec![Finding::ok(App::ID, format!("the bot is @{user}, in {team}"))];
    let granted = answer.headers.get("x-oauth-scopes").and_then(|list| list.to_str().ok());
    for (scope, health, ability) in SCOPES {
        if granted.is_some_and(|list| list.split(',').all(|name| name.trim() != scope)) {
            let error = Error::new(Code::FORBIDDEN, format!("the bot cannot {ability}"))
                .hint(format!("add the scope {scope} to the app, and install it again"));
            findings.push(Finding::problem(App::ID, health, error));
        }
    }
    findings
}

/// It opens no socket, which would draw events away from a running `serve`.
pub(crate) async fn socket_mode(app: &SlackApi) -> Finding {
    match socket::address(app).await {
        Ok(_) => Finding::ok(App::ID, "the app's token is good for Socket Mode"),
        Err(failure) => Finding::problem(App::ID, Health::Failed, failure.error),
    }
}

pub(crate) async fn address(address: &str) -> Finding {
    match TcpListener::bind(address).await {
        Ok(_) => {
            let path = listener::PATH;
            Finding::ok(App::ID, format!("Slack's requests must reach http://{address}{path}"))
        }
        Err(error) if error.kind() == ErrorKind::AddrInUse => {
            let error = Error::new(Code::CONFLICT, format!("{address} is in use"))
                .hint("unless `serve` is running, set `listen` to another address");
            Finding::problem(App::ID, Health::Warning, error)
        }
        Err(error) => Finding::problem(App::ID, Health::Failed, listener::unbound(address, &error)),
    }
}
