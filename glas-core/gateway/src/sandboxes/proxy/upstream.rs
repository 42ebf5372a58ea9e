//! The proxy that the gateway's own variables name. Its login goes to that proxy and nowhere else.

use std::io;
use std::sync::Arc;

use glas_core::sandbox::Endpoint;
use glas_core::workspace::Connection;
use http_body_util::Empty;
use hyper::body::Bytes;
use hyper::header::{self, HeaderValue};
use hyper::{Request, StatusCode, Uri};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

/// A variable that is set, by its name and value.
type Variable = Option<(&'static str, String)>;

pub(super) struct Upstream {
    http: Variable,
    https: Variable,
    no_proxy: String,
}

/// One upstream proxy.
pub(super) struct Hop {
    host: String,
    port: u16,
    tls: bool,
    login: Option<HeaderValue>,
}

impl Upstream {
    pub(super) fn from_environment() -> Self {
        Self::new(|name| std::env::var(name).ok())
    }

    fn new(variable: impl Fn(&str) -> Option<String>) -> Self {
        let first = |names: &[&'static str]| {
            let set = names.iter().filter_map(|name| Some((*name, variable(name)?)));
            set.map(|(name, value)| (name, value.trim().to_owned())).find(|it| !it.1.is_empty())
        };
        Self {
            http: first(&["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"]),
            https: first(&["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"]),
            no_proxy: first(&["NO_PROXY", "no_proxy"]).unwrap_or_default().1,
        }
    }

    /// The proxy for `target`, if there is one. A variable that cannot be used is an error, since
    /// going around a company's proxy is no answer to a mistake in its address.
    pub(super) fn hop(&self, target: &Endpoint, is_plain_http: bool) -> io::Result<Option<Hop>> {
        let variable = if is_plain_http { &self.http } else { &self.https };
        let Some((name, url)) = variable else { return Ok(None) };
        let to: Uri = format!("http://{target}").parse().map_err(io::Error::other)?;
        let exempting = Matcher::builder().all("proxy").no(self.no_proxy.clone()).build();
        if exempting.intercept(&to).is_none() {
            return Ok(None);
        }
        let proxy = Matcher::builder().all(url.clone()).build().intercept(&to);
        // With a `/` or a `#` in the password, the login would be taken for the host.
        let proxy = proxy.filter(|proxy| proxy.basic_auth().is_some() == url.contains('@'));
        proxy.as_ref().and_then(Hop::new).map(Some).ok_or_else(|| {
            io::Error::other(format!(
                "the gateway's {name} is no `http://` or `https://` proxy; write it as \
                 `http://USER:PASSWORD@HOST:PORT` with the login percent-encoded, or name the host \
                 in NO_PROXY"
            ))
        })
    }
}

impl Hop {
    fn new(proxy: &Intercept) -> Option<Self> {
        let (tls, usual_port) = match proxy.uri().scheme_str()? {
            "http" => (false, 80),
            "https" => (true, 443),
            _ => return None,
        };
        let (host, port) = (proxy.uri().host()?.to_owned(), proxy.uri().port_u16());
        Some(Self {
            host,
            port: port.unwrap_or(usual_port),
            tls,
            login: proxy.basic_auth().cloned(),
        })
    }

    /// Its host and port.
    pub(super) fn name(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    pub(super) fn login(&self) -> Option<&HeaderValue> {
        self.login.as_ref()
    }

    pub(super) async fn connect(&self) -> io::Result<Box<dyn Connection>> {
        let host = self.host.trim_matches(['[', ']']);
        let stream = TcpStream::connect((host, self.port)).await?;
        let _ = stream.set_nodelay(true);
        if !self.tls {
            return Ok(Box::new(stream));
        }
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, but is small and quick to build"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(BuilderVerifierExt::with_platform_verifier)
            .map_err(io::Error::other)?;
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let connector = TlsConnector::from(Arc::new(tls.with_no_client_auth()));
        Ok(Box::new(connector.connect(name, stream).await?))
    }

    /// Has the proxy open a tunnel to `target`.
    pub(super) async fn tunnel(&self, target: &Endpoint) -> io::Result<Box<dyn Connection>> {
        let mut request =
            Request::connect(target.to_string()).header(header::HOST, target.to_string());
        if let Some(login) = &self.login {
            request = request.header(header::PROXY_AUTHORIZATION, login);
        }
        let request = request.body(Empty::<Bytes>::new()).map_err(io::Error::other)?;
        let (mut sender, connection) = hyper::client::conn::http1::Builder::new()
            .title_case_headers(true)
            .handshake(TokioIo::new(self.connect().await?))
            .await
            .map_err(io::Error::other)?;
        let exchange = async {
            let answer = sender.send_request(request).await.map_err(io::Error::other)?;
            if !answer.status().is_success() {
                return Err(io::Error::other(turned_down(answer.status())));
            }
            hyper::upgrade::on(answer).await.map_err(io::Error::other)
        };
        // A failure of the connection shows in the exchange.
        let driving = async {
            let _ = connection.with_upgrades().await;
            std::future::pending().await
        };
        tokio::select! {
            tunnel = exchange => Ok(Box::new(TokioIo::new(tunnel?))),
            never = driving => never,
        }
    }
}

/// Only the status is told, since a proxy's own words may quote the login.
pub(super) fn turned_down(status: StatusCode) -> String {
    let fix = match status {
        StatusCode::PROXY_AUTHENTICATION_REQUIRED => "; check the login in the gateway's variable",
        _ => "",
    };
    format!("it answered {status}{fix}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hop(
        variables: &[(&str, &str)],
        target: &str,
        plain: bool,
    ) -> Result<Option<String>, String> {
        let value = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.into());
        let hop = Upstream::new(value).hop(&Endpoint::parse(target).unwrap(), plain);
        hop.map(|hop| hop.map(|hop| hop.name())).map_err(|error| error.to_string())
    }

    #[test]
    fn variables_count_in_both_cases_and_an_empty_one_is_not_set() {
        let set = [
            ("HTTPS_PROXY", ""),
            ("https_proxy", "https://me:p%40ss@tls.test/\r"),
            ("ALL_PROXY", "all.test:3128"),
            ("no_proxy", "localhost, .Corp.test,11.0.0.0/8"),
        ];
        assert_eq!(hop(&set, "a.test:443", false), Ok(Some("tls.test:443".into())));
        assert_eq!(hop(&set, "a.test:80", true), Ok(Some("all.test:3128".into())));
        for direct in ["git.corp.test:443", "11.0.0.5:443"] {
            assert_eq!(hop(&set, direct, false), Ok(None), "{direct}");
        }
        assert_eq!(hop(&[("HTTP_PROXY", "plain.test")], "a.test:443", false), Ok(None));
    }

    #[test]
    fn an_address_that_cannot_be_used_is_an_error_that_quotes_none_of_it() {
        for url in ["socks5://p.test:1", "ftp://p.test", "http://me:12/3@p.test", "http://me:a b@p"]
        {
            let error = hop(&[("HTTPS_PROXY", url)], "a.test:443", false).unwrap_err();
            assert!(error.contains("HTTPS_PROXY") && !error.contains("me:"), "{error}");
            assert_eq!(
                hop(&[("HTTPS_PROXY", url), ("NO_PROXY", "*")], "a.test:443", false),
                Ok(None)
            );
        }
    }
}
