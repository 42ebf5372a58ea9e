//! The one way out: decide, resolve once, record, and connect to the recorded address.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use glas_core::sandbox::{Endpoint, Host};
use glas_core::workspace::Connection;
use tokio::net::TcpStream;

use super::log::{ConnectionLog, ProxyError};
use super::rules::HostRules;

/// For resolving a name, and for connecting to one address.
const TIMEOUT: Duration = Duration::from_secs(10);
/// How many of a name's IPv4 addresses are tried, and then how many of its IPv6 ones.
const TRIES: usize = 2;
const BUFFER: usize = 32 * 1024;

pub(super) struct Connector {
    rules: HostRules,
    log: ConnectionLog,
}

impl Connector {
    pub(super) fn new(rules: HostRules, log: ConnectionLog) -> Self {
        Self { rules, log }
    }

    pub(super) fn log(&self) -> &ConnectionLog {
        &self.log
    }

    pub(super) async fn connect(&self, target: &Endpoint) -> Result<TcpStream, ProxyError> {
        let host = || Some(target.to_string());
        if let Err(reason) = self.rules.check_host(target).and_then(|()| self.log.count_request()) {
            return Err(self.log.refuse(host(), None, reason).await);
        }
        let found = match with_timeout(resolve(target)).await {
            Ok(found) => found,
            Err(error) => return Err(self.log.fail(target, None, &error).await),
        };
        let (allowed, refused): (Vec<_>, Vec<_>) = (found.into_iter())
            .map(|address| (address, self.rules.check_address(address)))
            .partition(|(_, verdict)| verdict.is_ok());
        let family = |v4| allowed.iter().filter(move |(to, _)| to.is_ipv4() == v4).take(TRIES);
        let addresses: Vec<_> = family(true).chain(family(false)).map(|(to, _)| *to).collect();
        let mut failure = None;
        for address in addresses {
            self.log.connecting(target, address).await?;
            match with_timeout(TcpStream::connect(address)).await {
                Ok(server) => {
                    let _ = server.set_nodelay(true);
                    return Ok(server);
                }
                Err(error) => failure = Some(self.log.fail(target, Some(address), &error).await),
            }
        }
        Err(match (failure, refused.into_iter().next()) {
            (Some(failure), _) => failure,
            (None, Some((address, Err(reason)))) => {
                self.log.refuse(host(), Some(address), reason).await
            }
            _ => self.log.fail(target, None, &io::Error::other("it has no address")).await,
        })
    }
}

/// Passes bytes both ways until both sides have ended, or one fails.
pub(super) async fn splice(mut client: impl Connection, mut server: TcpStream) {
    let _ =
        tokio::io::copy_bidirectional_with_sizes(&mut client, &mut server, BUFFER, BUFFER).await;
}

/// IPv4 addresses come first.
async fn resolve(target: &Endpoint) -> io::Result<Vec<SocketAddr>> {
    let mut found: Vec<SocketAddr> = match &target.host {
        Host::Address(address) => vec![(*address, target.port).into()],
        Host::Name(name) => tokio::net::lookup_host((name.as_str(), target.port)).await?.collect(),
        Host::Below(_) => Vec::new(),
    };
    found.dedup();
    found.sort_by_key(SocketAddr::is_ipv6);
    Ok(found)
}

async fn with_timeout<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    tokio::time::timeout(TIMEOUT, work).await.map_err(|_| io::ErrorKind::TimedOut)?
}
