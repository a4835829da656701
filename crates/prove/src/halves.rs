//! Compares the legalized operations on `f16` and `bf16` with the interpreter's exact arithmetic.

use lowr_codegen::legalize::{ANY, Condition, INT, Rules, Sample, one_of};
use lowr_ir::interpret::{Datum, Machine};
use lowr_ir::{Module, Op, Type};

use crate::float::Format;
use crate::{Fired, Result, legalized};

const SAMPLES: &str = "fneg T, fabs T, sqrt T, floor T, ceil T, ftrunc T, rint T, nearbyint T, round T, roundeven T, \
    canonicalize T, is_fpclass T 612, frexp_fraction T, frexp_exponent T, lround T, lrint T, fpext T to f32, \
    fpext T to f64, fptosi T to i32, fptoui T to i32, fptosi_sat T to i8, fptoui_sat T to i8, sitofp i16 to T, \
    uitofp i16 to T, fma T";

pub fn samples() -> Result<Vec<Sample>> {
    let of_type = |ty| SAMPLES.split(", ").map(move |text| text.replace('T', ty).parse());
    Ok(["f16", "bf16"].into_iter().flat_map(of_type).collect::<std::result::Result<_, String>>()?)
}

/// Computes in `f32` and `f64`, and converts between `f16` and either.
fn target() -> Rules {
    Rules::new(Type::I64, |rules| {
        let native = one_of(&[Type::F16, Type::F32, Type::F64]);
        rules.values().legal(ANY);
        rules.on(&[Op::Bitcast, Op::Select]).legal(ANY);
        rules.on(&[Op::FpExt, Op::FpTrunc]).legal(native.with(native));
        let on_ints = &Op::ALL[Op::Add as usize..=Op::SExt as usize];
        rules.on(on_ints).legal(INT);
        let (wide, arithmetic) = (ANY.of_floats().wider_than(16), &Op::ALL[Op::FAdd as usize..=Op::Math as usize]);
        rules.on(&[Op::FpToSi, Op::FpToUi, Op::LRound, Op::LRint, Op::FrexpExponent]).legal(INT.with(wide));
        rules.on(&[Op::FCmp, Op::SiToFp, Op::UiToFp]).legal(wide);
        rules.on(&[Op::Round]).lower(wide);
        rules.on(arithmetic).legal(wide);
    })
}

/// Each product of significands that lies halfway between two results, with addends that a wider sum would lose.
fn halfway_cases(format: Format) -> Vec<Vec<u64>> {
    const SIGN: u64 = 1 << 15;
    let one = 1u64 << (format.precision - 1);
    let mut cases = Vec::new();
    for (x, y) in (one..2 * one).flat_map(|x| (x..2 * one).map(move |y| (x, y))) {
        if (x * y).ilog2() - (x * y).trailing_zeros() == format.precision {
            let [x, y] = [x, y].map(|significand| format.power_of_two(7) | (significand - one));
            let addends = [1, format.power_of_two(-12), format.power_of_two(-41), format.power_of_two(-100)];
            cases.extend(addends.into_iter().flat_map(|addend| [vec![x, y, addend], vec![x, y, addend | SIGN]]));
        }
    }
    cases
}

/// Gives the rules that were run on every input.
pub fn check(sample: &Sample) -> Result<Fired> {
    let mut fired = Fired::new();
    let (source, legal) = legalized(&target(), sample, &mut fired)?;
    let inputs = match Format::of(sample.ty) {
        Some(format) if sample.op == Op::Fma => {
            fired.clear();
            halfway_cases(format)
        }
        _ => (0..1 << 16).map(|bits| vec![bits]).collect(),
    };
    let module = Module::default();
    let mut machine = Machine::new(&module, [])?;
    machine.steps_left = u64::MAX;
    for input in inputs {
        let arguments: Vec<Datum> = input.iter().map(|&bits| Datum::new(sample.ty, bits.into())).collect();
        let (expected, found) = (machine.call(&source, &arguments)?, machine.call(&legal, &arguments)?);
        if !found[0].refines(&expected[0]) {
            return Err(format!("`{sample}` gives {found:?} on {arguments:?}, not {expected:?}").into());
        }
    }
    Ok(fired)
}
