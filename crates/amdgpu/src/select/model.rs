//! The cache bits, waits and cache operations round an access, as `crate::model` has them.

use lowr_ir::{Access, Flags, Inst, Op, Ordering};

use super::address::Path;
use super::{Selector, ins};
use crate::abi::space;
use crate::features::Generation;
use crate::isa::{Control, cache, op, wait};
use crate::mir::{Memory, Node, NodeFlags, Parts, pseudo};
use crate::model::{CacheOperation, Level, Model, Reach, Scope, Waits};

const VECTOR_MEMORY: u32 = wait::LOADS | wait::STORES;

/// What an access does, as an index of `Level::bits`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Load,
    Store,
    Update,
}

impl Selector<'_> {
    fn level(&self, scope: Scope) -> &'static Level {
        Model::of(self.subtarget).level(&self.chip, scope.reach)
    }

    fn wait_for(&mut self, kinds: u32) {
        if kinds != 0 {
            self.emit(Node::ordered(op::WAIT_FOR), ins![kinds]);
        }
    }

    fn operate_cache(&mut self, (opcode, bits): CacheOperation) {
        let mut node = Node::ordered(opcode);
        node.modifiers.cache = bits;
        self.emit(node, &[]);
    }

    /// The level at which an access orders global memory, and whether it orders LDS with that.
    fn ordered_by(&self, access: Access) -> (&'static Level, bool) {
        let scope = Scope::of(access);
        let leaves_global = scope.is_one_space && access.address_space == space::LOCAL;
        let level = self.level(if leaves_global { Scope { reach: Reach::Wave, ..scope } } else { scope });
        (level, !scope.is_one_space && scope.reach > Reach::Wave)
    }

    /// Completes what came before. LDS by itself is seen in the order of issue.
    fn release(&mut self, access: Access, writes_back: bool) {
        let (level, orders_lds) = self.ordered_by(access);
        if let Some(write_back) = level.write_back.filter(|_| writes_back) {
            self.operate_cache(write_back);
        }
        let waits =
            level.waits == Waits::Always || level.waits == Waits::ToRelease && access.ordering > Ordering::Acquire;
        let lds = if orders_lds { wait::LDS | wait::SMEM } else { 0 };
        let to_lds = if writes_back && Scope::of(access).reach > Reach::Wave { wait::LOADS_TO_LDS } else { 0 };
        self.wait_for(if waits { VECTOR_MEMORY } else { 0 } | lds | to_lds);
    }

    fn invalidate(&mut self, access: Access) {
        self.ordered_by(access).0.invalidations.iter().for_each(|&operation| self.operate_cache(operation));
    }

    pub(super) fn select_fence(&mut self, inst: &Inst) -> Parts {
        let access = inst.access();
        self.push(Node::ordered(pseudo::MARK), &[]);
        self.release(access, access.ordering > Ordering::Acquire);
        if access.ordering != Ordering::Release {
            self.invalidate(access);
        }
        Parts::default()
    }

    /// Has `emit` append an access of the IR, given what its nodes have in common.
    #[inline]
    pub(super) fn with_policy<T>(&mut self, inst: &Inst, path: Path, emit: impl FnOnce(&mut Self, Node) -> T) -> T {
        let mut node = self.access_node(inst);
        if path == Path::Flat && inst.access().address_space != space::FLAT {
            node.modifiers.control = Control::Global;
        }
        let direction = match inst.op {
            Op::Load | Op::AtomicLoad => Direction::Load,
            Op::Store | Op::AtomicStore => Direction::Store,
            _ => Direction::Update,
        };
        if !matches!(inst.op, Op::Load | Op::Store) {
            return self.atomically(inst.access(), direction, node, emit);
        }
        if !inst.flags.intersects(Flags::VOLATILE | Flags::NON_TEMPORAL) || matches!(path, Path::Lds | Path::Scalar) {
            return emit(self, node);
        }
        let is_volatile = inst.flags.contains(Flags::VOLATILE);
        if inst.flags.contains(Flags::NON_TEMPORAL) && (!is_volatile || self.chip.generation == Generation::Gfx12) {
            node.modifiers.cache = Model::of(self.subtarget).nontemporal[direction as usize];
        }
        self.with_volatility(is_volatile, direction, node, emit)
    }

    /// The same for an access that is not atomic, and that has its other cache bits.
    pub(super) fn with_volatility<T>(
        &mut self,
        is_volatile: bool,
        direction: Direction,
        mut node: Node,
        emit: impl FnOnce(&mut Self, Node) -> T,
    ) -> T {
        let is_volatile = is_volatile && direction != Direction::Update;
        if is_volatile {
            node.modifiers.cache |= Model::of(self.subtarget).volatile[direction as usize];
            node.flags |= NodeFlags::KEPT | NodeFlags::PINNED;
            node.memory = Memory { align: node.memory.align, ..Memory::ORDERED };
        }
        let has_system_scope = node.modifiers.cache & cache::SCOPE_SYSTEM == cache::SCOPE_SYSTEM;
        if self.chip.generation == Generation::Gfx12 && direction == Direction::Store && has_system_scope {
            self.wait_for(VECTOR_MEMORY | wait::SMEM);
        }
        let result = emit(self, node);
        if is_volatile {
            self.wait_for(if direction == Direction::Load { wait::LOADS } else { wait::STORES });
        }
        result
    }

    fn atomically<T>(
        &mut self,
        access: Access,
        direction: Direction,
        mut node: Node,
        emit: impl FnOnce(&mut Self, Node) -> T,
    ) -> T {
        let (ordering, is_lds) = (access.ordering, access.address_space == space::LOCAL);
        node.flags |= NodeFlags::PINNED;
        if ordering >= Ordering::Monotonic && !is_lds {
            node.modifiers.cache = self.level(Scope::of(access)).bits[direction as usize];
        }
        if ordering <= Ordering::Monotonic {
            return emit(self, node);
        }
        node.memory = Memory { align: node.memory.align, ..Memory::ORDERED };
        if ordering > Ordering::Acquire {
            self.release(access, direction != Direction::Load);
        }
        let result = emit(self, node);
        if ordering != Ordering::Release && direction != Direction::Store {
            let (level, orders_lds) = self.ordered_by(access);
            let waits = level.waits == Waits::Always || level.waits == Waits::ToRelease && ordering > Ordering::Acquire;
            let returns = direction == Direction::Load || self.returns_value();
            let own = if returns { wait::LOADS } else { wait::STORES };
            let may_be_lds = is_lds || access.address_space == space::FLAT;
            self.wait_for(
                if waits && !is_lds { own } else { 0 } | if orders_lds && may_be_lds { wait::LDS } else { 0 },
            );
            self.invalidate(access);
        }
        result
    }

    /// Whether the last node, an atomic update, has a result.
    fn returns_value(&self) -> bool {
        self.code.order.last().is_some_and(|&node| self.code.cells_of(node, false).next().is_some())
    }
}
