//! What each function uses together with all that it may call.

use lowr_ir::{Attributes, Module};

use super::Summary;
use crate::Os;
use crate::abi::{Budget, Resources};
use crate::prepare::is_known;

/// The stack that a call of unknown depth gets, where the runtime cannot be asked for more.
const ASSUMED_STACK_BYTES: u32 = 16 << 10;

/// Raises the registers of `own` to those of `other`, and tells whether that changed any.
fn cover(own: &mut Resources, other: Resources) -> bool {
    let key = |each: &Resources| (each.sgprs, each.vgprs, each.agprs, each.uses_vcc, each.has_dynamic_stack);
    let before = key(own);
    (own.sgprs, own.vgprs, own.agprs) =
        (own.sgprs.max(other.sgprs), own.vgprs.max(other.vgprs), own.agprs.max(other.agprs));
    own.uses_vcc |= other.uses_vcc;
    own.has_dynamic_stack |= other.has_dynamic_stack;
    key(own) != before
}

pub fn totals(module: &Module, functions: &[&Summary]) -> Vec<Resources> {
    let mut totals: Vec<_> = functions.iter().map(|function| function.resources).collect();
    let calls = |function: &&Summary| function.interface.has_indirect_calls || !function.interface.callees.is_empty();
    if functions.iter().any(calls) {
        add_callees(module, functions, &mut totals);
    }
    for (total, Summary { interface, subtarget, .. }) in totals.iter_mut().zip(functions) {
        let can_ask = subtarget.os == Os::Pal || subtarget.os == Os::Hsa && subtarget.object_version >= 5;
        if total.has_dynamic_stack && !can_ask {
            total.stack_bytes = total.stack_bytes.saturating_add(ASSUMED_STACK_BYTES);
        }
        let last_input = interface.wave_offset.filter(|_| total.uses_stack()).map_or(0, |register| register + 1);
        total.sgprs = total.sgprs.max(interface.entry_sgprs.max(last_input).into());
        total.vgprs = total.vgprs.max(interface.entry_vgprs.into());
    }
    totals
}

fn add_callees(module: &Module, functions: &[&Summary], totals: &mut [Resources]) {
    let mut callers = vec![Vec::new(); functions.len()];
    let mut waiting = vec![0; functions.len()];
    let (mut any_function, mut calling_any) = (Resources::default(), Vec::new());
    for (caller, Summary { interface, subtarget, .. }) in functions.iter().enumerate() {
        let mut calls_any = interface.has_indirect_calls;
        for &callee in &interface.callees {
            match functions.binary_search_by_key(&callee, |each| each.function) {
                Ok(index) if is_known(module, callee) => {
                    callers[index].push(caller);
                    waiting[caller] += 1;
                }
                _ => {
                    // Code from elsewhere may use all that a function without attributes may.
                    let Budget { sgprs, vgprs, .. } = Budget::new(subtarget, &Attributes::default(), 1024, 0);
                    cover(&mut totals[caller], Resources { sgprs, vgprs: vgprs.min(256), ..Resources::default() });
                    calls_any = true;
                }
            }
        }
        calling_any.extend(calls_any.then_some(caller));
        if !interface.convention.is_entry() {
            cover(&mut any_function, totals[caller]);
        }
    }
    for caller in calling_any {
        cover(&mut totals[caller], Resources { uses_vcc: true, has_dynamic_stack: true, ..any_function });
    }

    let mut ready: Vec<usize> = (0..functions.len()).filter(|&index| waiting[index] == 0).collect();
    let add_stack = |totals: &mut [Resources], caller: usize, callee: usize| {
        let deepest = functions[caller].resources.stack_bytes.saturating_add(totals[callee].stack_bytes);
        totals[caller].stack_bytes = totals[caller].stack_bytes.max(deepest);
    };
    while let Some(callee) = ready.pop() {
        for &caller in &callers[callee] {
            add_stack(totals, caller, callee);
            waiting[caller] -= 1;
            ready.extend((waiting[caller] == 0).then_some(caller));
        }
    }
    // What still waits can reach a recursion.
    for callee in (0..functions.len()).filter(|&index| waiting[index] != 0) {
        totals[callee].has_dynamic_stack = true;
        callers[callee]
            .iter()
            .filter(|&&caller| caller != callee)
            .for_each(|&caller| add_stack(totals, caller, callee));
    }

    let mut work: Vec<usize> = (0..functions.len()).collect();
    while let Some(callee) = work.pop() {
        let used = totals[callee];
        work.extend(callers[callee].iter().filter(|&&caller| cover(&mut totals[caller], used)));
    }
}
