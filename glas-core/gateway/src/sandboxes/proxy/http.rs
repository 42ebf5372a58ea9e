//! The HTTP that programs speak to a proxy: `CONNECT`, and requests for whole `http://` URLs.

use std::convert::{Infallible, identity};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use glas_core::sandbox::Endpoint;
use glas_core::text;
use glas_core::workspace::Connection;
use http_body_util::{Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode, Uri, Version};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;

use super::connector::{Connector, Link, Purpose, while_granted};
use super::log::ProxyError;
use super::upstream::{Hop, turned_down};

const MAX_HEAD: usize = 64 * 1024;
/// How long a request's head may take, and so how long an unused connection is kept. A request
/// that waits for a person has sent its head, and has no such limit.
const HEAD_TIMEOUT: Duration = Duration::from_mins(1);
const LINGER: Duration = Duration::from_secs(1);
const PLAIN_TEXT: &str = "text/plain; charset=utf-8";
const FOR_ONE_HOP: [&str; 6] =
    ["connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "upgrade"];

type ProxyResponse = Response<Either<Incoming, Full<Bytes>>>;
/// Takes the transfers that go on after an answer's head has been sent.
type Transfers = mpsc::UnboundedSender<BoxFuture<'static, ()>>;

/// Answers one client. Each of its requests passes the gate, and gets a connection of its own.
pub(super) async fn serve(connector: &Connector, client: Box<dyn Connection>) {
    let (transfers, mut begun) = mpsc::unbounded_channel();
    let requests = async move {
        let service = service_fn(|request| async {
            Ok::<_, Infallible>(
                answer(connector, request, &transfers).await.unwrap_or_else(error_response),
            )
        });
        // A client that breaks off, or speaks no HTTP, has been told all that it can be.
        let _ = hyper::server::conn::http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIMEOUT)
            .max_buf_size(MAX_HEAD)
            .preserve_header_case(true)
            .serve_connection(TokioIo::new(client), service)
            .with_upgrades()
            .boxed()
            .await;
    };
    let begun = stream::poll_fn(|context| begun.poll_recv(context));
    tokio::join!(requests, begun.for_each_concurrent(None, identity).boxed());
}

/// Tells a client of `stop` without waiting for a request, since it may not speak HTTP.
pub(super) async fn turn_away(
    mut client: Box<dyn Connection>,
    ProxyError { status, text }: ProxyError,
) {
    let length = text.len() + 1;
    let answer = format!(
        "HTTP/1.1 {status}\r\ncontent-type: {PLAIN_TEXT}\r\ncontent-length: {length}\r\n\
         connection: close\r\n\r\n{text}\n"
    );
    let _ = tokio::time::timeout(LINGER, async {
        client.write_all(answer.as_bytes()).await?;
        client.shutdown().await?;
        // Closing with input unread would reset the connection, and lose the answer.
        tokio::io::copy(&mut client, &mut tokio::io::sink()).await
    })
    .await;
}

async fn answer(
    connector: &Connector,
    request: Request<Incoming>,
    transfers: &Transfers,
) -> Result<ProxyResponse, ProxyError> {
    let target = match target(&request) {
        Ok(target) => target,
        Err(reason) => {
            return Err(connector.log().refuse(named_host(&request), None, reason.into()).await);
        }
    };
    if request.method() != Method::CONNECT {
        let link = connector.connect(&target, Purpose::Request).await?;
        return forward(connector, &target, request, link, transfers).await;
    }
    let link = connector.connect(&target, Purpose::Tunnel).await?;
    let _ = transfers.send(Box::pin(async {
        if let Ok(client) = hyper::upgrade::on(request).await {
            link.splice(TokioIo::new(client)).await;
        }
    }));
    Ok(Response::new(Either::Right(Full::default())))
}

/// Where a request leads, or the reason to refuse it.
fn target(request: &Request<Incoming>) -> Result<Endpoint, &'static str> {
    const UNCLEAR: &str = "name a host and a port, in ASCII, and write an address in full";
    let authority = request.uri().authority().map_or("", |authority| authority.as_str());
    if request.method() == Method::CONNECT {
        return Endpoint::parse(authority).ok_or(UNCLEAR);
    }
    if request.uri().scheme_str() != Some("http") {
        return Err("this proxy takes CONNECT, and requests for whole `http://` URLs");
    }
    let parse =
        |host: &str| Endpoint::parse(host).or_else(|| Endpoint::parse(&format!("{host}:80")));
    let target = parse(authority).ok_or(UNCLEAR)?;
    let agrees = |host: &HeaderValue| host.to_str().ok().and_then(parse).as_ref() == Some(&target);
    if !request.headers().get_all(header::HOST).iter().all(agrees) {
        return Err("the Host header must name the same host and port as the URL");
    }
    Ok(target)
}

/// The host as it was written, without a login.
fn named_host(request: &Request<Incoming>) -> Option<String> {
    let host = request.uri().authority()?.as_str().rsplit('@').next()?;
    Some(text::visible_line(&text::preview(host, 260)).into_owned())
}

async fn forward(
    connector: &Connector,
    target: &Endpoint,
    mut request: Request<Incoming>,
    Link { stream, hop, permit }: Link,
    transfers: &Transfers,
) -> Result<ProxyResponse, ProxyError> {
    let url = request.uri().clone();
    if hop.is_none() {
        *request.uri_mut() = url.path_and_query().cloned().map(Uri::from).unwrap_or_default();
    }
    let login = hop.as_ref().and_then(Hop::login);
    if login.is_some() && request.method().as_str().eq_ignore_ascii_case("TRACE") {
        let reason = "the answer to TRACE would show the login of the upstream proxy".to_owned();
        return Err(connector.log().refuse(Some(target.to_string()), None, reason).await);
    }
    let headers = request.headers_mut();
    drop_hop_headers(headers);
    headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
    headers.extend(login.map(|login| (header::PROXY_AUTHORIZATION, login.clone())));
    if let Some(host) = url.authority().and_then(|host| host.as_str().parse().ok()) {
        headers.insert(header::HOST, host);
    }
    let no_answer = |error| ProxyError {
        status: StatusCode::BAD_GATEWAY,
        text: format!("Glas got no answer from {target}: {error}"),
    };
    let (mut sender, connection) = hyper::client::conn::http1::Builder::new()
        .preserve_header_case(true)
        .handshake(TokioIo::new(stream))
        .await
        .map_err(no_answer)?;
    // Its failure shows in the answer, or cuts the body short.
    let _ = transfers.send(Box::pin(while_granted(permit, connection)));
    let mut answer = sender.send_request(request).await.map_err(no_answer)?;
    let status = answer.status();
    if let (Some(hop), StatusCode::PROXY_AUTHENTICATION_REQUIRED) = (&hop, status) {
        return Err(connector.log().fail_upstream(target, hop, turned_down(status)).await);
    }
    drop_hop_headers(answer.headers_mut());
    // A proxy's error page may quote the request with its login, and looks like the server's own.
    if login.is_some() && status >= StatusCode::BAD_REQUEST {
        let text = format!("{target} or the upstream proxy answered {status}");
        let mut replaced = error_response(ProxyError { status, text });
        for name in [header::WWW_AUTHENTICATE, header::RETRY_AFTER] {
            for value in answer.headers().get_all(&name) {
                replaced.headers_mut().append(&name, value.clone());
            }
        }
        return Ok(replaced);
    }
    *answer.version_mut() = Version::HTTP_11;
    Ok(answer.map(Either::Left))
}

fn drop_hop_headers(headers: &mut HeaderMap) {
    for name in FOR_ONE_HOP {
        headers.remove(name);
    }
}

fn error_response(ProxyError { status, text }: ProxyError) -> ProxyResponse {
    let mut answer = Response::new(Either::Right(Full::from(text + "\n")));
    *answer.status_mut() = status;
    answer.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(PLAIN_TEXT));
    answer
}
