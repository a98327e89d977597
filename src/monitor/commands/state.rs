//! What an API tells of its commands and waits, and the pairs of uses that wait for their verdict.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use super::clock::Clock;
use super::command::{Command, CommandMemory, MemoryUse, UsingCommand};
use super::history::{History, PastUse, Placed};
use super::order::{CommandRole, MOST_CHAINS, Order, QueuePosition};
use super::wording::Pair;
use crate::monitor::{HostCall, Monitor};
use crate::system::locked;

pub(super) const MOST_PAIRS: usize = 1 << 14;

pub struct Commands {
    are_followed: AtomicBool,
    wants_races: bool,
    /// Whether the program may have commands that the layer does not see.
    has_unseen: AtomicBool,
    /// Whether kernels may have host USM, shared USM or the host's own memory, where the host sees their atomics.
    has_shared_memory: AtomicBool,
    /// Why the program may learn out of the layer's sight that a command has ended.
    unseen_waits: OnceLock<String>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    order: Order,
    history: History,
    pairs: Vec<Pair>,
}

/// The clocks of a program's queues and events, which stay locked for as long as this lives.
pub struct LockedOrder<'a>(MutexGuard<'a, State>);

impl std::ops::Deref for LockedOrder<'_> {
    type Target = Order;

    fn deref(&self) -> &Order {
        &self.0.order
    }
}

impl std::ops::DerefMut for LockedOrder<'_> {
    fn deref_mut(&mut self) -> &mut Order {
        &mut self.0.order
    }
}

impl Commands {
    pub(in crate::monitor) fn new(wants_races: bool) -> Self {
        Commands {
            are_followed: wants_races.into(),
            wants_races,
            has_unseen: false.into(),
            has_shared_memory: false.into(),
            unseen_waits: OnceLock::new(),
            state: Mutex::default(),
        }
    }

    /// Whether their order is kept. Without `command-race`, that starts with the first memory that could be freed early.
    pub fn are_followed(&self) -> bool {
        self.are_followed.load(Ordering::Relaxed)
    }

    pub fn follow(&self) {
        self.are_followed.store(true, Ordering::Relaxed);
    }

    /// Whether `command-race` needs to know what they touch.
    pub fn may_race(&self) -> bool {
        self.wants_races && !self.has_unseen.load(Ordering::Relaxed)
    }

    pub fn note_unseen_waits(&self, why: &str) {
        self.unseen_waits.get_or_init(|| why.to_owned());
    }

    pub fn note_shared_memory(&self) {
        self.has_shared_memory.store(true, Ordering::Relaxed);
    }

    /// Call this for each launch. An atomic of the kernel's may tell the host that earlier commands have ended.
    pub(in crate::monitor) fn note_launch(&self, has_atomics: impl FnOnce() -> bool) {
        let could_signal = self.are_followed() && self.has_shared_memory.load(Ordering::Relaxed);
        if could_signal && self.why_waits_are_unseen().is_none() && has_atomics() {
            self.note_unseen_waits("the program may wait for a kernel's atomics in shared memory");
        }
    }

    pub(in crate::monitor) fn why_waits_are_unseen(&self) -> Option<&String> {
        self.unseen_waits.get()
    }

    pub fn order(&self) -> LockedOrder<'_> {
        LockedOrder(locked(&self.state))
    }

    #[cfg(test)]
    pub(super) fn entries(&self) -> usize {
        let state = locked(&self.state);
        state.order.entries() + state.history.entries() + state.pairs.len()
    }
}

impl State {
    fn learn(&mut self, ended: &Clock) {
        if self.order.ended.join(ended) {
            self.history.forget(&self.order.ended);
        }
    }

    /// Pairs the uses of a new command with those that it does not follow. Says whether there was room for all.
    fn add_uses(&mut self, by: Placed, before: &Clock, uses: &[MemoryUse]) -> bool {
        let by = Arc::new(by);
        let uses = uses.iter().filter(|used| !used.bytes.is_empty());
        let mut has_room = true;
        for used in uses.clone() {
            for earlier in self.history.rivals(used, |past| before.has(past)) {
                has_room &= self.pairs.len() < MOST_PAIRS;
                if has_room {
                    self.pairs.push(Pair { earlier, later: PastUse { by: by.clone(), used: used.clone() } });
                }
            }
        }
        for used in uses {
            self.history.add(PastUse { by: by.clone(), used: used.clone() });
        }
        has_room
    }
}

impl Monitor {
    /// Call this when the driver has accepted a command. `kernel` is that of a launch.
    pub fn note_command(
        &self,
        name: &'static str,
        kernel: Option<String>,
        position: QueuePosition<'_>,
        memory: CommandMemory<'_>,
    ) {
        // Only a command with memory can be in a finding, so no other needs its stack.
        let has_memory = !memory.pointers.is_empty() || !memory.uses.is_empty();
        let call = if has_memory { self.host_call(name) } else { HostCall { name, stack: None } };
        let is_blocking = position.role == CommandRole::BlockingWork;

        let mut state = locked(&self.commands.state);
        let (moment, mut before) = state.order.add(position);
        let earlier_pairs = state.pairs.len();
        let mut is_crowded = std::mem::take(&mut state.order.lacked_chain);
        if !memory.uses.is_empty() {
            let command = Command { call: call.clone(), kernel };
            let may_be_held_back = self.user_events.may_hold_back();
            let by = Placed { command, moment, queue: position.queue, may_be_held_back };
            is_crowded |= !state.add_uses(by, &before, memory.uses);
        }
        let has_new_pairs = state.pairs.len() > earlier_pairs;
        if is_blocking {
            before.add(moment);
            state.learn(&before);
        }
        drop(state);

        if !memory.pointers.is_empty() {
            self.note_using_command(&UsingCommand { call, moment }, memory.pointers);
        }
        if is_crowded && self.commands.may_race() {
            self.warn(format!(
                "`command-race` may have missed races: it follows {MOST_CHAINS} commands that run side by side, and \
                 {MOST_PAIRS} pairs that may collide"
            ));
        }
        if has_new_pairs || is_blocking {
            self.judge_commands();
        }
    }

    /// Call this before the program learns that some commands have ended. `which` picks them.
    pub fn note_ended(&self, which: impl FnOnce(&mut Order) -> Clock) {
        if self.commands.are_followed() {
            let mut state = locked(&self.commands.state);
            let ended = which(&mut state.order);
            state.learn(&ended);
            drop(state);
            self.judge_commands();
        }
    }

    /// Call this before a user event is set. A command that it holds back then follows all that have ended.
    pub fn note_user_event(&self, cancels: bool) {
        let mut state = locked(&self.commands.state);
        if cancels {
            // The commands that it holds back will never run, and the program need not wait for them.
            let all = state.order.guess_all();
            state.learn(&all);
        }
        let State { order, pairs, .. } = &mut *state;
        order.ended_at_user_event.clone_from(&order.ended);
        let follows = |one: &PastUse, other: &PastUse| one.by.may_be_held_back && order.ended.has(other.by.moment);
        pairs.retain(|Pair { earlier, later }| !follows(earlier, later) && !follows(later, earlier));
    }

    /// Call this when the program may order its commands out of the layer's sight.
    pub fn note_unseen_commands(&self, why: &str) {
        self.commands.note_unseen_waits(why);
        if !self.commands.has_unseen.swap(true, Ordering::Relaxed) && self.commands.wants_races {
            self.warn(format!("{why}, so `command-race` checked no further commands"));
        }
    }

    /// Reports on the pairs of which all is known.
    pub fn judge_commands(&self) {
        let mut state = locked(&self.commands.state);
        let State { order, pairs, .. } = &mut *state;
        let has_unset_events = self.user_events.may_hold_back();
        let is_ready = |pair: &mut Pair| {
            let is_settled = |side: &PastUse| {
                let may_wait = has_unset_events && side.by.may_be_held_back && !order.ended.has(side.by.moment);
                side.used.touched.get().is_some() && !may_wait
            };
            is_settled(&pair.earlier) && is_settled(&pair.later)
        };
        let ready: Vec<_> = pairs.extract_if(.., is_ready).collect();
        drop(state);
        if !ready.is_empty() {
            self.found(ready.iter().filter_map(|pair| pair.judge(self)).collect());
        }
    }
}
