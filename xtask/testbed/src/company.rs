//! A company's network on loopback: its own CA, a registry over TLS, and a proxy with a login.
//!
//! The registry has every name below `corp.invalid`, which only that proxy knows. The proxy leads
//! nowhere else.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::json;

use crate::World;

pub const REGISTRY_URL: &str = "https://registry.corp.invalid";
/// As a sandbox profile lists it.
pub const REGISTRY_HOST: &str = "registry.corp.invalid:443";
/// The proxy's login, as a URL and as a header spell it.
pub const LOGIN: [&str; 2] = ["ann:s3cret%40pass", "YW5uOnMzY3JldEBwYXNz"];

const MAKE_CERTIFICATES: &str =
    "new='openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256'
    $new -subj /CN=Company -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign
    $new -subj /CN=Registry -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
        -addext basicConstraints=CA:FALSE -addext 'subjectAltName=DNS:*.corp.invalid,IP:127.0.0.1'";

/// Its files are in the world's `company/`: `ca.pem`, `ca.key`, and `served/`, which has `hello`.
pub struct Company {
    pub proxy: SocketAddr,
    /// It answers a request for a whole URL too, as a proxy that is reached over TLS does.
    pub registry: SocketAddr,
    folder: PathBuf,
    proxied: Log,
    served: Log,
}

/// The first line of each request.
type Log = Arc<Mutex<Vec<String>>>;

impl Company {
    pub fn start(world: &World) -> Self {
        world.write("company/served/hello", "Hello\n");
        let folder = world.path("company");
        world
            .finish(world.program("sh").args(["-ec", MAKE_CERTIFICATES]).current_dir(&folder))
            .ok();
        let (proxied, served, tls) = (Log::default(), Log::default(), Arc::new(tls(&folder)));
        let (log, files) = (Arc::clone(&served), folder.join("served"));
        let registry = listen(move |client| {
            let session = ServerConnection::new(Arc::clone(&tls)).map_err(io::Error::other)?;
            let mut client = StreamOwned::new(session, client);
            let head = read_head(&mut client, &log)?;
            send_file(&mut client, &files, &head)?;
            client.conn.send_close_notify();
            client.flush()
        });
        let (log, files) = (Arc::clone(&proxied), folder.join("served"));
        let proxy = listen(move |client| relay(client, registry, &files, &log));
        Self { proxy, registry, folder, proxied, served }
    }

    /// Gives `command` the variables of a machine in this network.
    pub fn inside<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let proxy = format!("http://{}@{}", LOGIN[0], self.proxy);
        command.env("HTTPS_PROXY", &proxy).env("http_proxy", &proxy);
        // The C library then asks no name server.
        command.env("RES_OPTIONS", "attempts:0").env("SSL_CERT_FILE", self.folder.join("ca.pem"))
    }

    /// Puts version 1.0.0 of an npm package into the registry, with `code` as its `index.js`.
    pub fn publish_npm(&self, world: &World, name: &str, code: &str) {
        let tarball = format!("{REGISTRY_URL}/{name}.tgz");
        let release = json!({ "name": name, "version": "1.0.0", "dist": { "tarball": tarball } });
        let versions = json!({ "1.0.0": release });
        let index =
            json!({ "name": name, "dist-tags": { "latest": "1.0.0" }, "versions": versions });
        world.write(&format!("company/served/{name}"), index.to_string());
        world.write("company/package/package.json", release.to_string());
        world.write("company/package/index.js", code);
        let pack = ["czf", &format!("served/{name}.tgz"), "package"];
        world.finish(world.program("tar").args(pack).current_dir(&self.folder)).ok();
    }

    /// The requests that reached the proxy.
    pub fn proxied(&self) -> Vec<String> {
        self.proxied.lock().unwrap().clone()
    }

    /// The requests that reached the registry over TLS.
    pub fn served(&self) -> Vec<String> {
        self.served.lock().unwrap().clone()
    }
}

fn tls(folder: &Path) -> ServerConfig {
    let certificate = CertificateDer::from_pem_file(folder.join("server.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.join("server.key")).unwrap();
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but is small and quick to build"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let versions =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    versions.unwrap().with_no_client_auth().with_single_cert(vec![certificate], key).unwrap()
}

fn listen(answer: impl Fn(TcpStream) -> io::Result<()> + Send + Sync + 'static) -> SocketAddr {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let answer = Arc::clone(&answer);
            std::thread::spawn(move || answer(client));
        }
    });
    address
}

fn read_head(client: impl Read, log: &Log) -> io::Result<String> {
    let lines = BufReader::new(client).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    log.lock().unwrap().push(head.first().ok_or(io::ErrorKind::UnexpectedEof)?.clone());
    Ok(head.join("\n"))
}

/// An error page quotes the request, as those of real proxies have done.
fn relay(mut client: TcpStream, registry: SocketAddr, files: &Path, log: &Log) -> io::Result<()> {
    let head = read_head(&client, log)?;
    let target = head.split(' ').nth(1).unwrap_or_default();
    if !head.contains(&format!("Basic {}", LOGIN[1])) {
        return send(client, "407 Proxy Authentication Required", head.as_bytes());
    }
    if !target.contains(".corp.invalid") {
        return send(client, "403 Forbidden", head.as_bytes());
    }
    if !head.starts_with("CONNECT ") {
        return send_file(client, files, &head);
    }
    let server = TcpStream::connect(registry)?;
    client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?;
    let pass = |mut from: &TcpStream, mut to: &TcpStream| {
        let _ = io::copy(&mut from, &mut to);
        to.shutdown(Shutdown::Write)
    };
    std::thread::scope(|threads| {
        threads.spawn(|| pass(&client, &server));
        pass(&server, &client)
    })
}

fn send_file(client: impl Write, files: &Path, head: &str) -> io::Result<()> {
    let target = head.split([' ', '?']).nth(1).unwrap_or_default();
    let path = target.trim_start_matches("http://").split_once('/').unwrap_or_default().1;
    match std::fs::read(files.join(path.trim_start_matches('/'))) {
        Ok(body) => send(client, "200 OK", &body),
        Err(_) => send(client, "404 Not Found", head.as_bytes()),
    }
}

fn send(mut client: impl Write, status: &str, body: &[u8]) -> io::Result<()> {
    let length = body.len();
    let head =
        format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n");
    client.write_all(&[head.as_bytes(), body].concat())
}
