//! People who write by e-mail, through a server that vouches for them.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::process::Command;

use glas_testbed::World;
use glas_testbed::chat::{People, Who, credential};
use serde_json::Value;

use super::servers::{AGENT, Dovecot, Mailpit, PASSWORD};

pub(super) const VOUCHED: &str =
    "Authentication-Results: mx.glas.test; dmarc=pass header.from=example.test";

pub(super) struct Mail {
    pub dovecot: Dovecot,
    pub mailpit: Mailpit,
    written: Cell<u32>,
    /// The id of the mail with which each person began their thread.
    first: RefCell<HashMap<Who, String>>,
    /// What the agent has sent, oldest first, each with its `Headers`.
    fetched: RefCell<Vec<Value>>,
}

impl Mail {
    /// A mail with these header lines before the usual ones. Returns its file's name.
    pub(super) fn write(&self, header: &str, body: &str) -> String {
        let number = self.written.replace(self.written.get() + 1);
        let mail =
            format!("{header}\nTo: {AGENT}\nMessage-ID: <{number}@example.test>\n\n{body}\n");
        self.dovecot.deliver(mail.replace('\n', "\r\n"))
    }

    /// The first mail of a new thread, with further header `lines`.
    pub(super) fn begin(&self, who: Who, lines: &[&str], body: &str) -> String {
        let from = format!("From: {who:?} <{}>", self.id(who).to_uppercase());
        self.write(&[&[VOUCHED, &from], lines].concat().join("\n"), body)
    }

    pub(super) fn sent(&self) -> Vec<Value> {
        let listed = self.mailpit.get("messages?limit=500");
        let mut fetched = self.fetched.borrow_mut();
        for summary in listed["messages"].as_array().unwrap().iter().rev() {
            if !fetched.iter().any(|mail| mail["ID"] == summary["ID"]) {
                let path = format!("message/{}", summary["ID"].as_str().unwrap());
                let mut mail = self.mailpit.get(&path);
                mail["Headers"] = self.mailpit.get(&format!("{path}/headers"));
                fetched.push(mail);
            }
        }
        fetched.clone()
    }
}

impl People for Mail {
    const CHANNEL: &str = "email";

    fn start(world: &World) -> Self {
        credential(world, "credential.mail", PASSWORD);
        let dovecot = Dovecot::start(world);
        let mailpit = Mailpit::start(world, dovecot.folder.path(), "--smtp-require-starttls");
        let (written, first, fetched) = Default::default();
        Self { dovecot, mailpit, written, first, fetched }
    }

    fn settings(&self) -> String {
        format!(
            "address = {AGENT:?}\npassword = 'credential.mail'\nauthserv_id = 'mx.glas.test'\n\
             imap = 'imaps://127.0.0.1:{}'\nsmtp = 'smtp://127.0.0.1:{}'",
            self.dovecot.tls_port, self.mailpit.port
        )
    }

    fn prepare(&self, command: &mut Command) {
        command.env("SSL_CERT_FILE", self.dovecot.path("ca.pem"));
    }

    fn id(&self, who: Who) -> String {
        format!("{who:?}@example.test").to_lowercase()
    }

    fn say(&self, who: Who, text: &str) {
        let next = format!("<{}@example.test>", self.written.get());
        let first = self.first.borrow_mut().entry(who).or_insert(next.clone()).clone();
        if first == next {
            self.begin(who, &["Subject: Work"], text);
        } else {
            let quoting =
                format!("{text}\n\nOn 1 May 2026, {AGENT} wrote:\n> echo quoted\n-- \n{who:?}");
            self.begin(who, &["Subject: Re: Work", &format!("In-Reply-To: {first}")], &quoting);
        }
    }

    fn heard(&self, who: Who) -> Vec<String> {
        let theirs =
            self.sent().into_iter().filter(|mail| mail["To"][0]["Address"] == self.id(who));
        theirs.map(|mail| mail["Text"].as_str().unwrap().replace("\r\n", "\n")).collect()
    }

    fn assert_inert(&self, who: Who) {
        let mail = self.sent().pop().unwrap();
        assert_eq!(mail["To"].as_array().unwrap().len(), 1);
        assert_eq!(mail["To"][0]["Address"], self.id(who));
        // Mailpit lists under Bcc whoever else was in the envelope.
        assert!(mail["Bcc"].as_array().is_none_or(Vec::is_empty), "{mail}");
        assert_eq!(mail["HTML"], "");
        assert_eq!(mail["Headers"]["Content-Type"][0], "text/plain; charset=utf-8");
    }
}
