//! The type table.

use super::look_up;
use super::stream::{Fields, Record, Stream};
use crate::llvm::{TypeId, TypeKind, TypeList, Types};
use crate::{Error, Result};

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

    fn list(&self, fields: Fields) -> Result<TypeList> {
        fields.0.iter().map(|&number| self.get(number)).collect()
    }

    pub fn read(&mut self, mut stream: Stream, types: &mut Types) -> Result<()> {
        let mut record = Record::default();
        while let Some(code) = stream.next_record(&mut record)? {
            self.0.push(match code {
                ENTRY_COUNT | NAME => continue,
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
                _ => types.intern(self.kind(code, record.fields())?)?,
            });
        }
        Ok(())
    }

    fn kind(&self, code: u32, mut fields: Fields) -> Result<TypeKind> {
        Ok(match code {
            INTEGER => TypeKind::Int(fields.next_u32()?),
            POINTER => TypeKind::Pointer(fields.next_u32()?),
            // The pointee is the only type that may come later in the table, and nothing needs it.
            TYPED_POINTER => TypeKind::Pointer(fields.array::<2>()?[1] as u32),
            ARRAY => TypeKind::Array { length: fields.next()?, element: self.next(&mut fields)? },
            VECTOR => TypeKind::Vector {
                lanes: fields.next_u32()?,
                element: self.next(&mut fields)?,
                scalable: fields.optional() != 0,
            },
            LITERAL_STRUCT | NAMED_STRUCT => {
                TypeKind::Struct { packed: fields.next()? != 0, fields: self.list(fields)? }
            }
            FUNCTION => TypeKind::Function {
                variadic: fields.next()? != 0,
                result: self.next(&mut fields)?,
                params: self.list(fields)?,
            },
            X86_MMX => TypeKind::Vector { element: TypeId::I64, lanes: 1, scalable: false },
            PPC_FP128 => TypeKind::Unsupported("ppc_fp128"),
            TOKEN => TypeKind::Unsupported("token"),
            X86_AMX => TypeKind::Unsupported("x86_amx"),
            TARGET => TypeKind::Unsupported("target"),
            _ => return Err(Error::unsupported(format_args!("the type record {code}"))),
        })
    }
}
