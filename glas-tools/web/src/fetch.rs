//! Getting a URL, with every redirect checked as the first request was.

use std::time::Duration;

use glas_core::Result;
use glas_core::run::RunContext;
use reqwest::Response;
use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use url::Url;

use crate::page::WebPage;
use crate::response::{self, in_time};
use crate::{address, failure};

const MAX_REDIRECTS: usize = 10;

pub(crate) struct Fetcher {
    pub(crate) private_hosts: Vec<String>,
    /// It applies to each request, so the time that a person takes to approve a redirect does not count.
    pub(crate) timeout: Duration,
}

enum FetchOutcome {
    Page(WebPage),
    Redirect(Url),
}

impl Fetcher {
    /// Policy has allowed the host of `url` already.
    pub(crate) async fn get(&self, mut url: Url, run: &dyn RunContext) -> Result<WebPage> {
        let mut allowed = vec![address::host_of(&url)];
        for _ in 0..=MAX_REDIRECTS {
            let host = address::host_of(&url);
            if !allowed.contains(&host) {
                run.reach(&host).await?.map_err(|denial| {
                    failure(format!("the redirect to {host} was not followed: {denial}"))
                })?;
                allowed.push(host);
            }
            match in_time(self.timeout, self.ask(url)).await? {
                FetchOutcome::Page(page) => return Ok(page),
                FetchOutcome::Redirect(next) => url = next,
            }
        }
        Err(failure(format!("the server redirects more than {MAX_REDIRECTS} times")))
    }

    async fn ask(&self, url: Url) -> Result<FetchOutcome> {
        let response = self.send(&url).await?;
        let header = |name| {
            let value = response.headers().get(name)?;
            Some(String::from_utf8_lossy(value.as_bytes()).into_owned())
        };
        let status = response.status();
        if let Some(location) = header(LOCATION).filter(|_| status.is_redirection()) {
            let next = address::parse(&location, Some(&url));
            return next.map(FetchOutcome::Redirect).map_err(|error| error.context("a redirect"));
        }
        let media_type = header(CONTENT_TYPE).and_then(|text| text.parse().ok());
        Ok(FetchOutcome::Page(WebPage {
            url,
            status,
            media_type,
            body: response::body(response).await?,
        }))
    }

    async fn send(&self, url: &Url) -> Result<Response> {
        let addresses = address::resolve(url, &self.private_hosts).await?;
        // A proxy would look the name up again, and could get an address that was never checked.
        let client = glas_http::builder(url)
            .no_proxy()
            .resolve_to_addrs(url.host_str().unwrap_or_default(), &addresses)
            .build();
        let failed = |error| response::unreachable(url, error);
        let request = client.map_err(failed)?.get(url.clone());
        request
            .header(ACCEPT, "text/markdown, text/html;q=0.9, */*;q=0.8")
            .send()
            .await
            .map_err(failed)
    }
}
