//! Where each pointer comes from, and which objects a kernel may have written on its way to each block.

use lowr_codegen::analysis::refill;
use lowr_ir::{ArgumentFlags, Block, Cfg, Flags, Function, GlobalId, Inst, Module, Op, Ordering, Traits, Type, Value};

use super::survey::resolve;
use crate::abi::space;
use crate::intrinsics;

/// The walks over the blocks after which a search gives up on what flows round loops.
const MOST_WALKS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Origin {
    /// The address space that a flat pointer points into, or the flat one.
    space: u8,
    /// For `Access::object`.
    pub object: u8,
}

impl Origin {
    const UNKNOWN: Self = Self { space: 0, object: 0 };
    /// Of a value that is undefined, or that no walk has reached yet.
    const NONE: Self = Self { space: u8::MAX, object: 0 };
    /// All that has no number of its own.
    const COMMON_OBJECT: u8 = 1;

    fn new(space: u32, object: u8) -> Self {
        let space = match space {
            space::CONSTANT_32_BIT => space::CONSTANT,
            space::GLOBAL | space::LOCAL | space::CONSTANT | space::PRIVATE => space,
            _ => space::FLAT,
        };
        Self { space: space as u8, object }
    }

    pub fn space(self) -> u32 {
        if self == Self::NONE { space::FLAT } else { self.space.into() }
    }

    fn meet(self, other: Self) -> Self {
        if self == Self::NONE || other == Self::NONE {
            return if self == Self::NONE { other } else { self };
        }
        let space = match (self.space(), other.space()) {
            (one, two) if one == two => one,
            (space::GLOBAL | space::CONSTANT, space::GLOBAL | space::CONSTANT) => space::GLOBAL,
            _ => space::FLAT,
        };
        Self::new(space, if self.object == other.object { self.object } else { 0 })
    }

    /// Its object among those of `Origins::written`.
    pub fn mask(self) -> u64 {
        if self.object == 0 { u64::MAX } else { 1 << (self.object % 64) }
    }
}

/// Which operand of an operation with an `Access` is its address, or the destination of a copy.
pub fn address_operand(op: Op) -> usize {
    match op {
        Op::Store | Op::MaskedStore | Op::Scatter | Op::CompressStore | Op::AtomicStore | Op::AtomicRmw => 1,
        Op::CmpXchg => 2,
        _ => 0,
    }
}

/// Whether an `Op::EffectIntrinsic` may change what a later load from global memory gives.
fn may_write_global_memory(inst: &Inst) -> bool {
    const HARMLESS: &str = "ds. s.barrier wave.barrier sched. iglp. s.wait s.setprio s.sleep s.get s.mem exp kill lowr. \
        wqm. ps. live. image.sample image.gather image.get";
    let entry = intrinsics::entry(inst.imm as u32).filter(|entry| entry.traits.contains(intrinsics::Traits::EFFECT));
    let name = entry.map(|entry| entry.name());
    name.is_some_and(|name| !name.contains(".load") && !HARMLESS.split(' ').any(|start| name.starts_with(start)))
}

#[derive(Default)]
pub struct Origins {
    of_value: Vec<Origin>,
    /// For each object from 2 on, its variable if it is one, and whether it never changes.
    objects: Vec<(GlobalId, bool)>,
    /// For each block, the objects in global memory that may have been written before it ends.
    written: Vec<u64>,
}

impl std::ops::Index<Value> for Origins {
    type Output = Origin;

    #[inline]
    fn index(&self, value: Value) -> &Origin {
        &self.of_value[value.index()]
    }
}

impl Origins {
    pub fn compute(&mut self, module: &Module, function: &Function, cfg: &Cfg) {
        let convention = function.signature.convention;
        self.objects.clear();
        refill(&mut self.of_value, function.insts.len(), Origin::UNKNOWN);
        let mut param = function[Block::ENTRY].insts.start as usize;
        for argument in function.header.iter().flat_map(|header| &header.arguments) {
            if let Some(stated) = argument.address_space {
                let is_constant = convention.is_entry() && argument.flags.contains(ArgumentFlags::READ_ONLY);
                let object = match argument.flags.contains(ArgumentFlags::NO_ALIAS) {
                    true => self.new_object(GlobalId::NONE, is_constant),
                    false => Origin::COMMON_OBJECT,
                };
                // The host has no address of LDS or of a stack to give.
                let is_global = stated == space::FLAT && convention.is_kernel();
                self.of_value[param] = Origin::new(if is_global { space::GLOBAL } else { stated }, object);
            }
            param += argument.leaves.len();
        }
        for (index, inst) in function.insts.iter().enumerate() {
            self.of_value[index] = match inst.op {
                Op::Undef => Origin::NONE,
                Op::Param if index >= param => Origin::NONE,
                Op::Slot => Origin::new(space::PRIVATE, Origin::COMMON_OBJECT),
                Op::Global => self.of_global(module, GlobalId(inst.raw()), convention.is_kernel()),
                Op::Select | Op::AddrSpaceCast => Origin::NONE,
                Op::Add if inst.flags.contains(Flags::POINTER) => Origin::NONE,
                _ => continue,
            };
        }
        if !(0..MOST_WALKS).any(|_| self.walk(function, cfg)) {
            let params = cfg.order()[1..].iter().flat_map(|&block| function.params(block));
            params.for_each(|param| self.of_value[param.index()] = Origin::UNKNOWN);
            self.walk(function, cfg);
        }
        if convention.is_entry() {
            self.find_written(function, cfg);
        } else {
            refill(&mut self.written, function.blocks.len(), u64::MAX);
        }
    }

    fn new_object(&mut self, variable: GlobalId, is_constant: bool) -> u8 {
        let Ok(object) = u8::try_from(self.objects.len() + 2) else { return Origin::COMMON_OBJECT };
        self.objects.push((variable, is_constant));
        object
    }

    /// An argument may point to any variable, but not to a kernel's static ones in LDS.
    fn of_global(&mut self, module: &Module, id: GlobalId, is_kernel: bool) -> Origin {
        let (id, _) = resolve(module, id);
        let is_sized = matches!(&module[id].kind, lowr_ir::GlobalKind::Variable(variable) if variable.size != 0);
        match module[id].address_space {
            space::LOCAL if is_kernel && is_sized => {
                let known = self.objects.iter().position(|&(variable, _)| variable == id);
                Origin::new(space::LOCAL, known.map_or_else(|| self.new_object(id, false), |index| index as u8 + 2))
            }
            space::FLAT => Origin::new(space::GLOBAL, Origin::COMMON_OBJECT),
            stated => Origin::new(stated, Origin::COMMON_OBJECT),
        }
    }

    /// Tells whether the origins are final.
    fn walk(&mut self, function: &Function, cfg: &Cfg) -> bool {
        let mut is_final = true;
        for &block in cfg.order() {
            for value in function.values(block) {
                let inst = &function[value];
                self.of_value[value.index()] = match inst.op {
                    Op::Add if inst.flags.contains(Flags::POINTER) => self[inst.args[0]],
                    Op::Select => self[inst.args[1]].meet(self[inst.args[2]]),
                    Op::AddrSpaceCast => {
                        let (from, to) = (inst.imm as u32, (inst.imm >> 32) as u32);
                        match self[inst.args[0]] {
                            Origin::NONE => Origin::NONE,
                            source => Origin::new(if to == space::FLAT { from } else { to }, source.object),
                        }
                    }
                    _ => continue,
                };
            }
            for edge in function.edges_of(block) {
                for (param, &argument) in function.params(edge.target).zip(function.edge_args(edge)) {
                    let is_pointer = matches!(function.ty(param), Type::I32 | Type::I64);
                    let met = if is_pointer { self[param].meet(self[argument]) } else { Origin::UNKNOWN };
                    is_final &= met == self[param] || cfg.position(edge.target) > cfg.position(block);
                    self.of_value[param.index()] = met;
                }
            }
        }
        is_final
    }

    /// Whether nothing writes the object while the function runs.
    pub fn is_constant(&self, origin: Origin) -> bool {
        self.objects.get(usize::from(origin.object).wrapping_sub(2)).is_some_and(|&(_, is_constant)| is_constant)
    }

    /// The objects in global memory that an instruction may write, or may make another's writes to visible.
    #[inline]
    pub fn written_by(&self, inst: &Inst) -> u64 {
        if !inst.op.has(Traits::WRITES) {
            return 0;
        }
        if !inst.op.has_access() {
            return match inst.op {
                Op::EffectIntrinsic if !may_write_global_memory(inst) => 0,
                Op::LifetimeStart | Op::LifetimeEnd | Op::Prefetch | Op::Trap | Op::ReadCycleCounter => 0,
                Op::DynAlloca | Op::StackSave | Op::StackRestore => 0,
                _ => u64::MAX,
            };
        }
        let access = inst.access();
        if matches!(access.ordering, Ordering::Acquire | Ordering::AcqRel | Ordering::SeqCst) {
            return u64::MAX;
        }
        if inst.op == Op::Fence {
            return 0;
        }
        let origin = self[inst.args[address_operand(inst.op)]];
        match if access.address_space == space::FLAT { origin.space() } else { access.address_space } {
            space::LOCAL | space::PRIVATE | space::REGION => 0,
            space::BUFFER_POINTER => u64::MAX,
            _ => origin.mask(),
        }
    }

    pub fn written_before(&self, cfg: &Cfg, block: Block) -> u64 {
        cfg.predecessors(block).iter().fold(0, |all, from| all | self.written[from.block.index()])
    }

    fn find_written(&mut self, function: &Function, cfg: &Cfg) {
        refill(&mut self.written, function.blocks.len(), 0);
        for &block in cfg.order() {
            let insts = &function.insts[function[block].insts.range()];
            self.written[block.index()] = insts.iter().fold(0, |all, inst| all | self.written_by(inst));
        }
        for _ in 0..MOST_WALKS {
            let mut is_final = true;
            for &block in cfg.order() {
                let all = self.written[block.index()] | self.written_before(cfg, block);
                is_final &= std::mem::replace(&mut self.written[block.index()], all) == all;
            }
            if is_final {
                return;
            }
        }
        self.written.fill(u64::MAX);
    }
}
