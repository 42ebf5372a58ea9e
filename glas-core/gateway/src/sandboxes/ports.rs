//! Ports on this machine's loopback that lead into a sandbox.

use std::io::ErrorKind;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use glas_core::journal::PortPublished;
use glas_core::sandbox::{Host, SandboxTraits};
use glas_core::series::PublishedPort;
use glas_core::workspace::Workspace;
use glas_core::{Code, Error, Result};
use glas_journal::{Recorder, lock};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

/// Over all ports. Each takes two descriptors, of the 1024 that a process commonly has.
const MAX_OPEN: usize = 128;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// The sandbox that connections go to. It is weak, so that a port never keeps a sandbox alive.
type Target = Arc<Mutex<Option<Weak<dyn Workspace>>>>;

/// Dropping it closes the ports and their connections.
pub(crate) struct Ports {
    published: Vec<PublishedPort>,
    target: Target,
    _listeners: JoinSet<()>,
}

impl Ports {
    /// Takes the ports. They close each connection until they are [opened](Self::open).
    pub(super) async fn take(wanted: &[PublishedPort]) -> Result<Self> {
        let (target, room) = (Target::default(), Arc::new(Semaphore::new(MAX_OPEN)));
        let (mut published, mut listeners) = (Vec::new(), JoinSet::new());
        for wanted in wanted {
            if published.contains(wanted) {
                continue;
            }
            let listener = TcpListener::bind(wanted.host_address()).await;
            let listener = listener.map_err(|error| unavailable(*wanted, &error))?;
            published.push(PublishedPort { host_port: listener.local_addr()?.port(), ..*wanted });
            listeners.spawn(serve(listener, wanted.port, Arc::clone(&target), Arc::clone(&room)));
        }
        Ok(Self { published, target, _listeners: listeners })
    }

    pub(crate) fn published(&self) -> &[PublishedPort] {
        &self.published
    }

    /// Fails if a port of such a sandbox would lead back to this machine, and not to a server in it.
    pub(crate) fn check(&self, traits: &SandboxTraits) -> Result<()> {
        let is_loopback = |host: &Host| match host {
            Host::Name(name) => name == "localhost",
            Host::Address(address) => address.is_loopback(),
            Host::Below(_) => false,
        };
        for PublishedPort { port, .. } in &self.published {
            let is_ours = self.published.iter().any(|other| other.host_port == *port);
            let (why, fix) = if traits.host_loopback && is_ours {
                (
                    "this sandbox's servers listen on your machine itself",
                    "leave `--publish` out, and open the server's own address",
                )
            } else if traits.network.iter().any(|to| to.port == *port && is_loopback(&to.host)) {
                (
                    "the sandbox profile's `network` makes it lead to your machine",
                    "have the server listen on another port",
                )
            } else {
                continue;
            };
            let cause = format!("port {port} cannot be published: {why}");
            return Err(Error::new(Code::BAD_REQUEST, cause).hint(fix));
        }
        Ok(())
    }

    /// Records the ports in a run's journal, and then leads them to its sandbox.
    pub(crate) async fn open(
        &self,
        recorder: &Arc<Recorder>,
        workspace: &Arc<dyn Workspace>,
    ) -> Result<()> {
        if self.published.is_empty() {
            return Ok(());
        }
        let mut records = self.published.clone().into_iter().map(|ports| PortPublished { ports });
        recorder.commit(move |writer| records.try_for_each(|it| writer.record(&it))).await?;
        *lock(&self.target) = Some(Arc::downgrade(workspace));
        Ok(())
    }

    /// Passes no further connection on, until the next run opens the ports again.
    pub(crate) fn close(&self) {
        lock(&self.target).take();
    }
}

async fn serve(listener: TcpListener, port: u16, target: Target, room: Arc<Semaphore>) {
    let mut open = JoinSet::new();
    loop {
        let Ok((client, _)) = listener.accept().await else {
            // A lack of descriptors passes.
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        while open.try_join_next().is_some() {}
        let workspace = lock(&target).as_ref().and_then(Weak::upgrade);
        if let (Some(workspace), Ok(place)) = (workspace, Arc::clone(&room).try_acquire_owned()) {
            open.spawn(async move {
                let _ = pass_on(client, workspace, port).await;
                drop(place);
            });
        }
    }
}

async fn pass_on(mut client: TcpStream, workspace: Arc<dyn Workspace>, port: u16) -> Result<()> {
    client.set_nodelay(true)?;
    let mut server = workspace.connect(port).await?;
    drop(workspace);
    tokio::io::copy_bidirectional(&mut client, &mut server).await?;
    Ok(())
}

fn unavailable(wanted: PublishedPort, error: &std::io::Error) -> Error {
    let why = match error.kind() {
        ErrorKind::AddrInUse => "it is in use".to_owned(),
        _ => error.to_string(),
    };
    let (address, port) = (wanted.host_address(), wanted.port);
    Error::new(Code::BAD_REQUEST, format!("{address} cannot be published: {why}")).hint(format!(
        "name another port of this machine with `--publish HOSTPORT:{port}`; 0 takes any free one"
    ))
}
