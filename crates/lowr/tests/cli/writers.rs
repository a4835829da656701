//! The writers on functions that are encoded by hand, so that each kind of reference is certain to occur.

use lowr_ir::{
    Address, Attributes, Comdat, ComdatKind, DataRelocation, Global, GlobalId, GlobalKind, Initializer, Label, Linkage,
    Module, Variable,
};
use lowr_output::{Cfi, Code, Layout, Names, Options, Relocation, Symbol, Text, UnwindRow};
use object::elf::{R_X86_64_PC32, R_X86_64_PLT32};

use crate::Folder;
use crate::summary::assert_equivalent;

const HELPER: GlobalId = GlobalId(0);
const SHARED: GlobalId = GlobalId(1);
const RESOLVER: GlobalId = GlobalId(2);
const ENTRY: GlobalId = GlobalId(3);
const INDIRECT: GlobalId = GlobalId(4);
const POINTERS: GlobalId = GlobalId(5);

fn global(name: &str, linkage: Linkage, kind: GlobalKind) -> Global {
    let (visibility, unnamed_addr) = Default::default();
    let (name, dso_local) = (name.into(), matches!(kind, GlobalKind::Variable(_)));
    Global {
        name,
        kind,
        linkage,
        visibility,
        dso_local,
        unnamed_addr,
        tls: None,
        address_space: 0,
        align_log2: 3,
        section: None,
        comdat: None,
    }
}

fn module() -> Module {
    let function = |name, linkage| global(name, linkage, GlobalKind::Function { attributes: 0, has_body: true });
    let block = |offset, label| DataRelocation {
        offset,
        size: 8,
        target: Address::Block(ENTRY, Label(label)),
        minus: None,
        addend: 0,
    };
    let initializer = Some(Initializer { bytes: Vec::new(), relocations: vec![block(0, 0), block(8, 5)] });
    Module {
        globals: vec![
            function("helper", Linkage::Private),
            Global { comdat: Some(0), ..function("shared", Linkage::LinkOnceOdr) },
            function("resolver", Linkage::Internal),
            function("entry", Linkage::External),
            global("indirect", Linkage::External, GlobalKind::IFunc { resolver: RESOLVER }),
            global(
                "pointers",
                Linkage::External,
                GlobalKind::Variable(Box::new(Variable { size: 16, initializer, ..Variable::default() })),
            ),
            global("alias", Linkage::WeakAny, GlobalKind::Alias { target: ENTRY, offset: 0, size: None }),
        ],
        comdats: vec![Comdat { name: "shared".into(), kind: ComdatKind::Any }],
        attributes: vec![Attributes::default()],
        ..Module::default()
    }
}

/// Writes either the bytes or the text of instructions.
struct Encoder<'a> {
    code: Code,
    names: &'a Names<'a>,
    is_listing: bool,
}

impl Encoder<'_> {
    fn text(&mut self) -> Text<'_> {
        Text::new(&mut self.code, self.names)
    }

    fn offset(&self) -> u32 {
        self.code.bytes.len() as u32
    }

    fn plain(&mut self, text: &str, bytes: &[u8]) {
        if self.is_listing { writeln!(self.text(), "\t{text}") } else { self.code.bytes.extend(bytes) }
    }

    /// An instruction that ends in the distance to `symbol`.
    fn refer(&mut self, (before, after): (&str, &str), opcode: &[u8], r_type: u32, symbol: Symbol) {
        if self.is_listing {
            write!(self.text(), "\t{before} ");
            self.text().symbol(symbol);
            return writeln!(self.text(), "{after}");
        }
        self.code.bytes.extend(opcode);
        self.code.relocations.push(Relocation { offset: self.offset(), r_type, symbol, addend: -4 });
        self.code.bytes.extend([0; 4]);
    }

    fn call(&mut self, symbol: Symbol) {
        self.refer(("call", ""), &[0xe8], R_X86_64_PLT32, symbol);
    }

    fn address(&mut self, symbol: Symbol) {
        self.refer(("lea", "(%rip), %rax"), &[0x48, 0x8d, 0x05], R_X86_64_PC32, symbol);
    }

    fn position(&mut self) -> u32 {
        let position = self.offset();
        if self.is_listing {
            self.text().position(position);
        }
        position
    }

    fn cfi(&mut self, cfi: Cfi) {
        let (offset, rows) = (self.offset(), self.code.unwind.get_or_insert_default());
        if self.is_listing { self.text().cfi(cfi) } else { rows.push(UnwindRow { offset, cfi }) }
    }

    /// Adds a constant to `%edi` and jumps through a table.
    fn add_and_dispatch(&mut self, amount: u32) {
        let constant = self.code.constant(&amount.to_le_bytes(), 2);
        self.refer(("add", "(%rip), %edi"), &[0x03, 0x3d], R_X86_64_PC32, constant);
        self.address(Symbol::Table(0));
        self.plain("movslq 4(%rax), %rcx", &[0x48, 0x63, 0x48, 0x04]);
        self.plain("add %rcx, %rax", &[0x48, 0x01, 0xc8]);
        self.plain("jmp *%rax", &[0xff, 0xe0]);
        let wrong = self.position();
        self.plain("ud2", &[0x0f, 0x0b]);
        let right = self.position();
        self.code.tables.push(vec![wrong, right]);
    }

    fn entry(&mut self) {
        self.plain("push %rbx", &[0x53]);
        self.cfi(Cfi::DefCfaOffset(16));
        self.cfi(Cfi::Offset { register: 3, offset: -16 });
        self.cfi(Cfi::RememberState);
        [HELPER, SHARED, INDIRECT].into_iter().for_each(|callee| self.call(Symbol::Global(callee)));
        let by_name = self.code.named(b"shared");
        self.call(by_name);
        self.address(Symbol::Block(ENTRY, Label(0)));
        self.address(Symbol::Global(POINTERS));
        self.plain("jmp *(%rax)", &[0xff, 0x20]);
        self.cfi(Cfi::DefCfa { register: 6, offset: 32 });
        self.cfi(Cfi::DefCfaRegister(3));
        self.plain("ud2", &[0x0f, 0x0b]);
        self.cfi(Cfi::RestoreState);
        let position = self.position();
        self.code.labels.push((Label(0), position));
        let routine = self.code.named(b"abs");
        self.call(routine);
        self.plain("pop %rbx", &[0x5b]);
        self.cfi(Cfi::DefCfaOffset(8));
        self.cfi(Cfi::Restore(3));
    }
}

fn write(options: Options, is_listing: bool) -> Vec<u8> {
    let module = module();
    let names = Names::position_independent(&module);
    let codes = [HELPER, SHARED, RESOLVER, ENTRY].map(|function| {
        let mut encoder = Encoder { code: Code::new(function), names: &names, is_listing };
        match function {
            RESOLVER => encoder.address(Symbol::Global(HELPER)),
            ENTRY => encoder.entry(),
            _ => encoder.add_and_dispatch(10),
        }
        encoder.plain("ret", &[0xc3]);
        encoder.code
    });
    let assembly = Code::default();
    let layout = Layout::new(&lowr_x86::elf::MACHINE, &names, &codes, &assembly, options).unwrap();
    if is_listing { layout.listing() } else { layout.object() }.unwrap()
}

#[test]
fn the_object_runs_and_the_listing_assembles_to_the_same() {
    let folder = Folder::with("");
    folder.write("main.c", "int alias(int); int main(void) { return alias(-100) != 60; }");
    for function_sections in [false, true] {
        let options = Options { position_independent: true, function_sections, ..Options::default() };
        folder.write("ours.o", write(options, false));
        folder.write("listing.s", write(options, true));
        folder.run("llvm-mc-22 -filetype=obj listing.s -o listing.o");
        assert_equivalent(&folder.read("ours.o"), &folder.read("listing.o"));
        let rows = |object| folder.run(&format!("llvm-dwarfdump-22 --eh-frame {object} | grep CFA="));
        assert_eq!(rows("ours.o"), rows("listing.o"));
        for linker in ["lld", "bfd"] {
            folder.run(&format!(
                "clang-22 -fuse-ld={linker} -Wl,--gc-sections,--fatal-warnings main.c ours.o && ./a.out"
            ));
            folder.run(&format!("clang-22 -fuse-ld={linker} -shared ours.o -o ours.so"));
        }
    }
}

#[test]
fn constants_among_far_code_are_marked_as_data() {
    let folder = Folder::with("define double @f() {\nret double 0x0606060606060606\n}");
    let shown = folder.run("lowr in.ll -code-model=large -filetype=obj && llvm-objdump-22 -d in.o");
    assert!(shown.contains("<$d>:") && !shown.contains("unknown"), "{shown}");
}
