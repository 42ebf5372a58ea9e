//! Whole runs, from the request to the applied patch.

mod by_url;
mod coding;
mod contract;
mod costs;
mod credentials;
mod endings;
mod last;
mod models;
mod native;
mod refusals;
mod setup;
mod sources;
mod temporary;
mod terminal;
mod tools;
mod workdir;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use glas_testbed::World;
use glas_testkit::Reply;
use serde_json::{Value, json};

/// A world whose model runs each of `commands`, and then says that it is done.
fn shell_world(commands: &[&str]) -> World {
    World::new(commands.iter().map(|command| Reply::shell(*command)).chain([done()]))
}

fn done() -> Reply {
    Reply::text("Done.")
}

fn write_file(path: &str, content: &str) -> Reply {
    Reply::call("write_file", json!({ "path": path, "content": content }))
}

/// What the model had been told of its calls when it was last asked.
fn results(world: &World) -> Vec<String> {
    world.model.requests().last().unwrap().tool_results()
}

/// The last run's journal, as a script reads it.
fn journal(world: &World) -> Vec<Value> {
    let audit = world.glas(&["audit", "last", "--json"]).ok();
    audit.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// One field of each of the last run's records of a type.
fn recorded(world: &World, kind: &str, field: &str) -> Vec<Value> {
    let records = journal(world).into_iter().filter(|record| record["type"] == kind);
    records.map(|record| record[field].clone()).collect()
}

/// Every file below `folder`, with its content.
fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in folder.read_dir().into_iter().flatten().map(Result::unwrap) {
        let kind = entry.file_type().unwrap();
        if kind.is_dir() {
            found.extend(files(&entry.path()));
        } else if kind.is_file() {
            found.insert(entry.path(), std::fs::read(entry.path()).unwrap());
        }
    }
    found
}
