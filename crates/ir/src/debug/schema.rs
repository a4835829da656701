//! The kinds of metadata node, and their fields.

macro_rules! fields {
    (nodes { $($node:ident $($node_name:literal)*,)* } numbers { $($number:ident $($number_name:literal)*,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Field { $($node,)* $($number,)* }

        impl Field {
            const COUNT: usize = [$(Self::$node,)* $(Self::$number,)*].len();

            /// The field that LLVM's text calls so.
            pub fn named(name: &[u8]) -> Option<Self> {
                Some(match name {
                    $($($node_name => Self::$node,)*)*
                    $($($number_name => Self::$number,)*)*
                    _ => return None,
                })
            }

            /// Whether the field names a node, or holds an `IMMEDIATE`.
            pub fn is_node(self) -> bool {
                matches!(self, $(Self::$node)|*)
            }
        }
    };
}

fields! {
    nodes {
        Name b"name" b"filename", LinkageName b"linkageName", Scope b"scope", File b"file",
        Type b"type" b"baseType", Size b"size", Offset b"offset", Extra b"extraData",
        Elements b"elements" b"types" b"retainedNodes" b"enums", Holder b"vtableHolder" b"containingType",
        Parameters b"templateParams", Discriminator b"discriminator", InlinedAt b"inlinedAt", Count b"count",
        Lower b"lowerBound", Upper b"upperBound", Stride b"stride", Directory b"directory", Checksum b"checksum",
        Producer b"producer", Retained b"retainedTypes", Globals b"globals", Imports b"imports", Unit b"unit",
        Declaration b"declaration", Value b"value", Entity b"entity" b"var", Expression b"expr",
    }
    numbers {
        // Not used, or with bits of its own.
        Other,
        Tag b"tag", Line b"line", Column b"column", Align b"align", Flags b"flags", Encoding b"encoding",
        ChecksumKind b"checksumkind", Convention b"cc", Language b"language", Emission b"emissionKind",
        ScopeLine b"scopeLine", ProgramFlags b"spFlags", VirtualIndex b"virtualIndex", IsDefault b"defaulted",
        IsLocal b"isLocal", IsDefinition b"isDefinition", Argument b"arg",
        // The second bit says so.
        IsUnsigned b"isUnsigned", IsInline b"exportSymbols",
        Width, Low, High,
    }
}

macro_rules! kinds {
    ($($(#[$doc:meta])* $plain:ident,)* ; $($kind:ident $code:literal $name:literal [$($field:ident)*])*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind { $($kind,)* $($(#[$doc])* $plain,)* }

        const FIELDS: &[&[Field]] = &[$(&[$(Field::$field),*],)* $({ _ = Kind::$plain; &[] },)*];

        impl Kind {
            /// The kind of a record in bitcode, if it has fixed fields.
            #[inline]
            pub fn of_record(code: u32) -> Option<Self> {
                match code { $($code => Some(Self::$kind),)* _ => None }
            }

            /// The same by its name in text.
            pub fn named(name: &[u8]) -> Option<Self> {
                match name { $($name => Some(Self::$kind),)* _ => None }
            }
        }
    };
}

kinds! {
    /// One that means nothing to lowr.
    Other,
    String,
    Tuple,
    /// The number of bits, and then those.
    Constant,
    /// The number of a global, and an offset.
    Global,
    /// The numbers that bitcode has for a type and a value of the function.
    Local,
    /// A word that is not used, and the operations.
    Expression,
    /// The operands of an expression that has several.
    Arguments,
    ;
    Location 7 b"DILocation" [Other Line Column Scope InlinedAt]
    Subrange 13 b"DISubrange" [Other Count Lower Upper Stride]
    Enumerator 14 b"DIEnumerator" [IsUnsigned Width Name Low High]
    Basic 15 b"DIBasicType" [Other Tag Name Size Align Encoding Flags]
    File 16 b"DIFile" [Other Name Directory ChecksumKind Checksum]
    Derived 17 b"DIDerivedType" [Other Tag Name File Line Scope Type Size Align Offset Flags Extra]
    Composite 18 b"DICompositeType"
        [Other Tag Name File Line Scope Type Size Align Offset Flags Elements Other Holder Parameters Other Discriminator]
    Subroutine 19 b"DISubroutineType" [Other Flags Elements Convention]
    Unit 20 b"DICompileUnit"
        [Other Language File Producer Other Other Other Other Emission Elements Retained Other Globals Imports]
    Subprogram 21 b"DISubprogram" [
        Other Scope Name LinkageName File Line Type ScopeLine Holder ProgramFlags VirtualIndex Flags Unit Parameters
        Declaration Elements
    ]
    Block 22 b"DILexicalBlock" [Other Scope File]
    BlockFile 23 b"DILexicalBlockFile" [Other Scope File]
    Namespace 24 b"DINamespace" [IsInline Scope Name]
    TypeParameter 25 b"DITemplateTypeParameter" [Other Name Type IsDefault]
    ValueParameter 26 b"DITemplateValueParameter" [Other Tag Name Type IsDefault Value]
    GlobalVariable 27 b"DIGlobalVariable"
        [Other Scope Name LinkageName File Line Type IsLocal IsDefinition Declaration Parameters Align]
    LocalVariable 28 b"DILocalVariable" [Other Scope Name File Line Type Argument Flags Align]
    Import 31 b"DIImportedEntity" [Other Tag Scope Entity Line Name File]
    Module 32 b"DIModule" [Other File Scope Name]
    GlobalExpression 37 b"DIGlobalVariableExpression" [Other Entity Expression]
    Label 40 b"DILabel" [Other Scope Name File Line]
}

static POSITIONS: [[u8; Field::COUNT]; FIELDS.len()] = {
    let (mut positions, mut kind) = ([[u8::MAX; Field::COUNT]; FIELDS.len()], 0);
    while kind < FIELDS.len() {
        let mut position = FIELDS[kind].len();
        while position > 0 {
            position -= 1;
            positions[kind][FIELDS[kind][position] as usize] = position as u8;
        }
        kind += 1;
    }
    positions
};

impl Kind {
    #[inline]
    pub fn field_count(self) -> usize {
        FIELDS[self as usize].len()
    }

    /// Where among its words a node has the field. It is out of range if the kind has no such field.
    #[inline]
    pub fn position(self, field: Field) -> usize {
        POSITIONS[self as usize][field as usize] as i8 as usize
    }
}

bitflags::bitflags! {
    /// `Field::Flags`, named as in text after `DIFlag`.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct NodeFlags: u64 {
        const Private = 1;
        const Protected = 2;
        const Public = 3;
        const FwdDecl = 1 << 2;
        const Virtual = 1 << 5;
        const Artificial = 1 << 6;
        const Explicit = 1 << 7;
        const Prototyped = 1 << 8;
        const ObjectPointer = 1 << 10;
        const Vector = 1 << 11;
        const StaticMember = 1 << 12;
        const LValueReference = 1 << 13;
        const RValueReference = 1 << 14;
        const ExportSymbols = 1 << 15;
        const BitField = 1 << 19;
        const NoReturn = 1 << 20;
        const TypePassByValue = 1 << 22;
        const TypePassByReference = 1 << 23;
        const EnumClass = 1 << 24;
    }

    /// `Field::ProgramFlags`, named as in text after `DISPFlag`.
    #[derive(Clone, Copy)]
    pub struct ProgramFlags: u64 {
        const Virtual = 1;
        const PureVirtual = 2;
        const LocalToUnit = 1 << 2;
        const Definition = 1 << 3;
        const MainSubprogram = 1 << 8;
        const Deleted = 1 << 9;
    }
}

/// The operations that LLVM adds to DWARF's.
pub mod operation {
    /// An offset and a size in bits: the expression describes only that part of the variable.
    pub const FRAGMENT: u64 = 0x1000;
    /// A size in bits and an encoding.
    pub const CONVERT: u64 = 0x1001;
    /// Pushes the operand of that number.
    pub const ARGUMENT: u64 = 0x1005;
    /// An offset and a size in bits.
    pub const EXTRACT_SIGNED: u64 = 0x1006;
    pub const EXTRACT_UNSIGNED: u64 = 0x1007;

    /// Each operation with the words that it takes. One that is cut short ends the list.
    pub fn each(mut words: &[u64]) -> impl Iterator<Item = &[u64]> + Clone {
        std::iter::from_fn(move || {
            let count = match *words.first()? {
                FRAGMENT | CONVERT | EXTRACT_SIGNED | EXTRACT_UNSIGNED | 0x92 => 2,
                0x10 | 0x11 | 0x23 | 0x70..=0x90 | 0x94 | 0x1002 | 0x1003 | ARGUMENT => 1,
                _ => 0,
            };
            words.split_off(..1 + count)
        })
    }

    /// The operations before any `FRAGMENT`, and its offset and size.
    pub fn split_fragment(words: &[u64]) -> (&[u64], Option<[u64; 2]>) {
        match each(words).last() {
            Some(&[FRAGMENT, offset, size]) => (&words[..words.len() - 3], Some([offset, size])),
            _ => (words, None),
        }
    }
}
