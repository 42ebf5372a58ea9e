//! `--publish`: ports of the sandbox that the user can open.

use glas_core::Result;
use glas_core::series::{PublishedPort, RunSeries, SeriesOptions};
use glas_core::setup::PersonalFolders;

use crate::commands::CommandContext;
use crate::output;
use crate::view::{BOLD, paint};

#[derive(clap::Args)]
pub(in crate::commands) struct PublishFlags {
    /// Let this machine reach a port of the sandbox, at 127.0.0.1; repeatable
    #[arg(long, value_name = "[HOSTPORT:]PORT")]
    publish: Vec<PublishedPort>,
}

impl PublishFlags {
    /// Takes the ports, and prints their addresses.
    pub(in crate::commands) async fn open(
        self,
        context: &CommandContext,
        keeps_background: bool,
    ) -> Result<Box<dyn RunSeries>> {
        let mut options = SeriesOptions::default();
        (options.publish, options.keeps_background) = (self.publish, keeps_background);
        options.personal = PersonalFolders::from_environment();
        let series = context.harness.series(&context.user, options).await?;
        for published in series.ports() {
            let address = paint(BOLD, format!("http://{}", published.host_address()));
            output::progress(&format!("The sandbox's port {} is at {address}\n", published.port));
        }
        Ok(series)
    }
}
