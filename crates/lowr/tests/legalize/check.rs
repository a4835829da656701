//! Legalizes a function, and checks that the result is legal and means the same.

use std::collections::HashMap;

use fastrand::Rng;
use lowr_codegen::analysis::Analysis;
use lowr_codegen::legalize::{Facts, Legalizer, Preferences, Query, Rules, Sample};
use lowr_ir::interpret::{Datum, Fault, Foreign, Machine, Memory};
use lowr_ir::{AbiParam, Function, Inst, Module, Op, Span, Traits, Type, Value};

use crate::inputs;

/// The memory that a sample's addresses point into.
const DATA_BYTES: usize = 2048;

pub struct Checker {
    pub rules: Rules,
    legalizer: Legalizer,
    analysis: Analysis,
    accepted: HashMap<Query, bool>,
}

impl Checker {
    pub fn new(rules: Rules) -> Self {
        Self { rules, legalizer: Legalizer::default(), analysis: Analysis::default(), accepted: HashMap::new() }
    }

    pub fn legalize(&mut self, function: &mut Function) -> Result<(), String> {
        self.analysis.compute(function);
        let order = self.analysis.cfg.order();
        self.legalizer.run(&self.rules, function, order, Preferences::default()).map_err(|error| error.to_string())?;
        lowr_ir::verify(function).map_err(|fault| fault.to_string())?;
        self.analysis.compute(function);
        let values = self.analysis.cfg.order().iter().flat_map(|&block| function.values(block));
        for inst in values.map(|value| &function[value]).filter(|inst| !inst.op.is_floating()) {
            let query = Query::new(inst, |operand| &function[operand]);
            let held = function.operands(inst).iter().map(|&operand| function.ty(operand)).filter(|ty| !ty.is_void());
            let held = held.map(|ty| Query::of_type(Op::Param, ty));
            let unused = if inst.op == Op::AtomicRmw { Facts::UNUSED } else { Facts::empty() };
            let mut queries = held.chain([Query { facts: query.facts | unused, ..query }]);
            if inst.op != Op::Call
                && !queries.all(|query| *self.accepted.entry(query).or_insert_with(|| self.rules.accepts(&query)))
            {
                return Err(format!("`{query}` is left, which is not legal"));
            }
        }
        Ok(())
    }

    /// Gives the number of trials that had a meaning to compare.
    pub fn sample(&mut self, sample: &Sample, rng: &mut Rng, trials: usize) -> Result<usize, String> {
        self.legalize(&mut sample.function(self.rules.pointer)?)?;
        if trials == 0 {
            return Ok(0);
        }
        let (types, result) = sample.signature(self.rules.pointer)?;
        let source = through_memory(sample, &types, result, self.rules.pointer);
        let mut legal = source.clone();
        self.legalize(&mut legal)?;

        // A target's own instructions have no meaning in the interpreter. The tests that run machine code cover them.
        if legal.insts.iter().any(|inst| matches!(inst.op, Op::Intrinsic | Op::InlineAsm)) {
            return Ok(0);
        }
        let triple = if self.rules.long_double == Type::F80 { "x86_64" } else { "unknown" };
        let (module, mut compared) = (Module { triple: triple.into(), ..Module::default() }, 0);
        for _ in 0..trials {
            let seed = rng.u64(..);
            let run = |function| self.run(&module, function, sample, seed);
            let Ok(expected) = run(&source) else { continue };
            let found = run(&legal).map_err(|fault| fault.to_string())?;
            if !found.iter().zip(&expected).all(|(found, expected)| found.refines(expected)) {
                let operands = inputs::operands(&mut Rng::with_seed(seed), sample, &types, 0);
                return Err(format!("on {operands:02x?} it gives {:?}, not {:?}", found[0], expected[0]));
            }
            compared += 1;
        }
        Ok(compared)
    }

    /// The result, and what the memory holds afterwards. Each operand has an allocation that ends where it does.
    fn run(&self, module: &Module, function: &Function, sample: &Sample, seed: u64) -> Result<Vec<Datum>, Fault> {
        let (types, result) = sample.signature(self.rules.pointer).expect("the sample is valid");
        let mut machine = Machine::new(module, [])?;

        machine.hook = Box::new(atomic_routine);
        let size = if sample.op.has_access() { DATA_BYTES } else { 0 };
        let mut rng = Rng::with_seed(seed);
        let held = inputs::contents(&mut Rng::with_seed(seed), sample, size);
        let data = machine.memory.allocate(&held)?;
        let mut buffers = inputs::operands(&mut rng, sample, &types, data);
        buffers.push(vec![0; result.store_bytes() as usize]);
        let addresses = buffers.iter().map(|bytes| machine.memory.allocate(bytes)).collect::<Result<Vec<_>, _>>()?;
        let arguments: Vec<_> =
            addresses.iter().map(|&address| Datum::new(self.rules.pointer, address.into())).collect();
        machine.call(function, &arguments)?;

        let stored = sample.op.has(Traits::WRITES).then(|| {
            let view = if sample.op == Op::AtomicRmw { sample.ty } else { Type::int(8 * size as u32) };
            machine.memory.load(data, view)
        });
        (!result.is_void())
            .then(|| machine.memory.load(addresses[types.len()], result))
            .into_iter()
            .chain(stored)
            .collect()
    }
}

/// A function that takes the addresses of the operands and of the result.
fn through_memory(sample: &Sample, types: &[Type], result: Type, pointer: Type) -> Function {
    let mut function = Function::default();
    function.signature.params =
        Span::append(&mut function.pools.abi_params, vec![AbiParam::new(pointer); types.len() + 1]);
    let entry = function.create_block();
    function.begin_block(entry);
    let addresses: Vec<Value> = (0..=types.len()).map(|_| function.push_param(pointer)).collect();
    let operands =
        types.iter().zip(&addresses).map(|(&ty, &address)| function.push(Inst::new(Op::Load, ty, [address]))).collect();
    let value = sample.append(&mut function, result, operands);
    if !result.is_void() {
        function.push(Inst::new(Op::Store, Type::VOID, [value, addresses[types.len()]]));
    }
    function.terminate(Inst::new(Op::Return, Type::VOID, []).with_list(Span::default()), []);
    function
}

/// The routines of libatomic that take any size.
pub fn atomic_routine(memory: &mut Memory, callee: Foreign, args: &[Datum]) -> Option<Result<Vec<Datum>, Fault>> {
    let Foreign::Function(name) = callee else { return None };
    let name = name.strip_prefix(b"__atomic_")?;
    let word = |index: usize| args[index].to_u128().expect("the argument is defined") as u64;
    let read = |index: usize| memory.read(word(index), word(0));
    let (from, to) = match name {
        b"load" => (1, 2),
        b"store" => (2, 1),
        _ if read(1) == read(2) => (3, 1),
        _ => (1, 2),
    };
    Some(read(from).and_then(|bytes| memory.write(word(to), &bytes)).map(|()| Vec::new()))
}
