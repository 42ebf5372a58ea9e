//! The entries of a rule's `tools`, `hosts` and `actors`.

use glas_core::actor::Actor;

use crate::glob::{Glob, PatternError, alternatives};

/// A glob over a name.
#[derive(Debug)]
pub(crate) struct NamePattern(Vec<Glob>);

impl NamePattern {
    pub(crate) fn parse(pattern: &str) -> Result<Self, PatternError> {
        alternatives(pattern)?
            .iter()
            .map(|glob| Glob::balanced(glob))
            .collect::<Result<_, _>>()
            .map(Self)
    }

    /// `TYPE` or `TYPE:ID`, to be matched against an actor as it is displayed.
    pub(crate) fn actor(pattern: &str) -> Result<Self, PatternError> {
        let (kind, id) = pattern.trim().split_once(':').unwrap_or((pattern.trim(), "*"));
        if kind != "*" && format!("{kind}:{id}").parse::<Actor>().is_err() {
            return Err("an actor is written TYPE or TYPE:ID, where TYPE is adm, agt or atm");
        }
        Self::parse(&format!("{}:{id}", kind.to_ascii_lowercase()))
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        self.0.iter().any(|glob| glob.matches(name))
    }
}

/// `NAME`, `*.NAME` or `*`, with or without a port.
#[derive(Debug)]
pub(crate) struct HostPattern {
    name: String,
    port: Option<u16>,
}

impl HostPattern {
    pub(crate) fn parse(pattern: &str) -> Result<Self, PatternError> {
        let (name, port) = name_and_port(pattern.trim());
        let is_label = |label: &str| {
            !label.is_empty()
                && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        let address = name.strip_prefix('[').and_then(|name| name.strip_suffix(']'));
        let valid = name == "*"
            || address.is_some_and(|address| address.parse::<std::net::Ipv6Addr>().is_ok())
            || name.strip_prefix("*.").unwrap_or(&name).split('.').all(is_label);
        valid
            .then_some(Self { name, port })
            .ok_or("a host is written NAME, NAME:PORT or *.NAME, in ASCII, with no scheme or path")
    }

    pub(crate) fn matches(&self, host: &str) -> bool {
        let (name, port) = name_and_port(host);
        (self.port.is_none() || self.port == port)
            && self.name.strip_prefix('*').map_or(name == self.name, |end| name.ends_with(end))
    }
}

fn name_and_port(host: &str) -> (String, Option<u16>) {
    let split =
        host.rsplit_once(':').and_then(|(name, port)| Some((name, Some(port.parse().ok()?))));
    let (name, port) = split.unwrap_or((host, None));
    (name.trim_end_matches('.').to_ascii_lowercase(), port)
}
