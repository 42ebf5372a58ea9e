//! The `store.url` setting: where the server is, how it is trusted, and naming what is wrong with it.

use std::error::Error as _;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use glas_core::{Code, Error, ExposeSecret as _, Result};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject as _;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt as _;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::Database;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a statement may take, on top of the lease for which it may wait for a paused process's lock.
const ANSWER_TIMEOUT: Duration = Duration::from_mins(5);

/// The half of a connection that owns its socket. It must be polled for the client to make progress.
pub(super) type Driver =
    tokio_postgres::Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>;

#[derive(Clone)]
pub(super) struct Address {
    /// The URL without its user, password and options.
    pub(super) name: String,
    pub(super) lease: Duration,
    config: Config,
    tls: MakeRustlsConnect,
}

impl Address {
    /// No error quotes the URL, which may hold a password.
    pub(super) fn parse(Database { url, lease }: &Database) -> Result<Self> {
        let url = url.expose_secret().trim();
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        if !base.starts_with("postgres://") && !base.starts_with("postgresql://") {
            return Err(invalid("it is no PostgreSQL URL"));
        }
        let option = |name: &str| {
            let value =
                query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
            value.map(|value| percent_encoding::percent_decode_str(value).decode_utf8_lossy())
        };
        let is_ours = |pair: &str| pair.starts_with("sslmode=") || pair.starts_with("sslrootcert=");
        let others: Vec<_> = query.split('&').filter(|pair| !is_ours(pair)).collect();
        let mut config: Config = format!("{base}?{}", others.join("&"))
            .parse()
            .map_err(|_| invalid("it has an unknown option, or a part that cannot be read"))?;
        if config.get_hosts().is_empty() {
            return Err(invalid("it names no host"));
        }
        let roots = option("sslrootcert");
        let is_local = roots.is_none()
            && config.get_hosts().iter().all(is_local)
            && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        let encrypted = match option("sslmode").as_deref() {
            None => !is_local,
            Some("disable") => false,
            Some("require" | "verify-ca" | "verify-full") => true,
            Some(_) => return Err(invalid("its `sslmode` is neither `verify-full` nor `disable`")),
        };
        config.ssl_mode(if encrypted { SslMode::Require } else { SslMode::Disable });
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("glas-harness");
        }
        config.keepalives_idle(*lease).tcp_user_timeout(*lease);
        let tls = MakeRustlsConnect::new(trust(encrypted, roots.as_deref())?);
        Ok(Self { name: name(&config), lease: *lease, config, tls })
    }

    pub(super) async fn connect(&self) -> Result<(Client, Driver)> {
        let connected =
            tokio::time::timeout(CONNECT_TIMEOUT, self.config.connect(self.tls.clone()));
        connected.await.map_err(|_| self.away("it does not answer"))?.map_err(|e| self.explain(&e))
    }

    pub(super) fn timeout(&self) -> Duration {
        self.lease + ANSWER_TIMEOUT
    }

    pub(super) fn away(&self, why: &str) -> Error {
        Error::new(Code::STORE_UNAVAILABLE, format!("the store {} is away: {why}", self.name))
            .hint("check that PostgreSQL runs there, and that this machine can reach it")
    }

    pub(super) fn explain(&self, error: &tokio_postgres::Error) -> Error {
        let Some(said) = error.as_db_error() else {
            let why =
                error.source().map_or(error.to_string(), |source| format!("{error}: {source}"));
            return match self.away(&why) {
                away if why.contains("TLS") => away.hint(
                    "name the server's CA with `sslrootcert=FILE` in `store.url`; `sslmode=disable` does without TLS",
                ),
                away if why.contains("password") => away.hint(CREDENTIALS),
                away => away,
            };
        };
        let fix = match *said.code() {
            SqlState::INVALID_PASSWORD | SqlState::INVALID_AUTHORIZATION_SPECIFICATION => {
                CREDENTIALS
            }
            SqlState::INVALID_CATALOG_NAME => "make the database with `createdb`",
            SqlState::INSUFFICIENT_PRIVILEGE => "make the user the database's owner",
            SqlState::DUPLICATE_TABLE => "give glas-harness a database of its own",
            SqlState::DISK_FULL => "free some space there; `glas-harness gc` removes old sessions",
            SqlState::TOO_MANY_CONNECTIONS => "raise `max_connections`: each process takes two",
            SqlState::READ_ONLY_SQL_TRANSACTION => "name the primary server, not a standby",
            _ => "try again; the server's log says more",
        };
        let cause = format!("the store {} answered: {}", self.name, said.message());
        Error::new(Code::STORE_UNAVAILABLE, cause).hint(fix)
    }
}

const CREDENTIALS: &str = "check the user in `store.url`, and the password there or in PGPASSWORD";

/// TLS always checks the server's certificate and name: against `roots`, or else the system's.
fn trust(encrypted: bool, roots: Option<&str>) -> Result<ClientConfig> {
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but is small and quick to build"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let unusable =
        |error: &dyn std::fmt::Display| invalid(&format!("its CA cannot be used: {error}"));
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| unusable(&error))?;
    let mut store = RootCertStore::empty();
    let builder = match roots {
        _ if !encrypted => builder.with_root_certificates(store),
        None | Some("system") => {
            builder.with_platform_verifier().map_err(|error| unusable(&error))?
        }
        Some(file) => {
            let pem = fs_err::read_to_string(file).map_err(|error| unusable(&error))?;
            let found =
                CertificateDer::pem_slice_iter(glas_core::text::without_bom(&pem).as_bytes());
            if store.add_parsable_certificates(found.flatten()).0 == 0 {
                return Err(unusable(&format!("{file} holds no certificate in PEM")));
            }
            builder.with_root_certificates(store)
        }
    };
    Ok(builder.with_no_client_auth())
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }
        Host::Unix(_) => true,
    }
}

fn name(config: &Config) -> String {
    let host = match config.get_hosts().first() {
        Some(Host::Tcp(name)) => name.clone(),
        Some(Host::Unix(folder)) => folder.display().to_string(),
        None => String::new(),
    };
    let port = config.get_ports().first().unwrap_or(&5432);
    format!("postgres://{host}:{port}/{}", config.get_dbname().unwrap_or_default())
}

fn invalid(cause: &str) -> Error {
    Error::new(Code::BAD_REQUEST, format!("the `store.url` setting is not valid: {cause}"))
        .hint("write it as postgres://USER@HOST:5432/DATABASE, with `?sslrootcert=FILE` for a CA of your own")
}
