//! Whether a host, and then an address of it, may be reached. Nothing here does I/O.

use std::net::SocketAddr;

use glas_core::actor::Actor;
use glas_core::common::CommonTool;
use glas_core::plan::{Decision, Effect, Part};
use glas_core::sandbox::Endpoint;
use glas_enforce::PolicyStack;
use glas_http::is_special;
use glas_policy::{PlannedCall, Policy};

/// A connection cannot be traced to a call, so it counts as a command's.
const TOOL: &str = CommonTool::RunTerminalCmd.name();

/// Each error is a reason to refuse, with the fix.
pub(super) struct HostRules {
    pub(super) listed: Vec<Endpoint>,
    pub(super) policies: PolicyStack,
    pub(super) actor: Actor,
}

impl HostRules {
    pub(super) fn check_host(&self, target: &Endpoint) -> Result<(), String> {
        self.check_policy(target)?;
        if self.is_listed(target) {
            return Ok(());
        }
        Err(format!(
            "it is not listed; to allow it, add `{target}` to `network` in the sandbox profile"
        ))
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

    /// The tool profile has a say only on hosts that one of its rules names. Such a rule is one
    /// that would not match without the host.
    fn check_policy(&self, target: &Endpoint) -> Result<(), String> {
        self.policies.iter().try_for_each(|policy| self.check_rules(policy, target))
    }

    fn check_rules(&self, policy: &Policy, target: &Endpoint) -> Result<(), String> {
        let verdict = policy.decide(&PlannedCall {
            tool: TOOL,
            arguments: &serde_json::json!({}),
            actor: &self.actor,
            parts: &[Part::network(target.to_string()), Part::new(Effect::Network)],
            undoable: true,
        });
        match verdict.parts.as_slice() {
            [to_host, to_any]
                if to_host.ruling.decision == Decision::Deny
                    && to_host.matched != to_any.matched =>
            {
                let ruling = &to_host.ruling;
                let why = ruling.reason.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
                Err(format!("the tool profile's rule `{}` denies it{why}", ruling.rule))
            }
            _ => Ok(()),
        }
    }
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
            policies: PolicyStack::new(&std::sync::Arc::new(
                Policy::compile(&serde_json::from_value(profile).unwrap()).unwrap(),
            )),
            actor: Actor { kind: ActorType::Adm, id: "test".into() },
        }
    }

    fn allows(rules: &HostRules, target: &str) -> bool {
        rules.check_host(&Endpoint::parse(target).unwrap()).is_ok()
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
}
