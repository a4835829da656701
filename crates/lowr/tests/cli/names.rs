//! Whatever bytes a name holds, a listing assembles to the names of the object.

use object::{Object, ObjectSection, ObjectSymbol};

use crate::{Folder, TARGETS};

const SPELLINGS: &[&[u8]] = &[
    b"two words",
    b"a\n.byte 1\nb",
    b"a\r\n\t.error",
    b"quote\"; nop; \"",
    b"back\\slash\\",
    b"\\n",
    b"a#b",
    b"a;b",
    b"a//b",
    b"/*",
    b"a,b",
    b"a+1",
    b"(a)",
    b"a:",
    b"a=b",
    b"%lo(a)",
    b"$a",
    b"1f",
    b"0x10",
    b"-",
    b"rax",
    b"sp",
    b"a0",
    b"v0",
    b"vcc",
    b"nop",
    b"${0}",
    b"\x7f\x80\xff",
    "é".as_bytes(),
];

fn quoted(name: &[u8]) -> String {
    format!("\"{}\"", name.iter().map(|byte| format!("\\{byte:02x}")).collect::<String>())
}

/// Unlike GNU as, llvm-mc leaves the escapes in the name of a section.
fn unescaped(name: &[u8]) -> Vec<u8> {
    let mut bytes = name.iter().copied();
    let mut next = || match bytes.next()? {
        b'\\' => bytes.next().map(|byte| if byte == b'n' { b'\n' } else { byte }),
        byte => Some(byte),
    };
    std::iter::from_fn(&mut next).collect()
}

/// The names of the global symbols, each with the name of its section, and those that relocations refer to.
fn names(bytes: &[u8], keeps_escapes: bool) -> Vec<String> {
    let file = object::File::parse(bytes).unwrap();
    let described = file.symbols().filter(ObjectSymbol::is_global).map(|symbol| {
        let section = symbol.section_index().map(|index| file.section_by_index(index).unwrap());
        let section = section.map_or(&[][..], |section| section.name_bytes().unwrap());
        let section = if keeps_escapes { unescaped(section) } else { section.to_vec() };
        format!("{} in {}", symbol.name_bytes().unwrap().escape_ascii(), section.escape_ascii())
    });
    let relocations = file.sections().flat_map(|section| section.relocations());
    let referred = relocations.filter_map(|(_, relocation)| match relocation.target() {
        object::RelocationTarget::Symbol(index) => Some(file.symbol_by_index(index).unwrap()),
        _ => None,
    });
    let referred = referred.filter(ObjectSymbol::is_global);
    let referred = referred.map(|symbol| format!("to {}", symbol.name_bytes().unwrap().escape_ascii()));
    let mut names: Vec<_> = described.chain(referred).collect();
    names.sort();
    names
}

fn check(entity: impl Fn(usize, &str) -> String) {
    let entities = SPELLINGS.iter().enumerate().map(|(index, name)| entity(index, &quoted(name)) + "\n");
    let folder = Folder::with(format!("source_filename = \"a\\22\\0a.error\"\n{}", entities.collect::<String>()));
    for target in TARGETS {
        let assembler = format!("llvm-mc-22 -filetype=obj {}", target.replace("-mtriple", "-triple"));
        let lowr = format!("lowr in.ll -function-sections -data-sections {target}");
        folder.run(&format!("{lowr} -filetype=obj && {lowr} && {assembler} in.s -o listed.o"));
        let written = names(&folder.read("in.o"), false);
        assert_eq!(names(&folder.read("listed.o"), true), written, "{target}");
        for name in SPELLINGS {
            assert!(written.iter().any(|line| line.contains(&name.escape_ascii().to_string())), "{target}: {name:?}");
        }
    }
}

#[test]
fn variables() {
    check(|index, name| {
        format!(
            "@{name} = addrspace(1) global ptr addrspace(1) @{name}
            define void @f{index}() {{ store i8 1, ptr addrspace(1) @{name}  ret void }}"
        )
    });
}

#[test]
fn functions() {
    check(|index, name| {
        format!(
            "${name} = comdat any
            define void @{name}() comdat {{ {name}: ret void }}
            define void @f{index}() {{ call void @{name}()  ret void }}"
        )
    });
}

#[test]
fn undefined_symbols() {
    check(|index, name| format!("declare void @{name}()\ndefine void @f{index}() {{ call void @{name}()  ret void }}"));
}

#[test]
fn sections() {
    check(|index, name| format!("@variable{index} = addrspace(1) global i8 1, section {name}"));
}
