//! Behind a company's proxy, and with its own CA.

use glas_testbed::company::{Company, LOGIN, REGISTRY_HOST, REGISTRY_URL};
use glas_testbed::subagents::answer;
use glas_testbed::{Ran, World};
use glas_testkit::Reply;
use serde_json::json;

use super::asking::{hello, records, start_waiting};
use super::{MIRRORED, PROXIED, Server, assert_results, world};

const PLAIN_HOST: &str = "registry.corp.invalid:80";
const PLAIN_HELLO: &str = "curl -s http://registry.corp.invalid/hello";

fn listing(hosts: &[&str], commands: &[String]) -> (World, Company) {
    let world = world(&hosts.iter().map(ToString::to_string).collect::<Vec<_>>(), commands);
    let company = Company::start(&world);
    (world, company)
}

#[track_caller]
fn assert_no_login(world: &World, ran: &Ran) {
    let requests = world.model.requests().pop().unwrap().body().to_string();
    let told = format!("{ran}{requests}{}", json!(world.journal("last")));
    assert!(["s3cret", LOGIN[1]].iter().all(|login| !told.contains(login)), "{told}");
}

#[test]
fn an_agent_adds_a_dependency_after_one_approval_and_uses_it_in_the_next_message() {
    let replies = [
        Reply::shell("npm install tiny small; cat ~/.npmrc"),
        Reply::text("Added."),
        Reply::shell("node -p 'require(\"tiny\") * require(\"small\")'"),
        Reply::text("Used."),
    ];
    let world = World::new(replies);
    let company = Company::start(&world);
    world.set("profiles", "sandbox.profile", "profile.agent-dev-local");
    let settings = format!("registry={REGISTRY_URL}\n//registry.corp.invalid/:_authToken=s3cret\n");
    world.write("home/.npmrc", settings);
    world.write("repo/package.json", "{}\n");
    world.write("repo/.gitignore", "node_modules\n");
    company.publish_npm(&world, "tiny", "module.exports = 6");
    company.publish_npm(&world, "small", "module.exports = 7");

    let running = start_waiting(&world, &company);
    assert_eq!(answer(&world, "approve", "")["arguments"]["host"], REGISTRY_HOST);
    let ran = running.wait().ok();
    assert_results(&world, &["added 2 packages"]);
    assert_eq!(records(&world, "approval.requested").len(), 1);
    let connected = records(&world, "network.connected");
    assert!(connected.len() >= 4 && connected.len() == company.proxied().len());
    for record in connected {
        assert_eq!(
            (&record["address"], &record["upstream"]),
            (&json!(null), &json!(company.proxy))
        );
    }
    world.glas(&["diff", "last"]).ok().says("\"tiny\": \"^1.0.0\"");
    assert_no_login(&world, &ran);

    let session = world.evidence("last").session_id.unwrap();
    let mut next =
        world.command(&["run", "--session", &session, "--approvals", "wait", "Use them"]);
    world.finish(company.inside(&mut next)).ok();
    assert_results(&world, &["added 2 packages", "42"]);
    assert!(!world.model.requests().last().unwrap().mentions("s3cret"));
}

#[test]
fn the_login_reaches_the_upstream_proxy_and_nothing_else() {
    let commands = [
        PLAIN_HELLO.to_owned(),
        "curl -si http://registry.corp.invalid/missing".to_owned(),
        "curl -s -X TRACE http://registry.corp.invalid/hello".to_owned(),
        "curl -sS https://elsewhere.invalid/".to_owned(),
        "env".to_owned(),
    ];
    let (world, company) = listing(&[PLAIN_HOST, "elsewhere.invalid:443"], &commands);
    let ran = world.finish(company.inside(&mut world.run_command())).ok().says("answered 403");
    assert_results(
        &world,
        &["Hello", "404 Not Found", "TRACE", "502", "YARN_HTTPS_PROXY=http://127"],
    );
    assert_eq!(company.proxied()[0], "GET http://registry.corp.invalid/hello HTTP/1.1");
    assert_no_login(&world, &ran);
}

#[test]
fn a_wrong_login_is_explained_and_a_proxy_may_speak_tls() {
    let commands = [hello(), PLAIN_HELLO.to_owned()];
    let (world, company) = listing(&[REGISTRY_HOST, PLAIN_HOST], &commands);
    let mut run = world.run_command();
    company.inside(&mut run).env("HTTPS_PROXY", format!("ann:s3cret@{}", company.proxy));
    run.env("http_proxy", format!("https://{}", company.registry));
    let ran = world.finish(&mut run).ok().says("407").says("check the login");
    assert_results(&world, &["502", "Hello"]);
    assert_no_login(&world, &ran);
}

#[test]
fn this_machine_and_exempt_hosts_never_go_upstream() {
    let (proxied, mirrored) = (Server::start(PROXIED), Server::start(MIRRORED));
    let hosts = [proxied.address.to_string(), mirrored.address.to_string(), PLAIN_HOST.into()];
    let commands = hosts.clone().map(|host| format!("curl -s http://{host}/hello"));
    let (world, company) = listing(&hosts.each_ref().map(String::as_str), &commands);
    world.finish(company.inside(&mut world.run_command()).env("no_proxy", ".corp.invalid")).ok();
    assert_results(&world, &["Hello", "Hello", "Glas cannot reach"]);
    assert!(company.proxied().is_empty());
}

#[test]
fn a_ca_in_any_variable_is_trusted_and_its_key_stays_out() {
    let variables = "SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE PIP_CERT \
        GIT_SSL_CAINFO CARGO_HTTP_CAINFO UNRELATED";
    let git = format!("git ls-remote {REGISTRY_URL}/none.git");
    let keys = "grep -c -e 'PRIVATE KEY' -e Passphrase: $SSL_CERT_FILE /dev/null".to_owned();
    for variable in variables.split(' ') {
        let (world, company) = listing(&[REGISTRY_HOST], &[hello(), git.clone(), keys.clone()]);
        let [key, ca] = ["company/ca.key", "company/ca.pem"].map(|file| world.read(file));
        let broken = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
        let both = format!("\u{feff}{ca}Passphrase: none\n{broken}{key}").replace('\n', "\r\n");
        world.write("own/both.pem", both);
        let path = world.path(if variable == "SSL_CERT_DIR" { "own" } else { "own/both.pem" });
        let mut run = world.run_command();
        world.finish(company.inside(&mut run).env_remove("SSL_CERT_FILE").env(variable, path)).ok();
        if variable == "UNRELATED" {
            assert!(company.served().is_empty() && company.proxied().len() == 2);
        } else {
            assert_results(&world, &["Hello", "not found", ".pem:0"]);
        }
    }
}
