//! Writes random modules of LLVM text with no poison and no undefined behaviour.
//!
//! Statements draw their operands from a pool of the values in scope and add their results to it. A value that nothing
//! has used when its scope ends is stored to `%out`. No address enters the pool, and a NaN is replaced by a fixed one
//! wherever its bits could show.

mod builder;
mod calls;
mod constants;
mod control;
mod formulas;
mod idioms;
mod memory;
mod types;
mod values;
mod vectors;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::ops::RangeBounds;

use crate::{Features, MOST_FUNCTIONS, Profile};
use builder::Builder;
use calls::Helper;

pub const DATA_LAYOUT: &str = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128";

/// How the names of the values start that keep a result from depending on what LLVM leaves open.
pub const PINNED: &str = "%pinned";

const BRANCH_WEIGHTS: &str =
    "!0 = !{!\"branch_weights\", i32 1, i32 2000}\n!1 = !{!\"branch_weights\", i32 2000, i32 1}\n";

/// The same seed and profile always give the same module.
pub fn generate(seed: u64, profile: &Profile) -> String {
    assert!(profile.functions <= MOST_FUNCTIONS, "only {MOST_FUNCTIONS} functions are run");
    let generator = Generator {
        features: profile.features,
        rng: RefCell::new(fastrand::Rng::with_seed(seed)),
        declarations: RefCell::default(),
        globals: RefCell::default(),
        helpers: RefCell::default(),
        next_name: Cell::new(0),
    };
    let mut functions = String::new();
    for index in 0..profile.functions {
        generator.helpers.take();
        if generator.has(Features::CALLS) {
            (0..generator.number(1..4)).for_each(|_| functions += &generator.define_helper(profile.statements / 5));
        }
        let builder = Builder::new(&generator, format!("@f{index}"), false);
        builder.scope(|| builder.statements(profile.statements));
        builder.line("ret void");
        functions += &builder.finish(&format!("void @f{index}(ptr %in, ptr %out)"));
    }
    let declarations: String = generator.declarations.take().into_iter().collect();
    let preamble = format!("target datalayout = \"{DATA_LAYOUT}\"\ntarget triple = \"x86_64-unknown-linux-gnu\"\n");
    [preamble.as_str(), &generator.globals.take(), &functions, &declarations, BRANCH_WEIGHTS].join("\n")
}

/// The state of a module. Here and in `Builder` it lies in cells, so that calls which write code can nest.
pub struct Generator {
    features: Features,
    rng: RefCell<fastrand::Rng>,
    declarations: RefCell<BTreeSet<String>>,
    globals: RefCell<String>,
    /// Those that the next function may call.
    helpers: RefCell<Vec<Helper>>,
    next_name: Cell<u32>,
}

impl Generator {
    fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    /// Whether a construct must be left out, given whether llc is known to fail on it.
    fn avoids(&self, llc_fails: bool) -> bool {
        llc_fails && !self.has(Features::BEYOND_LLC)
    }

    fn number(&self, range: impl RangeBounds<u32>) -> u32 {
        self.rng.borrow_mut().u32(range)
    }

    fn chance(&self, percent: u32) -> bool {
        self.number(..100) < percent
    }

    fn try_choose<T>(&self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let items: Vec<T> = items.into_iter().collect();
        self.rng.borrow_mut().choice(items)
    }

    fn choose<T>(&self, items: impl IntoIterator<Item = T>) -> T {
        self.try_choose(items).expect("there is something to choose from")
    }

    /// Chooses by weight among the items whose features are all allowed.
    fn choose_allowed<T: Copy>(&self, items: &[(Features, usize, T)]) -> T {
        let allowed = items.iter().filter(|(needs, ..)| self.has(*needs));
        self.choose(allowed.flat_map(|&(_, weight, item)| std::iter::repeat_n(item, weight)))
    }

    fn fresh(&self, prefix: &str) -> String {
        format!("{prefix}{}", self.next_name.replace(self.next_name.get() + 1))
    }
}

fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
