//! Glas's end of the connection to `plugin.js`. It answers each line of JSON with one byte.

use glas_core::Result;
use glas_core::journal::PersonCommand;
use glas_core::launch::TypedTurn;
use glas_core::workspace::Listener;
use glas_workspace::agent::text_at;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt as _, AsyncReadExt as _, AsyncWriteExt as _, BufReader};
use tokio::sync::{Mutex, mpsc, watch};
use tokio::task::JoinHandle;

const MAX_LINE_BYTES: u64 = 32 << 20;

pub(super) struct Plugin {
    /// `None` until the guard is in place, and then the turn that began last.
    turn: watch::Receiver<Option<TypedTurn>>,
    events: Mutex<mpsc::UnboundedReceiver<Value>>,
    reading: JoinHandle<Result<()>>,
}

impl Plugin {
    /// Takes the first connection, and no other: the plugin's comes before any command can run.
    pub(super) fn expect(listener: Box<dyn Listener>) -> Self {
        let ((began, turn), (sender, events)) = (watch::channel(None), mpsc::unbounded_channel());
        Self { turn, events: events.into(), reading: tokio::spawn(read(listener, began, sender)) }
    }

    /// Waits until it says so, or is gone.
    pub(super) async fn is_guarding(&self) -> bool {
        self.turn.clone().wait_for(Option::is_some).await.is_ok()
    }

    /// The plugin tells of a turn before its first request.
    pub(super) fn turn(&self, id: &str) -> TypedTurn {
        let told = self.turn.borrow().clone().filter(|turn| turn.id == id);
        told.unwrap_or_else(|| TypedTurn { id: id.to_owned(), ..TypedTurn::default() })
    }

    pub(super) async fn next_event(&self) -> Option<Value> {
        self.events.lock().await.recv().await
    }
}

impl Drop for Plugin {
    fn drop(&mut self) {
        self.reading.abort();
    }
}

async fn read(
    listener: Box<dyn Listener>,
    began: watch::Sender<Option<TypedTurn>>,
    events: mpsc::UnboundedSender<Value>,
) -> Result<()> {
    let mut connection = BufReader::new(listener.accept().await?);
    drop(listener);
    loop {
        let mut line = Vec::new();
        (&mut connection).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await?;
        if !line.ends_with(b"\n") {
            return Ok(());
        }
        let event: Value = serde_json::from_slice(&line).unwrap_or_default();
        match text_at(&event, "/type") {
            "glas.guarded" => began.send_modify(|turn| _ = turn.get_or_insert_default()),
            "glas.turn" => drop(began.send_replace(Some(typed_turn(&event)))),
            _ => drop(events.send(event)),
        }
        connection.write_all(b"\n").await?;
        connection.flush().await?;
    }
}

/// OpenCode does not keep the status of a person's command.
fn typed_turn(event: &Value) -> TypedTurn {
    let lines = event.get("commands").and_then(Value::as_array).into_iter().flatten();
    let command = |line: &str| PersonCommand { command: line.to_owned(), exit_status: None };
    TypedTurn {
        id: text_at(event, "/turn").to_owned(),
        conversation: None,
        prompt: text_at(event, "/prompt").to_owned(),
        commands: lines.filter_map(Value::as_str).map(command).collect(),
    }
}
