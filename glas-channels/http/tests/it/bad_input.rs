//! Requests that are malformed, too large or too slow.

use std::io::{Read as _, Write as _};
use std::net::TcpStream;

use glas_testbed::server::HttpResponse;
use glas_testbed::{World, wait_for};
use serde_json::json;

#[test]
fn other_sites_are_turned_away_on_every_route() {
    let world = World::new([]);
    world.write("glas/config.toml", "[channels.http]\nallowed_hosts = [\"https://glas.test\"]\n");
    world.finish(&mut world.serve_command()).exits(2).says("allowed_hosts");
    world.write("glas/config.toml", "[channels.http]\nallowed_hosts = [\"glas.test\"]\n");
    let (token, server) = (world.token_for("atm:ci"), world.serve());
    let api = server.client(&token);
    let foreign = [
        ("host", "rebound.test"),
        ("host", "localhost.rebound.test:80"),
        ("host", "rebound.test@localhost"),
        ("host", ""),
        ("origin", "https://other.test"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
    ];
    for path in ["/", "/health", "/v1/me", "/mcp"] {
        for (name, value) in foreign {
            api.with(name, value).get(path).fails(403, "foreign_site");
        }
    }
    for own in [
        api.with("origin", &server.url("")),
        api.with("host", "LocalHost:9").with("origin", "http://localhost:9"),
        api.with("host", "[::1]:9"),
        api.with("host", "glas.test"),
        api.with("origin", "https://glas.test"),
    ] {
        let head = own.get("/v1/me").is(200).head;
        assert!(head.contains("nosniff") && head.contains("no-store"), "{head}");
        assert!(!head.contains("access-control"), "{head}");
    }
}

#[test]
fn large_malformed_and_deep_requests_are_refused() {
    let world = World::new([]);
    let (token, server) = (world.token_for("atm:ci"), world.serve());
    let api = server.client(&token);

    // No body follows these heads, so none was waited for.
    HttpResponse::read(server.anonymous().begin("POST", "/v1/runs", 1 << 20))
        .fails(401, "unauthorized");
    for (path, length) in
        [("/v1/runs", 42 << 20), ("/v1/runs/last/undo", 65 << 10), ("/mcp", 5 << 20)]
    {
        HttpResponse::read(api.begin("POST", path, length)).fails(413, "too_large");
    }
    api.send("POST", "/v1/runs/last/undo", &vec![b' '; 20 << 20]).fails(413, "too_large");
    world.write("cwd/large", " ".repeat(1 << 20));
    let mut chunked = world.program("curl");
    chunked.args(["-s", "-H", &format!("Authorization: Bearer {token}"), "-d", "@large", "-H"]);
    chunked.args(["Transfer-Encoding: chunked", &server.url("/v1/runs/last/undo")]);
    world.finish(&mut chunked).says("too_large");
    api.with("x-long", &"x".repeat(33 << 10)).get("/v1/me").is(431);

    let changed = |field: &str, value: String| {
        let mut request = world.request();
        request[field] = json!(value);
        request.to_string().into_bytes()
    };
    let deep = format!(r#"{{"a": {}"#, "[".repeat(100_000));
    for (body, cause) in [
        (b"".to_vec(), "missing field"),
        (b"{".to_vec(), "EOF"),
        (b"[]".to_vec(), "not a JSON object"),
        (b"\xff\xfe{\0}\0".to_vec(), "UTF-8"),
        (format!("{} x", world.request()).into_bytes(), "trailing"),
        (deep.clone().into_bytes(), "64 levels"),
        (changed("contract_version", "\"[".repeat(100_000)), "contract_version"),
        (changed("colour", "red".into()), "unknown field `colour`"),
        (changed("description", "x".repeat(2 << 20)), "larger than 1 MiB"),
    ] {
        let answer = api.send("POST", "/v1/runs", &body).fails(400, "bad_request");
        assert!(answer.body.contains(cause) && answer.body.len() < 2000, "{}", answer.body);
    }
    api.send("POST", "/mcp", deep.as_bytes()).fails(400, "bad_request");
    for query in ["limit=0", "limit=501", "limit=x", "outcome=fine", "actor=ann", "colour=red"] {
        api.get(&format!("/v1/runs?{query}")).fails(400, "bad_request");
    }
    api.get("/v1/runs/%FF/evidence").fails(400, "bad_request");
    api.with("last-event-id", "-1").get("/v1/runs/last/events").fails(400, "bad_request");
    let wrong = api.send("DELETE", "/v1/runs", b"").fails(405, "method_not_allowed");
    assert!(wrong.head.contains("allow: post,get,head"), "{}", wrong.head);
    let empty = json!({ "items": [], "next": null, "summaries": {} });
    assert_eq!(api.get("/v1/runs").is(200).json(), empty);
}

#[test]
fn slow_clients_are_dropped_and_connections_are_bounded() {
    let world = World::new([]);
    let token = world.token_for("atm:ci");
    let setting = |name: &str| {
        world.write("glas/config.toml", format!("[channels.http]\n{name} = 1\n"));
        world.serve()
    };
    let server = setting("patience_seconds");
    let mut slow_head = TcpStream::connect(&server.address).unwrap();
    slow_head.write_all(b"GET /health HTTP/1.1\r\nhost: local").unwrap();
    slow_head.set_read_timeout(Some(std::time::Duration::from_mins(2))).unwrap();
    let slow_body = server.client(&token).begin("POST", "/v1/runs", 10_000);
    let mut dripping = slow_body.try_clone().unwrap();
    std::thread::spawn(move || {
        while dripping.write_all(b" ").is_ok() {
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
    });
    HttpResponse::read(slow_body).fails(408, "too_slow");
    assert_eq!(slow_head.read(&mut [0]).unwrap(), 0);

    let server = setting("max_connections");
    let held = TcpStream::connect(&server.address).unwrap();
    server.anonymous().get("/health").fails(429, "busy");
    drop(held);
    wait_for("room", || (server.anonymous().get("/health").status == 200).then_some(()));
}
