//! The provider against the stand-in for sand-boxer, which hands out a real sshd.
#![cfg(test)]

mod life;
mod refusals;

use std::sync::{Arc, Mutex};

use glas_core::check::Finding;
use glas_core::sandbox::{
    SandboxContext, SandboxHandle, SandboxProvider, SandboxRequest, SandboxTraits,
};
use glas_core::workspace::Workspace;
use glas_core::{Result, SecretString, async_trait};
use glas_counterparts::sand_boxer::StandIn;
use glas_counterparts::sshd::Sshd;
use glas_sandbox_sand_boxer::SandBoxer;
use glas_testkit::sandbox::SandboxFixture;
use serde_json::{Value, json};

const TOKEN: &str = "token-5e8c1f0a97d3b264";

glas_testkit::sandbox_tests!(Served::start(), Served::handed_down);

/// A provider, and the service that it needs, unless a parent process runs that.
struct Served {
    provider: SandBoxer,
    service: Option<StandIn>,
}

impl Served {
    const INHERITED: &str = "GLAS_TEST_SAND_BOXER";

    fn start() -> Self {
        if let Ok(config) = std::env::var(Self::INHERITED) {
            return Self { provider: provider(config.parse().unwrap(), json!({})), service: None };
        }
        let service = service();
        Self { provider: provider(service.http_config(), json!({})), service: Some(service) }
    }

    fn handed_down(&self) -> Vec<(String, String)> {
        let config = self.service.iter().map(|service| service.http_config().to_string());
        config.map(|config| (Self::INHERITED.to_owned(), config)).collect()
    }
}

#[async_trait]
impl SandboxProvider for Served {
    fn describe(&self) -> SandboxTraits {
        self.provider.describe()
    }

    async fn check(&self) -> Vec<Finding> {
        self.provider.check().await
    }

    async fn create(&self, request: SandboxRequest) -> Result<Arc<dyn Workspace>> {
        self.provider.create(request).await
    }

    async fn reap(&self, handle: &SandboxHandle, context: Arc<dyn SandboxContext>) -> Result<()> {
        self.provider.reap(handle, context).await
    }
}

fn service() -> StandIn {
    StandIn::start(Sshd::start())
}

fn provider(mut config: Value, more: Value) -> SandBoxer {
    let Value::Object(more) = more else { panic!("{more}") };
    config.as_object_mut().unwrap().extend(more);
    SandBoxer::new(serde_json::from_value(config).unwrap()).unwrap()
}

/// A gateway that notes what it is told.
#[derive(Debug, Default)]
struct TestContext {
    handles: Mutex<Vec<SandboxHandle>>,
    transitions: Mutex<Vec<String>>,
}

impl TestContext {
    fn with_fixture() -> (Arc<Self>, SandboxFixture) {
        let (gateway, mut fixture) = (Arc::new(Self::default()), SandboxFixture::default());
        fixture.request.context = gateway.clone();
        (gateway, fixture)
    }

    fn transitions(&self) -> Vec<String> {
        self.transitions.lock().unwrap().clone()
    }

    fn handle(&self) -> SandboxHandle {
        self.handles.lock().unwrap().last().unwrap().clone()
    }
}

#[async_trait]
impl SandboxContext for TestContext {
    async fn remember(&self, handle: SandboxHandle) -> Result<()> {
        self.handles.lock().unwrap().push(handle);
        Ok(())
    }

    fn transition(&self, _: &str, state: &str) {
        self.transitions.lock().unwrap().push(state.to_owned());
    }

    async fn credential(&self, _: &str) -> Result<SecretString> {
        Ok(TOKEN.into())
    }
}
