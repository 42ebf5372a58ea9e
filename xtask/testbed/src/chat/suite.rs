//! What every chat channel does alike. A channel's crate has a test for each function.

use glas_core::evidence::Outcome;
use rustix::process::Signal;

use super::Who::{Ann, Bob, Eve};
use super::{Chat, HOSTILE, People, code_in};

/// One conversation, with an approval that outlives a kill, and messages that wait behind it.
pub fn a_conversation_survives_a_kill<P: People>() {
    let mut chat = Chat::<P>::new("");
    chat.serve();
    chat.asks(Ann, "echo one", "Echo: one");
    let request = chat.asks(Ann, "shell echo made >> made.txt; wc -l made.txt", "Approval needed");
    assert!(request.contains("echo made >> made.txt; wc -l made.txt"), "{request}");
    chat.people.say(Ann, "echo two");
    let status = chat.asks(Ann, "/status", "Queued: 1");
    assert!(status.contains("Waiting for an approver"), "{status}");

    chat.stop(Signal::KILL);
    chat.serve();
    chat.people.say(Ann, "echo three");
    chat.asks(Ann, "/status", "Queued: 2");
    chat.people.press(Ann, &format!("/approve {}", code_in(&request)));
    chat.hears(Ann, "1 made.txt");
    chat.hears(Ann, "Echo: two");
    chat.hears(Ann, "Echo: three");
    chat.asks(Ann, &format!("/approve {}", code_in(&request)), "Nothing waits under that code");

    let heard = chat.people.heard(Ann);
    for once in ["Echo: one", "Approval needed", "Result:", "Echo: two", "Echo: three"] {
        assert_eq!(heard.iter().filter(|text| text.contains(once)).count(), 1, "{once} {heard:#?}");
    }
    let runs = chat.runs();
    let outcomes: Vec<_> = runs.iter().rev().map(|run| run.outcome.unwrap()).collect();
    let (done, cut) = (Outcome::Completed, Outcome::Interrupted);
    assert_eq!(outcomes, [done, cut, done, done, done]);
    assert!(runs.iter().all(|run| run.session_id == runs[0].session_id && run.actor.id == "ann"));

    chat.asks(Ann, "/diff", "+made");
    chat.asks(Ann, "/undo", "deleted made.txt");
    chat.asks(Ann, "/undo", "nothing to undo");
    chat.asks(Ann, "/new", "new session");
    chat.asks(Ann, "echo four", "Echo: four");
    assert!(!chat.world.model.requests().last().unwrap().mentions("echo three"));
    assert!(!chat.world.path("repo/made.txt").exists());
    chat.stop(Signal::TERM).ok();
}

/// A stranger is paired and revoked, and only an approver can approve, whoever knows the code.
pub fn only_listed_people_count<P: People>() {
    let mut chat = Chat::<P>::new("");
    chat.serve();
    let pairing = code_in(&chat.asks(Eve, "echo unknown", "pairing code"));

    let shown = chat.asks(Bob, "shell echo approved", "An approver has been asked");
    let request = chat.hears(Ann, "Approval needed");
    let code = code_in(&request);
    assert!(request.contains("echo approved") && !shown.contains(&code), "{shown}\n{request}");
    chat.people.say(Eve, &format!("/approve {code}"));
    chat.asks(Bob, &format!("/approve {code}"), "Only an approver can answer");
    assert_eq!(chat.pending().len(), 1);
    assert_eq!(chat.records("answer.refused")[0].body["approval_id"], chat.pending()[0]["id"]);
    chat.people.press(Ann, &format!("/approve {code}"));
    chat.hears(Bob, "Result: approved");
    let [run] = chat.runs().try_into().unwrap();
    assert_eq!(run.actor.id, format!("{}:{}", P::CHANNEL, chat.people.id(Bob)));
    let journal = chat.world.journal(&run.run_id);
    let settled = journal.iter().find(|record| record.kind == "approval.settled").unwrap();
    assert_eq!(settled.body["answer"]["by"]["id"], "ann");
    assert_eq!(settled.body["answer"]["channel"], P::CHANNEL);

    let eve = chat.people.id(Eve);
    assert_eq!(chat.people.heard(Eve).len(), 1);
    let listed = chat.pairing(&["list", "--json"]).ok().json();
    assert_eq!([&listed[0]["sender"], &listed[0]["code"]], [&eve, &pairing]);
    chat.pairing(&["approve", "22222222"]).exits(2).says("no request has this code");
    chat.pairing(&["approve", &pairing.to_lowercase()]).ok().says(&eve);
    chat.asks(Eve, "echo known", "Echo: known");
    chat.pairing(&["revoke", &eve]).ok();
    chat.asks(Eve, "echo unknown again", "pairing code");
    assert!(chat.world.model.requests().iter().all(|request| !request.mentions("echo unknown")));
    for kind in ["pairing.approved", "pairing.revoked"] {
        assert_eq!(chat.records(kind)[0].body["sender"], eve);
    }
}

/// The model's text arrives as it was written, and as nothing more.
pub fn a_models_text_stays_text<P: People>() {
    let mut chat = Chat::<P>::new("");
    chat.serve();
    assert_eq!(chat.asks(Ann, "hostile", "a_b *c").trim_end(), HOSTILE);
    chat.people.assert_inert(Ann);
    assert_eq!(chat.people.heard(Eve), [""; 0]);
}

/// A yes to a host has its own choices, and a comment never widens it. The name is this machine's,
/// which no answer opens.
pub fn a_host_is_granted_for_as_long_as_the_answer_says<P: People>() {
    let mut chat = Chat::<P>::new("");
    chat.world.set("sandboxes", "config.unlisted_hosts", "ask");
    chat.world.edit("tools", |tools| drop(tools["rules"].as_array_mut().unwrap().pop()));
    chat.serve();
    let servers = [(); 3].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let answers = [("repo is fine", "run"), ("Session.", "session"), ("repo", "repo")];
    for (server, (words, scope)) in servers.iter().zip(answers) {
        let port = server.local_addr().unwrap().port();
        let fetch = format!("shell curl -s --noproxy none http://localhost:{port}");
        let request = chat.asks(Ann, &fetch, &format!("connect to localhost:{port}"));
        let code = code_in(&request);
        assert!(["session", "repo"].iter().all(|word| request.contains(&format!("{code} {word}"))));
        chat.people.say(Ann, &format!("/approve {code} {words}"));
        chat.hears(Ann, "private or special address");
        assert_eq!(chat.runs()[0].granted_hosts[0].scope.to_string(), scope);
    }
}
