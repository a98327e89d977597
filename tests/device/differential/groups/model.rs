//! The language of the generated kernels: how each part prints as OpenCL C, and what it does to a group.
//!
//! A group runs one statement at a time. Each leaves local memory free for the next, so no result depends on a schedule.

use std::fmt::{self, Display, Formatter};

pub const GROUP_SIZE: usize = 8;
pub const GROUPS: usize = 4;
pub const OUTPUTS: usize = 2;
pub const TOTALS: usize = 4;

pub fn input(index: u32) -> u32 {
    (index + 1).wrapping_mul(2_654_435_761).rotate_left(index)
}

/// The same for all items of a group.
#[derive(Clone, Copy)]
pub enum Uniform {
    Two,
    Steering,
    Group,
    Shared,
    /// That of the innermost loop with barriers.
    Counter(usize),
}

pub enum Value {
    Number(u32),
    Uniform(Uniform),
    LocalId,
    X,
    Input(Box<Value>),
    Member(Box<Value>),
    /// Through a float, and back.
    Rounded(Box<Value>),
    Sum(Box<Value>, Box<Value>),
    SignedProduct(Box<Value>, Box<Value>),
    Quotient(Box<Value>, Box<Value>),
}

/// What an item does by itself.
pub enum Own {
    Mix(Value),
    SetMember(Value, Value),
    SetFloat(Value),
    /// Passes the struct by value and by pointer.
    Call(Value),
    AddToTotal(Value, Value),
    If(Value, Vec<Own>, Vec<Own>),
    /// With as many iterations as the value's lowest two bits say.
    Repeat(Value, Vec<Own>),
}

#[derive(Clone, Copy)]
pub enum LoopForm {
    TestFirst,
    TestLast,
    /// One item leaves from the end of the last iteration, and the others from the next test.
    PartedExit,
}

/// What a group does together.
pub enum Step {
    Own(Own),
    Barrier,
    /// Each item reads what the one at its id xor this number wrote.
    Exchange(Value, u32),
    Broadcast(Value, usize),
    Scatter(Value, Value),
    /// A helper with a barrier loop, which an odd value skips.
    Reduce(Value, Uniform),
    Fetch(Uniform),
    CountLanes,
    If(Uniform, Vec<Step>, Vec<Step>),
    Loop(LoopForm, usize, Uniform, Vec<Step>),
    BreakIf(Uniform),
    ContinueIf(Uniform),
    ReturnIf(Uniform),
}

impl Display for Uniform {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Two => write!(out, "2u"),
            Self::Steering => write!(out, "n"),
            Self::Group => write!(out, "g"),
            Self::Shared => write!(out, "shared"),
            Self::Counter(depth) => write!(out, "c{depth}"),
        }
    }
}

impl Display for Value {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(out, "{number}u"),
            Self::Uniform(uniform) => write!(out, "{uniform}"),
            Self::LocalId => write!(out, "l"),
            Self::X => write!(out, "x"),
            Self::Input(index) => write!(out, "in[{index} & 63]"),
            Self::Member(index) => write!(out, "s.parts[{index} % 3]"),
            Self::Rounded(value) => write!(out, "(uint)(({value} & 255) * 0.75f + s.level)"),
            Self::Sum(left, right) => write!(out, "({left} + {right})"),
            Self::SignedProduct(left, right) => {
                write!(out, "(uint)((int)({left} >> 17) * ((int)({right} >> 18) - 99))")
            }
            Self::Quotient(left, right) => write!(out, "({left} / ({right} | 1))"),
        }
    }
}

pub fn block(statements: &[impl Display]) -> String {
    format!("{{\n{}}}", statements.iter().map(|statement| format!("{statement}\n")).collect::<String>())
}

impl Display for Own {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mix(value) => write!(out, "x = x * 5 + {value};"),
            Self::SetMember(index, value) => write!(out, "s.parts[{index} % 3] = {value};"),
            Self::SetFloat(value) => write!(out, "s.level = floor(s.level * 0.5f) + ({value} & 31) * 0.25f;"),
            Self::Call(value) => write!(out, "x ^= rotate_parts(s, &s, {value});"),
            Self::AddToTotal(index, value) => write!(out, "atomic_add(&totals[{index} & 3], {value});"),
            Self::If(test, then, otherwise) => write!(out, "if ({test} & 1) {} else {}", block(then), block(otherwise)),
            Self::Repeat(count, body) => write!(out, "for (uint j = {count} & 3; j; j--) {}", block(body)),
        }
    }
}

impl Display for Step {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Own(own) => write!(out, "{own}"),
            Self::Barrier => write!(out, "WAIT;"),
            Self::Exchange(value, peer) => write!(out, "tile[l] = {value}; WAIT; x += tile[l ^ {peer}]; WAIT;"),
            Self::Broadcast(value, from) => {
                write!(out, "if (l == {from}) tile[0] = {value}; WAIT; shared = tile[0]; WAIT;")
            }
            Self::Scatter(to, value) => {
                write!(out, "tile[l] = 0; WAIT; atomic_add(&tile[{to} & 7], {value}); WAIT; x ^= tile[l]; WAIT;")
            }
            Self::Reduce(value, skip) => write!(out, "shared = reduce(given, {value}, {skip});"),
            Self::Fetch(start) => write!(
                out,
                "{{ event_t e = async_work_group_copy(given, in + ({start} & 31), 8, 0); wait_group_events(1, &e); \
                 x += given[7 - l]; WAIT; }}"
            ),
            Self::CountLanes => write!(out, "x += sub_group_reduce_add(2u) / get_sub_group_size();"),
            Self::If(test, then, otherwise) => write!(out, "if ({test} & 1) {} else {}", block(then), block(otherwise)),
            Self::Loop(form, depth, bound, body) => {
                let counter = Uniform::Counter(*depth);
                let body = block(body);
                write!(out, "{{ uint {counter} = 0, end = {bound} & 3; ")?;
                match form {
                    LoopForm::TestFirst => write!(out, "for (; {counter} < end; {counter}++) {body} }}"),
                    LoopForm::TestLast => write!(out, "do {body} while (++{counter} < end); }}"),
                    LoopForm::PartedExit => write!(
                        out,
                        "for (; {counter} < end; {counter}++) {{ {body} if (l == 0 && {counter} + 1 == end) break; }} }}"
                    ),
                }
            }
            Self::BreakIf(test) => write!(out, "if ({test} & 1) break;"),
            Self::ContinueIf(test) => write!(out, "if ({test} & 1) continue;"),
            Self::ReturnIf(test) => write!(out, "if (({test} & 3) == 3) {{ *result = x; return; }}"),
        }
    }
}

#[derive(Clone, Copy)]
struct Item {
    x: u32,
    parts: [u32; 3],
    level: f32,
}

struct Group<'a> {
    number: u32,
    steering: u32,
    shared: u32,
    counters: [u32; 8],
    items: [Item; GROUP_SIZE],
    totals: &'a mut [u32; TOTALS],
}

/// How a block was left early.
#[derive(PartialEq)]
enum Jump {
    Break,
    Continue,
    Return,
}

/// The results, and the totals.
pub fn evaluate(body: &[Step], steering: u32) -> (Vec<u32>, [u32; TOTALS]) {
    let mut results = Vec::new();
    let mut totals = [0; TOTALS];
    for number in 0..GROUPS as u32 {
        let item = |l: usize| Item { x: input(number * GROUP_SIZE as u32 + l as u32), parts: [1, 2, 3], level: 4.0 };
        let items = std::array::from_fn(item);
        let mut group = Group { number, steering, shared: 1, counters: [0; 8], items, totals: &mut totals };
        let has_returned = group.run(body).is_err();
        for item in group.items {
            let rest = item.parts.into_iter().fold(group.shared ^ item.level as u32, u32::wrapping_add);
            results.extend([item.x, if has_returned { 0 } else { rest }]);
        }
    }
    (results, totals)
}

impl Group<'_> {
    fn uniform(&self, uniform: Uniform) -> u32 {
        match uniform {
            Uniform::Two => 2,
            Uniform::Steering => self.steering,
            Uniform::Group => self.number,
            Uniform::Shared => self.shared,
            Uniform::Counter(depth) => self.counters[depth],
        }
    }

    fn value(&self, l: usize, value: &Value) -> u32 {
        let item = self.items[l];
        let of = |inner| self.value(l, inner);
        match value {
            Value::Number(number) => *number,
            Value::Uniform(uniform) => self.uniform(*uniform),
            Value::LocalId => l as u32,
            Value::X => item.x,
            Value::Input(index) => input(of(index) & 63),
            Value::Member(index) => item.parts[of(index) as usize % 3],
            Value::Rounded(value) => ((of(value) & 255) as f32 * 0.75 + item.level) as u32,
            Value::Sum(left, right) => of(left).wrapping_add(of(right)),
            Value::SignedProduct(left, right) => ((of(left) >> 17) as i32 * ((of(right) >> 18) as i32 - 99)) as u32,
            Value::Quotient(left, right) => of(left) / (of(right) | 1),
        }
    }

    fn of_all(&self, value: &Value) -> [u32; GROUP_SIZE] {
        std::array::from_fn(|l| self.value(l, value))
    }

    fn add_to_each(&mut self, addend: impl Fn(usize) -> u32) {
        for l in 0..GROUP_SIZE {
            self.items[l].x = self.items[l].x.wrapping_add(addend(l));
        }
    }

    fn run_own(&mut self, l: usize, own: &Own) {
        let item = self.items[l];
        match own {
            Own::Mix(value) => self.items[l].x = item.x.wrapping_mul(5).wrapping_add(self.value(l, value)),
            Own::SetMember(index, value) => {
                self.items[l].parts[self.value(l, index) as usize % 3] = self.value(l, value)
            }
            Own::SetFloat(value) => {
                self.items[l].level = (item.level * 0.5).floor() + (self.value(l, value) & 31) as f32 * 0.25;
            }
            Own::Call(value) => {
                self.items[l].parts = [item.parts[1], item.parts[2], self.value(l, value)];
                self.items[l].x ^= item.parts[0];
            }
            Own::AddToTotal(index, value) => {
                let index = self.value(l, index) as usize & 3;
                let value = self.value(l, value);
                self.totals[index] = self.totals[index].wrapping_add(value);
            }
            Own::If(test, then, otherwise) => {
                let taken = if self.value(l, test) & 1 == 1 { then } else { otherwise };
                for own in taken {
                    self.run_own(l, own);
                }
            }
            Own::Repeat(count, body) => {
                for _ in 0..self.value(l, count) & 3 {
                    for own in body {
                        self.run_own(l, own);
                    }
                }
            }
        }
    }

    fn run(&mut self, steps: &[Step]) -> Result<(), Jump> {
        steps.iter().try_for_each(|step| self.run_step(step))
    }

    fn run_step(&mut self, step: &Step) -> Result<(), Jump> {
        match step {
            Step::Own(own) => (0..GROUP_SIZE).for_each(|l| self.run_own(l, own)),
            Step::Exchange(value, peer) => {
                let tile = self.of_all(value);
                self.add_to_each(|l| tile[l ^ *peer as usize]);
            }
            Step::Broadcast(value, from) => self.shared = self.value(*from, value),
            Step::Scatter(to, value) => {
                let mut tile = [0u32; GROUP_SIZE];
                for (to, value) in self.of_all(to).into_iter().zip(self.of_all(value)) {
                    tile[to as usize & 7] = tile[to as usize & 7].wrapping_add(value);
                }
                for (item, sum) in self.items.iter_mut().zip(tile) {
                    item.x ^= sum;
                }
            }
            Step::Reduce(_, skip) if self.uniform(*skip) & 1 == 1 => self.shared = 7,
            Step::Reduce(value, _) => self.shared = self.of_all(value).into_iter().fold(0, u32::wrapping_add),
            Step::Fetch(start) => {
                let start = self.uniform(*start) & 31;
                self.add_to_each(|l| input(start + 7 - l as u32));
            }
            Step::CountLanes => self.add_to_each(|_| 2),
            Step::If(test, then, _) if self.uniform(*test) & 1 == 1 => self.run(then)?,
            Step::If(_, _, otherwise) => self.run(otherwise)?,
            Step::Loop(form, depth, bound, body) => {
                let least = u32::from(matches!(form, LoopForm::TestLast));
                for counter in 0..least.max(self.uniform(*bound) & 3) {
                    self.counters[*depth] = counter;
                    match self.run(body) {
                        Ok(()) | Err(Jump::Continue) => {}
                        Err(Jump::Break) => break,
                        Err(Jump::Return) => return Err(Jump::Return),
                    }
                }
            }
            Step::BreakIf(test) if self.uniform(*test) & 1 == 1 => return Err(Jump::Break),
            Step::ContinueIf(test) if self.uniform(*test) & 1 == 1 => return Err(Jump::Continue),
            Step::ReturnIf(test) if self.uniform(*test) & 3 == 3 => return Err(Jump::Return),
            Step::Barrier | Step::BreakIf(_) | Step::ContinueIf(_) | Step::ReturnIf(_) => {}
        }
        Ok(())
    }
}
