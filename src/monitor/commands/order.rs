//! Which commands follow which, by their queues, their events and what the host has waited for.
//!
//! The threads of a program order each other out of our sight. So what any of them has learnt counts for all, and a
//! command follows all that were known to have ended when it was enqueued.

use rustc_hash::FxHashMap;

use super::clock::{Clock, Moment};

/// Beyond so many chains, a command is taken to follow the one that has waited longest.
pub(super) const MOST_CHAINS: usize = 256;

/// A command's place among the others, as its call gives it. Queues and events go by their handles.
#[derive(Clone, Copy)]
pub struct QueuePosition<'a> {
    pub queue: usize,
    pub is_in_order: bool,
    pub waits_for: &'a [usize],
    /// The event that the program has got for it, if it asked for one.
    pub event: Option<usize>,
    pub role: CommandRole,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CommandRole {
    Work,
    /// Its call has returned only when it had ended.
    BlockingWork,
    /// Without a wait list, it follows all the earlier commands of its queue.
    Marker,
    /// As a marker, and all the later commands of its queue follow it.
    Barrier,
}

#[derive(Default)]
pub struct Order {
    time: u64,
    /// The commands that the host knows to have ended. The other clocks need not have these.
    pub ended: Clock,
    /// Those that had ended when a user event was last set.
    pub ended_at_user_event: Clock,
    chains: Vec<Chain>,
    queues: FxHashMap<usize, Queue>,
    events: FxHashMap<usize, Event>,
    /// The commands of the queues that the program has released.
    orphans: Clock,
    /// Whether the last command has been taken to follow another for want of a chain.
    pub lacked_chain: bool,
    /// Whether `ended` may have commands that are still under way.
    pub has_guessed: bool,
}

struct Chain {
    last: Moment,
    /// The in-order queue of its last command, whose next one will need the chain.
    owner: Option<usize>,
}

struct Queue {
    references: usize,
    is_in_order: bool,
    /// What each new command follows.
    barrier: Clock,
    all: Clock,
}

struct Event {
    references: usize,
    before: Clock,
    own: Moment,
}

impl Queue {
    fn new(is_in_order: bool, barrier: Clock) -> Self {
        Queue { references: 1, is_in_order, all: barrier.clone(), barrier }
    }
}

impl Order {
    /// Whether commands can be enqueued that nothing orders.
    pub fn may_overlap(&self) -> bool {
        let has_orphans = self.orphans.latest().iter().any(|&moment| !self.ended.has(moment));
        self.queues.len() > 1 || self.queues.values().any(|queue| !queue.is_in_order) || has_orphans
    }

    pub fn add_queue(&mut self, handle: usize, is_in_order: bool) {
        self.queues.insert(handle, Queue::new(is_in_order, Clock::default()));
    }

    pub fn retain_queue(&mut self, handle: usize) {
        if let Some(queue) = self.queues.get_mut(&handle) {
            queue.references += 1;
        }
    }

    pub fn release_queue(&mut self, handle: usize) {
        let Some(queue) = self.queues.get_mut(&handle) else { return };
        queue.references -= 1;
        if queue.references == 0 {
            self.orphans.join(&queue.all);
            self.queues.remove(&handle);
        }
    }

    pub fn retain_event(&mut self, handle: usize) {
        if let Some(event) = self.events.get_mut(&handle) {
            event.references += 1;
        }
    }

    pub fn release_event(&mut self, handle: usize) {
        let Some(event) = self.events.get_mut(&handle) else { return };
        event.references -= 1;
        if event.references == 0 {
            self.events.remove(&handle);
        }
    }

    /// The commands that a new one would follow by its queue and its wait list.
    pub fn followed_by(&mut self, position: QueuePosition<'_>) -> Clock {
        let QueuePosition { queue: handle, is_in_order, waits_for, role, .. } = position;
        // A query can give the program back a queue that it has released.
        let queue = self.queues.entry(handle).or_insert_with(|| Queue::new(is_in_order, self.orphans.clone()));
        let follows_all = matches!(role, CommandRole::Marker | CommandRole::Barrier) && waits_for.is_empty();
        let mut before = if follows_all { queue.all.clone() } else { queue.barrier.clone() };
        for event in waits_for.iter().filter_map(|handle| self.events.get(handle)) {
            before.join(&event.before);
            before.add(event.own);
        }
        before.remove(&self.ended);
        before
    }

    /// Gives the command its moment, and returns that with all that it follows.
    pub fn add(&mut self, position: QueuePosition<'_>) -> (Moment, Clock) {
        let QueuePosition { queue: handle, is_in_order, event, role, .. } = position;
        let mut before = self.followed_by(position);
        self.time += 1;
        let own = Moment { chain: self.chain_after(&mut before, handle), time: self.time };
        self.chains[own.chain] = Chain { last: own, owner: is_in_order.then_some(handle) };
        if let Some(queue) = self.queues.get_mut(&handle) {
            queue.all.join(&before);
            queue.all.add(own);
            if is_in_order || role == CommandRole::Barrier {
                queue.barrier.clone_from(&before);
                queue.barrier.add(own);
            }
        }
        if let Some(handle) = event {
            self.events.insert(handle, Event { references: 1, before: before.clone(), own });
        }
        (own, before)
    }

    /// A chain whose last command is among those `before`, or has ended.
    fn chain_after(&mut self, before: &mut Clock, queue: usize) -> usize {
        let chains = &self.chains;
        let ends = || before.latest().iter().filter(|&&moment| chains[moment.chain].last == moment);
        let own = ends().find(|moment| chains[moment.chain].owner == Some(queue));
        let is_free = |chain: usize| chains[chain].owner.is_none_or(|owner| !self.queues.contains_key(&owner));
        if let Some(moment) = own.or_else(|| ends().find(|moment| is_free(moment.chain))) {
            return moment.chain;
        }
        if let Some(idle) = chains.iter().position(|chain| self.ended.has(chain.last)) {
            return idle;
        }
        let count = chains.len();
        match chains.iter().map(|chain| chain.last).min_by_key(|last| last.time) {
            Some(oldest) if count == MOST_CHAINS => {
                self.lacked_chain |= before.add(oldest);
                self.has_guessed |= self.lacked_chain;
                oldest.chain
            }
            _ => {
                self.chains.push(Chain { last: Moment { chain: count, time: 0 }, owner: None });
                count
            }
        }
    }

    /// What has ended once the event's command has, or once it has begun. A user event says nothing new.
    pub fn ended_with(&self, event: usize, has_ended: bool) -> Clock {
        let Some(Event { before, own, .. }) = self.events.get(&event) else { return Clock::default() };
        let mut clock = before.clone();
        if has_ended {
            clock.add(*own);
        }
        clock
    }

    pub fn commands_of(&self, queue: usize) -> Clock {
        self.queues.get(&queue).map_or(&self.orphans, |queue| &queue.all).clone()
    }

    /// For a sign that commands have ended, which does not show which.
    pub fn guess_all(&mut self) -> Clock {
        self.has_guessed = true;
        let mut all = Clock::default();
        for chain in &self.chains {
            all.add(chain.last);
        }
        all
    }

    #[cfg(test)]
    pub fn entries(&self) -> usize {
        let queues = self.queues.values().flat_map(|queue| [&queue.all, &queue.barrier]);
        let clocks = queues.chain(self.events.values().map(|event| &event.before)).chain([&self.ended, &self.orphans]);
        self.chains.len() + clocks.map(|clock| 1 + clock.latest().len()).sum::<usize>()
    }
}
