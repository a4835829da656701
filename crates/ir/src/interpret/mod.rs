//! The reference meaning of every operation: a slow interpreter that is easy to believe.
//!
//! A broken promise (`nsw`, `exact`, `nnan`, an over-wide shift) poisons its lane, as in LLVM. `Undef`, fresh memory
//! and poison that is stored or bitcast give *undefined bits*, which copying, masking and shifting track one by one.
//! Either is harmless until it decides a branch, an address or a divisor.
//!
//! Where LLVM allows several results, arithmetic gives the positive quiet NaN with no payload, `minnum` and `maxnum`
//! order the zeros, a reduction goes from first to last, and `freeze` gives zeros. Transcendental functions are the
//! host's, with at most the precision of `f64`.

mod access;
mod calls;
mod datum;
mod float;
mod integer;
mod memory;
mod pure;
mod runtime;
mod scale;

pub use datum::Datum;
pub use memory::Memory;
pub use scale::fix_vscale;

use crate::{
    Address, Block, Function, GlobalId, GlobalKind, InlineAsm, Inst, Label, Linkage, Module, Op, Type, Value,
    VerifyError, verify,
};
use calls::Frame;
use std::collections::BTreeMap;

/// Why a run stopped before it returned.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("undefined behaviour: {0}")]
    Undefined(String),
    #[error("the program trapped")]
    Trap,
    #[error("the limit on {0} was reached")]
    Limit(&'static str),
    #[error("not yet supported by the interpreter: {0}")]
    Unsupported(String),
    #[error(transparent)]
    Invalid(#[from] VerifyError),
}

fn undefined<T>(what: impl Into<String>) -> Result<T, Fault> {
    Err(Fault::Undefined(what.into()))
}

/// Code whose meaning the module does not give.
#[derive(Clone, Copy, Debug)]
pub enum Foreign<'a> {
    Function(&'a [u8]),
    Intrinsic(u64),
    Assembly(&'a InlineAsm),
}

/// Takes the arguments and gives the results, or `None` for code that it does not know.
pub type Hook<'a> = Box<dyn FnMut(&mut Memory, Foreign<'_>, &[Datum]) -> Option<Result<Vec<Datum>, Fault>> + 'a>;

/// A module that is loaded and ready to run.
pub struct Machine<'a> {
    pub memory: Memory,
    /// Counts down as instructions run.
    pub steps_left: u64,
    /// Whether `FMulAdd` rounds once, which is the default, or twice.
    pub fuses_multiply_add: bool,
    /// Is asked before the built-in runtime routines.
    pub hook: Hook<'a>,
    module: &'a Module,
    /// For each global.
    addresses: Vec<u64>,
    callees: BTreeMap<u64, Callee<'a>>,
    externals: BTreeMap<&'static str, u64>,
    frames: Vec<Frame<'a>>,
}

#[derive(Clone, Copy)]
enum Callee<'a> {
    Defined(&'a Function),
    Named(&'a [u8]),
}

impl<'a> Machine<'a> {
    /// Verifies the functions, each the body of its `Function::global`, and lays out the globals.
    pub fn new(module: &'a Module, functions: impl IntoIterator<Item = &'a Function>) -> Result<Self, Fault> {
        let mut machine = Self {
            memory: Memory::default(),
            steps_left: 10_000_000,
            fuses_multiply_add: true,
            hook: Box::new(|_, _, _| None),
            module,
            addresses: vec![0; module.globals.len()],
            callees: BTreeMap::new(),
            externals: BTreeMap::new(),
            frames: Vec::new(),
        };
        for function in functions {
            verify(function)?;
            let address = machine.place_code(Callee::Defined(function));
            if let Some(entry) = machine.addresses.get_mut(function.global.index()) {
                *entry = address;
            }
        }
        machine.place_globals()?;
        machine.initialize_variables()?;
        Ok(machine)
    }

    pub fn address_of(&self, global: GlobalId) -> u64 {
        match self.module[global].kind {
            GlobalKind::Alias { target, offset, .. } => self.addresses[target.index()].wrapping_add_signed(offset),
            _ => self.addresses[global.index()],
        }
    }

    /// Runs a function, which need not be one of the module's, and gives its results.
    pub fn call(&mut self, function: &'a Function, args: &[Datum]) -> Result<Vec<Datum>, Fault> {
        verify(function)?;
        let results = self.enter(function, args.to_vec(), &[]).and_then(|()| self.run());
        while !self.frames.is_empty() {
            self.leave();
        }
        results
    }

    /// Leaves room after a function for the addresses of its labels.
    fn place_code(&mut self, callee: Callee<'a>) -> u64 {
        let labels = match callee {
            Callee::Defined(function) => function.blocks.iter().map(|block| block.label.0.wrapping_add(1)).max(),
            Callee::Named(_) => None,
        };
        let address = self.memory.reserve(u64::from(labels.unwrap_or(0)) + 1, 4);
        self.callees.insert(address, callee);
        address
    }

    fn place_globals(&mut self) -> Result<(), Fault> {
        for (index, global) in self.module.globals.iter().enumerate() {
            if self.addresses[index] != 0 || global.linkage == Linkage::ExternWeak {
                continue;
            }
            self.addresses[index] = match &global.kind {
                GlobalKind::Variable(variable) => self.memory.allocate_undefined(variable.size, global.align_log2)?,
                GlobalKind::Function { .. } | GlobalKind::IFunc { .. } => self.place_code(Callee::Named(&global.name)),
                GlobalKind::Alias { .. } => 0,
            };
        }
        Ok(())
    }

    fn initialize_variables(&mut self) -> Result<(), Fault> {
        for (index, global) in self.module.globals.iter().enumerate() {
            let GlobalKind::Variable(variable) = &global.kind else { continue };
            let Some(initializer) = &variable.initializer else { continue };
            let base = self.addresses[index];
            let mut bytes = initializer.bytes.clone();
            bytes.resize(variable.size as usize, 0);
            self.memory.write(base, &bytes)?;
            for relocation in &initializer.relocations {
                let minus = relocation.minus.map_or(0, |minus| self.resolve(minus));
                let value = self.resolve(relocation.target).wrapping_sub(minus).wrapping_add_signed(relocation.addend);
                let datum = Datum::new(Type::int(8 * u32::from(relocation.size)), value.into());
                self.memory.store(base + relocation.offset, &datum)?;
            }
            self.memory.protect(base, !variable.is_constant);
        }
        Ok(())
    }

    fn resolve(&self, address: Address) -> u64 {
        match address {
            Address::Global(global) | Address::LocalEquivalent(global) => self.address_of(global),
            Address::Block(function, label) => self.code_address(function) + 1 + u64::from(label.0),
        }
    }

    /// A function outside the module has no address, but its labels must still differ.
    fn code_address(&self, function: GlobalId) -> u64 {
        self.addresses.get(function.index()).copied().unwrap_or(0)
    }

    fn frame(&mut self) -> &mut Frame<'a> {
        self.frames.last_mut().expect("a function is running")
    }

    fn run(&mut self) -> Result<Vec<Datum>, Fault> {
        loop {
            self.steps_left = self.steps_left.checked_sub(1).ok_or(Fault::Limit("steps"))?;
            let frame = self.frame();
            let (function, value) = (frame.function, frame.next);
            frame.next.0 += 1;
            match self.step(function, value) {
                Ok(None) => {}
                Ok(Some(results)) => return Ok(results),
                Err(Fault::Undefined(what)) => {
                    let name = self.module.globals.get(function.global.index()).map_or(&[][..], |global| &global.name);
                    let place = crate::print_inst(function, Some(self.module), value);
                    return undefined(format!("{what}, at `{place}` in @{}", name.escape_ascii()));
                }
                Err(fault) => return Err(fault),
            }
        }
    }

    /// Gives the results once the outermost function returns.
    fn step(&mut self, function: &'a Function, value: Value) -> Result<Option<Vec<Datum>>, Fault> {
        let inst = &function[value];
        if inst.op.is_floating() || inst.op == Op::Result {
            return Ok(None);
        }
        require_fixed_size(inst.ty)?;
        let args = self.operands(function.operands(inst))?;
        match inst.op {
            Op::Return => {
                self.leave();
                if self.frames.is_empty() {
                    return Ok(Some(args));
                }
                self.receive(&args)?;
            }
            Op::Call => self.call_site(function, inst, args)?,
            Op::Intrinsic | Op::EffectIntrinsic => self.foreign_inst(Foreign::Intrinsic(inst.imm), &args)?,
            Op::InlineAsm => {
                self.foreign_inst(Foreign::Assembly(&function.pools.assembly[inst.imm as usize]), &args)?
            }
            op if op.is_terminator() => {
                let block = self.frame().block;
                let edge = &function.edges_of(block)[self.choose_edge(function, block, inst, &args)?];
                let args = self.operands(function.edge_args(edge))?;
                self.frame().jump(edge.target, args);
            }
            op if op.has_access() => {
                self.frame_value(value, |machine| access::run(&mut machine.memory, inst, &args))?
            }
            Op::FMulAdd if !self.fuses_multiply_add => {
                self.frame_value(value, |_| pure::unfused(inst, &args).map(Some))?
            }
            op if op as u8 <= Op::StepVector as u8 => {
                self.frame_value(value, |_| pure::run(function, inst, &args).map(Some))?;
            }
            _ => self.frame_value(value, |machine| machine.stack_operation(inst, &args))?,
        }
        Ok(None)
    }

    fn frame_value(
        &mut self,
        value: Value,
        compute: impl FnOnce(&mut Self) -> Result<Option<Datum>, Fault>,
    ) -> Result<(), Fault> {
        let datum = compute(self)?;
        self.frame().values[value.index()] = datum;
        Ok(())
    }

    fn choose_edge(&self, function: &Function, block: Block, inst: &Inst, args: &[Datum]) -> Result<usize, Fault> {
        let choice = args.first().map_or(Ok(0), |arg| arg.word("a branch"))?;
        let edge = match inst.op {
            // Nothing that the interpreter can call unwinds.
            Op::Jump | Op::Invoke => Some(0),
            Op::Branch => Some(usize::from(choice == 0)),
            Op::Switch => {
                Some(function.cases(inst).iter().find(|case| case.value == choice).map_or(0, |case| case.edge as usize))
            }
            Op::JumpTable => function.cases(inst).get(choice as usize).map(|case| case.edge as usize),
            Op::IndirectJump => function
                .edges_of(block)
                .iter()
                .position(|edge| self.resolve(Address::Block(function.global, function[edge.target].label)) == choice),
            _ => None,
        };
        edge.map_or_else(|| undefined("control has nowhere to go"), Ok)
    }

    fn operands(&mut self, values: &[Value]) -> Result<Vec<Datum>, Fault> {
        values.iter().map(|&value| self.operand(value)).collect()
    }

    fn operand(&mut self, value: Value) -> Result<Datum, Fault> {
        let frame = self.frame();
        if let Some(datum) = &frame.values[value.index()] {
            return Ok(datum.clone());
        }
        let function = frame.function;
        let datum = self.floating(function, &function[value])?;
        self.frame().values[value.index()] = Some(datum.clone());
        Ok(datum)
    }

    fn floating(&mut self, function: &Function, inst: &Inst) -> Result<Datum, Fault> {
        require_fixed_size(inst.ty)?;
        let global = GlobalId(inst.raw());
        let address = match inst.op {
            Op::Const | Op::ConstWords => return Ok(Datum::constant(function, inst)),
            Op::Global if global.index() < self.addresses.len() => self.address_of(global).wrapping_add(inst.imm),
            Op::Global => return Err(VerifyError(format!("the module has no global {global}")).into()),
            Op::Slot => self.frame().allocations[inst.raw() as usize].wrapping_add(inst.imm),
            Op::BlockAddress => self.resolve(Address::Block(global, Label(inst.imm as u32))),
            Op::External => self.external(function.pools.externals[inst.imm as usize]),
            _ => return Ok(Datum::undefined(inst.ty)),
        };
        Ok(Datum::new(inst.ty, address.into()))
    }

    fn external(&mut self, name: &'static str) -> u64 {
        if !self.externals.contains_key(name) {
            let address = self.place_code(Callee::Named(name.as_bytes()));
            self.externals.insert(name, address);
        }
        self.externals[name]
    }
}

fn require_fixed_size(ty: Type) -> Result<(), Fault> {
    if ty.is_scalable() { Err(Fault::Unsupported(format!("the scalable type {ty}"))) } else { Ok(()) }
}
