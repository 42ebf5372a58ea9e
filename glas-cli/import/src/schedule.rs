//! Scheduled jobs, which both programs keep in `cron/jobs.json`. Glas leaves them to cron.

use std::path::Path;

use glas_core::{Result, text};
use serde_json::Value;

use crate::agent::Schedule;
use crate::json5;
use crate::source::ForeignSetup;

/// Cron's fields for an interval, and whether it is kept exactly. Otherwise it is the next longer.
fn every(minutes: u64) -> (String, bool) {
    let fits =
        |whole: u64, least: u64| (least.max(1)..whole).find(|step| whole.is_multiple_of(*step));
    match (fits(60, minutes), fits(24, minutes.div_ceil(60))) {
        (Some(step), _) => (format!("*/{step} * * * *"), step == minutes),
        (None, Some(step)) => (format!("0 */{step} * * *"), step * 60 == minutes),
        _ if minutes <= 24 * 60 => ("0 0 * * *".into(), minutes == 24 * 60),
        _ if minutes <= 7 * 24 * 60 => ("0 0 * * 0".into(), minutes == 7 * 24 * 60),
        _ => ("0 0 1 * *".into(), false),
    }
}

impl Schedule {
    pub(crate) fn repeating(name: String, agent: String, minutes: u64, prompt: String) -> Self {
        let (when, is_exact) = every(minutes);
        let remark = format!("It ran every {minutes} minutes, which cron cannot say.");
        Self { name, agent, when, prompt, remarks: Vec::from_iter((!is_exact).then_some(remark)) }
    }
}

fn schedule(job: &Value, name: String, agent: Option<String>) -> Result<Schedule, &'static str> {
    let text = |places: &[&str]| places.iter().find_map(|place| job.pointer(place)?.as_str());
    let number = |place| job.pointer(place).and_then(Value::as_u64);
    if job["enabled"] == false || job["state"] == "paused" {
        return Err("the job is turned off");
    }
    let agent = agent.ok_or("its agent is not in the settings")?;
    let prompt = text(&["/payload/message", "/payload/text", "/prompt"]);
    let prompt = prompt
        .filter(|prompt| !prompt.trim().is_empty())
        .ok_or("the job has no prompt")?
        .to_owned();
    let minutes =
        number("/schedule/minutes").or(number("/schedule/everyMs").map(|ms| ms.div_ceil(60_000)));
    let mut schedule = match (text(&["/schedule/expr"]), minutes) {
        (Some(fields), _) => {
            let fields: Vec<_> = fields.split_whitespace().collect();
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "*/,-".contains(c);
            if fields.len() != 5 || !fields.concat().chars().all(is_plain) {
                return Err("its schedule is not in cron's five fields");
            }
            Schedule { name, agent, when: fields.join(" "), prompt, remarks: Vec::new() }
        }
        (None, Some(minutes)) => Schedule::repeating(name, agent, minutes, prompt),
        (None, None) => return Err("the job does not repeat"),
    };
    if let Some(zone) = text(&["/schedule/tz"]) {
        schedule.remarks.push(format!("Its times are in {}.", text::visible_line(zone)));
    }
    let has_tools = ["/enabled_toolsets", "/payload/toolsAllow"].map(|place| job.pointer(place));
    if has_tools.iter().flatten().any(|tools| !tools.is_null()) {
        schedule
            .remarks
            .push("It had fewer tools than this profile: give it a narrower one first.".into());
    }
    Ok(schedule)
}

/// `agent` gives the name of the agent for a job's `agentId`.
pub(crate) fn read(
    source: &ForeignSetup,
    file: &Path,
    agent: impl Fn(Option<&str>) -> Option<String>,
) -> Result<Vec<Schedule>> {
    let store = if file.is_file() { json5::read(file)? } else { Value::Null };
    let jobs = store.get("jobs").unwrap_or(&store).as_array().into_iter().flatten();
    let carried = jobs.zip(1..).filter_map(|(job, number)| {
        let name = job["name"]
            .as_str()
            .map_or(format!("job {number}"), |name| source.without_secrets(name));
        let found = schedule(job, name.clone(), agent(job["agentId"].as_str()));
        found.map_err(|reason| source.leave(format!("schedule {number}, {name}"), reason)).ok()
    });
    Ok(carried.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_is_kept_or_lengthened() {
        for (minutes, fields, is_exact) in [
            (0, "*/1 * * * *", false),
            (30, "*/30 * * * *", true),
            (45, "0 */1 * * *", false),
            (300, "0 */6 * * *", false),
            (1440, "0 0 * * *", true),
            (10080, "0 0 * * 0", true),
        ] {
            assert_eq!(every(minutes), (fields.into(), is_exact), "{minutes}");
        }
    }
}
