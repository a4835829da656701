//! Random nests of counted loops, with many ways to step, address, test and leave.

use std::fmt::Write;

use fastrand::Rng;

struct Nest {
    rng: Rng,
    text: String,
    names: u32,
}

impl Nest {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        self.rng.choice(choices).expect("there is a choice").clone()
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    fn line(&mut self, line: String) {
        writeln!(self.text, "{line}").expect("a string takes anything");
    }

    fn value(&mut self, operation: String) -> String {
        let name = format!("%{}", self.name());
        self.line(format!("  {name} = {operation}"));
        name
    }

    fn label(&mut self, name: &str) {
        self.line(format!("{name}:"));
    }

    /// Mixes a value into the first word of the output.
    fn observe(&mut self, value: &str) {
        let old = self.value("load i64, ptr %out".into());
        let scaled = self.value(format!("mul i64 {old}, 31"));
        let sum = self.value(format!("add i64 {scaled}, {value}"));
        self.line(format!("  store i64 {sum}, ptr %out"));
    }

    /// Uses the small numbers in `counters` as indices or values.
    fn statements(&mut self, counters: &[String]) {
        for _ in 0..self.rng.u8(..4) {
            let (mut index, offset) = (self.pick(counters), self.rng.i8(-3..4));
            let (other, small) = (self.pick(counters), self.pick(&["%a", "%b"]));
            index = match self.rng.u8(..8) {
                0 => self.value(format!("add i64 {index}, {offset}")),
                1 => self.value(format!("sub i64 {other}, {index}")),
                2 => self.value(format!("add i64 {index}, {small}")),
                3 => self.value(format!("mul i64 {index}, %two")),
                _ => index,
            };
            let (size, base) = (self.pick(&[1, 1, 2, 3, 4, 8, 12]), self.pick(&["%from", "%to", "%global"]));
            let address = self.value(format!("getelementptr [{size} x i8], ptr {base}, i64 {index}"));
            match self.rng.u8(..6) {
                0 => self.observe(&index),
                1 | 2 if base == "%to" => self.line(format!("  store i8 {offset}, ptr {address}")),
                3 => {
                    let [end, start] =
                        [&address, base].map(|pointer| self.value(format!("ptrtoint ptr {pointer} to i64")));
                    let distance = self.value(format!("sub i64 {end}, {start}"));
                    self.observe(&distance);
                }
                _ => {
                    let byte = self.value(format!("load i8, ptr {address}"));
                    let word = self.value(format!("zext i8 {byte} to i64"));
                    self.observe(&word);
                }
            }
        }
    }

    fn counted_loop(&mut self, outer: &[String], depth: u32) {
        let [entry, header, arm, join, latch, exit] = [(); 6].map(|()| self.name());
        let trips = self.pick(&["%trips", "%trips", "3"]);
        let mut variables = Vec::new();
        for index in 0..self.rng.usize(1..4) {
            let start = self.pick(&["0", "0", "1", "%a", outer.last().map_or("%b", |counter| counter)]).to_string();
            let step = self.pick(&["1", "1", "-1", "2", "4", "-3", "%two"][..if index == 0 { 6 } else { 7 }]);
            variables.push((format!("%{}", self.name()), format!("%{}", self.name()), start, step));
        }
        let (counter, next, start, step) = variables[0].clone();
        let span = if step == "1" { trips.into() } else { self.value(format!("mul i64 {trips}, {step}")) };
        let end = self.value(format!("add i64 {start}, {span}"));
        self.line(format!("  br label %{entry}\n{entry}:\n  br label %{header}\n{header}:"));
        let mut counters = outer.to_vec();
        for (param, next, start, _) in &variables {
            self.line(format!("  {param} = phi i64 [{start}, %{entry}], [{next}, %{latch}]"));
            counters.extend([param.clone(), param.clone()]);
        }
        let increment = |nest: &mut Self, counters: &mut Vec<String>| {
            for (param, next, _, step) in &variables {
                nest.line(format!("  {next} = add i64 {param}, {step}"));
                counters.push(next.clone());
            }
        };
        let is_early = self.rng.u8(..3) == 0;
        if is_early {
            increment(self, &mut counters);
        }
        self.statements(&counters);
        let (tested, limit) = (self.pick(&counters), self.pick(&["%a", "2", "%huge"]));
        let (condition, early_result) = (self.value(format!("icmp eq i64 {tested}, {limit}")), self.pick(&counters));
        let leaves_early = self.rng.u8(..3) == 0;
        self.line(format!("  br i1 {condition}, label %{}, label %{arm}", if leaves_early { &exit } else { &join }));
        self.label(&arm);
        self.statements(&counters);
        if depth < 2 && self.rng.u8(..3) == 0 {
            let counter = self.pick(&counters);
            self.counted_loop(&[counter], depth + 1);
        }
        self.line(format!("  br label %{join}\n{join}:\n  br label %{latch}\n{latch}:"));
        if !is_early {
            increment(self, &mut counters);
        }
        let (left, cond) = match self.rng.u8(..6) {
            0 => (counter, "ne"),
            1 => (next, if step.starts_with('-') { "sgt" } else { "slt" }),
            _ => (next, "ne"),
        };
        let again = self.value(format!("icmp {cond} i64 {left}, {end}"));
        self.statements(&counters);
        self.line(format!("  br i1 {again}, label %{header}, label %{exit}\n{exit}:"));
        let early = if leaves_early { format!("[{early_result}, %{header}], ") } else { String::new() };
        let last = self.pick(&counters);
        if self.rng.bool() {
            let result = self.value(format!("phi i64 {early}[{last}, %{latch}]"));
            self.observe(&result);
        } else if self.rng.bool() {
            self.statements(&[early_result]);
        }
    }
}

const START: &str = "@table = global [4096 x i8] zeroinitializer
define void @f0(ptr %in, ptr %out) {
  call void @llvm.memcpy.p0.p0.i64(ptr @table, ptr %in, i64 4096, i1 false)
  %noise = load i64, ptr %in
  %a = and i64 %noise, 3
  %b = lshr i64 %noise, 62
  %less = urem i64 %noise, 5
  %trips = add i64 %less, 1
  %two = or i64 %b, 1
  %huge = or i64 %a, 4611686018427387904
  %from = getelementptr i8, ptr %in, i64 2048
  %to = getelementptr i8, ptr %out, i64 2048
  %global = getelementptr i8, ptr @table, i64 2048
";

#[test]
fn random_loops_keep_their_meaning() {
    let seeds = super::seeds(150);
    let defined = seeds.clone().filter(|&seed| {
        let mut nest = Nest { rng: Rng::with_seed(seed), text: START.into(), names: 0 };
        nest.counted_loop(&[], 0);
        nest.counted_loop(&[], 1);
        super::keeps_meaning(&(nest.text + "  ret void\n}\n"), seed)
    });
    assert!(defined.count() * 10 > seeds.count() * 9);
}
