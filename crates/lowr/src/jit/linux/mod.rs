//! Loads an object on x86-64 Linux, much as the dynamic linker loads a shared library.

mod layout;
mod link;
mod process;
mod threads;

use std::ffi::{c_char, c_int, c_void};
use std::ops::Range;
use std::ptr::{self, NonNull};

use memmap2::{MmapMut, MmapRaw};
use object::LittleEndian;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, SectionTable, SymbolTable};
use rustc_hash::FxHashMap;

use self::layout::{Layout, Segment};
use self::threads::ThreadLocals;
use super::Resolver;
use crate::Error;

const LE: LittleEndian = LittleEndian;

unsafe extern "C" {
    fn __register_frame(table: *const u8);
    fn __deregister_frame(table: *const u8);
    fn __cxa_atexit(handler: extern "C" fn(*mut c_void), argument: *mut c_void, module: *const u8) -> c_int;
    fn __cxa_finalize(module: *const u8);
    static environ: *const *const c_char;
}

struct Object<'a> {
    bytes: &'a [u8],
    sections: SectionTable<'a, FileHeader64<LittleEndian>>,
    symbols: SymbolTable<'a, FileHeader64<LittleEndian>>,
}

impl<'a> Object<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let header = FileHeader64::parse(bytes).ok().filter(|header| header.e_machine(LE) == elf::EM_X86_64);
        let header = header.ok_or_else(|| Error::new("the JIT runs only code for this machine, which is x86-64"))?;
        let sections = header.sections(LE, bytes).map_err(Error::new)?;
        Ok(Self { bytes, sections, symbols: sections.symbols(LE, bytes, elf::SHT_SYMTAB).map_err(Error::new)? })
    }
}

pub struct Image {
    memory: MmapRaw,
    /// Where the image starts in `memory`. That address is also its `__dso_handle`.
    start: usize,
    /// Offsets from `start`, like all below.
    unwind_tables: Vec<usize>,
    exports: FxHashMap<Box<[u8]>, usize>,
    /// The code holds its address.
    _thread_locals: Option<Box<ThreadLocals>>,
    has_exit_handlers: bool,
}

impl Image {
    /// # Safety
    ///
    /// This runs the object's constructors and ifunc resolvers.
    pub unsafe fn load(bytes: &[u8], symbols: Resolver) -> Result<Self, Error> {
        let object = Object::parse(bytes)?;
        let layout = Layout::new(&object)?;
        let mut memory = MmapMut::map_anon(layout.size + layout.alignment - layout::PAGE)
            .map_err(|error| Error::new(format_args!("cannot map memory for the module: {error}")))?;
        let start = memory.as_ptr().addr().wrapping_neg() % layout.alignment;
        let linked = link::link(&object, &layout, &mut memory[start..][..layout.size], symbols)?;
        let mut image = Self {
            memory: memory.into(),
            start,
            unwind_tables: Vec::new(),
            exports: linked.exports,
            _thread_locals: linked.thread_locals,
            has_exit_handlers: false,
        };
        image.protect(layout.range(Segment::Code), libc::PROT_READ | libc::PROT_EXEC)?;
        for (slot, resolver) in linked.resolvers {
            // SAFETY: the resolver is linked and executable, and the slot still writable.
            unsafe {
                let resolver: extern "C" fn() -> usize = std::mem::transmute(image.at(resolver));
                image.at(slot).cast::<usize>().write(resolver());
            }
        }
        image.protect(layout.range(Segment::Constant), libc::PROT_READ)?;
        for &table in &layout.unwind_tables {
            // SAFETY: the table is relocated, ends in a zero word, and stays until `drop` has withdrawn it.
            unsafe { __register_frame(image.at(table)) };
            image.unwind_tables.push(table);
        }
        image.has_exit_handlers = linked.uses_handle || !layout.destructors.is_empty();
        // SAFETY: the arrays hold relocated pointers to functions, for which the caller vouches.
        unsafe { image.construct(&layout) }?;
        Ok(image)
    }

    pub fn address(&self, name: &str) -> Option<*mut c_void> {
        self.exports.get(name.as_bytes()).map(|&offset| self.at(offset).cast())
    }

    fn at(&self, offset: usize) -> *mut u8 {
        self.memory.as_mut_ptr().wrapping_add(self.start).wrapping_add(offset)
    }

    fn protect(&self, range: Range<usize>, rights: c_int) -> Result<(), Error> {
        // SAFETY: the pages belong to `memory`, to which no reference exists.
        if !range.is_empty() && unsafe { libc::mprotect(self.at(range.start).cast(), range.len(), rights) } != 0 {
            let error = std::io::Error::last_os_error();
            return Err(Error::new(format_args!("cannot protect the module's memory: {error}")));
        }
        Ok(())
    }

    /// The destructors become exit handlers, which run on `drop` or when the process exits, whichever is first.
    unsafe fn construct(&self, layout: &Layout) -> Result<(), Error> {
        type Constructor = extern "C-unwind" fn(c_int, *const *const c_char, *const *const c_char);
        static NO_ARGUMENTS: usize = 0;
        let pointers = |arrays: &[Range<usize>]| -> Vec<NonNull<c_void>> {
            let slots = arrays.iter().flat_map(|array| array.clone().step_by(8).take(array.len() / 8));
            // SAFETY: the slot lies in the image.
            slots
                .filter_map(|slot| NonNull::new(unsafe { self.at(slot).cast::<*mut c_void>().read_unaligned() }))
                .collect()
        };
        for destructor in pointers(&layout.destructors) {
            // SAFETY: a function without parameters ignores the argument.
            let status = unsafe {
                let destructor: extern "C" fn(*mut c_void) = std::mem::transmute(destructor);
                __cxa_atexit(destructor, ptr::null_mut(), self.at(0))
            };
            if status != 0 {
                return Err(Error::new("cannot register the module's destructors"));
            }
        }
        for constructor in pointers(&layout.constructors) {
            // SAFETY: glibc passes constructors the same three arguments.
            unsafe {
                let constructor: Constructor = std::mem::transmute(constructor);
                constructor(0, (&raw const NO_ARGUMENTS).cast(), environ);
            }
        }
        Ok(())
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        // SAFETY: the code and the tables are still mapped, and each table was registered once.
        unsafe {
            if self.has_exit_handlers {
                __cxa_finalize(self.at(0));
            }
            self.unwind_tables.iter().for_each(|&table| __deregister_frame(self.at(table)));
        }
    }
}

fn quoted(name: &[u8]) -> String {
    format!("'{}'", String::from_utf8_lossy(name).escape_debug())
}
