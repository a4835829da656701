//! Checks a call against a line of the table, and sorts its arguments by their roles.

use lowr_ir::{Function, Type, Value};

use super::{Entry, Gives, Shortcut};
use crate::features::Features;
use crate::isa::{self, Access, Bank, Field, Reg, Rounding, Scheme, Size, Traits};

/// The letters of the implicit registers, in the order of their numbers.
pub const IMPLICIT: [(u8, Reg); 5] =
    [(b'a', Reg::RAX), (b'c', Reg::RCX), (b'd', Reg::RDX), (b'D', Reg::RDI), (b'x', Reg::XMM0)];

/// What is absent is `Value::NONE`.
pub struct Call {
    pub entry: &'static Entry,
    pub reads: [Value; 3],
    pub implicit: [Value; IMPLICIT.len()],
    pub address: Value,
    pub indices: Value,
    pub mask: Value,
    /// The lanes that the mask keeps.
    pub kept: Value,
    /// The immediate, or the scale of the indices.
    pub imm: u8,
    pub rounding: Rounding,
}

/// Why a line does not fit. The later, the nearer it came.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Misfit {
    #[error("expected {0} arguments, found {1}")]
    Count(usize, usize),
    #[error("the result: expected {0}")]
    Result(String),
    #[error("argument {}: expected {}", .0 + 1, .1)]
    Argument(usize, String),
    #[error("needs {1}, which the function's processor lacks")]
    Features(std::cmp::Reverse<u32>, String),
    #[error("needs 512-bit vectors, which the function's \"min-legal-vector-width\" rules out")]
    Width,
}

fn missing(features: Features) -> Misfit {
    let names: Vec<_> = features.iter_names().map(|(name, _)| name.to_lowercase().replace('_', ".")).collect();
    Misfit::Features(std::cmp::Reverse(names.len() as u32), names.join(" and "))
}

/// How many bits a mask has, as a vector or as an integer.
fn mask_bits(ty: Type) -> Option<u32> {
    let least = if ty.is_scalar_int() { 8 } else { 2 };
    let bits = (ty.is_scalar_int() || ty.bits() == 1 && !ty.is_scalable()).then(|| ty.total_bits())?;
    (bits.is_power_of_two() && (least..=64).contains(&bits)).then_some(bits as u32)
}

fn require(is_met: bool, wanted: impl FnOnce() -> String) -> Result<(), String> {
    if is_met { Ok(()) } else { Err(wanted()) }
}

fn require_type(ty: Type, wanted: Type) -> Result<(), String> {
    require(ty == wanted, || wanted.to_string())
}

fn require_vector(ty: Type, bytes: u8) -> Result<(), String> {
    let (bits, has_lanes) = (8 * u64::from(bytes.max(16)), matches!(ty.bits(), 8 | 16 | 32 | 64) && !ty.is_scalable());
    require(ty.total_bits() == bits && has_lanes, || format!("a vector of {bits} bits"))
}

impl Entry {
    /// The operands of the row that are read as values.
    pub(super) fn read_operands(&self) -> impl Iterator<Item = isa::Operand> + use<> {
        let has_address = self.parameters().any(|role| role == "m");
        self.opcode.row().operands().iter().copied().filter(move |operand| {
            operand.access != Access::Write
                && operand.field != Field::Immediate
                && !(has_address && operand.may_be_memory())
        })
    }

    /// The vector that the row writes.
    pub(super) fn vector_of(&self, element: Type) -> Type {
        let bytes = self.opcode.row().operands()[0].bytes(self.size).max(16);
        element.vector(8 * u32::from(bytes) / element.bits())
    }

    fn check_results(&self, results: &[Type]) -> Result<(), String> {
        let wanted: &[Type] = match self.gives {
            Gives::Nothing => &[],
            Gives::Scalar(ty) => &[ty],
            Gives::Vector(element) => &[self.vector_of(element)],
            Gives::Test(_) => &[Type::I32],
            Gives::Attempt(ty) => &[ty, Type::I32],
            Gives::Pair(false) => &[Type::I64],
            Gives::Pair(true) => &[Type::I64, Type::I32],
            Gives::Carry => &[Type::I8, Type::int(8 * u32::from(self.size.bytes()))],
            Gives::Mask(lane_bits) => {
                let lanes = (8 * u32::from(self.size.bytes())).checked_div(lane_bits);
                let fits =
                    |ty: Type| lanes.is_none_or(|lanes| ty == Type::I1.vector(lanes) || ty == Type::int(lanes.max(8)));
                return require(matches!(*results, [ty] if mask_bits(ty).is_some() && fits(ty)), || "a mask".into());
            }
        };
        let names = || wanted.iter().map(Type::to_string).reduce(|names, name| names + " and " + &name);
        require(results == wanted, || names().unwrap_or("void".into()))
    }

    fn check_operand(&self, index: usize, ty: Type) -> Result<(), String> {
        match (self.shortcut, index) {
            (Shortcut::Shift(_), 1) => return require_type(ty, Type::I32),
            (Shortcut::Carry(_), 2) => return require_type(ty, Type::I8),
            (Shortcut::From(bits), _) => require(ty.element() == Type::int(bits), || format!("lanes of {bits} bits"))?,
            _ => {}
        }
        let operand = self.read_operands().nth(index).expect("the row reads it");
        match (operand.bank, self.gives) {
            (Bank::General, _) => require_type(ty, Type::int(8 * u32::from(operand.bytes(self.size)))),
            (Bank::Mask, _) => require(mask_bits(ty).is_some(), || "a mask".into()),
            (_, Gives::Scalar(scalar)) if scalar.is_float() => require_type(ty, scalar),
            _ => require_vector(ty, operand.bytes(self.size)),
        }
    }

    fn rounding(&self, number: Option<u64>) -> Result<Rounding, String> {
        let row = self.opcode.row();
        let is_full = self.size == Size::S512 || self.opcode.sizes().all(|size| size < Size::S512);
        match number {
            Some(4) => Ok(Rounding::None),
            Some(mode @ 8..=11) if is_full && row.has(Traits::ROUNDS) => Ok(Rounding::ALL[mode as usize - 8]),
            Some(8 | 12) if is_full && row.has(Traits::SUPPRESSES) => Ok(Rounding::Current),
            _ => Err("a rounding mode that the instruction has".into()),
        }
    }
}

impl Call {
    pub fn check(
        entry: &'static Entry,
        features: Features,
        function: &Function,
        arguments: &[Value],
        results: &[Type],
    ) -> Result<Self, Misfit> {
        if entry.parameters().count() != arguments.len() {
            return Err(Misfit::Count(entry.parameters().count(), arguments.len()));
        }
        entry.check_results(results).map_err(Misfit::Result)?;
        let [address, indices, mask, kept] = [Value::NONE; 4];
        let (reads, implicit, rounding) = ([Value::NONE; 3], [Value::NONE; IMPLICIT.len()], Rounding::None);
        let mut call = Self { entry, reads, implicit, address, indices, mask, kept, imm: 0, rounding };
        let vectors = arguments.iter().map(|&argument| function.ty(argument)).chain(results.iter().copied());
        let lanes = vectors.filter(|ty| ty.is_vector() && ty.bits() > 1).map(Type::lanes).min().unwrap_or(1);
        for (index, (roles, &argument)) in entry.parameters().zip(arguments).enumerate() {
            for role in roles.bytes().step_by(2) {
                call.take(role, function, argument, results, lanes)
                    .map_err(|wanted| Misfit::Argument(index, wanted))?;
            }
        }
        call.check_features(features)?;
        Ok(call)
    }

    /// A mask must have a bit for each of `lanes`.
    fn take(
        &mut self,
        role: u8,
        function: &Function,
        value: Value,
        results: &[Type],
        lanes: u32,
    ) -> Result<(), String> {
        let (entry, ty, constant) = (self.entry, function.ty(value), function.constant(value));
        let constant = constant.filter(|_| ty.is_scalar_int());
        match role {
            b'0'..=b'2' => {
                self.reads[usize::from(role - b'0')] = value;
                entry.check_operand(usize::from(role - b'0'), ty)
            }
            b'i' => {
                self.imm = constant.ok_or("a constant integer")? as u8;
                self.imm &= if entry.shortcut == Shortcut::Round { 15 } else { 255 };
                Ok(())
            }
            b's' => {
                self.imm =
                    constant.filter(|scale| matches!(scale, 1 | 2 | 4 | 8)).ok_or("a scale of 1, 2, 4 or 8")? as u8;
                Ok(())
            }
            b'r' => entry.rounding(constant).map(|rounding| self.rounding = rounding),
            b'm' => {
                self.address = value;
                require(ty == Type::I64, || "a pointer".into())
            }
            b'n' => {
                let row = entry.opcode.row();
                self.indices = value;
                require_vector(
                    ty,
                    row.memory_operand().map_or(0, |position| row.operands()[position].bytes(entry.size)),
                )
            }
            b'p' => {
                self.kept = value;
                require_type(ty, results[0])
            }
            b'k' | b'z' => {
                let operands = entry.opcode.row().operands();
                if role == b'k'
                    && entry.opcode.row().access(0, true) == Access::ReadWrite
                    && operands[0].bank == Bank::Vector
                {
                    self.kept = self.reads[0];
                }
                self.mask = value;
                require(mask_bits(ty).is_some_and(|bits| bits >= lanes), || format!("a mask of at least {lanes} bits"))
            }
            _ => {
                self.implicit
                    [IMPLICIT.iter().position(|&(letter, _)| letter == role).expect("the table knows its roles")] =
                    value;
                if role == b'x' {
                    require_vector(ty, 16)
                } else {
                    require(ty == Type::I32 || ty == Type::I64, || "i32".into())
                }
            }
        }
    }

    fn check_features(&self, features: Features) -> Result<(), Misfit> {
        let Entry { opcode, size, shortcut, .. } = *self.entry;
        let needs_evex = self.entry.name().starts_with("avx512") && !opcode.row().has(Traits::VEX_ON_REQUEST);
        let schemes = match opcode.needs(Scheme::Evex, size) {
            Some(_) if needs_evex => &[Scheme::Evex][..],
            _ if shortcut == Shortcut::Predicate && self.imm > 7 => &[Scheme::Vex],
            _ => &Scheme::ALL,
        };
        // The system's extensions have no features of their own.
        let lacks = schemes
            .iter()
            .filter_map(|&scheme| opcode.needs(scheme, size))
            .map(|needed| needed - features - Features::ASSEMBLY_ONLY);
        let mut lacks = lacks.min_by_key(|lacks| lacks.bits().count_ones()).expect("the row has the size");
        // These rows are in extensions that do not imply the registers of their size.
        lacks |= match size {
            Size::S512 => Features::AVX512F,
            Size::S256 => Features::AVX,
            _ => Features::empty(),
        } - features;
        match lacks.is_empty() {
            false => Err(missing(lacks)),
            true if size == Size::S512 && features.vector_bits() < 512 => Err(Misfit::Width),
            true => Ok(()),
        }
    }
}
