//! A model that answers by the state of each conversation, whatever order requests come in.

use crate::{Reply, Request};

/// Given a request, and the tool results since the task's prompt.
pub(super) type ReplyFn = Box<dyn Fn(&Request, &[String]) -> Reply + Send>;

/// The answer to any request without tools, be it for a title or for a summary.
pub(super) const SIDE_ANSWER: &str = "The gist of it all.";

#[derive(Default)]
pub(super) struct TaskScripts {
    tasks: Vec<(String, ReplyFn)>,
}

impl TaskScripts {
    /// Returns the prompt that leads to `answer`.
    pub(super) fn add(&mut self, answer: ReplyFn) -> String {
        let prompt = format!("Do task {} of the script.", self.tasks.len() + 1);
        self.tasks.push((prompt.clone(), answer));
        prompt
    }

    pub(super) fn answer(&self, request: &Request) -> Reply {
        if request.tool_names().is_empty() {
            return Reply::text(SIDE_ANSWER);
        }
        let asked = self.tasks.iter().filter_map(|(prompt, answer)| {
            request.since(prompt).map(|(place, results)| (place, results, answer))
        });
        // Compaction may have dropped the prompt.
        let newest = || self.tasks.last().map(|(_, answer)| (0, Vec::new(), answer));
        match asked.max_by_key(|(place, ..)| *place).or_else(newest) {
            Some((_, results, answer)) => answer(request, &results),
            None => Reply::text("There is no task."),
        }
    }
}

/// Gives each reply once the calls of those before it have their results.
pub(super) fn in_order(replies: Vec<Reply>) -> impl Fn(&Request, &[String]) -> Reply + Send {
    move |_, results| {
        let mut answered = 0;
        for reply in &replies {
            if answered == results.len() {
                return reply.clone();
            }
            answered += reply.call_count();
        }
        Reply::text(format!("The script has no reply after {} results.", results.len()))
    }
}
