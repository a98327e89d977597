//! Follows the order of commands, and finds their races: two touch one byte, at least one writes it, and nothing orders them.
//!
//! `order` keeps vector clocks, so the verdict does not depend on when commands really run. `history` keeps what the
//! commands that may still be running can touch, and so finds the pairs that may race. A pair is judged once it is known
//! what both have touched, which for a launch is when it has ended.

mod clock;
mod command;
mod history;
mod order;
mod state;
#[cfg(test)]
mod tests;
mod touched;
mod wording;

pub use clock::Clock;
pub use command::{CommandMemory, MemoryId, MemoryUse, UsingCommand};
pub use order::{CommandRole, Order, QueuePosition};
pub use state::Commands;
pub use touched::Touched;
