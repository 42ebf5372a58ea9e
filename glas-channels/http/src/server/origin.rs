//! Keeps other web sites out, whether they call across sites or rebind a name of theirs to us.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, header};
use glas_core::{Error, Result};

use crate::failure::FOREIGN_SITE;
use crate::settings::Settings;

pub(super) struct OriginCheck {
    listen_host: String,
    address: IpAddr,
    allowed_hosts: Vec<String>,
}

impl OriginCheck {
    pub(super) fn new(settings: &Settings, address: IpAddr) -> Self {
        let listen_host = settings.listen.trim().rsplit_once(':').unwrap_or_default().0.to_owned();
        Self { listen_host, address, allowed_hosts: settings.allowed_hosts.clone() }
    }

    pub(super) fn admit(&self, headers: &HeaderMap) -> Result<()> {
        let mut hosts = headers.get_all(header::HOST).into_iter();
        let host = hosts.next().filter(|_| hosts.next().is_none());
        let host = host.and_then(|host| authority(host.to_str().ok()?));
        let Some(host) = host.filter(|host| self.is_ours(host.host())) else {
            return Err(Error::new(FOREIGN_SITE, "the `Host` header does not name this server")
                .hint("add the name to `allowed_hosts` under [channels.http] in the settings"));
        };
        // Another port is another origin. A proxy, though, may pass on a `Host` of its own.
        let is_own_page = |origin: &HeaderValue| {
            let origin =
                origin.to_str().ok().and_then(|origin| authority(origin.split_once("://")?.1));
            origin.is_some_and(|origin| origin == host || self.is_allowed(origin.host()))
        };
        if !headers.get_all(header::ORIGIN).iter().all(is_own_page) {
            return Err(Error::new(FOREIGN_SITE, "the request comes from another site's page")
                .hint("call the API from a program, or use the console"));
        }
        Ok(())
    }

    fn is_ours(&self, host: &str) -> bool {
        // A literal address involves no DNS look-up, so DNS rebinding cannot reach us through one.
        let is_own_address = host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| {
            ip.is_loopback() || ip == self.address || self.address.is_unspecified()
        });
        is_own_address
            || host.eq_ignore_ascii_case("localhost")
            || host.eq_ignore_ascii_case(&self.listen_host)
            || self.is_allowed(host)
    }

    fn is_allowed(&self, host: &str) -> bool {
        self.allowed_hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(host))
    }
}

fn authority(text: &str) -> Option<Authority> {
    text.parse().ok().filter(|_| !text.contains('@'))
}
