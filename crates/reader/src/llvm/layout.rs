//! The sizes and alignments that a data layout string states.

use lowr_ir::Type;

use crate::{Error, Result};

/// Logarithms of bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Alignment {
    pub abi: u8,
    pub preferred: u8,
}

#[derive(Clone, Debug, Default)]
pub struct DataLayout {
    /// By address space: the width and the alignment.
    pointers: Vec<(u32, u32, Alignment)>,
    /// By class (`i`, `f` or `v`) and width. A later entry overrides an earlier one.
    values: Vec<(u8, u64, Alignment)>,
    pub aggregate: Alignment,
    pub alloca_space: u32,
    pub program_space: u32,
    pub globals_space: u32,
    /// The address spaces in which the generic null pointer has every bit set.
    pub all_ones_null: &'static [u32],
}

const DEFAULTS: &str = "p:64:64-i8:8-i16:16-i32:32-i64:32:64-a:0:64";

impl DataLayout {
    pub fn parse(text: &str) -> Result<Self> {
        let mut layout = Self::default();
        for part in DEFAULTS.split('-').chain(text.split('-')).filter(|part| !part.is_empty()) {
            if part == "E" {
                return Err(Error::unsupported("big-endian targets"));
            }
            layout.add(part).ok_or_else(|| Error::new(format_args!("malformed data layout entry '{part}'")))?;
        }
        Ok(layout)
    }

    fn add(&mut self, part: &str) -> Option<()> {
        let class = part.as_bytes()[0];
        if !b"pifvaAPG".contains(&class) {
            return Some(());
        }
        let number = |field: &str| if field.is_empty() { Some(0) } else { field.parse::<u32>().ok() };
        let fields = part[1..].split(':').map(number).collect::<Option<Vec<_>>>()?;
        let log2 = |bits: &u32| (bits / 8).max(1).ilog2() as u8;
        let alignment = |index: usize| {
            let abi = log2(fields.get(index)?);
            Some(Alignment { abi, preferred: fields.get(index + 1).map_or(abi, log2) })
        };
        match class {
            b'p' => self.pointers.push((fields[0], *fields.get(1)?, alignment(2)?)),
            b'a' => self.aggregate = alignment(1)?,
            b'A' => self.alloca_space = fields[0],
            b'P' => self.program_space = fields[0],
            b'G' => self.globals_space = fields[0],
            _ => self.values.push((class, fields[0].into(), alignment(1)?)),
        }
        Some(())
    }

    pub fn pointer(&self, space: u32) -> (Type, Alignment) {
        let find = |space| self.pointers.iter().rfind(|entry| entry.0 == space);
        let &(_, bits, alignment) = find(space).or_else(|| find(0)).unwrap_or(&self.pointers[0]);
        (Type::int(bits), alignment)
    }

    pub fn alignment(&self, ty: Type) -> Alignment {
        let bits = ty.total_bits();
        let of_class = |class| self.values.iter().rev().filter(move |entry| entry.0 == class);
        let stated = if ty.is_scalar_int() {
            let wider = of_class(b'i').filter(|entry| entry.1 >= bits).min_by_key(|entry| entry.1);
            wider.or_else(|| of_class(b'i').min_by_key(|entry| !entry.1))
        } else {
            of_class(if ty.is_vector() { b'v' } else { b'f' }).find(|entry| entry.1 == bits)
        };
        let natural = ty.store_bytes().next_power_of_two().ilog2() as u8;
        stated.map_or(Alignment { abi: natural, preferred: natural }, |entry| entry.2)
    }
}
