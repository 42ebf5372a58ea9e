//! The flags with which `runs` and `usage` choose runs.

use glas_core::Result;
use glas_core::actor::Actor;
use glas_core::period::{Period, TimeZone};

#[derive(clap::Args)]
pub(super) struct FilterFlags {
    /// Only runs that started then or later: an age such as 7d or 12h, a date, `today` or a time
    #[arg(long, value_name = "WHEN", allow_hyphen_values = true)]
    since: Option<String>,
    /// Only runs that started before then, or on that date
    #[arg(long, value_name = "WHEN", allow_hyphen_values = true)]
    until: Option<String>,
    /// Only runs on the checkout around this folder, or on this git URL
    #[arg(long, value_name = "DIR|URL")]
    pub repo: Option<String>,
    /// Only runs on behalf of this actor
    #[arg(long, value_name = "TYPE:ID")]
    pub actor: Option<Actor>,
    /// Only runs on this profile, in any version
    #[arg(long, short = 'p', value_name = "ID", value_parser = profile_id)]
    pub harness_profile: Option<String>,
    /// Only runs with this assignment, role, duty, goal or resource envelope
    #[arg(long = "ref", value_name = "REF")]
    pub reference: Option<String>,
}

impl FilterFlags {
    pub(super) fn period(&self) -> Result<Period> {
        Period::parse(self.since.as_deref(), self.until.as_deref(), &local_zone())
    }
}

/// It is UTC on a machine that names none, as for other programs.
pub(super) fn local_zone() -> TimeZone {
    TimeZone::try_system().unwrap_or(TimeZone::UTC)
}

fn profile_id(text: &str) -> Result<String, String> {
    match text.split_once('@') {
        Some((id, _)) => Err(format!(
            "this filter takes every version of a profile, so give its id alone: -p {}",
            glas_core::text::visible_line(id)
        )),
        None => Ok(text.into()),
    }
}
