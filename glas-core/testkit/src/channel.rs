//! The behaviour that every channel that takes requests must show, through a real gateway, the
//! native rein and a bubblewrap sandbox. [`channel_tests!`](crate::channel_tests) turns it into tests.

#![expect(clippy::unwrap_used, clippy::panic, reason = "a failed check is a failed test")]

use std::path::Path;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use glas_core::Result;
use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_core::harness::{Page, RunFilter};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

use crate::Reply;
use crate::rein::{self, Open, OpenGateway, PROFILE, ReinFixture};

const TIMEOUT: Duration = Duration::from_mins(2);

/// Defines a test for each behaviour, with a type that implements [`Client`]. The crate needs
/// `glas-cli` as [`open!`](crate::open) says.
#[macro_export]
macro_rules! channel_tests {
    (@each $client:ty; $($name:ident),*) => {$(
        #[test]
        fn $name() {
            $crate::channel::$name::<$client>($crate::open!());
        }
    )*};
    ($client:ty) => {
        $crate::channel_tests!(@each $client;
            each_request_is_one_run_across_a_restart,
            a_refusal_is_told_and_the_channel_goes_on,
            an_unknown_setting_is_refused
        );
    };
}

/// Someone on the far side of the channel, who may give it work.
pub trait Client {
    /// The id of a channel extension that is linked in.
    const CHANNEL: &'static str;

    /// Starts whatever stands for the service. `folder` is empty, and is the client's to use.
    fn start(folder: &Path) -> Self;

    /// The lines of the channel's table in the settings, for work with this profile on this repo.
    fn settings(&self, profile: &str, repo: &Path) -> String;

    /// Asks for work. The channel may not have started yet.
    fn send(&self, text: &str);

    /// The text of all that the channel has sent back, as the client reads it.
    fn replies(&self) -> Vec<String>;
}

struct ChannelFixture<C> {
    rein: ReinFixture,
    client: C,
    open: Open,
}

/// A gateway that serves on a thread of its own, so that a client may block.
struct Serving {
    stop: oneshot::Sender<()>,
    thread: JoinHandle<Result<Vec<ExecutionEvidence>>>,
}

fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

impl<C: Client> ChannelFixture<C> {
    fn new(open: Open, more_settings: &str) -> Self {
        let rein = ReinFixture::new(&rein::Subject::native(open));
        std::fs::create_dir(rein.path("client")).unwrap();
        let client = C::start(&rein.path("client"));
        let table = client.settings(PROFILE, &rein.path("repo"));
        rein.write(
            "glas/config.toml",
            format!("[channels.{}]\n{more_settings}\n{table}\n", C::CHANNEL),
        );
        Self { rein, client, open }
    }

    fn serve(&self) -> Serving {
        let (opening, caller) = ((self.open)(self.rein.path("glas")), self.rein.caller.clone());
        let (stop, stopped) = oneshot::channel();
        let work = async move || {
            let OpenGateway { harness, finish } = opening.await?;
            let (listed, runs) = oneshot::channel();
            let until = Box::pin(async move {
                let _ = stopped.await;
                let _ =
                    listed.send(harness.runs(&caller, RunFilter::default(), Page::default()).await);
            });
            finish(Some(until)).await?;
            runs.await.unwrap()
        };
        Serving { stop, thread: thread::spawn(|| runtime().block_on(work())) }
    }

    /// Sends a task that the model answers with `replies`, and waits for a reply with `words`.
    fn ask(&self, serving: &Serving, replies: impl IntoIterator<Item = Reply>, words: &str) {
        self.client.send(&self.rein.task(replies));
        let began = Instant::now();
        while self.count(words) == 0 {
            let replies = self.client.replies();
            assert!(
                !serving.thread.is_finished(),
                "the channel ended before a reply with {words:?}"
            );
            assert!(began.elapsed() < TIMEOUT, "no reply has {words:?}: {replies:#?}");
            thread::sleep(Duration::from_millis(20));
        }
    }

    fn count(&self, words: &str) -> usize {
        self.client.replies().iter().filter(|reply| reply.contains(words)).count()
    }
}

impl Serving {
    /// The outcomes of all runs, oldest first.
    fn stop(self) -> Vec<Outcome> {
        let _ = self.stop.send(());
        let runs =
            self.thread.join().unwrap().unwrap_or_else(|error| panic!("serving failed: {error:?}"));
        runs.iter().rev().map(|run| run.outcome.unwrap()).collect()
    }
}

/// The model's text arrives as it was written, once, and a restart repeats neither run nor reply.
pub fn each_request_is_one_run_across_a_restart<C: Client>(open: Open) {
    const FIRST: &str = "Made <b>it</b> & *that*, for @everyone: \"größer\" 😀";
    let fixture = ChannelFixture::<C>::new(open, "");
    let serving = fixture.serve();
    fixture.ask(&serving, [Reply::shell("ls"), Reply::text(FIRST)], FIRST);
    assert_eq!(serving.stop(), [Outcome::Completed]);
    assert!(
        fixture.rein.model.requests().last().unwrap().mentions("README.md"),
        "the run has the repo"
    );

    let serving = fixture.serve();
    fixture.ask(&serving, [Reply::text("The second answer.")], "The second answer.");
    assert_eq!(serving.stop(), [Outcome::Completed; 2], "the runs, after a restart");
    assert_eq!(
        [fixture.count(FIRST), fixture.count("The second answer.")],
        [1, 1],
        "each reply comes once"
    );
}

/// The sender learns the cause of a run that cannot start.
pub fn a_refusal_is_told_and_the_channel_goes_on<C: Client>(open: Open) {
    let fixture = ChannelFixture::<C>::new(open, "");
    fixture.rein.write("key", "");
    let serving = fixture.serve();
    fixture.ask(&serving, [], "credential.conformance");
    fixture.rein.write("key", ReinFixture::KEY);
    fixture.ask(&serving, [Reply::text("Now it works.")], "Now it works.");
    assert_eq!(serving.stop(), [Outcome::Refused, Outcome::Completed]);
}

/// A misspelled key in the settings is refused, since ignoring it would leave the default in force.
pub fn an_unknown_setting_is_refused<C: Client>(open: Open) {
    let fixture = ChannelFixture::<C>::new(open, "no_such_key = 1");
    let refusal = runtime().block_on(open(fixture.rein.path("glas"))).err();
    assert!(
        refusal.is_some_and(|error| error.message.contains("no_such_key")),
        "an unknown key passes"
    );
}
