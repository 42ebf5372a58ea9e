//! What the fuzzer calls. Built without it, this runs every target on its seeds.

#![cfg_attr(fuzzing, no_main)]
#![expect(clippy::unwrap_used, reason = "a panic is how a finding is reported")]

mod documents;
mod traffic;

/// A parser, and inputs that it accepts.
struct Target {
    name: &'static str,
    /// Whether the input was accepted.
    run: fn(&[u8]) -> bool,
    seeds: fn() -> Vec<Vec<u8>>,
}

const TARGETS: [Target; 10] = [
    documents::SHELL,
    traffic::STREAMS,
    traffic::RELAY_REPLIES,
    traffic::RELAY_REQUESTS,
    documents::CATALOG,
    documents::BUNDLES,
    documents::OPENCLAW,
    documents::HERMES,
    documents::CLAUDE,
    documents::CODEX,
];

/// Each seed must be accepted, or the fuzzer would never get past the parser's first check.
#[cfg(not(fuzzing))]
fn main() {
    for Target { name, run, seeds } in TARGETS {
        for seed in seeds() {
            assert!(run(&seed), "{name} refuses its seed {}", seed.escape_ascii());
        }
    }
}

#[cfg(fuzzing)]
static CHOSEN: std::sync::LazyLock<Target> = std::sync::LazyLock::new(|| {
    let name = std::env::var("TARGET").unwrap_or_default();
    TARGETS.into_iter().find(|target| target.name == name).unwrap_or_else(|| {
        println!("{}", TARGETS.map(|target| target.name).join("\n"));
        std::process::exit(0)
    })
});

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(
    init: for (number, seed) in (CHOSEN.seeds)().into_iter().enumerate() {
        std::fs::write(format!("corpus/seed-{number}"), seed).unwrap();
    },
    |input: &[u8]| {
        (CHOSEN.run)(input);
    }
);
