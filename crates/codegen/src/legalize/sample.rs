//! A function of one instruction, for explanations and for tests that walk every operation.

use std::fmt;
use std::str::FromStr;

use lowr_ir::{
    AbiParam, Access, FloatCond, Function, Inst, IntCond, MathFunction, Op, Ordering, RmwOp, Span, Traits, Type, Value,
};

/// Written `OP[.VARIANT] TYPE [to TYPE] [NUMBER]...`, as in `icmp.ult v4i64`, `zext i8 to i65` or `udiv i32 7`.
#[derive(Clone, Debug)]
pub struct Sample {
    pub op: Op,
    /// The condition, reduction, math function or `RmwOp`.
    pub variant: u8,
    /// The type of the data that goes in, or that a load gives.
    pub ty: Type,
    /// The type of the result where the operation does not fix it, or that of an exponent.
    pub other: Option<Type>,
    /// The mask of a shuffle, the classes of `is_fpclass`, or the lanes of a constant last operand.
    pub numbers: Vec<i128>,
}

impl Sample {
    /// How many variants the operation has.
    pub fn variants(op: Op) -> u8 {
        variant_names(op).len().max(1) as u8
    }

    /// The types of the operands and of the result.
    pub fn signature(&self, pointer: Type) -> Result<(Vec<Type>, Type), String> {
        use Op::*;
        let (op, ty) = (self.op, self.ty);
        let (mask, element, addresses) = (ty.as_bool(), ty.element(), ty.with_element(pointer));
        let other = |bits: u32| self.other.unwrap_or(ty.with_int_bits(bits));
        Ok(match op {
            UAddO | SAddO | USubO | SSubO | UMulO | SMulO | ICmp | FCmp | IsFpClass => (vec![ty; op.arity()], mask),
            Carry | UBorrow | SBorrow => (vec![ty, ty, mask], mask),
            SCmp | UCmp | LRound | LRint | FrexpExponent => (vec![ty; op.arity()], other(32)),
            Select => (vec![self.other.unwrap_or(mask), ty, ty], ty),
            Powi | Ldexp => (vec![ty, other(32)], ty),
            _ if (Trunc as u8..=AddrSpaceCast as u8).contains(&(op as u8)) => {
                (vec![ty], self.other.ok_or_else(|| format!("`{}` needs a second type, after `to`", op.name()))?)
            }
            _ if op.has(Traits::LANEWISE) => (vec![ty; op.arity()], ty),
            Extract => (vec![ty, Type::I32], element),
            Insert => (vec![ty, element, Type::I32], ty),
            Shuffle if self.numbers.is_empty() => return Err("`shuffle` needs the numbers of its mask".into()),
            Shuffle => (vec![ty, ty], ty.with_lanes(self.numbers.len() as u32)),
            Permute => (vec![ty, ty.with_int_bits(16)], ty),
            Splice | Append => (vec![ty, ty, Type::I32], ty),
            Interleave => (vec![ty, ty], ty.with_lanes(2 * ty.lanes())),
            Deinterleave => (vec![ty.with_lanes(2 * ty.lanes())], ty),
            FirstLanes => (vec![Type::I32], ty),
            Splat => (vec![element], ty),
            BuildVector if !ty.is_scalable() => (vec![element; ty.lanes() as usize], ty),
            StepVector => (vec![], ty),
            Reduce => (vec![ty], element),
            ReduceOrdered => (vec![element, ty], element),
            Load | AtomicLoad | VaArg => (vec![pointer], ty),
            Store | AtomicStore => (vec![ty, pointer], Type::VOID),
            MaskedLoad | ExpandLoad => (vec![pointer, mask, ty], ty),
            MaskedStore | CompressStore => (vec![ty, pointer, mask], Type::VOID),
            Gather => (vec![addresses, mask, ty], ty),
            Scatter => (vec![ty, addresses, mask], Type::VOID),
            AtomicRmw => (vec![ty, pointer], ty),
            CmpXchg => (vec![ty, ty, pointer], ty),
            MemCopy | MemMove => (vec![pointer, pointer, ty], Type::VOID),
            MemSet => (vec![pointer, Type::I8, ty], Type::VOID),
            _ => return Err(format!("`{}` does not depend on a type", op.name())),
        })
    }

    /// A function that takes the operands and returns the result.
    pub fn function(&self, pointer: Type) -> Result<Function, String> {
        let (types, result) = self.signature(pointer)?;
        let mut function = Function::default();
        let pool = &mut function.pools.abi_params;
        function.signature.params = Span::append(pool, types.iter().map(|&ty| AbiParam::new(ty)));
        function.signature.results = Span::append(pool, (!result.is_void()).then(|| AbiParam::new(result)));
        let entry = function.create_block();
        function.begin_block(entry);
        let operands = types.iter().map(|&ty| function.push_param(ty)).collect();
        let value = self.append(&mut function, result, operands);
        let results = function.push_list((!result.is_void()).then_some(value));
        function.terminate(Inst::new(Op::Return, Type::VOID, []).with_list(results), []);
        lowr_ir::verify(&function).map_err(|_| format!("`{}` does not take such operands", self.op.name()))?;
        Ok(function)
    }

    /// Appends the instruction, whose types `signature` gives. A constant takes the place of the last operand.
    pub fn append(&self, function: &mut Function, result: Type, mut operands: Vec<Value>) -> Value {
        if let Some(last) = operands.last_mut()
            && !self.numbers.is_empty()
            && !matches!(self.op, Op::Shuffle | Op::IsFpClass)
        {
            *last = self.constant(function, function.ty(*last));
        }
        let inst = self.inst(function, result, &operands);
        function.push(inst)
    }

    fn constant(&self, function: &mut Function, ty: Type) -> Value {
        let word = |number: i128, index: usize| {
            let kept = Type::int((ty.bits() - 64 * index as u32).min(64));
            (number >> (64 * index).min(127)) as u64 & kept.mask()
        };
        let lanes = self.numbers.iter().cycle().take(ty.lanes() as usize);
        let words: Vec<u64> =
            lanes.flat_map(|&lane| (0..ty.lane_words()).map(move |index| word(lane, index))).collect();
        let inst = function.constant_from_words(ty, &words);
        function.push(inst)
    }

    fn inst(&self, function: &mut Function, ty: Type, operands: &[Value]) -> Inst {
        let mut inst = Inst { op: self.op, aux: self.variant, ..Inst::new(Op::Undef, ty, []) };
        if self.op.has(Traits::LIST) {
            return inst.with_list(function.push_list(operands.iter().copied()));
        }
        inst.args[..operands.len()].copy_from_slice(operands);
        match self.op {
            Op::Shuffle => {
                let mask = self.numbers.iter().map(|&lane| i32::try_from(lane).unwrap_or(i32::MAX));
                inst.with_imm(Span::append(&mut function.pools.masks, mask).pack())
            }
            Op::IsFpClass => inst.with_imm(self.numbers.first().map_or(3, |&classes| classes as u64)),
            Op::AtomicLoad | Op::AtomicStore | Op::AtomicRmw | Op::CmpXchg => {
                let access =
                    Access { ordering: Ordering::SeqCst, rmw: RmwOp::from_byte(self.variant), ..Access::PLAIN };
                inst.with_aux(self.ty.store_bytes().trailing_zeros() as u8).with_imm(access.pack())
            }
            _ => inst,
        }
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.op.name())?;
        variant_names(self.op).get(usize::from(self.variant)).map_or(Ok(()), |name| write!(f, ".{name}"))?;
        write!(f, " {}", self.ty)?;
        self.other.map_or(Ok(()), |other| write!(f, " to {other}"))?;
        self.numbers.iter().try_for_each(|number| write!(f, " {number}"))
    }
}

impl FromStr for Sample {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.replace("vscale x ", "nx").replace(" x ", "").replace("<nx", "nxv").replace('<', "v");
        let mut words = text.split([' ', ',', '>']).filter(|word| !["", "to"].contains(word));
        let first = words.next().ok_or("expected an operation and a type, as in `mul i65`")?;
        let (name, variant) = first.split_once('.').map_or((first, None), |(name, variant)| (name, Some(variant)));
        let op = Op::from_name(name).ok_or_else(|| format!("unknown operation `{name}`"))?;
        let (mut types, mut numbers) = (Vec::new(), Vec::new());
        for word in words {
            match word.parse() {
                Ok(number) => numbers.push(number),
                Err(_) => types.push(parse_type(word).ok_or_else(|| format!("`{word}` is no type, or is too large"))?),
            }
        }
        let (&[ty] | &[ty, _]) = &types[..] else { return Err(format!("`{name}` needs one or two types")) };
        let names = variant_names(op);
        let variant = match variant {
            None if names.is_empty() => 0,
            None => return Err(format!("`{name}` needs a variant after a dot, as in `icmp.ult` or `reduce.add`")),
            Some(variant) => names
                .iter()
                .position(|&each| each == variant)
                .ok_or_else(|| format!("`{name}` has no variant `{variant}`"))? as u8,
        };
        Ok(Self { op, variant, ty, other: types.get(1).copied(), numbers })
    }
}

fn variant_names(op: Op) -> Vec<&'static str> {
    match op {
        Op::ICmp => IntCond::ALL.iter().map(|each| each.name()).collect(),
        Op::FCmp => FloatCond::ALL.iter().map(|each| each.name()).collect(),
        Op::Math => MathFunction::ALL.iter().map(|each| each.name()).collect(),
        Op::AtomicRmw => RmwOp::ALL.iter().map(|each| each.name()).collect(),
        Op::Reduce | Op::ReduceOrdered => Op::ALL.iter().map(|each| each.name()).collect(),
        _ => Vec::new(),
    }
}

/// Beyond this an explanation would be too long to read.
const MOST_BITS: u64 = 1 << 20;

fn parse_type(name: &str) -> Option<Type> {
    if let Some(vector) = name.strip_prefix("nxv").or(name.strip_prefix('v')) {
        let (lanes, element) = vector.split_at(vector.find(char::is_alphabetic)?);
        let (lanes, element) = (lanes.parse().ok()?, parse_type(element).filter(|element| !element.is_vector())?);
        let ty = if name.starts_with('v') { element.vector(lanes) } else { element.scalable_vector(lanes) };
        return (lanes > 0 && ty.total_bits() <= MOST_BITS).then_some(ty);
    }
    Some(match name {
        "f16" | "half" => Type::F16,
        "bf16" | "bfloat" => Type::BF16,
        "f32" | "float" => Type::F32,
        "f64" | "double" => Type::F64,
        "f80" | "x86_fp80" => Type::F80,
        "f128" | "fp128" => Type::F128,
        _ => {
            Type::int(name.strip_prefix('i')?.parse().ok().filter(|&bits| (1..=MOST_BITS).contains(&u64::from(bits)))?)
        }
    })
}
