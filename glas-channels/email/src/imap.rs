//! One mailbox over IMAP, always under TLS.

use std::sync::Arc;
use std::time::Duration;

use async_imap::error::Error as ImapError;
use async_imap::types::{Fetch, UnsolicitedResponse};
use async_imap::{Client, Session};
use futures_util::TryStreamExt as _;
use glas_core::{Code, Error, ExposeSecret as _, Result, SecretString, text};
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::config::MailServer;

const CONNECT: Duration = Duration::from_secs(15);
/// Enough to fetch the largest mail over a slow line.
const COMMAND: Duration = Duration::from_mins(5);
/// Servers end an IDLE after 30 minutes, and routers drop a silent connection much sooner.
const IDLE: Duration = Duration::from_mins(4);
const POLL: Duration = Duration::from_secs(30);
const MAX_HEADER_BYTES: usize = 256 << 10;

pub(crate) struct Login {
    pub user: String,
    pub password: SecretString,
}

pub(crate) struct Mailbox {
    session: Session<TlsStream<TcpStream>>,
    /// While this stays the same, a UID names one mail for good.
    pub validity: u32,
    /// The highest UID that a mail could have when the mailbox was opened.
    pub last_uid: u32,
    pub can_idle: bool,
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, ImapError>>) -> Result<T> {
    let cause = match timeout(limit, work).await {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => text::preview(&error.to_string(), 300),
        Err(_) => format!("no answer in {} s", limit.as_secs()),
    };
    Err(Error::new(Code::IO, format!("IMAP failed: {cause}")))
}

async fn connect(server: &MailServer) -> Result<Client<TlsStream<TcpStream>>, ImapError> {
    let mut tcp = TcpStream::connect((server.host.as_str(), server.port)).await?;
    if server.starttls {
        // This client is dropped after STARTTLS, and with it anything else that it read before TLS
        // began.
        let mut plain = Client::new(tcp);
        plain.read_response().await?.ok_or(ImapError::ConnectionLost)?;
        plain.run_command_and_check_ok("STARTTLS", None).await?;
        tcp = plain.into_inner();
    }
    #[expect(deprecated, reason = "ring is what the rest of Glas uses")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let tls =
        tls.and_then(BuilderVerifierExt::with_platform_verifier).map_err(std::io::Error::other)?;
    let name = ServerName::try_from(server.host.clone()).map_err(std::io::Error::other)?;
    let stream = TlsConnector::from(Arc::new(tls.with_no_client_auth())).connect(name, tcp).await?;
    let mut client = Client::new(stream);
    if !server.starttls {
        client.read_response().await?.ok_or(ImapError::ConnectionLost)?;
    }
    Ok(client)
}

impl Mailbox {
    pub(crate) async fn open(server: &MailServer, login: &Login, name: &str) -> Result<Self> {
        let client = within(CONNECT, connect(server)).await.map_err(|error| {
            error.context(format!("cannot reach {server}")).hint(
                "check `imap` in [channels.email]; for a private CA, name its file in SSL_CERT_FILE",
            )
        })?;
        let password = login.password.expose_secret();
        let attempt =
            async { client.login(&login.user, password).await.map_err(|(error, _)| error) };
        let mut session = within(COMMAND, attempt).await.map_err(|error| {
            // Any other refusal, such as of too many connections, may be temporary. The server's
            // text may repeat the password, so that is masked.
            if error.message.contains("AUTHENTICATIONFAILED") {
                Error::new(Code::CREDENTIAL_UNAVAILABLE, format!("{server} refused the login"))
                    .hint("check `user` in [channels.email], and the password")
            } else {
                Error::new(Code::IO, error.message.replace(password, "[password]"))
            }
        })?;
        let can_idle = within(COMMAND, session.capabilities()).await?.has_str("IDLE");
        let opened = within(COMMAND, session.select(name)).await.map_err(|error| {
            error.context(format!("cannot open {name}")).hint("check `mailbox` in [channels.email]")
        })?;
        let (Some(validity), Some(next)) = (opened.uid_validity, opened.uid_next) else {
            return Err(Error::new(
                Code::IO,
                format!("{server} did not say how {name} is numbered"),
            ));
        };
        Ok(Self { session, validity, last_uid: next.saturating_sub(1), can_idle })
    }

    /// The UIDs that match, in order.
    pub(crate) async fn search(&mut self, query: &str) -> Result<Vec<u32>> {
        while self.session.unsolicited_responses.try_recv().is_ok() {}
        let mut uids = Vec::from_iter(within(COMMAND, self.session.uid_search(query)).await?);
        uids.sort_unstable();
        Ok(uids)
    }

    async fn fetch(&mut self, uid: u32, items: &str) -> Result<Vec<Fetch>> {
        let all =
            async { self.session.uid_fetch(uid.to_string(), items).await?.try_collect().await };
        within(COMMAND, all).await
    }

    /// A mail's header and its whole size; `None` if it is gone, or the header is past the limit.
    pub(crate) async fn header(&mut self, uid: u32) -> Result<Option<(Vec<u8>, u32)>> {
        let items = format!("(RFC822.SIZE BODY.PEEK[HEADER]<0.{MAX_HEADER_BYTES}>)");
        let fetched = self.fetch(uid, &items).await?;
        let found = fetched.iter().find_map(|mail| Some((mail.header()?.to_vec(), mail.size?)));
        Ok(found.filter(|(header, _)| header.len() < MAX_HEADER_BYTES))
    }

    /// `None` if it is gone.
    pub(crate) async fn whole(&mut self, uid: u32) -> Result<Option<Vec<u8>>> {
        let fetched = self.fetch(uid, "(BODY.PEEK[])").await?;
        Ok(fetched.iter().find_map(Fetch::body).map(<[u8]>::to_vec))
    }

    pub(crate) async fn mark_read(&mut self, uid: u32) -> Result<()> {
        let command = format!(r"UID STORE {uid} +FLAGS.SILENT (\Seen)");
        within(COMMAND, self.session.run_command_and_check_ok(command)).await
    }

    /// Returns when there may be mail that the last search did not find.
    pub(crate) async fn wait(mut self) -> Result<Self> {
        if !self.can_idle {
            sleep(POLL).await;
            return within(COMMAND, self.session.noop()).await.map(|()| self);
        }
        let notices = self.session.unsolicited_responses.clone();
        let mut idle = self.session.idle();
        within(CONNECT, idle.init()).await?;
        let mut notices = std::iter::from_fn(|| notices.try_recv().ok());
        if !notices.any(|notice| matches!(notice, UnsolicitedResponse::Exists(_))) {
            let (news, _keeps_waiting) = idle.wait();
            // A broken connection shows in the next step.
            let _ = timeout(IDLE, news).await;
        }
        self.session = within(CONNECT, idle.done()).await?;
        Ok(self)
    }
}
