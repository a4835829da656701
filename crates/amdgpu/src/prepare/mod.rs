//! Makes explicit what the ABI and the address spaces leave implicit, so that later stages see every function alike.
//!
//! It is one forward rebuild. `abi` describes the parameters and calls that result.

mod arguments;
mod arrays;
mod atomic;
mod buffers;
mod convention;
mod inputs;
mod lds;
mod memory;
mod origins;
mod parts;
mod query;
mod survey;

use lowr_codegen::analysis::refill;
use lowr_codegen::edit::{close_block, start_rebuild};
use lowr_codegen::{Context, Error};
use lowr_ir::{
    AbiParam, Attributes, Block, Cfg, Flags, Function, GlobalId, Inst, Module, Op, Span, Traits, Type, Value,
};
use query::Query;
pub use survey::{Survey, is_known};

use crate::Subtarget;
use crate::abi::{self, Budget, Interface, space};

type Result<T> = std::result::Result<T, Error>;
type Values = smallvec::SmallVec<[Value; 8]>;

#[derive(Default)]
pub struct Prepare {
    source: Function,
    needs: survey::Needs,
    lds: lds::Layout,
    origins: origins::Origins,
    arrays: arrays::Arrays,
    map: Vec<Value>,
    segment_addresses: Vec<Value>,
}

/// The state of the rebuild.
struct Preparer<'a> {
    subtarget: &'a Subtarget,
    module: &'a Module,
    attributes: &'a Attributes,
    survey: &'a Survey,
    needs: &'a survey::Needs,
    lds: &'a lds::Layout,
    origins: &'a origins::Origins,
    arrays: &'a arrays::Arrays,
    source: &'a Function,
    function: &'a mut Function,
    interface: &'a mut Interface,
    /// The new value for each of the source's.
    map: &'a mut [Value],
    /// For a flat pointer of the source that points into LDS or the stack, its address there.
    segment_addresses: &'a mut [Value],
    /// Describes each entry parameter so far.
    params: Vec<AbiParam>,
    given: inputs::Given,
    /// The parameter for the first dword of a kernel's arguments, if those are preloaded.
    first_preloaded: Value,
    /// As the function states them.
    results: Vec<AbiParam>,
    /// Where the caller wants results that do not fit registers.
    result_address: Value,
    /// The results of a tail call, for the return that follows it.
    forwarded: Option<Values>,
    /// The objects in global memory that may have been written so far.
    written: u64,
}

impl Prepare {
    /// Blocks and edges keep their numbers.
    pub fn run(
        &mut self,
        (subtarget, context, survey): (&Subtarget, &Context, &Survey),
        function: &mut Function,
        cfg: &Cfg,
    ) -> Result<Interface> {
        let (module, attributes) = (context.module, context.attributes(function));
        self.needs.find(subtarget, module, function);
        if self.needs.has_misplaced_slots {
            return Err(Error::Invalid("an alloca must be in address space 5".into()));
        }
        if self.needs.has_scalable_vectors {
            return Err(Error::Invalid("AMDGPU has no scalable vectors".into()));
        }
        self.lds.compute(module, &survey.lds, function.global, &mut self.needs.variables);
        self.lds.check(module, subtarget.chip.lds_bytes())?;
        self.origins.compute(module, function, cfg);
        self.arrays.find(function, cfg, context.optimizes(function));
        let mut interface = self.outline(subtarget, context, survey, function);

        start_rebuild(function, &mut self.source);
        refill(&mut self.map, self.source.insts.len(), Value::NONE);
        refill(&mut self.segment_addresses, self.source.insts.len(), Value::NONE);
        let mut preparer = Preparer {
            subtarget,
            module,
            attributes,
            survey,
            needs: &self.needs,
            lds: &self.lds,
            origins: &self.origins,
            arrays: &self.arrays,
            source: &self.source,
            function,
            interface: &mut interface,
            map: &mut self.map,
            segment_addresses: &mut self.segment_addresses,
            params: Vec::new(),
            given: inputs::Given::default(),
            first_preloaded: Value::NONE,
            results: Vec::new(),
            result_address: Value::NONE,
            forwarded: None,
            written: 0,
        };
        cfg.order().iter().try_for_each(|&block| preparer.block(cfg, block))?;
        function.lineage.advance_by(&self.source, &self.map);
        Ok(interface)
    }

    /// The interface, but for the registers.
    fn outline(&self, subtarget: &Subtarget, context: &Context, survey: &Survey, function: &Function) -> Interface {
        let (needs, attributes) = (&self.needs, context.attributes(function));
        let callees = needs.callees.iter().copied().map(Some).chain(needs.has_indirect_calls.then_some(None));
        let required = function.header.as_ref().and_then(|header| header.dimensions("reqd_work_group_size"));
        let required = required.and_then(|sizes| sizes.into_iter().try_fold(1, u32::checked_mul));
        let most = abi::group_size(subtarget, attributes);
        let group_size = required.filter(|size| (1..=1024).contains(size)).unwrap_or(most);
        let lds_bytes = self.lds.static_bytes as u32;
        let mut inputs = callees.fold(needs.inputs, |all, callee| all | survey.inputs_of(context.module, callee));
        if !attributes.convention.is_entry() {
            inputs &= survey.inputs_with_registers(context.module, Some(function.global));
        }
        Interface {
            convention: attributes.convention,
            inputs,
            lds_bytes,
            has_dynamic_lds: self.lds.has_dynamic,
            callees: needs.callees.clone(),
            has_indirect_calls: needs.has_indirect_calls,
            table_high: abi::number(attributes, "amdgpu-git-ptr-high").filter(|&high| high != u32::MAX),
            group_size,
            budget: Budget::new(subtarget, attributes, group_size, lds_bytes),
            ..Interface::default()
        }
    }
}

impl Preparer<'_> {
    fn block(&mut self, cfg: &Cfg, block: Block) -> Result<()> {
        let source = self.source;
        self.function.begin_block(block);
        self.function[block].label = source[block].label;
        if block == Block::ENTRY {
            self.entry()?;
        } else {
            source.params(block).for_each(|param| self.map[param.index()] = self.function.push_param(source.ty(param)));
        }
        self.written = if self.interface.convention.is_entry() { self.origins.written_before(cfg, block) } else { !0 };
        for value in (source.first_after_params(block).0..source.terminator(block).0).map(Value) {
            let inst = &source[value];
            if !inst.op.is_floating() && self.map[value.index()].is_none() {
                self.map[value.index()] = self.inst(value, inst)?;
                self.written |= self.origins.written_by(inst);
            }
        }
        for edge in source[block].edges.range() {
            self.function.edges[edge].args = self.list(source.edge_args(&source.edges[edge]));
        }
        match &source[source.terminator(block)] {
            inst if inst.op == Op::Return => self.leave(source.operands(inst)),
            inst if matches!(inst.op, Op::Invoke | Op::IndirectJump) => {
                return Err(Error::Unsupported("exceptions and indirect branches on a GPU".into()));
            }
            inst => _ = self.copy(inst),
        }
        close_block(self.function, source[block].edges);
        Ok(())
    }

    fn entry(&mut self) -> Result<()> {
        if self.interface.convention.is_kernel() {
            self.enter_kernel()?;
        } else {
            self.enter_by_convention()?;
        }
        self.function.signature.params = Span::append(&mut self.function.pools.abi_params, self.params.drain(..));
        Ok(())
    }

    #[inline]
    fn inst(&mut self, value: Value, inst: &Inst) -> Result<Value> {
        Ok(match inst.op {
            Op::Fence => self.push_scoped(*inst, inst.access())?,
            Op::Trap => self.trap(inst),
            op if op.has_access() => self.access(inst)?,
            Op::AddrSpaceCast => self.cast(value, inst)?,
            Op::Add if inst.ty.bits() == buffers::POINTER_BITS && inst.flags.contains(Flags::POINTER) => {
                self.advance_in_buffer(inst)
            }
            Op::Add | Op::Select => {
                let new = self.copy(inst);
                self.follow_in_segment(value, inst);
                new
            }
            Op::Intrinsic => match Query::of(inst) {
                Some(query) => self.query(query, inst)?,
                None => self.copy(inst),
            },
            Op::Call => self.call(value, inst)?,
            Op::DynAlloca => self.allocate(inst),
            Op::ReturnAddress if inst.imm == 0 && self.given.return_address.is_some() => self.given.return_address,
            Op::ReturnAddress => self.constant(inst.ty, 0),
            Op::VaStart | Op::VaCopy | Op::VaArg => self.variadic(inst),
            _ => self.copy(inst),
        })
    }

    /// The new value for an operand of the source.
    #[inline]
    fn value(&mut self, old: Value) -> Value {
        if self.map[old.index()].is_none() {
            self.map[old.index()] = self.first_use(old);
        }
        self.map[old.index()]
    }

    fn first_use(&mut self, old: Value) -> Value {
        let inst = self.source[old];
        debug_assert!(inst.op.is_floating());
        if self.arrays.holding(old).is_some() {
            return self.constant(inst.ty, inst.imm);
        }
        let id = GlobalId(inst.raw());
        if inst.op != Op::Global || !matches!(self.module[id].address_space, space::LOCAL | space::REGION) {
            return self.function.push(inst);
        }
        let (variable, offset) = survey::resolve(self.module, id);
        self.constant(inst.ty, self.lds.address(variable).wrapping_add(offset).wrapping_add(inst.imm))
    }

    fn list(&mut self, values: &[Value]) -> Span {
        let start = self.function.lists.len();
        for &value in values {
            let new = self.value(value);
            self.function.lists.push(new);
        }
        Span::new(start, self.function.lists.len())
    }

    #[inline]
    fn mapped(&mut self, inst: &Inst) -> Inst {
        if inst.op.has(Traits::LIST) {
            return inst.with_list(self.list(self.source.operands(inst)));
        }
        let mut new = *inst;
        for arg in &mut new.args[..inst.op.arity()] {
            *arg = self.value(*arg);
        }
        new
    }

    #[inline]
    fn copy(&mut self, inst: &Inst) -> Value {
        let new = self.mapped(inst);
        self.function.push(new)
    }

    fn emit<const N: usize>(&mut self, op: Op, ty: Type, operands: [Value; N]) -> Value {
        self.function.push(Inst::new(op, ty, operands))
    }

    fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.function.push(Inst::constant(ty, bits))
    }

    fn with_constant(&mut self, op: Op, value: Value, bits: u64) -> Value {
        let ty = self.function.ty(value);
        let constant = self.constant(ty, bits);
        self.emit(op, ty, [value, constant])
    }

    fn shifted(&mut self, op: Op, value: Value, bits: u64) -> Value {
        if bits == 0 { value } else { self.with_constant(op, value, bits) }
    }

    fn offset(&mut self, address: Value, bytes: u64) -> Value {
        let sum = self.shifted(Op::Add, address, bytes);
        if sum != address {
            self.function[sum].flags = Flags::POINTER | Flags::NUW;
        }
        sum
    }

    fn bitcast(&mut self, value: Value, ty: Type) -> Value {
        if self.function.ty(value) == ty { value } else { self.emit(Op::Bitcast, ty, [value]) }
    }

    /// Truncates an integer, or widens it with `extend`.
    fn resize(&mut self, value: Value, ty: Type, extend: Op) -> Value {
        match self.function.ty(value).bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Less => self.emit(extend, ty, [value]),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.emit(Op::Trunc, ty, [value]),
        }
    }

    fn extract(&mut self, vector: Value, lane: u32) -> Value {
        let index = self.constant(Type::I32, lane.into());
        self.emit(Op::Extract, self.function.ty(vector).element(), [vector, index])
    }

    fn build_vector(&mut self, lanes: &[Value]) -> Value {
        let ty = self.function.ty(lanes[0]).vector(lanes.len() as u32);
        let list = self.function.push_list(lanes.iter().copied());
        self.function.push(Inst::new(Op::BuildVector, ty, []).with_list(list))
    }

    /// Drops lanes at the end, or adds undefined ones.
    fn with_lanes(&mut self, vector: Value, lanes: u32) -> Value {
        let ty = self.function.ty(vector);
        if ty.lanes() == lanes {
            return vector;
        }
        let mask = (0..lanes).map(|lane| if lane < ty.lanes() { lane as i32 } else { -1 });
        let mask = Span::append(&mut self.function.pools.masks, mask);
        let undefined = self.emit(Op::Undef, ty, []);
        self.function.push(Inst::new(Op::Shuffle, ty.with_lanes(lanes), [vector, undefined]).with_imm(mask.pack()))
    }

    /// Adds an entry parameter. These come before any other instruction.
    fn param(&mut self, ty: Type, register: u16, leading_zeros: u8) -> Value {
        self.params.push(AbiParam { leading_zeros, ..AbiParam::fixed(ty, register) });
        self.function.push_param(ty)
    }
}
