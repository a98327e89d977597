//! Makes a correct kernel from a seed.

use fastrand::Rng;

use super::model::{GROUP_SIZE, LoopForm, Own, Step, Uniform, Value, block};

pub const PRELUDE: &str = "#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#define WAIT barrier(CLK_LOCAL_MEM_FENCE)
typedef struct { uint parts[3]; float level; } State;

uint rotate_parts(State old, State *new, uint last) {
    new->parts[0] = old.parts[1], new->parts[1] = old.parts[2], new->parts[2] = last;
    return old.parts[0];
}

uint reduce(local uint *sums, uint value, uint skip) {
    if (skip & 1)
        return 7;
    uint l = get_local_id(0);
    sums[l] = value;
    for (uint width = get_local_size(0) / 2; width; width /= 2) {
        WAIT;
        if (l < width)
            sums[l] += sums[l + width];
    }
    WAIT;
    value = sums[0];
    WAIT;
    return value;
}
";

pub struct Kernel {
    pub name: String,
    pub source: String,
    pub body: Vec<Step>,
}

impl Kernel {
    pub fn generate(seed: u64) -> Self {
        let mut generator = Generator { rng: Rng::with_seed(seed), loops: 0 };
        let body: Vec<_> = (0..generator.rng.usize(2..5)).map(|_| generator.step(2)).collect();
        let name = format!("seed_{seed}");
        let source = format!(
            "kernel void {name}(global uint *out, global uint *totals, global const uint *in, local uint *given, uint n) {{
local uint tile[{GROUP_SIZE}];
uint l = get_local_id(0), g = get_group_id(0), x = in[get_global_id(0)], shared = 1;
global uint *result = out + 2 * get_global_id(0);
State s = {{{{1, 2, 3}}, 4.0f}};
{}
result[0] = x, result[1] = (shared ^ (uint)s.level) + s.parts[0] + s.parts[1] + s.parts[2];
}}\n",
            block(&body)
        );
        Self { name, source, body }
    }
}

struct Generator {
    rng: Rng,
    /// How many of the group's loops stand round the next step.
    loops: usize,
}

impl Generator {
    fn uniform(&mut self) -> Uniform {
        match self.rng.usize(..if self.loops > 0 { 6 } else { 4 }) {
            0 => Uniform::Two,
            1 => Uniform::Steering,
            2 => Uniform::Group,
            3 => Uniform::Shared,
            _ => Uniform::Counter(self.rng.usize(..self.loops)),
        }
    }

    fn value(&mut self, depth: usize) -> Value {
        let choice = self.rng.usize(if depth == 0 { 0..4 } else { 2..10 });
        let mut inner = || Box::new(self.value(depth - 1));
        match choice {
            0 => Value::Number(self.rng.u32(..100)),
            1 => Value::Uniform(self.uniform()),
            2 => Value::LocalId,
            3 => Value::X,
            4 => Value::Input(inner()),
            5 => Value::Member(inner()),
            6 => Value::Rounded(inner()),
            7 => Value::Sum(inner(), inner()),
            8 => Value::SignedProduct(inner(), inner()),
            _ => Value::Quotient(inner(), inner()),
        }
    }

    fn own(&mut self, depth: usize) -> Own {
        let value = self.value(2);
        match self.rng.usize(..if depth == 0 { 5 } else { 8 }) {
            0 => Own::Mix(value),
            1 => Own::SetMember(self.value(1), value),
            2 => Own::SetFloat(value),
            3 => Own::Call(value),
            4 => Own::AddToTotal(self.value(1), value),
            5 => Own::If(value, vec![self.own(depth - 1)], vec![self.own(depth - 1)]),
            6 => Own::Repeat(Value::Uniform(self.uniform()), vec![self.own(depth - 1)]),
            _ => Own::Repeat(value, vec![self.own(depth - 1)]),
        }
    }

    fn steps(&mut self, depth: usize, least: usize) -> Vec<Step> {
        (0..self.rng.usize(least..3)).map(|_| self.step(depth)).collect()
    }

    fn step(&mut self, depth: usize) -> Step {
        let value = self.value(1);
        let uniform = self.uniform();
        match self.rng.usize(..if depth == 0 { 14 } else { 24 }) {
            0..=2 => Step::Own(self.own(2)),
            3 => Step::Barrier,
            4 | 5 => Step::Exchange(value, self.rng.u32(1..GROUP_SIZE as u32)),
            6 => Step::Broadcast(value, self.rng.usize(..GROUP_SIZE)),
            7 => Step::Scatter(value, self.value(1)),
            8 => Step::Reduce(value, uniform),
            9 => Step::Fetch(uniform),
            10 => Step::CountLanes,
            11 if self.loops > 0 => Step::BreakIf(uniform),
            12 if self.loops > 0 => Step::ContinueIf(uniform),
            11..=13 => Step::ReturnIf(uniform),
            14..=17 => Step::If(uniform, self.steps(depth - 1, 1), self.steps(depth - 1, 0)),
            _ => {
                let form = [LoopForm::TestFirst, LoopForm::TestLast, LoopForm::PartedExit][self.rng.usize(..3)];
                self.loops += 1;
                let body = self.steps(depth - 1, 1);
                self.loops -= 1;
                Step::Loop(form, self.loops, uniform, body)
            }
        }
    }
}
