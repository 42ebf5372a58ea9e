//! Tools that an embedding program supplies without writing a backend.

use std::pin::Pin;
use std::sync::Arc;

use glas_core::plan::{Effect, Part, Plan};
use glas_core::registry::{Extension, NoConfig};
use glas_core::tool::{ToolBackend, ToolCall, ToolContext, ToolOutput, ToolSpec};
use glas_core::{Result, async_trait};
use serde_json::Value;

use crate::Cli;

type Closure =
    dyn Fn(Value) -> Pin<Box<dyn Future<Output = Result<ToolOutput>> + Send>> + Send + Sync;

impl Cli {
    /// Adds a tool that `perform` carries out. It is given only arguments that fit the JSON Schema
    /// `parameters`, of calls that policy has let through, and its error goes to the model.
    ///
    /// A tool profile must list `name`. Calls have the effect `external`, and cannot be undone.
    pub fn tool<F>(
        self,
        name: &'static str,
        description: &'static str,
        parameters: Value,
        perform: impl Fn(Value) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<ToolOutput>> + Send + 'static,
    {
        let closure: Arc<Closure> = Arc::new(move |arguments| Box::pin(perform(arguments)));
        self.extension(extension(name, description, parameters, Some(closure)))
    }

    /// As [`tool`](Self::tool), but each call arrives among the run's events, as
    /// [`Event::CallRequested`](glas_core::event::Event::CallRequested), to be answered there.
    pub fn caller_tool(
        self,
        name: &'static str,
        description: &'static str,
        parameters: Value,
    ) -> Self {
        self.extension(extension(name, description, parameters, None))
    }
}

fn extension(
    name: &'static str,
    description: &'static str,
    parameters: Value,
    closure: Option<Arc<Closure>>,
) -> Extension {
    let spec = ToolSpec { name: name.into(), description: description.into(), parameters };
    let tool = SuppliedTool { spec, closure };
    // A descriptor's names last as long as the program.
    Extension::tool(name, description, move |_: NoConfig| Ok(tool.clone())).tools(vec![name].leak())
}

#[derive(Clone)]
struct SuppliedTool {
    spec: ToolSpec,
    /// Without one, the run's caller answers.
    closure: Option<Arc<Closure>>,
}

#[async_trait]
impl ToolBackend for SuppliedTool {
    fn tools(&self) -> Vec<ToolSpec> {
        vec![self.spec.clone()]
    }

    fn plan(&self, _: &ToolCall) -> Result<Plan> {
        Ok(Plan::one(Part::new(Effect::External)))
    }

    async fn execute(&self, call: &ToolCall, context: &dyn ToolContext) -> Result<ToolOutput> {
        match &self.closure {
            Some(closure) => closure(call.arguments.clone()).await,
            None => context.run()?.ask_caller().await,
        }
    }
}
