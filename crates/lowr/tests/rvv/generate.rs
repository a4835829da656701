//! Random functions that between them call every intrinsic, in loops and branches and among calls.

use std::fmt::Write;

use fastrand::Rng;
use lowr_riscv::isa::Opcode;
use lowr_riscv::vector::intrinsics::{ALL, Elements, Intrinsic, Role, Vector};

const CALLS_IN_FUNCTION: usize = 10;
/// The bytes of a group at the largest VLEN.
const LARGEST_VECTOR: usize = 512;
/// Stores go to the second half of the output.
const STORE_AREA: usize = 1 << 14;

#[derive(Clone, Copy, PartialEq)]
struct Type {
    element: &'static str,
    bits: u32,
    lanes: u32,
    fields: usize,
}

impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { element, bits, lanes, fields } = *self;
        match fields {
            1 => write!(f, "<vscale x {lanes} x {element}>"),
            _ => write!(f, "target(\"riscv.vector.tuple\", <vscale x {} x i8>, {fields})", lanes * bits / 8),
        }
    }
}

impl Type {
    fn int(bits: u32, lanes: u32) -> Option<Self> {
        let element =
            [(1, "i1"), (8, "i8"), (16, "i16"), (32, "i32"), (64, "i64")].iter().find(|each| each.0 == bits)?.1;
        (bits * lanes <= 512).then_some(Self { element, bits, lanes, fields: 1 })
    }

    fn mask(self) -> Self {
        Self { element: "i1", bits: 1, lanes: self.lanes, fields: 1 }
    }

    /// `self` has SEW and LMUL.
    fn resolve(self, vector: Vector, any_is_float: bool) -> Option<Self> {
        let bits = vector.bits(self.bits);
        let int = Self::int(bits, if vector.is_single { 64 / bits } else { self.lanes })?;
        let float = ["half", "float", "", "double"].get((bits as usize / 16).wrapping_sub(1)).copied();
        let element = match vector.elements {
            Elements::Float => float?,
            Elements::BFloat => (bits == 16).then_some("bfloat")?,
            Elements::Any if any_is_float => float?,
            _ => int.element,
        };
        Some(Self { element, ..int })
    }
}

struct Generator {
    random: Rng,
    xlen: u32,
    text: String,
    names: usize,
    block: String,
    vectors: Vec<(Type, String)>,
    lengths: Vec<String>,
    /// The shape of the last call, which the next one often shares.
    key: Type,
    stored: usize,
}

pub fn module(xlen: u32, seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let mut all: Vec<&Intrinsic> = ALL.iter().filter(|intrinsic| intrinsic.special.is_none()).collect();
    random.shuffle(&mut all);
    let (mut text, mut table) = (String::from("declare void @disturb()\n"), Vec::new());
    for (number, calls) in all.chunks(CALLS_IN_FUNCTION).enumerate() {
        let mut function = Generator {
            random: random.fork(),
            xlen,
            text: String::new(),
            names: 0,
            block: "%entry".into(),
            vectors: Vec::new(),
            lengths: Vec::new(),
            key: Type::int(32, 2).expect("a type"),
            stored: 0,
        };
        function.scope(calls);
        _ = write!(text, "define void @case{number}(ptr %in, ptr %out) {{\nentry:\n{}  ret void\n}}\n", function.text);
        table.push(format!("ptr @case{number}, "));
    }
    text + &format!("@cases = constant [{} x ptr] [{}ptr null]\n", table.len() + 1, table.concat())
}

impl Generator {
    fn name(&mut self) -> String {
        self.names += 1;
        format!("%n{}", self.names)
    }

    fn value(&mut self, instruction: String) -> String {
        let name = self.name();
        _ = writeln!(self.text, "  {name} = {instruction}");
        name
    }

    fn call(&mut self, result: impl std::fmt::Display, name: &str, operands: String) -> String {
        self.value(format!("call {result} @llvm.riscv.{name}({operands})"))
    }

    fn start(&mut self, block: &str, terminator: String) {
        _ = writeln!(self.text, "  {terminator}\n{}:", &block[1..]);
        self.block = block.into();
    }

    fn input(&mut self) -> String {
        // QEMU aborts on some fault-only-first loads that cross a page.
        let offset = 8 * self.random.usize(..256);
        self.value(format!("getelementptr i8, ptr %in, i32 {offset}"))
    }

    fn output(&mut self, bytes: usize) -> String {
        self.stored += bytes;
        self.value(format!("getelementptr i8, ptr %out, i32 {}", (self.stored - bytes) % STORE_AREA))
    }

    fn load(&mut self, ty: &str) -> String {
        let address = self.input();
        self.value(format!("load {ty}, ptr {address}"))
    }

    fn small(&mut self, mask: u32) -> String {
        let word = self.load("iXLEN");
        self.value(format!("and iXLEN {word}, {mask}"))
    }

    fn amount(&mut self) -> String {
        if self.random.bool() { self.random.u32(..70).to_string() } else { self.small(63) }
    }

    fn scalar(&mut self, ty: Type) -> String {
        let element = ty.element;
        match self.random.u32(..6) {
            0 => "zeroinitializer".into(),
            1 | 2 if element.starts_with('i') => self.random.i32(-18..18).to_string(),
            3 if element == "i64" && self.random.bool() => (self.random.i64(..) >> self.random.u32(..34)).to_string(),
            3 if element == "i64" => {
                let (narrow, cast) = (self.load("i32"), if self.random.bool() { "sext" } else { "zext" });
                self.value(format!("{cast} i32 {narrow} to i64"))
            }
            _ => self.load(element),
        }
    }

    fn length(&mut self, key: Type) -> String {
        if let Some(known) =
            self.lengths.iter().rev().nth(self.random.usize(..4) / 2).filter(|_| self.random.u32(..3) != 0)
        {
            return known.clone();
        }
        let shape = format!("iXLEN {}, iXLEN {}", key.bits.ilog2() - 3, ((key.bits * key.lanes).ilog2() + 2) % 8);
        let length = match self.random.u32(..6) {
            0 => "-1".into(),
            1 => self.call("iXLEN", "vsetvlimax", shape),
            2 | 3 => {
                let wanted = self.amount();
                self.call("iXLEN", "vsetvli", format!("iXLEN {wanted}, {shape}"))
            }
            _ => self.amount(),
        };
        self.lengths.push(length.clone());
        length
    }

    fn vector(&mut self, ty: Type) -> String {
        let known: Vec<_> = self.vectors.iter().filter(|(other, _)| *other == ty).collect();
        if let Some((_, name)) = self.random.choice(known).filter(|_| self.random.u32(..4) != 0) {
            return name.clone();
        }
        if ty.bits == 1 && self.random.u32(..8) == 0 {
            return format!("splat (i1 {})", self.random.bool());
        }
        let address = self.input();
        match ty.fields {
            _ if ty.bits == 1 => self.call(ty, "vlm", format!("ptr {address}, iXLEN -1")),
            1 => self.call(ty, "vle", format!("{ty} poison, ptr {address}, iXLEN -1")),
            count => self.call(
                ty,
                &format!("vlseg{count}"),
                format!("{ty} poison, ptr {address}, iXLEN -1, iXLEN {}", ty.bits.ilog2()),
            ),
        }
    }

    fn store(&mut self, ty: Type, name: &str) {
        let address = self.output(LARGEST_VECTOR);
        let (intrinsic, width) = match ty.fields {
            1 => ("vse".into(), String::new()),
            count => (format!("vsseg{count}"), format!(", iXLEN {}", ty.bits.ilog2())),
        };
        _ = writeln!(self.text, "  call void @llvm.riscv.{intrinsic}({ty} {name}, ptr {address}, iXLEN -1{width})");
    }

    /// Makes the calls, and then stores their results.
    fn scope(&mut self, mut calls: &[&Intrinsic]) {
        let (vectors, lengths) = (self.vectors.len(), self.lengths.len());
        while !calls.is_empty() {
            let (inner, rest) = calls.split_at(self.random.usize(1..=calls.len().min(3)));
            match self.random.u32(..10) {
                0 => self.text += "  call void @disturb()\n",
                1 => {
                    let (number, address) = (self.load("float"), self.output(8));
                    let third = self.value(format!("fdiv float {number}, 3.0"));
                    _ = writeln!(self.text, "  store float {third}, ptr {address}");
                }
                2..5 => {
                    self.control(inner);
                    calls = rest;
                }
                _ => {
                    self.intrinsic(calls[0]);
                    calls = &calls[1..];
                }
            }
        }
        self.lengths.truncate(lengths);
        for (ty, name) in self.vectors.split_off(vectors).into_iter().filter(|(ty, _)| ty.bits != 1) {
            self.store(ty, &name);
        }
    }

    /// Puts the calls in a loop, in a branch, or in both.
    fn control(&mut self, calls: &[&Intrinsic]) {
        let [body, after, round, next, carried, changed] = [(); 6].map(|()| self.name());
        let (ty, before) = (self.key, self.block.clone());
        let (first, choice) = (self.vector(ty), self.small(3));
        let enters = self.value(format!("icmp ne iXLEN {choice}, 0"));
        let (may_skip, rounds) = (self.random.bool(), self.random.u32(1..4));
        self.start(
            &body,
            if may_skip { format!("br i1 {enters}, label {body}, label {after}") } else { format!("br label {body}") },
        );
        let phis = self.text.len();
        self.vectors.push((ty, carried.clone()));
        self.lengths.extend(self.random.bool().then(|| round.clone()));
        self.scope(calls);
        self.vectors.pop();
        self.lengths.retain(|length| *length != round);
        let (length, other, last) = (self.length(ty), self.vector(ty), self.block.clone());
        self.lengths.clear();
        _ = writeln!(
            self.text,
            "  {changed} = call {ty} @llvm.riscv.vadd({ty} {carried}, {ty} {carried}, {ty} {other}, iXLEN {length})\n  \
             {next} = add iXLEN {round}, 1"
        );
        let repeats = self.value(format!("icmp ult iXLEN {next}, {rounds}"));
        self.start(&after, format!("br i1 {repeats}, label {body}, label {after}"));
        let header = format!(
            "  {round} = phi iXLEN [0, {before}], [{next}, {last}]\n  {carried} = phi {ty} [{first}, {before}], [{changed}, {last}]\n"
        );
        self.text.insert_str(phis, &header);
        let skipped = if may_skip { format!(", [{first}, {before}]") } else { String::new() };
        let result = self.value(format!("phi {ty} [{changed}, {last}]{skipped}"));
        self.vectors.push((ty, result));
    }

    /// Changes `key` until the intrinsic has a form for it, and gives the type of the result.
    fn choose_shape(&mut self, intrinsic: &Intrinsic, any_is_float: bool) -> Type {
        let signature = &intrinsic.signature;
        let mut is_stale = self.random.bool();
        loop {
            if std::mem::replace(&mut is_stale, true) {
                self.key = Type::int(8 << self.random.u32(..4), 1 << self.random.u32(..7)).unwrap_or(self.key);
            }
            let key = self.key;
            let suits = |role: &Role| match *role {
                Role::Vector(vector) | Role::Element(vector) | Role::Scalar(vector) | Role::Shift(vector) => {
                    key.resolve(vector, any_is_float).is_some()
                }
                Role::Fraction => key.bits > 8,
                _ => true,
            };
            let is_carryless = matches!(intrinsic.opcode, Opcode::VCLMUL_VV | Opcode::VCLMULH_VV);
            if signature.results.iter().chain(&signature.operands).all(suits)
                && intrinsic.fields as u32 * (key.bits * key.lanes).max(64) <= 512
                && (!is_carryless || key.bits == 64)
            {
                return match signature.results.first() {
                    Some(&(Role::Vector(vector) | Role::Scalar(vector))) => {
                        key.resolve(vector, any_is_float).expect("it suits")
                    }
                    _ => Type { fields: intrinsic.fields, ..key },
                };
            }
        }
    }

    fn intrinsic(&mut self, intrinsic: &Intrinsic) {
        let (signature, any_is_float) = (&intrinsic.signature, self.random.bool() && intrinsic.name != "vmerge");
        let result = self.choose_shape(intrinsic, any_is_float);
        let (key, has) = (self.key, |role: Role| signature.operands.contains(&role));
        // What an agnostic call leaves open is replaced afterwards, where that is simply what is inactive.
        let is_irregular = ["red", "compress", "slideup", ".s.", "ff"].iter().any(|part| intrinsic.name.contains(part));
        let is_agnostic = !is_irregular && intrinsic.fields == 1 && self.random.bool();
        // llc 22 loses the tail of a `vmv.s.x` whose element is wider than XLEN.
        let length = if intrinsic.name == "vmv.s.x" && key.bits > self.xlen { "-1".into() } else { self.length(key) };
        let (mut mask, mut operands) = (None, Vec::new());
        for &role in &signature.operands {
            let resolve = |vector| key.resolve(vector, any_is_float).expect("it suits");
            let takes_vector = self.random.bool()
                && !["vrsub", "vfrsub", "vfrdiv"].iter().any(|name| intrinsic.name.starts_with(name));
            let narrow = |random: &mut Rng, widest: u32| Type::int(8 << random.u32(..=widest.ilog2() - 3), key.lanes);
            let (ty, value) = match role {
                Role::Passthru if is_agnostic && (!has(Role::Policy) || self.random.bool()) => {
                    (result.to_string(), "poison".into())
                }
                Role::Passthru | Role::Kept | Role::Fields => (result.to_string(), self.vector(result)),
                Role::Vector(vector) => (resolve(vector).to_string(), self.vector(resolve(vector))),
                Role::Element(vector) | Role::Shift(vector) if takes_vector => {
                    (resolve(vector).to_string(), self.vector(resolve(vector)))
                }
                Role::Element(vector) | Role::Scalar(vector) => {
                    (resolve(vector).element.into(), self.scalar(resolve(vector)))
                }
                Role::Shift(_) | Role::Offset => ("iXLEN".into(), self.amount()),
                Role::Index => {
                    let ty = narrow(&mut self.random, self.xlen).or(Type::int(8, key.lanes)).expect("bytes fit");
                    let any = self.vector(ty);
                    (
                        ty.to_string(),
                        self.call(ty, "vand", format!("{ty} poison, {ty} {any}, {} 120, iXLEN -1", ty.element)),
                    )
                }
                Role::Fraction => {
                    let ty = narrow(&mut self.random, key.bits / 2).expect("it is smaller");
                    (ty.to_string(), self.vector(ty))
                }
                Role::Address if intrinsic.is_load() => ("ptr".into(), self.input()),
                Role::Address => {
                    let offset = STORE_AREA + 512 * self.random.usize(..8);
                    ("ptr".into(), self.value(format!("getelementptr i8, ptr %out, i32 {offset}")))
                }
                Role::Stride => ("iXLEN".into(), if self.random.bool() { "16".into() } else { self.small(8) }),
                Role::Mask => (key.mask().to_string(), mask.insert(self.vector(key.mask())).clone()),
                Role::Carry => (key.mask().to_string(), self.vector(key.mask())),
                Role::Vxrm => ("iXLEN".into(), self.random.u32(..4).to_string()),
                Role::Frm => ("iXLEN".into(), [0, 1, 2, 3, 4, 7, 7][self.random.usize(..7)].to_string()),
                Role::Length => ("iXLEN".into(), length.clone()),
                Role::Policy => ("iXLEN".into(), if is_agnostic { self.random.u32(1..4) } else { 0 }.to_string()),
                Role::Width => ("iXLEN".into(), key.bits.ilog2().to_string()),
            };
            operands.push(format!("{ty} {value}"));
        }
        let (name, operands) = (&intrinsic.name, operands.join(", "));
        let value = match signature.results[..] {
            [] => return writeln!(self.text, "  call void @llvm.riscv.{name}({operands})").expect("room for text"),
            [role @ (Role::Length | Role::Scalar(_))] => {
                let ty = if role == Role::Length { "iXLEN" } else { result.element };
                let (value, address) = (self.call(ty, name, operands), self.output(8));
                return writeln!(self.text, "  store {ty} {value}, ptr {address}").expect("room for text");
            }
            [_] => self.call(result, name, operands),
            _ => {
                let both = format!("{{{result}, iXLEN}}");
                let pair = self.call(&both, name, operands);
                let loaded = self.value(format!("extractvalue {both} {pair}, 1"));
                self.lengths.push(loaded);
                self.value(format!("extractvalue {both} {pair}, 0"))
            }
        };
        self.keep(result, value, &length, mask.filter(|_| is_agnostic), is_agnostic);
    }

    /// Adds a result to the known vectors, with all its elements defined.
    fn keep(&mut self, mut ty: Type, mut value: String, length: &str, mask: Option<String>, is_agnostic: bool) {
        let (is_mask, bits) = (ty.bits == 1, ty.mask());
        if is_mask {
            ty = Type::int(8, ty.lanes).expect("bytes fit");
            let zero = self.call(ty, "vmv.v.x", format!("{ty} poison, i8 0, iXLEN -1"));
            value = self.call(ty, "vmerge", format!("{ty} {zero}, {ty} {zero}, i8 1, {bits} {value}, iXLEN {length}"));
        }
        if is_agnostic {
            let old = self.vector(ty);
            value = match mask {
                Some(mask) => self.call(
                    ty,
                    "vmerge",
                    format!("{ty} {old}, {ty} {old}, {ty} {value}, {bits} {mask}, iXLEN {length}"),
                ),
                None => self.call(ty, "vmv.v.v", format!("{ty} {old}, {ty} {value}, iXLEN {length}")),
            };
        }
        if is_mask {
            let again = self.call(bits, "vmseq", format!("{ty} {value}, i8 1, iXLEN -1"));
            self.vectors.push((bits, again));
        }
        self.vectors.push((ty, value));
    }
}
