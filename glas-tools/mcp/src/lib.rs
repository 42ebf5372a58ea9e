//! Tools from MCP servers, over stdio or Streamable HTTP. One backend entry is one server.

mod client;
mod config;
mod content;
mod http;
mod launch;
mod listing;
mod stdio;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use glas_core::plan::Plan;
use glas_core::registry::{ConfigFault, Extension};
use glas_core::tool::{
    OpenContext, Opened, Place, ToolBackend, ToolCall, ToolContext, ToolOutput, ToolSpec,
};
use glas_core::{Code, Error, ExposeSecret, Result, SecretString, async_trait, text};
use glas_workspace::LocalWorkspace;
use serde_json::json;
use tokio::time::timeout;

use crate::client::McpClient;
use crate::config::{Config, RunIn};
use crate::http::HttpTransport;

const MAX_ERROR_BYTES: usize = 4000;

glas_core::register_extension!(Extension::tool(
    "mcp",
    "Offers the tools of an MCP server",
    McpTools::new
));

struct McpTools {
    config: Arc<Config>,
    prefix: String,
    /// It is set only in the copy of this backend that a run opened.
    session: Option<OpenServer>,
}

struct OpenServer {
    client: McpClient,
    tools: Vec<ToolSpec>,
    secrets: Vec<SecretString>,
    /// Holds a server that runs beside the gateway, and ends its processes when dropped.
    _host: Option<LocalWorkspace>,
}

impl McpTools {
    fn new(config: Config) -> Result<Self, ConfigFault> {
        config.check()?;
        Ok(Self { prefix: format!("{}.", config.name), config: Arc::new(config), session: None })
    }

    async fn connect(
        &self,
        place: &Place,
        context: &dyn OpenContext,
        secrets: &[SecretString],
    ) -> Result<OpenServer> {
        let config = &*self.config;
        let (client, host) = match (&config.url, config.run_in) {
            (Some(_), _) => (McpClient::new(HttpTransport::new(config, context)?), None),
            (None, Some(RunIn::Gateway)) => {
                let (server, host) = launch::beside_gateway(config, place, context).await?;
                (McpClient::new(server), Some(host))
            }
            (None, _) => (McpClient::new(launch::in_sandbox(config, context).await?), None),
        };
        let tools = if client.initialize().await? {
            let skipped = |what| context.notice(&self.explain(failure(what), secrets).message);
            listing::tools(&client, &self.prefix, skipped).await?
        } else {
            return Err(failure("it offers no tools").hint("resources and prompts are not used"));
        };
        Ok(OpenServer { client, tools, secrets: secrets.to_vec(), _host: host })
    }

    fn own_name<'a>(&self, call: &'a ToolCall) -> Result<&'a str> {
        let name = call.name.strip_prefix(&self.prefix);
        name.ok_or_else(|| failure(format!("`{}` is not a tool of this server", call.name)))
    }

    /// Names the server, whose own words may repeat a secret. Masking comes first, as a cut could
    /// halve one.
    fn explain(&self, error: Error, secrets: &[SecretString]) -> Error {
        let secrets = secrets.iter().map(|secret| secret.expose_secret().trim());
        let masked = secrets
            .filter(|secret| !secret.is_empty())
            .fold(error.message, |message, secret| message.replace(secret, "[secret]"));
        let message = text::visible(text::head(&masked, MAX_ERROR_BYTES)).into_owned();
        Error { message, code: Code::TOOL_FAILED, ..error }
            .context(format_args!("MCP server `{}`", self.config.name))
    }
}

#[async_trait]
impl ToolBackend for McpTools {
    fn tools(&self) -> Vec<ToolSpec> {
        self.session.as_ref().map(|session| session.tools.clone()).unwrap_or_default()
    }

    fn prefix(&self) -> Option<&str> {
        Some(&self.prefix)
    }

    async fn prepare(&self, place: &Place) -> Result<Vec<PathBuf>> {
        if !self.config.is_sandboxed() {
            return Ok(Vec::new());
        }
        launch::mounts(&self.config, &place.folders).map_err(|error| self.explain(error, &[]))
    }

    async fn open(&self, place: &Place, context: &dyn OpenContext) -> Result<Opened> {
        let routes = self.config.bearer.iter().chain(self.config.credentials.values());
        let secrets: Result<Vec<_>> = routes.map(|route| context.credential(route)).collect();
        let secrets = secrets.map_err(|error| self.explain(error, &[]))?;
        let seconds = self.config.start_timeout_seconds;
        let session = timeout(Duration::from_secs(seconds), self.connect(place, context, &secrets))
            .await
            .unwrap_or_else(|_| {
                Err(failure(format!("it did not list its tools within {seconds} s"))
                    .hint("check that it speaks MCP, or raise `start_timeout_seconds`"))
            })
            .map_err(|error| self.explain(error, &secrets))?;
        let (config, prefix) = (Arc::clone(&self.config), self.prefix.clone());
        let backend = Self { config, prefix, session: Some(session) };
        Ok(Opened::by(backend))
    }

    fn plan(&self, call: &ToolCall) -> Result<Plan> {
        Ok(Plan::Parts { parts: self.config.parts(self.own_name(call)?), undoable: false })
    }

    async fn execute(&self, call: &ToolCall, _: &dyn ToolContext) -> Result<ToolOutput> {
        let Some(session) = &self.session else {
            return Err(self.explain(failure("it was not started"), &[]));
        };
        let params = json!({ "name": self.own_name(call)?, "arguments": call.arguments });
        let seconds = self.config.timeout_seconds;
        timeout(Duration::from_secs(seconds), session.client.request("tools/call", params))
            .await
            .unwrap_or_else(|_| {
                Err(failure(format!("it did not answer within {seconds} s")).hint(UNCERTAIN))
            })
            .map(|result| content::output(&result))
            .map_err(|error| self.explain(error, &session.secrets))
    }
}

const UNCERTAIN: &str = "it may have acted all the same: check before you repeat a call";

fn failure(cause: impl Into<String>) -> Error {
    Error::new(Code::TOOL_FAILED, cause)
}
