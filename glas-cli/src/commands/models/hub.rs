//! The Hugging Face hub, or a mirror of it.

use std::time::Duration;

use glas_core::{Code, Error, ExposeSecret as _, Result, SecretString};
use reqwest::header::{LINK, LOCATION, RANGE};
use reqwest::{Response, StatusCode, Url};
use serde::Deserialize;
use tokio::time::timeout;

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const STALL_TIMEOUT: Duration = Duration::from_mins(1);
const MAX_REDIRECTS: usize = 10;
const MAX_PAGES: usize = 20;
const MAX_PAGE_BYTES: usize = 8 << 20;

pub(super) struct Hub {
    endpoint: Url,
    token: Option<SecretString>,
}

/// A file or folder of a repository.
#[derive(Deserialize)]
pub(super) struct HubEntry {
    pub path: String,
    #[serde(default)]
    pub size: u64,
    lfs: Option<LargeFile>,
}

#[derive(Deserialize)]
struct LargeFile {
    oid: String,
}

impl HubEntry {
    /// The hub has none for a small file, and masks it for one that the user may not have.
    pub(super) fn sha256(&self) -> Option<String> {
        super::pull::sha256(&self.lfs.as_ref()?.oid).ok()
    }
}

impl Hub {
    pub(super) fn from_environment() -> Result<Self> {
        let variable = |name| {
            Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
        };
        let endpoint = Url::parse(variable("HF_ENDPOINT").as_deref().unwrap_or(DEFAULT_ENDPOINT));
        let endpoint = endpoint.ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let endpoint = endpoint.ok_or_else(|| {
            Error::new(Code::BAD_REQUEST, "HF_ENDPOINT is not an http or https URL")
                .hint(format!("unset it to use {DEFAULT_ENDPOINT}"))
        })?;
        Ok(Self { endpoint, token: variable("HF_TOKEN").map(SecretString::from) })
    }

    /// Everything on the main branch of `repo`.
    pub(super) async fn files(&self, repo: &str) -> Result<Vec<HubEntry>> {
        let garbled = |what: &str| {
            Error::new(Code::IO, format!("the hub's list of the files of {repo} is {what}"))
                .hint("check HF_ENDPOINT and any proxy")
        };
        let mut url = self.url(&format!("api/models/{repo}/tree/main"));
        url.set_query(Some("recursive=true"));
        let mut files = Vec::new();
        for _ in 0..MAX_PAGES {
            let (mut response, mut page) = (self.get(url, 0, repo).await?, Vec::new());
            while let Some(chunk) = chunk(&mut response).await? {
                page.extend_from_slice(chunk.as_ref());
                if page.len() > MAX_PAGE_BYTES {
                    return Err(garbled("too long"));
                }
            }
            files.extend(serde_json::from_slice::<Vec<_>>(&page).map_err(|_| garbled("garbled"))?);
            let Some(next) = next_page(&response) else { return Ok(files) };
            url = next;
        }
        Err(garbled("too long"))
    }

    /// Asks for `file` from byte `from`. A server may answer with all of it instead.
    pub(super) async fn open(&self, repo: &str, file: &HubEntry, from: u64) -> Result<Response> {
        self.get(self.url(&format!("{repo}/resolve/main/{}", file.path)), from, repo).await
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.endpoint.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path.split('/'));
        }
        url
    }

    /// Follows redirects itself, so that the token goes to the endpoint alone.
    async fn get(&self, mut url: Url, from: u64, repo: &str) -> Result<Response> {
        for _ in 0..=MAX_REDIRECTS {
            let server = url.origin().ascii_serialization();
            let failed = |why: &str| {
                Error::new(Code::IO, format!("cannot get {repo} from {server}: {why}"))
                    .hint("check the network and HF_ENDPOINT, then pull again")
            };
            if url.scheme() != "https" && url.scheme() != self.endpoint.scheme() {
                return Err(failed("the hub sent us there, but it is not HTTPS"));
            }
            let mut request = glas_http::client(&url)?.get(url.clone());
            if let Some(token) = &self.token
                && url.origin() == self.endpoint.origin()
            {
                request = request.bearer_auth(token.expose_secret());
            }
            if from > 0 {
                request = request.header(RANGE, format!("bytes={from}-"));
            }
            let response = timeout(STALL_TIMEOUT, request.send()).await;
            let response = response.map_err(|_| failed("it does not answer"))?;
            let response = response.map_err(|error| failed(&glas_http::root_cause(error)))?;
            let status = response.status();
            let location = response.headers().get(LOCATION);
            match (status, location.and_then(|next| url.join(next.to_str().ok()?).ok())) {
                _ if status.is_success() => return Ok(response),
                (_, Some(next)) if status.is_redirection() => url = next,
                (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND, _) => {
                    let cause = format!("{server} does not give out {repo} (HTTP {status})");
                    return Err(Error::new(Code::NOT_FOUND, cause).hint(
                        "check the name; for a private or gated model, accept its terms on the hub \
                         and set HF_TOKEN",
                    ));
                }
                _ => return Err(failed(&format!("HTTP {status}"))),
            }
        }
        Err(Error::new(Code::IO, format!("the hub redirects {repo} without end"))
            .hint("check HF_ENDPOINT and any proxy"))
    }
}

/// The next piece of a body.
pub(super) async fn chunk(response: &mut Response) -> Result<Option<impl AsRef<[u8]> + use<>>> {
    let cut = |why: &str| {
        Error::new(Code::IO, format!("the download was cut: {why}"))
            .hint("pull again; it goes on from where it stopped")
    };
    let chunk = timeout(STALL_TIMEOUT, response.chunk()).await;
    let chunk = chunk.map_err(|_| cut("the server went silent"))?;
    chunk.map_err(|error| cut(&glas_http::root_cause(error)))
}

fn next_page(response: &Response) -> Option<Url> {
    let links = response.headers().get(LINK)?.to_str().ok()?;
    let link = links.split('<').find(|link| link.contains("rel=\"next\""))?;
    response.url().join(link.split_once('>')?.0).ok()
}
