//! Attribute groups, each for one function, result or parameter, and the lists that combine them.

use lowr_ir::Span;
use rustc_hash::FxHashMap;

use super::stream::{Fields, Record, Stream};
use super::types::TypeTable;
use super::{damaged, look_up_optional, undefined};
use crate::llvm::{AttributeList, AttributeSet, ModuleBuilder, Strings};
use crate::{Error, Result};

/// The attributes in the order of their numbers, from one.
const NAMES: &str = "align alwaysinline byval inlinehint inreg minsize naked nest noalias nobuiltin \
    nocapture noduplicate noimplicitfloat noinline nonlazybind noredzone noreturn nounwind optsize readnone \
    readonly returned returns_twice signext alignstack ssp sspreq sspstrong sret sanitize_address \
    sanitize_thread sanitize_memory uwtable zeroext builtin cold optnone inalloca nonnull jumptable \
    dereferenceable dereferenceable_or_null convergent safestack argmemonly swiftself swifterror norecurse \
    inaccessiblememonly inaccessiblemem_or_argmemonly allocsize writeonly speculatable strictfp sanitize_hwaddress \
    nocf_check optforfuzzing shadowcallstack speculative_load_hardening immarg willreturn nofree nosync \
    sanitize_memtag preallocated nomerge null_pointer_is_valid noundef byref mustprogress nocallback hot noprofile \
    vscale_range swiftasync nosanitize_coverage elementtype disable_sanitizer_instrumentation nosanitize_bounds \
    allocalign allocptr allockind presplitcoroutine fn_ret_thunk_extern skipprofile memory nofpclass optdebug \
    writable coro_only_destroy_when_complete dead_on_unwind range sanitize_numerical_stability initializes \
    hybrid_patchable sanitize_realtime sanitize_realtime_blocking coro_elide_safe noext nodivergencesource \
    sanitize_type captures dead_on_return sanitize_alloc_token nocreateundeforpoison";

const KEYWORD: u64 = 0;
const WITH_NUMBER: u64 = 1;
const STRING: u64 = 3;
const WITH_STRING: u64 = 4;
const WITH_TYPE: u64 = 6;
const WITH_RANGE: u64 = 7;
const WITH_RANGES: u64 = 8;

/// The places of groups. Parameters count from one.
const RESULT: u32 = 0;
const FUNCTION: u32 = u32::MAX;

/// A bound on the parameters of all lists, beyond one for each bit of their block. A damaged place could ask for any.
const SPARE_PARAMS: usize = 1 << 20;

#[derive(Clone, Copy)]
struct Group {
    place: u32,
    set: AttributeSet,
    strings: Strings,
}

#[derive(Clone, Copy, Default)]
struct List {
    function: AttributeSet,
    result: AttributeSet,
    params: Span,
    strings: Strings,
}

#[derive(Default)]
pub struct AttributeTable {
    groups: FxHashMap<u64, Group>,
    lists: Vec<List>,
    params: Vec<AttributeSet>,
}

impl AttributeTable {
    #[inline(always)]
    pub fn get(&self, number: u64) -> Result<(AttributeList<'_>, Strings)> {
        let Some(list) = look_up_optional(&self.lists, number, "attribute list")? else {
            return Ok(Default::default());
        };
        let params = &self.params[list.params.range()];
        Ok((AttributeList { function: list.function, result: list.result, params }, list.strings))
    }

    pub fn read_groups(&mut self, mut stream: Stream, types: &TypeTable, builder: &mut ModuleBuilder) -> Result<()> {
        let names: Vec<_> = NAMES.as_bytes().split(|&byte| byte == b' ').collect();
        let mut record = Record::default();
        while stream.next_record(&mut record)?.is_some() {
            let mut fields = record.fields();
            let (number, place) = (fields.next()?, fields.next_u32()?);
            let (mut set, mut strings) = (AttributeSet::default(), Vec::new());
            while !fields.is_empty() {
                let form = fields.next()?;
                if matches!(form, STRING | WITH_STRING) {
                    let key = terminated(&mut fields)?;
                    strings.push((key, if form == STRING { String::new() } else { terminated(&mut fields)? }));
                } else {
                    let name = names.get(fields.next()?.wrapping_sub(1) as usize).copied().unwrap_or_default();
                    add(&mut set, name, form, &mut fields, types)?;
                }
            }
            let strings = if place == FUNCTION { builder.add_strings(strings) } else { Strings::default() };
            self.groups.insert(number, Group { place, set, strings });
        }
        Ok(())
    }

    pub fn read_lists(&mut self, mut stream: Stream) -> Result<()> {
        let (mut record, limit) = (Record::default(), stream.remaining_bits() + SPARE_PARAMS);
        while stream.next_record(&mut record)?.is_some() {
            let (mut list, start) = (List::default(), self.params.len());
            for &number in record.fields().0 {
                let group = self.groups.get(&number).ok_or_else(|| undefined("attribute group", number))?;
                match group.place {
                    FUNCTION => (list.function, list.strings) = (group.set, group.strings),
                    RESULT => list.result = group.set,
                    _ if group.set == AttributeSet::default() => {}
                    place if start + place as usize > limit => return Err(undefined("parameter", place.into())),
                    place => {
                        let end = start + place as usize;
                        self.params.resize(end.max(self.params.len()), AttributeSet::default());
                        self.params[end - 1] = group.set;
                    }
                }
            }
            self.lists.push(List { params: Span::new(start, self.params.len()), ..list });
        }
        Ok(())
    }
}

fn add(set: &mut AttributeSet, name: &[u8], form: u64, fields: &mut Fields, types: &TypeTable) -> Result<()> {
    match form {
        KEYWORD => set.add(name),
        WITH_NUMBER => set.add_int(name, fields.next()?)?,
        WITH_TYPE => set.add_type(name, types.next(fields)?),
        WITH_RANGE => fields.skip_ranges(1)?,
        WITH_RANGES => fields.next().and_then(|count| fields.skip_ranges(count))?,
        _ => return Err(Error::unsupported(format_args!("attributes of form {form}"))),
    }
    Ok(())
}

fn terminated(fields: &mut Fields) -> Result<String> {
    let length = fields.0.iter().position(|&field| field == 0).ok_or_else(|| damaged("an attribute has no end"))?;
    let text = fields.take(length as u64)?.string();
    fields.next().map(|_| text)
}
