//! Writes kernels full of index arithmetic, conditions and loops, which fault for some launches and always end.
//!
//! Each is `kernel void k(global const int *in, global int *out, local int *tile, int n)`, and writes only its own
//! element of `out`. `n` must stay small.

use std::fmt::Write;

use fastrand::Rng;

const TYPES: [&str; 8] = ["int", "int", "int", "int", "uint", "long", "size_t", "char"];
const COMPARISONS: [&str; 6] = ["<", "<=", ">", ">=", "==", "!="];
const LARGE: [&str; 6] = ["0x7fffffff", "(-0x7fffffff - 1)", "0x7ffffff0", "65536", "0x40000000", "0x100000000L"];

struct Writer {
    rng: Rng,
    text: String,
    /// Those that bound loops: nothing assigns to them, and they stay near 0.
    small: Vec<String>,
    variables: Vec<String>,
    names: usize,
    helpers: usize,
    loops: usize,
}

pub fn kernel(seed: u64) -> String {
    let text = "constant int table[2][3] = {{3, 1, 4}, {1, 5, 9}};\n".into();
    let mut writer = Writer {
        rng: Rng::with_seed(seed),
        text,
        small: Vec::new(),
        variables: Vec::new(),
        names: 0,
        helpers: 0,
        loops: 0,
    };
    for helper in 0..2 {
        writer.line(format!("static int helper{helper}(global const int *in, int n, int a)\n{{"));
        writer.body(&["n", "(a & 7)"], &["a"], 2);
        let result = writer.expression(2);
        writer.line(format!("return sum & 0 | {result};\n}}"));
        writer.helpers += 1;
    }
    writer.line("kernel void k(global const int *in, global int *out, local int *tile, int n)\n{".into());
    writer.line("int x = get_global_id(0), l = get_local_id(0);".into());
    let ids = ["n", "x", "l", "(int)get_group_id(0)", "(int)get_local_size(0)", "(int)get_num_groups(0)"];
    writer.body(&ids, &[], 8);
    writer.line("out[get_global_id(0) - get_global_offset(0)] = sum;\n}".into());
    writer.text
}

impl Writer {
    fn line(&mut self, line: String) {
        writeln!(self.text, "{line}").unwrap();
    }

    fn pick<T: ToString>(&mut self, from: &[T]) -> String {
        from[self.rng.usize(..from.len())].to_string()
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    fn body(&mut self, small: &[&str], variables: &[&str], statements: usize) {
        [self.small, self.variables] = [small, variables].map(|names| names.iter().map(|&name| name.into()).collect());
        self.line("uint sum = 0; int own[6] = {1, 2, 3, 4, 5, 6}; global const int *p = in;".into());
        for _ in 0..statements {
            self.statement(3);
        }
    }

    fn bound(&mut self) -> String {
        let small = self.pick(&self.small.clone());
        match self.rng.u8(..4) {
            0 => self.rng.i32(-2..10).to_string(),
            1 => format!("({small} + {})", self.rng.i32(-3..4)),
            _ => small,
        }
    }

    fn expression(&mut self, depth: u32) -> String {
        if depth == 0 || self.rng.u8(..5) == 0 {
            return match self.rng.u8(..16) {
                0 => self.pick(&LARGE),
                1..8 if !self.variables.is_empty() => self.pick(&self.variables.clone()),
                _ => self.bound(),
            };
        }
        let a = self.expression(depth - 1);
        let b = self.expression(depth - 1);
        let constant = self.rng.i32(1..9);
        match self.rng.u8(..20) {
            0 => format!("({a} * {a})"),
            1..7 => format!("({a} {} {b})", self.pick(&["+", "+", "-", "-", "*"])),
            7..9 => format!("({a} {} {b})", self.pick(&["/", "%", "&", "|", "^"])),
            9..13 => format!("({a} {} {constant})", self.pick(&["*", "/", "%", "&", "|", ">>", "<<"])),
            13 => format!("({}){a}", self.pick(&TYPES)),
            14 => format!("{1}(({0}){a}, ({0}){b})", self.pick(&["int", "uint"]), self.pick(&["min", "max"])),
            15 => format!("clamp((int){a}, 0, (int){b} & 15)"),
            16 => format!("({} ? {a} : {b})", self.condition(depth - 1)),
            17 if self.helpers > 0 => {
                format!("helper{}(in + {}, n, {a})", self.rng.usize(..self.helpers), constant / 4)
            }
            18 => format!("table[{a} & 1][{b} % 3]"),
            _ => format!("in[{a}]"),
        }
    }

    fn condition(&mut self, depth: u32) -> String {
        match self.rng.u8(..6) {
            0 | 1 if depth > 0 => {
                format!("({} {} {})", self.condition(depth - 1), self.pick(&["&&", "||"]), self.condition(depth - 1))
            }
            _ => format!("({} {} {})", self.expression(depth.min(1)), self.pick(&COMPARISONS), self.expression(0)),
        }
    }

    fn block(&mut self, head: String, depth: u32, tail: &str) {
        let known = self.variables.len();
        self.line(head + " {");
        for _ in 0..self.rng.usize(1..4) {
            self.statement(depth - 1);
        }
        self.line(format!("}}{tail}"));
        self.variables.truncate(known);
    }

    fn statement(&mut self, depth: u32) {
        let value = self.expression(2);
        let condition = self.condition(2);
        match self.rng.u8(..if depth > 0 { 18 } else { 11 }) {
            0..3 if !self.variables.is_empty() => {
                let variable = self.pick(&self.variables.clone());
                let assign = self.pick(&["=", "+=", "+=", "-="]);
                let value = if self.rng.bool() { value } else { self.bound() };
                self.line(format!("{variable} {assign} {value};"));
            }
            0..5 => {
                let ty = self.pick(&TYPES);
                let name = self.name();
                self.line(format!("{ty} {name} = {value};"));
                self.variables.push(name);
            }
            5..9 => {
                let array = self.pick(&["in", "in", "p", "own"]);
                self.line(format!("sum = sum * 3 + {array}[{value}];"));
            }
            9 => {
                let step = self.bound();
                self.line(format!("p += {step};"));
            }
            10 => {
                let leave = if self.loops > 0 { self.pick(&["break", "continue"]) } else { "sum++".into() };
                self.line(format!("if {condition} {leave};"));
            }
            11 | 12 => {
                self.block(format!("if {condition}"), depth, "");
                if self.rng.bool() {
                    self.block("else".into(), depth, "");
                }
            }
            13 => {
                self.line(format!("switch ({value}) {{"));
                self.block("case 0: case 3:".into(), depth, " break;");
                self.block("case 1:".into(), depth, "");
                self.block("default:".into(), depth, "}");
            }
            _ => self.repeat(depth, &condition),
        }
    }

    fn repeat(&mut self, depth: u32, condition: &str) {
        let i = self.name();
        let from = self.bound();
        let to = self.bound();
        let step = self.rng.i32(1..5);
        let (head, tail) = match self.rng.u8(..8) {
            0 => (format!("for (int {i} = {to}; {i} >= {from}; {i} -= {step})"), String::new()),
            1 => (format!("for (int {i} = 1; {i} < {to}; {i} *= 2)"), String::new()),
            2 => (format!("for (int {i} = {to}; {i} > 0; {i} /= 2)"), String::new()),
            3 => (format!("if ({from} <= {to}) for (int {i} = {from}; {i} != {to}; {i}++)"), String::new()),
            4 => (format!("for (int {i} = {from}; {i} <= {to} && {condition}; {i}++)"), String::new()),
            5 => (format!("int {i} = {from}; do"), format!(" while (({i} += {step}) < {to});")),
            _ => (format!("for (int {i} = {from}; {i} < {to}; {i} += {step})"), String::new()),
        };
        self.small.push(i);
        self.loops += 1;
        self.block(head, depth, &tail);
        self.loops -= 1;
        self.small.pop();
    }
}
