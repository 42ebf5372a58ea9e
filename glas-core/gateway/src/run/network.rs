//! What a run's sandbox can reach, and the proxy through which it does.

use std::sync::Arc;

use glas_catalog::Resolved;
use glas_core::Result;
use glas_core::approval::ApprovalMode;
use glas_core::sandbox::UnlistedHosts;
use glas_journal::lock;

use super::accepted::{AcceptedRun, RunKind};
use super::scope::RunScope;
use crate::sandboxes::proxy::{
    self, Asker, Grants, NetworkAccess, Proxy, ProxyParts, StandingAccess,
};

pub(super) async fn access(run: &AcceptedRun, resolved: &Resolved) -> Result<NetworkAccess> {
    // What a proposed command sends could not be undone.
    if matches!(run.kind, RunKind::Proposal(_)) {
        return Ok(NetworkAccess::default());
    }
    let traits = resolved.provider.describe();
    let mut access = NetworkAccess { listed: traits.network, ..NetworkAccess::default() };
    if traits.unlisted_hosts == UnlistedHosts::Ask && !is_of_a_proof(run) {
        access.granted = Some(grants(run).hosts().await?);
        access.asks = run.approvals == ApprovalMode::Wait && !run.unattended;
    }
    Ok(access)
}

/// A subagent that works in its parent's sandbox has its parent's proxy.
pub(super) async fn open_proxy(scope: &RunScope) -> Result<Option<Proxy>> {
    let (run, access) = (scope.run(), &scope.selection().network);
    if !scope.workspace().is_own || !access.is_online() {
        return Ok(None);
    }
    let background = scope.workspace().background.as_ref();
    let background = background.map(|it| it.labels(scope.recorder())).unwrap_or_default();
    let parts = ProxyParts {
        listed: access.listed.clone(),
        telemetry_hosts: scope.resolved().rein.describe().telemetry_hosts,
        policies: scope.policies().clone(),
        recorder: Arc::clone(scope.recorder()),
        grants: access.granted.is_some().then(|| grants(run).beside(background)),
        asker: access.asks.then(|| Asker::new(scope.approver(), scope.host_questions())),
        wakes: scope.wakes(),
    };
    if let Some(series) = run.series().filter(|_| run.launched().is_some()) {
        *lock(&series.standing_access) = Some(StandingAccess {
            listed: parts.listed.clone(),
            telemetry_hosts: parts.telemetry_hosts.clone(),
            policies: parts.policies.clone(),
            has_grants: parts.grants.is_some(),
        });
    }
    proxy::open(&*scope.workspace().sandbox, parts).await.map(Some)
}

/// A proof answers its own questions, and must show what the profile does for everyone.
fn is_of_a_proof(run: &AcceptedRun) -> bool {
    matches!(run.kind, RunKind::Proof(_)) || run.parent().is_some_and(|it| is_of_a_proof(it.run()))
}

fn grants(run: &AcceptedRun) -> Grants {
    Grants::new(&run.host.storage, &run.recorder, &run.session.session)
}
