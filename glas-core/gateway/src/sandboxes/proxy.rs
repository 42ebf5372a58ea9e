//! The proxy through which a sandbox reaches the hosts that its profile lists, or a person grants.

mod connector;
mod grants;
mod http;
mod log;
mod questions;
mod rules;
mod unlisted;
mod upstream;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, FuturesUnordered, StreamExt};
use glas_core::sandbox::{Endpoint, Host, SandboxRequest};
use glas_core::workspace::{Connection, Listener, Workspace};
use glas_core::{Code, Error, Result};
use glas_enforce::PolicyStack;
use tokio::sync::{mpsc, watch};

use self::connector::{Connector, Purpose};
pub(crate) use self::grants::Grants;
use self::log::ConnectionLog;
pub(crate) use self::questions::{Asker, Denials, HostQuestions};
use self::rules::HostRules;
use self::unlisted::UnlistedGate;
use self::upstream::Upstream;
use glas_journal::Recorder;

/// Each takes two descriptors, of the 1024 that a process commonly has.
const MAX_OPEN: usize = 256;
/// How many more are being turned away at once. The rest wait in the kernel's queue.
const MAX_TURNED_AWAY: usize = 64;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// What a run's programs can reach as it starts.
#[derive(Clone, Default)]
pub(crate) struct NetworkAccess {
    pub(crate) listed: Vec<Endpoint>,
    /// `None` where only listed hosts count, whatever a person has answered.
    pub(crate) granted: Option<Vec<Endpoint>>,
    /// Whether a person is asked about other hosts.
    pub(crate) asks: bool,
}

impl NetworkAccess {
    pub(crate) fn is_online(&self) -> bool {
        self.asks || self.listed.iter().chain(self.granted.iter().flatten()).next().is_some()
    }

    /// Tells a provider.
    pub(crate) fn describe(&self, request: &mut SandboxRequest) {
        request.online = self.is_online();
        request.granted_hosts = self.granted.clone().unwrap_or_default();
        request.asks_about_hosts = self.asks;
    }
}

/// What a [`Proxy`] is made of.
pub(crate) struct ProxyParts {
    pub(crate) listed: Vec<Endpoint>,
    pub(crate) telemetry_hosts: Vec<Endpoint>,
    pub(crate) policies: PolicyStack,
    pub(crate) recorder: Arc<Recorder>,
    /// Without them, every unlisted host is refused.
    pub(crate) grants: Option<Grants>,
    pub(crate) asker: Option<Asker>,
    /// Changes whenever a grant may have been taken back.
    pub(crate) wakes: watch::Receiver<()>,
}

/// What a launch's sandbox can reach while it has no run, and so nobody is asked.
#[derive(Clone)]
pub(crate) struct StandingAccess {
    pub(crate) listed: Vec<Endpoint>,
    pub(crate) telemetry_hosts: Vec<Endpoint>,
    pub(crate) policies: PolicyStack,
    pub(crate) has_grants: bool,
}

/// The ports in one sandbox that lead out of it.
pub(crate) struct Proxy {
    ports: Vec<ProxyPort>,
    connector: Connector,
    gate: Option<UnlistedGate>,
    failures: mpsc::Receiver<Error>,
}

struct ProxyPort {
    listener: Box<dyn Listener>,
    /// The one place that it leads to, or `None` where programs name that in HTTP.
    leads_to: Option<Endpoint>,
}

/// Opens the ports. It must come before the sandbox's first program.
pub(crate) async fn open(workspace: &dyn Workspace, parts: ProxyParts) -> Result<Proxy> {
    let ProxyParts { listed, telemetry_hosts, policies, recorder, grants, asker, wakes } = parts;
    let mut offered = Vec::new();
    // These come first, so that the proxy's own port cannot be one of them.
    for (address, target) in mirrored(&listed) {
        let mirror = workspace.listen_at(address).await.map_err(|error| {
            error
                .context(format!("cannot offer {target} in the sandbox"))
                .recode(Code::SANDBOX_UNAVAILABLE)
                .hint("remove it from `network` in the sandbox profile")
        })?;
        offered.push(ProxyPort { listener: mirror, leads_to: Some(target.clone()) });
    }
    offered.push(ProxyPort { listener: workspace.listen_as_proxy().await?, leads_to: None });
    let rules = HostRules { listed, telemetry_hosts, policies, actor: recorder.actor().clone() };
    let (log, failures) = ConnectionLog::new(recorder);
    let (unlisted, gate) = grants.map(|grants| UnlistedGate::new(grants, asker, wakes)).unzip();
    let connector = Connector::new(rules, unlisted, Upstream::from_environment(), log);
    Ok(Proxy { ports: offered, connector, gate, failures })
}

impl Proxy {
    /// Serves until the store fails. Dropping this ends every connection.
    pub(crate) async fn serve(self) -> Error {
        let Self { ports, connector, gate, mut failures } = self;
        let mut arrivals = stream::select_all(
            ports.iter().map(|port| stream::repeat(port).then(ProxyPort::accept).boxed()),
        );
        let mut deciding: FuturesUnordered<_> = gate.map(UnlistedGate::serve).into_iter().collect();
        let mut open = FuturesUnordered::new();
        loop {
            tokio::select! {
                biased;
                Some(error) = failures.recv() => return error,
                Some(error) = deciding.next() => return error,
                Some(()) = open.next() => {}
                Some((client, target)) = arrivals.next(), if open.len() < MAX_OPEN + MAX_TURNED_AWAY => {
                    open.push(serve_client(&connector, client, target, open.len() >= MAX_OPEN));
                }
            }
        }
    }
}

impl ProxyPort {
    async fn accept(&self) -> (Box<dyn Connection>, Option<&Endpoint>) {
        loop {
            match self.listener.accept().await {
                Ok(client) => return (client, self.leads_to.as_ref()),
                // A lack of descriptors passes, and a lost sandbox is noticed by its next call.
                Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
            }
        }
    }
}

async fn serve_client(
    connector: &Connector,
    client: Box<dyn Connection>,
    target: Option<&Endpoint>,
    full: bool,
) {
    if full {
        let reason = format!("{MAX_OPEN} connections are open already; close some first");
        let host = target.map(Endpoint::to_string);
        return http::turn_away(client, connector.log().refuse(host, None, reason).await).await;
    }
    let Some(target) = target else { return http::serve(connector, client).await };
    match connector.connect(target, Purpose::Tunnel).await {
        Ok(link) => link.splice(client).await,
        Err(error) => http::turn_away(client, error).await,
    }
}

/// Programs reach loopback without a proxy, so a listed server on this machine gets the same
/// address in the sandbox. Where `localhost` and `127.0.0.1` share one, it leads to the name, so
/// that rules on either hold.
fn mirrored(listed: &[Endpoint]) -> BTreeMap<SocketAddr, &Endpoint> {
    let mut mirrored = BTreeMap::new();
    for entry in listed {
        match &entry.host {
            Host::Name(name) if name == "localhost" => {
                mirrored.insert((Ipv4Addr::LOCALHOST, entry.port).into(), entry);
            }
            Host::Address(ip) if *ip == Ipv4Addr::LOCALHOST || *ip == Ipv6Addr::LOCALHOST => {
                mirrored.entry((*ip, entry.port).into()).or_insert(entry);
            }
            _ => {}
        }
    }
    mirrored
}
