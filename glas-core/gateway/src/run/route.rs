//! From a profile's route to a client for it.

use std::path::Path;
use std::time::Duration;

use glas_catalog::{Resolved, RouteProtocol};
use glas_core::Result;
use glas_core::journal::ModelLoaded;
use glas_model::{LlamaConfig, LlamaServer, ModelEndpoint};

use super::accepted::AcceptedRun;
use super::selection::Selection;
use crate::credentials::Secrets;

/// How a run reaches its model.
#[derive(Clone)]
pub(super) struct ModelAccess {
    pub(super) endpoint: ModelEndpoint,
    /// The context window of a managed server.
    pub(super) served_window: Option<u64>,
}

/// A managed route gets its server here, which is put in `server` for the run to stop.
pub(super) async fn connect(
    run: &AcceptedRun,
    selection: &Selection,
    server: &mut Option<LlamaServer>,
) -> Result<ModelAccess> {
    let (folders, recorder, resolved) =
        (run.storage().folders(), &run.recorder, &selection.resolved);
    if let Some(shared) = run.parent().and_then(|parent| parent.model_for(resolved)) {
        return Ok(shared.clone());
    }
    if let Some(config) = managed_server(resolved, folders.data()) {
        recorder.notice(&format!("starting llama-server with {}", config.model_file.display()));
        let scratch = folders.make_scratch(recorder.run_id(), "model")?;
        let server = server.insert(LlamaServer::start(&config, &scratch).await?);
        recorder.post_record(ModelLoaded { model_hash: server.model_hash().clone() })?;
    }
    Ok(ModelAccess {
        endpoint: endpoint(resolved, &selection.secrets, server.as_ref())?,
        served_window: server.as_ref().and_then(LlamaServer::context_window),
    })
}

/// Checks that a managed route has its program and its model file. Other routes need nothing here.
pub fn check_route(resolved: &Resolved, data_dir: &Path) -> Result<()> {
    managed_server(resolved, data_dir).map_or(Ok(()), |config| config.check())
}

fn managed_server(resolved: &Resolved, data_dir: &Path) -> Option<LlamaConfig> {
    let model = &resolved.profile.model;
    let server = resolved.route.server.clone().unwrap_or_default();
    (resolved.route.protocol == RouteProtocol::LlamaServer).then(|| LlamaConfig {
        program: server.program,
        model_file: match Path::new(&model.id) {
            path if path.is_absolute() => path.to_owned(),
            _ => data_dir.join("models").join(format!("{}.gguf", model.id)),
        },
        chat_template_file: server.chat_template_file,
        context_window: model.context_window,
        threads: server.threads,
        device: server.device,
    })
}

fn endpoint(
    resolved: &Resolved,
    secrets: &Secrets,
    server: Option<&LlamaServer>,
) -> Result<ModelEndpoint> {
    let (route, model) = (&resolved.route, &resolved.profile.model);
    // An observed agent reaches its model with what it was handed, never with the route's credential.
    let credential = route.credential.as_ref().and_then(|id| resolved.credentials.get(id));
    let subscription = credential.is_some_and(|credential| credential.subscription.is_some());
    let (base_url, credential) = match server {
        Some(server) => (server.base_url(), Some(server.credential())),
        None => (
            route.base_url.clone().unwrap_or_default(),
            credential
                .map(|credential| secrets.get(&credential.id, &resolved.profile.credential_routes))
                .transpose()?,
        ),
    };
    Ok(ModelEndpoint {
        protocol: resolved.protocol,
        text_only: route.protocol == RouteProtocol::LlmConnect,
        base_url,
        credential,
        subscription,
        headers: route.headers.clone(),
        model: model.id.clone(),
        max_output_tokens: model.max_output_tokens,
        temperature: model.temperature,
        stall_timeout: route.stall_timeout_seconds.map(Duration::from_secs),
        max_retries: route.max_retries,
    })
}
