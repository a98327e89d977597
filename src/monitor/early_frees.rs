//! Finds the frees of SVM and USM that do not follow the commands which were given the memory.
//!
//! The verdict goes by the order of commands and by the program's waits, so it does not depend on timing.

use super::allocations::History;
use super::commands::{Clock, Moment};
use super::host_calls::HostFault;
use super::launchers::HostCall;
use super::state::Monitor;
use crate::abi::Kind;

/// A command that was given a pointer into an allocation.
#[derive(Clone)]
pub struct User {
    pub call: HostCall,
    pub moment: Moment,
}

/// A live allocation that the program is about to free, and its users that the free does not follow.
pub struct PendingFree {
    size: u64,
    history: History,
}

impl Monitor {
    pub(super) fn note_user(&self, user: &User, pointers: &[u64]) {
        let mut allocations = self.allocations();
        for &pointer in pointers {
            let inside = allocations.contents(pointer).filter(|(contents, offset)| *offset < contents.size());
            let Some((_, offset)) = inside else { continue };
            // A command follows the earlier ones of its chain, so it stands for them.
            let users = &mut allocations.history_mut(pointer - offset).users;
            users.retain(|earlier| earlier.moment.chain != user.moment.chain);
            users.push(user.clone());
        }
    }

    /// `after` has the commands that the free waits for.
    pub fn pending_free(&self, address: u64, size: u64, after: &Clock) -> PendingFree {
        let mut history = History { freed: None, ..self.allocations().history(address) };
        history.users.retain(|user| !after.has(user.moment));
        PendingFree { size, history }
    }

    /// Reports the free if the program does not know that all the users have ended.
    pub fn check_free(&self, free: &HostCall, pending: &PendingFree) {
        let has_ended = |user: &User| self.commands.order().ended.has(user.moment);
        let Some(user) = pending.history.users.iter().rfind(|user| !has_ended(user)) else { return };
        if let Some(why) = self.commands.why_order_is_unknown() {
            return self.warn(format!("{why}, so `use-after-free` cannot tell whether `{}` came too early", free.name));
        }
        let message = format!(
            "`{}` frees an allocation of {} bytes that a command of `{}` may still use",
            free.name, pending.size, user.call.name
        );
        let mut related = vec![("the command was enqueued", user.call.clone())];
        related.extend(pending.history.calls());
        let help = Some("this free does not wait for the command; wait for its event or its queue first");
        self.found_at_call(HostFault { related, help, ..HostFault::new(Kind::USE_AFTER_FREE, message, free.clone()) });
    }
}
