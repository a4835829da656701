//! Expands `cases.txt` and `predicated.txt` for each type of vector.

use std::collections::BTreeSet;
use std::fmt::Write;

use lowr_testing::{BUFFER_BYTES, MOST_FUNCTIONS};

/// The greatest `vscale` for which the results have room.
pub const MOST_VSCALE: usize = 4;

/// A case with any of these has no scalable form.
const FIXED_ONLY: &[&str] = &[
    "{m}",
    "{n}",
    "{half}",
    "{amounts}",
    "{two}",
    "{even}",
    "{odd}",
    "{alternate}",
    "{middle}",
    "{thirds}",
    "{all2}",
    "{mixed",
    "{steps}",
];

#[derive(Clone, Copy)]
struct Shape {
    element: &'static str,
    lanes: usize,
    is_scalable: bool,
}

struct Case {
    name: &'static str,
    /// Such as `i8` and `f32`.
    elements: Vec<&'static str>,
    result: &'static str,
    body: &'static str,
}

fn cases() -> impl Iterator<Item = Case> {
    [include_str!("cases.txt"), include_str!("predicated.txt")]
        .into_iter()
        .flat_map(|file| file.split("\n== ").skip(1))
        .map(|case| {
            let (header, body) = case.split_once('\n').expect("a case has a body");
            let mut words = header.split(' ');
            let (name, result) = (words.next().expect("a name"), words.next().expect("a result"));
            let elements = Some(words.collect::<Vec<_>>()).filter(|listed| !listed.is_empty());
            Case { name, result, body, elements: elements.unwrap_or(vec!["i8", "i16", "i32", "i64"]) }
        })
}

/// The text for a name in braces, and the bytes of a value if it is a type.
fn expand(name: &str, Shape { element, lanes, is_scalable }: Shape) -> (String, usize) {
    let bits: usize = element[1..].parse().expect("a width");
    let scalar = match element {
        "f16" => "half",
        "f32" => "float",
        "f64" => "double",
        other => other,
    };
    let (prefix, scale) = if is_scalable { ("vscale x ", MOST_VSCALE) } else { ("", 1) };
    let vector = |lanes: usize, element: &str, bits: usize| {
        (format!("<{prefix}{lanes} x {element}>"), (scale * lanes * bits).div_ceil(8))
    };
    let ints = |lanes: usize, bits: usize| vector(lanes, &format!("i{bits}"), bits);
    let list = |bits: usize, count: usize, lane: &dyn Fn(usize) -> usize| {
        (format!("<{}>", (0..count).map(|index| format!("i{bits} {}", lane(index))).collect::<Vec<_>>().join(", ")), 0)
    };
    let number = |number: i128| (number.to_string(), 0);
    let ways = || if name.ends_with('2') { 2 } else { 3 };
    match name {
        "T" => vector(lanes, scalar, bits),
        "I" => ints(lanes, bits),
        "W" => ints(lanes, 2 * bits),
        "H" => ints(lanes / 2, bits),
        "HW" => ints(lanes / 2, 2 * bits),
        "M" => ints(lanes, 1),
        "O" => ints(lanes, bits - 3),
        "B" => ints(lanes, 8),
        "D" => ints(lanes, 32),
        "Q" => ints(lanes, 64),
        "F" => vector(lanes, "float", 32),
        "G" => vector(lanes, "double", 64),
        "P" => vector(lanes, "ptr", 64),
        "t" => (scalar.into(), bits / 8),
        "w" => (format!("i{}", 2 * bits), bits / 4),
        "m" => (format!("i{lanes}"), lanes.div_ceil(8)),
        "i8" | "i32" | "i128" => (name.into(), name[1..].parse::<usize>().expect("a width") / 8),
        "count" if is_scalable => (format!("mul i32 %vscale, {lanes}"), 0),
        "count" => (format!("mul i32 1, {lanes}"), 0),
        "n" | "lanes" => number(lanes as i128),
        "half" => number(lanes as i128 / 2),
        "bits" => number(bits as i128),
        "bytes" => number(bits as i128 / 8),
        "last" => number(bits as i128 - 1),
        "min" => number(-1 << (bits - 1)),
        "max" => number((1 << (bits - 1)) - 1),
        "umax" => number((1 << bits) - 1),
        "amounts" => list(bits, lanes, &|lane| lane * 5 % bits),
        "two" => list(bits, lanes, &|lane| [3, 0, 0][lane % 3]),
        "even" => list(32, lanes / 2, &|lane| 2 * lane),
        "odd" => list(32, lanes / 2, &|lane| 2 * lane + 1),
        "alternate" => list(32, lanes, &|lane| lane % 2),
        "middle" => list(32, lanes, &|lane| lane + lanes / 2),
        "open" => ("{".into(), 0),
        "close" => ("}".into(), 0),
        "M2" | "M3" => ints(lanes * ways(), 1),
        "T2" | "T3" => vector(lanes * ways(), scalar, bits),
        "thirds" => list(32, lanes, &|lane| 3 * lane + 1),
        "all2" => list(32, 2 * lanes, &|lane| lane),
        "mixed2" | "mixed3" => list(32, lanes * ways(), &|lane| lane % ways() * lanes + lane / ways()),
        "n2" | "n3" => number((lanes * ways()) as i128),
        "steps" => list(32, lanes, &|lane| lanes - 1 - lane),
        _ => panic!("unknown name {name}"),
    }
}

/// A function that loads `%a`, `%b` and `%c` from `%in` and stores `%r` at `%out`, and the bytes that it writes.
fn function(name: &str, case: &Case, shape: Shape) -> (String, usize) {
    let loads = "%pb = getelementptr i8, ptr %in, i64 256\n%pc = getelementptr i8, ptr %in, i64 512\n\
        %a = load {T}, ptr %in, align 8\n%b = load {T}, ptr %pb, align 8\n%c = load {T}, ptr %pc, align 64";
    let vscale = if shape.is_scalable { "%vscale = call i32 @llvm.vscale()\n" } else { "" };
    let length = "%count = {count}\n%limit = add i32 %count, 1\n%noise = load i32, ptr %in\n\
        %length = urem i32 %noise, %limit\n%pm = getelementptr i8, ptr %in, i64 128\n%signs = load {B}, ptr %pm, align 1\n\
        %mask = icmp slt {B} %signs, zeroinitializer\n";
    let length = if case.body.contains("%length") || case.body.contains("%mask") { length } else { "" };
    let template = format!("{vscale}{length}{loads}\n{}\nstore {{{}}} %r, ptr %out, align 1\n", case.body, case.result);
    let pieces = template.split(['{', '}']).enumerate();
    let body: String =
        pieces.map(|(index, piece)| if index % 2 == 0 { piece.into() } else { expand(piece, shape).0 }).collect();
    (
        format!("define void @{name}(ptr %in, ptr %out) #0 {{\nentry:\n{body}ret void\n}}\n"),
        expand(case.result, shape).1,
    )
}

pub fn single(name: &str, bits: usize, lanes: usize) -> String {
    let case = cases().find(|case| case.name == name).expect("the case exists");
    let element = ["i8", "i16", "i32", "i64"][bits.ilog2() as usize - 3];
    function(name, &case, Shape { element, lanes, is_scalable: false }).0 + "attributes #0 = { nounwind }\n"
}

/// It lacks the attributes `#0`.
#[derive(Default)]
pub struct Module {
    pub text: String,
    /// For each `@fN`, the functions that it calls and where their results start.
    calls: Vec<Vec<(String, usize)>>,
}

impl Module {
    /// The function whose result a message of `Outputs::compare` is about.
    pub fn culprit(&self, message: &str) -> &str {
        let number = |after: &str| message.split_once(after)?.1.split([',', ':']).next()?.parse::<usize>().ok();
        let call = || self.calls.get(number("@f")?)?.iter().rfind(|call| Some(call.1) <= number("%out + "));
        call().map_or("", |call| &call.0)
    }

    fn finish(&mut self) {
        for (index, calls) in self.calls.iter().enumerate() {
            writeln!(self.text, "define void @f{index}(ptr %in, ptr %out) {{").unwrap();
            for (number, (name, offset)) in calls.iter().enumerate() {
                writeln!(self.text, "%in{number} = getelementptr i8, ptr %in, i64 {}", number % 16 * 64).unwrap();
                writeln!(self.text, "%out{number} = getelementptr i8, ptr %out, i64 {offset}").unwrap();
                writeln!(self.text, "call void @{name}(ptr %in{number}, ptr %out{number})").unwrap();
            }
            self.text += "ret void\n}\n";
        }
    }
}

pub fn modules(is_scalable: bool) -> Vec<Module> {
    let (mut modules, mut end) = (vec![Module::default()], BUFFER_BYTES);
    let applies = |case: &Case| match is_scalable {
        true => !FIXED_ONLY.iter().any(|text| case.body.contains(text)),
        false => !case.name.starts_with("scalable_"),
    };
    for case in cases().filter(applies) {
        for &element in &case.elements {
            let bits: usize = element[1..].parse().expect("a width");
            let mut lengths = BTreeSet::from([4, 6, 64 / bits, 128 / bits, 256 / bits, 512 / bits]);
            // Without masked accesses each lane takes a branch, and the allocation checker is slow on so many.
            let most = if case.body.contains("%mask") || case.body.contains("%length") { 16 } else { usize::MAX };
            lengths.retain(|lanes| (2..=most).contains(lanes));
            if is_scalable {
                // No scalable vector has lanes of 128 bits. The longest type here takes two groups of registers.
                let is_possible = bits < 64 || !case.body.contains("W}");
                let longest = if case.body.contains("3}") || case.body.contains("{Q}") || case.body.contains("{G}") {
                    256
                } else {
                    1024
                };
                let is_halved = case.body.contains("{H");
                lengths = [1 + usize::from(is_halved), 6, 128 / bits, longest / bits]
                    .into_iter()
                    .filter(|_| is_possible)
                    .collect();
            }
            for lanes in lengths {
                let name = format!("{}.v{lanes}{element}", case.name);
                let (text, bytes) = function(&name, &case, Shape { element, lanes, is_scalable });
                end = end.next_multiple_of(8);
                if end + bytes > BUFFER_BYTES {
                    if modules.last().is_some_and(|module| module.calls.len() == MOST_FUNCTIONS) {
                        modules.push(Module::default());
                    }
                    modules.last_mut().expect("there is one").calls.push(Vec::new());
                    end = 0;
                }
                let module = modules.last_mut().expect("there is one");
                module.text += &text;
                module.calls.last_mut().expect("there is one").push((name, end));
                end += bytes;
            }
        }
    }
    modules.iter_mut().for_each(Module::finish);
    modules
}
