//! The addresses of variables in LDS.
//!
//! A variable that a called function uses has one address in every kernel that can reach it. Each kernel's own
//! variables follow those, and its dynamic ones, which are all one, come last.

use lowr_codegen::Error;
use lowr_ir::{GlobalId, GlobalKind, Module};

use super::survey::{Needs, is_known};
use crate::abi::space;

/// For each global, or empty if no called function uses LDS.
#[derive(Default)]
pub struct Shared {
    addresses: Vec<Option<u64>>,
    /// For an entry function, where the shared variables that it can reach end.
    ends: Vec<u64>,
    /// For an entry function, whether it can reach one that uses dynamic LDS.
    reaches_dynamic: Vec<bool>,
    dynamic_address: u64,
}

/// The variables of one function.
#[derive(Default)]
pub struct Layout {
    /// Sorted.
    addresses: Vec<(GlobalId, u64)>,
    pub static_bytes: u64,
    pub has_dynamic: bool,
}

fn size(module: &Module, id: GlobalId) -> u64 {
    if let GlobalKind::Variable(variable) = &module[id].kind { variable.size } else { 0 }
}

fn is_dynamic(module: &Module, id: GlobalId) -> bool {
    size(module, id) == 0 && module[id].address_space == space::LOCAL
}

/// The order that leaves the fewest gaps.
fn sort(module: &Module, variables: &mut [GlobalId]) {
    variables.sort_unstable_by_key(|&id| (!align_log2(module, id), id));
}

/// A larger alignment than the stated one lets wide instructions reach the variable.
fn align_log2(module: &Module, id: GlobalId) -> u8 {
    module[id].align_log2.max(size(module, id).trailing_zeros().min(4) as u8 * u8::from(size(module, id) != 0))
}

/// Moves `end` past the variable, and gives its address.
fn place(module: &Module, id: GlobalId, end: &mut u64) -> u64 {
    let address = end.checked_next_multiple_of(1 << align_log2(module, id)).unwrap_or(u64::MAX);
    *end = address.saturating_add(size(module, id));
    address
}

pub fn share(module: &Module, needs: &[Needs], has_address_taken: &[bool]) -> Shared {
    let is_entry = |index| module.attributes_of(GlobalId::new(index)).is_some_and(|each| each.convention.is_entry());
    let called = (0..needs.len()).filter(|&index| !is_entry(index));
    let mut variables: Vec<_> = called.flat_map(|index| needs[index].variables.iter().copied()).collect();
    variables.retain(|&id| module[id].address_space == space::LOCAL);
    if variables.is_empty() {
        return Shared::default();
    }
    sort(module, &mut variables);
    variables.dedup();

    let mut users = vec![Vec::new(); needs.len()];
    let mut seen_by = vec![usize::MAX; needs.len()];
    for entry in (0..needs.len()).filter(|&index| is_entry(index)) {
        let (mut work, mut calls_any) = (vec![entry], false);
        while let Some(function) = work.pop() {
            if std::mem::replace(&mut seen_by[function], entry) == entry {
                continue;
            }
            let Needs { variables, callees, has_indirect_calls, .. } = &needs[function];
            variables.iter().for_each(|id| users[id.index()].push(entry));
            work.extend(callees.iter().map(|callee| callee.index()));
            if !calls_any && (*has_indirect_calls || callees.iter().any(|&callee| !is_known(module, callee))) {
                calls_any = true;
                work.extend((0..needs.len()).filter(|&index| has_address_taken[index] && !is_entry(index)));
            }
        }
    }

    let (addresses, ends) = (vec![None; needs.len()], vec![0; needs.len()]);
    let mut shared = Shared { addresses, ends, reaches_dynamic: vec![false; needs.len()], dynamic_address: 0 };
    // Functions that no entry here can reach may still call each other.
    let mut end_of_unreached = 0;
    let (dynamic, fixed): (Vec<_>, Vec<_>) = variables.into_iter().partition(|&id| is_dynamic(module, id));
    for id in fixed {
        let users = &users[id.index()];
        let mut end = users.iter().map(|&entry| shared.ends[entry]).max();
        shared.addresses[id.index()] = Some(place(module, id, end.as_mut().unwrap_or(&mut end_of_unreached)));
        users.iter().for_each(|&entry| shared.ends[entry] = end.unwrap_or(0));
    }
    let (mut end, mut layout) = (end_of_unreached, Layout::default());
    let reaching: Vec<usize> = dynamic.iter().flat_map(|id| users[id.index()].iter().copied()).collect();
    for &entry in &reaching {
        layout.compute(module, &shared, GlobalId::new(entry), &mut needs[entry].variables.clone());
        end = end.max(layout.static_bytes);
    }
    let all_dynamic = (0..needs.len()).map(GlobalId::new).filter(|&id| is_dynamic(module, id));
    all_dynamic.for_each(|id| _ = place(module, id, &mut end));
    reaching.iter().for_each(|&entry| shared.reaches_dynamic[entry] = true);
    dynamic.iter().for_each(|id| shared.addresses[id.index()] = Some(end));
    Shared { dynamic_address: end, ..shared }
}

impl Layout {
    pub fn compute(&mut self, module: &Module, shared: &Shared, function: GlobalId, variables: &mut [GlobalId]) {
        let (mut end, mut end_of_region) = (shared.ends.get(function.index()).copied().unwrap_or(0), 0);
        let is_entry = module.attributes_of(function).is_some_and(|each| each.convention.is_entry());
        let shared_address = |id: GlobalId| shared.addresses.get(id.index()).copied().flatten();
        self.addresses.clear();
        sort(module, variables);
        for &id in variables.iter().filter(|&&id| !is_dynamic(module, id)) {
            let end = if module[id].address_space == space::REGION { &mut end_of_region } else { &mut end };
            self.addresses.push((id, shared_address(id).unwrap_or_else(|| place(module, id, end))));
        }
        let dynamic = || variables.iter().copied().filter(|&id| is_dynamic(module, id));
        let reaches_dynamic = shared.reaches_dynamic.get(function.index()) == Some(&true);
        dynamic().for_each(|id| _ = place(module, id, &mut end));
        self.static_bytes = if reaches_dynamic || !is_entry { shared.dynamic_address } else { end };
        self.has_dynamic = reaches_dynamic || dynamic().next().is_some();
        self.addresses.extend(dynamic().map(|id| (id, self.static_bytes)));
        self.addresses.sort_unstable();
    }

    /// `limit` is the processor's bytes of LDS.
    pub fn check(&self, module: &Module, limit: u32) -> Result<(), Error> {
        for &(id, _) in &self.addresses {
            let name = module[id].name.escape_ascii();
            match &module[id].kind {
                GlobalKind::Variable(variable) if variable.initializer.is_none() || variable.is_undefined => {}
                GlobalKind::Variable(_) => {
                    return Err(Error::Invalid(format!("'{name}' is in LDS, and so cannot have an initializer")));
                }
                _ => return Err(Error::Unsupported(format!("'{name}' in LDS, which is no variable"))),
            }
        }
        match self.static_bytes {
            bytes if bytes <= limit.into() => Ok(()),
            bytes => Err(Error::Invalid(format!("{bytes} bytes of LDS are needed, but the processor has {limit}"))),
        }
    }

    pub fn address(&self, id: GlobalId) -> u64 {
        let index = self.addresses.binary_search_by_key(&id, |&(known, _)| known);
        self.addresses[index.expect("every variable that is used has an address")].1
    }
}
