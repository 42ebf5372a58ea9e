//! The behaviour that every sandbox provider must show. [`sandbox_tests!`](crate::sandbox_tests)
//! turns it into tests.

#![expect(clippy::unwrap_used, reason = "a failed check is a failed test")]

pub mod files;
pub mod lifetime;
pub mod programs;
pub mod scope;
pub mod transfer;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use glas_core::actor::{Actor, ActorType};
use glas_core::sandbox::{SandboxProvider, SandboxRequest};
use glas_core::workspace::{Command, Exit, Workspace};
use glas_workspace::{Captured, capture};
use tempfile::TempDir;

const TIMEOUT: Duration = Duration::from_mins(2);

/// Defines a test for each behaviour, on the provider that the expression builds. The crate needs
/// `tokio` with its `macros` feature.
///
/// One test builds the provider again in a child process. A second argument, a function of the
/// provider, gives that child variables, so that it can use the same counterpart.
#[macro_export]
macro_rules! sandbox_tests {
    ($provider:expr) => {
        $crate::sandbox_tests!($provider, |_| Vec::new());
    };
    ($provider:expr, $variables:expr) => {
        $crate::each_test!(sandbox, $provider;
            files_are_shared_with_programs in files,
            paths_resolve_as_programs_see_them in files,
            planted_links_and_pipes_are_refused in files,
            source_files_leave_out_what_is_ignored in files,
            odd_names_stay_data in transfer,
            a_pull_brings_the_sandboxs_changes_alone in transfer,
            a_push_makes_the_sandbox_match in transfer,
            no_change_to_a_read_only_workspace_is_hidden in transfer,
            only_a_kept_home_passes_to_the_next_run in scope,
            what_is_remembered_can_be_reaped in scope,
            programs_report_output_and_exit in programs,
            bad_commands_are_explained in programs,
            programs_inherit_nothing in programs,
            a_flood_is_cut in programs,
            a_terminal_works in programs,
            ports_work_both_ways in programs,
            a_background_child_lives_on in lifetime,
            a_time_out_or_a_dropped_handle_kills_the_group in lifetime,
            every_ending_kills_detached_processes in lifetime
        );

        #[tokio::test]
        async fn killing_the_owner_kills_everything() {
            let test = concat!(module_path!(), "::killing_the_owner_kills_everything");
            let provider = $provider;
            let variables = ($variables)(&provider);
            $crate::sandbox::lifetime::killing_the_owner_kills_everything(&provider, test, variables)
                .await;
        }
    };
}

/// Temporary folders for one sandbox.
pub struct SandboxFixture {
    /// A request with empty `files` and `scratch` folders, and no source.
    pub request: SandboxRequest,
    folder: TempDir,
}

impl Default for SandboxFixture {
    fn default() -> Self {
        Self::within(&std::env::temp_dir())
    }
}

impl SandboxFixture {
    /// A fixture in a new folder under `parent`.
    pub fn within(parent: &Path) -> Self {
        let folder = tempfile::tempdir_in(parent.canonicalize().unwrap()).unwrap();
        let [files, scratch] = ["files", "scratch"].map(|name| folder.path().join(name));
        std::fs::create_dir(&files).unwrap();
        std::fs::create_dir(&scratch).unwrap();
        let actor = Actor { kind: ActorType::Adm, id: "tester".into() };
        let request = SandboxRequest::new("session", actor, files, scratch);
        Self { request, folder }
    }

    /// A path in the fixture, where `files` and `scratch` are too.
    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    /// Writes a file in the fixture, with any missing folders.
    pub fn put(&self, path: &str, content: &str) -> PathBuf {
        let path = self.path(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    /// A sandbox on the fixture, ready for use.
    pub async fn open(&self, provider: &dyn SandboxProvider) -> Arc<dyn Workspace> {
        let workspace = provider.create(self.request.clone()).await.unwrap();
        workspace.push(None).await.unwrap();
        workspace
    }
}

/// Runs a line of bash to its end.
pub async fn run(workspace: &dyn Workspace, line: &str) -> Captured {
    let process = workspace.spawn(Command::new(["bash", "-c", line])).await.unwrap();
    capture(process, &[], TIMEOUT, 100_000).await.unwrap()
}

/// The output of a line of bash, which must succeed.
pub async fn output(workspace: &dyn Workspace, line: &str) -> String {
    let captured = run(workspace, line).await;
    assert_eq!(captured.exit, Some(Exit::Code(0)), "{line}\n{}", captured.stdout);
    captured.stdout
}

/// A `sleep` command that no other test runs, so that its processes can be counted.
pub struct Sleeper {
    seconds: String,
}

impl Default for Sleeper {
    fn default() -> Self {
        let unique = u64::from_ne_bytes(glas_core::id::random_bytes().unwrap());
        Self { seconds: format!("600.{unique}") }
    }
}

impl Sleeper {
    /// The command, as a shell takes it.
    pub fn command(&self) -> String {
        format!("sleep {}", self.seconds)
    }

    /// How many of it run on this machine.
    pub fn count(&self) -> usize {
        let wanted = format!("sleep\0{}\0", self.seconds).into_bytes();
        let processes = std::fs::read_dir("/proc").unwrap().flatten();
        processes
            .filter(|entry| {
                std::fs::read(entry.path().join("cmdline")).is_ok_and(|line| line == wanted)
            })
            .count()
    }

    /// Waits until that many run.
    pub async fn until(&self, count: usize) {
        let started = Instant::now();
        while self.count() != count {
            if started.elapsed() > TIMEOUT {
                return assert_eq!(self.count(), count, "processes of `{}`", self.command());
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}
