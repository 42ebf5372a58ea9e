//! The web tools, against servers that each test starts on the loopback address.
#![cfg(test)]

use std::io::{BufRead as _, BufReader, Write as _};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use glas_testbed::{SECRET, World};
use glas_testkit::Reply;
use serde_json::{Value, json};

#[test]
fn a_page_is_read_as_text_in_its_charset() {
    let site = Site::serving(|_| {
        let html = b"<style>p{}</style><script>hidden()</script><h1>Caf\xe9</h1>\
            <p>See <a href='https://docs.example/a'>this</a> &amp; that<pre>a\n  b</pre>";
        answer("200 OK", "Content-Type: Text/HTML; charset=\"ISO-8859-1\"", html)
    });
    let world = browsing([fetch(&site.url("/"))], &[&site]);
    let [page] = results(&world);
    for part in ["# Café", "& that", "https://docs.example/a", "a\n  b"] {
        assert!(page.contains(part), "no {part:?} in {page}");
    }
    assert!(!page.contains("hidden") && !page.contains("p{}"), "{page}");
    let decided = world.journal("last").into_iter().find(|record| record.kind == "tool.decided");
    assert_eq!(json!(decided)["parts"][0]["host"], site.host);
}

#[test]
fn a_long_page_comes_in_parts_that_join_up() {
    let site = Site::serving(|_| plain(&format!("a{}z", "é".repeat(20_000))));
    let rest = Reply::call("web_fetch", json!({ "url": site.url("/"), "offset": 24_575 }));
    let [first, second] = results(&browsing([fetch(&site.url("/")), rest], &[&site]));
    assert!(first.ends_with("continue with offset 24575]") && second.ends_with("éz"));
    assert_eq!((first + &second).matches('é').count(), 20_000);
}

#[test]
fn an_address_that_is_not_public_is_refused_unless_listed() {
    let unlisted = Site::serving(|_| plain("private"));
    let target = unlisted.url("/");
    let listed = Site::serving(move |_| redirect(&target));
    let mapped = unlisted.url("/").replace("127.0.0.1", "[::ffff:127.0.0.1]");
    let urls = [unlisted.url("/"), mapped, listed.url("/")];
    for result in results::<3>(&browsing(urls.map(|url| fetch(&url)), &[&listed])) {
        assert!(result.contains(&format!("{} is not a public address", unlisted.host)), "{result}");
    }
    assert_eq!((listed.asked().len(), unlisted.asked().len()), (1, 0));
}

#[test]
fn a_name_is_judged_by_its_address() {
    let site = Site::serving(|_| plain("by name"));
    let host = site.host.replace("127.0.0.1", "localhost");
    let calls = || [fetch(&format!("http://{host}/"))];
    let [refused] = results(&browsing(calls(), &[]));
    assert!(refused.contains("is not a public address") && site.asked().is_empty(), "{refused}");

    let world = browsing(calls(), &[]);
    world.set("backends", "config.private_hosts", json!([host.to_uppercase()]));
    assert_eq!(results(&world), [format!("From http://{host}/\n\nby name")]);
}

#[test]
fn host_rules_decide_every_redirect() {
    let (open, closed) = (Site::serving(|_| plain("arrived")), Site::serving(|_| plain("no")));
    let (to_open, to_closed) = (open.url("/end?token=signed"), closed.url("/"));
    let start = Site::serving(move |path| match path {
        "/open" => redirect("/then"),
        "/then" => redirect(&to_open),
        _ => redirect(&to_closed),
    });
    let urls = [start.url("/open"), start.url("/closed"), closed.url("/")];
    let world = browsing(urls.map(|url| fetch(&url)), &[&start, &open, &closed]);
    world.rule(
        json!({ "id": "shut", "decision": "deny", "hosts": [closed.host], "reason": "Not there." }),
    );
    let [arrived, redirected, direct] = results(&world);
    assert_eq!(arrived, format!("From {}\n\narrived", open.url("/end")));
    assert!(redirected.contains("Not there.") && direct.contains("Not there."), "{redirected}");
    assert!(closed.asked().is_empty());
    let audit = world.glas(&["audit", "last", "--json"]).ok().stdout;
    assert!(audit.contains(&format!("\"{}\"", open.host)), "{audit}");
}

#[test]
fn a_bad_answer_gets_a_clear_message_and_the_run_goes_on() {
    let site = Site::serving(|path| match path {
        "/declared" => b"HTTP/1.1 200 OK\r\nContent-Length: 5000000\r\n\r\n".to_vec(),
        "/undeclared" => [b"HTTP/1.1 200 OK\r\n\r\n", &*vec![b'a'; 5 << 20]].concat(),
        "/cut" => b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nab".to_vec(),
        "/deep" => answer("200 OK", "Content-Type: text/html", "<div>".repeat(9000).as_bytes()),
        "/binary" => answer("200 OK", "Content-Type: application/zip", b"PK\x03\x04\0\0"),
        "/circle" => redirect("/circle"),
        "/mail" => redirect("mailto:nobody"),
        _ => answer("404 Not Found", "Content-Type: text/plain", b"no such page"),
    });
    let cases = [
        ("/declared", "larger than 4 MiB"),
        ("/undeclared", "larger than 4 MiB"),
        ("/cut", "cut short"),
        ("/deep", "nests more than 256"),
        ("/binary", "not text or an image, but application/zip"),
        ("/circle", "redirects more than 10 times"),
        ("/mail", "must start with http://"),
        ("/missing", "404 Not Found.\nno such page"),
    ];
    let world = browsing(cases.map(|(path, _)| fetch(&site.url(path))), &[&site]);
    for (result, (path, cause)) in results::<8>(&world).iter().zip(cases) {
        assert!(result.contains(cause), "{path}: {result}");
    }
    assert_eq!(world.evidence("last").tool_calls.unwrap().failed, 8);
}

#[test]
fn a_url_with_a_password_is_refused_and_not_quoted() {
    let site = Site::serving(|_| plain("logged in"));
    let login = site.url("/").replace("//", "//user:hunter2@");
    let direct = fetch(&login);
    let start = Site::serving(move |_| redirect(&login));
    for result in results::<2>(&browsing([direct, fetch(&start.url("/"))], &[&site, &start])) {
        assert!(
            result.contains("user name or password") && !result.contains("hunter2"),
            "{result}"
        );
    }
    assert!(site.asked().is_empty());
}

#[test]
fn a_silent_server_is_given_up_on() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = silent.local_addr().unwrap().to_string();
    let world = browsing([fetch(&format!("http://{host}/"))], &[]);
    world.set("backends", "config", json!({ "private_hosts": [host], "timeout_seconds": 1 }));
    let [result] = results(&world);
    assert!(result.contains("did not finish answering within 1 s"), "{result}");
}

#[test]
fn an_image_goes_only_to_a_model_with_vision() {
    let site = Site::serving(|_| answer("200 OK", "Content-Type: image/gif", b"GIF89a"));
    for vision in [true, false] {
        let world = browsing([fetch(&site.url("/"))], &[&site]);
        world.set("profiles", "model.vision", vision);
        let [result] = results(&world);
        assert_eq!(world.model.requests()[1].mentions("image/gif;base64,R0lGODlh"), vision);
        assert_eq!(result.contains("cannot see images"), !vision, "{result}");
    }
}

#[test]
fn searxng_is_asked_for_json_and_its_refusal_is_explained() {
    let site = Site::serving(|path| match path {
        "/sx/search?format=json&q=a%26b+%23c" => {
            let hit =
                json!({ "url": "https://a.example/", "title": "A\nB", "content": "About a." });
            plain(&json!({ "results": [hit, { "title": "No link" }] }).to_string())
        }
        "/sx/search?format=json&q=html" => plain("<html>"),
        _ => answer("403 Forbidden", "Content-Type: text/plain", b""),
    });
    let engine = json!({ "engine": "searxng", "base_url": site.url("/sx/") });
    let [found, html, refused] = results(&searching(&["a&b #c", "html", "other"], engine));
    assert_eq!(found, "A\\nB\nhttps://a.example/\nAbout a.");
    assert!(html.contains("did not answer with search results"), "{html}");
    assert!(refused.contains("403") && refused.contains("search.formats"), "{refused}");
}

#[test]
fn brave_gets_the_key_and_no_redirect_carries_it_on() {
    let elsewhere = Site::serving(|_| plain("{}"));
    let target = elsewhere.url("/");
    let site = Site::serving(move |path| match path.rsplit_once("q=") {
        Some(("/web/search?text_decorations=false&", "rust")) => {
            let hit = json!({ "url": "https://a.example/", "title": "A", "description": "Of a." });
            plain(&json!({ "web": { "results": [hit] } }).to_string())
        }
        Some((_, "nothing")) => plain(r#"{"type": "search"}"#),
        _ => redirect(&target),
    });
    let engine =
        json!({ "engine": "brave", "base_url": site.url(""), "credential": "credential.test" });
    let world = searching(&["rust", "nothing", "moved"], engine);
    world.set("backends", "credential_routes", json!(["credential.test"]));
    let [found, nothing, moved] = results(&world);
    assert_eq!((&*found, &*nothing), ("A\nhttps://a.example/\nOf a.", "Nothing was found."));
    assert!(site.asked()[0].contains(&format!("x-subscription-token: {SECRET}")));
    assert!(moved.contains("302") && elsewhere.asked().is_empty(), "{moved}");
}

#[test]
fn a_faulty_entry_names_its_fault() {
    for (config, cause) in [
        (json!({ "private_hosts": ["wiki.example"] }), "NAME:PORT"),
        (json!({ "timeout_seconds": 0 }), "from 1 to 600"),
        (json!({ "search": { "engine": "searxng" } }), "needs `base_url`"),
        (json!({ "search": { "engine": "brave" } }), "needs `credential`"),
    ] {
        let world = browsing([], &[]);
        world.set("backends", "config", config).glas(&["profiles"]).exits(2).says(cause);
    }
}

/// A world that may reach any host, and for which `sites` are listed.
fn browsing(calls: impl IntoIterator<Item = Reply>, sites: &[&Site]) -> World {
    let world = World::new(calls.into_iter().chain([Reply::text("Done.")]));
    let hosts: Vec<_> = sites.iter().map(|site| &site.host).collect();
    let backend = json!({
        "contract_version": "1.0", "id": "backend.test", "extension": "web",
        "config": { "private_hosts": hosts },
    });
    world.write("glas/catalog/backends/test.yaml", backend.to_string());
    world.set("tools", "backends", json!(["backend.test"]));
    world.set("tools", "tools", json!(["web_fetch"]));
    world.rule(json!({ "id": "web", "decision": "allow", "effects": ["network"] }));
    world
}

fn searching(queries: &[&str], engine: Value) -> World {
    let calls = queries.iter().map(|query| Reply::call("web_search", json!({ "query": query })));
    let world = browsing(calls, &[]);
    world.set("backends", "config.search", engine).set("tools", "tools", json!(["web_search"]));
    world
}

fn fetch(url: &str) -> Reply {
    Reply::call("web_fetch", json!({ "url": url }))
}

/// Runs the task, and gives what the model was told of each call.
fn results<const CALLS: usize>(world: &World) -> [String; CALLS] {
    world.run(&[]).ok();
    world.model.requests().last().unwrap().tool_results().try_into().unwrap()
}

/// A server that answers by path, and keeps the head of each request.
struct Site {
    host: String,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Site {
    fn serving(answer: impl Fn(&str) -> Vec<u8> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { host: listener.local_addr().unwrap().to_string(), asked: Arc::default() };
        let asked = site.asked.clone();
        std::thread::spawn(move || {
            for mut socket in listener.incoming().flatten() {
                let lines = BufReader::new(&socket).lines().map_while(Result::ok);
                let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
                let bytes = answer(head.split(' ').nth(1).unwrap_or_default());
                asked.lock().unwrap().push(head);
                // The client hangs up on an answer that is too large.
                let _ = socket.write_all(&bytes);
            }
        });
        site
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.host)
    }

    fn asked(&self) -> Vec<String> {
        self.asked.lock().unwrap().clone()
    }
}

fn answer(status: &str, header: &str, body: &[u8]) -> Vec<u8> {
    let head = format!("HTTP/1.1 {status}\r\n{header}\r\nContent-Length: {}\r\n\r\n", body.len());
    [head.as_bytes(), body].concat()
}

fn plain(text: &str) -> Vec<u8> {
    answer("200 OK", "Content-Type: text/plain", text.as_bytes())
}

fn redirect(location: &str) -> Vec<u8> {
    answer("302 Found", &format!("Location: {location}"), b"")
}
