//! The `worker` command line, and the connection and the caller that it describes.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::time::Duration;

use glas_core::actor::{Caller, CallerLimits};
use glas_core::approval::ApprovalMode;
use glas_core::channel::ChannelContext;
use glas_core::{Code, Error, ExposeSecret as _, Result, remote, text};
use temporalio_client::{ClientTlsOptions, ConnectionOptions, TlsOptions};
use url::{Host, Url};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const CONNECTION: &str = "Connection";

/// Take runs from a Temporal task queue, as the workflow and activity `glas.run`
///
/// Runs act as `atm:NAME`, after the task queue. SIGTERM or Ctrl-C stops it: no new run is taken, and
/// those at work get `serve.drain_seconds` to end. Several workers need the PostgreSQL store.
#[derive(Clone, clap::Args)]
#[command(after_help = "Examples:
  glas-harness worker --temporal 127.0.0.1:7233 --task-queue glas -p harness.ci-agent-local --repo-root /srv/repos
  temporal workflow execute --type glas.run --task-queue glas --input-file request.json")]
pub(crate) struct WorkerArgs {
    /// The Temporal frontend, as HOST:PORT
    #[arg(long, value_name = "ADDR")]
    pub temporal: String,
    /// The task queue to take runs from
    #[arg(long, value_name = "NAME")]
    pub task_queue: String,
    /// A profile that requests may name; repeatable
    #[arg(long, short = 'p', value_name = "REF", required = true)]
    harness_profile: Vec<String>,
    /// A folder in or below which a request's `repo` must be; repeatable
    #[arg(long, value_name = "DIR")]
    repo_root: Vec<PathBuf>,
    /// A git URL at or below which a request's `repo_url` must be; repeatable
    #[arg(long, value_name = "URL")]
    repo_url: Vec<String>,
    /// The most runs at once
    #[arg(long, value_name = "N", default_value = "4")]
    pub max_runs: NonZeroU16,
    /// What becomes of a call that needs approval: it is denied, or waits for a person
    #[arg(long, value_name = "MODE", default_value = "deny", value_parser = ["deny", "wait"])]
    approvals: String,
    /// How long a worker may be silent before the workflow hands its run to another
    #[arg(long, value_name = "N", default_value = "30", value_parser = clap::value_parser!(u16).range(2..))]
    pub heartbeat_seconds: u16,
    /// The Temporal namespace
    #[arg(long, value_name = "NAME", default_value = "default", help_heading = CONNECTION)]
    pub namespace: String,
    /// The credential route in the catalog that holds the API key
    #[arg(long, value_name = "ID", help_heading = CONNECTION)]
    credential: Option<String>,
    /// Use TLS, as the options below do, and an API key for another machine
    #[arg(long, help_heading = CONNECTION)]
    tls: bool,
    /// The CA to trust in place of the system's, as PEM
    #[arg(long, value_name = "FILE", help_heading = CONNECTION)]
    tls_ca: Option<PathBuf>,
    /// The client's certificate, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_key", help_heading = CONNECTION)]
    tls_cert: Option<PathBuf>,
    /// The key of that certificate, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert", help_heading = CONNECTION)]
    tls_key: Option<PathBuf>,
}

impl WorkerArgs {
    pub(crate) fn approvals(&self) -> ApprovalMode {
        if self.approvals == "wait" { ApprovalMode::Wait } else { ApprovalMode::Deny }
    }

    /// Every worker of a queue is the same actor, so that any of them finds a retried run.
    pub(crate) async fn caller(&self, context: &dyn ChannelContext) -> Result<Caller> {
        self.repo_url.iter().try_for_each(|url| remote::check_url(url))?;
        let root = |root: &PathBuf| {
            fs_err::canonicalize(root).map_err(|error| {
                Error::from(error)
                    .recode(Code::BAD_REQUEST)
                    .hint("give --repo-root a folder that exists")
            })
        };
        let roots = self.repo_root.iter().map(root).collect::<Result<_>>()?;
        let full = |name: &String| context.harness().full_profile_name(name);
        let profiles: Vec<_> = self.harness_profile.iter().map(full).collect();
        let limits = CallerLimits::new(profiles.clone(), roots).repo_urls(self.repo_url.clone());
        let caller =
            Caller::limited(format!("atm:{}", self.task_queue).parse()?, crate::ID, limits);
        let known = context.harness().profiles(&caller).await?;
        for name in &profiles {
            let names = |full: &str| full == name || full.split('@').next() == Some(name);
            if !known.iter().any(|profile| names(&profile.reference)) {
                return Err(Error::new(
                    Code::BAD_REQUEST,
                    format!("the catalog has no profile {name}"),
                )
                .hint("`glas-harness profiles` lists them"));
            }
        }
        Ok(caller)
    }

    pub(crate) async fn connection(
        &self,
        context: &dyn ChannelContext,
    ) -> Result<ConnectionOptions> {
        let address = |scheme: &str| {
            let url = Url::parse(&format!("{scheme}://{}", self.temporal.trim())).ok();
            url.filter(|url| url.path() == "/" && url.username().is_empty()).ok_or_else(|| {
                Error::new(Code::BAD_REQUEST, "--temporal is not an address")
                    .hint("write it as HOST:PORT, such as 127.0.0.1:7233, and add --tls for TLS")
            })
        };
        let api_key = match &self.credential {
            Some(id) => Some(context.credential(id).await?.expose_secret().to_owned()),
            None => None,
        };
        let encrypted = self.tls
            || self.tls_ca.is_some()
            || self.tls_cert.is_some()
            || api_key.is_some() && !is_loopback(&address("http")?);
        let client = match self.tls_cert.as_deref().zip(self.tls_key.as_deref()) {
            Some((certificate, key)) => Some(
                ClientTlsOptions::builder()
                    .client_cert(pem(certificate)?)
                    .client_private_key(pem(key)?)
                    .build(),
            ),
            None => None,
        };
        let tls = TlsOptions::builder()
            .maybe_server_root_ca_cert(self.tls_ca.as_deref().map(pem).transpose()?)
            .maybe_client_tls_options(client)
            .build();
        Ok(ConnectionOptions::new(address(if encrypted { "https" } else { "http" })?)
            .maybe_tls_options(encrypted.then_some(tls))
            .maybe_api_key(api_key)
            .connect_timeout(CONNECT_TIMEOUT)
            .build())
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

fn pem(file: &Path) -> Result<Vec<u8>> {
    let pem = fs_err::read_to_string(file).map_err(|error| {
        Error::from(error).recode(Code::BAD_REQUEST).hint("name a PEM file that you can read")
    })?;
    Ok(text::without_bom(&pem).into())
}
