//! The type table.

use lowr_ir::Span;

use super::look_up;
use super::stream::{Fields, Record, Stream};
use crate::error::ensure;
use crate::llvm::{TUPLE_NAME, TypeId, TypeKind, TypeList, Types};
use crate::{Error, MAX_NESTING, Result};

const ENTRY_COUNT: u32 = 1;
const VOID: u32 = 2;
const FLOAT: u32 = 3;
const DOUBLE: u32 = 4;
const LABEL: u32 = 5;
const OPAQUE: u32 = 6;
const INTEGER: u32 = 7;
const TYPED_POINTER: u32 = 8;
const HALF: u32 = 10;
const ARRAY: u32 = 11;
const VECTOR: u32 = 12;
const X86_FP80: u32 = 13;
const FP128: u32 = 14;
const PPC_FP128: u32 = 15;
const METADATA: u32 = 16;
const X86_MMX: u32 = 17;
const LITERAL_STRUCT: u32 = 18;
const NAME: u32 = 19;
const NAMED_STRUCT: u32 = 20;
const FUNCTION: u32 = 21;
const TOKEN: u32 = 22;
const BFLOAT: u32 = 23;
const X86_AMX: u32 = 24;
const POINTER: u32 = 25;
const TARGET: u32 = 26;
/// Stands for a `TARGET` record that follows the name of vector tuples.
const TUPLE: u32 = u32::MAX;

#[derive(Default)]
pub struct TypeTable(Vec<TypeId>);

impl TypeTable {
    #[inline(always)]
    pub fn get(&self, number: u64) -> Result<TypeId> {
        look_up(&self.0, number, "type").copied()
    }

    #[inline(always)]
    pub fn next(&self, fields: &mut Fields) -> Result<TypeId> {
        self.get(fields.next()?)
    }

    pub fn read(mut stream: Stream, types: &mut Types) -> Result<Self> {
        let (mut record, mut records, mut pool) = (Record::default(), Vec::new(), Vec::new());
        let mut names_tuple = false;
        while let Some(code) = stream.next_record(&mut record)? {
            if code == NAME {
                names_tuple = record.fields().0.iter().copied().eq(TUPLE_NAME.bytes().map(u64::from));
            } else if code != ENTRY_COUNT {
                let code = if std::mem::take(&mut names_tuple) && code == TARGET { TUPLE } else { code };
                records.push((code, Span::append(&mut pool, record.fields().0.iter().copied())));
            }
        }
        let mut reader = TypeReader { records: &records, pool: &pool, ids: vec![TypeId::NONE; records.len()], types };
        (0..records.len()).try_for_each(|number| reader.resolve(number as u64, 0).map(drop))?;
        Ok(Self(reader.ids))
    }
}

/// Where typed pointers make a cycle, a type may hold a struct that comes later in the table.
struct TypeReader<'r> {
    records: &'r [(u32, Span)],
    pool: &'r [u64],
    ids: Vec<TypeId>,
    types: &'r mut Types,
}

impl TypeReader<'_> {
    /// The bound on `depth` also ends cycles.
    fn resolve(&mut self, number: u64, depth: usize) -> Result<TypeId> {
        let known = *look_up(&self.ids, number, "type")?;
        if known.is_some() {
            return Ok(known);
        }
        ensure!(depth <= MAX_NESTING, "types nest more than {MAX_NESTING} deep");
        let (code, fields) = self.records[number as usize];
        let id = match code {
            VOID => TypeId::VOID,
            LABEL => TypeId::LABEL,
            METADATA => TypeId::METADATA,
            OPAQUE => TypeId::OPAQUE,
            HALF => TypeId::HALF,
            BFLOAT => TypeId::BFLOAT,
            FLOAT => TypeId::FLOAT,
            DOUBLE => TypeId::DOUBLE,
            X86_FP80 => TypeId::X86_FP80,
            FP128 => TypeId::FP128,
            _ => {
                let kind = self.kind(code, Fields(&self.pool[fields.range()]), depth + 1)?;
                self.types.intern(kind)?
            }
        };
        self.ids[number as usize] = id;
        Ok(id)
    }

    fn list(&mut self, fields: Fields, depth: usize) -> Result<TypeList> {
        fields.0.iter().map(|&number| self.resolve(number, depth)).collect()
    }

    fn kind(&mut self, code: u32, mut fields: Fields, depth: usize) -> Result<TypeKind> {
        Ok(match code {
            INTEGER => TypeKind::Int(fields.next_u32()?),
            POINTER => TypeKind::Pointer(fields.next_u32()?),
            TYPED_POINTER => TypeKind::Pointer(fields.array::<2>()?[1] as u32),
            ARRAY => TypeKind::Array { length: fields.next()?, element: self.resolve(fields.next()?, depth)? },
            VECTOR => TypeKind::Vector {
                lanes: fields.next_u32()?,
                element: self.resolve(fields.next()?, depth)?,
                scalable: fields.optional() != 0,
            },
            LITERAL_STRUCT | NAMED_STRUCT => {
                TypeKind::Struct { packed: fields.next()? != 0, fields: self.list(fields, depth)? }
            }
            FUNCTION => TypeKind::Function {
                variadic: fields.next()? != 0,
                result: self.resolve(fields.next()?, depth)?,
                params: self.list(fields, depth)?,
            },
            X86_MMX => TypeKind::Vector { element: TypeId::I64, lanes: 1, scalable: false },
            PPC_FP128 => TypeKind::Unsupported("ppc_fp128"),
            TOKEN => TypeKind::Unsupported("token"),
            X86_AMX => TypeKind::Unsupported("x86_amx"),
            TUPLE => {
                TypeKind::Tuple { field: self.resolve(fields.array::<2>()?[1], depth)?, count: fields.next_u32()? }
            }
            TARGET => TypeKind::Unsupported("target"),
            _ => return Err(Error::unsupported(format_args!("the type record {code}"))),
        })
    }
}
