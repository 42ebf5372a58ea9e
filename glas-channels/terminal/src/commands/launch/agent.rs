//! The agent's end of the terminal.

use std::time::Duration;

use glas_core::launch::AgentTerminal;
use glas_core::workspace::Reader;
use tokio::io::AsyncWriteExt as _;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::Instant;

/// How many reads from the terminal may wait for an agent that takes none. Further ones are lost.
const MAX_WAITING_READS: usize = 4096;
/// How long keys wait for an agent that gives no sign: in all, and after its first output.
const START_TIMEOUT: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(1)];

pub(super) struct Agent {
    pub(super) name: String,
    /// None after its end.
    pub(super) output: Option<Reader>,
    /// Until then, or until it shows that it reads keys, its terminal would echo them over its screen.
    pub(super) starts_until: Option<Instant>,
    input: mpsc::Sender<Vec<u8>>,
    _writer: JoinSet<()>,
}

impl Agent {
    pub(super) fn has_drawn(&mut self, reads_keys: bool) {
        let wait = if reads_keys { Duration::ZERO } else { START_TIMEOUT[1] };
        self.starts_until = self.starts_until.map(|until| until.min(Instant::now() + wait));
    }

    /// It does not wait, so that Glas's own keys work while the agent hangs.
    pub(super) fn send(&self, bytes: Vec<u8>) {
        if !bytes.is_empty() {
            let _ = self.input.try_send(bytes);
        }
    }
}

impl From<AgentTerminal> for Agent {
    fn from(AgentTerminal { name, mut input, output }: AgentTerminal) -> Self {
        let (sender, mut typed) = mpsc::channel::<Vec<u8>>(MAX_WAITING_READS);
        let mut writer = JoinSet::new();
        writer.spawn(async move {
            while let Some(bytes) = typed.recv().await
                && input.write_all(&bytes).await.is_ok()
                && input.flush().await.is_ok()
            {}
        });
        let starts_until = Some(Instant::now() + START_TIMEOUT[0]);
        Self { name, output: Some(output), starts_until, input: sender, _writer: writer }
    }
}
