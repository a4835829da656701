//! What a register holds above a narrow integer.
//!
//! Users say which extension they want of their operands. A definition that can give it for nothing does so, as do a
//! block's parameters, whose edges then see to it. A comparison insists. Each value ends up with a promised form.

use lowr_codegen::select::Selection;
use lowr_ir::{AbiParam, Block, Flags, Function, Inst, Op, ParamFlags, Type, Value};

bitflags::bitflags! {
    /// The extensions of a value that equal its register. Both do for a number that is not negative.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Form: u8 {
        const ZERO = 1;
        const SIGN = 1 << 1;
    }
}

impl Form {
    pub fn of(param: &AbiParam) -> Self {
        match param.flags {
            flags if flags.contains(ParamFlags::ZERO_EXTEND) => Self::ZERO,
            flags if flags.contains(ParamFlags::SIGN_EXTEND) => Self::SIGN,
            _ => Self::empty(),
        }
    }

    #[inline]
    pub fn for_sign(is_signed: bool) -> Self {
        if is_signed { Self::SIGN } else { Self::ZERO }
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    struct Wish: u8 {
        const ZERO = Form::ZERO.bits();
        const SIGN = Form::SIGN.bits();
        const EITHER = 1 << 2;
        /// The definition extends the value if need be.
        const INSISTS = 1 << 3;
    }
}

#[derive(Clone, Copy, Default)]
struct State {
    /// Of a parameter.
    block: Block,
    wish: Wish,
    /// What the value's pattern must give.
    natural: Form,
    promised: Form,
}

pub struct Forms {
    states: Vec<State>,
    xlen: u32,
}

impl Forms {
    pub fn new(selection: &Selection, xlen: u32) -> Self {
        let function = selection.function;
        let mut forms = Self { states: vec![State::default(); function.insts.len()], xlen };
        let (order, mut handing_on) = (selection.analysis.cfg.order(), Vec::new());
        for &block in order {
            function.params(block).for_each(|param| forms.states[param.index()].block = block);
            function.values(block).for_each(|value| forms.note_wishes(selection, value, &mut handing_on));
        }
        while let Some(value) = handing_on.pop() {
            forms.hand_on(selection, value, &mut handing_on);
        }
        for &block in order {
            for value in function.values(block) {
                if !forms.is_narrow(function.ty(value)) {
                    continue;
                }
                let natural = forms.natural_form(function, block, value);
                let State { wish, .. } = forms.states[value.index()];
                let is_met =
                    wish.contains(Wish::EITHER) && !natural.is_empty() && !wish.intersects(Wish::ZERO | Wish::SIGN);
                let adds = wish.contains(Wish::INSISTS) && !is_met && function[value].op != Op::Freeze;
                let chosen = forms.choice(function, value);
                let promised = if adds && !natural.intersects(chosen | forms.also_wished(value, function)) {
                    chosen
                } else {
                    natural
                };
                forms.states[value.index()] = State { block, wish, natural, promised };
            }
        }
        forms
    }

    #[inline]
    pub fn is_narrow(&self, ty: Type) -> bool {
        ty.is_scalar_int() && ty.bits().wrapping_sub(2) < self.xlen - 2
    }

    /// Of a value that is neither floating nor a whole register.
    #[inline]
    pub fn promised(&self, value: Value) -> Form {
        self.states[value.index()].promised
    }

    #[inline]
    pub fn natural(&self, value: Value) -> Form {
        self.states[value.index()].natural
    }

    /// Constants are made with their sign extended.
    #[inline]
    pub fn of(&self, function: &Function, value: Value) -> Form {
        let inst = &function[value];
        match inst.op {
            _ if inst.ty == Type::I1 => Form::ZERO,
            _ if inst.ty.bits() >= self.xlen => Form::all(),
            Op::Const if inst.ty.sign_extend(inst.imm) < 0 => Form::SIGN,
            Op::Const | Op::Undef => Form::all(),
            _ => self.promised(value),
        }
    }

    #[inline]
    fn wish(&mut self, function: &Function, value: Value, wish: Wish, handing_on: &mut Vec<Value>) {
        let (inst, state) = (&function[value], self.states[value.index()].wish);
        if self.is_narrow(inst.ty) && !state.contains(wish) {
            self.states[value.index()].wish |= wish;
            if matches!(inst.op, Op::Param | Op::Select | Op::And | Op::Or | Op::Xor) {
                handing_on.push(value);
            }
        }
    }

    #[inline]
    fn note_wishes(&mut self, selection: &Selection, value: Value, handing_on: &mut Vec<Value>) {
        use Op::*;
        let function = selection.function;
        let inst = &function[value];
        let unsigned = || if function.ty(inst.args[0]) == Type::I32 { Wish::SIGN } else { Wish::EITHER };
        let (wish, count) = match inst.op {
            ICmp if inst.int_cond().is_signed() => (Wish::SIGN | Wish::INSISTS, 2),
            ICmp => (unsigned() | Wish::INSISTS, 2),
            SMin | SMax => (Wish::SIGN, 2),
            UMin | UMax => (unsigned(), 2),
            SExt => (Wish::SIGN, 1),
            ZExt => (if inst.flags.contains(Flags::NON_NEGATIVE) { unsigned() } else { Wish::ZERO }, 1),
            LShr | AShr if inst.ty.bits() < 32 => (if inst.op == LShr { Wish::ZERO } else { Wish::SIGN }, 1),
            Call | Return => {
                let params =
                    if inst.op == Call { function.call_signature(inst).params } else { function.signature.results };
                let operands = &function.operands(inst)[usize::from(inst.op == Call)..];
                for (param, &operand) in function.abi_params(params).iter().zip(operands) {
                    self.wish(function, operand, Wish::from_bits_retain(Form::of(param).bits()), handing_on);
                }
                return;
            }
            _ => return,
        };
        if selection.use_count(value) != 0 {
            inst.args[..count].iter().for_each(|&operand| self.wish(function, operand, wish, handing_on));
        }
    }

    fn hand_on(&mut self, selection: &Selection, value: Value, handing_on: &mut Vec<Value>) {
        let function = selection.function;
        let (inst, wish) = (&function[value], Wish::from_bits_retain(self.joining_form(function, value).bits()));
        match inst.op {
            Op::Param => {
                let block = self.states[value.index()].block;
                let index = (value.0 - function[block].insts.start) as usize;
                for edge in selection.analysis.cfg.predecessors(block) {
                    self.wish(
                        function,
                        function.edge_args(&function.edges[edge.edge as usize])[index],
                        wish,
                        handing_on,
                    );
                }
            }
            Op::And if self.of(function, inst.args[1]) == Form::all() => {}
            _ => function.operands(inst).iter().for_each(|&operand| self.wish(function, operand, wish, handing_on)),
        }
    }

    /// The one extension that serves the value's users best, if they want any.
    #[inline]
    fn choice(&self, function: &Function, value: Value) -> Form {
        match self.states[value.index()].wish {
            wish if wish.contains(Wish::SIGN) && (function.ty(value) == Type::I32 || !wish.contains(Wish::ZERO)) => {
                Form::SIGN
            }
            wish if wish.is_empty() => Form::empty(),
            _ => Form::ZERO,
        }
    }

    /// A byte or a half that some user wants signed is not extended again for the others.
    #[inline]
    fn also_wished(&self, value: Value, function: &Function) -> Form {
        let wished = Form::from_bits_truncate(self.states[value.index()].wish.bits());
        if function.ty(value) == Type::I32 { Form::empty() } else { wished }
    }

    /// The form in which values meet. Clearing the upper half of a register is too dear to do on every way in.
    #[inline]
    fn joining_form(&self, function: &Function, value: Value) -> Form {
        self.choice(function, value) & if function.ty(value) == Type::I32 { Form::SIGN } else { Form::all() }
    }

    #[inline]
    fn natural_form(&self, function: &Function, block: Block, value: Value) -> Form {
        use Op::*;
        let inst = &function[value];
        let operand = |index: usize| self.of(function, inst.args[index]);
        let of_word = if inst.ty == Type::I32 { Form::SIGN } else { Form::empty() };
        let amount = || function.constant(inst.args[1]).map(|amount| amount % u64::from(inst.ty.bits()));
        match inst.op {
            Param if block == Block::ENTRY => Form::of(
                &function.abi_params(function.signature.params)[(value.0 - function[block].insts.start) as usize],
            ),
            Param | Select => self.joining_form(function, value),
            Result if function[inst.args[0]].op == Call => Form::of(
                &function.abi_params(function.call_signature(&function[inst.args[0]]).results)[inst.imm as usize],
            ),
            Load | AtomicLoad => match self.choice(function, value) {
                wished if wished.is_empty() => Form::for_sign(inst.ty == Type::I32),
                wished => wished,
            },
            // Only a load is sure not to be poison, whose register may break a promise.
            Freeze if function[inst.args[0]].op == Load => operand(0),
            Add | Sub | Mul | Shl => of_word & self.choice(function, value),
            And if operand(0) == Form::all() || operand(1) == Form::all() => Form::all(),
            And => operand(0) & operand(1) | (operand(0) | operand(1)) & Form::ZERO,
            Or | Xor => operand(0) & operand(1),
            LShr if amount().is_some_and(|amount| amount != 0) => Form::all(),
            LShr if amount().is_some() => Form::empty(),
            LShr => Form::for_sign(inst.ty == Type::I32),
            AShr | SExt | SMin | SMax | Extract => Form::SIGN,
            UMin | UMax => self.shared(function, inst.args[0], inst.args[1]),
            ZExt | Ctlz | Cttz | Ctpop => Form::all(),
            Trunc => self.truncated(function, value, inst),
            UDiv | SDiv | URem | SRem | RotL | RotR | AtomicRmw | CmpXchg => of_word,
            FpToSi | FpToUi | FpToSiSat | FpToUiSat | LRound | LRint => of_word,
            Bitcast if function.ty(inst.args[0]) == Type::F32 => of_word,
            _ => Form::empty(),
        }
    }

    /// The extension in which two values are compared, unless their signs count.
    #[inline]
    pub fn shared(&self, function: &Function, left: Value, right: Value) -> Form {
        let free = |value: Value| if function[value].op == Op::Const { Form::all() } else { self.of(function, value) };
        let (ty, both, either) = (function.ty(left), free(left) & free(right), self.of(function, left) | free(right));
        match () {
            _ if ty == Type::I1 => Form::ZERO,
            _ if both.contains(Form::SIGN) => Form::SIGN,
            _ if both.contains(Form::ZERO) => Form::ZERO,
            _ => Form::for_sign(ty == Type::I32 || either == Form::SIGN),
        }
    }

    /// A truncation keeps the register of its source. Of a shift it is a field of bits, which may be extended at will.
    fn truncated(&self, function: &Function, value: Value, inst: &Inst) -> Form {
        let (source, bits) = (&function[inst.args[0]], inst.ty.bits());
        let constant = || function.constant(source.args[1]);
        if is_top_field(function, inst).is_some() {
            return Form::for_sign(self.choice(function, value) != Form::ZERO);
        }
        let (mut known, outer) = (Form::empty(), self.of(function, inst.args[0]));
        known.set(Form::ZERO, inst.flags.contains(Flags::NUW) && !outer.is_empty());
        known.set(Form::SIGN, inst.flags.contains(Flags::NSW) && outer.contains(Form::SIGN));
        let significant = match source.op {
            Op::And => constant().map(|mask| 64 - mask.leading_zeros()),
            Op::LShr | Op::AShr => {
                constant().map(|amount| source.ty.bits() - (amount % u64::from(source.ty.bits())) as u32)
            }
            Op::ZExt | Op::SExt => Some(function.ty(source.args[0]).bits()),
            Op::Ctlz | Op::Cttz | Op::Ctpop => Some(7),
            _ => None,
        };
        known
            | match significant.filter(|&significant| significant <= bits) {
                None => Form::empty(),
                Some(_) if matches!(source.op, Op::AShr | Op::SExt) => Form::SIGN,
                Some(significant) => {
                    if significant < bits {
                        Form::all()
                    } else {
                        Form::ZERO
                    }
                }
            }
    }
}

/// The value whose highest bits a truncation gives, and where they start.
#[inline]
pub fn is_top_field(function: &Function, truncation: &Inst) -> Option<(Value, u32)> {
    let (source, start) =
        (&function[truncation.args[0]], function.ty(truncation.args[0]).bits() - truncation.ty.bits());
    let is_shift = matches!(source.op, Op::LShr | Op::AShr) && truncation.ty != Type::I1;
    (is_shift && function.constant(source.args[1]) == Some(start.into())).then_some((source.args[0], start))
}
