//! A sandbox profile's `network`, with real clients and servers on this machine's loopback.
//!
//! Programs reach `127.0.0.2` through the proxy, and `127.0.0.1` through a port of the same number.

mod asking;
mod company;
mod grants;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};

use glas_testbed::{World, wait_for};
use glas_testkit::Reply;
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const PROXIED: &str = "127.0.0.2";
const MIRRORED: &str = "127.0.0.1";

#[test]
fn curl_reaches_a_listed_server_and_no_other() {
    let (listed, other) = (Server::start(PROXIED), Server::start(PROXIED));
    let (yes, no) = (listed.address, other.address);
    let world = world(
        &[yes.to_string()],
        &[
            format!("curl -sS http://{yes}/hello"),
            format!("curl -sS --proxytunnel http://{yes}/hello"),
            format!("curl -sS -w '%{{http_code}}' http://{no}/hello"),
            format!("curl -sS --proxytunnel http://{no}/hello"),
            format!("curl -sS --noproxy '*' http://{yes}/hello"),
        ],
    );
    world.run(&[]).ok().says(&format!("refused a connection to {no}"));
    let fix = format!("add `{no}` to `network` in the sandbox profile\n403");
    assert_results(&world, &["Hello", "Hello", &fix, "403", "Failed to connect"]);
    let (connected, refused) = (json!(["connected", yes, yes]), json!(["refused", no, null]));
    assert_eq!(recorded(&world), [connected.clone(), connected, refused.clone(), refused]);
    assert_eq!((listed.requests().len(), other.requests().len()), (2, 0));
    assert!(!listed.requests()[0].to_lowercase().contains("proxy-"));
}

#[test]
fn each_request_on_a_kept_connection_is_checked() {
    let (listed, other) = (Server::start(PROXIED), Server::start(PROXIED));
    let (yes, no) = (listed.address, other.address);
    let statuses = "curl -s -o /dev/null -o /dev/null -w '%{http_code}/%{num_connects} '";
    let world = world(
        &[yes.to_string()],
        &[
            format!("{statuses} http://{yes}/hello http://{no}/hello"),
            format!("curl -s -H 'Host: {no}' http://{yes}/hello"),
            format!("curl -s --request-target http://127.2:{}/hello http://{yes}", yes.port()),
            "curl -s $http_proxy/hello".to_owned(),
        ],
    );
    world.run(&[]).ok();
    assert_results(&world, &["200/1 403/0", "Host header", "address in full", "takes CONNECT"]);
    assert_eq!((listed.requests().len(), other.requests().len()), (1, 0));
}

#[test]
fn a_name_that_leads_to_a_private_address_needs_that_address_listed() {
    let server = Server::start(MIRRORED);
    let (address, port) = (server.address, server.address.port());
    let name = format!("localhost:{port}");
    let commands = [
        format!("curl -sS http://{name}/hello"),
        format!("curl -sS --noproxy '' http://LocalHost.:{port}/hello"),
    ];
    let alone = world(std::slice::from_ref(&name), &commands);
    alone.run(&[]).ok();
    let fix = format!("add `{address}` to `network` in the sandbox profile too");
    assert_results(&alone, &[&fix, &fix]);
    assert_eq!(recorded(&alone), vec![json!(["refused", name, address]); 2]);
    assert!(server.requests().is_empty());

    let both = world(&[name.clone(), address.to_string()], &commands);
    both.run(&[]).ok();
    assert_results(&both, &["Hello", "Hello"]);
    assert_eq!(recorded(&both), vec![json!(["connected", name, address]); 2]);
}

#[test]
fn a_deny_rule_refuses_a_listed_host() {
    let (proxied, mirrored) = (Server::start(PROXIED), Server::start(MIRRORED));
    let listed = [proxied.address.to_string(), mirrored.address.to_string()];
    let world = world(&listed, &listed.clone().map(|host| format!("curl -s http://{host}/hello")));
    world.rule(
        json!({ "id": "keep-out", "decision": "deny", "hosts": listed, "reason": "Closed." }),
    );
    world.run(&[]).ok();
    assert_results(&world, &["rule `keep-out` denies it: Closed."; 2]);
    assert!(proxied.requests().is_empty() && mirrored.requests().is_empty());
}

#[test]
fn git_clones_and_npm_installs() {
    for ip in [PROXIED, MIRRORED] {
        let server = Server::start(ip);
        let url = format!("http://{}", server.address);
        let world = world(
            &[server.address.to_string()],
            &[
                format!("git clone -q {url}/sample.git /tmp/clone && cat /tmp/clone/README.md"),
                format!(
                    "mkdir /tmp/app && cd /tmp/app && npm install --no-audit --registry {url} tiny \
                     && node -p 'require(\"tiny\")'"
                ),
            ],
        );
        world.set("sandboxes", "config.toolchains", json!(["node"]));
        let release = json!({ "name": "tiny", "version": "1.0.0", "dist": { "tarball": format!("{url}/tiny.tgz") } });
        let index = json!({ "name": "tiny", "dist-tags": { "latest": "1.0.0" }, "versions": { "1.0.0": release } });
        std::fs::write(server.files.path().join("tiny"), index.to_string()).unwrap();
        world.write("cwd/package/package.json", release.to_string());
        world.write("cwd/package/index.js", "module.exports = 6 * 7 + ' from tiny'");
        let publish = "tar czf $0/tiny.tgz package && git clone -q --bare ../repo $0/sample.git \
                       && git -C $0/sample.git update-server-info";
        world.finish(world.program("sh").args(["-c", publish]).arg(server.files.path())).ok();
        world.run(&[]).ok();
        assert_results(&world, &["# Sample", "42 from tiny"]);
    }
}

#[test]
fn bodies_pass_whole_and_the_sandboxs_own_servers_stay_direct() {
    let server = Server::start(PROXIED);
    let host = server.address;
    let echo = |flags| {
        format!(
            "seq 500000 >/tmp/sent && curl -sS {flags} --data-binary @/tmp/sent -H Expect: \
             http://{host}/echo | cmp - /tmp/sent && echo same"
        )
    };
    let own = "node -e \"require('http').createServer((_, r) => r.end('mine')).listen(8000)\" & \
               curl -s --retry 100 --retry-delay 1 --retry-connrefused http://localhost:8000";
    let world = world(&[host.to_string()], &[echo(""), echo("--proxytunnel"), own.to_owned()]);
    world.set("sandboxes", "config.toolchains", json!(["node"]));
    world.run(&[]).ok();
    assert_results(&world, &["same", "same", "mine"]);
    assert_eq!(recorded(&world).len(), 2);
}

#[test]
fn a_connection_is_on_record_when_it_arrives_and_ends_with_the_run() {
    let listener = TcpListener::bind((MIRRORED, 0)).unwrap();
    listener.set_nonblocking(true).unwrap();
    let host = listener.local_addr().unwrap();
    let world = world(&[host.to_string()], &[format!("curl -s http://{host}/")]);
    let running = world.spawn(&mut world.run_command());
    let (mut connection, _) = wait_for("a connection", || listener.accept().ok());
    assert_eq!(recorded(&world), [json!(["connected", host, host])]);
    world.glas(&["cancel", "last"]).ok();
    running.wait().exits(130);
    connection.read_to_end(&mut Vec::new()).unwrap();
}

#[test]
fn a_server_that_is_down_is_not_a_refusal() {
    // The local end of a connection holds a port on which nothing listens.
    let server = Server::start(MIRRORED);
    let held = TcpStream::connect(server.address).unwrap();
    let host = held.local_addr().unwrap();
    let world = world(&[host.to_string()], &[format!("curl -si http://{host}/")]);
    world.run(&[]).ok();
    assert_results(&world, &["502 Bad Gateway"]);
    assert_eq!(recorded(&world), [json!(["connected", host, host]), json!(["failed", host, host])]);
}

#[test]
fn floods_meet_their_limits() {
    let (listed, other) = (Server::start(PROXIED), Server::start(PROXIED));
    let (yes, no) = (listed.address, other.address);
    let hold = "for i in $(seq 256); do exec {fd}<>/dev/tcp/127.0.0.1/${http_proxy##*:}; done";
    let world = world(
        &[yes.to_string()],
        &[
            format!("curl -s 'http://{no}/[1-1100]' | grep -c 'not listed'"),
            format!("curl -s http://{yes}/hello"),
            "bash hold.sh".to_owned(),
        ],
    );
    world.write("repo/hold.sh", format!("{hold}; curl -s http://{yes}/hello"));
    let ran = world.run(&[]).ok();
    assert_results(&world, &["1100", "Hello", "256 connections are open"]);
    assert_eq!(ran.stderr.matches("it is not listed").count(), 1);
    let mut expected = vec![json!(["refused", no, null]); 1000];
    expected.extend([json!(["flooded", null, null]), json!(["connected", yes, yes])]);
    assert_eq!(recorded(&world), expected);
}

/// A world whose sandbox lists `network`, and whose model runs each of `commands`.
fn world(network: &[String], commands: &[String]) -> World {
    let calls = commands.iter().map(|command| Reply::shell(command.as_str()));
    let world = World::new(calls.chain([Reply::text("Done.")]));
    world.set("sandboxes", "config.network", network);
    world
}

#[track_caller]
fn assert_results(world: &World, expected: &[&str]) {
    let results = world.model.requests().last().unwrap().tool_results();
    assert_eq!(results.len(), expected.len(), "{results:#?}");
    for (result, expected) in results.iter().zip(expected) {
        assert!(result.contains(expected), "no {expected:?} in {results:#?}");
    }
}

/// What happened, the host and the address of each of the last run's network records.
fn recorded(world: &World) -> Vec<Value> {
    let records = world.journal("last").into_iter().map(|record| json!(record));
    let summary = |record: Value| {
        let kind = record["type"].as_str()?.strip_prefix("network.")?;
        Some(json!([kind, record["host"], record["address"]]))
    };
    records.filter_map(summary).collect()
}

/// Serves a folder over HTTP, and sends back the body of a request that has one.
pub(crate) struct Server {
    pub(crate) address: SocketAddr,
    files: TempDir,
    /// The head of the request on each connection.
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    pub(crate) fn start(ip: &str) -> Self {
        let (listener, files) = (TcpListener::bind((ip, 0)).unwrap(), tempfile::tempdir().unwrap());
        std::fs::write(files.path().join("hello"), "Hello\n").unwrap();
        let server =
            Self { address: listener.local_addr().unwrap(), files, requests: Arc::default() };
        let (folder, requests) = (server.files.path().to_owned(), Arc::clone(&server.requests));
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (folder, requests) = (folder.clone(), Arc::clone(&requests));
                std::thread::spawn(move || answer(&client, &folder, &requests));
            }
        });
        server
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn answer(mut client: &TcpStream, folder: &Path, requests: &Mutex<Vec<String>>) -> Option<()> {
    let mut reader = BufReader::new(client);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    requests.lock().unwrap().push(head.join("\n"));
    let path = head.first()?.split([' ', '?']).nth(1)?.strip_prefix('/')?;
    let body = match head.iter().find_map(|line| line.strip_prefix("Content-Length: ")) {
        Some(length) => {
            let mut body = vec![0; length.parse().ok()?];
            reader.read_exact(&mut body).map(|()| body)
        }
        None => std::fs::read(folder.join(path)),
    };
    let (status, body) = body.map_or(("404 Not Found", Vec::new()), |body| ("200 OK", body));
    let head = format!("HTTP/1.0 {status}\r\nContent-Length: {}\r\n\r\n", body.len());
    client.write_all(&[head.into_bytes(), body].concat()).ok()
}
