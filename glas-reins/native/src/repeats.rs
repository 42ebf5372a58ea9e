//! Notices a model that makes the same failing call again and again.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash as _, Hasher as _};

use glas_core::model::Message;
use glas_core::tool::{ToolCall, ToolResult};
use glas_core::{Code, Error, Result, text};

const WARN_AT: usize = 3;
const END_AT: usize = 5;

#[derive(Default)]
pub(crate) struct RepeatedFailures {
    /// In how many replies each call has failed since something new succeeded.
    failures: HashMap<u64, usize>,
    /// The calls that succeeded in the last reply.
    succeeded: HashSet<u64>,
}

impl RepeatedFailures {
    /// Takes one reply's calls, and gives a warning for the model, or the error that ends the run.
    pub(crate) fn watch(
        &mut self,
        calls: &[ToolCall],
        results: &[ToolResult],
    ) -> Result<Option<Message>> {
        let (failed, succeeded): (Vec<_>, Vec<_>) =
            calls.iter().zip(results).partition(|(_, result)| result.is_error);
        let succeeded: HashSet<_> = succeeded.iter().map(|(call, _)| identity(call)).collect();
        if !succeeded.is_subset(&self.succeeded) {
            self.failures.clear();
        }
        self.succeeded = succeeded;

        let (mut counted, mut warning) = (HashSet::new(), None);
        for (call, result) in failed.into_iter().filter(|(call, _)| counted.insert(identity(call)))
        {
            let count = self.failures.entry(identity(call)).or_default();
            *count += 1;
            if *count >= END_AT {
                let cause = format!(
                    "the model made the same failing call of `{}` {count} times: {}",
                    text::preview(&call.name, 64),
                    text::preview(&result.text, 200)
                );
                return Err(Error::new(Code::AGENT_STUCK, cause)
                    .hint("remove what makes the call fail, or tell the agent another way"));
            }
            if *count >= WARN_AT {
                warning = Some(Message::user(format!(
                    "The same call of {} has now failed {count} times. Do not repeat it, or the run will be ended. Do something different, or stop and say what blocks you.",
                    text::preview(&call.name, 64)
                )));
            }
        }
        Ok(warning)
    }
}

fn identity(call: &ToolCall) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&call.name, &call.arguments).hash(&mut hasher);
    hasher.finish()
}
