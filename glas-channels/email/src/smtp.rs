//! Writing a reply, and sending it under TLS.

use std::time::Duration;

use glas_conversation::{Outgoing, Undelivered};
use glas_core::{Code, Error, ExposeSecret as _, Result, text};
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::{self, AsyncSmtpTransport};
use lettre::{AsyncTransport as _, Message, Tokio1Executor};
use tokio::time::timeout;

use crate::config::{MailAddress, MailServer};
use crate::imap::Login;
use crate::thread::{self, MailAncestry};

const SEND: Duration = Duration::from_mins(5);
const CHECK: Duration = Duration::from_secs(15);
/// These SMTP codes count as permanent, but they refuse the login and not the mail, so the mail is
/// kept for another try.
const LOGIN_REFUSALS: [u16; 4] = [530, 534, 535, 538];

pub(crate) struct SmtpSender {
    server: MailServer,
    transport: AsyncSmtpTransport<Tokio1Executor>,
}

/// The model's text is the body, and nothing else.
pub(crate) fn compose(message: &Outgoing, own: &MailAddress) -> Result<Message> {
    let unfit = |cause: &dyn std::fmt::Display| {
        Error::new(Code::BAD_REQUEST, format!("cannot write the mail: {cause}"))
    };
    let header =
        |name, value: &str| HeaderValue::new(HeaderName::new_from_ascii_str(name), value.into());
    let MailAddress(recipient) = message.recipient.clone().try_into().map_err(|why| unfit(&why))?;
    let parent = message
        .reply_to
        .as_deref()
        .and_then(|json| serde_json::from_str::<MailAncestry>(json).ok());
    let automatic = if parent.is_some() { "auto-replied" } else { "auto-generated" };
    let mut mail = Message::builder()
        .from(own.0.clone().into())
        .to(recipient.into())
        .subject(parent.as_ref().map_or("A request from Glas".into(), MailAncestry::reply_subject))
        .message_id(Some(thread::own_id(&message.thread, &message.id, own.0.domain())))
        .raw_header(header("Auto-Submitted", automatic))
        .raw_header(header("X-Auto-Response-Suppress", "All"))
        .raw_header(header("MIME-Version", "1.0"))
        .header(ContentType::TEXT_PLAIN);
    if let Some(MailAncestry { id: Some(id), ancestors, .. }) = &parent {
        let cited: Vec<_> = ancestors.iter().chain([id]).map(|id| format!("<{id}>")).collect();
        mail = mail.in_reply_to(format!("<{id}>")).references(cited.join(" "));
    }
    mail.body(message.text.clone()).map_err(|error| unfit(&error))
}

impl SmtpSender {
    pub(crate) fn new(server: &MailServer, login: &Login) -> Result<Self> {
        let builder = if server.starttls {
            AsyncSmtpTransport::<Tokio1Executor>::starttls_relay(&server.host)
        } else {
            AsyncSmtpTransport::<Tokio1Executor>::relay(&server.host)
        };
        let login = Credentials::new(login.user.clone(), login.password.expose_secret().into());
        let builder = builder.map_err(|error| failure(server, &error))?;
        let transport = builder.port(server.port).credentials(login).build();
        Ok(Self { server: server.clone(), transport })
    }

    pub(crate) async fn send(&self, mail: Message) -> Result<(), Undelivered> {
        let sent = timeout(SEND, self.transport.send(mail)).await;
        sent.map_err(|late| failure(&self.server, &late))?.map(drop).map_err(|error| {
            let cause = failure(&self.server, &error);
            if is_final(&error) { Undelivered::Rejected(cause) } else { cause.into() }
        })
    }

    /// Logs in, and sends nothing.
    pub(crate) async fn check(&self) -> Result<()> {
        let tried = timeout(CHECK, self.transport.test_connection()).await;
        match tried.map_err(|late| failure(&self.server, &late))? {
            Ok(true) => Ok(()),
            Ok(false) => Err(failure(&self.server, &"the connection ended")),
            Err(error) => Err(failure(&self.server, &error)),
        }
    }
}

fn is_final(error: &smtp::Error) -> bool {
    error.is_permanent()
        && !error.status().is_some_and(|code| LOGIN_REFUSALS.contains(&code.into()))
}

fn failure(server: &MailServer, cause: &dyn std::fmt::Display) -> Error {
    let cause = text::preview(&cause.to_string(), 300);
    Error::new(Code::IO, format!("SMTP at {server} failed: {cause}"))
        .hint("check `smtp`, `user` and the password in [channels.email]")
}
