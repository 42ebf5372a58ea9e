//! `cargo test` after a one-line edit of a built Rust project: in a new session, and in the checkout.

use anyhow::{Result, ensure};
use xtask::scratch::Scratch;
use xtask::{root, run};

use crate::harness::{self, Gauge};
use crate::table::{Row, Target};
use crate::{Effort, milliseconds, timed};

const ROUNDS: u32 = 7;
const MODULES: u32 = 50;
/// These are in this workspace's lock file, so cargo has them.
const MANIFEST: &str = r#"[package]
name = "sample"
version = "1.0.0"
edition = "2024"

[workspace]

[dependencies]
clap = { version = "4", features = ["derive"] }
regex = "1"
serde = { version = "1", features = ["derive"] }
serde_json = "1"
tokio = { version = "1", features = ["macros", "rt"] }
"#;
const MODULE: &str = r#"#[derive(Debug, PartialEq, clap::Parser, serde::Deserialize, serde::Serialize)]
pub struct Order {
    name: String,
    #[arg(long)]
    count: Option<u32>,
}

pub async fn encode(words: &[&str]) -> Option<String> {
    let order: Order = clap::Parser::try_parse_from(words).ok()?;
    regex::Regex::new("^[a-z]+$").ok()?.find(&order.name)?;
    serde_json::to_string(&order).ok()
}

#[tokio::test]
async fn an_order_is_read_back() {
    let text = encode(&["order", "tea", "--count=2"]).await.unwrap();
    let order = Order { name: "tea".into(), count: Some(2) };
    assert_eq!(serde_json::from_str::<Order>(&text).unwrap(), order);
}
"#;

pub(crate) fn measure(scratch: &Scratch, effort: Effort) -> Result<Vec<Row>> {
    let shell = |line: &str| {
        let mut bash = scratch.command("bash".as_ref());
        // The project must be built in its own folder, with cargo's defaults.
        bash.env_remove("CARGO_TARGET_DIR").env_remove("CARGO_INCREMENTAL");
        bash.args(["-ec", line]);
        bash
    };
    let mut library = vec!["pub const EDITION: u32 = 0;\n".to_owned()];
    for module in 0..effort.count(MODULES) {
        scratch.write(&format!("repo/src/order_{module}.rs"), MODULE)?;
        library.push(format!("pub mod order_{module};\n"));
    }
    scratch.write("repo/src/lib.rs", &library.concat())?;
    scratch.write("repo/Cargo.toml", MANIFEST)?;
    scratch.write("repo/.gitignore", "/target\n")?;
    fs_err::copy(root().join("Cargo.lock"), scratch.path("repo/Cargo.lock"))?;
    run(&mut shell("cargo test --offline --quiet >&2; git add .; git commit -qm 'Add the crate'"))?;

    let mut editions = 1..;
    let mut edit_and_test = || {
        let edition = editions.next().unwrap_or(0);
        format!("sed -i '1s/= .*/= {edition};/' src/lib.rs && cargo test && ")
    };
    let rounds = effort.rounds(ROUNDS, || {
        let mut checkout = shell(&(edit_and_test() + "true"));
        let (ended, baseline) = timed(|| Ok(checkout.output()?))?;
        ensure!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
        run(&mut shell("git commit -qam 'Edit a line'"))?;
        let mut glas = harness::command(scratch);
        glas.env_remove("CARGO_TARGET_DIR").env_remove("CARGO_INCREMENTAL");
        let (ours, _) =
            harness::checked_run(scratch, &mut glas, (Gauge::Time, 1), &edit_and_test())?;
        Ok((ours, milliseconds(baseline)))
    })?;
    let (samples, baselines) = rounds.into_iter().unzip();
    Ok(vec![Row {
        name: "A new session that edits a line of a built Rust project and runs `cargo test`",
        unit: "ms",
        samples,
        target: Target::Times(1.5, "in the checkout", baselines),
    }])
}
