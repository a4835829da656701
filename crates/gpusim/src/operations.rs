//! What each arithmetic operation means, once for the scalar and vector units and for every generation and width.

use std::collections::HashMap;
use std::f64::consts::TAU;
use std::sync::LazyLock;

use rustc_apfloat::Round;

use crate::float::{self, BRAIN, DOUBLE, Format, HALF, Mode, SINGLE, is_signalling, power_of_two};
use crate::{field, ones, sign_extend};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type {
    pub bits: u32,
    pub signed: bool,
    pub format: Option<Format>,
}

pub const U32: Type = Type::unsigned(32);
pub const U64: Type = Type::unsigned(64);

impl Type {
    pub const fn unsigned(bits: u32) -> Type {
        Type { bits, signed: false, format: None }
    }

    pub fn float(format: Format) -> Type {
        Type { bits: format.bits(), signed: false, format: Some(format) }
    }

    pub fn parse(name: &str) -> Option<Type> {
        if let Some(at) = ["f16", "bf16", "f32", "f64"].iter().position(|&each| each == name) {
            return Some(Type::float([HALF, BRAIN, SINGLE, DOUBLE][at]));
        }
        let bits = name.strip_prefix(['b', 'u', 'i'])?.parse().ok().filter(|bits| (4..=64).contains(bits))?;
        Some(Type { bits, signed: name.starts_with('i'), format: None })
    }

    pub fn dwords(self) -> usize {
        self.bits.div_ceil(32) as usize
    }

    /// The number that the low bits of `bits` stand for.
    #[inline]
    pub fn extend(self, bits: u64) -> i128 {
        if self.signed { sign_extend(bits, self.bits).into() } else { (bits & ones(self.bits)).into() }
    }

    pub fn saturate(self, value: i128) -> i128 {
        let low = if self.signed { -1 << (self.bits - 1) } else { 0 };
        value.clamp(low, low + i128::from(ones(self.bits)))
    }
}

/// One lane's operands: `a` to `d` as integers or bit patterns, `x` to `z` as real numbers.
pub struct Lane {
    pub a: i128,
    pub b: i128,
    pub c: i128,
    pub d: i128,
    pub x: f64,
    pub y: f64,
    pub z: f64,
    pub index: usize,
    /// The first and last types in the mnemonic.
    pub to: Type,
    pub from: Type,
    pub mode: Mode,
    /// For a comparison, the outcomes that satisfy it: 1 less, 2 equal, 4 greater, 8 unordered.
    /// For a dot product of mixed signs, a bit for each operand that is signed. For `bitop3`, the truth table.
    pub predicate: u32,
    /// Set by an operation whose flag is [`Flag::Own`].
    pub flag: bool,
}

/// An integer result is exact, so that its carry, overflow and saturation follow from it.
#[derive(Clone, Copy)]
pub enum Meaning {
    Integer(fn(&mut Lane) -> i128),
    Real(fn(&mut Lane) -> f64),
}

/// What goes to scc, or to a vector instruction's second result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flag {
    None,
    NonZero,
    Carry,
    Own,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Denormals {
    ByMode,
    Flushed,
    /// Transcendental: flushed in f32, and by the mode in other formats.
    Approximate,
    KeptBeforeGfx9,
}

#[derive(Clone, Copy)]
pub struct Operation {
    /// Mnemonics without their unit, and without their types unless the signature spells those out.
    names: &'static str,
    /// The result's type, then the sources'. `D` and `S` are the mnemonic's first and last types, `m` is a lane mask
    /// or scc, `k` is a 16-bit immediate of type `D`, and `=` is the old value of the result.
    pub signature: &'static str,
    pub meaning: Meaning,
    pub flag: Flag,
    pub denormals: Denormals,
}

const fn int(names: &'static str, signature: &'static str, run: fn(&mut Lane) -> i128) -> Operation {
    Operation { names, signature, meaning: Meaning::Integer(run), flag: Flag::None, denormals: Denormals::ByMode }
}

const fn real(names: &'static str, signature: &'static str, run: fn(&mut Lane) -> f64) -> Operation {
    Operation { names, signature, meaning: Meaning::Real(run), flag: Flag::None, denormals: Denormals::ByMode }
}

/// An integer operation whose scalar form sets scc if the result is not zero.
const fn logic(names: &'static str, signature: &'static str, run: fn(&mut Lane) -> i128) -> Operation {
    int(names, signature, run).flag(Flag::NonZero)
}

const fn carrying(names: &'static str, signature: &'static str, run: fn(&mut Lane) -> i128) -> Operation {
    int(names, signature, run).flag(Flag::Carry)
}

const fn approximate(names: &'static str, run: fn(&mut Lane) -> f64) -> Operation {
    real(names, "D D", run).denormals(Denormals::Approximate)
}

const fn choosing(names: &'static str, signature: &'static str, run: fn(&mut Lane) -> f64) -> Operation {
    real(names, signature, run).denormals(Denormals::KeptBeforeGfx9)
}

impl Operation {
    const fn flag(self, flag: Flag) -> Operation {
        Operation { flag, ..self }
    }

    const fn denormals(self, denormals: Denormals) -> Operation {
        Operation { denormals, ..self }
    }
}

#[rustfmt::skip]
static OPERATIONS: &[Operation] = &[
    int("mov movrels movreld movrelsd accvgpr_read accvgpr_write accvgpr_mov", "D D", |l| l.a),
    int("movk", "D k", |l| l.a),
    int("cmov", "D D m =", |l| if l.b == 1 { l.a } else { l.c }),
    int("cmovk", "D k m =", |l| if l.b == 1 { l.a } else { l.c }),
    int("cselect", "D D D m", |l| if l.c == 1 { l.a } else { l.b }),
    int("cndmask", "D D D m", |l| if l.c == 1 { l.b } else { l.a }),
    int("sext", "D S", |l| l.a),

    carrying("add add_co", "D D D", |l| l.a + l.b),
    carrying("sub sub_co", "D D D", |l| l.a - l.b),
    carrying("subrev subrev_co", "D D D", |l| l.b - l.a),
    int("add_nc", "D D D", |l| l.a + l.b),
    int("sub_nc", "D D D", |l| l.a - l.b),
    int("subrev_nc", "D D D", |l| l.b - l.a),
    carrying("addc addc_co add_co_ci", "D D D m", |l| l.a + l.b + l.c),
    carrying("subb subb_co sub_co_ci", "D D D m", |l| l.a - l.b - l.c),
    carrying("subbrev subbrev_co subrev_co_ci", "D D D m", |l| l.b - l.a - l.c),
    carrying("addk addk_co", "D k =", |l| l.a + l.b),
    int("add3", "D D D D", |l| l.a + l.b + l.c),
    int("mul mul_lo", "D S S", |l| l.a.wrapping_mul(l.b)),
    int("mulk", "D k =", |l| l.a * l.b),
    int("mul_hi", "D S S", |l| (l.a * l.b) >> 32),
    carrying("mad mad_co mad_legacy", "D S S D", |l| l.a * l.b + l.c),
    logic("abs", "D D", |l| l.a.abs()),
    logic("absdiff", "D D D", |l| l.to.extend((l.a - l.b) as u64).abs()),
    int("sad", "u32 u32 u32 u32", |l| l.elements(l.to, l.to).map(|(a, b)| (a - b).abs()).sum::<i128>() + l.c),
    int("min", "D D D", |l| { l.flag = l.a < l.b; l.a.min(l.b) }).flag(Flag::Own),
    int("max", "D D D", |l| { l.flag = l.a > l.b; l.a.max(l.b) }).flag(Flag::Own),
    int("min3", "D D D D", |l| l.a.min(l.b).min(l.c)),
    int("max3", "D D D D", |l| l.a.max(l.b).max(l.c)),
    int("med3", "D D D D", |l| l.c.clamp(l.a.min(l.b), l.a.max(l.b))),
    int("minmax", "D D D D", |l| l.a.min(l.b).max(l.c)),
    int("maxmin", "D D D D", |l| l.a.max(l.b).min(l.c)),

    logic("not", "D D", |l| !l.a),
    logic("and", "D D D", |l| l.a & l.b),
    logic("or", "D D D", |l| l.a | l.b),
    logic("xor", "D D D", |l| l.a ^ l.b),
    logic("nand", "D D D", |l| !(l.a & l.b)),
    logic("nor", "D D D", |l| !(l.a | l.b)),
    logic("xnor", "D D D", |l| !(l.a ^ l.b)),
    logic("andn1 and_not0", "D D D", |l| !l.a & l.b),
    logic("andn2 and_not1", "D D D", |l| l.a & !l.b),
    logic("orn1 or_not0", "D D D", |l| !l.a | l.b),
    logic("orn2 or_not1", "D D D", |l| l.a | !l.b),
    int("or3", "D D D D", |l| l.a | l.b | l.c),
    int("xor3", "D D D D", |l| l.a ^ l.b ^ l.c),
    int("and_or", "D D D D", |l| l.a & l.b | l.c),
    int("xad", "D D D D", |l| (l.a ^ l.b) + l.c),
    int("bfi", "D D D D", |l| l.a & l.b | !l.a & l.c),
    int("bitop3", "D D D D", |l| (0..8).filter(|row| l.predicate >> row & 1 == 1).map(|row| l.minterm(row)).sum()),
    logic("quadmask", "D D", |l| (0..16).filter(|quad| l.a >> (4 * quad) & 15 != 0).map(|quad| 1 << quad).sum()),
    int("bitreplicate", "D S", |l| (0..32).map(|at| ((l.a >> at & 1) * 3) << (2 * at)).sum()),
    logic("wqm", "D D", |l| (0..64).step_by(4).filter(|at| l.a >> at & 15 != 0).map(|at| 15 << at).sum()),

    logic("lshl", "D D u32", |l| l.a << l.shift(l.b)),
    logic("lshr ashr", "D D u32", |l| l.a >> l.shift(l.b)),
    int("lshlrev", "D u16 D", |l| l.b << l.shift(l.a)),
    int("lshrrev ashrrev", "D u16 D", |l| l.b >> l.shift(l.a)),
    int("lshl_add_u64", "u64 u64 u32 u64", |l| (l.a << (l.b & 7)) + l.c),
    int("lshl_add", "D D u32 D", |l| (l.a << l.shift(l.b)) + l.c),
    int("add_lshl", "D D D u32", |l| (l.a + l.b) << l.shift(l.c)),
    int("lshl_or", "D D u32 D", |l| l.a << l.shift(l.b) | l.c),
    carrying("lshl1_add", "D D D", |l| (l.a << 1) + l.b),
    carrying("lshl2_add", "D D D", |l| (l.a << 2) + l.b),
    carrying("lshl3_add", "D D D", |l| (l.a << 3) + l.b),
    carrying("lshl4_add", "D D D", |l| (l.a << 4) + l.b),
    int("alignbit", "D D D u16", |l| (l.a << 32 | l.b) >> (l.c & 31)),
    int("alignbyte", "D D D u16", |l| (l.a << 32 | l.b) >> (8 * (l.c & 3))),
    int("perm", "D D D D", |l| (0..32).step_by(8).map(|at| permuted_byte(l.a << 32 | l.b, l.c >> at & 255) << at).sum()),
    logic("s_bfe", "D D u32", |l| l.extract(l.b, l.b >> 16 & 127)),
    int("v_bfe", "D D u32 u32", |l| l.extract(l.b, l.c & 31)),
    int("bfm", "D u32 u32", |l| ((1 << l.shift(l.a)) - 1) << l.shift(l.b)),
    int("bitset0", "D u32 =", |l| l.b & !(1 << l.shift(l.a))),
    int("bitset1", "D u32 =", |l| l.b | 1 << l.shift(l.a)),
    int("bitcmp0", "m D u32", |l| !l.a >> l.shift(l.b) & 1),
    int("bitcmp1", "m D u32", |l| l.a >> l.shift(l.b) & 1),
    int("brev bfrev", "D D", |l| ((l.a as u64).reverse_bits() >> (64 - l.to.bits)).into()),
    logic("bcnt0", "D S", |l| (l.from.bits - l.a.count_ones()).into()),
    logic("bcnt1", "D S", |l| l.a.count_ones().into()),
    int("bcnt", "D S D", |l| i128::from(l.a.count_ones()) + l.b),
    int("mbcnt_lo", "D S D", |l| i128::from((l.a & ((1 << l.index) - 1)).count_ones()) + l.b),
    int("mbcnt_hi", "D S D", |l| i128::from((l.a << 32 & ((1 << l.index) - 1)).count_ones()) + l.b),
    int("ff0", "D S", |l| if l.a.count_ones() == l.from.bits { -1 } else { l.a.trailing_ones().into() }),
    int("ff1 ffbl ctz", "D S", |l| if l.a == 0 { -1 } else { l.a.trailing_zeros().into() }),
    int("flbit ffbh clz cls", "D S", |l| match l.a.max(!l.a) {
        0 => -1,
        bits => (bits.leading_zeros() + l.from.bits - 128).into(),
    }),
    int("pack_ll", "D u32 u32", |l| pack(l.a, l.b)),
    int("pack_lh", "D u32 u32", |l| pack(l.a, l.b >> 16)),
    int("pack_hl", "D u32 u32", |l| pack(l.a >> 16, l.b)),
    int("pack_hh", "D u32 u32", |l| pack(l.a >> 16, l.b >> 16)),
    int("pack", "D S S", |l| pack(l.a, l.b)),

    int("cmp", "m D D", |l| l.compare()),
    int("cmpk", "m D k", |l| l.compare()),
    int("cmp_class", "m D u16", |l| l.b >> l.class() & 1),

    int("cvt", "D S", |l| l.to.saturate(l.x as i128)),
    int("cvt_flr cvt_floor", "D S", |l| l.to.saturate(l.x.floor() as i128)),
    int("cvt_rpi cvt_nearest", "D S", |l| l.to.saturate((l.x + 0.5).floor() as i128)),
    real("cvt", "D S", |l| l.x),
    real("cvt_hi_f32_f16", "f32 u32", |l| HALF.value(l.a as u64 >> 16)),
    real("cvt_f32_ubyte0", "f32 u32", |l| (l.a & 255) as f64),
    real("cvt_f32_ubyte1", "f32 u32", |l| (l.a >> 8 & 255) as f64),
    real("cvt_f32_ubyte2", "f32 u32", |l| (l.a >> 16 & 255) as f64),
    real("cvt_f32_ubyte3", "f32 u32", |l| (l.a >> 24) as f64),
    int("cvt_pk_u16_u32 cvt_pk_i16_i32", "u32 S S", |l| pack(l.to.saturate(l.a), l.to.saturate(l.b))),
    int("sat_pk_u8_i16", "u16 u32", |l| l.elements(l.from, l.from).zip([0, 8]).map(|((a, _), at)| l.to.saturate(a) << at).sum()),
    int("cvt_pkrtz_f16_f32 cvt_pk_rtz_f16_f32", "u32 S S", |l| l.pack_floats(Round::TowardZero)),
    int("cvt_pk_f16_f32 cvt_pk_bf16_f32", "u32 S S", |l| l.pack_floats(Round::NearestTiesToEven)),

    real("add", "D D D", |l| l.fma(l.x, 1.0, l.y)),
    real("sub", "D D D", |l| l.fma(l.y, -1.0, l.x)),
    real("subrev", "D D D", |l| l.fma(l.x, -1.0, l.y)),
    real("mul", "D D D", |l| l.scaled_product(l.y, 0)),
    real("mul_legacy mul_dx9_zero", "D D D", |l| if l.x == 0.0 || l.y == 0.0 { 0.0 } else { l.scaled_product(l.y, 0) }),
    real("fma fmaak fmamk fma_legacy_f16", "D D D D", |l| l.fma(l.x, l.y, l.z)),
    real("fmac", "D D D =", |l| l.fma(l.x, l.y, l.z)),
    real("mad madak madmk mad_legacy_f16", "D D D D", |l| l.mad()).denormals(Denormals::Flushed),
    real("mac", "D D D =", |l| l.mad()).denormals(Denormals::Flushed),
    real("ldexp_f16", "f16 f16 i16", |l| l.scaled_product(1.0, l.b as i32)),
    real("ldexp", "D D i32", |l| l.scaled_product(1.0, l.b as i32)),
    real("frexp_mant", "D D", |l| float::frexp(l.x).0),
    int("frexp_exp", "D S", |l| float::frexp(l.x).1.into()),
    real("floor", "D D", |l| l.x.floor()),
    real("ceil", "D D", |l| l.x.ceil()),
    real("trunc", "D D", |l| l.x.trunc()),
    real("rndne", "D D", |l| l.x.round_ties_even()),
    real("fract", "D D", |l| (l.x - l.x.floor()).clamp(0.0, 1.0 - power_of_two(-1 - l.format().fraction as i32))),
    choosing("min min_num", "D D D", |l| l.min(l.x, l.y)),
    choosing("max max_num", "D D D", |l| l.max(l.x, l.y)),
    choosing("min3 min3_num", "D D D D", |l| l.min(l.min(l.x, l.y), l.z)),
    choosing("max3 max3_num", "D D D D", |l| l.max(l.max(l.x, l.y), l.z)),
    choosing("minmax minmax_num", "D D D D", |l| l.max(l.min(l.x, l.y), l.z)),
    choosing("maxmin maxmin_num", "D D D D", |l| l.min(l.max(l.x, l.y), l.z)),
    choosing("med3 med3_num", "D D D D", |l| match l.x.is_nan() || l.y.is_nan() || l.z.is_nan() {
        true => l.min(l.min(l.x, l.y), l.z),
        false => l.max(l.min(l.x, l.y), l.min(l.max(l.x, l.y), l.z)),
    }),
    choosing("min_legacy", "D D D", |l| if l.x < l.y { l.x } else { l.y }),
    choosing("max_legacy", "D D D", |l| if l.x > l.y { l.x } else { l.y }),
    real("minimum", "D D D", |l| minimum(l.x, l.y)),
    real("maximum", "D D D", |l| maximum(l.x, l.y)),
    real("minimum3", "D D D D", |l| minimum(minimum(l.x, l.y), l.z)),
    real("maximum3", "D D D D", |l| maximum(maximum(l.x, l.y), l.z)),
    real("minimummaximum", "D D D D", |l| maximum(minimum(l.x, l.y), l.z)),
    real("maximumminimum", "D D D D", |l| minimum(maximum(l.x, l.y), l.z)),

    approximate("rcp rcp_iflag", |l| 1.0 / l.x),
    approximate("rsq", |l| 1.0 / l.x.sqrt()),
    approximate("sqrt", |l| l.x.sqrt()),
    approximate("exp", |l| l.x.exp2()),
    approximate("log", |l| l.x.log2()),
    approximate("sin", |l| (l.x % 1.0 * TAU).sin()),
    approximate("cos", |l| (l.x % 1.0 * TAU).cos()),
    real("trig_preop", "D D u32", |l| l.trig_preop()),
    real("div_scale", "D D D D", |l| l.div_scale()).flag(Flag::Own),
    real("div_fmas", "D D D D m", |l| l.div_fmas()),
    real("div_fixup div_fixup_legacy", "D D D D", |l| l.div_fixup()),

    real("dot2", "D u32 u32 D", |l| l.dot()),
    real("dot2c dot2acc", "D u32 u32 =", |l| l.dot()),
    int("dot2 dot4 dot8", "D u32 u32 D", |l| l.elements(l.from, l.from).map(|(a, b)| a * b).sum::<i128>() + l.c),
    int("dot4_i32_iu8", "i32 u32 u32 i32", |l| l.mixed_sign_dot(8)),
    int("dot8_i32_iu4", "i32 u32 u32 i32", |l| l.mixed_sign_dot(4)),
    int("dot2c dot4c dot8c", "D u32 u32 =", |l| l.elements(l.from, l.from).map(|(a, b)| a * b).sum::<i128>() + l.c),
];

static BY_NAME: LazyLock<HashMap<&str, Vec<usize>>> = LazyLock::new(|| {
    let mut indices = HashMap::<_, Vec<_>>::new();
    for (index, operation) in OPERATIONS.iter().enumerate() {
        operation.names.split(' ').for_each(|name| indices.entry(name).or_default().push(index));
    }
    indices
});

/// Finds `name`, which has no unit prefix. Returns the operation and the mnemonic's first and last types.
pub fn find(unit: &str, name: &str) -> Option<(&'static Operation, Type, Type)> {
    let (mut stem, mut types) = (name, Vec::new());
    while let Some((rest, ty)) = stem.rsplit_once('_').and_then(|(rest, word)| Some((rest, Type::parse(word)?))) {
        stem = rest;
        types.push(ty);
    }
    let (to, from) = (*types.last().unwrap_or(&U32), *types.first().unwrap_or(&U32));
    let called = |name: &str| {
        let own = BY_NAME.get(name).into_iter().chain(BY_NAME.get(format!("{unit}{name}").as_str()));
        own.flatten().copied().collect::<Vec<usize>>()
    };
    let suits = |operation: &Operation| {
        operation.signature.starts_with('m') || matches!(operation.meaning, Meaning::Real(_)) == to.format.is_some()
    };
    let by_stem = || called(stem).into_iter().filter(|&index| suits(&OPERATIONS[index])).min();
    let operation = &OPERATIONS[called(name).into_iter().min().or_else(by_stem)?];
    Some((operation, to, from))
}

/// The outcomes that satisfy the comparison `name`.
pub fn predicate(name: &str) -> Option<u32> {
    let names = ["f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "tru"];
    let name = match name {
        "ne" => "lg",
        "t" => "tru",
        name => name,
    };
    names.iter().position(|&each| each == name).map(|outcomes| outcomes as u32)
}

fn pack(low: i128, high: i128) -> i128 {
    low & 0xffff | high << 16
}

fn permuted_byte(bytes: i128, selector: i128) -> i128 {
    match selector {
        ..8 => bytes >> (8 * selector) & 255,
        8..12 => (bytes >> (16 * (selector - 8) + 15) & 1) * 255,
        12 => 0,
        _ => 255,
    }
}

fn minimum(x: f64, y: f64) -> f64 {
    if x.is_nan() || !y.is_nan() && x.total_cmp(&y).is_le() { x } else { y }
}

fn maximum(x: f64, y: f64) -> f64 {
    -minimum(-x, -y)
}

impl Lane {
    fn shift(&self, count: i128) -> u32 {
        count as u32 & (self.to.bits - 1)
    }

    fn extract(&self, offset: i128, width: i128) -> i128 {
        let bits = (width as u32).min(self.to.bits);
        if bits == 0 { 0 } else { Type { bits, ..self.to }.extend((self.a >> self.shift(offset)) as u64) }
    }

    /// The elements packed into the first two operands.
    fn elements(&self, left: Type, right: Type) -> impl Iterator<Item = (i128, i128)> {
        let (a, b) = (self.a as u64, self.b as u64);
        (0..32).step_by(left.bits as usize).map(move |at| (left.extend(a >> at), right.extend(b >> at)))
    }

    /// The bits at which the three operands spell the number `row`.
    fn minterm(&self, row: u32) -> i128 {
        let matching = |operand: i128, bit: u32| if row & bit == 0 { !operand } else { operand };
        matching(self.a, 4) & matching(self.b, 2) & matching(self.c, 1)
    }

    fn mixed_sign_dot(&self, bits: u32) -> i128 {
        let [left, right] = [1, 2].map(|operand| Type { bits, signed: self.predicate & operand != 0, format: None });
        self.elements(left, right).map(|(a, b)| a * b).sum::<i128>() + self.c
    }

    fn compare(&self) -> i128 {
        let order = if self.to.format.is_some() { self.x.partial_cmp(&self.y) } else { Some(self.a.cmp(&self.b)) };
        (self.predicate >> order.map_or(3, |order| order as i32 + 1) & 1).into()
    }

    fn class(&self) -> u32 {
        let value = self.format().value(self.a as u64);
        let size = match value.abs() {
            0.0 => 0,
            f64::INFINITY => 3,
            magnitude if magnitude.is_nan() => return u32::from(!is_signalling(value)),
            magnitude => 1 + u32::from(magnitude >= self.format().smallest_normal()),
        };
        if value.is_sign_negative() { 5 - size } else { 6 + size }
    }

    fn format(&self) -> Format {
        self.to.format.unwrap_or(SINGLE)
    }

    fn pack_floats(&self, round: Round) -> i128 {
        pack(self.format().encode(self.x, round).into(), self.format().encode(self.y, round).into())
    }

    fn fused(&self, operands: [f64; 3], scale: i32) -> f64 {
        self.format().fused(operands, scale, self.mode.round(self.format()))
    }

    fn fma(&self, x: f64, y: f64, z: f64) -> f64 {
        self.fused([x, y, z], 0)
    }

    fn scaled_product(&self, factor: f64, scale: i32) -> f64 {
        self.fused([self.x, factor, 0f64.copysign(self.x * factor)], scale)
    }

    fn mad(&self) -> f64 {
        let format = self.format();
        let product = format.flush(format.encode(self.x * self.y, self.mode.round(format)));
        self.fma(format.value(product), 1.0, self.z)
    }

    fn dot(&self) -> f64 {
        let format = self.from.format.unwrap_or(HALF);
        self.elements(self.from, self.from)
            .fold(self.z, |sum, (a, b)| sum + format.value(a as u64) * format.value(b as u64))
    }

    fn min(&self, x: f64, y: f64) -> f64 {
        let signals = |value| self.mode.is_ieee() && is_signalling(value);
        match () {
            _ if signals(x) || signals(y) => f64::from_bits(minimum(x, y).to_bits() | f64::NAN.to_bits()),
            _ if x.is_nan() => y,
            _ if y.is_nan() => x,
            _ => minimum(x, y),
        }
    }

    fn max(&self, x: f64, y: f64) -> f64 {
        -self.min(-x, -y)
    }

    fn trig_preop(&self) -> f64 {
        let exponent = DOUBLE.biased_exponent(self.a as u64);
        let skipped = field(self.b as u64, 0, 5) as i32 * 53 + (exponent - 1077).max(0);
        let scale = -53 - skipped + if exponent >= 1968 { 128 } else { 0 };
        self.fused([float::two_over_pi(skipped as u32) as f64, 1.0, 0.0], scale)
    }

    /// The power of two by which a division's operands are moved away from the ends of the range.
    fn division_scale(&self) -> i32 {
        if self.format() == DOUBLE { 128 } else { 64 }
    }

    /// How far the exponent of a division's numerator, `c`, exceeds that of its denominator, `b`.
    fn exponent_gap(&self) -> i32 {
        self.format().biased_exponent(self.c as u64) - self.format().biased_exponent(self.b as u64)
    }

    /// Scales `x`, which is the denominator `y` or the numerator `z`. The flag says that the quotient changes.
    fn div_scale(&mut self) -> f64 {
        let (format, up) = (self.format(), self.division_scale());
        let tiny = |value: f64| value.abs() < format.smallest_normal();
        let (wide_gap, small_numerator) = if format == DOUBLE { (768, 53) } else { (96, 23) };
        let (denominator, numerator) = match (tiny(1.0 / self.y), tiny(self.z / self.y)) {
            _ if self.y == 0.0 || self.z == 0.0 => return f64::NAN,
            _ if self.exponent_gap() >= wide_gap => (up, 0),
            _ if tiny(self.y) => (up, up),
            (true, true) => (-up, 0),
            (true, false) => (-up, -up),
            (false, true) => (0, up),
            _ if format.biased_exponent(self.c as u64) <= small_numerator => (up, up),
            _ => (0, 0),
        };
        self.flag = denominator != numerator;
        self.x * power_of_two(if self.x == self.y { denominator } else { numerator })
    }

    fn div_fmas(&self) -> f64 {
        let direction = if self.z.abs() >= 1.0 { 1 } else { -1 };
        self.fused([self.x, self.y, self.z], self.d as i32 * direction * self.division_scale())
    }

    /// Gives the quotient `x` of `z` by `y` its sign and special cases.
    fn div_fixup(&self) -> f64 {
        let (format, exact) = (self.format(), self.z / self.y);
        let special = |value: f64| value == 0.0 || !value.is_finite();
        match () {
            _ if special(self.y) || special(self.z) => exact,
            _ if self.exponent_gap() < -format.bias() - format.fraction as i32 => 0f64.copysign(exact),
            _ if self.x.is_nan() => f64::INFINITY.copysign(exact),
            _ => self.x.copysign(exact),
        }
    }
}
