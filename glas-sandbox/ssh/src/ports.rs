//! Loopback ports in both directions, forwarded over the connection.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, Weak};

use glas_core::workspace::{Connection, Listener};
use glas_core::{Code, Error, Result, async_trait};
use openssh::ForwardType;
use tokio::net::{TcpListener, UnixStream};
use tokio::task::JoinHandle;

use crate::connection::socket_folder;
use crate::lock;
use crate::machine::Machine;
use crate::shell::lost;

/// The `openssh` crate cannot ask the server for a free port, so some of these are tried. They lie
/// below those that Linux hands out.
const FIRST_PORT: u16 = 20_000;
const PORTS: u16 = 10_000;
const TRIES: usize = 8;

type ClosingTasks = Arc<Mutex<Vec<JoinHandle<()>>>>;

#[derive(Default)]
pub(crate) struct Ports {
    closing: ClosingTasks,
}

impl Ports {
    pub(crate) async fn listen(&self, machine: &Arc<Machine>) -> Result<Box<dyn Listener>> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (session, here) = (machine.connection.session(), listener.local_addr()?);
        for _ in 0..TRIES {
            let port = FIRST_PORT + u16::from_ne_bytes(glas_core::id::random_bytes()?) % PORTS;
            let there = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
            if session.request_port_forward(ForwardType::Remote, there, here).await.is_ok() {
                let (machine, closing) = (Arc::downgrade(machine), Arc::clone(&self.closing));
                return Ok(Box::new(ForwardedPort { listener, here, there, machine, closing }));
            }
        }
        session.check().await.map_err(|_| lost(""))?;
        Err(Error::new(Code::SANDBOX_UNAVAILABLE, "the remote machine refuses to forward a port")
            .hint("an outside agent needs `AllowTcpForwarding yes` in its sshd_config"))
    }

    /// Waits until the ports of dropped listeners are free for a program to take.
    pub(crate) async fn wait_for_closed(&self) {
        let closing = std::mem::take(&mut *lock(&self.closing));
        for task in closing {
            let _ = task.await;
        }
    }
}

/// When nothing listens there, the connection ends at once.
pub(crate) async fn connect(machine: &Machine, port: u16) -> Result<Box<dyn Connection>> {
    let (session, folder) = (Arc::clone(machine.connection.session()), socket_folder()?);
    crate::uncancellable(async move {
        let (here, there) = (folder.path().join("socket"), (Ipv4Addr::LOCALHOST, port));
        let failed = |error: openssh::Error| lost(&error.to_string());
        session.request_port_forward(ForwardType::Local, &*here, there).await.map_err(failed)?;
        let stream = UnixStream::connect(&here).await;
        session.close_port_forward(ForwardType::Local, &*here, there).await.map_err(failed)?;
        Ok(Box::new(stream?) as Box<dyn Connection>)
    })
    .await
}

struct ForwardedPort {
    listener: TcpListener,
    here: SocketAddr,
    there: SocketAddr,
    machine: Weak<Machine>,
    closing: ClosingTasks,
}

#[async_trait]
impl Listener for ForwardedPort {
    fn port(&self) -> u16 {
        self.there.port()
    }

    async fn accept(&self) -> Result<Box<dyn Connection>> {
        let (stream, _) = self.listener.accept().await?;
        stream.set_nodelay(true)?;
        Ok(Box::new(stream))
    }
}

impl Drop for ForwardedPort {
    fn drop(&mut self) {
        let (here, there) = (self.here, self.there);
        if let (Some(machine), Ok(runtime)) =
            (self.machine.upgrade(), tokio::runtime::Handle::try_current())
        {
            lock(&self.closing).push(runtime.spawn(async move {
                let session = machine.connection.session();
                let _ = session.close_port_forward(ForwardType::Remote, there, here).await;
            }));
        }
    }
}
