//! Finds the rule for a query, and remembers the answer.

use lowr_ir::{Op, Traits, Type};

use super::rules::Action;
use super::{Query, Rules, Shortcuts, is_mask};

/// A rule's action, with the sizes that it has for one query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::legalize) enum Step {
    Legal,
    /// Legal once its masks have lanes as wide as those of its data.
    WidenMask,
    Widen(u32),
    Narrow(u32),
    Lanes(u32),
    Scalarize,
    Bitcast(Type),
    Promote(Type),
    Lower,
    Libcall,
    Custom,
    NoRule,
}

impl Rules {
    /// The first rule from `start` on that applies.
    fn resolve(&self, query: &Query, start: usize) -> (Step, usize) {
        let is_foreign = !self.has_scalable_vectors && (query.first.is_scalable() || query.second.is_scalable());
        (start..if is_foreign { 0 } else { self.list.len() })
            .filter(|&index| self.ops[index].contains(query.op) && self.list[index].when.holds(query))
            .find_map(|index| Some((self.step(&self.list[index].action, query)?, index)))
            .unwrap_or((Step::NoRule, self.list.len()))
    }

    /// Whether a rule says that the selector takes such an instruction.
    pub fn accepts(&self, query: &Query) -> bool {
        let answers = |&(step, index): &(Step, usize)| (step != Step::NoRule).then(|| self.resolve(query, index + 1));
        std::iter::successors(Some(self.resolve(query, 0)), answers)
            .any(|(step, _)| step == Step::Legal || step == Step::WidenMask && takes_third_mask(query.op))
    }

    /// Whether no rule up to `last` asks for more than the types of the result and of the first operand.
    fn depends_on_types_alone(&self, query: &Query, last: usize) -> bool {
        let mut rules =
            (0..=last).filter(|&index| self.ops[index].contains(query.op)).map(|index| &self.list[index].when);
        !matches!(query.op, Op::Powi | Op::Ldexp | Op::ReduceOrdered | Op::AtomicRmw)
            && rules.all(|when| !when.holds_for_types(query) || when.asks_for_types_alone())
    }

    fn layout(&self, ty: Type) -> Step {
        if ty.is_void() { Step::Legal } else { self.resolve(&Query::of_type(Op::Param, ty), 0).0 }
    }

    pub fn is_register(&self, ty: Type) -> bool {
        self.layout(ty) == Step::Legal
    }

    fn step(&self, action: &Action, query: &Query) -> Option<Step> {
        let Query { first, second, .. } = *query;
        let int = if first.is_int() { first } else { second };
        let lanes = |lanes: u32, wanted: bool| (first.is_vector() && wanted).then_some(Step::Lanes(lanes));
        match *action {
            Action::Legal if matches!(query.op, Op::Param | Op::Call) => Some(Step::Legal),
            Action::Legal if !self.is_register(first) => None,
            Action::Legal if has_elements(query.op) && !second.is_vector() && !self.is_register(first.element()) => {
                None
            }
            Action::Legal if self.is_register(second) => {
                Some(if takes_third_mask(query.op) && !self.is_register(first.as_bool()) {
                    Step::WidenMask
                } else {
                    Step::Legal
                })
            }
            Action::Legal => (is_mask(second) && has_mask(query.op)).then_some(Step::WidenMask),
            Action::WidenScalar(size) => {
                Some(size.bits(int)).filter(|&bits| int.is_int() && bits > int.bits()).map(Step::Widen)
            }
            Action::NarrowScalar(bits) => {
                (first.is_scalar_int() && first.bits() > bits && first.bits().is_multiple_of(bits))
                    .then_some(Step::Narrow(bits))
            }
            Action::MoreLanes(size) => lanes(size.lanes(first), size.lanes(first) > first.lanes()),
            Action::FewerLanes(size) => lanes(size.lanes(first), size.lanes(first) < first.lanes()),
            Action::Scalarize => (first.is_vector() && !first.is_scalable()).then_some(Step::Scalarize),
            Action::Bitcast(to) => Some(to.unwrap_or(first.as_int())).filter(|&to| to != first).map(Step::Bitcast),
            Action::PromoteFloat(to) => Some(Step::Promote(to)),
            Action::Lower => Some(Step::Lower),
            Action::Libcall => self.has_library.then_some(Step::Libcall),
            Action::Custom(_) => Some(Step::Custom),
            Action::FitRegisters => self.fit(query),
        }
    }

    /// Where the two types want different lane counts the lower one wins, so that neither outgrows a register.
    fn fit(&self, query: &Query) -> Option<Step> {
        let Query { op, first, second, .. } = *query;
        let is_paired = second.is_vector() && (op.has(Traits::LANEWISE) && !has_mask(op) || takes_third_mask(op));
        let layout = self.layout(first);
        let other = if is_paired { self.layout(second) } else { layout };
        let lanes = |step| if let Step::Lanes(lanes) = step { lanes } else { first.lanes() };
        let fewest = lanes(layout).min(lanes(other));
        match (layout, other) {
            (Step::Scalarize, _) | (_, Step::Scalarize) => Some(Step::Scalarize),
            (Step::Widen(bits), _) => Some(Step::Widen(bits)),
            (_, Step::Widen(bits)) if first.is_float() => Some(Step::Widen(bits)),
            _ if fewest != first.lanes() => Some(Step::Lanes(fewest)),
            (Step::Narrow(_) | Step::Bitcast(_), _) => Some(layout),
            _ => None,
        }
    }
}

/// Whether the second type is a mask that the operation gives or obeys.
fn has_mask(op: Op) -> bool {
    use Op::*;
    matches!(op, ICmp | FCmp | IsFpClass | Select | MaskedLoad | MaskedStore | ExpandLoad | CompressStore)
        || (UAddO as u8..=SBorrow as u8).contains(&(op as u8))
}

/// Whether the operation takes or gives single lanes of its first type.
fn has_elements(op: Op) -> bool {
    matches!(op, Op::Extract | Op::Insert | Op::Splat | Op::BuildVector | Op::Reduce | Op::ReduceOrdered)
}

fn takes_third_mask(op: Op) -> bool {
    matches!(op, Op::Gather | Op::Scatter)
}

#[derive(Clone, Copy)]
struct Entry {
    key: [u64; 3],
    step: Step,
    is_always_legal: bool,
    rule: u16,
}

const INDEX_BITS: u32 = 9;

/// A direct-mapped cache that one thread fills as it meets operations and types.
pub(in crate::legalize) struct Table {
    entries: Box<[Entry; 1 << INDEX_BITS]>,
    pub shortcuts: Shortcuts,
}

impl Default for Table {
    fn default() -> Self {
        let empty = Entry { key: [0; 3], step: Step::NoRule, is_always_legal: false, rule: 0 };
        Self { entries: Box::new([empty; _]), shortcuts: Shortcuts::default() }
    }
}

impl Table {
    /// The step and the number of the first rule from `start` on that applies.
    #[inline(always)]
    pub fn find(&mut self, rules: &Rules, query: &Query, start: usize) -> (Step, usize) {
        let entry = self.entry(rules, query, start);
        (entry.step, entry.rule.into())
    }

    /// Takes note of the instruction's `Shortcuts::key` if that is enough to tell.
    #[inline]
    pub fn is_legal(&mut self, rules: &Rules, query: &Query, key: u64) -> bool {
        let Entry { step, is_always_legal, .. } = *self.entry(rules, query, 0);
        if is_always_legal {
            self.shortcuts.insert(key);
        }
        step == Step::Legal
    }

    #[inline(always)]
    fn entry(&mut self, rules: &Rules, query: &Query, start: usize) -> &Entry {
        let small = u64::from(query.op as u8) | u64::from(query.variant) << 8 | u64::from(query.facts.bits()) << 16;
        let key = [small | (start as u64) << 20 | u64::from(rules.id) << 32, query.first.key(), query.second.key()];
        let mixed = key[0] ^ key[1].rotate_left(19) ^ key[2].rotate_left(11);
        let entry = &mut self.entries[(mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - INDEX_BITS)) as usize];
        if (entry.key[0] ^ key[0]) | (entry.key[1] ^ key[1]) | (entry.key[2] ^ key[2]) != 0 {
            Self::fill(entry, key, rules, *query, start);
        }
        entry
    }

    #[cold]
    fn fill(entry: &mut Entry, key: [u64; 3], rules: &Rules, query: Query, start: usize) {
        let (step, rule) = rules.resolve(&query, start);
        let is_always_legal = step == Step::Legal && start == 0 && rules.depends_on_types_alone(&query, rule);
        *entry = Entry { key, step, is_always_legal, rule: rule as u16 };
    }

    /// Whether an argument or result of the type stays as it is.
    #[inline(always)]
    pub fn is_passed_whole(&mut self, rules: &Rules, ty: Type) -> bool {
        // No call has a type of its own, so these keys stand for nothing else.
        let key = Shortcuts::key_of(Op::Call, ty, Type::VOID);
        self.shortcuts.contains(key) || self.is_legal(rules, &Query::of_type(Op::Call, ty), key)
    }

    /// How values of the type are held (`Op::Param`) or passed (`Op::Call`).
    #[inline]
    pub fn layout(&mut self, rules: &Rules, purpose: Op, ty: Type) -> Step {
        self.find(rules, &Query::of_type(purpose, ty), 0).0
    }
}
