//! The one way out: decide, resolve once, record, and connect to what was recorded.

use std::collections::HashSet;
use std::io;
use std::net::SocketAddr;
use std::sync::Mutex;
use std::time::Duration;

use glas_core::journal::NetworkConnected;
use glas_core::sandbox::{Endpoint, Host};
use glas_core::workspace::Connection;
use glas_journal::lock;
use tokio::net::TcpStream;

use super::log::{ConnectionLog, ProxyError};
use super::rules::{HostRules, Standing, not_listed};
use super::unlisted::{GateQueue, Permit};
use super::upstream::{Hop, Upstream};

/// For resolving a name, and for connecting to one address.
const TIMEOUT: Duration = Duration::from_secs(10);
/// An upstream proxy has to resolve and connect in its turn.
const UPSTREAM_TIMEOUT: Duration = Duration::from_secs(30);
/// How many of a name's IPv4 addresses are tried, and then how many of its IPv6 ones.
const TRIES: usize = 2;
const BUFFER: usize = 32 * 1024;

pub(super) struct Connector {
    rules: HostRules,
    unlisted: Option<GateQueue>,
    upstream: Upstream,
    log: ConnectionLog,
    /// Behind a proxy, the resolver may never answer. It is waited for once for each host.
    timed_out: Mutex<HashSet<String>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Tunnel,
    /// One request in plain HTTP.
    Request,
}

/// A connection that leads out.
pub(super) struct Link {
    pub(super) stream: Box<dyn Connection>,
    /// The upstream proxy, if it leads there.
    pub(super) hop: Option<Hop>,
    pub(super) permit: Option<Permit>,
}

impl Connector {
    pub(super) fn new(
        rules: HostRules,
        unlisted: Option<GateQueue>,
        upstream: Upstream,
        log: ConnectionLog,
    ) -> Self {
        Self { rules, unlisted, upstream, log, timed_out: Mutex::default() }
    }

    pub(super) fn log(&self) -> &ConnectionLog {
        &self.log
    }

    pub(super) async fn connect(
        &self,
        target: &Endpoint,
        purpose: Purpose,
    ) -> Result<Link, ProxyError> {
        let permit = self.admit(target).await?;
        let record = NetworkConnected {
            host: target.to_string(),
            address: None,
            upstream: None,
            approval_id: permit.as_ref().map(|permit| permit.approval_id.clone()),
        };
        // Some clients tunnel plain HTTP too.
        let hop = self.upstream.hop(target, purpose == Purpose::Request || target.port == 80);
        let found = self.resolve(target, matches!(hop, Ok(Some(_)))).await;
        let is_local = is_this_machine(target, found.as_deref().unwrap_or_default());
        let (stream, hop) = match (if is_local { Ok(None) } else { hop }, found) {
            (Ok(Some(hop)), found) => {
                let found = found.unwrap_or_default();
                (self.through(&hop, target, &found, purpose, record).await?, Some(hop))
            }
            (Ok(None), Ok(found)) => (self.directly(target, found, record).await?, None),
            (Err(error), _) | (_, Err(error)) => {
                return Err(self.log.fail(target, None, &error).await);
            }
        };
        Ok(Link { stream, hop, permit })
    }

    /// Nothing is resolved before this, since a name alone can carry data out.
    async fn admit(&self, target: &Endpoint) -> Result<Option<Permit>, ProxyError> {
        let admitted = match (self.rules.check_host(target), &self.unlisted) {
            (Ok(Standing::Listed), _) => Ok(None),
            (Ok(Standing::Telemetry), _) => return Err(self.log.refuse_quietly(target).await),
            (Ok(Standing::Unlisted), Some(gate)) => match self.rules.check_grantable(target) {
                Ok(()) => gate.permit(target).await.map(Some),
                Err(reason) => Err(reason),
            },
            (Ok(Standing::Unlisted), None) => Err(not_listed(target)),
            (Err(reason), _) => Err(reason),
        };
        match admitted.and_then(|permit| self.log.count_request().map(|()| permit)) {
            Ok(permit) => Ok(permit),
            Err(reason) => Err(self.log.refuse(Some(target.to_string()), None, reason).await),
        }
    }

    async fn resolve(&self, target: &Endpoint, has_upstream: bool) -> io::Result<Vec<SocketAddr>> {
        if has_upstream && lock(&self.timed_out).contains(&target.to_string()) {
            return Err(io::ErrorKind::TimedOut.into());
        }
        let found = within(TIMEOUT, resolve(target)).await;
        if found.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::TimedOut) {
            lock(&self.timed_out).insert(target.to_string());
        }
        found
    }

    async fn directly(
        &self,
        target: &Endpoint,
        found: Vec<SocketAddr>,
        record: NetworkConnected,
    ) -> Result<Box<dyn Connection>, ProxyError> {
        let (allowed, refused): (Vec<_>, Vec<_>) = (found.into_iter())
            .map(|address| (address, self.rules.check_address(address)))
            .partition(|(_, verdict)| verdict.is_ok());
        let family = |v4| allowed.iter().filter(move |(to, _)| to.is_ipv4() == v4).take(TRIES);
        let addresses: Vec<_> = family(true).chain(family(false)).map(|(to, _)| *to).collect();
        let mut failure = None;
        for address in addresses {
            let record = NetworkConnected { address: Some(address.to_string()), ..record.clone() };
            self.log.connecting(record).await?;
            match within(TIMEOUT, TcpStream::connect(address)).await {
                Ok(server) => {
                    let _ = server.set_nodelay(true);
                    return Ok(Box::new(server));
                }
                Err(error) => failure = Some(self.log.fail(target, Some(address), &error).await),
            }
        }
        Err(match (failure, refused.into_iter().next()) {
            (Some(failure), _) => failure,
            (None, Some((address, Err(reason)))) => {
                self.log.refuse(Some(record.host), Some(address), reason).await
            }
            _ => self.log.fail(target, None, &io::Error::other("it has no address")).await,
        })
    }

    /// The upstream proxy chooses the address, so every one that is known here must pass.
    async fn through(
        &self,
        hop: &Hop,
        target: &Endpoint,
        found: &[SocketAddr],
        purpose: Purpose,
        record: NetworkConnected,
    ) -> Result<Box<dyn Connection>, ProxyError> {
        for &address in found {
            if let Err(reason) = self.rules.check_address(address) {
                return Err(self.log.refuse(Some(record.host), Some(address), reason).await);
            }
        }
        let (address, upstream) = (found.first().map(SocketAddr::to_string), Some(hop.name()));
        self.log.connecting(NetworkConnected { address, upstream, ..record }).await?;
        let connected = match purpose {
            Purpose::Tunnel => within(UPSTREAM_TIMEOUT, hop.tunnel(target)).await,
            Purpose::Request => within(UPSTREAM_TIMEOUT, hop.connect()).await,
        };
        match connected {
            Ok(stream) => Ok(stream),
            Err(error) => Err(self.log.fail_upstream(target, hop, error.to_string()).await),
        }
    }
}

impl Link {
    /// Passes bytes both ways until both sides have ended, or one fails.
    pub(super) async fn splice(self, mut client: impl Connection) {
        let Self { mut stream, permit, .. } = self;
        let copy =
            tokio::io::copy_bidirectional_with_sizes(&mut client, &mut stream, BUFFER, BUFFER);
        while_granted(permit, copy).await;
    }
}

/// Ends `transfer` early if the grant that it rests on is taken back.
pub(super) async fn while_granted(permit: Option<Permit>, transfer: impl Future) {
    let Some(permit) = permit else { return drop(transfer.await) };
    tokio::select! {
        biased;
        () = permit.revoked() => {}
        _ = transfer => {}
    }
}

/// To an upstream proxy, such a host would be its own machine.
fn is_this_machine(target: &Endpoint, found: &[SocketAddr]) -> bool {
    let is_own = |address: &SocketAddr| {
        let ip = address.ip().to_canonical();
        ip.is_loopback() || ip.is_unspecified()
    };
    found.iter().any(is_own)
        || matches!(&target.host, Host::Name(name) if name.rsplit('.').next() == Some("localhost"))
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

async fn within<T>(time: Duration, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    tokio::time::timeout(time, work).await.map_err(|_| io::ErrorKind::TimedOut)?
}
