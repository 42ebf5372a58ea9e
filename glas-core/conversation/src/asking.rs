//! Putting a run's approvals to people, and taking their answers.

use glas_core::actor::Caller;
use glas_core::approval::{Answer, Approval, ApprovalStatus, Choice};
use glas_core::{Code, Result};
use serde::{Deserialize, Serialize};

use crate::command::{ApprovalReply, Verb};
use crate::prompt::{self, Prompt};
use crate::queue::{OutboxEntry, ShownApproval, ThreadAddress, ThreadJob, ThreadQueue};
use crate::records::AnswerRefused;
use crate::service::ChatService;
use crate::{Receipt, Transport, code};

pub(crate) const CODES: &str = "conversation/code/";

/// What a code stands for: one approval that this channel has shown.
#[derive(Serialize, Deserialize)]
pub(crate) struct CodeTarget {
    approval_id: String,
    thread: String,
    is_whole: bool,
}

impl<T: Transport> ChatService<T> {
    /// Tells the thread of its session's approvals that were settled or asked since the last call,
    /// and returns the pending ones.
    pub(crate) async fn sync_approvals(
        &self,
        queue: &ThreadQueue,
        job: &ThreadJob,
    ) -> Result<Vec<Approval>> {
        let (address, caller) = (&queue.address, self.caller(&queue.address));
        let mut pending = self.harness.approvals(&caller).await?;
        pending.retain(|approval| queue.session.as_ref() == Some(&approval.session_id));
        // The thread cannot answer what an operator's run in its session asks.
        pending.retain(|approval| caller.limits.is_none() || approval.actor == caller.actor);
        for asked in &queue.asked {
            if pending.iter().all(|approval| approval.id != asked.approval_id) {
                let settled = self.harness.approval(&caller, &asked.approval_id).await?;
                let entry = OutboxEntry { progress: true, ..job.reply(prompt::settled(&settled)) };
                self.change(address, |queue| {
                    queue.asked.retain(|other| other.code != asked.code);
                    queue.post(entry.clone());
                })
                .await?;
                self.state.remove(&format!("{CODES}{}", asked.code)).await?;
            }
        }
        for approval in &pending {
            if queue.asked.iter().all(|asked| asked.approval_id != approval.id) {
                self.ask(address, job, approval).await?;
            }
        }
        Ok(pending)
    }

    /// The thread always sees the call. The code goes only where an approver may be reading.
    async fn ask(
        &self,
        address: &ThreadAddress,
        job: &ThreadJob,
        approval: &Approval,
    ) -> Result<()> {
        let (code, approval_id) = (code::new()?, approval.id.clone());
        let Prompt { subject, is_whole, instructions, buttons } =
            Prompt::new(approval, &code, T::PREFIX);
        let answerable =
            OutboxEntry { buttons, ..job.reply(format!("{subject}\n\n{instructions}")) };
        let mut entries = Vec::new();
        if self.settings.is_approver(&address.sender) {
            entries.push(answerable);
        } else if self.settings.approvers().next().is_none() {
            let how =
                "No approver is listed here. An operator answers it with: glas-harness approve";
            entries.push(job.reply(format!("{subject}\n\n{how} {approval_id}")));
        } else {
            entries.push(match address.group {
                Some(_) => answerable.clone(),
                None => job.reply(format!("{subject}\n\nAn approver has been asked.")),
            });
            entries.extend(self.settings.approvers().map(|approver| OutboxEntry {
                approver: Some(approver.to_owned()),
                reply_to: None,
                ..answerable.clone()
            }));
        }
        let thread = address.thread.clone();
        let code_target = CodeTarget { approval_id: approval_id.clone(), thread, is_whole };
        self.state.put(&format!("{CODES}{code}"), code_target).await?;
        let asked =
            ShownApproval { approval_id, code, is_question: approval.rule == Approval::QUESTION };
        self.change(address, |queue| {
            queue.asked.push(asked.clone());
            for entry in &entries {
                queue.post(entry.clone());
            }
        })
        .await
    }

    pub(crate) async fn code_target(&self, reply: &ApprovalReply) -> Result<Option<CodeTarget>> {
        let Some(code) = &reply.code else { return Ok(None) };
        self.state.get(&format!("{CODES}{code}")).await
    }

    /// Gives a sender's answer to the gateway if it counts, and returns what to tell them.
    pub(crate) async fn answer(
        &self,
        from: &ThreadAddress,
        reply: &ApprovalReply,
    ) -> Result<(Receipt, Option<String>)> {
        let decline = |text: &str| Ok((Receipt::Accepted, Some(text.to_owned())));
        let (actor, code_target) = (self.caller(from).actor, self.code_target(reply).await?);
        if !self.settings.is_approver(&from.sender) {
            let approval_id = code_target.map(|code_target| code_target.approval_id);
            let body = AnswerRefused { sender: &from.sender, approval_id };
            self.state.record(&actor, body).await?;
            return decline("Only an approver can answer, and you are not one.");
        }
        let Some(code_target) = code_target else {
            return decline(
                "Nothing waits under that code. Give the one at the end of the request.",
            );
        };
        // A limited caller sees only their own runs. So this acts as an operator, and the code
        // confines it to one approval.
        let approver = Caller::operator(actor, T::ID);
        let approval = self.harness.approval(&approver, &code_target.approval_id).await?;
        if approval.status != ApprovalStatus::Pending {
            return decline(&format!("That is settled already. {}", prompt::settled(&approval)));
        }
        let answer = match to_answer(reply, &approval, code_target.is_whole) {
            Ok(answer) => answer,
            Err(why) => return decline(why),
        };
        match self.harness.decide(&approver, &approval.id, answer).await {
            // The asker's own thread hears of it from its worker.
            Ok(settled) => {
                let elsewhere = code_target.thread != from.thread;
                Ok((Receipt::Answered, elsewhere.then(|| prompt::settled(&settled))))
            }
            Err(error) if error.code == Code::STORE_UNAVAILABLE => Err(error),
            Err(error) => decline(&format!("That answer was not taken: {error}.")),
        }
    }
}

fn to_answer(
    reply: &ApprovalReply,
    approval: &Approval,
    is_whole: bool,
) -> Result<Answer, &'static str> {
    let (words, options) = (reply.words.as_str(), approval.options());
    // Only the bare word widens a yes, so that a comment never does.
    let is_scope = |scope: &str| {
        approval.host().is_some() && words.trim_end_matches('.').eq_ignore_ascii_case(scope)
    };
    let (choice, comment) = match (reply.verb, approval.rule == Approval::QUESTION) {
        (Verb::Deny, _) => (Choice::Deny, words),
        _ if !is_whole => {
            return Err("It was too long to show here, so here it can only be denied.");
        }
        (Verb::Answer, false) => return Err("That is not a question: approve it, or deny it."),
        (Verb::Approve, false) if is_scope(prompt::FOR_SESSION) => (Choice::ApproveForSession, ""),
        (Verb::Approve, false) if is_scope(prompt::FOR_REPO) => (Choice::ApproveForRepo, ""),
        (Verb::Approve, false) => (Choice::Approve, words),
        (_, true) if words.is_empty() => return Err("Write your answer after the code."),
        (_, true) => {
            let place = words.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
            (
                Choice::Approve,
                place.and_then(|place| options.get(place)).map_or(words, |option| option),
            )
        }
    };
    Ok(Answer { choice, comment: Some(comment.to_owned()).filter(|words| !words.is_empty()) })
}
