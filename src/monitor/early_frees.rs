//! Finds the frees of SVM and USM that do not follow the commands which were given the memory.
//!
//! The verdict goes by the order of commands and by the program's waits. Only where the layer has had to guess at those
//! does it depend on whether a command is really still under way.

use super::allocations::History;
use super::commands::{Clock, UsingCommand};
use super::host_calls::HostFault;
use super::launchers::HostCall;
use super::state::Monitor;
use crate::abi::Kind;

/// A live allocation that the program frees, with the commands that may still use it then.
pub struct FreedAllocation {
    size: u64,
    history: History,
}

impl FreedAllocation {
    fn latest_command_outside(&self, ended: &Clock) -> Option<&UsingCommand> {
        self.history.commands.iter().rfind(|command| !ended.has(command.moment))
    }
}

impl Monitor {
    pub(super) fn note_using_command(&self, new: &UsingCommand, pointers: &[u64]) {
        let mut allocations = self.allocations();
        for &pointer in pointers {
            let inside = allocations.contents(pointer).filter(|(contents, offset)| *offset < contents.size());
            let Some((_, offset)) = inside else { continue };
            // A command follows the earlier ones of its chain, so it stands for them.
            let commands = &mut allocations.history_mut(pointer - offset).commands;
            commands.retain(|known| known.moment.chain != new.moment.chain || known.moment.time > new.moment.time);
            commands.push(new.clone());
        }
    }

    /// Checks a free that happens at once. `is_in_use` asks the driver whether a command with the memory is under way.
    pub fn check_free(&self, free: &HostCall, address: u64, size: u64, is_in_use: impl FnOnce() -> bool) {
        let freed = self.freed_allocation(address, size);
        let (unawaited, has_guessed) = {
            let order = self.commands.order();
            (freed.latest_command_outside(&order.ended), order.has_guessed)
        };
        let Some(command) = unawaited.or(freed.history.commands.last()) else { return };
        let is_decided =
            if unawaited.is_some() { self.commands.why_waits_are_unseen().is_none() } else { !has_guessed };
        if !is_decided && is_in_use() {
            self.report_early_free(free, &freed, command);
        } else if unawaited.is_some() {
            self.suspect_early_free(free, &freed, command);
        }
    }

    /// Call this when a free is enqueued. `after` has the commands that it waits for.
    pub fn plan_enqueued_free(&self, address: u64, size: u64, after: &Clock) -> FreedAllocation {
        let mut freed = self.freed_allocation(address, size);
        let order = self.commands.order();
        freed.history.commands.retain(|command| !after.has(command.moment) && !order.ended.has(command.moment));
        freed
    }

    /// Call this once no user event can hold the free back any more. It follows what had ended when the last was set.
    pub fn check_enqueued_free(&self, free: &HostCall, freed: &FreedAllocation) {
        let unawaited = freed.latest_command_outside(&self.commands.order().ended_at_user_event);
        if let Some(command) = unawaited {
            self.suspect_early_free(free, freed, command);
        }
    }

    fn freed_allocation(&self, address: u64, size: u64) -> FreedAllocation {
        FreedAllocation { size, history: History { freed: None, ..self.allocations().history(address) } }
    }

    /// The layer has seen no wait for the command, which is a finding if it sees all waits.
    fn suspect_early_free(&self, free: &HostCall, freed: &FreedAllocation, command: &UsingCommand) {
        match self.commands.why_waits_are_unseen() {
            Some(why) => {
                self.warn(format!("{why}, so `use-after-free` cannot tell whether `{}` came too early", free.name))
            }
            None => self.report_early_free(free, freed, command),
        }
    }

    fn report_early_free(&self, free: &HostCall, freed: &FreedAllocation, command: &UsingCommand) {
        let message = format!(
            "`{}` frees an allocation of {} bytes that a command of `{}` may still use",
            free.name, freed.size, command.call.name
        );
        let mut related = vec![("the command was enqueued", command.call.clone())];
        related.extend(freed.history.calls());
        let help = Some("this free does not wait for the command; wait for its event or its queue first");
        self.found_at_call(HostFault { related, help, ..HostFault::new(Kind::USE_AFTER_FREE, message, free.clone()) });
    }
}
