//! Seeded properties of decisions.

use fastrand::Rng;
use glas_policy::plan_shell;
use serde_json::{Value, json};

use crate::against_bash::line;
use crate::{compile, decide};

fn rule(rng: &mut Rng, id: usize, decision: &str) -> Value {
    let matchers = [
        ("effects", "execute"),
        ("effects", "write"),
        ("paths", "d/**"),
        ("paths", "f"),
        ("commands", "p *"),
        ("commands", "* a"),
        ("actors", "adm"),
        ("tools", "sh"),
    ];
    let mut rule = json!({ "id": id.to_string(), "decision": decision });
    for _ in 0..rng.usize(1..3) {
        let (field, entry) = rng.choice(matchers).unwrap();
        rule[field] = json!([entry]);
    }
    rule
}

#[test]
fn order_changes_no_decision_and_a_deny_rule_loosens_none() {
    let rng = &mut Rng::with_seed(1);
    for _ in 0..1000 {
        let (parts, default) = (plan_shell(&line(rng, 2)), rng.choice(["ask", "deny"]));
        let decision = |rules: &[Value]| {
            decide(&compile(&json!({ "rules": rules, "default": default })).unwrap(), &parts)
                .decision
        };
        let mut rules = Vec::new();
        for id in 0..rng.usize(..6) {
            let decision = rng.choice(["allow", "allow", "allow", "ask", "deny"]).unwrap();
            rules.push(rule(rng, id, decision));
        }
        let before = decision(&rules);
        rng.shuffle(&mut rules);
        assert_eq!(decision(&rules), before, "{rules:?}");
        rules.insert(rng.usize(..=rules.len()), rule(rng, 9, "deny"));
        assert!(decision(&rules) >= before, "{rules:?}");
    }
}

#[test]
fn any_text_gets_a_plan() {
    let rng = &mut Rng::with_seed(2);
    for _ in 0..20_000 {
        let mut text: Vec<char> = line(rng, 3).chars().collect();
        for _ in 0..rng.usize(..4) {
            let noise: Vec<char> = "語\0\\'\"`$(){}[]<>&|;#~=\n -".chars().collect();
            text.insert(rng.usize(..=text.len()), rng.choice(noise).unwrap());
        }
        text.truncate(rng.usize(..=2 * text.len()));
        assert!(!plan_shell(&String::from_iter(text)).is_empty());
    }
}

#[test]
fn a_deny_rule_matches_all_that_an_allow_rule_does_and_with_options_put_in() {
    let (rng, mut tried) = (&mut Rng::with_seed(4), 0);
    for _ in 0..2000 {
        let mut pick = |first, choices: &[&'static str]| {
            let rest: Vec<_> = (0..rng.usize(..4)).map(|_| *rng.choice(choices).unwrap()).collect();
            [vec![first], rest].concat()
        };
        let pattern = pick("p", &["a", "b", "-x", "*", "a*", "*b", "?"]).join(" ");
        let mut words = pick("p", &["a", "b", "ab", "-x", "$X"]);
        let matches = |decision: &str, words: &[&str]| {
            let rule = json!({ "id": "r", "decision": decision, "commands": [pattern] });
            let policy = compile(&json!({ "rules": [rule] })).unwrap();
            decide(&policy, &plan_shell(&words.join(" "))).rule == "r"
        };
        if !matches("allow", &words) {
            continue;
        }
        assert!(matches("deny", &words), "{pattern} and {words:?}");
        if words.len() > 1 {
            let option = rng.choice(["-q", "-o value", "--long=value", "--long \"$V\""]).unwrap();
            words.insert(rng.usize(1..words.len()), option);
            assert!(matches("deny", &words), "{pattern} and {words:?}");
            tried += 1;
        }
    }
    assert!(tried > 100, "only {tried} commands matched");
}
