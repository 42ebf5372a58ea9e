//! `serve` and `token`, through the HTTP API.
#![cfg(test)]

mod approvals;
mod bad_input;
mod finding;
mod lifecycle;
mod profiles;
mod runs;
mod shared_sessions;
mod tokens;
mod usage;
mod waiting;
mod writes;

use glas_testbed::World;
use glas_testbed::server::{Client, Events};

use self::writes::{ask_before_writes, write};

/// The stream of a run, from the moment at which it has asked the model.
fn at_the_model(api: &Client, run: &str) -> Events {
    let mut events = api.events(run);
    events.find(|sent| sent.data["type"] == "model.requested").unwrap();
    events
}

/// Waits until the model has taken that many replies from its script.
fn wait_for_requests(world: &World, count: usize) {
    glas_testbed::wait_for("the model", || (world.model.requests().len() >= count).then_some(()));
}

/// The ids of a list's page, in `field`.
fn listed(api: &Client, path: &str, field: &str) -> Vec<String> {
    let page = api.get(path).is(200).json();
    let items = page["items"].as_array().unwrap();
    items.iter().map(|item| item[field].as_str().unwrap().to_owned()).collect()
}
