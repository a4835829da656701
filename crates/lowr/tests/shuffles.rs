//! Runs random chains of lane moves, for each kind of processor whose code this machine can run.

use std::fmt::Write;

use fastrand::Rng;
use lowr_testing::{BUFFER_BYTES, Compiler, MOST_FUNCTIONS, Outputs};

/// Each element, and its bytes.
const ELEMENTS: [(&str, usize); 7] =
    [("i8", 1), ("i16", 2), ("i32", 4), ("i64", 8), ("half", 2), ("float", 4), ("double", 8)];

#[derive(Clone)]
struct Vector {
    name: String,
    element: (&'static str, usize),
    /// Whether each lane is defined.
    lanes: Vec<bool>,
}

impl Vector {
    fn ty(&self) -> String {
        format!("<{} x {}>", self.lanes.len(), self.element.0)
    }

    fn typed(&self) -> String {
        format!("{} {}", self.ty(), self.name)
    }
}

struct Writer {
    rng: Rng,
    text: String,
    stored: usize,
    vectors: Vec<Vector>,
}

impl Writer {
    fn emit(&mut self, instruction: String) -> String {
        let name = format!("%v{}", self.text.len());
        writeln!(self.text, "  {name} = {instruction}").unwrap();
        name
    }

    fn load(&mut self, ty: &str, offset: usize) -> String {
        let address = self.emit(format!("getelementptr i8, ptr %in, i64 {offset}"));
        self.emit(format!("load {ty}, ptr {address}, align {}", 1 << (offset | 64).trailing_zeros()))
    }

    fn store(&mut self, typed: &str) {
        let address = self.emit(format!("getelementptr i8, ptr %out, i64 {}", self.stored));
        writeln!(self.text, "  store {typed}, ptr {address}, align 1").unwrap();
        self.stored += 64;
    }

    /// A vector of the type of `like`.
    fn operand(&mut self, like: &Vector) -> Vector {
        let (ty, count, kind) = (like.ty(), like.lanes.len(), self.rng.u8(..10));
        let offset = self.rng.usize(..60) << self.rng.usize(..7);
        let name = match (kind, self.vectors.iter().rfind(|each| each.ty() == ty && each.name != like.name)) {
            (0..=3, Some(earlier)) => return earlier.clone(),
            (4, _) => "poison".into(),
            (5, _) => "zeroinitializer".into(),
            (6, _) => {
                let lanes: Vec<_> = (0..count).map(|_| self.constant(like.element.0)).collect();
                format!("<{}>", lanes.join(", "))
            }
            (7, _) => self.load(&ty, offset),
            _ => {
                let loaded = self.load(&ty, offset);
                self.emit(format!("freeze {ty} {loaded}"))
            }
        };
        Vector { name, element: like.element, lanes: vec![kind != 4; count] }
    }

    fn constant(&mut self, element: &str) -> String {
        let number = if self.rng.bool() { -self.rng.i8(0..2) } else { self.rng.i8(..) };
        format!("{element} {number}{}", if element.starts_with('i') { "" } else { ".0" })
    }

    fn shuffle(&mut self, pair: [&Vector; 2], mask: &[Option<usize>]) -> Vector {
        let indices: Vec<_> =
            mask.iter().map(|lane| lane.map_or("i32 poison".into(), |at| format!("i32 {at}"))).collect();
        let [first, second] = pair.map(Vector::typed);
        let name =
            self.emit(format!("shufflevector {first}, {second}, <{} x i32> <{}>", mask.len(), indices.join(", ")));
        let both = [&pair[0].lanes[..], &pair[1].lanes].concat();
        Vector {
            name,
            element: pair[0].element,
            lanes: mask.iter().map(|lane| lane.is_some_and(|at| both[at])).collect(),
        }
    }

    fn random_shuffle(&mut self, first: &Vector) -> Vector {
        let (second, length) = (self.operand(first), first.lanes.len());
        let count = if self.rng.bool() { length } else { (16 << self.rng.usize(..3)) / first.element.1 };
        let (kind, amount, unit) =
            (self.rng.u8(..8), self.rng.usize(..2 * length), 1 << self.rng.u32(..length.ilog2()));
        let lane = |at: usize| {
            let from = match kind {
                0 => at + amount,
                1 => at + amount / unit * unit,
                2 => at ^ amount,
                3 => at / unit % 2 * length + at / (2 * unit) * unit + at % unit,
                4 => at * unit + amount % 2,
                5 => amount + at % unit,
                6 => at + length * self.rng.usize(..2),
                _ => self.rng.usize(..),
            };
            (self.rng.u8(..12) != 0).then_some(from % (2 * length))
        };
        let mask: Vec<_> = (0..count).map(lane).collect();
        self.shuffle([first, &second], &mask)
    }

    fn insertions(&mut self, mut vector: Vector) -> Vector {
        let ((element, width), count) = (vector.element, vector.lanes.len());
        let (start, kind) = (self.rng.usize(..count), self.rng.u8(..6));
        for at in (start..start + [1, 2, 4, count][self.rng.usize(..4)]).map(|at| at % count) {
            let (scalar, is_defined) = match if self.rng.u8(..4) == 0 { self.rng.u8(..6) } else { kind } {
                0 => (self.constant(element), true),
                1 => {
                    let from = self.operand(&vector);
                    self.extract(&from)
                }
                2 | 3 => (format!("{element} {}", self.load(element, 1000 + at * width)), true),
                _ => {
                    let loaded = self.load(element, 1000 + 3 * at);
                    (format!("{element} {}", self.emit(format!("freeze {element} {loaded}"))), true)
                }
            };
            vector.name = self.emit(format!("insertelement {}, {scalar}, i32 {at}", vector.typed()));
            vector.lanes[at] = is_defined;
        }
        vector
    }

    fn extract(&mut self, vector: &Vector) -> (String, bool) {
        let at = self.rng.usize(..vector.lanes.len());
        let name = self.emit(format!("extractelement {}, i32 {at}", vector.typed()));
        (format!("{} {name}", vector.element.0), vector.lanes[at])
    }

    fn step(&mut self, vector: Vector) -> Vector {
        let ((element, width), count) = (vector.element, vector.lanes.len());
        match self.rng.u8(..9) {
            0 | 1 => {
                let element = ELEMENTS[self.rng.usize(..ELEMENTS.len())];
                let bytes: Vec<_> = (0..count * width).map(|at| vector.lanes[at / width]).collect();
                let lanes = bytes.chunks(element.1).map(|lane| !lane.contains(&false)).collect();
                let cast = Vector { name: String::new(), element, lanes };
                Vector { name: self.emit(format!("bitcast {} to {}", vector.typed(), cast.ty())), ..cast }
            }
            2 | 3 => self.insertions(vector),
            5 if matches!(element, "i16" | "i32") && self.rng.bool() => {
                let (second, flip) = (self.operand(&vector), self.rng.usize(..count));
                let [mut even, odd] = [0, 1].map(|parity| {
                    let mask: Vec<_> = (0..count).map(|at| Some(2 * (at ^ flip) + parity)).collect();
                    self.shuffle([&vector, &second], &mask)
                });
                even.lanes.iter_mut().zip(&odd.lanes).for_each(|(lane, other)| *lane &= other);
                let op = ["add", "sub"][self.rng.usize(..2)];
                Vector { name: self.emit(format!("{op} {}, {}", even.typed(), odd.name)), ..even }
            }
            4 if element.starts_with('i') => {
                let (op, amount) =
                    (["shl", "lshr", "ashr", "and"][self.rng.usize(..4)], self.rng.usize(..2 * width) * 4);
                let operand = if op == "and" { (1u64 << amount) - 1 } else { amount as u64 };
                Vector { name: self.emit(format!("{op} {}, splat ({element} {operand})", vector.typed())), ..vector }
            }
            _ => self.random_shuffle(&vector),
        }
    }

    fn chain(&mut self) {
        let element = ELEMENTS[self.rng.usize(..ELEMENTS.len())];
        let lanes = vec![true; (16 << self.rng.usize(..3)) / element.1];
        let mut vector = self.operand(&Vector { name: String::new(), element, lanes });
        for _ in 0..self.rng.usize(1..6) {
            vector = self.step(vector);
            self.vectors.push(vector.clone());
        }
        if self.rng.u8(..3) == 0
            && let (mut scalar, true) = self.extract(&vector)
        {
            if matches!(vector.element.0, "i8" | "i16" | "i32") && self.rng.bool() {
                scalar = format!("i64 {}", self.emit(format!("zext {scalar} to i64")));
            }
            return self.store(&scalar);
        }
        if vector.lanes.contains(&false) {
            let (count, zero) = (vector.lanes.len(), Vector { name: "zeroinitializer".into(), ..vector.clone() });
            let filler = vector.lanes.iter().position(|&lane| lane && self.rng.bool()).unwrap_or(count);
            let mask: Vec<_> = (0..count).map(|at| Some(if vector.lanes[at] { at } else { filler })).collect();
            vector = self.shuffle([&vector, &zero], &mask);
        }
        self.store(&vector.typed());
    }
}

fn generate(seed: u64) -> String {
    let mut writer = Writer { rng: Rng::with_seed(seed), text: String::new(), stored: 0, vectors: Vec::new() };
    for function in 0..MOST_FUNCTIONS {
        writeln!(writer.text, "define void @f{function}(ptr %in, ptr %out) {{").unwrap();
        (writer.stored, writer.vectors) = (0, Vec::new());
        while writer.stored < BUFFER_BYTES / 2 {
            writer.chain();
        }
        writer.text.push_str("  ret void\n}\n");
    }
    writer.text
}

#[test]
fn lane_moves_behave_as_interpreted() {
    let cpus = [
        ("x86-64", true),
        ("core2", is_x86_feature_detected!("ssse3")),
        ("x86-64-v2", is_x86_feature_detected!("sse4.2")),
        ("sandybridge", is_x86_feature_detected!("avx")),
        ("x86-64-v3", is_x86_feature_detected!("avx2")),
        ("x86-64-v4", is_x86_feature_detected!("avx512bw")),
        ("icelake-server", is_x86_feature_detected!("avx512vbmi2")),
    ];
    for seed in 0..std::env::var("SHUFFLE_SEEDS").map_or(1, |count| count.parse().expect("a number")) {
        let text = generate(seed);
        let expected = Outputs::expected(&text, seed).unwrap_or_else(|failure| panic!("{failure}"));
        for ((cpu, runs_here), level) in cpus.into_iter().flat_map(|cpu| [(cpu, "-O0"), (cpu, "-O2")]) {
            let lowr = Compiler::new(env!("CARGO_BIN_EXE_lowr"), &format!("-verify-machineinstrs -mcpu={cpu} {level}"));
            let outcome = if runs_here { lowr.check(&text, seed, &expected) } else { lowr.compile(&text).map(drop) };
            if let Err(failure) = outcome {
                let path = format!("{}/shuffles-{seed}.ll", env!("CARGO_TARGET_TMPDIR"));
                std::fs::write(&path, &text).expect("room for the module");
                panic!("{lowr} {path}: {failure}");
            }
        }
    }
}
