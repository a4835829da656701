//! Stack protectors: a secret lies above the slots that can overflow, and is checked before control leaves.

use lowr_ir::{
    Access, Block, BlockData, CallFlags, Cfg, Edge, Exposure, Flags, Function, FunctionFlags, Inst, IntCond, Op,
    Signature, Span, Type, Value,
};

use crate::edit::Editor;
use crate::{Context, Error, Target};

const ANY_PROTECTOR: FunctionFlags =
    FunctionFlags::STACK_PROTECT.union(FunctionFlags::STACK_PROTECT_STRONG).union(FunctionFlags::STACK_PROTECT_ALWAYS);

/// Where the C library keeps the secret.
#[derive(Clone, Copy)]
pub enum Guard {
    /// In `__stack_chk_guard`.
    Global,
    At {
        address_space: u32,
        address: i64,
    },
}

/// Returns whether the function got a protector, and so new blocks.
pub fn run(target: &dyn Target, context: &Context, function: &mut Function, cfg: &Cfg) -> Result<bool, Error> {
    let flags = context.attributes(function).flags;
    if !flags.intersects(ANY_PROTECTOR) || flags.contains(FunctionFlags::NAKED) || !is_needed(function, cfg, flags) {
        return Ok(false);
    }
    let mut protector = Protector::new(function, cfg, target.pointer_type(), target.stack_guard(context)?);
    let entry = protector.function.first_after_params(Block::ENTRY);
    let secret = protector.add(protector.load_secret, Block::ENTRY, entry);
    protector.add(
        Inst {
            op: Op::Store,
            ty: Type::VOID,
            args: [secret, protector.load_copy.args[0], Value::NONE],
            ..protector.load_copy
        },
        Block::ENTRY,
        entry,
    );
    for &block in cfg.order() {
        if let Some(exit) = exit_of(protector.function, block) {
            protector.check(block, exit);
        }
    }
    protector.editor.finish(protector.function, cfg);
    split_at_checks(function, cfg, target.pointer_type());
    Ok(true)
}

fn is_needed(function: &Function, cfg: &Cfg, flags: FunctionFlags) -> bool {
    let is_strong = flags.contains(FunctionFlags::STACK_PROTECT_STRONG);
    let slot_of =
        |value: Value| (function[value].op == Op::Slot).then(|| function.pools.slots[function[value].raw() as usize]);
    // A slot without an array is safe while it is only loaded and stored, within its bounds.
    let is_at_risk = |value: Value, accessed: Option<Type>| {
        slot_of(value).is_some_and(|slot| {
            let stays_inside = |ty: Type| function[value].imm.saturating_add(ty.store_bytes()) <= slot.size;
            slot.exposure != Exposure::None || is_strong && !accessed.is_some_and(stays_inside)
        })
    };
    let endangers = |inst: &Inst| match inst.op {
        Op::DynAlloca => true,
        Op::Load => is_at_risk(inst.args[0], Some(inst.ty)),
        Op::Store => is_at_risk(inst.args[0], None) || is_at_risk(inst.args[1], Some(function.ty(inst.args[0]))),
        _ => function.operands(inst).iter().any(|&operand| is_at_risk(operand, None)),
    };
    flags.contains(FunctionFlags::STACK_PROTECT_ALWAYS)
        || cfg.order().iter().any(|&block| {
            let mut arguments = function.edges_of(block).iter().flat_map(|edge| function.edge_args(edge));
            function.insts[function[block].insts.range()].iter().any(endangers)
                || arguments.any(|&argument| is_at_risk(argument, None))
        })
}

/// The instruction with which the block gives up the frame: a return, a tail call, or a call that throws.
fn exit_of(function: &Function, block: Block) -> Option<Value> {
    let terminator = function.terminator(block);
    let mut effects = function.values(block).rev().skip(1);
    let last = effects.find(|&value| function[value].has_effect() && function[value].op != Op::LifetimeEnd);
    let call = last.filter(|&value| function[value].op == Op::Call);
    let flags = call.map_or(CallFlags::empty(), |call| function.call_signature(&function[call]).flags);
    match function[terminator].op {
        Op::Return if flags.contains(CallFlags::TAIL) => call,
        Op::Return => Some(terminator),
        Op::Unreachable if !flags.intersects(CallFlags::NO_UNWIND | CallFlags::INVOKED) => call,
        _ => None,
    }
}

struct Protector<'a> {
    function: &'a mut Function,
    editor: Editor,
    load_secret: Inst,
    load_copy: Inst,
}

impl<'a> Protector<'a> {
    fn new(function: &'a mut Function, cfg: &Cfg, word: Type, guard: Guard) -> Self {
        let align_log2 = word.store_bytes().ilog2() as u8;
        let slot = function.create_slot(word.store_bytes(), align_log2);
        function.pools.slots[slot.index()].exposure = Exposure::Guard;
        let (secret, address_space) = match guard {
            Guard::Global => (Inst::new(Op::External, word, []).with_imm(function.external("__stack_chk_guard")), 0),
            Guard::At { address_space, address } => (Inst::constant(word, address as u64), address_space),
        };
        let mut load = |address: Inst| {
            Inst::new(Op::Load, word, [function.push(address)]).with_aux(align_log2).with_flags(Flags::VOLATILE)
        };
        let load_secret = load(secret).with_imm(Access { address_space, ..Access::PLAIN }.pack());
        let load_copy = load(Inst::new(Op::Slot, word, []).with_raw(slot.0));
        let mut editor = Editor::default();
        editor.begin(function, cfg);
        Self { function, editor, load_secret, load_copy }
    }

    fn add(&mut self, inst: Inst, block: Block, before: Value) -> Value {
        self.editor.insert(self.function, inst, block, before)
    }

    /// Leaves a branch in the middle of the block.
    fn check(&mut self, block: Block, exit: Value) {
        let both = [self.load_secret, self.load_copy].map(|load| self.add(load, block, exit));
        let is_intact = self.add(Inst::new(Op::ICmp, Type::I1, both).with_aux(IntCond::Eq as u8), block, exit);
        self.add(Inst::new(Op::Branch, Type::VOID, [is_intact]), block, exit);
    }
}

fn split_at_checks(function: &mut Function, cfg: &Cfg, word: Type) {
    let failure = add_failure(function, word);
    for &block in cfg.order() {
        let mut body = function.values(block).rev().skip(1);
        let Some(check) = body.find(|&value| function[value].op == Op::Branch) else { continue };
        let (whole, rest) = (function[block], function.create_block());
        function[rest] = BlockData { insts: Span { start: check.0 + 1, ..whole.insts }, ..BlockData::default() };
        let edges = [rest, failure].map(|target| Edge { target, args: Span::default(), weight: 0 });
        function[block].insts.end = check.0 + 1;
        function[block].edges = Span::append(&mut function.edges, edges);
    }
}

fn add_failure(function: &mut Function, word: Type) -> Block {
    let block = function.create_block();
    function.begin_block(block);
    let flags = CallFlags::NO_RETURN | CallFlags::NO_UNWIND | CallFlags::COLD;
    function.pools.signatures.push(Signature { flags, ..Signature::default() });
    let routine = Inst::new(Op::External, word, []).with_imm(function.external("__stack_chk_fail"));
    let callee = function.push(routine);
    let call = Inst::new(Op::Call, Type::VOID, []).with_list(function.push_list([callee]));
    function.push(call.with_imm(function.pools.signatures.len() as u64 - 1));
    function.terminate(Inst::new(Op::Unreachable, Type::VOID, []), []);
    block
}
