//! `profiles new`.

use glas_catalog::{Catalog, Variant};
use glas_core::Result;
use glas_core::text::path_label;
use serde_json::json;

use crate::output;
use crate::setup::Setup;

/// Write a variant of a profile into your catalog
///
/// It prints the files that it wrote, which are yours to edit. It never overwrites one.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  \
    glas-harness profiles new harness.mine --from openrouter \\\n    \
    --model qwen3-coder --base-url http://localhost:11434/v1")]
pub(super) struct Args {
    /// The new profile's id; its version is 1.0.0
    id: String,
    /// The profile to start from
    #[arg(long, value_name = "REF")]
    from: String,
    /// Another model
    #[arg(long, value_name = "ID")]
    model: Option<String>,
    /// Another address for it; the original's key is not sent to another host
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Another sandbox profile
    #[arg(long, value_name = "ID")]
    sandbox: Option<String>,
    /// Another rein
    #[arg(long, value_name = "ID")]
    rein: Option<String>,
}

impl Args {
    pub(super) fn run(self, setup: &Setup, json: bool) -> Result<()> {
        let Self { id, from, model, base_url, sandbox, rein } = self;
        let changes = Variant { model, base_url, sandbox, rein };
        let catalog = setup.catalog()?;
        let files = catalog.derive_profile(
            &id,
            &from,
            &changes,
            &crate::folders::user_catalog(&setup.folders),
        )?;
        let files: Vec<_> = files.iter().map(|file| path_label(file)).collect();
        let credential = |catalog: &Catalog, id: &str| catalog.resolve(id).ok()?.route.credential;
        if let (Some(old), Some(route)) =
            (credential(&catalog, &catalog.full_name(&from)), files.get(1))
            && credential(&setup.catalog()?, &id).is_none()
        {
            output::warning(format_args!(
                "the new route sends no key, because `{old}` was meant for another address; \
                 {route} says how to add one"
            ));
        }
        if json {
            return output::json(&json!({ "ref": format!("{id}@1.0.0"), "files": files }));
        }
        files.iter().try_for_each(output::line)?;
        output::hint(format_args!("check it with `glas-harness doctor -p {id}`"));
        Ok(())
    }
}
