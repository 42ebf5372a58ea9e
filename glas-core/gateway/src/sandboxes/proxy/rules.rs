//! Whether a host, and then an address of it, may be reached. Nothing here does I/O.

use std::net::SocketAddr;

use glas_core::actor::Actor;
use glas_core::common::CommonTool;
use glas_core::plan::{Decision, Effect, Part};
use glas_core::sandbox::{Endpoint, Host};
use glas_enforce::PolicyStack;
use glas_http::is_special;
use glas_policy::{PartVerdict, PlannedCall, Policy, Ruling};

/// A connection cannot be traced to a call, so it counts as a command's.
const TOOL: &str = CommonTool::RunTerminalCmd.name();

/// Each error is a reason to refuse, with the fix.
pub(super) struct HostRules {
    pub(super) listed: Vec<Endpoint>,
    pub(super) telemetry_hosts: Vec<Endpoint>,
    pub(super) policies: PolicyStack,
    pub(super) actor: Actor,
}

/// A host that no rule denies by name.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Standing {
    Listed,
    /// It is not listed, and the rein names it.
    Telemetry,
    Unlisted,
}

pub(super) fn not_listed(target: &Endpoint) -> String {
    format!("it is not listed; to allow it, add `{target}` to `network` in the sandbox profile")
}

impl HostRules {
    pub(super) fn check_host(&self, target: &Endpoint) -> Result<Standing, String> {
        let is_listed = self.is_listed(target);
        if !is_listed && self.telemetry_hosts.iter().any(|entry| entry.covers(target)) {
            return Ok(Standing::Telemetry);
        }
        self.check_policy(target)?;
        Ok(if is_listed { Standing::Listed } else { Standing::Unlisted })
    }

    /// Whether a person's yes could open an unlisted host. Any deny rule that matches forbids that,
    /// also one on the whole network.
    pub(super) fn check_grantable(&self, target: &Endpoint) -> Result<(), String> {
        for policy in self.policies.iter() {
            if let [to_host, _] = self.decide(policy, target).as_slice()
                && !to_host.matched.is_empty()
            {
                check_ruling(&to_host.ruling)?;
            }
        }
        match target.host {
            Host::Name(_) => Ok(()),
            Host::Address(address) if !is_special(address) => Ok(()),
            Host::Address(_) | Host::Below(_) => Err(not_listed(target)),
        }
    }

    pub(super) fn check_address(&self, address: SocketAddr) -> Result<(), String> {
        let target = Endpoint::from(address);
        self.check_policy(&target)?;
        if !is_special(address.ip()) || self.is_listed(&target) {
            return Ok(());
        }
        Err(format!(
            "it resolves to a private or special address; \
             to allow that, add `{target}` to `network` in the sandbox profile too"
        ))
    }

    fn is_listed(&self, target: &Endpoint) -> bool {
        self.listed.iter().any(|entry| entry.covers(target))
    }

    /// On a listed host, the tool profile has a say only through a rule that names it. Such a rule
    /// is one that would not match without the host.
    fn check_policy(&self, target: &Endpoint) -> Result<(), String> {
        self.policies.iter().try_for_each(|policy| match self.decide(policy, target).as_slice() {
            [to_host, to_any] if to_host.matched != to_any.matched => check_ruling(&to_host.ruling),
            _ => Ok(()),
        })
    }

    /// The verdicts on a connection to `target`, and on one to no host in particular.
    fn decide(&self, policy: &Policy, target: &Endpoint) -> Vec<PartVerdict> {
        let call = PlannedCall {
            tool: TOOL,
            arguments: &serde_json::json!({}),
            actor: &self.actor,
            parts: &[Part::network(target.to_string()), Part::new(Effect::Network)],
            undoable: true,
        };
        policy.decide(&call).parts
    }
}

fn check_ruling(ruling: &Ruling) -> Result<(), String> {
    if ruling.decision != Decision::Deny {
        return Ok(());
    }
    let why = ruling.reason.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
    Err(format!("the tool profile's rule `{}` denies it{why}", ruling.rule))
}

#[cfg(test)]
mod tests {
    use glas_core::actor::ActorType;
    use serde_json::{Value, json};

    use super::*;

    fn rules(listed: &[&str], rules: &Value) -> HostRules {
        let profile = json!({
            "contract_version": "1.0", "id": "tools.test", "version": "1.0.0",
            "tools": [], "default": "deny", "require_undo": true, "rules": rules,
        });
        HostRules {
            listed: listed.iter().map(|entry| Endpoint::parse(entry).unwrap()).collect(),
            telemetry_hosts: Vec::new(),
            policies: PolicyStack::new(&std::sync::Arc::new(
                Policy::compile(&serde_json::from_value(profile).unwrap()).unwrap(),
            )),
            actor: Actor { kind: ActorType::Adm, id: "test".into() },
        }
    }

    fn allows(rules: &HostRules, target: &str) -> bool {
        rules.check_host(&Endpoint::parse(target).unwrap()) == Ok(Standing::Listed)
    }

    #[test]
    fn only_listed_hosts_and_ports_pass_however_they_are_spelled() {
        let listed = ["Git.Test.:443", "*.pkg.test:443", "10.0.0.5:80", "[fd00:0::1]:80"];
        let rules = rules(&listed, &json!([]));
        for target in "git.test:443 GIT.test.:443 a.pkg.test:443 a.b.PKG.test.:443 10.0.0.5:80 \
            [::ffff:10.0.0.5]:80 [FD00::1]:80"
            .split(' ')
        {
            assert!(allows(&rules, target), "{target}");
        }
        for target in "git.test:80 a.git.test:443 git.test.other.test:443 pkg.test:443 \
            apkg.test:443 *.pkg.test:443 10.0.0.5:81 [64:ff9b::10.0.0.5]:80"
            .split(' ')
        {
            assert!(!allows(&rules, target), "{target}");
        }
    }

    #[test]
    fn odd_spellings_are_not_hosts() {
        for text in "127.1:80 2130706433:80 0x7f000001:80 0X7F.0.0.1:80 0177.0.0.1:80 *.0.0.1:80 \
            a..test:80 a.test..:80 .a.test:80 :80 *:80 a.*.test:80 me@a.test:80 a.test a.test:0 \
            a.test:+80 a.test:65616 ::1:80 [fe80::1%1]:80 bücher.test:80"
            .split(' ')
        {
            assert_eq!(Endpoint::parse(text), None, "{text}");
        }
        assert_eq!(Endpoint::parse(&format!("{}test:80", "a.".repeat(125))), None);
    }

    #[test]
    fn a_special_address_must_be_listed_with_its_port() {
        let rules = rules(&["a.test:80", "a.test:81", "10.0.0.5:80"], &json!([]));
        let check = |address: &str| rules.check_address(address.parse().unwrap());
        assert_eq!(check("10.0.0.5:80").and(check("[::ffff:10.0.0.5]:80")), Ok(()));
        assert_eq!(check("11.0.0.5:80"), Ok(()));
        assert!(check("10.0.0.5:81").unwrap_err().contains("add `10.0.0.5:81`"));
        assert!(check("10.0.0.6:80").is_err());
    }

    #[test]
    fn only_deny_rules_that_name_hosts_refuse() {
        let all = json!({ "id": "all", "decision": "deny", "effects": ["network"] });
        let named = json!({ "id": "named", "decision": "deny", "hosts": ["b.a.test", "11.0.0.5"] });
        let asks = json!({ "id": "asks", "decision": "ask", "hosts": ["d.a.test"] });
        for profile in [json!([named, asks]), json!([all, named]), json!([named, all])] {
            let rules = rules(&["*.a.test:443"], &profile);
            assert!(allows(&rules, "c.a.test:443") && allows(&rules, "d.a.test:443"));
            assert!(!allows(&rules, "B.a.test.:443"));
            assert!(rules.check_address("11.0.0.5:443".parse().unwrap()).is_err());
        }
    }

    #[test]
    fn no_answer_opens_a_private_address_or_lifts_any_deny_rule_of_the_tree() {
        let grantable = |rules: &HostRules, target: &str| {
            rules.check_grantable(&Endpoint::parse(target).unwrap()).is_ok()
        };
        let open = rules(&[], &json!([]));
        assert!(grantable(&open, "a.test:443") && grantable(&open, "11.0.0.5:443"));
        for target in ["10.0.0.5:443", "[::ffff:127.0.0.1]:80", "[fd00::1]:80", "*.a.test:443"] {
            assert!(!grantable(&open, target), "{target}");
        }
        let all = json!({ "id": "all", "decision": "deny", "effects": ["network"] });
        let named = json!({ "id": "named", "decision": "deny", "hosts": ["*.test"] });
        for rule in [all, named] {
            let (parent, mut child) = (rules(&[], &json!([rule])), rules(&[], &json!([])));
            child.policies = child.policies.within(&parent.policies);
            assert!(!grantable(&parent, "a.test:443") && !grantable(&child, "a.test:443"));
        }
    }

    #[test]
    fn a_telemetry_host_is_reached_only_if_it_is_listed() {
        let mut rules = rules(&["a.vendor.test:443"], &json!([]));
        rules.telemetry_hosts = vec![Endpoint::parse("*.vendor.test:443").unwrap()];
        let standing = |target| rules.check_host(&Endpoint::parse(target).unwrap());
        assert_eq!(standing("a.vendor.test:443"), Ok(Standing::Listed));
        assert_eq!(standing("b.vendor.test:443"), Ok(Standing::Telemetry));
        assert_eq!(standing("vendor.test:443"), Ok(Standing::Unlisted));
    }
}
