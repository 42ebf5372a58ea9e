//! E-mail's own keys in `[channels.email]`.

use std::fmt;

use glas_core::registry::ConfigFault;
use schemars::JsonSchema;
use serde::Deserialize;
use url::{Host, Url};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Config {
    /// The agent's own address.
    address: String,
    /// `imaps://HOST[:PORT]` for TLS, or `imap://HOST[:PORT]` for STARTTLS.
    imap: String,
    /// `smtps://HOST[:PORT]` for TLS, or `smtp://HOST[:PORT]` for STARTTLS.
    smtp: String,
    /// The login on both servers: the address, unless set.
    pub user: Option<String>,
    /// The id of the credential route that holds the password, never the password itself.
    pub password: String,
    /// The name with which your server begins the `Authentication-Results` header that it adds.
    pub authserv_id: String,
    /// The folder to read: `INBOX` unless set.
    pub mailbox: Option<String>,
}

impl Config {
    /// The address, the IMAP server and the SMTP server.
    pub(crate) fn checked(&self) -> Result<(MailAddress, MailServer, MailServer), ConfigFault> {
        // An error about an unknown route would print a password that was put here.
        if !self.password.starts_with("credential.") {
            let cause = "put the password in a credential route whose id starts with `credential.`, and name the route here";
            return Err(ConfigFault::at("password", cause));
        }
        let is_name = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
        if self.authserv_id.is_empty() || !self.authserv_id.bytes().all(is_name) {
            let cause = "give the header's first word alone, such as mx.example.org";
            return Err(ConfigFault::at("authserv_id", cause));
        }
        let address =
            self.address.clone().try_into().map_err(|why| ConfigFault::at("address", why))?;
        let server = |key, url: &str, tls_port, starttls_port| {
            let cause = format!("give {key}s://HOST, or {key}://HOST for STARTTLS, with no login");
            MailServer::parse(url, key, tls_port, starttls_port)
                .ok_or_else(|| ConfigFault::at(key, cause))
        };
        Ok((address, server("imap", &self.imap, 993, 143)?, server("smtp", &self.smtp, 465, 587)?))
    }
}

/// A bare address, in lower case.
pub(crate) struct MailAddress(pub lettre::Address);

impl TryFrom<String> for MailAddress {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, &'static str> {
        let text = text.trim().to_ascii_lowercase();
        // A quoted name or a look-alike letter could pass for another's address.
        let plain = text.is_ascii() && !text.contains(['"', '[']);
        let address = text.parse().ok().filter(|_| plain);
        address.map(Self).ok_or("give a bare address in ASCII, such as ann@example.org")
    }
}

#[derive(Clone)]
pub(crate) struct MailServer {
    pub host: String,
    pub port: u16,
    /// Whether the connection begins in the clear, and must then change to TLS.
    pub starttls: bool,
}

impl MailServer {
    fn parse(text: &str, protocol: &str, tls_port: u16, starttls_port: u16) -> Option<Self> {
        let url = Url::parse(text).ok()?;
        let starttls = url.scheme() == protocol;
        let is_bare = url.username().is_empty()
            && url.password().or(url.query()).or(url.fragment()).is_none()
            && matches!(url.path(), "" | "/");
        let host = match url.host()? {
            Host::Ipv6(address) => address.to_string(),
            host => host.to_string().to_ascii_lowercase(),
        };
        let port = url.port().unwrap_or(if starttls { starttls_port } else { tls_port });
        let is_known = starttls || url.scheme().strip_suffix('s') == Some(protocol);
        (is_bare && is_known).then_some(Self { host, port, starttls })
    }
}

impl fmt::Display for MailServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}
