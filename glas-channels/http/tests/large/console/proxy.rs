//! The real Claude Code, watched through nginx with HTTPS. See `proxy.mjs`.

use std::net::{TcpListener, TcpStream};

use glas_testbed::subagents::with_agent_tools;
use glas_testbed::{Running, World, installed_agent, wait_for};
use glas_testkit::{Reply, ScriptedModel};
use serde_json::json;

use super::{play, scenes};

const HOST: &str = "glas.example.org";
const NGINX: &str = "/usr/sbin/nginx";
const DOCS: &str = include_str!("../../../../../docs/serve.md");

const CART: &str = "def total(prices, discount):\n    return sum(prices) - discount\n";
const TEST: &str = "import unittest\n\nfrom cart import total\n\n\nclass Cart(unittest.TestCase):\n    \
    def test_discount(self):\n        self.assertEqual(total([20, 30], 10), 45)\n";
const REPORT: &str = "## The test still fails\n\n`total` now takes the discount as a **percentage**, \
    but divides by 10.\n\n| Expected | Got |\n|--:|--:|\n| 45 | 0 |\n";

fn claude_code() -> World {
    let bash = |command| json!({ "command": command });
    let todo =
        |content, status| json!({ "content": content, "status": status, "activeForm": content });
    let todos = [todo("Fix the discount", "in_progress"), todo("Run the tests", "pending")];
    let edit = json!({
        "file_path": "cart.py",
        "old_string": "sum(prices) - discount",
        "new_string": "sum(prices) * (1 - discount / 10)",
    });
    let replies = [
        Reply::call("TodoWrite", json!({ "todos": todos })),
        Reply::call("Read", json!({ "file_path": "cart.py" })),
        Reply::text("The discount is a **percentage**, and `total` subtracts it as an amount.")
            .and_call("Edit", edit),
        Reply::call("Bash", bash("python3 -B -m unittest")),
        Reply::call("Bash", bash("git commit -am 'Take the discount as a percentage'")),
        Reply::text(REPORT),
    ];
    let world = with_agent_tools(World::with_model(ScriptedModel::answering(move |request| {
        if request.tool_names().is_empty() {
            return Reply::text("A title").usage(0, 0);
        }
        replies[request.tool_results().len()].clone().usage(20_000, 200)
    })));
    let rein = json!({
        "contract_version": "1.0",
        "id": "rein-claude",
        "extension": "claude-code",
        "capabilities": ["shell_execution", "file_editing"],
        "config": { "program": installed_agent(".bin/claude") },
    });
    world.write("glas/catalog/reins/test.yaml", rein.to_string());
    world.write("repo/cart.py", CART);
    world.write("repo/test_cart.py", TEST);
    let rein = json!({ "id": "rein-claude", "requires": [], "enforcement": "gated" });
    let tools = ["read_file", "search_replace", "run_terminal_cmd", "todo_write"];
    world
        .set("profiles", "rein", rein)
        .set("profiles", "limits.timeout_seconds", 900)
        .set("profiles", "model.context_window", 200_000)
        .set("profiles", "model.prices", json!({ "input": 3.0, "output": 15.0 }))
        .set("routes", "protocol", "anthropic-messages")
        .set("tools", "tools", json!(tools))
        .rule(json!({
            "id": "commits", "decision": "ask", "commands": ["git commit *"],
            "reason": "A person looks before a commit.",
        }));
    world
}

/// Makes a certificate for [`HOST`], and gives the digest of its public key as Chromium takes it.
fn certify(world: &World) -> String {
    let script = format!(
        "set -e -o pipefail
         openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 \
             -subj /CN={HOST} -addext subjectAltName=DNS:{HOST} -keyout private.pem -out public.pem
         openssl pkey -in private.pem -pubout -outform der | openssl dgst -sha256 -binary | base64"
    );
    world.finish(world.program("bash").args(["-c", &script])).ok().stdout.trim().to_owned()
}

/// nginx with the docs' own `server` block, as one process that writes only in the world's folder.
fn start_nginx(world: &World, upstream: &str) -> (Running, u16) {
    assert!(std::path::Path::new(NGINX).exists(), "`cargo xtask test --all` installs nginx");
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let documented = DOCS.split_once("```nginx\n").unwrap().1.split_once("```").unwrap().0;
    let server = documented
        .replace("127.0.0.1:4527", upstream)
        .replace("listen 443", &format!("listen 127.0.0.1:{port}"))
        .replace("/etc/ssl/glas.pem", "public.pem")
        .replace("/etc/ssl/private/glas.pem", "private.pem");
    let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path .;"))
        .concat();
    let main = "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}";
    world.write("cwd/nginx.conf", format!("{main} http {{ access_log off; {folders} {server} }}"));
    let arguments = ["-e", "stderr", "-p", &world.arg("cwd"), "-c", "nginx.conf"];
    let mut nginx = world.spawn(world.program(NGINX).args(arguments));
    wait_for("nginx", || {
        assert!(!nginx.has_ended(), "{}", nginx.stderr());
        TcpStream::connect(("127.0.0.1", port)).ok()
    });
    (nginx, port)
}

#[test]
fn claude_codes_failed_tests_are_explained_through_a_proxy_with_https() {
    let world = claude_code();
    world.write("glas/config.toml", format!("[channels.http]\nallowed_hosts = [\"{HOST}\"]\n"));
    let (key, server) = (certify(&world), world.serve());
    let (_nginx, port) = start_nginx(&world, &server.address);
    play(
        scenes(&world, "proxy.mjs")
            .env("SERVER", server.url(""))
            .env("PROXY", format!("https://{HOST}:{port}"))
            .env("PROXY_KEY", key),
    );
}
