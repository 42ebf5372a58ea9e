//! A workspace on this machine.

use std::collections::BTreeMap;
use std::io::Write;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use glas_core::sandbox::{Lending, SandboxContext};
use glas_core::workspace::{
    BackgroundProcesses, Command, Connection, Depth, Entry, Listener, Location, Process, Workspace,
    WorkspaceInfo,
};
use glas_core::{Code, Error, Result, async_trait};
use tokio::net::{TcpListener, TcpSocket};

use crate::environment::{java_net_properties, proxy_environment};
use crate::{Confinement, Enforced, Supervisor, Tree};

/// A [`Workspace`] whose files are a local folder, and whose programs one [`Supervisor`] starts.
#[derive(Debug)]
pub struct LocalWorkspace {
    info: WorkspaceInfo,
    lending: Lending,
    tree: Arc<Tree>,
    supervisor: Supervisor,
    env: BTreeMap<String, String>,
    net_properties: Option<PathBuf>,
    /// The socket is bound and never listens. So between runs the port refuses connections, and the
    /// kernel gives it to nobody else.
    proxy_port: OnceLock<(u16, TcpSocket)>,
    outdated: OutdatedTest,
}

struct OutdatedTest(Box<dyn Fn() -> bool + Send + Sync>);

impl std::fmt::Debug for OutdatedTest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("OutdatedTest")
    }
}

impl LocalWorkspace {
    /// A workspace with a new id, whose programs get `env`. `notes` are for the model.
    pub fn new(
        tree: Tree,
        supervisor: Supervisor,
        env: BTreeMap<String, String>,
        notes: Vec<String>,
    ) -> Result<Self> {
        let id = glas_core::id::new_id("sbx")?;
        let info = WorkspaceInfo { id, root: tree.root().to_owned(), notes };
        Ok(Self {
            info,
            lending: Lending::default(),
            tree: Arc::new(tree),
            supervisor,
            env,
            proxy_port: OnceLock::new(),
            net_properties: None,
            outdated: OutdatedTest(Box::new(|| false)),
        })
    }

    /// Has `test` answer [`Workspace::is_outdated`].
    pub fn outdated_when(self, test: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { outdated: OutdatedTest(Box::new(test)), ..self }
    }

    /// As [`new`](Self::new), for a supervisor that was launched in the tree's root with mounts of
    /// its own. File operations then see folders mounted below the root just as programs do, and
    /// reach the layout's `private` folders.
    pub async fn mounted(
        tree: Tree,
        supervisor: Supervisor,
        env: BTreeMap<String, String>,
        notes: Vec<String>,
    ) -> Result<Self> {
        let tree = tree.seen_through(supervisor.working_folder().await?)?;
        Self::new(tree, supervisor, env, notes)
    }

    /// With what its provider has lent to it.
    pub fn with_lending(self, lending: Lending) -> Self {
        Self { lending, ..self }
    }

    /// Has the proxy's port added to this host file, which programs see as their JDK's `net.properties`.
    #[must_use]
    pub fn with_net_properties(self, net_properties: Option<PathBuf>) -> Self {
        Self { net_properties, ..self }
    }

    /// As [`Supervisor::confine`]. The gateway hears of each limit that is reached.
    pub async fn confine(
        &self,
        confinement: Confinement,
        context: Arc<dyn SandboxContext>,
    ) -> Result<Enforced> {
        let id = self.info.id.clone();
        self.supervisor.confine(confinement, move |what| context.limit_reached(&id, what)).await
    }

    async fn on_tree<T: Send + 'static>(
        &self,
        path: &Path,
        work: impl FnOnce(&Tree, &Path) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (tree, path) = (Arc::clone(&self.tree), path.to_owned());
        tokio::task::spawn_blocking(move || work(&tree, &path))
            .await
            .map_err(|error| Error::new(Code::INTERNAL, error.to_string()))?
    }

    async fn socket(&self, address: SocketAddr) -> Result<TcpSocket> {
        let socket = TcpStream::from(self.supervisor.tcp_socket(address).await?);
        socket.set_nonblocking(true)?;
        socket.set_nodelay(true)?;
        Ok(TcpSocket::from_std_stream(socket))
    }

    async fn bound(&self, address: SocketAddr) -> Result<TcpSocket> {
        let socket = self.socket(address).await?;
        // The connections of an earlier run may linger on the port.
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        Ok(socket)
    }

    async fn connect_to(&self, address: SocketAddr) -> Result<tokio::net::TcpStream> {
        Ok(self.socket(address).await?.connect(address).await?)
    }
}

#[async_trait]
impl Workspace for LocalWorkspace {
    fn info(&self) -> &WorkspaceInfo {
        &self.info
    }

    fn lending(&self) -> Lending {
        self.lending.clone()
    }

    async fn resolve(&self, path: &Path) -> Result<Location> {
        self.tree.resolve(path)
    }

    async fn read(&self, path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
        self.on_tree(path, move |tree, path| tree.read(path, limit)).await
    }

    async fn write(&self, path: &Path, content: &[u8]) -> Result<()> {
        // This blocks on purpose. On another thread, a cancelled write could land after the last
        // checkpoint.
        self.tree.write(path, content)
    }

    async fn list(&self, path: &Path, depth: Depth) -> Result<Vec<Entry>> {
        self.on_tree(path, move |tree, path| tree.list(path, depth)).await
    }

    async fn spawn(&self, command: Command) -> Result<Process> {
        let own = match self.proxy_port.get() {
            Some((port, _)) => proxy_environment(*port, self.env.clone()),
            None => self.env.clone(),
        };
        let env = own.into_iter().chain(command.env).collect();
        let cwd = Some(self.info.root.join(command.cwd.unwrap_or_default()));
        self.supervisor.spawn(Command { env, cwd, ..command }).await
    }

    async fn stop_processes(&self) -> Result<()> {
        self.supervisor.stop_all().await
    }

    fn background(&self) -> Option<&dyn BackgroundProcesses> {
        Some(&self.supervisor)
    }

    fn is_outdated(&self) -> bool {
        (self.outdated.0)()
    }

    async fn listen(&self) -> Result<Box<dyn Listener>> {
        self.listen_at((Ipv4Addr::LOCALHOST, 0).into()).await
    }

    async fn listen_as_proxy(&self) -> Result<Box<dyn Listener>> {
        let (port, _) = if let Some(reserved) = self.proxy_port.get() {
            reserved
        } else {
            let socket = self.bound((Ipv4Addr::LOCALHOST, 0).into()).await?;
            let port = socket.local_addr()?.port();
            if let Some(file) = &self.net_properties {
                let mut file = std::fs::OpenOptions::new().append(true).open(file)?;
                file.write_all(java_net_properties(port).as_bytes())?;
            }
            self.proxy_port.get_or_init(|| (port, socket))
        };
        self.listen_at((Ipv4Addr::LOCALHOST, *port).into()).await.map_err(|error| {
            error.context("cannot open the sandbox's proxy").recode(Code::SANDBOX_UNAVAILABLE)
        })
    }

    async fn listen_at(&self, address: SocketAddr) -> Result<Box<dyn Listener>> {
        let listener = self.bound(address).await?.listen(128)?;
        Ok(Box::new(LocalListener { number: listener.local_addr()?.port(), listener }))
    }

    async fn connect(&self, port: u16) -> Result<Box<dyn Connection>> {
        let connected = match self.connect_to((Ipv4Addr::LOCALHOST, port).into()).await {
            // A server that is told to listen on `localhost` may take `::1` alone.
            Err(error) => self.connect_to((Ipv6Addr::LOCALHOST, port).into()).await.or(Err(error)),
            connected => connected,
        };
        let explain =
            |error: Error| error.context(format!("cannot reach port {port} in the sandbox"));
        Ok(Box::new(connected.map_err(explain)?))
    }

    async fn destroy(&self) -> Result<()> {
        self.supervisor.end().await
    }
}

struct LocalListener {
    number: u16,
    listener: TcpListener,
}

#[async_trait]
impl Listener for LocalListener {
    fn port(&self) -> u16 {
        self.number
    }

    async fn accept(&self) -> Result<Box<dyn Connection>> {
        Ok(Box::new(self.listener.accept().await?.0))
    }
}
