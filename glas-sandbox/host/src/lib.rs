//! The host provider, which isolates nothing. This crate is internal; `docs/sandboxes.md`
//! describes it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use glas_core::check::{Finding, Health};
use glas_core::registry::{ConfigFault, Extension};
use glas_core::sandbox::{SandboxProvider, SandboxRequest, SandboxTraits};
use glas_core::workspace::{Command, Exit, Workspace};
use glas_core::{Code, Error, Result, async_trait};
use glas_workspace::{Layout, LocalWorkspace, Supervisor, Tree};
use schemars::JsonSchema;
use serde::Deserialize;

glas_core::register_extension!(Extension::sandbox(
    "host",
    "Runs commands on this machine, without isolation",
    HostProvider::new
));

/// The user's variables that choose a toolchain.
const PASSED_ON: [&str; 5] = ["PATH", "USER", "GOROOT", "PYENV_VERSION", "RUSTUP_TOOLCHAIN"];
/// Folders that tools would look for in the private home, and their place in the real one.
const TOOL_HOMES: [(&str, &str); 9] = [
    ("ASDF_DATA_DIR", ".asdf"),
    ("CARGO_HOME", ".cargo"),
    ("GOMODCACHE", "go/pkg/mod"),
    ("MISE_DATA_DIR", ".local/share/mise"),
    ("NVM_DIR", ".nvm"),
    ("PYENV_ROOT", ".pyenv"),
    ("RUSTUP_HOME", ".rustup"),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"),
    ("VOLTA_HOME", ".volta"),
];

/// The settings of the host provider.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Ignored paths to copy into the workspace all the same, as `.gitignore` patterns.
    include_ignored: Vec<String>,
    /// Variables for every program. They replace the provider's own.
    env: BTreeMap<String, String>,
}

/// Runs programs in the session's files, with all the rights of the user.
pub struct HostProvider {
    config: Config,
}

impl HostProvider {
    /// A provider, if the config is sound.
    pub fn new(config: Config) -> Result<Self, ConfigFault> {
        glas_workspace::check_config(&config.env, &config.include_ignored)?;
        Ok(Self { config })
    }

    async fn start(
        &self,
        files: &Path,
        scratch: &Path,
        kept_home: Option<&Path>,
    ) -> Result<LocalWorkspace> {
        let (root, scratch) = (fs_err::canonicalize(files)?, fs_err::canonicalize(scratch)?);
        let home = kept_home.map_or_else(|| Ok(scratch.join("home")), fs_err::canonicalize)?;
        let temporary = scratch.join("tmp");
        fs_err::create_dir_all(&home)?;
        fs_err::create_dir_all(&temporary)?;

        let mut env = glas_workspace::base_environment(variable(&temporary)?);
        env.extend(toolchain_variables());
        env.insert("HOME".into(), variable(&home)?.into());
        env.insert("TMPDIR".into(), variable(&temporary)?.into());
        // Git would otherwise find, and commit to, a repository that holds the data folder.
        let mut ceilings = vec![variable(root.parent().unwrap_or(&root))?, variable(&scratch)?];
        ceilings.extend(kept_home.and(home.parent()).map(variable).transpose()?);
        env.insert("GIT_CEILING_DIRECTORIES".into(), ceilings.join(":"));
        env.extend(self.config.env.clone());
        // Agents run their commands in this shell, and policy reads those as bash does.
        if let Ok(bash) = which::which_in("bash", env.get("PATH"), "/") {
            env.entry("SHELL".into()).or_insert_with(|| bash.display().to_string());
        }
        let login_script = scratch.join("login-path.sh");
        fs_err::write(&login_script, glas_workspace::LOGIN_PATH_SCRIPT)?;
        glas_workspace::keep_login_path(&mut env, variable(&login_script)?);

        let layout = Layout { root: root.clone(), home: Some(home), private: vec![temporary] };
        let fate = if kept_home.is_some() {
            "only the home is kept for later runs"
        } else {
            "are thrown away"
        };
        let notes = vec![
            "Commands run directly on the user's machine, without isolation; keep to the workspace.".into(),
            format!("The home folder and $TMPDIR are private, and {fate}."),
        ];
        let tree = Tree::open(&root, layout)?.with_private_folders()?;
        LocalWorkspace::new(tree, Supervisor::start().await?, env, notes)
    }

    async fn try_command(&self) -> Result<()> {
        let folder = tempfile::tempdir()?;
        let workspace = self.start(folder.path(), folder.path(), None).await?;
        let process = workspace.spawn(Command::new(["bash", "-c", "true"])).await?;
        let captured = glas_workspace::capture(process, &[], Duration::from_secs(20), 1000).await?;
        workspace.destroy().await?;
        if captured.exit.is_some_and(Exit::success) {
            return Ok(());
        }
        let printed = glas_core::text::visible_line(&captured.stdout);
        Err(Error::new(Code::SANDBOX_UNAVAILABLE, format!("`bash -c true` failed: {printed}")))
    }
}

#[async_trait]
impl SandboxProvider for HostProvider {
    fn describe(&self) -> SandboxTraits {
        let include_ignored = self.config.include_ignored.clone();
        let mut traits = SandboxTraits::default();
        traits.open_network = true;
        traits.host_loopback = true;
        traits.include_ignored = include_ignored;
        traits
    }

    async fn check(&self) -> Vec<Finding> {
        vec![match self.try_command().await {
            Ok(()) => Finding::ok("host provider", "commands run, without isolation"),
            Err(error) => {
                let error = error.hint("it needs `bash` on the PATH, and /proc");
                Finding::problem("host provider", Health::Failed, error)
            }
        }]
    }

    async fn create(&self, request: SandboxRequest) -> Result<Arc<dyn Workspace>> {
        let started = self.start(&request.files, &request.scratch, request.home.as_deref()).await;
        Ok(Arc::new(started.map_err(|error| error.recode(Code::SANDBOX_UNAVAILABLE))?))
    }
}

fn toolchain_variables() -> impl Iterator<Item = (String, String)> {
    let passed_on =
        PASSED_ON.into_iter().filter_map(|name| Some((name.to_owned(), std::env::var(name).ok()?)));
    let homes = TOOL_HOMES.into_iter().filter_map(|(name, usual)| {
        let found = || Some(std::env::home_dir()?.join(usual)).filter(|folder| folder.is_dir());
        let folder = std::env::var(name).ok().or_else(|| Some(found()?.to_str()?.to_owned()))?;
        Some((name.to_owned(), folder))
    });
    passed_on.chain(homes)
}

/// A path as it can stand in a variable that lists paths.
fn variable(path: &Path) -> Result<&str> {
    path.to_str().filter(|path| !path.contains(':')).ok_or_else(|| {
        let cause = format!("the path {} has a colon or is not UTF-8", path.display());
        Error::new(Code::SANDBOX_UNAVAILABLE, cause)
            .hint("set GLAS_HOME to a folder with a plain name")
    })
}
