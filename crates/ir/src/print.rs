//! A readable listing of a function.

use std::fmt::{self, Display, Formatter};

use crate::{
    AbiParam, Access, Block, Edge, Flags, Function, GlobalId, Inst, Kind, Label, MathFunction, Module, Op, Ordering,
    Signature, TrapKind, Type, Value,
};

/// Lists the reachable blocks of `function`, with floating instructions at their uses. `module` names the globals.
pub fn print(function: &Function, module: Option<&Module>) -> String {
    Listing { function, module }.to_string()
}

/// One instruction as it stands in a listing.
pub fn print_inst(function: &Function, module: Option<&Module>, value: Value) -> String {
    fmt::from_fn(|f| Listing { function, module }.inst(f, value)).to_string()
}

/// Marks the blocks that the entry reaches, ignoring edges that lead nowhere.
pub(crate) fn reachable_blocks(function: &Function) -> Vec<bool> {
    let mut reached = vec![false; function.blocks.len()];
    let mut pending = vec![Block::ENTRY];
    while let Some(block) = pending.pop() {
        if reached.get(block.index()) == Some(&false) {
            reached[block.index()] = true;
            pending.extend(function.edges_of(block).iter().map(|edge| edge.target));
        }
    }
    reached
}

struct Listing<'a> {
    function: &'a Function,
    module: Option<&'a Module>,
}

fn separated<T>(
    f: &mut Formatter<'_>,
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut Formatter<'_>, T) -> fmt::Result,
) -> fmt::Result {
    items.into_iter().enumerate().try_for_each(|(index, item)| {
        f.write_str(if index == 0 { "" } else { ", " })?;
        write(f, item)
    })
}

fn flag_names<F: bitflags::Flags>(f: &mut Formatter<'_>, flags: &F) -> fmt::Result {
    flags.iter_names().try_for_each(|(name, _)| write!(f, " {}", name.to_lowercase()))
}

impl Display for Listing<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let function = self.function;
        f.write_str("function ")?;
        self.global(f, function.global)?;
        self.signature(f, &function.signature)?;
        f.write_str(" {\n")?;
        for (index, slot) in function.pools.slots.iter().enumerate() {
            writeln!(f, "  slot{index}: size {}, align {}", slot.size, 1u64 << slot.align_log2)?;
        }
        for (index, _) in reachable_blocks(function).iter().enumerate().filter(|(_, reached)| **reached) {
            self.block(f, Block::new(index))?;
        }
        f.write_str("}\n")
    }
}

impl Listing<'_> {
    fn block(&self, f: &mut Formatter<'_>, block: Block) -> fmt::Result {
        let (function, data) = (self.function, self.function[block]);
        write!(f, "{block}")?;
        if data.param_count != 0 {
            f.write_str("(")?;
            separated(f, function.params(block), |f, param| write!(f, "{param}: {}", function.ty(param)))?;
            f.write_str(")")?;
        }
        if data.label.is_some() {
            write!(f, " {}", data.label)?;
        }
        f.write_str(":\n")?;
        for value in function.values(block).skip(data.param_count as usize) {
            if function[value].op.is_floating() {
                continue;
            }
            f.write_str("  ")?;
            self.inst(f, value)?;
            if value == function.terminator(block) && !data.edges.is_empty() {
                f.write_str(" -> ")?;
                separated(f, function.edges_of(block), |f, edge| self.edge(f, edge))?;
            }
            f.write_str("\n")?;
        }
        Ok(())
    }

    fn edge(&self, f: &mut Formatter<'_>, edge: &Edge) -> fmt::Result {
        write!(f, "{}", edge.target)?;
        if !edge.args.is_empty() {
            f.write_str("(")?;
            separated(f, self.function.edge_args(edge), |f, &arg| self.operand(f, arg))?;
            f.write_str(")")?;
        }
        if edge.weight == 0 { Ok(()) } else { write!(f, " weight {}", edge.weight) }
    }

    fn inst(&self, f: &mut Formatter<'_>, value: Value) -> fmt::Result {
        let inst = &self.function[value];
        if inst.op.is_floating() {
            return self.operand(f, value);
        }
        if !inst.ty.is_void() {
            write!(f, "{value}: {} = ", inst.ty)?;
        }
        f.write_str(inst.op.name())?;
        match inst.op {
            Op::ICmp => write!(f, " {}", inst.int_cond().name())?,
            Op::FCmp => write!(f, " {}", inst.float_cond().name())?,
            Op::Math => write!(f, " {}", MathFunction::from_byte(inst.aux).name())?,
            Op::Trap => write!(f, " {}", TrapKind::from_byte(inst.aux).name())?,
            Op::Reduce | Op::ReduceOrdered => write!(f, " {}", inst.reduction().name())?,
            Op::AtomicRmw => write!(f, " {}", inst.access().rmw.name())?,
            Op::LifetimeStart | Op::LifetimeEnd => write!(f, " slot{}", inst.raw())?,
            _ => {}
        }
        flags(f, inst)?;
        let operands = self.function.operands(inst);
        f.write_str(if operands.is_empty() { "" } else { " " })?;
        separated(f, operands, |f, &operand| self.operand(f, operand))?;
        self.immediates(f, inst)
    }

    fn immediates(&self, f: &mut Formatter<'_>, inst: &Inst) -> fmt::Result {
        match inst.op {
            Op::Shuffle => write!(f, ", {:?}", self.function.shuffle_mask(inst)),
            Op::Call => f.write_str(" as ").and_then(|()| self.signature(f, self.function.call_signature(inst))),
            Op::InlineAsm => {
                write!(f, " \"{}\"", self.function.pools.assembly[inst.imm as usize].template.escape_ascii())
            }
            Op::Switch | Op::JumpTable => {
                f.write_str(" [")?;
                separated(f, self.function.cases(inst), |f, case| write!(f, "{}: edge {}", case.value, case.edge))?;
                f.write_str("]")
            }
            Op::Invoke => write!(f, " {:?}", &self.function.pools.handlers.clauses[inst.span().range()]),
            Op::DynAlloca => write!(f, ", align {}", inst.align()),
            op if op.has_access() => access(f, inst),
            Op::Result | Op::Intrinsic | Op::EffectIntrinsic => write!(f, " #{}", inst.imm),
            _ if inst.imm != 0 => write!(f, " #{}", inst.imm),
            _ => Ok(()),
        }
    }

    fn signature(&self, f: &mut Formatter<'_>, signature: &Signature) -> fmt::Result {
        f.write_str("(")?;
        separated(f, self.function.abi_params(signature.params), abi_param)?;
        f.write_str(")")?;
        f.write_str(if signature.results.is_empty() { "" } else { " -> " })?;
        separated(f, self.function.abi_params(signature.results), abi_param)?;
        if signature.convention.0 != 0 {
            write!(f, " cc{}", signature.convention.0)?;
        }
        flag_names(f, &signature.flags)
    }

    fn operand(&self, f: &mut Formatter<'_>, value: Value) -> fmt::Result {
        let Some(inst) = self.function.insts.get(value.index()) else { return write!(f, "{value}") };
        match inst.op {
            Op::Const => return write!(f, "{} ", inst.ty).and_then(|()| self.lane(f, inst, 0)),
            Op::ConstWords if inst.ty.is_vector() => {
                write!(f, "{} <", inst.ty)?;
                separated(f, 0..inst.ty.lanes() as usize, |f, lane| self.lane(f, inst, lane))?;
                return f.write_str(">");
            }
            Op::ConstWords => return write!(f, "{} ", inst.ty).and_then(|()| self.lane(f, inst, 0)),
            Op::Undef => return write!(f, "{} undef", inst.ty),
            Op::External => return write!(f, "&{}", self.function.pools.externals[inst.imm as usize]),
            Op::BlockAddress => {
                self.global(f, GlobalId(inst.raw()))?;
                return write!(f, ":{}", Label(inst.imm as u32));
            }
            Op::Global => self.global(f, GlobalId(inst.raw()))?,
            Op::Slot => write!(f, "slot{}", inst.raw())?,
            _ => return write!(f, "{value}"),
        }
        if inst.imm == 0 { Ok(()) } else { write!(f, "{:+}", inst.imm as i64) }
    }

    fn lane(&self, f: &mut Formatter<'_>, inst: &Inst, lane: usize) -> fmt::Result {
        let word = |index| self.function.constant_word(inst, lane, index);
        match inst.ty.element() {
            Type::I1 => write!(f, "{}", word(0)),
            Type::F32 if !f32::from_bits(word(0) as u32).is_nan() => write!(f, "{:?}", f32::from_bits(word(0) as u32)),
            Type::F64 if !f64::from_bits(word(0)).is_nan() => write!(f, "{:?}", f64::from_bits(word(0))),
            ty if ty.kind() == Kind::Int && ty.bits() <= 64 => write!(f, "{}", ty.sign_extend(word(0))),
            ty => {
                let top = (0..ty.lane_words()).rfind(|&index| word(index) != 0).unwrap_or(0);
                write!(f, "{:#x}", word(top))?;
                (0..top).rev().try_for_each(|index| write!(f, "{:016x}", word(index)))
            }
        }
    }

    fn global(&self, f: &mut Formatter<'_>, id: GlobalId) -> fmt::Result {
        match self.module.and_then(|module| module.globals.get(id.index())) {
            Some(global) if !global.name.is_empty() => write!(f, "@{}", global.name.escape_ascii()),
            _ => write!(f, "{id}"),
        }
    }
}

fn abi_param(f: &mut Formatter<'_>, param: &AbiParam) -> fmt::Result {
    write!(f, "{}", param.ty)?;
    flag_names(f, &param.flags)?;
    if let Some(register) = param.fixed_register() {
        return write!(f, " {register}");
    }
    if param.size == 0 { Ok(()) } else { write!(f, " size {} align {}", param.size, 1u64 << param.align_log2) }
}

fn access(f: &mut Formatter<'_>, inst: &Inst) -> fmt::Result {
    let access = inst.access();
    if inst.op != Op::Fence {
        write!(f, ", align {}", inst.align())?;
    }
    if access.address_space != 0 {
        write!(f, ", space {}", access.address_space)?;
    }
    if let Some(space) = access.source_space {
        write!(f, ", from space {space}")?;
    }
    if access.object != 0 {
        write!(f, ", object {}", access.object)?;
    }
    if access.ordering != Ordering::NotAtomic {
        write!(f, " {}", access.ordering.name())?;
    }
    if access.scope == Access::SYSTEM { Ok(()) } else { write!(f, " scope {}", access.scope) }
}

fn flags(f: &mut Formatter<'_>, inst: &Inst) -> fmt::Result {
    let names: &[&str] = if inst.op.has_access() {
        &["nontemporal", "invariant", "inline", "unclobbered", "coarse", "near", "any_denormals", "not_private"]
    } else if inst.op == Op::FCmp || inst.ty.is_float() && inst.op != Op::UiToFp {
        &["reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "signaling", "one_ulp", "few_ulps"]
    } else {
        &["nuw", "nsw", "exact", "disjoint", "nneg", "zero_poison", "pointer", "padding"]
    };
    let mut set = names.iter().enumerate().filter(|(bit, _)| inst.flags.bits() >> bit & 1 != 0);
    set.try_for_each(|(_, name)| write!(f, " {name}"))?;
    flag_names(f, &(inst.flags & (Flags::UNPREDICTABLE | Flags::BIASED | Flags::CONVERGENT | Flags::VOLATILE)))
}
