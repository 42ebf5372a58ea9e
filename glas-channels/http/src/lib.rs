//! The HTTP API and web console of glas-harness, and the `token` command.

mod api;
mod console;
mod failure;
mod metrics;
mod server;
mod settings;
mod token;

use std::io::Write as _;
use std::sync::Arc;

use glas_core::channel::{Channel, ChannelContext, Invocation, Status};
use glas_core::registry::Extension;
use glas_core::{Result, async_trait, text};

use self::settings::Settings;

/// The extension's id, and the channel that records name.
const ID: &str = "http";

struct HttpChannel(Settings);

#[async_trait]
impl Channel for HttpChannel {
    async fn command(&self, invocation: Invocation) -> Result<Status> {
        token::command::perform(invocation).await
    }

    async fn serve(&self, context: Arc<dyn ChannelContext>) -> Result<()> {
        server::serve(self.0.clone(), context).await
    }

    fn is_exclusive(&self) -> bool {
        false
    }
}

/// One write, so that whoever watches stderr never sees half of the line.
fn tell(line: &str) {
    let _ = std::io::stderr().write_all(format!("{}\n", text::visible_line(line)).as_bytes());
}

glas_core::register_extension!(
    Extension::channel(ID, "The HTTP API, the web console and metrics", |settings: Settings| {
        settings.checked().map(HttpChannel)
    })
    .always_served()
    .commands(token::command::describe)
);
