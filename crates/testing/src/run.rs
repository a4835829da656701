//! Reads a module, and interprets its generated functions on seeded inputs.

use lowr_ir::interpret::{Datum, Fault, Machine};
use lowr_ir::{Function, Module, Type};
use lowr_reader::{Platform, Reader, Scratch, TargetIntrinsic};

use crate::generate::DATA_LAYOUT;
use crate::{BUFFER_BYTES, MOST_FUNCTIONS};

/// How often each function is called.
pub(crate) const ROUNDS: usize = 3;

/// For some functions, `%in` starts with this many bytes that are the same in all rounds.
pub(crate) const COMMON_BYTES: usize = 1024;

pub(crate) fn has_common_start(function: usize) -> bool {
    function % 2 == 1
}

/// What `%in` and `%out` hold before a call.
pub(crate) fn buffers(seed: u64, call: usize) -> [Vec<u8>; 2] {
    let mut own = contents(seed, call);
    if has_common_start(call / ROUNDS) {
        own[0][..COMMON_BYTES].copy_from_slice(&contents(seed, call - call % ROUNDS)[0][..COMMON_BYTES]);
    }
    own
}

/// Runs of small numbers, edge values, ordinary floats and noise.
fn contents(seed: u64, call: usize) -> [Vec<u8>; 2] {
    let mut rng = fastrand::Rng::with_seed(seed.rotate_left(32) ^ call as u64);
    let mut word = || {
        let (noise, small) = (rng.u64(..), rng.i8(-20..20));
        let single = |number: i8| u64::from((f32::from(number) / 4.0).to_bits());
        match rng.u8(..12) {
            0 => i64::from(small) as u64,
            1 => [0, u64::MAX, 1 << 63, u64::MAX >> 1][rng.usize(..4)],
            2 => u64::from_le_bytes([(); 8].map(|()| [0, 0, 1, 0x7f, 0x80, 0xff, 0xff][rng.usize(..7)])),
            3 => noise >> rng.u32(..64),
            4 => (f64::from(small) / 4.0).to_bits(),
            5 => (rng.f64() * 200.0 - 100.0).to_bits(),
            6 => single(small) << 32 | single(noise as i8),
            _ => noise,
        }
    };
    [(); 2].map(|()| (0..BUFFER_BYTES / 8).flat_map(|_| word().to_le_bytes()).collect())
}

/// What `%out` holds after each call. Zeros stand for the calls of a function that does not exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outputs(pub(crate) Vec<u8>);

impl Outputs {
    /// Tells where these first differ from `expected`.
    pub fn compare(&self, expected: &Self) -> Result<(), String> {
        if self.0.len() != expected.0.len() {
            return Err(format!("there are {} bytes of output, not {}", self.0.len(), expected.0.len()));
        }
        let Some(at) = self.0.iter().zip(&expected.0).position(|(a, b)| a != b) else { return Ok(()) };
        let (call, row) = (at / BUFFER_BYTES, at / 16 * 16);
        Err(format!(
            "@f{}, round {}, %out + {}: the 16 bytes from {} are {:02x?}, not {:02x?}",
            call / ROUNDS,
            call % ROUNDS,
            at % BUFFER_BYTES,
            row % BUFFER_BYTES,
            &self.0[row..][..16],
            &expected.0[row..][..16],
        ))
    }
}

struct NoTarget;

impl Platform for NoTarget {
    fn data_layout(&self) -> &str {
        DATA_LAYOUT
    }

    fn intrinsic(&self, _: &[u8]) -> Option<TargetIntrinsic> {
        None
    }
}

/// A module with all its bodies, which a test may transform between runs.
#[derive(Clone)]
pub struct Program {
    pub module: Module,
    pub functions: Vec<Function>,
}

impl Program {
    /// Reads LLVM text or bitcode, with the data layout of x86-64.
    pub fn read(source: impl AsRef<[u8]>) -> Result<Self, lowr_reader::Error> {
        let (reader, mut scratch) = (Reader::new(source.as_ref(), &NoTarget)?, Scratch::default());
        let mut functions = vec![Function::default(); reader.bodies().len()];
        for (index, function) in functions.iter_mut().enumerate() {
            reader.read_body(index, &mut scratch, function)?;
        }
        Ok(Self { module: reader.module().clone(), functions })
    }

    pub fn function(&self, name: &str) -> Option<&Function> {
        self.functions.iter().find(|function| self.module[function.global].name == name.as_bytes())
    }

    /// Verifies every function, and calls whichever of `@f0`, `@f1` and so on exist, a few times each.
    pub fn interpret(&self, seed: u64) -> Result<Outputs, Fault> {
        self.interpret_within(seed, 10_000_000)
    }

    /// `steps` is the limit for each call.
    pub(crate) fn interpret_within(&self, seed: u64, steps: u64) -> Result<Outputs, Fault> {
        let mut machine = Machine::new(&self.module, &self.functions)?;
        let mut outputs = Vec::new();
        for call in 0..MOST_FUNCTIONS * ROUNDS {
            let Some(function) = self.function(&format!("f{}", call / ROUNDS)) else {
                outputs.extend_from_slice(&[0; BUFFER_BYTES]);
                continue;
            };
            let buffers = buffers(seed, call);
            let addresses = [machine.memory.allocate(&buffers[0])?, machine.memory.allocate(&buffers[1])?];
            machine.steps_left = steps;
            machine.call(function, &addresses.map(|address| Datum::new(Type::I64, address.into())))?;
            outputs.extend(machine.memory.read(addresses[1], BUFFER_BYTES as u64)?);
        }
        Ok(Outputs(outputs))
    }
}
