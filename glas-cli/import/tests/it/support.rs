//! Imports a set-up, and reads what that wrote.

use std::path::Path;

use glas_testbed::{Ran, World};
use serde_json::Value;

/// Every secret in these set-ups starts with it.
pub(crate) const MARK: &str = "made-up";

pub(crate) fn import(world: &World, product: &str, flags: &[&str]) -> Ran {
    let name = if product == "hermes" { "config.yaml" } else { "openclaw.json" };
    let file = world.arg(&format!("home/.{product}/{name}"));
    let ran = world.glas(&[&["import", product, &file, "--output", "new dir"], flags].concat());
    assert!(!ran.to_string().contains(MARK), "{ran}");
    assert_no_secret(&world.path("cwd"));
    ran
}

pub(crate) fn assert_no_secret(folder: &Path) {
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            assert_no_secret(&path);
        } else {
            let content = std::fs::read_to_string(&path).unwrap();
            assert!(!content.contains(MARK), "{}:\n{content}", path.display());
        }
    }
}

/// A set-up of one file that has been imported, and is valid.
pub(crate) struct Imported {
    pub world: World,
    product: &'static str,
    pub report: Value,
}

impl Imported {
    pub(crate) fn of(world: World, product: &'static str) -> Self {
        let report = import(&world, product, &["--json"]).ok().json();
        world.glas(&["profiles", "--catalog", "new dir"]).ok();
        Self { world, product, report }
    }

    pub(crate) fn openclaw(settings: &str) -> Self {
        let world = World::new([]);
        let settings = format!("{{ agent: {{ model: 'openai/gpt' }}, {settings} }}");
        world.write("home/.openclaw/openclaw.json", settings);
        Self::of(world, "openclaw")
    }

    pub(crate) fn hermes(settings: &str) -> Self {
        let world = World::new([]);
        world.write("home/.hermes/config.yaml", format!("model: some/model\n{settings}"));
        Self::of(world, "hermes")
    }

    pub(crate) fn file(&self, name: &str) -> String {
        self.world.read(&format!("cwd/new dir/{name}"))
    }

    pub(crate) fn entry(&self, folder: &str, kind: &str, name: &str) -> Value {
        serde_saphyr::from_str(&self.file(&format!("{folder}/{kind}.{}.{name}.yaml", self.product)))
            .unwrap()
    }

    pub(crate) fn tools(&self, agent: &str) -> String {
        let tools: Vec<String> =
            serde_json::from_value(self.entry("tools", "tools", agent)["tools"].take()).unwrap();
        tools.join(" ")
    }

    /// Why the report says that `key` stayed behind.
    pub(crate) fn reason(&self, key: &str) -> Option<&str> {
        let left = self.report["not_carried_over"].as_array().unwrap();
        left.iter().find(|left| left["key"] == key)?["reason"].as_str()
    }

    pub(crate) fn decision(&self, arguments: &[&str]) -> String {
        let profile = format!("harness.{}.main", self.product);
        let explain = ["policy", "explain", "--json", "--catalog", "new dir", "-p", &profile];
        self.world.glas(&[&explain, arguments].concat()).json()["decision"].as_str().unwrap().into()
    }

    /// Runs a line of the report, as its reader would.
    pub(crate) fn follow(&self, line: &str, variables: &[(&str, &str)]) -> Ran {
        let binary = Path::new(glas_testbed::binary());
        let path =
            format!("{}:{}", binary.with_file_name("").display(), std::env::var("PATH").unwrap());
        let mut shell = self.world.program("sh");
        self.world
            .finish(shell.args(["-c", line]).env("PATH", path).envs(variables.iter().copied()))
    }

    pub(crate) fn step(&self, words: &str) -> &str {
        let steps = self.report["steps"].as_array().unwrap().iter();
        steps.map(|step| step["line"].as_str().unwrap()).find(|line| line.contains(words)).unwrap()
    }
}
