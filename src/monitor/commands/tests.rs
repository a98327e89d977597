//! Takes commands through the monitor as an API would, without a driver.

use std::sync::Arc;

use pretty_assertions::assert_eq;

use super::history::MOST_USES;
use super::order::MOST_CHAINS;
use super::*;
use crate::monitor::{BufferView, ByteRanges, Contents, ContextId, Monitor, Settings};
use crate::report::Format;

const FIRST: usize = 1;
const SECOND: usize = 2;
const UNORDERED: usize = 3;

/// A program with two in-order queues, an out-of-order one and a buffer.
struct Program {
    monitor: Monitor,
    buffer: Arc<Contents>,
    events: usize,
}

impl Program {
    fn new() -> Self {
        let mut settings = Settings::default();
        settings.options.checks = "command-race".parse().unwrap();
        let monitor = Monitor::in_memory(settings);
        for queue in [FIRST, SECOND, UNORDERED] {
            monitor.commands.order().add_queue(queue, queue != UNORDERED);
        }
        Program { monitor, buffer: new_buffer(), events: 0 }
    }

    /// Returns the command's event.
    fn enqueue(&mut self, queue: usize, role: CommandRole, waits_for: &[usize], uses: &[MemoryUse]) -> usize {
        self.events += 1;
        let event = Some(self.events);
        let position = QueuePosition { queue, is_in_order: queue != UNORDERED, waits_for, event, role };
        self.monitor.note_command("fill", None, position, CommandMemory { pointers: &[], uses });
        self.events
    }

    /// Writes four bytes.
    fn fill(&mut self, queue: usize, offset: usize, waits_for: &[usize]) -> usize {
        let used = MemoryUse::in_view(&BufferView::whole(self.buffer.clone()), ByteRanges::run(offset, 4), true);
        self.enqueue(queue, CommandRole::Work, waits_for, &[used])
    }

    fn release(&self, event: usize) {
        self.monitor.commands.order().release_event(event);
    }

    fn report(&self) -> String {
        self.monitor.take_report().render(Format::Text)
    }
}

fn new_buffer() -> Arc<Contents> {
    Contents::new(ContextId(1), 1 << 20, true)
}

#[test]
fn clocks_agree_with_a_search_of_the_graph() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut races = 0;
    for _ in 0..300 {
        let mut program = Program::new();
        // Each command's queue and role, and a bit for each command that it follows.
        let mut graph: Vec<(usize, CommandRole, u32)> = Vec::new();
        let mut ended = 0;
        let writers = [random.usize(..8), random.usize(8..16)];
        for own in 0..16 {
            let queue = random.usize(FIRST..=UNORDERED);
            let roles = [CommandRole::Work, CommandRole::Work, CommandRole::Marker, CommandRole::Barrier];
            let role = if writers.contains(&own) { CommandRole::Work } else { roles[random.usize(..4)] };
            let waits_for: Vec<_> = (1..=own).filter(|_| random.usize(..12) == 0).collect();
            let mut follows = ended;
            for (other, &(other_queue, other_role, before)) in graph.iter().enumerate() {
                let is_in_line = queue != UNORDERED
                    || other_role == CommandRole::Barrier
                    || (role != CommandRole::Work && waits_for.is_empty());
                if (other_queue == queue && is_in_line) || waits_for.contains(&(other + 1)) {
                    follows |= before | 1 << other;
                }
            }
            graph.push((queue, role, follows));
            let event = match writers.contains(&own) {
                true => program.fill(queue, 0, &waits_for),
                false => program.enqueue(queue, role, &waits_for, &[]),
            };
            if random.usize(..12) == 0 {
                program.monitor.note_ended(|order| order.ended_with(event, true));
                ended |= follows | 1 << own;
            }
        }
        let is_race = graph[writers[1]].2 & 1 << writers[0] == 0;
        assert_eq!(program.monitor.take_report().has_findings(), is_race);
        races += usize::from(is_race);
    }
    assert!((50..250).contains(&races), "{races}");
}

#[test]
fn a_user_event_orders_what_it_holds_back_after_all_that_was_waited_for() {
    for waits in [true, false] {
        let mut program = Program::new();
        program.monitor.user_events.created();
        program.fill(FIRST, 0, &[]);
        let later = program.fill(SECOND, 0, &[]);
        if waits {
            program.monitor.note_ended(|order| order.ended_with(later, true));
        }
        program.monitor.note_user_event(false);
        program.monitor.user_events.set(false, || true);
        program.monitor.judge_commands();
        assert_eq!(program.monitor.take_report().has_findings(), !waits);
    }
}

#[test]
fn what_is_forgotten_is_warned_of_and_never_accused() {
    let mut program = Program::new();
    for number in 0..2 * MOST_USES {
        program.fill(FIRST, 8 * number, &[]);
    }
    program.fill(SECOND, 4, &[]);
    let report = program.report();
    assert!(report.contains("too many commands have used the memory") && report.contains("0 findings"), "{report}");
}

#[test]
fn the_bookkeeping_stays_flat_over_a_million_commands() {
    const COMMANDS: usize = 1_000_000;
    let mut program = Program::new();
    let mut last = program.fill(FIRST, 0, &[]);
    let mut most = 0;
    // The host never waits. It goes round its queues, each command after the last, and now and then takes a new buffer.
    for number in 0..COMMANDS {
        if number % 1000 == 0 {
            program.buffer = new_buffer();
            most = most.max(program.monitor.commands.entries());
        }
        let event = program.fill(FIRST + number % 3, 0, &[last]);
        program.release(last);
        last = event;
    }
    assert!(most < 100 * 3 * MOST_USES, "{most}");
    program.monitor.note_ended(|order| order.ended_with(last, true));
    assert!(program.monitor.commands.entries() < 50);
    assert!(!program.report().contains("command-race"));
}

#[test]
fn so_it_does_if_nothing_orders_them() {
    let mut program = Program::new();
    let mut counts = Vec::new();
    for number in 0..20 * MOST_CHAINS {
        program.buffer = new_buffer();
        let event = program.fill(UNORDERED, 0, &[]);
        program.release(event);
        if number % MOST_CHAINS == 0 {
            counts.push(program.monitor.commands.entries());
        }
    }
    assert!(counts.iter().all(|&count| count < 3 * MOST_CHAINS), "{counts:?}");
    assert!(program.report().contains("may have missed races"));
}
