//! One command in the background, and the output that nobody has read yet.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use glas_core::Result;
use glas_core::text::{self, HeadTail};
use glas_core::workspace::{Exit, Process, Reader, Signal};
use tokio::io::AsyncReadExt as _;
use tokio::sync::{Notify, watch};
use tokio::task::AbortHandle;
use tokio::time::timeout;

use crate::OUTPUT_BUDGET;

/// How long output may trail the end of the command. A detached child can keep it open for ever.
const TRAILING_OUTPUT: Duration = Duration::from_secs(1);
const LABEL_BYTES: usize = 200;

/// Dropping it kills the command's process group.
pub(crate) struct Job {
    /// The start of its command line.
    pub(crate) label: String,
    shared: Arc<JobState>,
    task: AbortHandle,
}

struct JobState {
    unread: Mutex<HeadTail>,
    end: watch::Sender<Option<Result<Exit>>>,
    stop: Notify,
}

impl Job {
    pub(crate) fn follow(line: &str, process: Process) -> Self {
        let shared = Arc::new(JobState {
            unread: Mutex::new(HeadTail::new(OUTPUT_BUDGET)),
            end: watch::Sender::new(None),
            stop: Notify::new(),
        });
        let task = tokio::spawn(shared.clone().follow(process)).abort_handle();
        Self { label: text::preview(line, LABEL_BYTES), shared, task }
    }

    pub(crate) fn is_running(&self) -> bool {
        self.shared.end.borrow().is_none()
    }

    pub(crate) fn stop(&self) {
        self.shared.stop.notify_one();
    }

    /// How it ended, if it does so within `timeout`.
    pub(crate) async fn end(&self, timeout: Duration) -> Result<Option<Exit>> {
        let _ =
            tokio::time::timeout(timeout, self.shared.end.subscribe().wait_for(Option::is_some))
                .await;
        self.shared.end.borrow().clone().transpose()
    }

    /// What it has written since this was last called.
    pub(crate) fn take_output(&self) -> String {
        let unread =
            std::mem::replace(&mut *lock(&self.shared.unread), HeadTail::new(OUTPUT_BUDGET));
        let text = unread.into_text();
        // Bytes that are not UTF-8 triple in size when they become text.
        if text.len() > OUTPUT_BUDGET + 256 { HeadTail::cut(&text, OUTPUT_BUDGET) } else { text }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl JobState {
    async fn follow(self: Arc<Self>, process: Process) {
        let Process { mut stdout, mut handle, .. } = process;
        let ending = async {
            tokio::select! {
                exit = handle.wait() => return exit,
                () = self.stop.notified() => {}
            }
            handle.signal(Signal::Kill).await?;
            handle.wait().await
        };
        let reading = async {
            self.collect(&mut stdout).await;
            std::future::pending().await
        };
        let exit = tokio::select! {
            exit = ending => exit,
            never = reading => never,
        };
        let _ = timeout(TRAILING_OUTPUT, self.collect(&mut stdout)).await;
        self.end.send_replace(Some(exit));
        self.collect(&mut stdout).await;
    }

    async fn collect(&self, output: &mut Reader) {
        let mut chunk = Vec::with_capacity(16 * 1024);
        while let Ok(1..) = output.read_buf(&mut chunk).await {
            lock(&self.unread).push(&chunk);
            chunk.clear();
        }
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
